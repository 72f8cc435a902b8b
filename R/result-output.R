# The result of the system.* verbs.

# `values` is a named list; `events` gives the event that each is the count of,
# or NA.
new_output <- function(values, run, events = NA_character_, class = NULL,
                       ...) {
  new_result(
    values, c("papi_output", class), run$notes, counts = run$counts,
    events = rep_len(events, length(values)), threads = run$threads, ...
  )
}

# One value for each of `events`, under its label.
counts_output <- function(run, events, ...) {
  run$counts <- table_rows(run$counts, match(events, run$counts$event))
  new_output(named_counts(run$counts, event_labels(events)), run, events, ...)
}

#' Results of measurements
#'
#' The `system.*` functions and [papi.stat()] return a list of class
#' `papi_output`. Index it by position, by name, or by the name of an event in
#' any spelling. [papi.notes()] gives the sentences printed under it.
#'
#' @param x A `papi_output`.
#' @param i,name Positions, names or event names.
#' @param value A replacement. It is printed with no source, and
#'   `as.data.frame()` keeps giving what was measured.
#' @param digits Whole number: significant digits of times and ratios. Counts
#'   are printed in full.
#' @param row.names,optional Not used.
#' @param ... For `plot()`, passed to [graphics::barplot()]; else not used.
#' @return `x[i]` is a `papi_output`. `as.data.frame()` has a row for each
#'   event behind the result:
#'   * `event`: its canonical name;
#'   * `count`: a double, exact up to 2^53, or `NA`;
#'   * `source`: `"papi"`, `"perf"`, `"os"`, `"simulated"` or, for R's
#'     allocations, `"r"`;
#'   * `method`: `"counted"`; `"scaled"` if it had a counter for part of the
#'     time and was extrapolated; `"estimated"` if it comes from a model;
#'   `"sampled"` in the table of a [profile][papi_profile];
#'   * `share`: the share of the time in which it was counted, if known;
#'   * `reason`: why the count is `NA`, or else what it covers if that is known
#'     not to be all, such as `"without x87"`.
#' @examples
#' x <- system.event(numeric(1e6), c("page-faults", "task-clock"))
#' x[["page-faults"]]
#' as.data.frame(x)
#' plot(x)
#' @name papi_output
#' @order 1
NULL

# Turns event names among `i` into the names of their elements.
element_names <- function(x, i) {
  if (!is.character(i)) {
    return(i)
  }
  other <- !is.na(i) & !i %in% names(x) & nzchar(i)
  other[other] <- is_plausible_name(i[other])
  events <- vapply(trim_name(i[other]), canonical_name, "")
  at <- match(events, attr(x, "events"))
  i[other] <- ifelse(is.na(at), i[other], names(x)[at])
  i
}

#' @rdname papi_output
#' @export
`[.papi_output` <- function(x, i) {
  if (missing(i)) {
    return(x)
  }
  at <- seq_along(x)
  names(at) <- names(x)
  at <- at[element_names(x, i)]
  if (anyNA(at)) {
    stop_papi("argument", "The result has no such element. It has ",
              enumerate(quoted(names(x))), ".")
  }
  kept <- attributes(x)
  kept$names <- names(x)[at]
  kept$events <- kept$events[at]
  kept$formulas <- kept$formulas[at]
  # A ratio or a sum may rest on any of the counts.
  if (!anyNA(kept$events)) {
    kept$counts <- table_rows(kept$counts,
                              match(unique(kept$events), kept$counts$event))
  }
  part <- .subset(x, at)
  attributes(part) <- kept
  part
}

#' @rdname papi_output
#' @export
`[[.papi_output` <- function(x, i, ...) {
  if (is.character(i) && !all(i %in% names(x))) i <- element_names(x, i)
  if (is.numeric(i) && isTRUE(i[1L] > length(x))) x[i[1L]]
  .subset2(x, i)
}

#' @rdname papi_output
#' @export
`$.papi_output` <- function(x, name) {
  .subset2(x, name) %||% x[[name]] %||% .subset2(x, name, exact = FALSE)
}

# After an assignment, only the values that are still as measured keep their
# event and formula.
realign <- function(new, old) {
  at <- match(names(new), names(old))
  same <- as.logical(Map(identical, unclass(new), unclass(old)[at]))
  attr(new, "events") <- attr(old, "events")[replace(at, !same, NA)]
  attr(new, "formulas") <- attr(old, "formulas")[replace(at, !same, NA)]
  new
}

#' @rdname papi_output
#' @export
`[<-.papi_output` <- function(x, i, value) {
  if (!missing(i)) i <- element_names(x, i)
  realign(NextMethod(), x)
}

#' @rdname papi_output
#' @export
`[[<-.papi_output` <- function(x, i, value) {
  i <- element_names(x, i)
  realign(NextMethod(), x)
}

#' @rdname papi_output
#' @export
`$<-.papi_output` <- function(x, name, value) { # nolint: object_name_linter.
  x[[name]] <- value
  x
}

#' @rdname papi_output
#' @export
as.data.frame.papi_output <- function(x, row.names = NULL, optional = FALSE,
                                      ...) {
  attr(x, "counts")
}

#' Counts by thread
#'
#' Breaks down a measurement of all threads.
#'
#' @param x A [papi_output], or an event set that has been stopped.
#' @return A data frame with a row for each event and each thread that existed
#'   when the measurement began: `pid`, `thread` (its id), `name`, then the
#'   columns of [as.data.frame()][papi_output]. Threads and processes that were
#'   started during the measurement are part of the thread that started them.
#'   The `os` and `simulated` sources have totals only.
#' @examples
#' x <- system.event(numeric(1e6), "page-faults")
#' if (as.data.frame(x)$source != "os") papi.threads(x)
#' @export
papi.threads <- function(x) {
  if (missing(x)) x <- NULL
  if (!inherits(x, c("papi_output", "papi_eventset"))) {
    stop_argument("x", "a result or an event set", x)
  }
  is_set <- inherits(x, "papi_eventset")
  if (is_set && .Call(C_set_state, x) != "stopped") {
    stop_papi("state", state_messages[[.Call(C_set_state, x)]])
  }
  threads <- if (is_set) .Call(C_set_threads, x) else attr(x, "threads")
  if (is.null(threads)) {
    stop_papi(
      "unavailable", "There are no counts by thread. They need a measurement ",
      "of all threads, in one run, from the papi or perf source."
    )
  }
  threads
}

# Results whose values follow from metrics.

# The result of a plan's `metrics`, under `labels`, with a note for each that
# is derived or NA.
metric_output <- function(plan, run, metrics, labels, ...) {
  ways <- plan$ways[metrics]
  values <- metric_values(ways, run)
  formulas <- vapply(ways, formula_text, "", USE.NAMES = FALSE)
  gap <- match(metrics, plan$gaps$metric)
  plain <- vapply(ways, function(way) is.symbol(way$formula), NA)
  events <- ifelse(plain, gsub("`", "", formulas, fixed = TRUE), NA_character_)
  derived <- !plain & is.na(gap)
  undefined <- derived & is.na(formula_values(ways, run)) &
    !anyNA(run$counts$count)
  run$notes <- c(
    notes_for("derived", label = labels[derived], formula = formulas[derived],
              undefined = unname(undefined[derived])),
    excess_notes(ways, run), run$notes,
    gap_notes(new_counts(labels, NA, NA, NA, NA, plan$gaps$reason[gap]))
  )
  names(values) <- labels
  new_output(as.list(values), run, unname(events), formulas = formulas, ...)
}

per <- function(count, amount) {
  if (identical(count, 0) && !is.na(amount)) 0 else
    if (isTRUE(amount > 0)) count / amount else NA_real_
}

rate_output <- function(plan, run, metric, fields, ...) {
  total <- metric_output(plan, run, metric, fields[1L])
  seconds <- min(run$real_time, run$proc_time[!is.na(run$proc_time)])
  values <- list(total[[1L]], per(total[[1L]], seconds) / 1e6)
  names(values) <- fields
  run$notes <- kept_notes(total)
  new_output(c(run[times], values), run,
             c(NA, NA, attr(total, "events"), NA),
             formulas = c(NA, NA, attr(total, "formulas"), NA), ...)
}

# Printing and plotting a papi_output.

field_units <- c(
  real_time = "s", proc_time = "s", gc_time = "s", starved_time = "s",
  peak_memory = "bytes", ref = "cycles", core = "cycles",
  mflops = "million/s", mflips = "million/s"
)

# A table of `label`, `value`, `unit`, `event` and `origin` for printing.
output_rows <- function(x, digits) {
  counts <- attr(x, "counts")
  events <- attr(x, "events")[seq_along(x)]
  value <- vapply(unclass(x), function(value) {
    text <- if (is.numeric(value)) format_number(value, digits) else value
    paste(text, collapse = " ")
  }, "")
  unit <- ifelse(names(x) %in% names(field_units), field_units[names(x)],
                 event_units(events))
  at <- match(events, counts$event)
  origin <- ifelse(is.na(at), "", provenance(counts)[at])
  formulas <- attr(x, "formulas")
  for (row in which(is.na(at[seq_along(formulas)]) & !is.na(formulas))) {
    used <- counts$event %in% all.vars(str2lang(formulas[row]))
    origin[row] <- joint_provenance(table_rows(counts, used))
  }
  new_table(
    label = names(x), value = value, unit = ifelse(value == "NA", "", unit),
    event = ifelse(is.na(events) | events == names(x), "", events),
    origin = ifelse(value == "NA" | !nzchar(origin), "",
                    paste0("[", origin, "]"))
  )
}

#' @export
result_notes.papi_output <- function(x) {
  timeless <- "real_time" %in% names(x) && is.na(x[["real_time"]])
  c(kept_notes(x), gap_notes(attr(x, "counts")), if (timeless) note("timeless"))
}

#' @rdname papi_output
#' @order 2
#' @export
print.papi_output <- function(x, digits = 5, ...) {
  local_lenience()
  check_whole(digits, "digits", 1, 22)
  rows <- output_rows(x, digits)
  lines <- table_lines(rows, right = 2L)
  excess <- max(nchar(lines), 0L) - 80L
  if (excess > 0L) {
    rows$label <- shorten(rows$label, max(24L, max(nchar(rows$label)) - excess))
    lines <- table_lines(rows, right = 2L)
  }
  writeLines(c(lines, note_lines(result_notes(x))))
  invisible(x)
}

# A value without a formula may rest on any of the counts.
rests_on_inexact <- function(formula, counts) {
  used <- if (is.na(formula)) counts$event else all.vars(str2lang(formula))
  any(counts$method[counts$event %in% used] %in% c("estimated", "scaled"))
}

# The first two values that are neither counts nor times.
ratios_title <- function(x, rows) {
  derived <- is.na(attr(x, "events")) & rows$value != "NA" &
    !field_units[rows$label] %in% c("s", "bytes")
  rough <- vapply(attr(x, "formulas")[seq_along(x)] %||% rep(NA, length(x)),
                  rests_on_inexact, NA, attr(x, "counts")) &
    vapply(x, is.numeric, NA)
  texts <- paste0(rows$label, ": ", ifelse(rough, "about ", ""), rows$value)
  toString(utils::head(texts[derived], 2L))
}

#' @rdname papi_output
#' @order 2
#' @export
plot.papi_output <- function(x, ...) {
  local_lenience()
  rows <- output_rows(x, 3L)
  counts <- attr(x, "counts")
  counted <- attr(x, "events")[!is.na(attr(x, "events"))]
  if (inherits(x, "papi_cache") || length(counted) == 0L) {
    numeric <- vapply(x, is.numeric, NA)
    bar_chart(unlist(.subset(x, numeric)), names(x)[numeric],
              paste(rows$value, rows$unit, rows$origin)[numeric], ...)
    return(invisible(x))
  }
  counts <- table_rows(counts, counts$event %in% counted)
  # Nanoseconds and counts do not share a scale: among counts, a time gets its
  # figure and no bar.
  timed <- is_time(counts$event)
  barless <- timed & !all(timed)
  texts <- paste0(
    trimws(paste(format_number(counts$count), event_units(counts$event))),
    sub(" []", "", paste0(" [", provenance(counts), "]"), fixed = TRUE),
    ifelse(barless, " (a time: no bar)", "")
  )
  do.call(bar_chart, c(
    list(replace(counts$count, barless, 0), counts$event, texts),
    utils::modifyList(list(main = ratios_title(x, rows)), list(...))
  ))
  invisible(x)
}
