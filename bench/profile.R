# What profiling adds to a workload, beside Rprof, and how that grows.
# Usage: Rscript bench/profile.R [rounds]

library(pbdPAPI)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))
rounds <- as.integer(c(commandArgs(TRUE), 15L)[1L])

cars <- mtcars[rep(1:32, 50L), ]
work <- function(n = 300L) {
  for (i in seq_len(n)) summary(lm(mpg ~ wt + factor(cyl), cars))
}
after_gc <- function(run) {
  function() {
    gc(FALSE)
    seconds_of(run()) # nolint: object_usage_linter.
  }
}
profiled <- function(event = NULL, period = NULL, n = 300L) {
  after_gc(function() papi.profile(work(n), event, period, gcFirst = FALSE))
}
with_rprof <- function() {
  Rprof(tempfile(), line.profiling = TRUE, gc.profiling = TRUE)
  on.exit(Rprof(NULL))
  work()
}

alone <- after_gc(work)
compare("papi.profile / alone", profiled(), alone, 1.03, rounds)
compare("papi.profile, page faults / alone", profiled("page-faults"), alone,
        1.03, rounds)
compare("Rprof / alone", after_gc(with_rprof), alone, NA, rounds)
compare("10x the samples / 1x", profiled("task-clock", 2e5, 300L),
        profiled("task-clock", 2e5, 30L), 12, rounds)
