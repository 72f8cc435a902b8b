#' Which events can be counted here?
#'
#' An event is available if it was just opened and started on this machine.
#' That a table lists it is not enough: PAPI lists presets even where there is
#' no counter at all.
#'
#' @param events Character vector of [event names][papi.events]. An unknown
#'   name is an error.
#' @return With `events`, a logical vector. Without, a data frame of all
#'   presets: `event`, `avail` and `desc`.
#'
#'   `system.ncounters()` returns the number of hardware counters that can run
#'   at once, as an integer: 0 if there are none.
#' @seealso [papi.diagnose()] tells why events are unavailable; [papi.events()]
#'   lists native events too.
#' @examples
#' papi.avail(c("PAPI_TOT_INS", "page-faults"))
#' head(papi.avail())
#' system.ncounters()
#' @export
papi.avail <- function(events) {
  if (missing(events)) {
    all <- presets()
    return(new_table(event = all$event, avail = is_available(all$event),
                     desc = all$desc))
  }
  events <- check_events(events, repeats = TRUE)
  resolved <- resolve_events(unique(events))
  require_resolved(table_rows(resolved, resolved$status == "unknown"))
  resolved$status[match(events, resolved$event)] %in% c("ok", "busy")
}

#' @rdname papi.avail
#' @export
system.ncounters <- function() {
  if (in_simulation()) {
    return(0L)
  }
  all <- components()
  claimed <- all$counters[all$component == "perf_event"]
  most <- if (isTRUE(claimed > 0L)) claimed else 32L
  # Copies of one event, each of which takes a counter.
  n <- 0L
  while (n < most && isTRUE(trial(rep("PAPI_TOT_INS", n + 1L),
                                  rep("perf", n + 1L), new_scope()))) {
    n <- n + 1L
  }
  n
}
