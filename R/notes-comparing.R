#' @name papi.notes
#' @section Notes on comparisons and gates:
#' | code | says that |
#' |---|---|
#' | `rerun_iterations` | each iteration ran the code several times |
#' | `one_off_work` | the first evaluation did work that later ones did not |
#' | `partial_medians` | some iterations had no count |
#' | `verdict_noise`, `verdict_unknown` | what that verdict means |
#' | `no_difference` | why a difference is `NA` |
#' | `summed` | rows were added up to be compared |
#' | `times_not_compared`, `machines_differ` | what a comparison leaves open |
#' | `ranks_numbered` | files had no rank of their own, and were numbered |
#' | `always_collected` | every run of a gate collected garbage |
#'
#' @section Notes on files of other tools:
#' | code | says that |
#' |---|---|
#' | `with_kernel` | `perf stat` counted the kernel's work too |
#' | `mean_of_runs` | the counts are means of `perf stat -r` |
#' | `hybrid_joined` | the counts of a hybrid CPU's types of core were joined |
#' | `lines_ignored` | lines of the file were not the tool's, or not whole |
#' | `rprof_file` | times are samples multiplied by the interval |
NULL

comparing_notes <- list(
  rerun_iterations = function(times) {
    paste("Each iteration ran the code", times, "times, once for each group of",
          "events.")
  },
  one_off_work = function(expression, first, later, remedy) {
    paste0("`", shorten(expression, 40L), "` took ", format_seconds(first),
           " the first time and ", format_seconds(later), " later. If it ",
           "changes its input or fills a cache, that work was not counted: ",
           remedy, ".")
  },
  partial_medians = function() {
    "Medians leave out the iterations without a count."
  },
  verdict_noise = function() {
    "\"noise\": the difference is within what the iterations vary by."
  },
  verdict_unknown = function() {
    "\"unknown\": it takes at least 7 iterations to tell."
  },
  no_difference = function(reason) paste0("NA where ", reason, "."),
  summed = function(side, over, nested_twice) {
    paste0("`", side, "` is summed over ",
           if (length(over)) enumerate(over) else "its rows", ".",
           if (nested_twice) " A nested region counts once more.")
  },
  times_not_compared = function() {
    "Times are not compared. Count \"task-clock\" to compare CPU time."
  },
  machines_differ = function(facts, before, after) {
    paste0("The machines differ, which can change counts too: ",
           paste(facts, before, "against", after, collapse = "; "), ".")
  },
  ranks_numbered = function(ranks) {
    paste0(rank_list(ranks), ": numbered on loading, because the launcher ",
           "gave no distinct rank. They may also be those of other runs.")
  },
  with_kernel = function(events) {
    paste0("perf counted ", enumerate(events), " in the kernel too, which ",
           "this package does not. Add :u to perf's events to compare them.")
  },
  mean_of_runs = function() {
    paste("Counts are means of several runs, and `error` is their relative",
          "standard error.")
  },
  hybrid_joined = function(events) {
    paste0("perf's rows for each type of core were joined: ", enumerate(events),
           ".")
  },
  lines_ignored = function(lines) {
    paste0("Left out, as no whole record: ",
           if (length(lines) > 1L) "lines " else "line ", enumerate(lines), ".")
  },
  rprof_file = function() {
    paste("Read from Rprof(): each sample counts as its interval, of CPU or",
          "elapsed time; the file does not say which. Samples that R missed,",
          "as in an interval below the kernel's tick, do not show.")
  },
  always_collected = function() {
    paste("Every run collected garbage, whose cost depends on all that is in",
          "memory. A smaller input is steadier.")
  }
)

rank_list <- function(ranks) {
  paste(if (length(ranks) > 1L) "Ranks" else "Rank", enumerate(ranks))
}
