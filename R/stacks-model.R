# From a recording to a profile, with notes on how far to trust it.

enough_samples <- 100L

new_profile <- function(recording, sampled, run, session, complete) {
  total <- run$counts$count
  files <- unique(recording$frames$file[!is.na(recording$frames$file)])
  profile <- list(
    event = session$event, source = run$counts$source, total = total,
    explained = if (isTRUE(total > 0)) {
      min(1, sum(recording$samples$count) / total)
    } else {
      NA_real_
    },
    method = if (sampled$overflow) "overflow" else "timer",
    period = sampled$period, complete = complete,
    samples = recording$samples, frames = recording$frames,
    text = source_table(files, session), counts = run$counts,
    notes = character()
  )
  others <- notes_with(run$notes, "other_threads")
  new_result(profile, "papi_profile", c(
    notes_without(run$notes, "other_threads"),
    if (length(others)) note("other_threads", share = others[[1L]]$values$share),
    gap_notes(run$counts), session$raised, trust_notes(profile),
    method_notes(profile, sampled, session$asked)
  ))
}

# Samples of unequal weight tell as much as fewer equal ones.
trust_notes <- function(profile) {
  count <- profile$samples$count
  worth <- if (length(count)) round(sum(count)^2 / sum(count^2)) else 0
  c(
    if (worth < enough_samples) {
      note("few_samples", samples = length(count),
           worth = if (length(count) >= enough_samples) worth,
           has_period = profile$method == "overflow")
    },
    if (length(count) && isTRUE(profile$explained < 0.9)) {
      note("unexplained", explained = profile$explained)
    },
    if (too_deep %in% profile$frames$name) note("deep_stacks", frame = too_deep)
  )
}

method_notes <- function(profile, sampled, asked) {
  c(
    if (profile$method == "timer" && !is_time(profile$event)) {
      note("timer_sampled", period_unused = !is.null(asked))
    },
    if (sampled$late > 0.05 * nrow(profile$samples)) {
      note("late_signals", samples = sampled$late)
    },
    if (sampled$displaced) note("displaced")
  )
}
