test_that("a result that cannot be saved fails the command", {
  for (case in list(list("1", 2L), list("quit(status = 5)", 5L))) {
    folder <- withr::local_tempdir()
    file <- local_script(sprintf("unlink('%s', TRUE)", folder), case[[1L]])
    run <- rpapi("stat", "-o", file.path(folder, "x.csv"), file)
    expect_identical(run$status, case[[2L]])
    expect_match(run$stderr, "(?s)page-faults.*rpapi: Cannot write",
                 ignore.case = TRUE, perl = TRUE)
  }
})

test_that("a reader that stops reading is no failure", {
  file <- withr::local_tempfile(fileext = ".csv")
  run <- run_command("sh", c("-c", '{ "$0" list -o "$1" .; echo $? >&2; } | :',
                             rpapi_path(), file))
  expect_identical(run$stderr, "0\n")
  expect_true(file.exists(file))
})

test_that("a script may unload the package, and load it again", {
  file <- local_script(
    "library(pbdPAPI)", "papi.region('a', touch_pages(3000L))",
    "detach('package:pbdPAPI', unload = TRUE)", "invisible(gc())",
    "pbdPAPI::papi.region('b', touch_pages(5000L))",
    "unloadNamespace('pbdPAPI')", "touch_pages(9000L)"
  )
  for (profile in list(FALSE, "page-faults")) {
    run <- papi.script(file, profile = profile, stdout = FALSE)
    expect_identical(run$status, 0L)
    rows <- faults_of(run$statements)
    expect_near(rows$count[rows$line == 8L], 9000, 500)
    expect_near(faults_of(run$regions)$total, c(3000, 5000), 500)
  }
  expect_match(rpapi("stat", file)$stderr, "exit status 0")
})

# Ends `command` with a signal once its script and a child of that script run.
# Gives those of the two that live on.
survivors <- function(signal, command) {
  skip_if_not_installed("processx")
  told <- withr::local_tempfile()
  script <- withr::local_tempfile(fileext = ".R", lines = sprintf(
    "system('echo $PPID $$ > %1$s.new; mv %1$s.new %1$s; exec sleep 60')", told
  ))
  words <- command(script)
  parent <- processx::process$new(words[1L], words[-1L], env = c(
    "current", R_TESTS = "", R_LIBS = paste(.libPaths(), collapse = ":"),
    TMPDIR = withr::local_tempdir()
  ))
  wait_for <- function(done, seconds) {
    for (attempt in seq_len(20L * seconds)) if (!done()) Sys.sleep(0.05)
  }
  wait_for(function() file.exists(told), 90)
  pids <- scan(told, quiet = TRUE)
  living <- function() {
    Filter(function(pid) {
      any(grepl("[)] [^Z]", read_lines(file.path("/proc", pid, "stat"))))
    }, pids)
  }
  expect_length(living(), 2L)
  parent$signal(signal)
  wait_for(function() length(living()) == 0L, 10)
  left <- living()
  tools::pskill(left, tools::SIGKILL)
  left
}

test_that("a script ends with the R that started it", {
  for (signal in c(tools::SIGHUP, tools::SIGKILL)) {
    expect_length(survivors(signal, function(script) {
      c(rscript_path(), "-e", sprintf("pbdPAPI::papi.script('%s')", script))
    }), 0L)
  }
})

test_that("a simulated script ends with rpapi", {
  skip_without_simulation()
  expect_length(survivors(tools::SIGTERM, function(script) {
    c(rpapi_path(), "stat", "--simulate", "-e", "instructions", script)
  }), 0L)
})
