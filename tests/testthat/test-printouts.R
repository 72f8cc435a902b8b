# Whole printouts of fixed data. The expected text is in _snaps/printouts.md.

test_that("the results of single measurements print as recorded", {
  expect_snapshot({
    fixed_result("event")
    fixed_result("epc")
    fixed_result("cache")
    fixed_result("stat")
  })
})

test_that("benchmarks print as recorded", {
  expect_snapshot({
    fixed_result("cachebench")
    fixed_result("mark")
    summary(fixed_result("mark"))
    fixed_result("summary")
  })
})

test_that("regions, scripts and ranks print as recorded", {
  expect_snapshot({
    fixed_result("regions")
    fixed_result("script")
    fixed_result("ranks")
    summary(fixed_result("ranks"))
  })
})

test_that("a validation prints as recorded", {
  expect_snapshot(fixed_result("validation"))
})

test_that("comparisons print as recorded", {
  before <- data.frame(
    region = c("read", "fit", "fit", "gone"), count = c(1e6, 4e9, 2e6, 5),
    event = c("instructions", "instructions", "PAPI_L1_DCM", "instructions"),
    source = "papi"
  )
  after <- transform(before[1:3, ], count = c(1.1e6, 1e9, 3e6),
                     source = c("papi", "papi", "simulated"))
  expect_snapshot({
    papi.compare(before, after)
    fixed_result("comparison")
  })
})
