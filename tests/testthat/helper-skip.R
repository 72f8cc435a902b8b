# Every reason for which a test of the core may be skipped.

skip_without_papi <- function() {
  if (is.null(.Call(C_catalogue_version))) testthat::skip("built without PAPI")
  skip_without_perf()
  if (isTRUE(counter_facts()$paranoid > 2L)) {
    testthat::skip("PAPI is disabled by perf_event_paranoid")
  }
}

skip_without_perf <- function() {
  if (.Call(C_machine_event_errno, "perf::TASK-CLOCK") != "OK") {
    testthat::skip("perf_event_open is not permitted")
  }
}

skip_without_pmu <- function() {
  if (system.ncounters() == 0L) testthat::skip("no PMU")
}

skip_unless_x86 <- function() {
  if (R.version$arch != "x86_64") testthat::skip("not x86-64")
}

skip_without_two_cpus <- function() {
  if (!all(1:2 %in% parallel::mcaffinity())) {
    testthat::skip("CPUs 0 and 1 are not both usable")
  }
}

skip_without_openblas <- function() {
  found <- Sys.glob("/usr/lib/*/openblas-pthread/libblas.so.3")
  if (length(found) == 0L) testthat::skip("no threaded OpenBLAS")
  invisible(found[1L])
}
