test_that("a trace sees inside C calls, and its intervals sum to the total", {
  skip_without_perf()
  for (source in working_sources()) {
    withr::local_options(pbdPAPI.source = source)
    noisy("a busy machine delays the thread that reads the counters", {
      x <- papi.trace(c(spin(0.1), touch_pages(60000L), Sys.sleep(0.1)),
                      c("page-faults", "task-clock"), 0.002, gcFirst = FALSE)
      totals <- attr(x, "counts")
      expect_equal(as.vector(tapply(x$count, x$event, sum)[totals$event]),
                   totals$count)
      faults <- x[x$event == "perf::PAGE-FAULTS", ]
      expect_near(sum(faults$count), 60000, 600)
      expect_lt(sum(faults$count[faults$time < 0.09]), 600)
      expect_gt(sum(faults$count > 100), 2)
      expect_gte(min(x$count), 0)
      expect_output(print(x), "They sum to")
    })
  }
})

test_that("nested counters and errors leave a trace and R intact", {
  skip_without_perf()
  # R's own faults depend on its heap, so the kernel's total is the bound.
  faults_so_far <- function() {
    as.numeric(scan("/proc/self/stat", "", quiet = TRUE)[10L])
  }
  earlier <- faults_so_far()
  x <- papi.trace(gcFirst = FALSE, events = "page-faults", interval = 0.001, {
    for (i in 1:300) {
      system.event(touch_pages(100L), "task-clock", gcFirst = FALSE)
    }
  })
  expect_lte(sum(x$count), faults_so_far() - earlier)
  expect_gte(sum(x$count), 30000)
  before <- open_descriptors()
  expect_error(papi.trace(stop("mine"), gcFirst = FALSE), "mine")
  expect_identical(open_descriptors(), before)
  expect_error(papi.trace(stop("ran"), interval = 0),
               class = "papi_error_argument")
})

test_that("hardware events that only PAPI knows are traced", {
  skip_without_papi()
  x <- in_fresh_r(env = papi_standin(), {
    papi.trace(touch_pages(40000L), "PAPI_L2_ICM", 0.002)
  })
  expect_near(sum(x$count), 40000, 800)
  expect_note(x, "traced_all_threads")
})
