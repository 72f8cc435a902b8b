# What one iteration of papi.mark() costs, beside one of bench::mark(), and
# whether the two agree on the time of an expression.
library(pbdPAPI)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))

iterations <- 2000L
x <- runif(1e4)
ours <- function(code) {
  eval(bquote(papi.mark(.(code), iterations = iterations, check = FALSE)))
}
peer <- function(code) {
  eval(bquote(bench::mark(.(code), iterations = iterations, check = FALSE,
                          memory = FALSE, filter_gc = FALSE)))
}

for (code in expression(sum(1), sum(x), sort(x))) {
  compare(paste("papi.mark per iteration,", deparse(code)),
          function() seconds_of(ours(code)) / iterations,
          function() seconds_of(peer(code)) / iterations, rounds = 5L)
}
compare("median time reported, sort(x)",
        function() ours(quote(sort(x)))$real_time,
        function() as.double(peer(quote(sort(x)))$median), rounds = 5L)
