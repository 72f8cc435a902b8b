# How planning and counting scale with events and threads. It needs hardware
# events, so it runs itself under the stand-in PMU where there are none.
library(pbdPAPI)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))

build_fixture <- function(name) {
  library <- file.path(tempdir(), paste0(name, ".so"))
  source <- file.path(dirname(script), "..", "tests", "testthat", "fixtures",
                      paste0(name, ".c"))
  stopifnot(system2("cc", c("-O2 -fPIC -shared -pthread",
                            shQuote(paste0("-I", R.home("include"))),
                            shQuote(source), "-o", library, "-ldl")) == 0L)
  library
}

if (system.ncounters() == 0L && !nzchar(Sys.getenv("LD_PRELOAD"))) {
  preload <- paste0("LD_PRELOAD=", build_fixture("standin_pmu"))
  quit(status = system2(file.path(R.home("bin"), "Rscript"), shQuote(script),
                        env = preload))
}

listed <- papi.events(available = TRUE)
natives <- listed$event[listed$kind == "native" & listed$source == "papi" &
                          !startsWith(listed$event, "perf::")]
compare("papi.partition, 100 : 10 events",
        timer(papi.partition(natives[1:100]), 1),
        timer(papi.partition(natives[1:10]), 1), rounds = 5L)

count <- function(n) {
  timer(system.event(NULL, natives[seq_len(n)], FALSE, fit = "multiplex"), 50)
}
compare("system.event, 80 : 8 events", count(80), count(8), 12)

dyn.load(build_fixture("workloads"))
among <- function(threads) {
  measure <- timer(system.event(NULL, "TOT_INS", FALSE, threads = "all"), 3)
  function() {
    .Call("pool_start", threads - 1L)
    on.exit(.Call("pool_touch", 0L, TRUE))
    measure()
  }
}
compare("threads = \"all\", 160 : 16 threads", among(160L), among(16L), 12)
