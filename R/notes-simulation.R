#' @name papi.notes
#' @section Notes on simulations:
#' | code | says that |
#' |---|---|
#' | `simulated` | the counts are of a model, with these caches |
#' | `timeless` | times and rates are `NA` |
#' | `shared_by_samples` | a profile's lines of R are estimates |
#' | `cold_caches` | [system.cpuormem()] had too little work to judge |
NULL

simulation_notes <- list(
  simulated = function(caches) {
    paste0("Simulated by Valgrind, without child processes. Caches: ", caches,
           ".")
  },
  timeless = function() {
    "Times and rates are NA: simulated code runs far slower."
  },
  # `samples` is given where the profile does not tell their number itself.
  shared_by_samples = function(samples) {
    paste("The simulator's count for each native instruction is exact. Lines",
          "and calls of R share those counts by",
          paste(c(if (!is.null(samples)) format_count(samples), "samples."),
                collapse = " "))
  },
  cold_caches = function() {
    paste("Too little work for a verdict: these misses may only have refilled",
          "caches that were empty at the start. Repeat the code in a loop, or",
          "give it more data.")
  }
)
