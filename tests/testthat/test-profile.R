define_profiled()

test_that("page faults are split 75 to 25, by function and by line", {
  skip_without_perf()
  for (source in working_sources()) {
    withr::local_options(pbdPAPI.source = source)
    p <- papi.profile(all_three(), "page-faults", gcFirst = FALSE)
    within <- if (source == "os") 0.15 else 0.02
    expect_identical(p$method, if (source == "os") "timer" else "overflow")
    expect_near(p$total, 40000, 400)
    expect_near(share_of(p, "big"), 0.75, within)
    expect_near(share_of(p, "profiled.R:2", "line"), 0.75, within)
    if (source != "os") {
      expect_near(share_of(p, "small"), 0.25, within)
      expect_near(share_of(p, "profiled.R:5", "line"), 0.25, within)
    }
    expect_equal(sum(as.data.frame(p)$count), p$explained * p$total)
    expect_false(any(summary(p)$name %in% c("measure", "test_that", "eval")))
  }
  expect_output(print(p), "profiled.R:2 +touch_pages\\(30000L\\)")
})

test_that("a profile of time finds the function that burns it", {
  p <- papi.profile(c(burn(), gc()), "task-clock", gcFirst = FALSE)
  expect_near(share_of(p, "burn") * p$total * p$explained, 0.25e9, 0.1e9)
  expect_gt(share_of(p, "<GC>"), 0)
  expect_match(papi.profile(NULL, gcFirst = FALSE)$notes, "few", all = FALSE)
})

test_that("an error keeps the partial profile, and everything is restored", {
  skip_without_perf()
  papi.profile(NULL, "page-faults", gcFirst = FALSE)
  handlers <- function() {
    grep("^SigCgt", readLines("/proc/self/status"), value = TRUE)
  }
  before <- list(handlers(), open_descriptors())
  expect_error(papi.profile(c(big(), stop("mine")), "page-faults", 100,
                            gcFirst = FALSE), "mine")
  p <- papi.last.profile()
  expect_false(p$complete)
  expect_near(p$total * share_of(p, "big"), 30000, 1000)
  expect_identical(list(handlers(), open_descriptors()), before)

  expect_error(papi.profile(papi.profile(stop("ran"))),
               class = "papi_error_state")
})

test_that("nested measurements, forks and deep recursion do no harm", {
  skip_without_perf()
  deep <- function(n) if (n == 0) small() else deep(n - 1)
  p <- papi.profile(gcFirst = FALSE, event = "page-faults", {
    inner <- system.event(big(), c("page-faults", "task-clock"),
                          gcFirst = FALSE)
    child <- parallel::mccollect(parallel::mcparallel(c(small(), 7)))
    deep(300)
  })
  expect_near(inner[["page-faults"]], 30000, 300)
  expect_identical(child[[1L]], 7)
  counts <- summary(p)
  expect_near(counts$total[match(c("big", "small"), counts$name)],
              c(30000, 20000), 1500)
  expect_false("system.event" %in% counts$name)
})

test_that("a period that would swamp R is raised, and bad input refused", {
  skip_without_perf()
  expect_message(papi.profile(small(), "page-faults", 1), "raised from 1 to")
  for (period in list(0, NA, "1", 1.5)) {
    expect_error(papi.profile(stop("ran"), period = period),
                 class = "papi_error_argument")
  }
})

test_that("profiles are written for other tools", {
  skip_without_perf()
  profile_begin("page-faults")
  all_three()
  p <- profile_end()$profile
  file <- withr::local_tempfile(fileext = ".folded")
  folded <- readLines(papi.write.profile(p, file))
  line <- grep("all_three;big;touch_pages", folded, value = TRUE)
  expect_near(sum(as.numeric(sub(".* ", "", line))), 30000, 800)
  table <- summaryRprof(papi.write.profile(p, file, "rprof"))$by.total
  expect_near(table["\"big\"", "total.pct"], 75, 2)
  boxes <- flame_boxes(p)
  expect_near(with(boxes, sum((right - left)[label == "big"])), 30000, 800)
  withr::local_pdf(NULL)
  expect_invisible(plot(p))
  skip_if_not_installed("profvis")
  message <- papi.profvis(p)$x$message
  expect_near(sum(message$prof$label == "big") * message$interval, 30000, 800)
})

test_that("a preset that only PAPI knows sets off samples itself", {
  skip_without_papi()
  result <- in_fresh_r(env = papi_standin(), {
    p <- papi.profile(touch_pages(20000L), "PAPI_L2_ICM", 100)
    list(p$method, sum(p$samples$count), nrow(p$samples))
  })
  expect_identical(result[[1L]], "overflow")
  expect_near(result[[2L]], 20000, 500)
})

test_that("events that happen as R waits are refused", {
  for (event in c("context-switches", "cs", "cpu-migrations")) {
    expect_error(papi.profile(stop("ran"), event), "as R waits",
                 class = "papi_error_unavailable")
  }
})

test_that("a timer's period is the one at which samples came", {
  denied <- in_fresh_r(env = standin(errno = 1L), {
    suppressMessages(papi.profile(spin(0.3), "task-clock", 1e5))
  })
  expect_identical(denied$method, "timer")
  expect_near(stats::median(denied$samples$count) / denied$period, 1, 0.3)
  expect_match(denied$notes, "timer can go no faster", all = FALSE)
})

test_that("source text is printed as it was written", {
  skip_without_perf()
  code <- c("touch <- function() {", "  touch_pages(5000L + nchar(\"\\n\"))",
            "}")
  source(withr::local_tempfile(lines = code), TRUE, keep.source = TRUE)
  p <- papi.profile(touch(), "page-faults", gcFirst = FALSE)
  expect_output(print(p), "nchar(\"\\n\"))", fixed = TRUE)
})

test_that("Rprof() and a profile run side by side", {
  file <- withr::local_tempfile()
  withr::defer(Rprof(NULL))
  Rprof(file, interval = 0.01)
  p <- papi.profile(burn(), "task-clock", gcFirst = FALSE)
  later <- function() spin(0.1)
  later()
  Rprof(NULL)
  expect_gt(share_of(p, "burn"), 0.9)
  expect_true(all(c("\"burn\"", "\"later\"") %in%
                    rownames(summaryRprof(file)$by.total)))
  p <- papi.profile(c(Rprof(file), spin(0.05), Rprof(NULL), burn()), "elapsed")
  expect_identical(p$explained, 1)
})

test_that("functions typed at the console are told apart, and left as found", {
  skip_without_perf()
  typed <- function(text) {
    srcfile <- srcfilecopy("", text)
    eval(parse(text = text, srcfile = srcfile, keep.source = TRUE)[[1L]])
  }
  most <- typed(c("function() {", "  touch_pages(15000L)", "}"))
  rest <- typed(c("function() {", "  touch_pages(5000L)", "}"))
  p <- papi.profile(c(most(), rest()), "page-faults", 50)
  expect_near(share_of(p, c("<most>:2", "<rest>:2"), "line"), c(0.75, 0.25),
              0.03)
  expect_identical(attr(attr(most, "srcref"), "srcfile")$filename, "")
})
