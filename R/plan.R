# Plans, and the open counters that are kept for them.

# `resolved` is a table from resolve_events(). Its events without a source stay
# in the result, as NA with their reason. A plan has these fields and no others:
#
#   event, source, all_threads, multiplex   what C opens
#   run      the result that a window fills in
#   by_thread   what src/entry/handle.c makes its `threads` from
#   ways     the formula of each metric, from choose_ways()
#   gaps     resolved events, with the `metric` that each explains the lack of
#   ignored  the table that papi.ignored() gives
#   absent   events that a simulation might supply
#   labels, title   the names of a result's values, and of the whole
#   epc      what src/entry/epc.c fills in
new_plan <- function(resolved, scope, notes = NULL, ways = NULL, gaps = NULL,
                     ignored = NULL) {
  resolved <- table_rows(resolved, order(is.na(resolved$source)))
  counted <- !is.na(resolved$source)
  opened <- list(event = resolved$event[counted],
                 source = resolved$source[counted])
  method <- rep(NA_character_, length(counted))
  method[counted] <- ifelse(.Call(C_plan_estimates, opened), "estimated",
                            "counted")
  if ("simulated" %in% opened$source) {
    notes <- c(notes, note("simulated", caches = simulated_caches_text()))
  }
  counts <- new_counts(resolved$event, NA_real_, resolved$source, method,
                       ifelse(counted, 1, NA), resolved$reason)
  caveats <- c(way_caveats(ways), caveats_of(opened$event, opened$source))
  for (one in caveats) {
    counts <- limit_counts(counts, counts$event %in% one$events, one$label)
  }
  per_thread <- opened$source %in% c("papi", "perf") &
    event_trait(opened$event, "per_thread")
  alone <- per_thread & misses_threads(opened$source, scope)
  run <- list(
    counts = limit_counts(counts, which(alone), one_thread_label),
    real_time = NA_real_, proc_time = NA_real_,
    notes = as.list(c(notes, caveat_notes(caveats))), trouble = NULL,
    threads = NULL
  )
  list(
    event = opened$event, source = opened$source,
    all_threads = scope$all_threads, multiplex = scope$multiplex, run = run,
    by_thread = blank_threads(counts, which(per_thread & !alone)),
    ways = ways, gaps = gaps, ignored = ignored, absent = NULL, labels = NULL,
    title = NULL, epc = NULL
  )
}

way_caveats <- function(ways) {
  unlist(lapply(unname(ways), `[[`, "caveats"), recursive = FALSE)
}

# Every one of the canonical `events` must be countable.
strict_plan <- function(events, scope) {
  new_plan(require_resolved(resolve_events(events, scope)), scope)
}

# Multiplexing costs exactness, so it is used only if the events need it.
event_plan <- function(events, scope) {
  local_lenience()
  exact <- replace(scope, "multiplex", FALSE)
  resolved <- require_resolved(resolve_events(check_some_events(events), exact))
  if (scope$multiplex && !fits(resolved, exact)) {
    strict_plan(resolved$event, scope)
  } else {
    new_plan(resolved, exact)
  }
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

# Another user of the counters may have come since the plan was made.
still_fits <- function(plan) {
  hardware <- plan$source %in% c("papi", "perf") & needs_hardware(plan$event)
  !any(hardware) || isTRUE(
    trial(plan$event[hardware], plan$source[hardware], plan["all_threads"])
  )
}

plan_cache <- new.env(parent = emptyenv())
plan_cache_size <- 8L

# Open, stopped counters for a request. `key` is everything that `plan` depends
# on; `plan`, with the argument checks in it, is evaluated only for a new key,
# or if the counters that are free may have changed.
# With `recheck`, kept counters are tried first, so that they will start.
counters_for <- function(key, plan, recheck = FALSE) {
  set <- .Call(C_plan_lookup, plan_cache$entries, key)
  if (!is.null(set) && (!recheck || still_fits(.Call(C_set_plan, set)))) {
    return(set)
  }
  local_lenience()
  displaced <- !is.null(set)
  set <- open_plan(plan)
  crowded <- any(c(plan$run$counts$reason, plan$gaps$reason) %in%
                   c(no_room, no_counters))
  entry <- list(key = key, context = .Call(C_plan_context), set = set,
                expiry = .Call(C_plan_expiry, crowded, displaced))
  # One that has expired would keep its descriptors.
  replaced <- vapply(plan_cache$entries, function(old) {
    identical(old[c("key", "context")], entry[c("key", "context")])
  }, NA)
  entries <- c(list(entry), plan_cache$entries[!replaced])
  if (length(entries) > plan_cache_size) {
    .Call(C_set_close, entries[[length(entries)]]$set)
  }
  plan_cache$entries <- entries[seq_len(min(length(entries), plan_cache_size))]
  set
}

# Plans that leave out what cannot be counted, instead of failing.

# A plan of what can be counted among the typed `items`, with the rest, which a
# warning names, in its `ignored`.
lenient_plan <- function(items, scope) {
  plausible <- is_plausible_name(items)
  instant <- grepl("=instant$", items, ignore.case = TRUE)
  events <- check_events(items[plausible & !instant], repeats = TRUE)
  events <- events[!duplicated(ascii_upper(events))]
  resolved <- drop_overflow(resolve_events(events, scope), scope)
  refused <- new_table(
    event = items[!plausible | instant], source = NA_character_,
    status = ifelse(instant, "unavailable", "unknown")[!plausible | instant],
    reason = "only differences are counted, not instant values", fix = ""
  )
  counted <- !is.na(resolved$source)
  ignored <- report_ignored(
    bind_tables(list(table_rows(resolved, !counted), refused))
  )
  new_plan(table_rows(resolved, counted), scope, ignored = ignored)
}

# The few events that tell most, as far as they can be counted.
basic_plan <- function(scope) {
  resolved <- drop_overflow(resolve_events(c(
    "PAPI_TOT_INS", "PAPI_TOT_CYC", "perf::TASK-CLOCK", "perf::PAGE-FAULTS"
  ), scope), scope)
  new_plan(table_rows(resolved, !is.na(resolved$source)), scope)
}

# Warns once, and gives the table that papi.ignored() returns.
report_ignored <- function(absent) {
  unknown <- which(absent$status == "unknown")
  absent$reason[unknown] <- vapply(absent$event[unknown], unknown_reason, "")
  ignored <- new_table(event = absent$event, reason = absent$reason)
  if (nrow(ignored)) {
    notes <- note_texts(uncounted_notes(ignored$event, ignored$reason))
    warn_papi(paste(utils::head(notes, 5L), collapse = "\n"),
              "\npapi.ignored() lists what was skipped.")
  }
  ignored
}
