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
  shared_by_samples = function() {
    paste("The counts of native functions and lines are the simulator's own,",
          "and exact. Their callers, and lines of R, share them by samples.")
  },
  cold_caches = function() {
    paste("Too little work for a verdict: these misses may only have refilled",
          "caches that were empty at the start. Repeat the code in a loop, or",
          "give it more data.")
  }
)
