#' @name papi.notes
#' @section Notes on memory:
#' | code | says that |
#' |---|---|
#' | `memory_unexplained` | much of the peak has no known holder |
#' | `census_cut` | some of the memory could not be looked at |
NULL

memory_notes <- list(
  memory_unexplained = function(share) {
    paste(whole_percent(share), "of the peak is unexplained. It came after the",
          "last look at the variables, or from an allocator that is not followed.")
  },
  census_cut = function() {
    "There was no room to follow all of the memory, so some sizes are too small."
  }
)
