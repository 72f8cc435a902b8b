verdict_colours <- c(pass = "#009E73", warn = "#E69F00", fail = "#D55E00",
                     unavailable = "grey55")

# A subset of the columns is a plain data frame to the reader.
is_whole_validation <- function(x) {
  nrow(x) > 0L && all(c(
    "event", "expected", "mean", "low", "high", "error", "verdict", "source",
    "note", "workload", "tolerance"
  ) %in% names(x))
}

# The event, with the workload if the event has several.
check_labels <- function(x) {
  several <- x$event %in% x$event[duplicated(x$event)]
  ifelse(several, paste0(x$event, " (", x$workload, ")"),
         with_unit(x$event))
}

measured_lines <- function(x, labels) {
  table_lines(list(
    c("event", labels), c("expected", format_count(x$expected)),
    c("mean", format_count(x$mean)),
    c("error", sprintf("%+.2f%%", round(x$error, 2L) + 0)),
    c("limit", sprintf("%g%%", x$tolerance)), c("verdict", x$verdict),
    c("source", x$source)
  ), right = 2:5)
}

branch_lines <- function(branches) {
  if (all(is.na(branches$mean))) {
    return(character())
  }
  columns <- Map(
    c, names(branch_kinds), format_count(branches$expected),
    ifelse(is.na(branches$mean), "unavailable", format_count(branches$mean))
  )
  c("", table_lines(c(list(c("branches", "expected", "mean")), columns), 2:5))
}

perf_lines <- function(both) {
  if (NROW(both) == 0L) {
    return(character())
  }
  ran <- !is.na(both$perf)
  if (!any(ran)) {
    return(c("", wrap_lines(paste0(
      "Not compared with perf stat: ", both$reason[nrow(both)], "."
    ))))
  }
  c("", table_lines(list(
    c("longer runs", both$event[ran]),
    c("expected", format_count(both$expected[ran])),
    c("pbdPAPI", format_count(both$count[ran])),
    c("perf stat", format_count(both$perf[ran]))
  ), right = 2:4))
}

# One note for each remark, with the checks that share it.
#' @export
result_notes.papi_validation <- function(x) {
  if (!is_whole_validation(x)) {
    return(NULL)
  }
  shared <- function(code, labels, remarks) {
    groups <- split(labels, factor(remarks, setdiff(remarks, "")))
    notes_for(code, checks = lapply(groups, unique), remark = names(groups))
  }
  ran <- x$verdict != "unavailable"
  c(shared("check_remark", check_labels(x)[ran], x$note[ran]),
    shared("check_unavailable", x$event[!ran], x$note[!ran]))
}

#' @rdname papi.validate
#' @param x A result of `papi.validate()`.
#' @param ... For `plot()`, graphical parameters such as `main`.
#' @export
print.papi_validation <- function(x, ...) {
  if (!is_whole_validation(x)) {
    return(NextMethod())
  }
  ran <- x$verdict != "unavailable"
  labels <- check_labels(x)
  notes <- note_lines(result_notes(x))
  tally <- table(factor(x$verdict, names(verdict_colours)))
  writeLines(c(
    paste0("Counts against known workloads: ",
           paste(tally, names(tally), collapse = ", ")),
    if (any(ran)) c("", measured_lines(table_rows(x, ran), labels[ran])),
    if ("PAPI_BR_TKN" %in% x$event) branch_lines(attr(x, "branches")),
    perf_lines(attr(x, "perf_stat")),
    if (length(notes)) c("", notes)
  ))
  invisible(x)
}

#' @rdname papi.validate
#' @export
plot.papi_validation <- function(x, ...) {
  if (!is_whole_validation(x)) {
    stop_argument("x", "a result of papi.validate(), with all its columns", x)
  }
  whole <- x
  if (any(x$verdict != "unavailable")) x <- x[x$verdict != "unavailable", ]
  # Linear near 0 and logarithmic beyond, so that 0.1% and 100% both show.
  place <- function(percent) asinh(percent / 0.1)
  low <- percent_error(x$low, x$expected)
  high <- percent_error(x$high, x$expected)
  rows <- rev(seq_len(nrow(x)))
  labels <- check_labels(x)
  colours <- verdict_colours[x$verdict]
  ran <- x$verdict != "unavailable"

  width <- max(graphics::strwidth(labels, "inches", cex = 0.75))
  old <- graphics::par(mai = c(1.05, width + 0.3, 0.6, 0.9))
  on.exit(graphics::par(old))
  do.call(graphics::plot, utils::modifyList(list(
    x = place(range(-100, 100, low, high, na.rm = TRUE)),
    y = c(0.5, nrow(x) + 0.5), type = "n", axes = FALSE, ylab = "", yaxs = "i",
    xlab = "Error (%): mean, range, and tolerance in grey",
    main = "Counts against known workloads"
  ), list(...)))
  limit <- ifelse(ran, place(x$tolerance), NA)
  graphics::rect(-limit, rows - 0.35, limit, rows + 0.35, col = "grey88",
                 border = NA)
  graphics::abline(v = 0, col = "grey55")
  graphics::segments(place(low), rows, place(high), rows, col = colours)
  graphics::points(place(x$error), rows, pch = 19L, col = colours)
  ticks <- c(-10^(2:0), 0, 10^(0:9))
  graphics::axis(1L, place(ticks), format_count(ticks), cex.axis = 0.8)
  graphics::mtext(labels, 2L, 0.5, at = rows, las = 1L, cex = 0.75)
  graphics::mtext(x$verdict, 4L, 0.5, at = rows, las = 1L, cex = 0.75,
                  col = colours)
  graphics::box()
  footnote(paste0(
    if (any(ran)) {
      sources_line(list(event = x$event, count = x$mean, source = x$source,
                        method = x[["method"]]))
    },
    if (nrow(x) < nrow(whole)) {
      paste0(" Unavailable: ", nrow(whole) - nrow(x), " more.")
    }
  ))
  invisible(whole)
}
