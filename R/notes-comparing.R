#' @name papi.notes
#' @section Notes on comparisons and gates:
#' | code | says that |
#' |---|---|
#' | `rerun_iterations` | each iteration ran the code several times |
#' | `partial_medians` | some iterations had no count |
#' | `verdict_noise`, `verdict_unknown` | what that verdict means |
#' | `no_difference` | why a difference is `NA` |
#' | `summed` | rows were added up to be compared |
#' | `times_not_compared`, `machines_differ` | what a comparison leaves open |
#' | `always_collected` | every run of a gate collected garbage |
NULL

comparing_notes <- list(
  rerun_iterations = function(times) {
    paste("Each iteration ran the code", times, "times, once for each group of",
          "events.")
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
  always_collected = function() {
    paste("Every run collected garbage, whose cost depends on all that is in",
          "memory. A smaller input is steadier.")
  }
)
