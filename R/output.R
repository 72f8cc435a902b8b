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
#'   * `reason`: why the count is `NA`.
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
#' Breaks down a measurement that was made with `threads = "all"`.
#'
#' @param x A [papi_output], or an event set that has been stopped.
#' @return A data frame with a row for each event and each thread that existed
#'   when the measurement began: `pid`, `thread` (its id), `name`, then the
#'   columns of [as.data.frame()][papi_output]. Threads and processes that were
#'   started during the measurement are part of the thread that started them.
#'   The `os` and `simulated` sources have totals only.
#' @examples
#' x <- system.event(numeric(1e6), "page-faults", threads = "all")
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
  threads <- if (is_set) thread_counts(x) else attr(x, "threads")
  if (is.null(threads)) {
    stop_papi(
      "unavailable", "There are no counts by thread. They need a measurement ",
      "with threads = \"all\" from the papi or perf source."
    )
  }
  threads
}
