# Event sets, which the user starts, reads and stops.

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
  threads <- .Call(C_set_threads, set)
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
  missed <- left_out_note(value$trouble, plan_of(set)$run$counts)
  for (text in note_texts(missed)) inform_papi(text)
  value$count
}

#' Event sets
#'
#' An event set holds open counters that you [start, read and stop][papi.start]
#' yourself. It is a reference: `papi.add()` and `papi.remove()` change it in
#' place, or fail and leave it as it was. Several sets can run at once, as far
#' as the CPU's counters allow.
#'
#' `close()` frees the counters; so does the garbage collector. A set that was
#' saved and read again, or sent to another process, is closed. In a forked
#' child a set can be started anew, and the parent's counting is not affected.
#'
#' @param events Character vector of [event names][papi.events].
#' @param set,x,con An event set.
#' @inheritParams system.epc
#' @inheritParams papi_output
#' @param ... Not used.
#' @return `papi.eventset()` returns an object of class `papi_eventset`;
#'   `papi.add()` and `papi.remove()` return it invisibly. `names()` gives the
#'   canonical names of its events, and `as.data.frame()` the counts of its last
#'   stop, [with their sources][papi_output].
#' @seealso [papi.eventset.env()] takes the events from the environment.
#' @examples
#' set <- papi.eventset("page-faults")
#' papi.add(set, "task-clock")
#' papi.start(set)
#' x <- numeric(1e6)
#' papi.stop(set)
#' set
#' close(set)
#' @export
papi.eventset <- function(events = character(), threads = c("main", "all")) {
  scope <- new_scope(threads)
  new_eventset(verified(strict_plan(check_events(events %||% character()),
                                    scope)))
}

new_eventset <- function(plan) {
  set <- open_plan(plan)
  class(set) <- "papi_eventset"
  set
}

plan_of <- function(set) {
  plan <- if (!missing(set) && inherits(set, "papi_eventset")) {
    .Call(C_set_plan, set)
  }
  plan %||% stop_failure(list(event = NA, detail = "invalid"))
}

set_events <- function(set, events) {
  state <- .Call(C_set_state, set)
  if (state %in% c("closed", "running")) {
    stop_papi("state", state_messages[[state]])
  }
  old <- plan_of(set)
  plan <- verified(strict_plan(events, old[c("all_threads", "multiplex")]))
  plan$ignored <- old$ignored
  checked(.Call(C_set_assign, set, plan), plan$event)
  invisible(set)
}

#' @rdname papi.eventset
#' @export
papi.add <- function(set, events) {
  if (missing(events)) check_some_events()
  events <- c(plan_of(set)$event, check_events(events))
  check_no_repeats(events)
  set_events(set, events)
}

#' @rdname papi.eventset
#' @export
papi.remove <- function(set, events) {
  if (missing(events)) check_some_events()
  held <- plan_of(set)$event
  events <- check_events(events)
  if (!all(events %in% held)) {
    stop_papi("argument", "The set does not hold ",
              enumerate(setdiff(events, held)),
              ". names(set) lists its events.")
  }
  set_events(set, setdiff(held, events))
}

#' @rdname papi.eventset
#' @export
length.papi_eventset <- function(x) length(plan_of(x)$event)

#' @rdname papi.eventset
#' @export
names.papi_eventset <- function(x) plan_of(x)$event

#' @rdname papi.eventset
#' @export
close.papi_eventset <- function(con, ...) {
  invisible(.Call(C_set_close, con))
}

#' @rdname papi.eventset
#' @export
as.data.frame.papi_eventset <- function(x, row.names = NULL, optional = FALSE,
                                        ...) {
  stopped_run(x, last_stop(x))$counts
}

#' @rdname papi.eventset
#' @export
print.papi_eventset <- function(x, ...) {
  local_lenience()
  plan <- plan_of(x)
  state <- sub("inherited", "running in the parent process",
               .Call(C_set_state, x))
  stop <- .Call(C_set_values, x)
  run <- if (!is.null(stop)) stopped_run(x, stop)
  rows <- if (is.null(run)) {
    list(plan$event, sprintf("[%s]", plan$source))
  } else {
    list(plan$event, format_number(run$counts$count), event_units(plan$event),
         sub("[]", "", sprintf("[%s]", provenance(run$counts)), fixed = TRUE))
  }
  writeLines(c(
    sprintf("<papi_eventset> %d event%s, %s, %s", length(x),
            if (length(x) == 1L) "" else "s",
            if (plan$all_threads) "all threads" else "main thread", state),
    if (!is.null(run)) "At the last stop:",
    if (length(x)) paste0("  ", table_lines(rows, if (!is.null(run)) 2L)),
    note_lines(result_notes(x))
  ))
  invisible(x)
}

#' @export
result_notes.papi_eventset <- function(x) {
  stop <- .Call(C_set_values, x)
  run <- if (!is.null(stop)) stopped_run(x, stop)
  skipped <- plan_of(x)$ignored$event
  c(run$notes, if (!is.null(run)) gap_notes(run$counts),
    if (length(skipped)) note("skipped_events", events = skipped))
}

#' An event set from an environment variable
#'
#' Lets a job script choose the events, as PAPI's own tools do with
#' `PAPI_EVENTS`. Items may be separated by commas, semicolons, spaces or
#' newlines. Quotes, empty items, repeats and the suffix `=delta` are ignored.
#' An event that is unknown, cannot be counted here, or does not fit beside the
#' ones before it is skipped, with one warning for all.
#'
#' @param var String: the name of the variable.
#' @param default Character vector of events for when the variable is unset or
#'   empty. With `NULL`, the set is then empty.
#' @inheritParams system.epc
#' @param set An event set, or a result of [papi.partition()].
#' @return `papi.eventset.env()` returns an [event set][papi.eventset].
#'   `papi.ignored()` returns a data frame of each skipped `event` and its
#'   `reason`.
#' @examples
#' set <- papi.eventset.env("MY_EVENTS", default = "page-faults, task-clock")
#' names(set)
#' papi.ignored(set)
#' @export
papi.eventset.env <- function(var = "PAPI_EVENTS", default = NULL,
                              threads = c("main", "all")) {
  check_string(var, "var")
  if (!is.null(default) && (!is.character(default) || anyNA(default))) {
    stop_argument("default", "NULL or event names", default)
  }
  scope <- new_scope(threads)
  items <- split_event_list(Sys.getenv(var))
  if (length(items) == 0L) items <- split_event_list(default %||% "")
  new_eventset(lenient_plan(items, scope))
}

#' @rdname papi.eventset.env
#' @export
papi.ignored <- function(set) {
  ignored <- if (!missing(set) && is.list(set)) {
    attr(set, "ignored")
  } else {
    plan_of(set)$ignored
  }
  ignored %||% new_table(event = character(), reason = character())
}
