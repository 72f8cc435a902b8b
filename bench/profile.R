# What profiling adds to a short and a long workload, beside Rprof, and how that
# grows. Costs are CPU time, and include setting up and reading the samples.
# Usage: Rscript bench/profile.R [rounds]

library(pbdPAPI)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))
rounds <- as.integer(c(commandArgs(TRUE), 6L)[1L])

cars <- mtcars[rep(1:32, 50L), ]
work <- function(n) {
  for (i in seq_len(n)) summary(lm(mpg ~ wt + factor(cyl), cars))
}
invisible(papi.profile(work(300L)))
fits <- ceiling(2 * 500 / cpu_timer(function() work(500L))())

profiled <- function(event = NULL, period = NULL, n = fits, ...) {
  cpu_timer(function() {
    papi.profile(work(n), event, period, ..., gcFirst = FALSE)
  })
}
with_rprof <- cpu_timer(function() {
  Rprof(tempfile(), line.profiling = TRUE, gc.profiling = TRUE)
  on.exit(Rprof(NULL))
  work(fits)
})
alone <- function(n = fits) cpu_timer(function() work(n))

beside_alone <- function(label, ours, limit = NA, peer = alone()) {
  compare_at_once(paste(label, "/ alone"), ours, peer, limit, rounds,
                  function() papi.profile(work(fits / 2), native = TRUE))
}

beside_alone("the workload itself", alone())
beside_alone("papi.profile, 4x the work", profiled(n = 4 * fits), 1.03,
             alone(4 * fits))
beside_alone("papi.profile", profiled(), 1.03)
beside_alone("  taking no sample", profiled(period = 2^40))
beside_alone("papi.profile, page faults", profiled("page-faults"), 1.03)
beside_alone("papi.profile, native", profiled(native = TRUE), 1.05)
beside_alone("  4x the work", profiled(n = 4 * fits, native = TRUE), 1.05,
             alone(4 * fits))
beside_alone("  on R's thread", profiled(native = TRUE, threads = "main"), 1.05)
beside_alone("papi.profile, elapsed", profiled("elapsed"), 1.05)
beside_alone("Rprof", with_rprof)
compare("10x the samples / 1x", profiled("task-clock", 2e5, fits / 2),
        profiled("task-clock", 2e5, fits / 20), 12, rounds)

# All that follows the code: naming the frames, and making the profile.
sparse <- Matrix::crossprod(Matrix::rsparsematrix(2000L, 2000L, 0.003))
p <- papi.profile(native = TRUE, {
  end <- sum(proc.time()[1:2]) + 10
  while (sum(proc.time()[1:2]) < end) Matrix::t(sparse %*% sparse)
})
cat("Finishing a native profile of 10 s of Matrix took",
    format_seconds(sum(proc.time()[1:2]) - end), "(limit 1 s)\n")
