# What papi.explain() costs.

library(pbdPAPI)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))

cat("CPU time of the whole call of papi.explain() / the workload alone\n")
cars <- mtcars[rep(1:32, 50L), ]
workloads <- list(
  "models" = function() for (i in 1:1200) summary(lm(mpg ~ wt, cars)),
  "4x the models" = function() for (i in 1:4800) summary(lm(mpg ~ wt, cars)),
  "a scalar loop" = function() for (i in 1:1e8) x <- i * 2 + 1,
  "small vectors" = function() for (i in 1:6e6) x <- numeric(30),
  "a growing vector" = function() {
    v <- NULL
    for (i in 1:45000) v <- c(v, i / 2)
  }
)
for (name in names(workloads)) {
  work <- compiler::cmpfun(workloads[[name]])
  compare_at_once(name, cpu_timer(function() papi.explain(work())),
                  cpu_timer(work), 1.1, 4L,
                  function() papi.explain(workloads$models()))
}
