# The cost of regions, beside PAPI's region API in C on the same events.
# Usage: Rscript bench/regions.R

library(pbdPAPI)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))

events <- c("PAPI_TOT_INS", "PAPI_TOT_CYC")
if (!all(papi.avail(events))) {
  events <- c("perf::TASK-CLOCK", "perf::PAGE-FAULTS")
}
Sys.setenv(PAPI_EVENTS = paste(events, collapse = ","),
           PAPI_OUTPUT_DIRECTORY = tempdir())
program <- build_peer("peer_regions")
n <- 20000L
peer <- function(place) peer_timer(program, n, place)
inside <- function(run) function() papi.region("outer", run())

scoped <- timer(papi.region("step", NULL), n)
marked <- timer({
  papi.region.begin("step")
  papi.region.end("step")
}, n)
cat("Events:", events, "\n")
compare("papi.region, outermost", scoped, peer("top"), 2.6)
compare("begin + end, outermost", marked, peer("top"), 2.6)
compare("  the least wrapper: start + stop", with(least_wrapper(events), timer({
  start(set)
  stop(set)
}, 20000L)), peer("top"))
compare("papi.region, nested", inside(scoped), peer("nested"), 1.8)
compare("begin + end, nested", inside(marked), peer("nested"), 1.8)

distinct <- function(n) {
  names <- paste("region", seq_len(n))
  function() {
    seconds_of({
      papi.region("outer", for (name in names) papi.region(name, NULL))
      papi.regions(reset = TRUE)
    })
  }
}
compare("50,000 regions and their table / 5,000", distinct(50000L),
        distinct(5000L), 12, rounds = 7L)

resident_after <- function(n) {
  for (i in seq_len(n)) papi.region("step", NULL)
  gc()
  status <- grep("^VmRSS", readLines("/proc/self/status"), value = TRUE)
  as.numeric(gsub("\\D", "", status))
}
# Empty calls fill R's heap up to its first collection, as any loop would.
invisible(resident_after(200000L))
few <- resident_after(1000L)
cat(sprintf("Resident after 1,000 entries: %.0f kB; after 1,000,000: %.0f kB\n",
            few, resident_after(1000000L)))
