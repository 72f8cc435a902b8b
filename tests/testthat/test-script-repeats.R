test_that("few runs give intervals that hold the truth 95 times in 100", {
  withr::local_seed(1L)
  for (n in c(2L, 4L, 8L)) {
    bounds <- run_bounds(stats::rnorm(1000L * n, 1000, 50),
                         rep(1:1000, each = n), 0.95, FALSE)
    expect_gt(mean(bounds$lower <= 1000 & bounds$upper >= 1000), 0.92)
  }
  expect_lt(stats::median(bounds$upper - bounds$lower), 200)
  few <- run_bounds(c(1, 1, 1, 2, 2, 2), rep(1:2, each = 3L), 0.95, FALSE)
  expect_identical(ratio_bounds(few[2L, ], few[1L, ])$verdict, "noise")
})

test_that("a script is repeated, until a run fails", {
  log <- withr::local_tempfile()
  file <- local_script(
    sprintf("cat('run\\n', file = '%s', append = TRUE)", log),
    sprintf("n <- length(readLines('%s'))", log),
    "touch_pages(c(9000L, 3000L, 5000L, 1L)[n])", "stopifnot(n < 4)"
  )
  run <- papi.script(file, events = c("page-faults", "elapsed"), repeats = 3L,
                     stdout = FALSE)
  rows <- as.data.frame(run)
  expect_near(rows$count[rows$line %in% 4L], c(9000, 3000, 5000), 100)
  expect_equal(rows$rep[rows$line %in% 4L], 1:3)
  expect_equal(run$intervals$event, c("elapsed", "perf::PAGE-FAULTS"))
  totals <- faults_of(rows[rows$part == "total", ])$count
  expect_equal(run$intervals$median[2L], totals[3L])
  expect_printed(run, "3 runs median 95% from to elapsed")

  failed <- rpapi("stat", "-r", "5", file)
  expect_identical(failed$status, 1L)
  expect_match(failed$stderr, "Run 1 of 5 failed")
  expect_length(readLines(log), 4L)
})

test_that("each run reads the same input, or the runs are refused", {
  input <- withr::local_tempfile(lines = c("a", "b"))
  reader <- local_script("cat(readLines('stdin'), '')")
  repeated <- function(shell, file) {
    run_command("sh", c("-c", shell, input, rpapi_path(), "stat", "-r3", file))
  }
  expect_identical(repeated('"$@" < "$0"', reader)$stdout, "a b a b a b ")
  piped <- repeated('cat "$0" | "$@"', reader)
  expect_identical(piped[c("status", "stdout")],
                   list(status = 2L, stdout = "a b "))
  expect_identical(repeated('cat "$0" | "$@"', local_script())$status, 0L)
})

test_that("the result of a run that failed passes no gate", {
  skip_if_not_installed("jsonlite")
  commands <- c(json = "stat", json = "explain", csv = "stat")
  for (at in seq_along(commands)) {
    command <- commands[[at]]
    files <- file.path(withr::local_tempdir(),
                       paste0(c("good.", "bad."), names(commands)[at]))
    rpapi(command, "-o", files[1L], local_script("spin(0.1)"))
    rpapi(command, "-o", files[2L], local_script("spin(0.05)", "stop()"))
    expect_note(papi.compare(files[1L], files[2L]), "unfinished")
    expect_false("unfinished" %in% codes_of(papi.compare(files[1L], files[1L])))
    expect_identical(rpapi("compare", "--fail-above", "10", files)$status, 2L)
  }
})

test_that("the profile of a killed script is compared as unfinished", {
  file <- local_script("spin(0.3)", "tools::pskill(Sys.getpid(), 9L)")
  profile <- papi.script(file, profile = "elapsed", stdout = FALSE)$profile
  expect_note(papi.compare(profile, profile), "unfinished")
})

test_that("rpapi compare runs two scripts in turns, and can fail a job", {
  skip_if_not_installed("jsonlite")
  log <- withr::local_tempfile()
  script <- function(name, pages) {
    local_script(
      sprintf("cat('%s', commandArgs(TRUE), file = '%s', append = TRUE)", name,
              log),
      sprintf("touch_pages(%dL)", pages), env = parent.frame()
    )
  }
  files <- c(script("a", 10000L), script("b", 40000L))
  saved <- withr::local_tempfile(fileext = ".json")
  run <- rpapi("compare", "-r", "3", "-e", "page-faults", files, "-o", saved,
               "--fail-above", "20", "--", "-;")
  expect_identical(run$status, 1L)
  expect_match(run$stderr, "PAGE-FAULTS rose by more than 20%")
  expect_identical(readLines(log, warn = FALSE), "a -;b -;b -;a -;a -;b -;")
  changes <- papi.load(saved)
  expect_identical(changes$verdict[1L], "more")
  expect_near(changes$difference[1L], 30000, 300)
  expect_true(changes$lower[1L] > 1.2 && changes$upper[1L] < 4)
  expect_equal(changes$code[2:3], paste0("touch_pages(", c(4, 1), "0000L)"))
})

test_that("saved counts that repeat exactly get a verdict from one run", {
  folder <- withr::local_tempdir()
  saved <- function(bytes, switches = 1) {
    counts <- new_counts(c("bytes-allocated", "perf::CONTEXT-SWITCHES"),
                         c(bytes, switches), c("r", "os"))
    papi.save(counts, tempfile(tmpdir = folder, fileext = ".csv"))
  }
  files <- c(saved(1000), saved(1010, 9))
  run <- rpapi("compare", "--fail-above", "2", files)
  expect_match(run$stdout, "bytes-allocated .* 1.01 +more")
  expect_match(run$stdout, "SWITCHES .* unknown")
  expect_identical(run$status, 0L)
  expect_identical(rpapi("compare", "--fail-above", ".5", files)$status, 1L)
  expect_identical(rpapi("compare", "--fail-above", "2", "-e", "cs",
                         files)$status, 1L)
  failing <- local_script("stop()")
  for (args in list(
    files[1L], c(files, "x"), c("-r", "2", files), c("-r", "0", files),
    c("--fail-above", "-1", files), c("-e", "page-faults", files),
    c(failing, failing), c(files[1L], "missing.R")
  )) {
    run <- rpapi("compare", args)
    expect_identical(run[c("status", "stdout")], list(status = 2L, stdout = ""))
    expect_match(run$stderr, "rpapi: ")
  }
})
