skip_without_kernels <- function() {
  if (!"instructions" %in% .Call(C_workload_names)) {
    testthat::skip("no assembly kernels")
  }
}

# A verdict on real counters is about the machine, which may add to any run. So
# the least of the runs is held to the truth, and the verdict to their mean.
expect_validated <- function(rows, expected, within) {
  expect_near(rows$low, expected, within) # nolint: object_usage_linter.
  testthat::expect_identical(rows$verdict == "pass",
                             abs(rows$error) <= rows$tolerance)
}
