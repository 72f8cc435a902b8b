# Finding and calling the routine is R's own work, and is rightly counted. It is
# done as at the prompt, where it takes some 600 instructions, and once in
# advance, when it takes more.
assign("loop_routine", getNativeSymbolInfo("loop", dyn.load("loop.so"))$address,
       globalenv())
at_prompt <- function(code) eval(substitute(code), globalenv())
at_prompt(.Call(loop_routine))

count_loop <- function() {
  eval(quote(system.epc(.Call(loop_routine), "PAPI_TOT_INS", gcFirst = FALSE)),
       globalenv())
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
