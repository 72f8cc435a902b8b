metric_phrase <- function(metric, value, digits) {
  unit <- recipes[[metric]]$unit
  text <- format_number(value, digits)
  if (unit == "share") {
    what <- c(vector_share = "vectorised", branch_miss_rate = "of branches")
    paste(format_percent(value, digits), if (metric %in% names(what)) {
      what[[metric]]
    } else if (endsWith(metric, "stall_share")) {
      "of cycles"
    } else {
      "of accesses"
    })
  } else {
    paste(text, sub("instructions", "instr.", sub("CPUs", "CPUs used", unit)))
  }
}

# A table of `beside`, the field that a metric is a ratio of (NA if it is one of
# several), and its `text`.
metric_phrases <- function(x, digits) {
  at <- which(!is.na(attr(x, "formulas")) & !is.na(unlist(x)))
  beside <- vapply(attr(x, "formulas")[at], function(text) {
    formula <- str2lang(text)
    while (is.call(formula) && identical(formula[[1L]], as.name("/"))) {
      formula <- formula[[2L]]
    }
    inputs <- all.vars(formula)
    if (length(inputs) == 1L && inputs %in% names(x)) inputs else NA_character_
  }, "")
  rough <- vapply(attr(x, "formulas")[at], rests_on_inexact, NA,
                  attr(x, "counts"))
  text <- as.character(Map(metric_phrase, names(x)[at], unlist(x)[at], digits))
  new_table(metric = names(x)[at], beside = beside,
            text = paste0(ifelse(rough, "about ", ""), text))
}

#' @rdname papi.stat
#' @export
print.papi_stat <- function(x, digits = 3, ...) {
  check_whole(digits, "digits", 1, 22)
  remarks <- c(note_lines(result_notes(x)), stat_advice_lines(x))
  writeLines(c(stat_lines(x, digits), if (length(remarks)) "", remarks))
  invisible(x)
}

stat_advice_lines <- function(x) {
  if (length(attr(x, "advice")) && notes_are_shown()) {
    advice_lines(attr(x, "advice"))
  }
}

stat_lines <- function(x, digits) {
  rows <- output_rows(x, digits)
  phrases <- metric_phrases(x, digits)
  memory <- rows$label == "peak_memory"
  if (any(memory)) {
    rows[memory, c("value", "unit")] <-
      as.list(strsplit(format_bytes(x[["peak_memory"]]), " ")[[1L]][1:2])
  }
  untold <- rows$value == "NA" & rows$label %in% names(field_units)
  rows <- table_rows(rows,
                     is.na(attr(x, "formulas")[seq_along(x)]) & !untold)
  rows <- table_rows(rows, order(!rows$label %in% names(field_units),
                                 rows$label == "peak_memory"))
  # A second ratio of the same count gets a line of its own.
  lines <- lapply(seq_len(nrow(rows)), function(at) {
    texts <- phrases$text[phrases$beside %in% rows$label[at]]
    blank <- character(max(length(texts) - 1L, 0L))
    cells <- lapply(rows[c("label", "value", "unit", "origin")],
                    function(column) c(column[at], blank))
    as_table(c(cells, list(ratio = if (length(texts)) texts else "")))
  })
  loose <- is.na(phrases$beside)
  lines <- bind_tables(c(lines, list(new_table(
    label = phrases$metric[loose], value = "", unit = "", origin = "",
    ratio = phrases$text[loose]
  ))))
  # Intel's longest names would push the ratios off the line.
  lines$label <- sub(intel_fp(""), "FP_ARITH:", lines$label, fixed = TRUE)
  c(table_lines(lines, right = 2L),
    if (!is.null(attr(x, "reading"))) c("", wrap_lines(attr(x, "reading"))))
}
