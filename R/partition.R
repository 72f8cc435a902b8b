max_partition_events <- 500L

# The rows of a resolved table, as a list of tables that each count together.
partition_resolved <- function(resolved, scope) {
  if (nrow(resolved) > max_partition_events) {
    stop_papi(
      "argument", "At most ", max_partition_events, " events can be grouped ",
      "at once, not ", nrow(resolved), ". Split the list."
    )
  }
  split <- partition_items(nrow(resolved), function(rows) {
    fits(new_table(event = resolved$event[rows],
                   source = resolved$source[rows]), scope)
  })
  # Such an event was countable until another measurement took the counters.
  if (length(split$unfit)) {
    stop_conflict(list(status = "conflict", event = NA),
                  resolved$event[split$unfit[1L]])
  }
  lapply(split$groups, table_rows, table = resolved)
}

# Open, stopped sets that between them count all of a resolved table. The
# caller closes them.
open_groups <- function(resolved, scope) {
  lapply(partition_resolved(resolved, scope), function(group) {
    open_plan(new_plan(group, scope))
  })
}

# The same for canonical `events`: a set for each run, or one that multiplexes.
open_fitting <- function(events, scope, fit) {
  if (fit == "multiplex") {
    list(open_plan(event_plan(events, replace(scope, "multiplex", TRUE))))
  } else {
    open_groups(require_resolved(resolve_events(events, scope)), scope)
  }
}

check_fit <- function(fit) {
  check_choice(fit, "fit", c("once", "rerun", "multiplex"))
}

#' Split events into groups that can be counted together
#'
#' A CPU has few counters, and some events need particular ones. This finds as
#' few groups as it can by trying events on this machine: first in pairs, then
#' as whole groups, placing the most constrained events first. Beyond 24
#' events it tries only a sample of the pairs, to stay quick. Every group that
#' it returns was opened, started and scheduled.
#'
#' @param events Character vector of at most 500 countable [event
#'   names][papi.events].
#' @inheritParams system.epc
#' @return A list of character vectors of canonical names. Events that cannot
#'   be counted at all are in no group: a warning names them, and
#'   [papi.ignored()] gives the reasons.
#' @seealso `system.event(fit = "rerun")` runs code once for each group.
#' @examples
#' papi.partition(c("page-faults", "task-clock", "context-switches"))
#' @export
papi.partition <- function(events, threads = c("main", "all")) {
  scope <- new_scope(threads)
  if (missing(events)) check_some_events()
  resolved <- resolve_events(unique(check_events(events, repeats = TRUE)),
                             scope)
  require_resolved(table_rows(resolved, resolved$status != "unavailable"))
  counted <- !is.na(resolved$source)
  groups <- partition_resolved(table_rows(resolved, counted), scope)
  groups <- lapply(groups, `[[`, "event")
  if (!all(counted)) {
    attr(groups, "ignored") <- report_ignored(table_rows(resolved, !counted))
  }
  groups
}
