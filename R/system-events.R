# The system.* verbs that give counts of events.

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
                         threads = c("all", "main")) {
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
  run <- measure(set, frame, gcFirst, burnin)
  counts_output(run, .Call(C_set_plan, set)$event)
}

#' Count an event per cycle
#'
#' Evaluates `expr` once, as [system.time()] does, and counts one event along
#' with the CPU's cycles.
#'
#' @section What is counted:
#' The count covers every thread of R and of its child processes, whether they
#' already exist (a threaded BLAS, OpenMP, a forked cluster, a background job)
#' or start later (`mclapply()`, `system()`). `proc_time` is the sum over them
#' all, and [papi.threads()] gives the parts. Hardware events count work in user
#' mode. A process that outlives its parent, as one from `system(wait = FALSE)`
#' does, is no child any more, and is missing from `proc_time` and from the
#' counts of the `os` source.
#'
#' With `threads = "main"` only the calling thread is counted. The result says
#' so if others used at least 5% of the CPU time (and 5 ms).
#'
#' @section Burn-in:
#' Measuring has a small cost of its own. Burn-in takes the least of four empty
#' measurements off each count, never going below 0, before any ratio is
#' computed. Times are left as measured.
#'
#' @section Without cycle counters:
#' Where the CPU has no counter of reference cycles (AMD, Arm), `ref` is
#' `proc_time` times the rate of the reference clock, and is marked as
#' estimated. Where it has no counter of core cycles either (most virtual
#' machines), `core` is `NA` and `epc` is `evt / ref`. Notes in the result say
#' so, and `attr(x, "per")` is `"core"` or `"ref"`.
#'
#' @param expr The code to measure, evaluated in the caller's frame. Code
#'   written as `quote(...)` or `expression(...)`, or a variable or list
#'   element that holds such code, is evaluated too; code that a function
#'   returns is not. If missing, the measurement is empty.
#' @param event String: the [name of an event][papi.events], such as
#'   `"PAPI_L1_DCM"`, `"instructions"` or `"page-faults"`.
#' @param gcFirst Logical: collect garbage before measuring?
#' @param burnin Logical: subtract the cost of an empty measurement?
#' @param threads String: count all threads and child processes (`"all"`), or
#'   only the calling thread (`"main"`)?
#' @param ... Must be empty; the arguments after it need their full names.
#' @param events Another name for `event`.
#' @return A [papi_output] with `real_time` and `proc_time` (elapsed and CPU
#'   seconds), `ref` (reference cycles), `core` (core cycles), `evt` (the count
#'   of the event) and `epc` (`evt / core`; 0 if `evt` is 0). An event that
#'   this machine cannot count is an [error][papi_error] before `expr` runs.
#' @seealso [papi.stat()] picks the events for you. [papi.diagnose()] tells
#'   what this machine can count.
#' @examples
#' system.epc(numeric(1e7), "page-faults")
#'
#' m <- matrix(runif(1e6), 1000)
#' if (papi.avail("PAPI_L1_DCM")) system.epc(apply(m, 1, sum), "PAPI_L1_DCM")
#' @export
system.epc <- function(expr, event, gcFirst = TRUE, burnin = TRUE,
                       threads = c("all", "main"), ..., events) {
  if (missing(event)) {
    if (missing(events)) check_some_events(name = "event")
    event <- events
  } else if (!missing(events)) {
    stop_both("event", "events")
  }
  if (!missing(..1)) check_no_dots(...)
  # Each R object made here is about 1% of the cost of a measurement, so the
  # usual request has the bare name as its key.
  key <- if (missing(threads) && is.character(event)) event else
    list("epc", event, threads)
  set <- .Call(C_plan_lookup, plan_cache$entries, key)
  if (is.null(set)) set <- counters_for(key, epc_plan(event, threads))
  # What code_frame() gives, without its two calls.
  if (missing(expr)) expr <- NULL
  result <- .Call(C_epc_result, set,
                  measure(set, environment(), gcFirst, burnin))
  if (!is.object(result)) {
    notes <- c(result$run$notes, if (result$no_cycles) note("no_cycles"))
    result <- with_notes(result$result, notes)
  }
  result
}

epc_plan <- function(event, threads) {
  if (length(event) > 1L) {
    stop_papi("argument", "`event` must be one name, not ", length(event),
              ". system.event() counts several events.")
  }
  event <- check_some_events(event, "event")
  scope <- new_scope(threads)
  roles <- c(event, "PAPI_TOT_CYC", "PAPI_REF_CYC")
  resolved <- resolve_events(unique(roles), scope)
  require_resolved(table_rows(resolved, 1L))
  checked(trial(event, resolved$source[1L], scope), event)
  # A second hardware source is not worth its cost for reference cycles.
  origins <- resolved$source[match(roles[2:3], resolved$event)]
  if (event != roles[3L] && !identical(origins[1L], origins[2L])) {
    resolved$source[resolved$event == roles[3L]] <- NA
  }
  plan <- new_plan(drop_overflow(resolved, scope), scope)
  rows <- match(roles, plan$run$counts$event)
  counted <- roles %in% plan$event
  hz <- if (counted[3L] || in_simulation()) NA_real_ else reference_hz()
  if (!counted[3L]) plan$run <- derive_ref(plan$run, rows[3L], hz)
  if (!counted[2L]) {
    plan$run$notes <- c(note("per_ref"), plan$run$notes)
  }
  values <- vector("list", 6L)
  names(values) <- c("real_time", "proc_time", "ref", "core", "evt", "epc")
  blank <- new_output(
    values, plan$run, c(NA, NA, rev(roles), NA), "papi_epc",
    per = if (counted[2L]) "core" else "ref"
  )
  plan$epc <- list(blank = blank, rows = rows, hz = hz)
  plan
}

derive_ref <- function(run, row, hz) {
  if (is.na(hz)) {
    if (is.na(run$counts$reason[row])) {
      run$counts$reason[row] <- "the rate of the reference clock is not known"
    }
    return(run)
  }
  run$counts[row, c("source", "method", "share", "reason")] <-
    list("os", "estimated", 1, NA_character_)
  run$notes <- c(note("ref_derived", hz = hz), run$notes)
  run
}

idle_presets <- list(
  float = "PAPI_FPU_IDL", int = "PAPI_FXU_IDL",
  numeric = c("PAPI_FPU_IDL", "PAPI_FXU_IDL"), branch = "PAPI_BRU_IDL",
  load = "PAPI_LSU_IDL",
  all = c("PAPI_FPU_IDL", "PAPI_FXU_IDL", "PAPI_BRU_IDL", "PAPI_LSU_IDL")
)

#' Idle cycles
#'
#' Counts the cycles in which units of the CPU were idle. Few current CPUs have
#' these events; the stall shares of [papi.metrics()] are their successors.
#'
#' @inheritParams system.epc
#' @param events String: the units, as `"float"` (`PAPI_FPU_IDL`), `"int"`
#'   (`PAPI_FXU_IDL`), `"numeric"` (both), `"branch"` (`PAPI_BRU_IDL`),
#'   `"load"` (`PAPI_LSU_IDL`) or `"all"`.
#' @return A [papi_output] with one count for each unit. A unit that cannot be
#'   counted is `NA` with a note; if none can, that is an error.
#' @examples
#' if (papi.avail("PAPI_FPU_IDL")) system.idle(sort(runif(1e5)))
#' @export
system.idle <- function(expr, events = "float", gcFirst = TRUE, burnin = TRUE,
                        threads = c("all", "main")) {
  units <- idle_presets[[check_choice(events, "events", names(idle_presets))]]
  set <- counters_for(list("idle", units, threads), {
    scope <- new_scope(threads)
    resolved <- drop_overflow(resolve_events(units, scope), scope)
    if (all(is.na(resolved$source))) require_resolved(resolved)
    new_plan(resolved, scope)
  })
  counts_output(measure(set, code_frame(expr), gcFirst, burnin), units)
}
