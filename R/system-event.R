#' Count several events
#'
#' Evaluates `expr` and counts each of `events`.
#'
#' A CPU has only a few counters ([system.ncounters()]). `fit` says what to do
#' with more events than that:
#' * `"once"`: raise a `papi_error_conflict` before `expr` runs.
#' * `"rerun"`: evaluate `expr` once for each group of [papi.partition()], each
#'   time from the same random seed. Counts are exact, but side effects repeat.
#'   A function's argument inside a larger `expr` is still evaluated only once;
#'   a note says so if later runs did far less work than the first.
#' * `"multiplex"`: evaluate `expr` once while the events take turns. Counts
#'   are extrapolated and marked as scaled, so `expr` should run for a good
#'   part of a second. An event that never had a turn is `NA`. The `papi`
#'   source does not tell the share of time counted, so there a hardware count
#'   of 0 is `NA` as well.
#'
#' @inheritParams system.epc
#' @param events Character vector of [event names][papi.events].
#' @param fit String: `"once"`, `"rerun"` or `"multiplex"`. See the details.
#' @inheritSection system.epc What is counted
#' @return A [papi_output] with one count for each event, in the order asked.
#'   Presets are named by their description; any spelling of the event's name
#'   works as an index too.
#' @examples
#' x <- system.event(numeric(1e7), c("page-faults", "task-clock"))
#' x
#' x[["page-faults"]]
#' @export
system.event <- function(expr, events, gcFirst = TRUE, burnin = TRUE,
                         fit = c("once", "rerun", "multiplex"),
                         threads = c("main", "all")) {
  if (missing(events)) check_some_events()
  fit <- if (missing(fit)) "once" else check_fit(fit)
  frame <- code_frame(expr)
  if (fit == "rerun") {
    events <- check_some_events(events)
    sets <- open_fitting(events, new_scope(threads), fit)
    on.exit(close_sets(sets))
    return(counts_output(count_in_groups(sets, frame, gcFirst, burnin), events))
  }
  set <- counters_for(
    list("event", events, fit, threads),
    event_plan(events, new_scope(threads, fit == "multiplex"))
  )
  run <- measure_threads(set, frame, gcFirst, burnin)
  counts_output(run, .Call(C_set_plan, set)$event)
}
