# Scripts that run several times.

# Calls each of the `runners` `repeats` times, and gives a result for each. They
# take turns, and every other round goes backwards, so that a machine which
# drifts favours none. A run that fails is the last, and its script's result.
run_in_turns <- function(runners, repeats, elapsed = TRUE) {
  runs <- lapply(runners, function(runner) list())
  for (round in seq_len(repeats)) {
    turns <- seq_along(runners)
    for (at in if (round %% 2L == 1L) turns else rev(turns)) {
      run <- runners[[at]]()
      if (!identical(run$status, 0L) || is.null(run$total)) {
        stopped <- note("repeats_stopped", run = round, repeats = repeats)
        results <- vector("list", length(runners))
        results[[at]] <- with_notes(run, c(kept_notes(run), stopped))
        return(results)
      }
      runs[[at]][[round]] <- run
    }
  }
  lapply(runs, repeated_script, elapsed)
}

# The run of median length, with the counts of all `runs` and their `intervals`.
repeated_script <- function(runs, elapsed) {
  tables <- lapply(seq_along(runs), function(at) {
    counts <- as.data.frame(runs[[at]])
    seconds <- runs[[at]]$total$real_time
    if (elapsed && !is.na(seconds)) {
      row <- cbind(part = "total",
                   new_counts("elapsed", round(1e9 * seconds), "os"))
      counts <- stack_tables(list(row, counts), names(counts))
    }
    cbind(counts, rep = at)
  })
  counts <- bind_tables(tables)
  totals <- table_rows(counts, counts$part == "total")
  event <- group_rows(totals["event"])
  first <- table_rows(totals, !duplicated(event))
  bounds <- run_bounds(totals$count, event, 0.95, is_repeatable(first))
  lengths <- totals$count[event == 1L]
  typical <- runs[[order(lengths)[ceiling(length(lengths) / 2)]]]
  typical$runs <- counts
  typical$intervals <- new_table(
    event = first$event, median = bounds$median, lower = bounds$lower,
    upper = bounds$upper, runs = tabulate(event), source = first$source,
    method = first$method
  )
  typical
}
