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
  code <- "pbdPAPI::papi.stat(unloadNamespace(name))"
  run <- run_command(rscript_path(), c("-e", paste0(
    "options(pbdPAPI.source = 'os'); name <- 'pbdPAPI';", code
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

wait_for <- function(done, seconds) {
  for (attempt in seq_len(20L * seconds)) if (!done()) Sys.sleep(0.05)
}

# Lines of a script, each of which starts a process that leaves its id in a file
# of the same name. Those of `detached` are meant to outlive the script.
in_shell <- function(name, before = "") {
  sprintf("system(\"%s sh -c 'echo $$ > %s; exec sleep 100' &\")", before, name)
}
attached <- c(
  background = in_shell("background"),
  fork = "job <- parallel::mcparallel(stay('fork'))",
  socket = paste("cl <- parallel::makeCluster(1);",
                 "parallel:::sendCall(cl[[1]], stay, list('socket'))"),
  callr = paste("r <- callr::r_bg(\\(stay) { inner <- callr::r_bg(stay,",
                "list('nested')); stay('callr') }, list(stay))"),
  nested = "",
  bare = paste("p <- processx::process$new('/bin/sh', c('-c',",
               "'echo $$ > bare; exec /bin/sleep 100'), env = c(A = 'b'))")
)
detached <- c(
  setsid = in_shell("setsid", "setsid"), nohup = in_shell("nohup", "nohup"),
  timed = in_shell("timed", "nohup timeout 100"),
  of_fork = paste0("parallel::mcparallel(", in_shell("of_fork", "setsid"), ")"),
  of_job = paste(
    "writeLines(c('stay <-', deparse(stay), 'cl <- parallel::makeCluster(1)',",
    "'parallel::clusterCall(cl, stay, \"of_job\")'), 'job.R');",
    "system(paste('nohup', file.path(R.home('bin'), 'Rscript'), 'job.R &'))"
  )
)

# Ends `command` with a signal once its script has `started` those processes.
# Gives the names of the ones that live on.
survivors <- function(signal, command, started = attached[1:2], group = FALSE) {
  skip_if_not_installed("callr")
  told <- withr::local_tempdir()
  script <- withr::local_tempfile(fileext = ".R", lines = c(
    "stay <- \\(name) { write(Sys.getpid(), name); Sys.sleep(100) }",
    sprintf("setwd('%s')", told), started, "stay('script')"
  ))
  words <- command(script)
  parent <- processx::process$new(words[1L], words[-1L], env = c(
    "current", R_TESTS = "", R_LIBS = paste(.libPaths(), collapse = ":"),
    TMPDIR = withr::local_tempdir()
  ))
  files <- file.path(told, c(names(started), "script"))
  wait_for(function() isTRUE(all(file.size(files) > 0)), 90)
  pids <- vapply(stats::setNames(files, basename(files)), scan, 0, quiet = TRUE)
  withr::defer(tools::pskill(living(pids), tools::SIGKILL))
  expect_length(living(pids), length(files))
  system(paste0("kill -", signal, if (group) " -" else " ", parent$get_pid()))
  # Or until the guard has had its say, which it has when the last of them ends.
  wait_for(function() all(names(living(pids)) %in% names(detached)), 10)
  if (any(names(started) %in% names(detached))) Sys.sleep(1)
  as.character(names(living(pids)))
}

under_rpapi <- function(script) c(rpapi_path(), "stat", script)

test_that("all that a script started ends with rpapi", {
  expect_length(survivors(tools::SIGHUP, under_rpapi), 0L)
  expect_length(survivors(tools::SIGKILL, under_rpapi, attached[4:5], TRUE), 0L)
  expect_length(survivors(tools::SIGTERM, function(script) {
    c(rpapi_path(), "compare", script, script)
  }), 0L)
})

test_that("detached jobs outlive a script that is killed, and workers do not", {
  expect_identical(
    survivors(tools::SIGTERM, under_rpapi, c(attached, detached)),
    names(detached)
  )
  # Now every process ignores hangups.
  expect_identical(survivors(tools::SIGKILL, function(script) {
    c("nohup", under_rpapi(script))
  }, c(attached[-1L], detached)), names(detached))
  expect_identical(survivors(tools::SIGKILL, function(script) {
    c(rscript_path(), "-e", sprintf("pbdPAPI::papi.script('%s')", script))
  }, c(attached[1:2], detached[1:2])), names(detached)[1:2])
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
  expect_length(survivors(tools::SIGHUP, function(script) {
    c(rscript_path(), "-e", sprintf("pbdPAPI::papi.script('%s')", script))
  }), 0L)
})

test_that("a simulated script ends with rpapi", {
  skip_without_simulation()
  expect_length(survivors(tools::SIGTERM, function(script) {
    c(rpapi_path(), "stat", "--simulate", "-e", "instructions", script)
  }), 0L)
})

# Runs `lines` after a statement of 9,000 faults, with the shell's `limit`.
expect_result_after <- function(lines, status, limit = ":", command = "stat") {
  skip_if_not_installed("jsonlite")
  file <- local_script("touch_pages(9000L)", lines)
  saved <- withr::local_tempfile(fileext = ".json")
  run <- run_command("sh", c(
    "-c", paste(limit, '; exec "$@"'), "sh", rpapi_path(), command, "-o", saved,
    file
  ), c(OPENBLAS_NUM_THREADS = "1", TMPDIR = withr::local_tempdir()))
  expect_identical(run$status, status)
  result <- papi.load(saved)
  if (command == "explain") {
    expect_s3_class(result, "papi_explanation")
  } else {
    # R may have no memory left to tell a handler of the error.
    expect_match(run$stderr, paste0(": (ended|exit status ", status, ")"))
    expect_near(faults_of(result$statements)$count[2L], 9000, 500)
  }
  invisible(run)
}

test_that("a script that runs out of memory has its result and its status", {
  grow <- "l <- list(); repeat l[[length(l) + 1]] <- numeric(1e4) + 1"
  cells <- "l <- NULL; repeat l <- pairlist(numeric(100), l)"
  within <- sprintf("(function() { %s })()", cells)
  for (command in c("stat", "explain", "profile")) {
    expect_result_after(grow, 1L, "export R_MAX_VSIZE=100M", command)
    expect_result_after(within, 1L, "ulimit -v 600000", command)
  }
  expect_result_after(c("l <- list(); try(repeat l <- c(l, list(raw(2e6))))",
                        "quit(status = 7)"), 7L, "ulimit -v 600000")
  expect_result_after(c("x <- mem.maxNSize(1e6)", cells), 1L)
  expect_result_after(sprintf("local({%s}, .AutoloadEnv)", grow), 1L,
                      "ulimit -v 600000")
})

test_that("a sort that runs out of memory leads to no crash", {
  skip_if_not_installed("jsonlite")
  # There is room for the vector and its order, but not for the work.
  setup <- "x <- runif(3e7)"
  limited <- function(...) {
    run_command("sh", c("-c", 'ulimit -v 800000; exec "$@"', "sh", ...),
                c(OPENBLAS_NUM_THREADS = "1", LANGUAGE = "en"))
  }
  saved <- withr::local_tempfile(fileext = ".json")
  file <- withr::local_tempfile(lines = c(setup, "order(x)", "never()"))
  run <- limited(rpapi_path(), "profile", "-o", saved, file)
  expect_match(run$stderr, "working memory")
  expect_identical(run$status, 1L)
  expect_identical(unique(papi.load(saved)$statements$line), 1:2)

  writeLines(con = file, c(
    "library(pbdPAPI); earlier <- papi.explain(1)", setup,
    "try(papi.explain(order(x)))", "cat(class(try(papi.last.explanation())))"
  ))
  run <- limited(rscript_path(), file)
  expect_match(run$stderr, "working memory")
  expect_identical(run$stdout, "try-error")
})

test_that("a signal to the whole process group reaches a script once", {
  skip_if_not_installed("processx")
  file <- withr::local_tempfile(lines = c(
    "for (turn in 1:8) tryCatch({",
    "  cat('ready\\n'); repeat runif(100)",
    "}, interrupt = function(condition) Sys.sleep(0.25))"
  ))
  job <- processx::process$new(
    rpapi_path(), c("stat", file), stdout = "|",
    env = c("current", R_TESTS = "",
            R_LIBS = paste(.libPaths(), collapse = ":"))
  )
  withr::defer(job$kill_tree())
  # processx makes it the leader of a group. The last goes to rpapi alone.
  for (target in paste0(c(rep("-", 7L), ""), job$get_pid())) {
    job$poll_io(6e4)
    if (!nzchar(job$read_output())) break
    system(paste("kill -s INT --", target))
  }
  job$wait(2e4)
  expect_identical(job$get_exit_status(), 0L)
})

test_that("the file of R_TESTS runs in a script and in the R that it starts", {
  startup <- withr::local_tempfile(lines = "started <- 'yes'")
  file <- withr::local_tempfile(lines = c(
    "cat(started, '')",
    "system(paste0(R.home('bin'), '/Rscript -e \"cat(started)\"'))"
  ))
  for (command in c("stat", "explain")) {
    run <- run_command("env", c(paste0("R_TESTS=", startup), rpapi_path(),
                                command, file))
    expect_identical(run$stdout, "yes yes")
  }
})

test_that("counting a script takes little address space", {
  file <- withr::local_tempfile(
    lines = "cat(scan('/proc/self/statm', n = 1L, quiet = TRUE))"
  )
  limited <- function(..., env = character()) {
    run_command("sh", c("-c", 'ulimit -v 4000000; exec "$@"', "sh", ...), env)
  }
  pages <- as.numeric(c(limited(rpapi_path(), "stat", file)$stdout,
                        limited(rscript_path(), file)$stdout))
  page <- as.numeric(system("getconf PAGESIZE", intern = TRUE))
  expect_lt((pages[1L] - pages[2L]) * page, 5e7)

  profile <- withr::local_tempfile(lines = "cat('mine ')")
  environ <- withr::local_tempfile(lines = paste0("R_PROFILE_USER=", profile))
  for (env in list(c(R_PROFILE_USER = profile), c(R_ENVIRON_USER = environ))) {
    run <- limited(rpapi_path(), "stat", file, env = env)
    expect_match(paste(run$stdout, run$stderr), "^mine .*exit status 0")
  }
})

test_that("what a script uses up or removes does not cost it its result", {
  litter <- c(
    "for (i in 1:19) sink(tempfile()); sink(file(tempfile(), 'w'), type = 'm')",
    "dir.create(d <- tempfile()); setwd(d); unlink(tempdir(), TRUE)",
    "l <- list(); try(repeat l <- c(l, list(file('/dev/null', 'w'))))"
  )
  for (command in c("stat", "explain", "profile")) {
    expect_result_after(c(litter, "quit(status = 3)"), 3L, command = command)
  }
  expect_result_after(c("limit_descriptors(60L)", litter), 0L)
  expect_result_after("gctorture(TRUE)", 0L)
  expect_result_after(c("options(expressions = 25)",
                        "setSessionTimeLimit(elapsed = 0.1)", "repeat {}"), 1L)
  run <- papi.script(local_script(litter, "stop()"), stdout = FALSE)
  expect_identical(c(run$status, max(run$statements$line)), c(1L, 5L))
})

test_that("strict options raise nothing, and change no result", {
  strict <- paste(
    "options(check.bounds = TRUE, warn = 2, warnPartialMatchArgs = TRUE,",
    "warnPartialMatchAttr = TRUE, warnPartialMatchDollar = TRUE, OutDec = ',',",
    "scipen = -9, digits = 1)"
  )
  profile <- withr::local_tempfile(lines = "options(OutDec = ',', digits = 1)")
  for (command in c("stat", "explain", "profile")) {
    run <- expect_result_after(
      c(strict, rep("1.5", 70L), "getOption('warn')"), 0L,
      paste0("export R_PROFILE_USER=", profile), command
    )
    expect_match(run$stdout, "\\[1\\] 2(e.00)?\n$")
    expect_false(grepl("Error|Warning|e\\+0", run$stderr))
  }
})
