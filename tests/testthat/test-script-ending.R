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

test_that("the advice after an unloading names the user's call", {
  skip_without_simulation()
  code <- "pbdPAPI::papi.stat(unloadNamespace(\"pbdPAPI\"))"
  run <- run_command(rscript_path(), c("-e", paste0(
    "options(pbdPAPI.source = 'os');", code
  )))
  expect_match(run$stdout, paste0("papi.simulate(", code, ")"), fixed = TRUE)
})

test_that("a script that unloads the package is still explained", {
  file <- local_script("unloadNamespace('pbdPAPI')", "Sys.sleep(0.3)")
  run <- rpapi("explain", file)
  expect_identical(run$status, 0L)
  expect_match(run$stderr, "Sys.sleep(0.3)", fixed = TRUE)
})

living <- function(pids) {
  Filter(function(pid) {
    any(grepl("[)] [^Z]", read_lines(file.path("/proc", pid, "stat"))))
  }, pids)
}

# Ends `command` with a signal once its script has a background command, two
# forks and perhaps a socket worker, all busy. Gives the processes that live on.
survivors <- function(signal, command, worker = FALSE) {
  skip_if_not_installed("processx")
  told <- withr::local_tempdir()
  script <- withr::local_tempfile(fileext = ".R", lines = c(
    sprintf("setwd('%s'); file.create(as.character(Sys.getpid()))", told),
    "system('sleep 100 & touch $!')",
    "stay <- \\(i) { file.create(as.character(Sys.getpid())); Sys.sleep(100) }",
    if (worker) "cl <- parallel::makeCluster(1)",
    if (worker) "parallel:::sendCall(cl[[1]], stay, list(1))",
    "parallel::mclapply(1:2, stay, mc.cores = 2)"
  ))
  words <- command(script)
  parent <- processx::process$new(words[1L], words[-1L], env = c(
    "current", R_TESTS = "", R_LIBS = paste(.libPaths(), collapse = ":"),
    TMPDIR = withr::local_tempdir()
  ))
  wait_for <- function(done, seconds) {
    for (attempt in seq_len(20L * seconds)) if (!done()) Sys.sleep(0.05)
  }
  wait_for(function() length(dir(told)) == 4L + worker, 90)
  pids <- as.integer(dir(told))
  expect_length(living(pids), 4L + worker)
  parent$signal(signal)
  wait_for(function() length(living(pids)) == 0L, 10)
  left <- living(pids)
  tools::pskill(left, tools::SIGKILL)
  left
}

test_that("all that a script started ends with rpapi", {
  for (signal in c(tools::SIGTERM, tools::SIGHUP, tools::SIGKILL)) {
    expect_length(survivors(signal, function(script) {
      c(rpapi_path(), "stat", script)
    }, worker = signal == tools::SIGTERM), 0L)
  }
  expect_length(survivors(tools::SIGTERM, function(script) {
    c(rpapi_path(), "compare", script, script)
  }), 0L)
})

test_that("a script that exits leaves its background commands alone", {
  for (ending in c("", "stop()")) {
    told <- withr::local_tempfile()
    file <- local_script(
      sprintf("system('sleep 100 >/dev/null 2>&1 & echo $! > %s')", told),
      "parallel::mclapply(1:2, identity, mc.cores = 2)", ending
    )
    rpapi("stat", file)
    pid <- scan(told, quiet = TRUE)
    Sys.sleep(0.5)
    expect_length(living(pid), 1L)
    tools::pskill(living(pid), tools::SIGKILL)
  }
})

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
