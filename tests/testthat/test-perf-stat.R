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
  noisy("real counts vary with interrupts and the clock speed", {
    both <- perf_comparison(c("PAPI_TOT_INS", "PAPI_TOT_CYC"))
    expect_equal(both$count[1], 4e8, tolerance = 0.01)
    expect_equal(both$count[1], both$perf[1], tolerance = 0.02)
    expect_equal(both$count[2], both$perf[2], tolerance = 0.1)
    if (identical(papi.validate("branches", runs = 3)$verdict, "pass")) {
      both <- perf_comparison("PAPI_BR_INS")
      expect_equal(both$count, both$perf, tolerance = 0.02)
    }
  })
})
