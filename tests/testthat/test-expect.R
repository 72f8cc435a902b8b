# A scratch folder of tests, outside R CMD check and CI.
local_tests <- function(frame = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = frame)
  dir.create(file.path(folder, "tests", "testthat"), recursive = TRUE)
  withr::local_dir(file.path(folder, "tests", "testthat"), frame)
  withr::local_envvar(CI = "false", `_R_CHECK_PACKAGE_NAME_` = NA,
                      .local_envir = frame)
}

skip_reason <- function(code) {
  tryCatch({
    force(code)
    "it was not skipped"
  }, skip = conditionMessage)
}

gate <- function(pages, ...) {
  expect_counts_stable(touch_pages(pages), "my pages", "page-faults", ...)
}

test_that("a budget passes below its limit and fails above it", {
  counts <- expect_counts(touch_pages(500L), c("page-faults" = 510))
  expect_near(counts$count, 500, 2)
  expect_failure(expect_counts(touch_pages(500L), c("page-faults" = 400)),
                 "PAGE-FAULTS: 50[0-2], budget 400 \\(\\+25")
})

test_that("every run has the same seed, and the user's is left alone", {
  withr::local_seed(99L, .rng_kind = "L'Ecuyer-CMRG")
  seed <- .Random.seed
  drawn <- NULL
  expect_counts(drawn <- c(drawn, runif(1)), c("page-faults" = 1e4))
  expect_length(unique(drawn), 1L)
  expect_identical(.Random.seed, seed)
})

test_that("a baseline is recorded, guards, and moves only when accepted", {
  local_tests()
  expect_message(gate(1000L), "Recorded a baseline")
  recorded <- readLines("_counts/my-pages.csv")
  expect_success(gate(1010L))
  expect_failure(gate(1050L), "old 1,00[0-2], new 1,05[0-2] \\(\\+(5|4[.]9)")
  expect_failure(gate(1050L), "papi.accept(\"my pages\")", fixed = TRUE)
  expect_identical(readLines("_counts/my-pages.csv"), recorded)
  withr::with_dir("../..", expect_message(papi.accept("my pages"), "Accepted"))
  expect_success(gate(1050L))
  expect_error(papi.accept("my pages"), class = "papi_error_state")

  expect_message(gate(500L), "cheaper")
  expect_success(gate(1100L, tolerance = 0.1))
  expect_message(papi.accept(), "no change")
  expect_identical(list.files("_counts"), "my-pages.csv")
})

test_that("another source, architecture or R is not compared", {
  local_tests()
  suppressMessages(gate(100L))
  own <- papi.load("_counts/my-pages.csv")
  for (other in list(
    transform(own, source = "simulated"),
    transform(own, platform = sub(R.version$arch, "vax", platform)),
    transform(own, platform = sub("R [0-9.]+", "R 3.0.0", platform))
  )) {
    papi.save(other, "_counts/my-pages.csv")
    expect_match(skip_reason(gate(300L)), "Not compared: the baseline is from")
    expect_identical(nrow(papi.load("_counts/my-pages.csv")), 2L)
    expect_failure(gate(400L), "old 30[0-2]")
  }
})

test_that("a missing baseline fails on CI, until it is accepted", {
  local_tests()
  withr::local_envvar(CI = "true", `_R_CHECK_PACKAGE_NAME_` = "mine")
  for (run in 1:2) {
    expect_failure(gate(100L), "no baseline.*PAGE-FAULTS\"?,10[0-2],")
  }
  expect_message(papi.accept("my pages"), "Accepted")
  expect_success(gate(100L))
  expect_failure(gate(100L, threads = "main"), "no baseline")
})

test_that("CI is known however its service tells of it", {
  unset <- stats::setNames(rep(NA, length(ci_variables) + 1L),
                           c("CI", ci_variables))
  on_ci <- function(...) withr::with_envvar(c(unset, ...), is_on_ci())
  expect_true(all(on_ci(CI = "1"), on_ci(CI = "woodpecker"),
                  on_ci(JENKINS_URL = "x"), on_ci(TF_BUILD = "True")))
  expect_false(any(on_ci(), on_ci(CI = "0"),
                   on_ci(CI = "False", JENKINS_URL = "x")))
})

test_that("a budget of memory is no pass if another process had the work", {
  budget <- function(code, event) {
    max <- stats::setNames(2e7, event)
    skip_reason(eval(bquote(expect_counts(.(substitute(code)), max))))
  }
  expect_match(budget(system2(rscript_path(), c("-e", "'x <- runif(5e6)'")),
                      "bytes-allocated"), "not other processes")
  expect_match(budget(parallel::mclapply(1:2, function(i) sum(runif(5e6))),
                      "peak-memory"), "other processes worked")
})

test_that("a baseline of one thread is not compared with a count of all", {
  local_tests()
  suppressMessages(gate(100L, threads = "main"))
  expect_match(skip_reason(gate(300L)), "Not compared.*all threads")
  expect_success(gate(300L))
  expect_failure(gate(300L, threads = "main"), "old 10[0-2]")
})

test_that("a missing baseline is no pass where its record would be lost", {
  local_tests()
  withr::local_envvar(`_R_CHECK_PACKAGE_NAME_` = "mine")
  expect_match(skip_reason(gate(100L)), "there was no baseline")
  writeLines(c("event,count", "PAPI_TOT_INS,1"), "_counts/my-pages.csv")
  expect_error(gate(100L), "Repair the file", class = "papi_error_file")
})

test_that("what cannot be counted is a skip, unless the rest fails", {
  local_tests()
  withr::local_options(pbdPAPI.source = "os")
  expect_condition(expect_counts(stop("ran"), c(PAPI_TLB_DM = 1)),
                   class = "skip")
  expect_condition(expect_counts_stable(c(), "tlb", "PAPI_TLB_DM"),
                   class = "skip")
  expect_false(dir.exists("_counts"))
  expect_failure(expect_counts(touch_pages(50L),
                               c(PAPI_TLB_DM = 1, "page-faults" = 1)))
})

test_that("work on other threads is counted, or else a skip", {
  skip_without_perf()
  work <- function() touch_in_new_thread(20000L)
  budget <- c("page-faults" = 1000)
  expect_condition(expect_counts(work(), budget, "main"), class = "skip")
  expect_failure(expect_counts(work(), budget))
})

test_that("instructions are counted on hardware where there is some", {
  counts <- in_fresh_r(expect_counts(touch_pages(300L), c(PAPI_TOT_INS = 310)),
                       standin())
  expect_near(counts$count, 300, 2)
  expect_true(counts$source %in% c("papi", "perf"))
})

test_that("without hardware, instructions are simulated", {
  skip_without_simulation()
  withr::local_options(pbdPAPI.source = "os")
  skip_without_kernels()
  # Two instructions in each round.
  work <- function() .Call(C_workload_run, "instructions", 1e6, raw(), 64L)
  counts <- expect_counts(work(), c(instructions = 2.02e6, "page-faults" = 100))
  expect_identical(counts$source, c("simulated", "os"))
  expect_near(counts$count[1L], 2e6, 2e4)
  expect_failure(expect_counts(work(), c(PAPI_TOT_INS = 1.99e6)), "simulated")
})

test_that("a simulation that misses a child's work passes no gate", {
  skip_without_simulation()
  withr::local_options(pbdPAPI.source = "os")
  expect_match(skip_reason(expect_counts(system("true"), c(TOT_INS = 1e9))),
               "Child processes")
})

test_that("bad arguments are refused before the code runs", {
  local_tests()
  for (call in expression(
    expect_counts(), expect_counts(stop(), 1e6),
    expect_counts(stop(), c(a = NA)),
    expect_counts_stable(stop()), expect_counts_stable(stop(), "../up"),
    expect_counts_stable(stop(), "a", tolerance = 2)
  )) {
    expect_error(eval(call), class = "papi_error_argument")
  }
  expect_error(expect_counts(stop(), c(PAPI_NOPE = 1)),
               class = "papi_error_unknown_event")
  expect_error(papi.accept(), class = "papi_error_file")
})

test_that("a gate that would measure nothing is refused", {
  budget <- c("page-faults" = 100)
  work <- function() touch_pages(500L)
  quietly <- function(code) expect_counts(suppressWarnings(code), budget)
  for (call in expression(
    expect_counts(work, budget), expect_counts("work()", budget),
    expect_counts(function() work(), budget), expect_counts(~ work(), budget),
    quietly(work())
  )) {
    expect_error(eval(call), "runs nothing", class = "papi_error_argument")
  }
  expect_error(expect_counts(diag(2)[, return(work())], budget), "verdict")
  passed_on <- function(code) expect_counts(code, budget)
  expect_failure(passed_on(suppressWarnings(work())))
  expect_failure(expect_counts(lapply(1L, function(i) {
    if (i > 0L) return(work())
    diag(i)[, 1L]
  }), budget))
})

test_that("a baseline that nothing can exceed, or of other code, is noticed", {
  local_tests()
  suppressMessages(gate(100L))
  expect_warning(
    expect_counts_stable(touch_pages(100L), "my-pages", "page-faults"),
    "baseline of `touch_pages(pages)`", fixed = TRUE
  )
  file <- "_counts/my-pages.csv"
  papi.save(transform(papi.load(file), count = Inf), file)
  expect_error(gate(100L), "Repair the file", class = "papi_error_file")
})
