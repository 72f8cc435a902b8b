# The report's lines: those that cost most, and the source with a bar on each.

# What each line cost, most first: its `file`, `line`, `text`, `self`, `share`
# and `total_share`, with the attributes `unit` and `step`, for bytes. An
# explanation adds more.
costly_lines <- function(profile, explanation) {
  lines <- summary(profile, "line")
  lines <- new_table(
    file = lines$file, line = lines$line, text = lines$text, name = no_source,
    self = lines$self, share = lines$self_share,
    total_share = lines$total_share, listed = TRUE
  )
  if (!is.null(explanation)) lines <- explained_lines(explanation, lines)
  structure(lines, unit = event_units(profile$event),
            step = explanation[["bytes_step"]] %||% 0)
}

most_files <- 30L
longest_whole_file <- 400L
context_lines <- 4L

# The `file`, `line` and `text` that the page shows, with the files that cost
# most first.
source_listing <- function(profile, lines) {
  lines <- table_rows(lines, !is.na(lines$line))
  files <- unique(lines$file)
  cost <- sum_by(lines$self, match(lines$file, files), length(files))
  files <- utils::head(files[order(!files %in% profile$text$file, -cost)],
                       most_files)
  shown <- lapply(files, function(file) {
    costly <- lines$line[lines$file == file]
    known <- profile$text$line[profile$text$file == file]
    if (length(known) > longest_whole_file) {
      near <- outer(costly, -context_lines:context_lines, "+")
      known <- intersect(known, near)
    }
    sort(union(known, costly))
  })
  file <- rep(files, lengths(shown))
  line <- as.integer(unlist(shown))
  text <- source_text(profile, file, line)
  # A line that allocates may be in a file that no sample of time has met.
  own <- source_text(list(text = lines), file, line)
  new_table(file = file, line = line, text = ifelse(is.na(text), own, text))
}

# The `listing` with the `html` of each line, in which its costliest call is
# marked.
with_marked_calls <- function(listing, profile) {
  calls <- summary(profile, "call")
  calls <- table_rows(calls,
                      which(calls$self_share >= 0.005 & !is.na(calls$column)))
  call <- table_rows(calls, match_rows(listing[c("file", "line")],
                                       calls[c("file", "line")]))
  text <- printable_utf8(listing$text)
  rest <- substring(text, call$column)
  size <- ifelse(startsWith(rest, call$text), nchar(call$text), nchar(rest))
  listing$html <- ifelse(is.na(rest), text_html(text), paste0(
    text_html(substr(text, 1L, call$column - 1L)),
    element("mark", text_html(substr(rest, 1L, size))),
    text_html(substring(rest, size + 1L))
  ))
  listing
}

# The id of each line's row in the source, or NA if it is not shown.
line_anchors <- function(listing, file, line) {
  row <- match_rows(list(as.character(file), line), listing[c("file", "line")])
  ifelse(is.na(row), NA_character_, paste0("line-", row))
}

# The line of each of `rows`, or the function that stands in for it.
place_links <- function(listing, rows) {
  anchor <- line_anchors(listing, rows$file, rows$line)
  label <- text_html(place_labels(rows))
  ifelse(is.na(anchor), label, element("a", label, href = paste0("#", anchor)))
}

line_styles <- c(
  " " = "bars", Cause = "words wraps aside", "  " = "bars short",
  Where = "words",
  Line = "number faint line", Code = "code wraps",
  "Mostly in" = "code wraps aside"
)

# The cells for the `rows` of `lines`, which may be NA.
cost_columns <- function(lines, rows) {
  unit <- attr(lines, "unit")
  cells <- function(html, filled = lines$self > 0) {
    html <- replace(html, !filled %in% TRUE, "")[rows]
    replace(html, is.na(html), "")
  }
  scale <- max(lines$self, 1)
  bytes <- lines[["bytes"]]
  c(
    list(
      Self = cells(format_amounts(lines$self, unit)),
      Share = cells(one_decimal_percent(lines$share)),
      " " = cells(bar_html(if (is.null(lines[["cause"]])) {
        segment_html(lines$self / scale, "plain")
      } else {
        cause_segments(lines, scale)
      })),
      Cause = if (!is.null(lines[["cause"]])) cells(cause_splits(lines)),
      "With callees" = cells(one_decimal_percent(lines$total_share),
                             lines$total_share > 0)
    ),
    if (any(bytes > 0, na.rm = TRUE)) {
      share <- bytes / max(bytes, na.rm = TRUE)
      sizes <- text_html(format_sampled_bytes(bytes, attr(lines, "step")))
      list(Allocated = cells(sizes, bytes > 0),
           "  " = cells(bar_html(segment_html(share, "bytes")), bytes > 0))
    }
  )
}

filled_columns <- function(columns) {
  Filter(function(cells) any(nzchar(cells)), columns)
}

# The hidden rows may lead in a stretch of time.
hot_lines_html <- function(lines, listing) {
  rows <- utils::head(which(lines$listed & lines$share > 0), 200L)
  if (length(rows) == 0L) {
    return(NULL)
  }
  hot <- table_rows(lines, rows)
  code <-
    listing$html[match_rows(hot[c("file", "line")], listing[c("file", "line")])]
  table_html(c(filled_columns(cost_columns(lines, rows)), list(
    Where = place_links(listing, hot),
    Code = sub("^\\s+", "", first_known(code, text_html(hot$text))),
    "Mostly in" = if (any(nzchar(hot[["below"]]))) {
      text_html(without_templates(hot$below))
    }
  )), line_styles, "data-row" = rows, part = "line", shown = 10L,
  hidden = hidden_after(rows, min(10L, max(1L, sum(hot$share >= 0.005)))))
}

# The row of `lines` that has each stack's count.
stack_lines_of <- function(profile, lines) {
  frames <- profile$frames
  places <- if (is.null(lines[["cause"]])) {
    innermost(labelled_frames(profile, "line"))
  } else {
    table_rows(frames, last_rows(frames$stack, is_users_frame(frames)))
  }
  rows <- match_rows(places[c("file", "line")], lines[c("file", "line")])
  replace(rows, is.na(places$line) & sum(is.na(lines$line)) > 1L, NA)
}

source_html <- function(lines, listing) {
  files <- unique(listing$file)
  if (length(files) == 0L) {
    return(NULL)
  }
  listing$row <- match_rows(listing[c("file", "line")],
                            lines[c("file", "line")])
  costs <- cost_columns(lines, listing$row)
  left_out <- length(setdiff(lines$file, c(files, NA)))
  c(
    element("p", class = "faint", paste(
      "Only the lines that cost something are here, with their headings,",
      "unless the result was made with source = \"all\"."
    )),
    if (!is.null(lines[["cause"]])) cause_key_html(lines),
    vapply(files, function(file) {
      rows <- which(listing$file == file)
      file_html(table_rows(listing, rows), lapply(costs, `[`, rows), rows,
                table_rows(lines, lines$file %in% file), file == files[1L])
    }, ""),
    if (left_out) {
      element("p", paste("The source of", left_out, "more files is left out."))
    }
  )
}

file_html <- function(listing, costs, rows, lines, first) {
  found <- !all(is.na(listing$text))
  share <- sum(lines$share)
  remark <- c(
    one_decimal_percent(share), if (!found) "source not found",
    if (!any(lines$listed)) "also counted in the lines that called it"
  )
  title <- if (nzchar(listing$file[1L])) listing$file[1L] else "<console>"
  from <- previous(listing$line, 0L) + 1L
  gaps <- element("tr", class = "gap", element("td", colspan = 12L, ifelse(
    listing$line == from + 1L, paste("line", from, "is left out"),
    paste("lines", from, "to", listing$line - 1L, "are left out")
  )))
  table <- table_html(
    c(filled_columns(costs), list(Line = listing$line, Code = listing$html)),
    line_styles, id = paste0("line-", rows), "data-row" = listing$row,
    part = "line", before = ifelse(listing$line > from, gaps, "")
  )
  element(
    "details", open = if (found && (first || isTRUE(share >= 0.05))) "" else NA,
    paste0(element("summary", paste(element("code", text_html(title)),
                                    paste(remark, collapse = "; "))), table)
  )
}

swatch_html <- function(causes) {
  paste0(element("span", "", class = paste("swatch fill", causes)),
         text_html(causes))
}

# The columns of `lines` that hold the time of a cause.
line_causes <- function(lines) {
  Filter(function(cause) any(lines[[cause]] > 0), explanation_causes)
}

cause_key_html <- function(lines) {
  element("p", class = "key",
          joined_html(element("span", swatch_html(line_causes(lines)))))
}

cause_segments <- function(lines, scale) {
  Reduce(paste0, lapply(line_causes(lines), function(cause) {
    segment_html(lines[[cause]] / scale, cause)
  }), character(nrow(lines)))
}

cause_splits <- function(lines) {
  seconds <- as.matrix(lines[explanation_causes])
  vapply(seq_len(nrow(lines)), function(row) {
    if (isTRUE(lines$self[row] > 0)) cause_phrases(seconds[row, ], 0.05) else ""
  }, "")
}

# The lines to which the explanation charges the time are `listed`. The other
# lines of their files only call them. In other files, such as those of C, a
# line has the time in which it was the innermost.
explained_lines <- function(x, sampled) {
  charged <- summary(x, by = "line")
  causes <- explanation_causes
  charged[causes] <- 1e9 * charged[causes]
  charged$self <- 1e9 * charged$seconds
  charged$listed <- rep(TRUE, nrow(charged))
  at <- match_rows(charged[c("file", "line")], sampled[c("file", "line")])
  charged$total_share <- sampled$total_share[at]
  calling <- !is.na(charged$line) & charged$total_share > charged$share + 0.02
  charged$total_share[!calling %in% TRUE] <- NA

  others <- table_rows(sampled, setdiff(which(!is.na(sampled$line)), at))
  others$listed[] <- FALSE
  inner <- !others$file %in% charged$file
  others[causes] <- innermost_causes(x$profile, others, causes, inner)
  others$self <- others$self * inner
  others$share <- others$share * inner
  others$cause <- causes[max.col(as.matrix(others[causes]), "first")]
  lines <- stack_tables(list(charged, others))
  callee <- call_labels(lines$callee)
  lines$below <- vapply(seq_along(callee), function(at) {
    paste(stats::na.omit(c(callee[at], lines$native[at])), collapse = " > ")
  }, "")
  lines
}

innermost_causes <- function(profile, lines, causes, wanted) {
  places <- innermost(labelled_frames(profile, "line"))
  row <- match_rows(places[c("file", "line")], lines[c("file", "line")])
  row <- row[profile$samples$stack]
  lapply(causes, function(cause) {
    kept <- !is.na(row) & profile$samples$cause %in% cause
    wanted * sum_by(profile$samples$count[kept], row[kept], nrow(lines))
  })
}
