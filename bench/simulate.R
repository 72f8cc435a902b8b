# What papi.simulate() costs beside bare callgrind with the same options.
# Usage: Rscript bench/simulate.R
library(pbdPAPI)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))
internal <- asNamespace("pbdPAPI")

# Bare callgrind begins to simulate when this library asks it to.
writeLines(
  c(
    "#include <valgrind/callgrind.h>",
    "void begin(void) { CALLGRIND_START_INSTRUMENTATION; }"
  ),
  file.path(tempdir(), "begin.c")
)
invisible(processx::run(
  file.path(R.home("bin"), "R"), c("CMD", "SHLIB", "begin.c"),
  wd = tempdir()
))

bare <- function(code) {
  function() {
    directory <- tempfile()
    on.exit(unlink(directory, recursive = TRUE))
    launch <- internal$simulation_command(directory)
    seconds_of(processx::run(
      launch$command, c(launch$args, "--vanilla", "--no-echo", "-e", code),
      env = c("current", launch$env), wd = tempdir()
    ))
  }
}

# identity() hides the verb, so that all models are on, as for bare().
warm <- function(code) {
  function() seconds_of(eval(bquote(papi.simulate(identity(.(code))))))
}

cold <- function(code) {
  function() {
    internal$end_workers()
    warm(code)()
  }
}

counting <- quote(system.event(NULL, "PAPI_TOT_INS"))
workload <- quote(for (i in 1:4) sort(runif(2e5)))

compare("cold call / bare start", cold(NULL), bare("NULL"), 3, rounds = 5L)
compare("warm call / cold call", warm(NULL), cold(NULL), 0.1, rounds = 3L)
compare("the same, counting", warm(counting), cold(counting), rounds = 3L)
compare(
  "long workload, cold / bare callgrind",
  cold(bquote(system.event(.(workload), "PAPI_L1_DCM", gcFirst = FALSE))),
  bare(paste("dyn.load('begin.so'); .C('begin');", deparse1(workload))),
  1.2, rounds = 3L
)
