# Usage: Rscript fuzz-reader.R LIBRARY HELPER SECONDS
#
# Has LIBRARY (fuzz_reader.c) read the stacks of the random programs of HELPER.

arguments <- commandArgs(trailingOnly = TRUE)
dyn.load(arguments[1L])
source(arguments[2L])
search <- compiler::cmpfun(function() {
  .Call("fuzz_search", quote(.Call("fuzz_search_on")))
})
stopifnot(identity(search()))

set.seed(1L)
programs <- 0L
rounds <- 60L
while (proc.time()[["elapsed"]] < as.numeric(arguments[3L])) {
  programs <- programs + 1L
  depth <- sample(8L, 1L)
  code <- get("random_program")(depth)
  env <- new.env()
  source(textConnection(code), env, keep.source = programs %% 3L == 0L)
  env$f1 <- compiler::cmpfun(env$f1, list(suppressAll = TRUE))
  env[[paste0("f", depth + 1L)]] <- function(x) {
    stopifnot(.Call("fuzz_reader", programs, rounds)[1L] > depth)
    x
  }
  env$f1(1)
}
cat(programs * rounds, "stacks were read.\n")
