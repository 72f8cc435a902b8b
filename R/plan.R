# Plans, and the open counters that are kept for them.
#
# A plan is a list of `event`, `source`, `all_threads` and `multiplex`, which C
# opens, and `run`, the result that a window fills in. Verbs add their own
# fields.

# `resolved` is a table from resolve_events(). Its events without a source stay
# in the result, as NA with their reason.
new_plan <- function(resolved, scope, notes = character()) {
  resolved <- table_rows(resolved, order(is.na(resolved$source)))
  counted <- !is.na(resolved$source)
  plan <- c(
    list(event = resolved$event[counted], source = resolved$source[counted]),
    scope
  )
  remarks <- .Call(C_source_remarks, plan)
  method <- rep(NA_character_, length(counted))
  method[counted] <- ifelse(remarks$estimated, "estimated", "counted")
  plan$run <- list(
    counts = new_counts(resolved$event, NA_real_, resolved$source, method,
                        ifelse(counted, 1, NA), resolved$reason),
    real_time = NA_real_, proc_time = NA_real_,
    notes = c(notes, unique(remarks$note[!is.na(remarks$note)])),
    trouble = NULL
  )
  plan
}

# Every one of the canonical `events` must be countable.
strict_plan <- function(events, scope) {
  new_plan(require_resolved(resolve_events(events, scope)), scope)
}

# Can the rows of a resolved table be counted at the same time?
fits <- function(resolved, scope) {
  outcome <- trial(resolved$event, resolved$source, scope)
  if (is_failure(outcome) && outcome$status == "resource") {
    stop_failure(outcome, resolved$event)
  }
  !is_failure(outcome) && (outcome || nrow(resolved) == 1L)
}

no_room <- "the other events leave no counter free"

# Takes the source from each event that does not fit beside those before it.
drop_overflow <- function(resolved, scope) {
  kept <- !is.na(resolved$source)
  if (fits(table_rows(resolved, kept), scope)) {
    return(resolved)
  }
  for (at in which(kept)) {
    kept[at] <- fits(table_rows(resolved, which(kept[seq_len(at)])), scope)
    if (!kept[at]) {
      resolved[at, c("source", "status", "reason", "fix")] <-
        list(NA_character_, "conflict", no_room, "")
    }
  }
  resolved
}

# Some failures show only when counters start. While another measurement runs
# they are left for the real start, since it may have ended by then.
verified <- function(plan) {
  if (!is_nested()) checked(.Call(C_plan_trial, plan), plan$event)
  plan
}

open_plan <- function(plan) checked(.Call(C_set_open, plan), plan$event)

plan_cache <- new.env(parent = emptyenv())
plan_cache_size <- 8L

# Open, stopped counters for a request. `key` is everything that `plan` depends
# on; `plan`, with the argument checks in it, is evaluated only for a new key.
counters_for <- function(key, plan) {
  set <- .Call(C_plan_lookup, plan_cache$entries, key)
  if (!is.null(set)) {
    return(set)
  }
  set <- open_plan(plan)
  entries <- c(list(list(key, .Call(C_plan_context), set)), plan_cache$entries)
  for (entry in entries[-seq_len(plan_cache_size)]) {
    .Call(C_set_close, entry[[3L]])
  }
  plan_cache$entries <- entries[seq_len(min(length(entries), plan_cache_size))]
  set
}
