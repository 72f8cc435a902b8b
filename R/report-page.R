# The page of papi.report(). Its text and tables are made here; the scripts in
# inst/report draw the charts from the data that the page holds.

report_page <- function(subject) {
  profile <- subject$profile
  explanation <- subject$explanation
  held <- subject$memory
  compared <- !is.null(subject$changes)
  lines <- costly_lines(profile, explanation)
  listing <- with_marked_calls(source_listing(profile, lines), profile)
  functions <- summary(profile, "function")
  data <- page_data(subject, lines, listing, functions)
  flame <- if (sum(profile$samples$count) > 0) asset_html("flame.html")
  sections <- Filter(length, if (compared) {
    list(Changes = changes_html(subject$changes), "Flame graph" = flame)
  } else {
    c(if (!is.null(held)) held_sections(held, listing), list(
      Findings = if (!is.null(explanation)) findings_html(explanation, listing),
      Timeline = timeline_html(data, profile),
      Causes = if (!is.null(explanation)) causes_html(explanation),
      Lines = if (is.null(held)) hot_lines_html(lines, listing),
      "Flame graph" = flame, Source = source_html(lines, listing),
      Functions = summary_html(profile, "function", functions),
      Libraries = if (has_native_frames(profile)) summary_html(profile,
                                                               "object"),
      Threads = if (any(profile$samples$thread != 1L)) summary_html(profile,
                                                                    "thread"),
      Processes = if (nrow(profile$processes) > 1L) processes_html(profile)
    ))
  })
  c("<!DOCTYPE html>", "<html lang=\"en\">", head_html(subject$title), "<body>",
    header_html(subject, names(sections)), sections_html(sections),
    element("footer", paste0("Written by pbdPAPI ",
                             getNamespaceVersion(topenv()), ".")),
    scripts_html(data), "</body>", "</html>")
}

# For the scripts. The `groups` are the samples, added up by `bin` of time and
# by the boxes and rows that they are in. A comparison has a bin for each side.
page_data <- function(subject, lines, listing, functions) {
  profile <- subject$profile
  samples <- profile$samples
  timed <- has_times(profile)
  memory <- if (is.null(subject$memory)) {
    memory_series(profile, subject$explanation, listing)
  } else {
    held_series(subject$memory, listing)
  }
  seconds <- max(1e-3, subject$memory$seconds, samples$time, na.rm = TRUE)
  trees <- lapply(c(lines = TRUE, functions = FALSE), tree_data, profile,
                  listing)
  labels <- innermost(labelled_frames(profile, "function"))$label
  keys <- bind_columns(
    list(bin = if (timed) bin_of(samples$time, seconds) else
           samples[["side"]] %||%
           integer(nrow(samples)),
         cause = match(samples[["cause"]] %||% rep(NA, nrow(samples)),
                       explanation_causes)),
    table_rows(list(
      line = stack_lines_of(profile, lines),
      name = match(labels, functions$name),
      lines = trees$lines$leaf, lines_end = trees$lines$ends,
      functions = trees$functions$leaf, functions_end = trees$functions$ends
    ), samples$stack)
  )
  group <- group_rows(keys)
  list(
    unit = event_units(profile$event), compared = !is.null(subject$changes),
    seconds = seconds, bins = time_bins, memory = as.list(memory),
    tracks = if (timed) track_data(profile, seconds) else list(),
    groups = bind_columns(table_rows(keys, !duplicated(group)),
                          list(count = sum_by(samples$count, group,
                                              max(0L, group)))),
    trees = lapply(trees, `[`, c("whole", "remark", "boxes", "frames"))
  )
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
    element("div", text_html(subject$about), class = "faint"),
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

processes_html <- function(profile) {
  table <- utils::head(summary(profile, "process"), 30L)
  table_html(list(
    Busy = format_seconds(table$busy), Idle = format_seconds(table$idle),
    Peak = format_bytes(table$peak_memory),
    Process = text_html(paste(table$role, table$pid, table$name))
  ), c(Process = "code wraps"))
}

# Only the table of functions follows the timeline.
summary_html <- function(profile, by, table = summary(profile, by)) {
  rows <- utils::head(which(table$total > 0),
                      if (by == "function") 200L else 30L)
  table <- table_rows(table, rows)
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
  ), c(" " = "bars", Name = "code wraps", Library = "words"),
  "data-row" = rows, hidden = hidden_after(rows, 30L), shown = 30L,
  part = if (by == "function") "name" else NA)
}

most_boxes <- 30000L

# A call tree by columns. Boxes name their `frame`, and all count from 0. Each
# stack has its `leaf` box, and `ends` there unless narrower ones are left out.
tree_data <- function(lines, profile, listing) {
  boxes <- flame_boxes(profile, lines, most = most_boxes)
  frame <- group_rows(boxes[c("label", "file", "line", "package")])
  frames <- table_rows(boxes, !duplicated(frame))
  list(
    whole = attr(boxes, "whole"), leaf = attr(boxes, "leaf") - 1L,
    ends = as.integer(attr(boxes, "ends")),
    remark = if (attr(boxes, "folded")) folded_remark else "",
    boxes = new_table(frame = frame - 1L, parent = boxes$parent - 1L,
                      left = boxes$left),
    frames = new_table(
      name = printable_utf8(frames$label),
      brief = without_templates(printable_utf8(frames$label)),
      place = printable_utf8(frames$place), native = frames$kind == "native",
      object = printable_utf8(path_ends(frames$object)),
      package = printable_utf8(frames$package),
      anchor = line_anchors(listing, frames$file, frames$line)
    )
  )
}

# A script ends at the first "</script", wherever that is, so data has no "<".
scripts_html <- function(data) {
  json <- jsonlite::toJSON(data, dataframe = "columns", auto_unbox = TRUE,
                           na = "null", null = "null", digits = NA)
  c(element("script", gsub("<", "\\u003c", json, fixed = TRUE), id = "data",
            type = "application/json"),
    element("script", vapply(c("page.js", "flame.js", "timeline.js"),
                             asset_html, "")))
}
