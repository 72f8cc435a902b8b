loop_routine <- getNativeSymbolInfo("loop", dyn.load("loop.so"))$address

count_loop <- function(...) {
  system.epc(.Call(loop_routine), "PAPI_TOT_INS", gcFirst = FALSE, ...)
}

source_of <- function(result, event) {
  counts <- as.data.frame(result)
  counts$source[counts$event == event]
}

# The figures in docs/verification.md.
report <- function(what, count) cat(sprintf("  %s: %.0f\n", what, count))

diagnosed_causes <- function() {
  utils::capture.output(diagnosis <- papi.diagnose())
  diagnosis$causes
}
