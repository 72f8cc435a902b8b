#' @name papi.notes
#' @section Notes on simulations:
#' | code | says that |
#' |---|---|
#' | `simulated` | the counts are of a model, with these caches |
#' | `timeless` | times and rates are `NA` |
NULL

simulation_notes <- list(
  simulated = function(caches) {
    paste0("Simulated by Valgrind, without child processes. Caches: ", caches,
           ".")
  },
  timeless = function() {
    "Times and rates are NA: simulated code runs far slower."
  }
)
