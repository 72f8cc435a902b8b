# A script that dies still gives what was recorded.

killed_script <- function(ending, env = parent.frame()) {
  local_script(
    paste0("dyn.load(", deparse(native_library("native_c.c")), ")"),
    "touch_pages(5000L)", "Sys.sleep(0.3)",
    paste("finish <- function()", ending),
    "finish()", env = env
  )
}

# Code that signals the process whose id is the script's argument.
signalling <- function(signal, after = 0) {
  paste0("{Sys.sleep(", after, "); tools::pskill(commandArgs(TRUE), ", signal,
         "); Sys.sleep(60)}")
}

test_that("each way to die is told, with its call, and the status is passed on",
          {
  endings <- list(
    list(".Call('c_end', 1L)", -11L, "SIGSEGV.*in .Call.*script.R:5"),
    list(".Call('c_end', 2L)", 7L, "status 7.*in .Call.*script.R:5"),
    list(".Call('c_end', 3L)", -6L, "SIGABRT.*in .Call.*script.R:5"),
    list("tools::pskill(Sys.getpid(), 9L)", -9L, "SIGKILL.*script.R:[56]")
  )
  file <- withr::local_tempfile(fileext = ".json")
  for (ending in endings) {
    run <- rpapi("explain", "-o", file, killed_script(ending[[1L]]))
    expect_identical(run$status, ending[[2L]])
    x <- papi.load(file)
    expect_match(with(papi.notes(x), text[code == "script_killed"]),
                 ending[[3L]])
    expect_gt(with(summary(x, "call"), seconds[name == "Sys.sleep"]), 0.1)
    expect_match(run$stderr, "Sys.sleep[(]0.3[)]")
    expect_false(file.exists(paste0(file, ".recording")))
  }
})

test_that("timeout and a CPU limit leave the finished statements", {
  script <- killed_script("repeat spin(0.1)")
  file <- withr::local_tempfile(fileext = ".json")
  command <- paste(shQuote(c(rpapi_path(), "stat", "-o", file, script)),
                   collapse = " ")
  run <- run_command("sh", c("-c", paste("ulimit -S -t 2; exec", command)))
  expect_identical(run$status, -24L)
  x <- papi.load(file)
  expect_identical(x$status, 152L)
  faults <- faults_of(x$statements)
  expect_near(faults$count[3L], 5000, 50)
  expect_identical(faults$finished, rep(c(TRUE, FALSE), c(5L, 1L)))
  expect_identical(faults$code[6L], "finish()")

  script <- killed_script(signalling(15L))
  run <- run_command("sh",
                     c("-c", "exec timeout 60 \"$@\" $$", "sh", rpapi_path(),
                       "profile", "-e", "elapsed", script))
  expect_match(run$stderr, "killed by SIGTERM")
  expect_match(run$stderr, "script.R:4 +Sys.sleep")
})

test_that("if rpapi is killed too, its recording is read, however it was cut", {
  script <- killed_script(signalling(9L, after = 0.5))
  file <- withr::local_tempfile(fileext = ".json")
  run_command("sh", c("-c", "exec \"$@\" $$", "sh", rpapi_path(), "explain",
                      "-o", file,
                      script))
  recording <- paste0(file, ".recording")
  withr::defer(unlink(recording))
  expect_identical(format(file.mode(recording)), "600")
  whole <- papi.load(recording)
  expect_gt(with(summary(whole, "line"), seconds[line %in% 5L]), 0.3)
  expect_note(whole, "script_killed")

  bytes <- readBin(recording, "raw", file.size(recording))
  withr::local_seed(1L)
  seconds_of <- function(bytes) {
    writeBin(bytes, recording)
    tryCatch(capture.output(x <- print(papi.load(recording))),
             papi_error_file = function(error) x <<- list(seconds = -1))
    x$seconds
  }
  x <- NULL
  cuts <- sort(c(1:2 * 20L, sample(length(bytes), 25L)))
  seconds <- vapply(cuts, function(n) seconds_of(bytes[seq_len(n)]), 0)
  # Up to its first sample, it is refused.
  expect_false(is.unsorted(c(seconds >= 0)))
  expect_true(all(seconds[cuts > 20000L] >= 0) && all(seconds <= whole$seconds))
  expect_gt(seconds[length(cuts)], 0)
  # A worker that is killed may leave half a record amid the others.
  half <- utils::tail(grepRaw(bytes[1:3], bytes, fixed = TRUE, all = TRUE),
                      20L)[1L]
  expect_identical(seconds_of(append(bytes, bytes[half + 0:20], half - 1L)),
                   whole$seconds)
})

test_that("a recording of an earlier run still opens", {
  x <- papi.load(test_path("fixtures", "killed.json.recording"))
  expect_identical(summary(x, "function")$name[1L], "Sys.sleep")
  expect_near(x$seconds, 0.5, 0.15)
})

test_that("--live shows the job while it runs, and then the report", {
  script <- local_script(
    "for (i in 1:600) if (!file.exists(commandArgs(TRUE))) Sys.sleep(0.1)"
  )
  done <- withr::local_tempfile()
  run <- run_command(rpapi_path(), c("explain", "--live", script, done),
                     stderr_callback = function(...) file.create(done))
  expect_match(run$stderr,
               "script.R after .*sleep[(]0.1[)].*\nTime: .*sleep[(]0.1[)]")
  expect_identical(run$status, 0L)
})
