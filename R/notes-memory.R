#' @name papi.notes
#' @section Notes on memory:
#' | code | says that |
#' |---|---|
#' | `memory_unexplained` | much of the peak has no known holder |
#' | `memory_pressure` | an explanation's trouble is memory |
#' | `memory_unfilled` | some of what is held is not in memory |
#' | `census_cut` | some of the memory could not be looked at |
NULL

memory_notes <- list(
  memory_unexplained = function(share) {
    paste(format_percent(share, 2L), "of the peak is unexplained. It came",
          "after the last look at the variables, or from an allocator that is",
          "not followed.")
  },
  memory_pressure = function(peak, limit) {
    paste0("The peak was ", format_bytes(peak), " of the ", format_bytes(limit),
           " that ",
           "R can have. papi.memory() or rpapi memory tells what holds it.")
  },
  memory_unfilled = function(bytes) {
    paste(format_bytes(bytes), "of what is held is not part of the peak, as it",
          "had not been written to, or was swapped out.")
  },
  census_cut = function() {
    "There was no room to follow all the memory, so some sizes are too small."
  }
)
