# A whole call of papi.mark() beside one of bench::mark(), both with their
# defaults, and whether the two agree on the time of an expression.
library(pbdPAPI)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))

marker <- function(verb) {
  function(...) eval(as.call(list(verb, ..., iterations = 2000L)), globalenv())
}
ours <- marker(quote(papi.mark))
peer <- marker(quote(bench::mark))

for (n in c(10, 1e4)) {
  x <- runif(n)
  compare(sprintf("papi.mark(sum(x)), 2,000 times, length %g", n),
          function() seconds_of(ours(quote(sum(x)))),
          function() seconds_of(peer(quote(sum(x)))), 3)
}
compare("median time reported, sort(x)",
        function() ours(quote(sort(x)))$real_time,
        function() as.double(peer(quote(sort(x)))$median), rounds = 3L)

# The sum that bench::mark() puts nearest to 100 ns, and one of twice the terms.
# A machine has slow moments, so each sum's time is the least of several.
a <- 1
sums <- Reduce(function(code, i) call("+", code, quote(a)), 1:20, quote(a),
               accumulate = TRUE)[-1L]
seconds <- apply(replicate(5L, {
  vapply(sums, function(code) as.double(peer(code)$median), 0)
}), 1L, min)
pair <- which.min(abs(seconds[1:10] - 1e-7)) * 1:2
rows <- do.call(rbind, replicate(20L, simplify = FALSE, {
  both <- ours(sums[[pair[1L]]], sums[[pair[2L]]], check = FALSE)
  summary(both, relative = TRUE)[2L, c("ratio", "verdict")]
}))
cat(sprintf(
  "%.0f ns against %.0f ns: told apart %d times of 20, median ratio %.2f\n",
  1e9 * seconds[pair[1L]], 1e9 * seconds[pair[2L]], sum(rows$verdict == "more"),
  stats::median(rows$ratio)
))
