# A pass means something only if the tools fail when they should, so these tests
# plant faults in a project of their own.

# A copy of tools/ with the given lines as its dependencies and as its tests.
local_project <- function(tests = character(), dependencies = character(),
                          env = parent.frame()) {
  tools <- testthat::test_path("..", "..", "tools")
  if (!dir.exists(tools)) testthat::skip("the built package has no tools/")
  project <- withr::local_tempdir(.local_envir = env)
  file.copy(tools, project, recursive = TRUE)
  writeLines(dependencies, file.path(project, "tools", "dependencies.txt"))
  folder <- file.path(project, "tests", "testthat")
  dir.create(folder, recursive = TRUE)
  writeLines(c("local_edition(3)", tests), file.path(folder, "test-planted.R"))
  project
}

# Runs the shell `command` in `project`, with the tools' functions defined.
run_in <- function(project, command, ...) {
  env <- c(TEST_JOBS = "1", UPDATE_SNAPSHOTS = "", PBDPAPI_WITHOUT = "",
           CI = "false")
  env[names(c(...))] <- c(...)
  run <- run_command( # nolint: object_usage_linter.
    "bash", c("-c", paste(". tools/lib/common.sh; make_scratch;", command)),
    env, wd = project, stderr_to_stdout = TRUE
  )
  list(status = run$status, lines = strsplit(run$stdout, "\n")[[1L]])
}

run_planted <- function(project, ...) run_in(project, "run_tests .", ...)

expect_closing <- function(run, status, line) {
  testthat::expect_identical(c(run$status, utils::tail(run$lines, 1L)),
                             c(status, line))
}

# Code that is false the first `n` times, in whichever process it runs.
false_at_first <- function(n, env = parent.frame()) {
  file <- deparse(withr::local_tempfile(.local_envir = env))
  sprintf("{cat('x', file = %s, append = TRUE); file.size(%s) > %d}", file,
          file, n)
}

test_that("a test that would pass on a second run fails the run", {
  run <- run_planted(local_project(
    sprintf("test_that('flaky', {expect_true(%s)})", false_at_first(1L))
  ))
  expect_closing(run, 1L, "0 passed, 1 failed, 0 skipped")
  expect_true("FAILED test-planted.R: flaky" %in% run$lines)
})

test_that("the closing lines of several runs are added up", {
  project <- local_project("test_that('fine', {succeed()})")
  run <- run_planted(project)
  expect_closing(run, 0L, "1 passed, 0 failed, 0 skipped")
  writeLines(run$lines, file.path(project, "log"))
  expect_closing(run_in(project, "total_line log log"), 0L,
                 "2 passed, 0 failed, 0 skipped")
})

test_that("an error, a warning or an unfair skip is a failure", {
  run <- run_planted(local_project(dependencies = c(
    "test  r:listedOne  -  -", "test  r:declinedOne  -  -"
  ), c(
    "test_that('error', {stop('planted'); succeed()})",
    "test_that('warning', {warning('stray'); succeed()})",
    "test_that('empty', {})",
    "test_that('no rule', {skip('I would rather not')})",
    sprintf("test_that('%1$s', {skip_if_not_installed('%1$sOne')})",
            c("listed", "declined", "unlisted"))
  )), PBDPAPI_WITHOUT = "declinedOne")
  expect_closing(run, 1L, "0 passed, 5 failed, 2 skipped")
  expect_identical(
    sub(".*: ", "", grep("^FAILED", run$lines, value = TRUE)),
    c("error", "warning", "empty", "no rule", "listed")
  )
})

test_that("a missing or changed snapshot fails until it is updated", {
  project <- local_project(
    "test_that('text', {expect_snapshot(cat(Sys.getenv('SHOWN')))})"
  )
  status <- function(...) run_planted(project, ...)$status
  expect_identical(status(SHOWN = "old"), 1L)
  expect_false(dir.exists(file.path(project, "tests", "testthat", "_snaps")))
  expect_identical(status(SHOWN = "old", UPDATE_SNAPSHOTS = "yes"), 0L)
  expect_identical(status(SHOWN = "new"), 1L)
  expect_identical(status(SHOWN = "new", UPDATE_SNAPSHOTS = "yes"), 0L)
})

test_that("an R package that does not install is an error, unless declined", {
  project <- local_project(dependencies = "test  r:absentOne  -  -")
  index <- file.path(project, "src", "contrib")
  dir.create(index, recursive = TRUE)
  file.create(file.path(index, "PACKAGES"))
  profile <- withr::local_tempfile(lines = sprintf(
    "options(repos = c(CRAN = %s))", deparse(paste0("file://", project))
  ))
  install <- function(...) {
    run_in(project, "use_library $scratch; tools/install-dependencies test",
           R_PROFILE_USER = profile, ...)
  }
  run <- install()
  expect_identical(run$status, 1L)
  expect_match(run$lines, "install.packages.. failed", all = FALSE)
  expect_identical(install(PBDPAPI_WITHOUT = "absentOne")$status, 0L)
})

# What .ci/structure.R finds in a project of one layer with the given files.
structure_problems <- function(files) {
  check <- testthat::test_path("..", "..", ".ci", "structure.R")
  if (!file.exists(check)) testthat::skip("the built package has no tools/")
  project <- withr::local_tempdir()
  files <- c(files, list(
    "docs/architecture.md" = "| base | `R/*.R`, `src/base/*` | all |",
    "NAMESPACE" = "export(a)", "structure.R" = readLines(check)
  ))
  for (path in names(files)) {
    dir.create(file.path(project, dirname(path)), FALSE, recursive = TRUE)
    writeLines(files[[path]], file.path(project, path))
  }
  run <- run_command( # nolint: object_usage_linter.
    file.path(R.home("bin"), "Rscript"), "structure.R", wd = project
  )
  list(status = run$status, lines = strsplit(run$stdout, "\n")[[1L]])
}

test_that("files that use each other in a circle are refused", {
  skip_if_not_installed("codetools")
  files <- list(
    "R/a.R" = "a <- function() b()", "R/b.R" = "b <- function() d() + b()",
    "R/d.R" = "d <- function() 1", "R/e.R" = "e <- function() a() # e",
    "src/base/x.c" = c("#include \"base/x.h\"", "#include \"base/y.h\""),
    "src/base/y.c" = "#include \"base/y.h\"",
    "src/base/x.h" = "", "src/base/y.h" = ""
  )
  expect_identical(structure_problems(files),
                   list(status = 0L, lines = character()))
  files[c("R/d.R", "src/base/y.c")] <- c("d <- function() a()",
                                         "#include \"base/x.h\"")
  expect_identical(structure_problems(files), list(status = 1L, lines = paste(
    c("a.R, b.R, d.R", "src/base/x.[ch], src/base/y.[ch]"),
    "use each other in a circle"
  )))
})
