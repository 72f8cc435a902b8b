#' @name papi.notes
#' @section Notes on profiles:
#' | code | says that |
#' |---|---|
#' | `few_samples`, `unexplained` | the shares are not to be trusted |
#' | `unfinished`, `displaced` | the code, or the sampling, ended early |
#' | `timer_sampled`, `late_signals` | a timer set off samples |
#' | `period_raised` | the period is longer than was asked |
#' | `deep_stacks` | some stacks are cut short |
#' | `no_lines` | the code was loaded without its source |
NULL

profile_notes <- list(
  # `worth` is given where the samples are many, but uneven.
  few_samples = function(samples, worth, has_period) {
    paste0(
      "Too few samples to trust the shares: ", format_count(samples),
      if (!is.null(worth)) paste0(", so uneven that they are worth ", worth),
      ". Profile a longer run",
      if (has_period) ", or give a shorter `period`", "."
    )
  },
  unexplained = function(explained) {
    paste0("The samples explain only ", format_percent(explained, 2L),
           " of the count.")
  },
  unfinished = function() "The code did not run to its end.",
  displaced = function() {
    "The code called Rprof() itself, and sampling ended there."
  },
  timer_sampled = function(period_unused) {
    paste0(
      "This counter cannot set off samples here, so a timer did",
      if (period_unused) " and `period` was not used", ". Code that runs for ",
      "less than its interval shares events with its neighbours."
    )
  },
  late_signals = function(samples) {
    paste0("Overflow signals failed to come for ", format_count(samples),
           " samples, which a timer took instead.")
  },
  period_raised = function(asked, period, overflow) {
    paste0(
      "The period was raised from ", format_count(asked), " to ",
      format_count(period),
      if (overflow) ", so that sampling would not swamp R." else
        " ns, as the timer can go no faster here."
    )
  },
  deep_stacks = function(frame) {
    paste0("Some stacks were too deep for R's profiler to write in full; they ",
           "are under ", frame, ".")
  },
  no_lines = function() {
    paste("No lines are known. Load the code with source(file, keep.source =",
          "TRUE) to see them.")
  }
)
