# What papi.simulate() costs beside bare callgrind with the same options.
# Usage: Rscript bench/simulate.R [rounds]
library(pbdPAPI)

rounds <- as.integer(c(commandArgs(TRUE), 5L)[[1L]])
internal <- asNamespace("pbdPAPI")
seconds <- function(expr) system.time(expr, gcFirst = FALSE)[["elapsed"]]

# Bare callgrind begins to simulate when a tiny library asks it to.
bare <- function(code, measured = FALSE) {
  directory <- tempfile()
  on.exit(unlink(directory, recursive = TRUE))
  launch <- internal$simulation_command(directory)
  if (measured) {
    code <- sprintf("dyn.load('%s'); .C('begin'); %s", starter, code)
  }
  seconds(processx::run(
    launch$command, c(launch$args, "--vanilla", "--no-echo", "-e", code),
    env = c("current", launch$env)
  ))
}

starter <- file.path(tempdir(), "begin.so")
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

workload <- quote(for (i in 1:10) sort(runif(2e5)))
long <- bquote(identity(system.event(.(workload), "PAPI_L1_DCM", FALSE)))
cold <- function(code) {
  internal$end_workers()
  seconds(eval(call("papi.simulate", code)))
}
one_round <- function() {
  c(
    bare_start = bare("NULL"),
    cold = cold(NULL),
    warm = seconds(papi.simulate(NULL)),
    cold_count = cold(quote(system.event(NULL, "PAPI_TOT_INS"))),
    warm_count = seconds(papi.simulate(system.event(NULL, "PAPI_TOT_INS"))),
    bare_long = bare(deparse1(workload), measured = TRUE),
    long = cold(long)
  )
}

time <- apply(replicate(rounds, one_round()), 1L, stats::median)
rows <- data.frame(
  call = c("cold", "warm", "cold_count", "warm_count", "long"),
  peer = c("bare_start", "cold", "bare_start", "cold_count", "bare_long"),
  target = c(3, 0.1, NA, NA, 1.2)
)
rows$seconds <- time[rows$call]
rows$peer_seconds <- time[rows$peer]
rows$ratio <- rows$seconds / rows$peer_seconds
print(rows, digits = 3L, row.names = FALSE)
