#' Start, read and stop counters
#'
#' With an [event set][papi.eventset], `papi.start()` counts from 0,
#' `papi.read()` gives the counts so far, `papi.reset()` sets them back to 0
#' without stopping, `papi.stop()` stops, and `papi.values()` gives the counts
#' of the last stop again. No burn-in is subtracted.
#'
#' `papi.start()` and `papi.stop()` also take event names in place of a set,
#' for one such measurement at a time. `papi.read()` and `papi.reset()` then
#' need no argument.
#'
#' @param events An event set, or a character vector of [event
#'   names][papi.events]. For `papi.stop()`, names default to those that were
#'   started.
#' @param set An event set. For `papi.start()` and `papi.stop()` it is another
#'   name for `events`; give one of them.
#' @param threads String: with event names, count the calling thread
#'   (`"main"`), or all threads and child processes (`"all"`)? An event set has
#'   its own setting.
#' @return For a set, `papi.read()`, `papi.stop()` and `papi.values()` return a
#'   double vector named by event. A `papi_warning` says if a count is scaled or
#'   `NA`, and a `papi_message` if threads that were not counted did a real
#'   share of the work. For names, `papi.stop()` returns a [papi_output].
#' @examples
#' set <- papi.eventset(c("page-faults", "task-clock"))
#' papi.start(set)
#' x <- numeric(1e6)
#' papi.read(set)
#' papi.reset(set)
#' papi.stop(set)
#' papi.values(set)
#'
#' papi.start("page-faults")
#' x <- numeric(1e6)
#' papi.stop("page-faults")
#' @export
papi.start <- function(events = set, threads = c("main", "all"), set = NULL) {
  if (!missing(threads)) check_set_threads(events, threads)
  failure <- .Call(C_set_start, events)
  if (!is.null(failure)) start_otherwise(events, threads, failure)
  invisible(events)
}

check_set_threads <- function(set, threads) {
  if (inherits(set, "papi_eventset") &&
        new_scope(threads)$all_threads != plan_of(set)$all_threads) {
    stop_papi("argument", "An event set has its own `threads`. Give it to ",
              "papi.eventset().")
  }
}

start_otherwise <- function(events, threads, failure) {
  if (!inherits(events, "papi_eventset")) {
    return(start_by_name(check_some_events(events), threads))
  }
  # Another source may be free while PAPI is taken.
  if (failure$status == "busy") {
    set_events(events, names(events))
    failure <- .Call(C_set_start, events)
  }
  checked(failure, names(events))
}

by_name <- new.env(parent = emptyenv())

running_by_name <- function() {
  if (.Call(C_set_state, by_name$set) == "running") by_name$set
}

started_by_name <- function() {
  running_by_name() %||% stop_papi(
    "state", "Nothing was started by name in this process. Call ",
    "papi.start(events) first, or give an event set."
  )
}

start_by_name <- function(events, threads) {
  if (!is.null(running_by_name())) {
    stop_papi(
      "state", "Already counting ", enumerate(names(by_name$set)), ". Call ",
      "papi.stop() first, or use event sets to count several things at once."
    )
  }
  .Call(C_set_close, by_name$set)
  by_name$set <- papi.eventset(events, threads)
  checked(.Call(C_set_start, by_name$set), events)
}

#' @rdname papi.start
#' @export
papi.read <- function(set = NULL) {
  counts <- .Call(C_set_read, set)
  if (is.double(counts)) {
    counts
  } else if (is.null(set)) {
    papi.read(started_by_name())
  } else {
    irregular_counts(set, counts)
  }
}

#' @rdname papi.start
#' @export
papi.reset <- function(set = NULL) {
  checked(.Call(C_set_reset, set %||% started_by_name()))
  invisible(set)
}

#' @rdname papi.start
#' @export
papi.stop <- function(events = set, set = NULL) {
  counts <- .Call(C_set_stop, events)
  if (is.double(counts)) {
    counts
  } else if (inherits(events, "papi_eventset")) {
    irregular_counts(events, counts)
  } else {
    stop_by_name(events)
  }
}

# Reading before the names are checked keeps that work out of the counts.
stop_by_name <- function(events) {
  set <- by_name$set
  early <- .Call(C_set_read, set)
  events <- if (!is.null(events)) check_some_events(events)
  started_by_name()
  if (!is.null(events) && !setequal(events, names(set))) {
    stop_papi(
      "state", "papi.start() was given ", enumerate(names(set)), ", not ",
      enumerate(events), ". Those are still counting: stop them by their ",
      "names, or with papi.stop()."
    )
  }
  on.exit(close(set))
  threads <- thread_counts(set)
  run <- stopped_run(set, .Call(C_set_stop, set))
  run$counts$count <- stopped_run(set, early)$counts$count
  run$threads <- threads
  counts_output(run, events %||% names(set))
}

#' @rdname papi.start
#' @export
papi.values <- function(set) {
  stop <- last_stop(set)
  if (is.double(stop)) stop else irregular_counts(set, stop)
}

last_stop <- function(set) {
  plan_of(set)
  .Call(C_set_values, set) %||% stop_papi(
    "state", "The set has not been stopped since it was made or changed. Call ",
    "papi.start() and papi.stop() first."
  )
}

irregular_counts <- function(set, value) {
  counts <- stopped_run(set, checked(value))$counts
  doubts <- c(scaled_note(counts, which(counts$method == "scaled")),
              gap_notes(counts))
  if (length(doubts)) warn_papi(paste(note_texts(doubts), collapse = "\n"))
  for (text in note_texts(left_out_note(value$trouble))) inform_papi(text)
  value$count
}
