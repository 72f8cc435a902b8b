# What profiling adds to a workload of 1.5 s, beside Rprof, and how that grows.
# Costs are CPU time, and include setting up and reading the samples.
# Usage: Rscript bench/profile.R [rounds]

library(pbdPAPI)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))
rounds <- as.integer(c(commandArgs(TRUE), 5L)[1L])

cars <- mtcars[rep(1:32, 50L), ]
work <- function(n) {
  for (i in seq_len(n)) summary(lm(mpg ~ wt + factor(cyl), cars))
}
cpu_timer <- function(run) function() sum(system.time(run())[1:2])
work(10L)
fits <- ceiling(1.5 * 50 / cpu_timer(function() work(50L))())

profiled <- function(event = NULL, period = NULL, n = fits) {
  cpu_timer(function() papi.profile(work(n), event, period, gcFirst = FALSE))
}
with_rprof <- cpu_timer(function() {
  Rprof(tempfile(), line.profiling = TRUE, gc.profiling = TRUE)
  on.exit(Rprof(NULL))
  work(fits)
})
alone <- cpu_timer(function() work(fits))

compare("papi.profile / alone", profiled(), alone, 1.05, 2L * rounds - 1L)
cat("  samples in the last profile:", nrow(papi.last.profile()$samples), "\n")
compare("papi.profile, page faults / alone", profiled("page-faults"), alone,
        1.05, rounds)
compare("Rprof / alone", with_rprof, alone, NA, rounds)
compare("10x the samples / 1x", profiled("task-clock", 2e5, fits / 2),
        profiled("task-clock", 2e5, fits / 20), 12, rounds)
