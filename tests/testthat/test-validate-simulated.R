# The simulator counts what the kernels really execute, so this checks both.

test_that("taken branches pass under simulation", {
  skip_without_simulation()
  skip_without_kernels()
  result <- suppressMessages(papi.simulate(papi.validate("PAPI_BR_TKN")))
  expect_identical(result$verdict, "pass")
  expect_identical(result$source, "simulated")
  expect_equal(attr(result, "branches")$mean / c(2.5e6, 2e6, 5e5, 1.5e6),
               rep(1, 4L), tolerance = 0.002)
})

test_that("every event that the simulator has passes", {
  skip_without_simulation("PAPI_FP_OPS")
  result <- suppressMessages(papi.simulate(papi.validate(runs = 1)))
  lacking <- startsWith(result$event, "perf::") |
    result$event == "PAPI_REF_CYC" | grepl("no FMA", result$note)
  expect_identical(
    paste(result$event, result$verdict),
    paste(result$event, ifelse(lacking, "unavailable", "pass"))
  )
})
