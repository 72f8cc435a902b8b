routines <- dyn.load("loop.so")
loop_routine <- getNativeSymbolInfo("loop", routines)$address
empty_routine <- getNativeSymbolInfo("nothing", routines)$address

# Calling a routine is R's own work, and is rightly counted. It takes some 750
# instructions in byte code, 1,100 when interpreted, and more the first time.
count_routine <- compiler::cmpfun(function(routine) {
  .Call(routine)
  system.epc(.Call(routine), "PAPI_TOT_INS", gcFirst = FALSE)
}, options = list(optimize = 3L))

count_loop <- function() count_routine(loop_routine)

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
