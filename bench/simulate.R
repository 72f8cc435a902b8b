# What papi.simulate() costs beside bare Valgrind and beside the last release.
# Usage: Rscript bench/simulate.R   (from a git checkout, for the release)
library(pbdPAPI)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))
internal <- asNamespace("pbdPAPI")
r_program <- file.path(R.home("bin"), "R")
options(pbdPAPI.progress = FALSE, pbdPAPI.notes = FALSE)

# The seconds of an ordinary loop over data frames, once it has been translated.
workload <- quote({
  table <- data.frame(a = 1:100, b = 100:1 / 7, g = letters[1:4])
  work <- function() {
    for (i in 1:100) rbind(subset(table, a > i %% 50), table)
  }
  work()
  system.time(work(), FALSE)[["elapsed"]]
})

bare <- function(...) {
  file <- tempfile(fileext = ".R")
  writeLines(deparse(call("cat", workload)), file)
  options <- paste("--debugger-args=--quiet", ...)
  function() {
    arguments <- c("-d", "valgrind", options, "--vanilla", "-s", "-f", file)
    as.numeric(processx::run(r_program, arguments, wd = tempdir())$stdout)
  }
}

simulated <- function(events) {
  function() {
    eval(bquote(papi.simulate(events = .(events), {
      system.event(seconds <- .(workload), .(events))
      seconds
    })), globalenv())
  }
}

native <- function() eval(workload, new.env())

caches <- "--cache-sim=yes --I1=32768,8,64 --D1=32768,8,64 --LL=8388608,16,64"
everything <- c("PAPI_TOT_CYC", "PAPI_BR_TKN", "PAPI_BR_INS")
compare("instructions / bare callgrind", simulated("PAPI_TOT_INS"),
        bare("--tool=callgrind"), 1.15, rounds = 5L)
compare("instructions / cachegrind without caches", simulated("PAPI_TOT_INS"),
        bare("--tool=cachegrind --cache-sim=no"), rounds = 3L)
compare("cache misses / bare callgrind with caches", simulated("PAPI_L1_DCM"),
        bare("--tool=callgrind", caches), 1.15, rounds = 3L)
compare("instructions / native", simulated("PAPI_TOT_INS"), native, rounds = 3L)
compare("all models / native", simulated(everything), native, rounds = 3L)

install_release <- function(commit) {
  sources <- tempfile()
  library <- tempfile()
  dir.create(library)
  processx::run("git", c("clone", "-q", dirname(normalizePath(bench_folder())),
                         sources))
  processx::run("git", c("checkout", "-q", commit), wd = sources)
  processx::run(r_program, c("CMD", "INSTALL", "-l", library, sources))
  library
}

# Each version has a session of its own, with a warm worker.
empty_measurement <- function(library) {
  session <- callr::r_session$new()
  session$run(function(library) {
    library("pbdPAPI", lib.loc = library)
  }, list(library))
  function() {
    session$run(function() {
      began <- Sys.time()
      papi.simulate(system.event(NULL, "PAPI_TOT_INS"))
      as.double(Sys.time()) - as.double(began)
    })
  }
}

internal$end_workers()
compare("warm empty measurement / the release's",
        empty_measurement(dirname(find.package("pbdPAPI"))),
        empty_measurement(install_release("989f16e")), 0.5)
