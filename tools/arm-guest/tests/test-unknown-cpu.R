# A Cortex-A72, which the kernel knows and libpfm does not.

test_that("the perf source counts instructions", {
  result <- count_loop()
  report("loop through perf", result$evt)
  expect_identical(source_of(result, "PAPI_TOT_INS"), "perf")
  expect_lte(abs(result$evt - 2e6), 1000)
  expect_lte(abs(result$core - 2e6), 1000)
})

test_that("an empty expression reads at most 50 instructions", {
  empty <- function(burnin) {
    system.epc(NULL, "PAPI_TOT_INS", gcFirst = FALSE, burnin = burnin)$evt
  }
  report("empty window before burn-in", min(empty(FALSE), empty(FALSE)))
  expect_lte(stats::median(c(empty(TRUE), empty(TRUE), empty(TRUE))), 50)
})

test_that("the diagnosis names the CPU as the cause", {
  expect_identical(diagnosed_causes()$cause, "unknown_cpu")
})
