# Each plot draws fixed data, and its shapes are compared with the numbers.

# The lengths of the bars of a horizontal chart, from the top.
bar_lengths <- function(code) {
  bars <- plotted_shapes(code)$rects[[1L]]
  rev(bars$x1 - bars$x0)
}

expect_labels <- function(code, labels) {
  testthat::expect_identical(setdiff(labels, plotted_text(code)), character())
}

counts_table <- function(..., event = "PAPI_TOT_INS") {
  data.frame(..., event = event, source = "perf")
}

test_that("every plot returns its argument and restores the device", {
  withr::local_pdf(NULL)
  before <- graphics::par("mfrow", "mai", "las")
  for (kind in c("cache", "cachebench", "comparison", "epc", "event", "mark",
                 "ranks", "regions", "script", "stat", "trace", "validation")) {
    x <- fixed_result(kind)
    expect_identical(expect_invisible(plot(x)), x, label = kind)
    expect_identical(graphics::par("mfrow", "mai", "las"), before, label = kind)
  }
})

test_that("a count has a bar and its source, and a time beside it has none", {
  x <- fixed_result("event")
  expect_equal(bar_lengths(plot(x)), c(20, 0))
  expect_labels(plot(x), c("perf::PAGE-FAULTS", "20 [papi]", "perf::TASK-CLOCK",
                           "151,935 ns [papi] (a time: no bar)"))
  expect_equal(bar_lengths(plot(x["task-clock"])), 151935)
})

test_that("a cache level that was not counted is drawn as NA, not as 0", {
  x <- fixed_result("cache")
  expect_equal(bar_lengths(plot(x)), c(40, 0, 0))
  texts <- trimws(plotted_text(plot(x)))
  expect_identical(grep("^(NA|[0-9])", texts, value = TRUE),
                   c("NA", "NA", "40  [perf]"))
})

test_that("cachebench has a box at the counts of each level that it has", {
  x <- fixed_result("cachebench")
  expect_identical(grep("misses", plotted_text(plot(x)), value = TRUE),
                   "L1 data cache misses")
  expect_equal(unique(do.call(rbind, plotted_shapes(plot(x))$segments)$x0), 20)
})

test_that("a region's bar is its own count and then that of inner regions", {
  x <- fixed_result("regions")
  bars <- plotted_shapes(plot(x))$rects
  expect_equal(bars[[2L]]$x1, c(38732, 300623))
  expect_equal(bars[[1L]]$x1, c(261891, 261891))
  expect_labels(plot(x), c("work", "work/inner", "300,623", "261,891"))
  expect_equal(plotted_shapes(plot(x, "faults"))$rects[[2L]]$x1, c(0, 40))
  expect_error(plot(x, "cycles"), class = "papi_error_argument")
})

test_that("a script has a bar for each statement, in its order", {
  x <- fixed_result("script")
  expect_equal(bar_lengths(plot(x)), c(207, 231))
  expect_labels(plot(x), c("1: x <- numeric(1e5)", "perf::PAGE-FAULTS [perf]"))
})

test_that("a comparison has a bar of each change, and none for a gap", {
  x <- papi.compare(
    counts_table(region = c("a", "b", "c"), count = c(100, 200, 5)),
    counts_table(region = c("a", "b"), count = c(90, 300))
  )
  expect_equal(bar_lengths(plot(x)), c(50, -10, 0))
  expect_labels(plot(x), c("a, PAPI_TOT_INS", "-10%", "+50%", "only before"))
  expect_equal(bar_lengths(plot(x, n = 1)), 50)
})

test_that("ranks are bars of their sums, or a map of their steps", {
  folder <- withr::local_tempdir()
  counts <- list(c(0, 2), c(4, 8))
  for (rank in 0:1) {
    table <- counts_table(region = "a", step = 1:2, count = counts[[rank + 1L]])
    papi.save(table, file.path(folder, sprintf("rank-%d.csv", rank)))
  }
  x <- papi.load(folder)
  expect_equal(bar_lengths(plot(x[names(x) != "step"])), c(2, 12))
  expect_labels(plot(x[names(x) != "step"]), c("rank 0", "rank 1"))
  # 64 colours span the counts from 0 to 8.
  expect_near(plotted_shapes(plot(x))$images[[1L]], 8 * unlist(counts), 1)
  expect_error(plot(x, region = "b"), class = "papi_error_argument")
})

test_that("a trace draws each interval's rate over its time", {
  x <- fixed_result("trace")
  x$start <- c(0, 1, 2, 4, 8)
  x$time <- c(1, 2, 4, 8, 9)
  x$count <- c(10, 0, 10, 100, 7)
  expect_equal(plotted_shapes(plot(x))$rects[[1L]], data.frame(
    x0 = x$start, y0 = 0, x1 = x$time, y1 = c(10, 0, 5, 25, 7)
  ))
  expect_labels(plot(x), c("perf::PAGE-FAULTS [papi]", "events per second"))
})

test_that("a sweep is a line through its medians, in the unit of its title", {
  x <- fixed_result("mark")
  line <- function(measure) {
    plotted_shapes(plot(x, measures = measure))$points[[1L]]
  }
  expect_equal(line("task-clock"),
               data.frame(x = c(0.5, 2), y = x[["perf::TASK-CLOCK"]]))
  expect_equal(line("real_time")$y, 1e6 * x$real_time)
  expect_labels(plot(x), c("real_time (us)", "perf::PAGE-FAULTS [papi]"))
  expect_error(plot(x, measures = "cycles"), class = "papi_error_argument")
})

test_that("without a sweep, a box spans the samples", {
  x <- fixed_result("mark")[1L, ]
  samples <- as.data.frame(x, samples = TRUE)
  shapes <- plotted_shapes(plot(x, measures = "task-clock"))
  expect_equal(range(do.call(rbind, shapes$segments)$x0),
               range(samples$count[samples$event == "perf::TASK-CLOCK"]))
})

test_that("a check's error is inside its tolerance only if it passed", {
  x <- fixed_result("validation")[c(1L, 1L, 1L), ]
  x$mean <- x$low <- x$high <- c(1005, 900, NA)
  x$error <- c(0.5, -10, NA)
  x$verdict <- c("pass", "fail", "unavailable")
  shapes <- plotted_shapes(plot(x))
  bands <- shapes$rects[[1L]]
  errors <- shapes$points[[1L]]$x
  expect_identical(sign(errors), c(1, -1))
  expect_identical(errors > bands$x0 & errors < bands$x1, c(TRUE, FALSE))
  expect_labels(plot(x), c("pass", "fail"))
  expect_match(plotted_text(plot(x)), "Unavailable: 1 more", all = FALSE)
  expect_labels(plot(x[3L, ], main = "Nothing"), c("Nothing", "unavailable"))
  expect_error(plot(x["event"]), class = "papi_error_argument")
})
