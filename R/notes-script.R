#' @name papi.notes
#' @section Notes on scripts and ranks:
#' | code | says that |
#' |---|---|
#' | `script_lost` | R ended before it could report |
#' | `script_killed` | how and where a script died |
#' | `ranks_folded` | an explanation is the mean of several ranks' |
#' | `script_failed` | an explanation covers a script up to its failure |
#' | `includes_profiling` | the counts include the work of a profile |
#' | `statements_unfollowed` | later statements have no counts of their own |
#' | `workers_left_out` | the workers of a cluster were not counted |
#' | `repeats_stopped` | a run failed, so the script was not repeated further |
#' | `single_runs` | why a comparison of scripts has no verdict |
#' | `profiles_compared` | the differences are between samples |
#' | `counters_spared` | the hardware counters were left to others |
#' | `exit_status` | a rank's script failed |
#' | `nothing_counted`, `ranks_missing` | ranks have no counts |
#' | `earlier_job` | files that another job left in the folder were not read |
#' | `file_unread`, `no_file`, `mixed_jobs` | a folder is not one whole job |
NULL

signal_names <- c("1" = "SIGHUP", "2" = "SIGINT", "3" = "SIGQUIT",
                  "4" = "SIGILL",
                  "6" = "SIGABRT", "7" = "SIGBUS", "8" = "SIGFPE",
                  "9" = "SIGKILL",
                  "11" = "SIGSEGV, a segfault", "13" = "SIGPIPE",
                  "14" = "SIGALRM",
                  "15" = "SIGTERM", "24" = "SIGXCPU, its CPU limit",
                  "25" = "SIGXFSZ, its limit on file sizes")

script_notes <- list(
  script_killed = function(status, signal, place, call, is_exact) {
    name <- signal_names[as.character(signal)]
    paste0(
      if (is.na(status)) "The recording ends" else if (signal == 0L) {
        paste("The script exited with status", status, "before R could report")
      } else {
        paste("The script was killed by",
              if (is.na(name)) paste("signal", signal) else name)
      },
      if (!is.null(place)) {
        paste0(if (is_exact) ", in " else ". It was last seen in ",
               shorten(one_line(call)),
               " at ", place)
      }, ". This is what it did up to there."
    )
  },
  ranks_folded = function(ranks) {
    paste("Times are the mean of", ranks,
          "ranks, bytes their sum, and the peak",
          "the highest. A finding has the figures of its worst rank.")
  },
  script_lost = function() {
    "Nothing was counted: R crashed or was killed before it could report."
  },
  script_failed = function(status, line) {
    paste0("The script ended with exit status ", status,
           if (!is.na(line)) paste(", at line", line),
           ". This is what it did up to there.")
  },
  includes_profiling = function() {
    "The counts include the work of taking the profile."
  },
  statements_unfollowed = function() {
    paste("The script removed the task callback that follows it, so later",
          "statements are counted in the total only.")
  },
  workers_left_out = function(only_time = FALSE) {
    paste(if (only_time) "proc_time leaves out" else "Not counted: the work of",
          "the workers of a cluster or future plan, which are not children of",
          "this R. papi.cluster(cl, expr) or",
          "papi.cluster(future::plan(), expr) counts on each.")
  },
  repeats_stopped = function(run, repeats) {
    paste0("Run ", run, " of ", repeats, " failed. These are its counts alone.")
  },
  single_runs = function() {
    paste("\"unknown\": one run cannot tell a change from noise. Save results",
          "with rpapi stat -r, or compare the scripts themselves.")
  },
  profiles_compared = function() {
    "These are the samples of one run each: a small difference may be chance."
  },
  counters_spared = function(for_profile) {
    paste0("The hardware counters were left to the ",
           if (for_profile) "profile." else "script's own measurements.")
  },
  exit_status = function(status) paste0("Exit status ", status, "."),
  nothing_counted = function() "Nothing was counted.",
  ranks_missing = function(ranks, reason) {
    paste0(rank_list(ranks), ": counts are missing, because ", reason, ".")
  },
  file_unread = function(problem) problem,
  no_file = function(ranks) paste(rank_list(ranks), "wrote no file."),
  earlier_job = function(files) {
    paste0("Left out, as they are from an earlier job: ", enumerate(files), ".")
  },
  mixed_jobs = function(jobs) {
    paste("The files are from", jobs, "different jobs. Give each job a folder",
          "of its own.")
  }
)
