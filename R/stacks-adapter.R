# From a session's recording to a profile.

new_profile <- function(recording, sampled, run, session, complete) {
  files <- unique(recording$frames$file[!is.na(recording$frames$file)])
  others <- notes_with(run$notes, "other_threads")
  method <- if (sampled$overflow) "overflow" else "timer"
  assemble_profile(
    recording$samples, recording$frames, run$counts, method,
    text = source_table(files, session), period = sampled$period,
    complete = complete, notes = c(
      notes_without(run$notes, "other_threads"),
      if (length(others)) {
        note("other_threads", share = others[[1L]]$values$share)
      },
      gap_notes(run$counts), session$raised,
      method_notes(method, session$event, sampled, session$asked)
    )
  )
}

method_notes <- function(method, event, sampled, asked) {
  c(
    if (method == "timer" && !is_time(event)) {
      note("timer_sampled", period_unused = !is.null(asked))
    },
    if (sampled$late > 0.05 * length(sampled$advance)) {
      note("late_signals", samples = sampled$late)
    },
    if (sampled$displaced) note("displaced")
  )
}

hide_own_frames <- function(frames, truncated) users_frames(frames, truncated)

merge_stacks <- function(frames, stack, count) {
  merge_equal_stacks(list(samples = new_table(stack = stack, count = count),
                          frames = frames))
}
