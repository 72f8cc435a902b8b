# The cost of a measurement, of an event set, and of loading the package.
library(pbdPAPI)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))

event <- "perf::PAGE-FAULTS"
bare_time <- timer(system.time(NULL, gcFirst = FALSE), 5000)
compare("system.epc, no gc, no burn-in",
        timer(system.epc(NULL, event, gcFirst = FALSE, burnin = FALSE), 5000),
        bare_time, 1.5, rounds = 31L)
compare("system.epc, no gc",
        timer(system.epc(NULL, event, gcFirst = FALSE), 5000), bare_time, 5)
compare("system.epc", timer(system.epc(NULL, event), 1),
        timer(system.time(NULL), 1), 1.05, rounds = 101L)

events <- c("perf::PAGE-FAULTS", "perf::TASK-CLOCK")
program <- build_peer("peer_counters")
in_c <- function(operation, n) peer_timer(program, operation, n, events)
set <- papi.eventset(events)
compare("papi.start + papi.stop", timer({
  papi.start(set)
  papi.stop(set)
}, 10000), in_c("start-stop", 10000), 2, rounds = 31L)
invisible(papi.start(set))
compare("papi.read", timer(papi.read(set), 50000), in_c("read", 50000), 2.6,
        rounds = 31L)
close(set)

# How much of that no R function over PAPI can avoid.
least <- least_wrapper(events)
compare("  the least wrapper: start + stop", with(least, timer({
  start(set)
  stop(set)
}, 10000)), in_c("start-stop", 10000), rounds = 31L)
invisible(least$start(least$set))
compare("  the least wrapper: read", with(least, timer(read(set), 50000)),
        in_c("read", 50000), rounds = 31L)
invisible(least$stop(least$set))

rscript <- function(code) {
  timer(system2(file.path(R.home("bin"), "Rscript"), c("-e", shQuote(code))), 1)
}
compare("library(pbdPAPI)", rscript("library(pbdPAPI)"),
        rscript("invisible(NULL)"), 1.1, rounds = 61L)
