#' @name papi.notes
#' @section Notes on profiles:
#' | code | says that |
#' |---|---|
#' | `few_samples`, `unexplained` | the shares are not to be trusted |
#' | `unfinished`, `displaced` | the code, or the sampling, ended early |
#' | `timer_sampled`, `late_signals` | a timer set off samples |
#' | `period_raised` | the period is longer than was asked |
#' | `deep_stacks` | some stacks are cut short |
#' | `unwinding_failed` | some native stacks lack their outer frames |
#' | `order_guessed` | some native frames may be under the wrong R call |
#' | `sources_mixed` | the lines of several sources may be summed |
#' | `no_symbols` | a library has no names or lines |
#' | `unplaced_waits` | the line of some waits is not known |
#' | `children_unsampled`, `threads_by_cpu` | how the work of others is shown |
#' | `no_lines` | the code was loaded without its source |
#' | `lineless_functions` | these functions were loaded without theirs |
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
  unwinding_failed = function(share, frame) {
    paste0("For ", format_percent(share, 2L), " of the samples, the outer ",
           "native frames could not be reached, as in hand-written assembly. ",
           frame, " stands for them.")
  },
  order_guessed = function(share) {
    paste0("For ", format_percent(share, 2L), " of the samples, native code ",
           "had called back into R, and the R function that called it is a ",
           "guess.")
  },
  sources_mixed = function(file) {
    paste0(
      "R's profiler knows some code only as ", quoted(file), ", so a ",
      "line there may stand for more than one. Define the functions before ",
      "the profile begins, and call them by name."
    )
  },
  no_symbols = function(libraries) {
    paste0(
      "No lines are known in ", enumerate(libraries), ", and a function ",
      "without a name shows as its offset. Compile with -g and do not strip ",
      "(for a package, install it from source), or install its debug symbols ",
      "(Debian: the package's -dbgsym)."
    )
  },
  unplaced_waits = function(share, frame) {
    paste0(format_percent(share, 2L), " of the time was spent waiting between ",
           "two samples, on a line that is not known. It is shown as ", frame,
           ", in the call that both were in.")
  },
  children_unsampled = function(share) {
    paste0("Child processes used ", format_percent(share, 2L), " of the CPU ",
           "time. They are in no sample; profile one by calling ",
           "papi.profile() in it.")
  },
  threads_by_cpu = function() {
    "Other threads add their CPU time to the elapsed time of R's own."
  },
  lineless_functions = function(functions) {
    paste0("There are no lines for ", enumerate(functions), ". If that is ",
           "your code, use rpapi explain, or set options(keep.source = TRUE) ",
           "and source() it.")
  },
  no_lines = function() {
    paste("No lines are known. Load the code with source(file, keep.source =",
          "TRUE) to see them.")
  }
)
