# From a recording to a profile, with notes on how far to trust it.

enough_samples <- 100L

new_profile <- function(recording, sampled, run, session, complete) {
  total <- run$counts$count
  files <- unique(recording$frames$file[!is.na(recording$frames$file)])
  profile <- structure(class = "papi_profile", list(
    event = session$event, source = run$counts$source, total = total,
    explained = if (isTRUE(total > 0)) {
      min(1, sum(recording$samples$count) / total)
    } else {
      NA_real_
    },
    method = if (sampled$overflow) "overflow" else "timer",
    period = sampled$period, complete = complete,
    samples = recording$samples, frames = recording$frames,
    text = source_table(files, session), counts = run$counts
  ))
  profile$notes <- as.character(c(
    sub("Use threads = .*", "A profile follows R's own thread.", run$notes),
    gap_notes(run$counts), session$raised, trust_notes(profile),
    method_notes(profile, sampled, session$asked)
  ))
  profile
}

# Samples of unequal weight tell as much as fewer equal ones.
trust_notes <- function(profile) {
  count <- profile$samples$count
  worth <- if (length(count)) round(sum(count)^2 / sum(count^2)) else 0
  c(
    if (worth < enough_samples) {
      paste0(
        "Too few samples to trust the shares: ", format_count(length(count)),
        if (length(count) >= enough_samples) {
          paste0(", so uneven that they are worth ", worth)
        },
        ". Profile a longer run",
        if (profile$method == "overflow") ", or give a shorter `period`", "."
      )
    },
    if (length(count) && isTRUE(profile$explained < 0.9)) {
      paste0("The samples explain only ", format_percent(profile$explained, 2L),
             " of the count.")
    },
    if (too_deep %in% profile$frames$name) {
      paste("Some stacks were too deep for R's profiler to write in full; they",
            "are under", paste0(too_deep, "."))
    }
  )
}

method_notes <- function(profile, sampled, asked) {
  c(
    if (profile$method == "timer" && !is_time(profile$event)) {
      paste0(
        "This counter cannot set off samples here, so a timer did",
        if (!is.null(asked)) " and `period` was not used", ". Code that runs ",
        "for less than its interval shares events with its neighbours."
      )
    },
    if (sampled$late > 0.05 * nrow(profile$samples)) {
      paste0("Overflow signals failed to come for ", format_count(sampled$late),
             " samples, which a timer took instead.")
    },
    if (sampled$displaced) {
      "The code called Rprof() itself, and sampling ended there."
    }
  )
}
