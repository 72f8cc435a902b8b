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
