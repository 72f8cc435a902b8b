# perf stat watches this thread while the package measures the same kernel.

skip_without_perf_tool <- function() {
  skip_without_perf()
  works <- system("perf stat -e page-faults:u true", ignore.stderr = TRUE) == 0L
  if (!works) testthat::skip("perf does not work")
}

# What perf counts for `event` in this thread while `code` runs.
perf_count <- function(event, code) {
  report <- withr::local_tempfile()
  ready <- withr::local_tempfile()
  # perf counts until its command ends, which is when the pipe closes.
  watcher <- pipe(paste(
    "LC_ALL=C perf stat -x, -o", shQuote(report), "-e", paste0(event, ":u"),
    "-t", Sys.getpid(), "-- sh -c 'sleep 0.1; touch \"$0\"; cat'",
    shQuote(ready)
  ), "w")
  tryCatch({
    for (attempt in 1:600) if (!file.exists(ready)) Sys.sleep(0.05)
    force(code)
  }, finally = close(watcher))
  # A hybrid CPU has a line for each kind of core, scaled to the whole time.
  fields <- strsplit(grep("^[0-9]", readLines(report), value = TRUE), ",")
  sum(vapply(fields, function(line) {
    as.numeric(line[1L]) * as.numeric(line[5L]) / 100
  }, 0))
}

expect_as_perf_counts <- function(event, kernel, rounds, share) {
  count <- function(n) {
    system.event(.Call(C_workload_run, kernel, n, raw(), 64L), event,
                 gcFirst = FALSE)[[1L]]
  }
  for (warm_up in 1:3) count(1L)
  # Waiting for perf, and the pages that forking it makes R touch again.
  idle <- perf_count(event, count(1L))
  ours <- NULL
  theirs <- perf_count(event, ours <- count(rounds)) - idle
  testthat::expect_equal(ours, theirs, tolerance = share)
  invisible(ours)
}

test_that("page faults agree with perf stat", {
  skip_without_perf_tool()
  faults <- expect_as_perf_counts("page-faults", "fresh_pages", 50000L, 0.02)
  expect_gte(faults, 50000)
})

test_that("hardware events agree with perf stat", {
  skip_without_pmu()
  skip_without_perf_tool()
  skip_without_kernels()
  noisy("real counts vary with interrupts and the clock speed", {
    counted <- expect_as_perf_counts("instructions", "instructions", 2e8, 0.02)
    expect_equal(counted, 4e8, tolerance = 0.01)
    expect_as_perf_counts("cycles", "dependent_adds", 5e6, 0.1)
    if (identical(papi.validate("branches", runs = 3)$verdict, "pass")) {
      expect_as_perf_counts("branches", "branches", 5e7, 0.02)
    }
  })
})
