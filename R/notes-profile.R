#' @name papi.notes
#' @section Notes on profiles:
#' | code | says that |
#' |---|---|
#' | `few_samples`, `unexplained` | the shares are not to be trusted |
#' | `unfinished`, `displaced` | the code, or the sampling, ended early |
#' | `recording_cut` | the later samples found no room |
#' | `stack_unreadable` | the profile is that of `Rprof()`, by function |
#' | `timer_sampled`, `late_signals` | a timer set off samples |
#' | `period_raised` | the period is longer than was asked |
#' | `deep_stacks` | some stacks are cut short |
#' | `unwinding_failed` | some native stacks lack their outer frames |
#' | `sources_mixed` | equal code in several places may be summed |
#' | `no_symbols` | a library has no names or lines |
#' | `children_unsampled`, `threads_by_cpu` | how the work of others is shown |
#' | `cluster_needed`, `workers_unread`, `workers_lost` | workers lack samples |
#' | `from_outside`, `another_r`, `never_stopped` | what attaching cannot tell |
#' | `workers_watched` | the bytes of workers are not known |
#' | `target_ended` | the process ended while it was watched |
#' | `calls_unjudged` | a fault in pbdPAPI has cost some calls their advice |
#' | `no_lines` | no sample is in code of yours |
NULL

profile_notes <- list(
  # `worth` is given where the samples are many, but uneven.
  few_samples = function(samples, worth, has_period) {
    paste0(
      "Too few samples to trust the shares: ", format_count(samples),
      if (!is.null(worth)) {
        paste(", which differ so in weight that they count as", worth)
      },
      ". Profile a longer run",
      if (has_period) ", or give a shorter `period`", "."
    )
  },
  unexplained = function(explained) {
    paste0("The samples explain only ", format_percent(explained, 2L),
           " of the count.")
  },
  unfinished = function(side = NULL) {
    paste(c("The code", sprintf("of `%s`", side), "did not run to its end."),
          collapse = " ")
  },
  displaced = function() {
    "A library took the sampler's signal for itself, and sampling ended there."
  },
  recording_cut = function() {
    "The later samples found no room, in memory or under `ulimit -f`."
  },
  stack_unreadable = function() {
    paste("The stack of this R cannot be read, so Rprof() sampled its CPU",
          "time: by function, without calls, lines, causes or waits. A newer",
          "pbdPAPI may know this R.")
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
    paste0("Some stacks have more than 4,000 calls. Their outermost are left ",
           "out, and stand as ", frame, ".")
  },
  unwinding_failed = function(share, frame) {
    paste0("For ", format_percent(share, 2L), " of the samples, the outer ",
           "native frames could not be reached, as in hand-written assembly. ",
           frame, " stands for them.")
  },
  sources_mixed = function(places) {
    paste0("The code at ", enumerate(unique(places), most = 4L), " is written ",
           "more than once, and has the cost of its later copies too.")
  },
  no_symbols = function(libraries) {
    paste0(
      "No lines are known in ", enumerate(libraries), ", and a function ",
      "without a name shows as its offset. Compile with -g and do not strip ",
      "(for a package, install it from source), or install its debug symbols ",
      "(Debian: the package's -dbgsym)."
    )
  },
  children_unsampled = function(share) {
    paste0("Child processes used ", format_percent(share, 2L), " of the CPU ",
           "time that is in no sample: commands, or an R as it starts.")
  },
  cluster_needed = function() {
    paste("R waited for workers that could not be read from outside. Give",
          "`cluster = cl` or `cluster = future::plan()`, or start them within",
          "the measured code.")
  },
  workers_watched = function() {
    paste("The workers were read from outside, so their bytes are not known.",
          "With `cluster = cl` they are.")
  },
  workers_unread = function(workers) {
    paste0("The kernel does not let ", workers, " of its workers be read.")
  },
  workers_lost = function(workers) {
    paste0("The samples of ", workers, " of the cluster's workers are ",
           "missing: they died, or an interrupt cut their answer.")
  },
  from_outside = function() {
    paste("Seen from outside: allocations, counters and other threads' calls",
          "are not known, and page faults count as the code that causes them.")
  },
  another_r = function() {
    paste("That is another build of R, whose interpreter cannot be told from",
          "its builtins: both are \"unknown\". Run this with that R instead.")
  },
  never_stopped = function() {
    paste("The process could not be stopped, as when a debugger has it. So",
          "causes are unknown, and the shares of brief calls are rough.")
  },
  target_ended = function(seconds) {
    paste0("The process ended after ", format_seconds(seconds), " of watching.")
  },
  threads_by_cpu = function() {
    "Other threads add their CPU time to the elapsed time of R's own."
  },
  calls_unjudged = function(share) {
    paste0("Calls that take ", format_percent(share, 2L), " of the time have ",
           "no advice, because pbdPAPI failed to judge their code.")
  },
  no_lines = function() "No sample is at a known line of your code."
)
