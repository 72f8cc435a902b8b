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
                        threads = c("main", "all")) {
  units <- idle_presets[[check_choice(events, "events", names(idle_presets))]]
  set <- counters_for(list("idle", units, threads), {
    scope <- new_scope(threads)
    resolved <- drop_overflow(resolve_events(units, scope), scope)
    if (all(is.na(resolved$source))) require_resolved(resolved)
    new_plan(resolved, scope)
  })
  counts_output(measure_threads(set, code_frame(expr), gcFirst, burnin), units)
}
