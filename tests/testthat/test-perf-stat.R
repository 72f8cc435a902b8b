# perf stat watches this thread while the package measures the same kernel.

skip_without_perf_tool <- function() {
  skip_without_perf()
  works <- system("perf stat -e page-faults:u true", ignore.stderr = TRUE) == 0L
  if (!works) testthat::skip("perf does not work")
}

test_that("page faults agree with perf stat", {
  skip_without_perf_tool()
  faults <- perf_comparison("perf::PAGE-FAULTS")
  expect_equal(faults$count, 50000, tolerance = 0.001)
  expect_equal(faults$perf, 50000, tolerance = 0.02)
})

test_that("hardware events agree with perf stat", {
  skip_without_pmu()
  skip_without_perf_tool()
  skip_without_kernels()
  # Interrupts and the clock's speed disturb single runs. The median of 5 misses
  # only if 3 do, which is once in 860 if one run in 20 is disturbed.
  runs <- replicate(5L, simplify = FALSE, {
    perf_comparison(c("PAPI_TOT_INS", "PAPI_TOT_CYC"))
  })
  middle <- function(f) apply(vapply(runs, f, double(2L)), 1L, stats::median)
  expect_equal(middle(function(run) run$count)[1L], 4e8, tolerance = 0.01)
  ratio <- middle(function(run) run$count / run$perf)
  expect_equal(ratio[1L], 1, tolerance = 0.02)
  expect_equal(ratio[2L], 1, tolerance = 0.1)
})

test_that("branches agree with perf stat, whatever this CPU takes for one", {
  skip_without_pmu()
  skip_without_perf_tool()
  skip_without_kernels()
  withr::local_options(pbdPAPI.source = "perf")
  runs <- bind_tables(replicate(5L, perf_comparison("PAPI_BR_INS"), FALSE))
  if (papi.avail("PAPI_BR_INS")) {
    expect_lte(abs(stats::median(runs$count - runs$perf)),
               0.02 * runs$expected[1L])
  } else {
    expect_true(all(is.na(runs$count) & !is.na(runs$reason)))
  }
})
