# The page of papi.report(). Its text and tables are made here; the scripts in
# inst/report draw the charts from the data that the page holds.

report_page <- function(subject) {
  profile <- subject$profile
  explanation <- subject$explanation
  lines <- costly_lines(profile, explanation)
  listing <- source_listing(profile, lines)
  held <- subject$memory
  memory <- if (is.null(held)) memory_series(profile, explanation) else held_series(held)
  total <- sum(profile$samples$count)
  sections <- Filter(length, c(if (!is.null(held)) held_sections(held, listing), list(
    Findings = if (!is.null(explanation)) findings_html(explanation, listing),
    Causes = if (!is.null(explanation)) causes_html(explanation),
    Lines = if (is.null(held)) hot_lines_html(lines, listing),
    "Flame graph" = if (total > 0) asset_html("flame.html"),
    Memory = if (length(memory)) element("div", "", id = "memory-charts"),
    Source = source_html(lines, listing),
    Functions = summary_html(profile, "function"),
    Libraries = if (has_native_frames(profile)) summary_html(profile, "object"),
    Threads = if (any(profile$samples$thread != 1L)) {
      summary_html(profile, "thread")
    }
  )))
  data <- list(
    unit = event_units(profile$event), total = total, memory = memory,
    trees = list(lines = tree_data(profile, listing, TRUE),
                 functions = tree_data(profile, listing, FALSE))
  )
  c("<!DOCTYPE html>", "<html lang=\"en\">", head_html(subject$title), "<body>",
    header_html(subject, names(sections)), sections_html(sections),
    footer_html(), scripts_html(data), "</body>", "</html>")
}

asset_html <- function(name, package = "pbdPAPI", folder = "report") {
  file <- system.file(folder, name, package = package, mustWork = TRUE)
  joined_html(readLines(file, encoding = "UTF-8", warn = FALSE))
}

# The policy has the browser refuse whatever is not in the file.
head_html <- function(title) {
  element("head", joined_html(
    "<meta charset=\"utf-8\">",
    paste("<meta http-equiv=\"Content-Security-Policy\" content=\"default-src",
          "'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'\">"),
    "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">",
    element("title", text_html(title)),
    element("style", joined_html(
      asset_html("report.css"),
      sprintf(".%s { --cause: %s; }", names(cause_colours), cause_colours)
    ))
  ))
}

section_id <- function(title) chartr(" ", "-", tolower(title))

header_html <- function(subject, titles) {
  links <- element("a", titles, href = paste0("#", section_id(titles)))
  notes <- unique(note_texts(subject$notes))
  element("header", joined_html(
    element("h1", text_html(subject$title)),
    element("p", text_html(subject$sentences)),
    element("p", text_html(sprintf("Note: %s", notes)), class = "note"),
    element("nav", joined_html(links), "aria-label" = "Sections")
  ))
}

sections_html <- function(sections) {
  titles <- as.character(names(sections))
  element("main", joined_html(element(
    "section", id = section_id(titles),
    paste(element("h2", titles), vapply(sections, joined_html, ""))
  )))
}

summary_html <- function(profile, by) {
  table <- summary(profile, by)
  table <- utils::head(table[which(table$total > 0), ], 30L)
  if (nrow(table) == 0L) {
    return(NULL)
  }
  native <- ifelse((table$kind %||% "r") == "native", "native", NA)
  table_html(list(
    Self = format_amounts(table$self, event_units(profile$event)),
    Share = one_decimal_percent(table$self_share),
    " " = bar_html(segment_html(table$self / max(table$self, 1), "plain")),
    "With callees" = if (by != "thread") one_decimal_percent(table$total_share),
    Name = element("span", text_html(brief_names(table$name)), class = native),
    Library = if (by == "function" && has_native_frames(profile)) {
      text_html(path_ends(table$object))
    }
  ), c(" " = "bars", Name = "code wraps", Library = "words"))
}

most_boxes <- 30000L

# A call tree by columns. Boxes name their `frame`, and all count from 0.
tree_data <- function(profile, listing, lines) {
  boxes <- flame_boxes(profile, lines, most = most_boxes)
  frame <- group_rows(boxes[c("label", "file", "line")])
  frames <- table_rows(boxes, !duplicated(frame))
  list(
    whole = attr(boxes, "whole"),
    remark = if (attr(boxes, "folded")) folded_remark else "",
    boxes = new_table(frame = frame - 1L, parent = boxes$parent - 1L,
                      left = boxes$left, width = boxes$right - boxes$left,
                      self = boxes$self),
    frames = new_table(
      name = printable_utf8(frames$label),
      brief = without_templates(printable_utf8(frames$label)),
      place = printable_utf8(frames$place), native = frames$kind == "native",
      object = printable_utf8(path_ends(frames$object)),
      anchor = line_anchors(listing, frames$file, frames$line)
    )
  )
}

d3_folder <- "htmlwidgets/lib/d3"

# A script ends at the first "</script", wherever that is, so data has no "<".
scripts_html <- function(data) {
  json <- jsonlite::toJSON(data, dataframe = "columns", auto_unbox = TRUE,
                           na = "null", digits = NA)
  c(element("script", gsub("<", "\\u003c", json, fixed = TRUE), id = "data",
            type = "application/json"),
    element("script", asset_html("d3.min.js", "profvis", d3_folder)),
    element("script", vapply(c("amounts.js", "flame.js", "memory.js"),
                             asset_html, "")))
}

footer_html <- function() {
  element("footer", joined_html(
    element("p", paste0("Written by pbdPAPI ", getNamespaceVersion(topenv()),
                        ".")),
    element("details", paste0(
      element("summary", "The charts use D3, under this licence"),
      element("pre", text_html(joined_html(d3_licence())))
    ))
  ))
}

# Debian's profvis lacks the file, but R has the form of this licence.
d3_licence <- function() {
  file <- system.file(d3_folder, "LICENSE", package = "profvis")
  if (nzchar(file)) {
    return(readLines(file))
  }
  form <- readLines(file.path(R.home("share"), "licenses", "BSD_3_clause"))
  terms <- form[-seq_len(grep("<YEAR>", form, fixed = TRUE))]
  c("Copyright (c) 2010-2016, Michael Bostock",
    sub("the <ORGANIZATION>", "the copyright holder", terms, fixed = TRUE))
}
