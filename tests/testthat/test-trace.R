test_that("a trace sees inside C calls, and its intervals sum to the total", {
  skip_without_perf()
  for (source in working_sources()) {
    withr::local_options(pbdPAPI.source = source)
    traces <- replicate(3L, simplify = FALSE, {
      papi.trace(c(spin(0.1), touch_pages(60000L)),
                 c("page-faults", "task-clock"), 0.002, gcFirst = FALSE)
    })
    steps <- vapply(traces, function(x) {
      totals <- attr(x, "counts")
      expect_equal(as.vector(tapply(x$count, x$event, sum)[totals$event]),
                   totals$count)
      faults <- x[x$event == "perf::PAGE-FAULTS", ]
      expect_near(sum(faults$count), 60000, 600)
      expect_lt(sum(faults$count[faults$time < 0.09]), 600)
      expect_gte(min(x$count), 0)
      sum(faults$count > 100)
    }, 0)
    # An idle machine gives each trace dozens, and a reader that saw only the
    # ends of C calls would give it two.
    expect_gt(sum(steps), 6)
    expect_output(print(traces[[1L]]), "They sum to")
  }
})

test_that("a trace counts other threads, but not the one that reads for it", {
  for (source in setdiff(working_sources(), "papi")) {
    found <- in_fresh_r(vars = list(source = source), {
      options(pbdPAPI.source = source)
      total <- function(code, event) sum(papi.trace(code, event, 0.001)$count)
      list(pages = total(touch_in_new_thread(20000L), "page-faults"),
           switches = if (papi.avail("cs")) total(Sys.sleep(0.3), "cs"))
    })
    expect_near(found$pages, 20000, 300)
    # The reader sleeps 300 times.
    expect_true(all(found$switches < 30))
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
    papi.trace(touch_pages(40000L), "PAPI_L2_ICM", 0.002, threads = "main")
  })
  expect_near(sum(x$count), 40000, 800)
  expect_note(x, "traced_all_threads")
})
