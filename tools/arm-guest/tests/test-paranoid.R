# perf_event_paranoid is 3, Debian's default: ordinary users get no counter.

test_that("the diagnosis and the error name the paranoid level", {
  causes <- diagnosed_causes()
  expect_identical(causes$cause, "paranoid")
  expect_match(causes$problem, "perf_event_paranoid is 3")
  expect_error(count_loop(), "perf_event_paranoid is 3",
               class = "papi_error_unavailable")
})

test_that("the os source still counts", {
  result <- papi.validate(c("page-faults", "context-switches", "task-clock"),
                          runs = 3)
  expect_identical(result$source, rep("os", 3L))
  # Noise only adds, so the least of the runs is compared.
  expect_lte(max(abs(result$low / result$expected - 1) - c(0.01, 0.5, 0.5)), 0)
})
