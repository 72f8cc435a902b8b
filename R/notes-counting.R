#' @name papi.notes
#' @section Notes on counts:
#' | code | says that |
#' |---|---|
#' | `not_counted`, `not_available` | events are `NA` or left out, and why |
#' | `scaled` | a count is extrapolated from part of the time |
#' | `other_threads`, `children_refused` | work was left out |
#' | `children_unsimulated`, `x87_work` | so was this work |
#' | `forks_only` | of other R processes, only forks have their bytes counted |
#' | `peak_without_others` | a gate's peak memory leaves out workers |
#' | `dead_counter` | a counter read 0, which no real program does |
#' | `derived`, `caveat` | how a value was computed; what it leaves out |
#' | `excessive_share` | a share came out above 100%, and is `NA` |
#' | `core_types` | some events count on the performance cores only |
#' | `ref_derived`, `per_ref`, `no_cycles` | how [system.epc()] got its cycles |
#' | `returned_code`, `uncalled` | the code that was meant may not have run |
#' | `rerun`, `uneven_runs` | the code ran several times; with unequal work |
#' | `vectorised` | this share of the FLOPs was in vector instructions |
#' | `memory_evidence`, `no_verdict` | what [system.cpuormem()] judged by |
#' | `gc_without_children`, `clock_excess` | what a time leaves out |
#' | `traced_all_threads` | a trace had to count all threads |
#' | `skipped_events` | an event set left events out |
#' | `regions_open`, `regions_unended` | regions were not ended |
#' | `check_remark`, `check_unavailable` | how [papi.validate()] judged |
#' | `other` | a text that came without a code |
NULL

counting_notes <- list(
  not_counted = function(events, reason) {
    paste0("Not counted: ", enumerate(shorten(events)), ", because ", reason,
           ".")
  },
  not_available = function(what, reason) {
    paste0("Not available: ", enumerate(what, most = Inf), ", because ", reason,
           ".")
  },
  scaled = function(events) {
    paste0("Scaled, not exact: ", enumerate(events), " had a counter for only ",
           "part of the time, and the rest is extrapolated.")
  },
  # `setting` is the one that would count them, if there is one.
  other_threads = function(share, setting = NULL) {
    words <- if (in_simulation()) c("did", "the work") else
      c("or child processes used", "the CPU time")
    paste0("Other threads ", words[1L], " ", format_percent(share, 2L), " of ",
           words[2L], " and were not counted.",
           if (!is.null(setting)) paste0(" Use ", setting, " to count them."))
  },
  children_refused = function() {
    "Child processes that this user may not observe were not counted."
  },
  children_unsimulated = function() {
    "Child processes worked meanwhile, and a simulation does not count them."
  },
  x87_work = function(count) {
    paste0("The x87 unit ran ", format_count(count), " operations. They are ",
           "not included, because this CPU counts that unit's loads and moves ",
           "among them.")
  },
  forks_only = function() {
    paste("bytes-allocated covers this R and those that it forks meanwhile,",
          "not other processes.")
  },
  peak_without_others = function() {
    "peak-memory covers this R, and other processes worked meanwhile."
  },
  dead_counter = function(events) {
    paste0(enumerate(events), " read exactly 0, which is not plausible. ",
           "papi.validate() tests whether this machine's counters work.")
  },
  derived = function(label, formula, undefined) {
    paste0(label, " = ", formula,
           if (undefined) ", which is negative or divides by 0", ".")
  },
  caveat = function(limit) limit,
  excessive_share = function(metric) {
    paste(metric, "is NA: it came out above 100%, so its events did not count",
          "the same work.")
  },
  core_types = function() {
    paste("This CPU has two types of core, and some events count on the",
          "performance cores only. Keep R there with taskset: they are listed",
          "in /sys/devices/cpu_core/cpus.")
  },
  ref_derived = function(hz) {
    sprintf("ref is derived: CPU time x the reference clock of %.0f MHz.",
            hz / 1e6)
  },
  per_ref = function() "core is NA, so epc is evt / ref.",
  no_cycles = function() "epc is NA: events were counted, but no cycles.",
  returned_code = function() {
    paste("The code returned R code, which was not run. To measure that, put",
          "it in a variable first.")
  },
  uncalled = function() {
    "The code is a function, which was not called. Write the call, as in f()."
  },
  rerun = function(times) {
    paste("The code ran", times, "times, once for each group of events.")
  },
  uneven_runs = function() {
    paste("Later runs did far less work than the first, so their counts are",
          "too low: a cached result, or an argument that R evaluates only",
          "once, was not computed again.")
  },
  vectorised = function(share) {
    paste(format_percent(share), "of the operations were vectorised.")
  },
  memory_evidence = function(misses, kind, ipc) {
    paste0(
      format_number(misses, 3L), " ", kind, " per 1,000 instructions",
      if (!is.na(ipc)) {
        paste0(", at ", format_number(ipc, 2L), " instructions per cycle")
      }, "."
    )
  },
  no_verdict = function() "There are no counts of instructions to judge by.",
  gc_without_children = function() "gc_time leaves out child processes.",
  clock_excess = function() {
    paste("The task clock exceeds proc_time, which leaves out background",
          "processes and time that a hypervisor took.")
  },
  traced_all_threads = function() {
    paste("All threads and child processes were counted: PAPI cannot trace",
          "these events for one thread.")
  },
  skipped_events = function(events) {
    paste0("Skipped: ", enumerate(shorten(events)), ". See papi.ignored().")
  },
  regions_open = function(regions) {
    paste0("Still open, and counted up to now: ",
           enumerate(quoted(shorten(regions, 30L))), ".")
  },
  regions_unended = function(regions) {
    paste0("Left without papi.region.end(), and ended with the enclosing ",
           "papi.region(): ", enumerate(quoted(shorten(regions, 30L))), ".")
  },
  check_remark = function(checks, remark) {
    paste0(enumerate(checks, most = Inf), ": ", remark, ".")
  },
  check_unavailable = function(checks, remark) {
    paste0("Unavailable: ", enumerate(checks, most = Inf), ": ", remark, ".")
  }
)
