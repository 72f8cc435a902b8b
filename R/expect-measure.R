# Counts that are steady enough to test.

# Counts in the order of `events`: on this machine, else simulated, else NA with
# a reason. The notes in the attributes `left_out` and `caveat` qualify them.
gate_counts <- function(origin, events, scope) {
  resolved <- resolve_events(events, scope)
  require_resolved(table_rows(resolved, resolved$status == "unknown"))
  here <- table_rows(resolved, !is.na(resolved$source))
  absent <- table_rows(resolved, is.na(resolved$source))
  parts <- list(
    if (nrow(here)) native_gate_counts(origin, here, scope),
    if (nrow(absent)) simulated_gate_counts(origin, absent, scope)
  )
  counts <- bind_tables(parts)
  structure(
    table_rows(counts, match(events, counts$event)),
    left_out = distinct_notes(join_notes(lapply(parts, attr, "left_out"))),
    caveat = unique(join_notes(lapply(parts, attr, "caveat")))
  )
}

native_gate_counts <- function(origin, resolved, scope) {
  least_counts(open_groups(require_resolved(resolved), scope), origin, 3L)
}

simulated_gate_counts <- function(origin, absent, scope) {
  gaps <- function(rows, why) {
    new_counts(absent$event[rows], NA, NA, NA, NA, paste0(
      absent$reason[rows], ", and it cannot be simulated: ",
      sub("[.]$", "", why)
    ))
  }
  obstacles <- vapply(absent$event, function(event) {
    attr(papi.simulate.avail(event), "reason") %||% ""
  }, "")
  able <- !nzchar(obstacles)
  if (!any(able)) {
    return(gaps(!able, obstacles))
  }
  events <- absent$event[able]
  code <- as.call(list(least_counts_of, origin$code, events, scope))
  counts <- tryCatch(
    simulate_code(code, origin$env, events),
    papi_error_unavailable = function(error) gaps(able, conditionMessage(error))
  )
  structure(bind_tables(list(counts, gaps(!able, obstacles[!able]))),
            left_out = attr(counts, "left_out"),
            caveat = attr(counts, "caveat"))
}

# Runs in the simulation, where all events fit and planning would be slow.
least_counts_of <- function(code, events, scope) {
  resolved <- new_table(event = events, source = "simulated", reason = NA)
  origin <- list(code = substitute(code), env = parent.frame())
  least_counts(list(open_plan(new_plan(resolved, scope))), origin, 2L)
}

# Whatever disturbs a run only adds to its counts. Closes the sets.
least_counts <- function(sets, origin, times) {
  force(sets)
  on.exit(close_sets(sets))
  origin$label <- code_labels(list(origin$code))
  runs <- keeping_seed(steady_runs(sets, with_compiled_loops(origin), times))
  counts <- bind_tables(lapply(runs, `[[`, "counts"))
  scaled <- counts$method %in% "scaled"
  if (any(scaled)) {
    counts[scaled, c("count", "method", "reason")] <-
      list(NA, NA, "it had a counter for only part of the time")
  }
  seconds <- vapply(runs, `[[`, 0, "proc_time")
  dead <- is_dead_count(counts, rep(seconds, each = nrow(runs[[1L]]$counts)))
  if (any(dead)) {
    counts[dead, c("count", "method", "reason")] <- list(NA, NA, paste(
      "its counter read exactly 0, which is not plausible (papi.validate()",
      "tests the counters)"
    ))
  }
  least <- order(counts$count)
  left_out <- lapply(runs, function(run) {
    notes_with(run$notes, c(left_out_codes, "workers_left_out"))
  })
  structure(
    table_rows(counts, least[!duplicated(counts$event[least])]),
    left_out = if (all(lengths(left_out) > 0L)) left_out[[1L]],
    caveat = c(if (all(vapply(runs, `[[`, NA, "gc"))) note("always_collected"),
               attr(runs, "notes"))
  )
}

steady_runs <- function(sets, origin, times) {
  reseed <- function() {
    set.seed(1L, "Mersenne-Twister", "Inversion", "Rejection")
  }
  count <- function(number) {
    reseed()
    count_interleaved(sets, list(origin), 1L, FALSE, TRUE)[[1L]][[1L]]
  }
  warm <- lapply(seq_len(warm_up_runs), function(number) {
    reseed()
    warm_up(origin)[c("seconds", "changed", "loaded")]
  })
  runs <- lapply(seq_len(times), count)
  # An emptied heap may have room for a whole run.
  for (attempt in 1:2) {
    if (!all(vapply(runs, `[[`, NA, "gc"))) break
    collect_garbage()
    runs <- c(runs, list(count()))
  }
  # A change that happens every time, as to a tally, takes no work away.
  if (warm[[1L]]$changed && !warm[[2L]]$changed &&
        is_one_off(warm[[1L]], warm[[2L]]$seconds)) {
    attr(runs, "notes") <- note(
      "one_off_work", expression = origin$label, first = warm[[1L]]$seconds,
      later = warm[[2L]]$seconds, remedy = "let it work on a fresh copy"
    )
  }
  runs
}
