#' @name papi.notes
#' @section Notes on scripts and ranks:
#' | code | says that |
#' |---|---|
#' | `script_lost` | R ended before it could report |
#' | `includes_profiling` | the counts include the work of a profile |
#' | `counters_spared` | the hardware counters were left to others |
#' | `exit_status` | a rank's script failed |
#' | `nothing_counted`, `ranks_missing` | ranks have no counts |
#' | `file_unread`, `no_file`, `mixed_jobs` | a folder is not one whole job |
NULL

script_notes <- list(
  script_lost = function() {
    "Nothing was counted: R crashed or was killed before it could report."
  },
  includes_profiling = function() {
    "The counts include the work of taking the profile."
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
  mixed_jobs = function(jobs) {
    paste("The files are from", jobs, "different jobs. Give each job a folder",
          "of its own.")
  }
)

rank_list <- function(ranks) {
  paste(if (length(ranks) > 1L) "Ranks" else "Rank", enumerate(ranks))
}
