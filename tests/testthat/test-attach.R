# Reading processes that are running.

test_that("an attached process is explained, with its workers and variables", {
  skip_unless_readable()
  target <- local_target(
    task_lines, "secret <- rep('a-private-value', 1e6)",
    "cl <- parallel::makeCluster(1L, master = '127.0.0.1')",
    "cat('ready\\n'); parallel::clusterCall(cl, task, 100)"
  )
  x <- expect_visible(papi.attach(target$get_pid(), 0.6))
  expect_identical(as.list(summary(x, "line")[1L, c("line", "text")]),
                   list(line = 3L, text = trimws(task_lines[3L])))
  expect_setequal(summary(x, "process")$role, c("main", "worker"))
  expect_identical(x$bytes, NA_real_)
  expect_note(x, "from_outside")
  expect_near(with(x$variables, bytes[name == "secret"]), 8e6, 200)

  dump <- rpapi("dump", target$get_pid())$stdout
  for (pattern in c("Process [0-9]+ waits for input",
                    "Worker [0-9]+ is running",
                    "target.R:3", "target.R:7",
                    "8 MB +secret +character +1,000,000")) {
    expect_match(dump, pattern)
  }
  expect_false(grepl("private", dump))
  expect_match(rpapi("top")$stdout, paste(target$get_pid(), ".*target.R"))
  expect_match(rpapi("top", "--duration", 0.5, target$get_pid())$stdout,
               "target.R:3.*worker")
})

test_that("no wait is cut short, and a killed watcher leaves nothing stopped", {
  skip_unless_readable()
  done <- withr::local_tempfile()
  target <- local_target(
    paste0("dyn.load(", deparse(native_library("native_c.c")), ")"),
    paste("done <-", deparse(done)), "cat('ready\\n')",
    "for (stage in 1:2) {",
    "  failed <- 0L",
    "  while (!file.exists(done))",
    "    failed <- failed + .Call('c_brief_waits', 200L)",
    "  cat(failed, '')",
    "  unlink(done)",
    "}"
  )
  pid <- target$get_pid()
  .Call(C_attach_open, c(sampler_settings("elapsed", NULL), all_threads = TRUE,
                         whole_stack = FALSE))
  .Call(C_attach_add, pid)
  expect_true(.Call(C_attach_watch, 1e5, 5e8)[["is_there"]])
  file.create(done)
  while (file.exists(done) && target$is_alive()) Sys.sleep(0.01)
  withr::local_seed(1L)
  for (delay in runif(10L, 0.01, 0.03)) {
    watcher <- parallel::mcparallel(.Call(C_attach_watch, 0, 1e10))
    Sys.sleep(delay)
    tools::pskill(watcher$pid, tools::SIGKILL)
    suppressWarnings(parallel::mccollect(watcher))
  }
  .Call(C_attach_close)
  file.create(done)
  target$wait(3e4)
  expect_identical(target$get_exit_status(), 0L)
  if (R.version$arch == "x86_64") {
    failed <- scan(text = target$read_output(), quiet = TRUE)
    expect_identical(failed[1L], 0)
    # A watcher that dies in the middle of a stop cannot mend its wait.
    expect_lte(failed[2L], 10)
  }
})

test_that("an idle server gets no finding, and cannot drive a terminal", {
  skip_unless_readable()
  skip_if_not_installed("later")
  target <- local_target(
    "assign('big\\033[2J', numeric(1e6)); later::run_now()",
    "`serve\\033[2J` <- function() later::run_now(100)",
    "cat('ready\\n'); `serve\\033[2J`()"
  )
  x <- papi.attach(target$get_pid(), 0.4)
  expect_identical(x$verdict, "nothing")
  shown <- c(rpapi("dump", target$get_pid())$stdout, capture.output(x))
  expect_match(shown[1L], "big \\[2J")
  expect_false(any(grepl("\033", shown, fixed = TRUE)))
})

test_that("another build of R is read without its secrets", {
  skip_unless_readable()
  target <- local_target(task_lines, "cat('ready\\n'); task(100)")
  x <- in_fresh_r(vars = list(pid = target$get_pid()), {
    assign("readable", FALSE, asNamespace("pbdPAPI")$remembered)
    papi.attach(pid, 0.4)
  })
  expect_identical(summary(x, "line")$line[1L], 3L)
  expect_identical(with(summary(x, "cause"), seconds[cause == "interpreter"]),
                   0)
  expect_note(x, "another_r")
})

test_that("a refusal names its cause", {
  skip_if_not_installed("processx")
  cause_for <- function(pid) {
    tryCatch(papi.attach(pid), error = function(e) e$cause)
  }
  other <- processx::process$new("sleep", "100")
  expect_identical(cause_for(other$get_pid()), "not_r")
  expect_identical(refusal_cause(other$get_pid(), "1")[1L], "yama")
  other$kill()
  expect_identical(cause_for(other$get_pid()), "gone")
  for (call in expression(papi.attach(), papi.attach("a"),
                          papi.attach(Sys.getpid()),
                          papi.attach(other$get_pid(), 0))) {
    expect_error(eval(call), class = "papi_error_argument")
  }
  for (words in list(c("dump", "x"), c("stat", "--pid", 2),
                     c("top", "--duration", 0),
                     c("stat", "--live", "a.R"))) {
    expect_identical(rpapi(words)$status, 2L)
  }
})
