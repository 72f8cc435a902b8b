faults <- "perf::PAGE-FAULTS"

test_that("each expression gets the median of its known count", {
  x <- papi.mark(few = touch_pages(100L), touch_pages(300L), iterations = 10,
                 check = FALSE, events = c("page-faults", "task-clock"))
  expect_s3_class(x, "data.frame")
  expect_identical(x$expression, c("few", "touch_pages(300L)"))
  expect_near(x[[faults]], c(100, 300), 2)
  expect_true(all(x$real_time > 0))

  samples <- as.data.frame(x, samples = TRUE)
  expect_identical(samples$iteration, rep(rep(1:10, each = 2L), 2L))
  tidy <- as.data.frame(x)
  expect_identical(tidy$count[tidy$event == faults], x[[faults]])
  expect_identical(unique(as.data.frame(x[2, ])$expression), x$expression[2L])
  expect_identical(class(x[c("expression", "gc")]), "data.frame")
  expect_identical(class(rbind(x, x)), "data.frame")

  ratios <- summary(x, relative = TRUE)
  ratios <- ratios[ratios$measure == faults, ]
  expect_identical(ratios$verdict, c("baseline", "more"))
  expect_near(c(ratios$lower[2L], ratios$ratio[2L], ratios$upper[2L]), 3, 0.3)
  backwards <- summary(x, relative = TRUE, baseline = 2)
  expect_identical(backwards$verdict[backwards$measure == faults][1L], "less")
  printed <- capture.output(x, summary(x), summary(x, relative = TRUE))
  expect_lte(max(nchar(printed)), 80L)
  expect_match(printed, "^few .* baseline$", all = FALSE)
})

test_that("expressions take turns in the caller's frame, after two warm-ups", {
  seen <- character()
  papi.mark(seen <- c(seen, "a"), seen <- c(seen, "b"), iterations = 3,
            check = FALSE)
  expect_identical(seen, rep(c("a", "b"), 5L))
  wrapper <- function(...) papi.mark(..., iterations = 1)
  wrapper(for (i in 1:2) seen <- i)
  expect_identical(seen, 2L)
})

test_that("results must agree, from the same seed", {
  withr::local_seed(1L)
  expect_error(papi.mark(1, 2), "different results",
               class = "papi_error_argument")
  expect_identical(nrow(papi.mark(runif(3), runif(3), iterations = 1)), 2L)
  expect_error(papi.mark(1, 1L, check = identical),
               class = "papi_error_argument")
  expect_error(papi.mark(NULL, 1), "different results")
})

test_that("exactly the iterations that collected garbage are flagged", {
  turn <- -2L
  x <- papi.mark(if ((turn <- turn + 1L) %in% c(2L, 5L)) gc(full = FALSE),
                 iterations = 6, events = faults)
  expect_identical(which(as.data.frame(x, samples = TRUE)$gc), c(2L, 5L))
  expect_identical(x$gc, 2L)

  # Also collections that R starts by itself, which gcinfo() reports.
  collected <- collector_watch()
  flags <- logical(40L)
  reports <- capture.output(type = "message", for (at in seq_along(flags)) {
    collected()
    gcinfo(TRUE)
    message("turn")
    numeric(1e6)
    gcinfo(FALSE)
    flags[at] <- collected()
  })
  turns <- cumsum(reports == "turn")[startsWith(reports, "Garbage collection")]
  expect_gt(length(turns), 0L)
  expect_true(all(flags[turns]))
  expect_false(all(flags))
})

test_that("a sweep gives each combination its own values and setup", {
  x <- papi.mark(
    once = touch_pages(pages), twice = touch_pages(2L * pages), check = FALSE,
    sweep = list(n = c(50L, 200L), kind = c("a", "b")), setup = pages <- n + 1L,
    iterations = 7, events = faults
  )
  expect_identical(x$kind, rep(c("a", "b"), each = 4L))
  expect_near(x[[faults]], (x$n + 1) * c(1, 2), 2)
  expect_false(exists("pages", inherits = FALSE))
  ratios <- summary(x, relative = TRUE)
  expect_near(ratios$ratio[ratios$measure == faults], rep(1:2, 4L), 0.1)
})

test_that("the intervals hold their level, and find a real difference", {
  withr::local_seed(7L)
  verdicts <- function(factor, n) {
    group <- rep(1:200, each = n)
    bounds <- function(scale) {
      median_bounds(scale * stats::rlnorm(200 * n, sdlog = 0.1), group,
                    sqrt(0.95))
    }
    ratio_bounds(bounds(factor), bounds(1))$verdict
  }
  expect_gte(mean(verdicts(1, 10L) == "noise"), 0.95)
  expect_gte(mean(verdicts(1.2, 50L) == "more"), 0.95)
  expect_identical(unique(verdicts(2, 6L)), "unknown")
  same <- median_bounds(rep(0, 7), rep(1L, 7), sqrt(0.95))
  expect_identical(ratio_bounds(same, same)$verdict, "same")
})

test_that("more events than counters are counted in more runs", {
  x <- in_fresh_r({
    options(pbdPAPI.source = "perf")
    events <- c("PAPI_TOT_INS", "PAPI_BR_INS", "PAPI_BR_MSP", "PAPI_L1_DCM")
    list(rerun = papi.mark(touch_pages(200L), events = events, iterations = 5),
         default = papi.mark(touch_pages(200L), iterations = 5))
  }, standin(counters = 2L))
  expect_near(unlist(as.list(x$rerun)[c("PAPI_TOT_INS", "PAPI_L1_DCM")]), 200,
              2)
  expect_near(x$rerun$branch_miss_rate, 1, 0.02)
  expect_note(x$rerun, "rerun_iterations", "^2$")
  expect_near(x$default$PAPI_TOT_INS, 200, 2)
  expect_equal(x$default$ipc * x$default$PAPI_TOT_CYC, 200, tolerance = 0.01)
})

test_that("it counts instructions under simulation", {
  skip_without_simulation()
  short <- as.double(1:10000) + 0
  long <- c(short, short)
  x <- papi.simulate(papi.mark(sum(short), sum(long), check = FALSE,
                               events = "instructions", iterations = 2),
                     "PAPI_TOT_INS")
  expect_near(x$PAPI_TOT_INS[2L] / x$PAPI_TOT_INS[1L], 2, 0.1)
  expect_identical(x$real_time, c(NA_real_, NA_real_))
  expect_output(print(x), "Source: simulated")
  expect_identical(unique(summary(x)$measure), "PAPI_TOT_INS")
})

test_that("an estimate keeps its mark in summaries, plots and comparisons", {
  x <- papi.mark(a = c(), events = c("faults", "cs"), iterations = 2)
  samples <- attr(x, "samples")
  samples$method[samples$event == faults] <- "estimated"
  attr(x, "samples") <- samples
  expect_printed(x, "Estimated: perf::PAGE-FAULTS[.]")
  expect_printed(summary(x), "FAULTS \\[[a-z]+, estimated\\]")
  expect_match(plotted_text(plot(x)), "FAULTS .*, estimated", all = FALSE)
  expect_printed(papi.compare(x, x), "Estimated: perf::PAGE-FAULTS[.]")
  expect_note(papi.compare(x, x), "times_not_compared")
})

test_that("bad arguments are refused before any code runs, and nothing leaks", {
  ran <- function() stop("ran")
  for (call in expression(
    papi.mark(), papi.mark(ran(), iterations = 0), papi.mark(ran(), check = NA),
    papi.mark(ran(), iterations = 2e6), papi.mark(ran(), iteration = 5),
    papi.mark(ran(), sweep = list(1:2)), papi.mark(ran(), sweep = list(gc = 1)),
    papi.mark(ran(), sweep = list(a = 1:1e4, b = 1:1e4))
  )) {
    expect_error(eval(call), class = "papi_error_argument")
  }
  expect_error(papi.mark(ran(), times = 10), "mean `iterations`")
  expect_error(papi.mark(ran(), , ran()), "extra comma")
  expect_error(papi.mark(ran(), events = "PAPI_NOPE"),
               class = "papi_error_unknown_event")
  before <- open_descriptors()
  expect_error(papi.mark(ran()), "ran")
  expect_lte(open_descriptors(), before)
})

test_that("the progress bar reaches its end, and the default is 10 to 1,000", {
  bar <- capture.output(type = "message", {
    x <- papi.mark(NULL, progress = TRUE)
  })
  expect_match(bar, "100%", all = FALSE)
  expect_true(x$iterations %in% 10:1000)
})

test_that("renamed expressions give an error, not an empty table", {
  x <- papi.mark(a = c(), b = c(), events = "page-faults", iterations = 2)
  x$expression <- factor(x$expression)
  expect_identical(as.data.frame(x)$expression, c("a", "b"))
  x$expression <- c("a", "new")
  expect_error(as.data.frame(x), "lost its samples")
  expect_output(print(x), "new")
})
