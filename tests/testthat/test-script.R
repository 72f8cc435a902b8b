quiet_script <- function(...) papi.script(..., stdout = FALSE, stderr = FALSE)

test_that("a script is counted in all, by statement and by region", {
  file <- local_script(
    "touch_pages(10000L)", "# a comment",
    "touch_in_new_thread(", "  20000L)",
    "x <- numeric(5e6); x[1] <- 1",
    "pbdPAPI::papi.region('phase', touch_pages(5000L))"
  )
  run <- quiet_script(file)
  expect_identical(run$status, 0L)
  rows <- faults_of(run$statements)
  expect_equal(rows$line, c(1, 2, 4, 6, 6, 7))
  expect_equal(rows$code[3L], "touch_in_new_thread( ...")
  expect_near(rows$count[c(2L, 3L, 5L)], c(10000, 20000, 0), 200)
  expect_near(faults_of(run$regions)$total, 5000, 50)
  expect_near(run$total[["page-faults"]], sum(rows$count), 1000)
  expect_setequal(as.data.frame(run)$part, c("total", "statement", "region"))
  printed <- capture.output(print(run))
  expect_match(printed, "^ +2 +touch_pages.* 10,0[0-9]{2}$", all = FALSE)
  expect_lte(max(nchar(printed)), 80L)
  skip_if_not_installed("jsonlite")
  saved <- papi.save(run, withr::local_tempfile(fileext = ".json"))
  expect_identical(papi.load(saved), run)
})

test_that("a script cannot tell rpapi from Rscript", {
  file <- local_script(
    name = "it's a $cript \"\u00e9\".R",
    "commandArgs()", "invisible(2)", "sys.nframe()", "search()", "ls()",
    "getOption('mine')", "compiler::enableJIT(-1)", "exists('.Random.seed')",
    "Sys.getenv('R_PROFILE_USER')", "grep('RPAPI', names(Sys.getenv()))",
    "warning('careful')", "quit(status = 3)", "1"
  )
  profile <- withr::local_tempfile(lines = "options(mine = 7)")
  environ <- withr::local_tempfile(lines = paste0("R_PROFILE_USER=", profile))
  args <- c("a b", "$HOME", "'\"", "\u00fc", "", "--help", "-o", "*")
  env <- c(R_ENVIRON_USER = environ)
  plain <- run_command(rscript_path(), c(file, args), env)
  counted <- rpapi("stat", file, args, env = env)
  expect_match(plain$stdout, "[1] 7", fixed = TRUE)
  expect_identical(counted$stdout, plain$stdout)
  expect_identical(counted$status, 3L)
  expect_true(startsWith(counted$stderr, plain$stderr))
  expect_match(counted$stderr, "exit status 3, at line 13")

  output <- withr::local_tempfile()
  withr::local_envvar(env)
  run <- papi.script(file, args, stdout = output, stderr = FALSE)
  expect_identical(readLines(output), strsplit(plain$stdout, "\n")[[1L]])
  expect_identical(run$status, 3L)
})

test_that("a script that fails still gives its counts", {
  run <- quiet_script(local_script("{touch_pages(9000L); stop('no')}", "1"))
  expect_identical(run$status, 1L)
  expect_equal(faults_of(run$statements)$finished, c(TRUE, FALSE))
  expect_near(faults_of(run$statements)$count[2L], 9000, 500)

  run <- quiet_script(local_script("touch_pages(9000L)", "1 +* 2"))
  expect_identical(run$status, 1L)
  expect_near(faults_of(run$statements)$count[2L], 9000, 90)

  run <- quiet_script(local_script("options(error = expression(NULL))",
                                   "stop()", "touch_pages(9000L)"))
  expect_equal(faults_of(run$statements)$line, 1:4)

  run <- quiet_script(local_script("tools::pskill(Sys.getpid(), 9L)"))
  expect_identical(run$status, 128L + 9L)
  expect_note(run, "script_killed")
  expect_identical(faults_of(run$statements)$finished, c(TRUE, FALSE))
})

test_that("a byte-order mark and CRLF change nothing", {
  file <- local_script("touch_pages(9000L)", "sys.nframe()", "invisible(1)",
                       "nchar('a", "b')")
  text <- charToRaw(paste0(readLines(file), "\r\n", collapse = ""))
  for (mark in list(raw(), as.raw(c(0xef, 0xbb, 0xbf)))) {
    writeBin(c(mark, text), file)
    table <- withr::local_tempfile(fileext = ".csv")
    run <- rpapi("stat", "-e", "page-faults", "-o", table, file)
    expect_identical(run$stdout, "NULL\n[1] 0\n[1] 3\n")
    rows <- papi.load(table)
    expect_near(rows$count[rows$line %in% 2], 9000, 90)
  }
})

test_that("regions and measurements in a script work with few counters", {
  withr::local_envvar(papi_standin(counters = 4L))
  opened <- "length(list.files('/proc/self/fd'))"
  run <- quiet_script(local_script(
    paste("before <-", opened),
    "pbdPAPI::papi.region('a', {",
    paste0("  stopifnot(", opened, " == before)"), "  touch_pages(5000L)", "})"
  ))
  expect_identical(run$status, 0L)
  expect_near(run$regions$total[run$regions$event == "PAPI_TOT_INS"], 5000, 50)

  sourced <- local_script(
    "x <- pbdPAPI::system.event(touch_pages(5000L), 'PAPI_TOT_INS')",
    "stopifnot(abs(x[[1]] - 5000) < 50)"
  )
  run <- quiet_script(local_script(sprintf("source('%s')", sourced)))
  expect_identical(run$status, 0L)
  expect_false(any(startsWith(as.data.frame(run)$event, "PAPI_")))
  expect_note(run, "counters_spared", "FALSE")
})

test_that("scaled readings are scaled back before they are subtracted", {
  scaled <- function(count, share) {
    list(count = count, trouble = list(kind = "scaled", share = share))
  }
  counts <- reading_differences(
    list(0, 100, scaled(400, 0.5), scaled(800, 0.25)),
    new_counts("e", NA, "perf")
  )
  expect_equal(counts$count, c(100, 200, NA))
  expect_equal(counts$method, c("counted", "scaled", NA))
})

test_that("a profile finds the guilty lines of a script", {
  file <- local_script(
    "both <- function() {", "  touch_pages(60000L)", "  touch_pages(20000L)",
    "}", "both()", "commandArgs(TRUE)", "quit(status = 5)"
  )
  run <- quiet_script(file, profile = "page-faults")
  expect_identical(run$status, 5L)
  expect_note(run, "includes_profiling")
  lines <- summary(run$profile, "line")
  expect_near(lines$total[match(paste0("script.R:", c(3, 4, 6)), lines$name)],
              c(60000, 20000, 80000), 1600)
  csv <- withr::local_tempfile(fileext = ".csv")
  run <- rpapi("profile", "-e", "page-faults", "-o", csv, file, "a b")
  saved <- papi.load(csv)
  expect_near(sum(saved$count[saved$part == "profile"]), 80000, 1600)
  expect_identical(run[c("status", "stdout")],
                   list(status = 5L, stdout = "NULL\n[1] \"a b\"\n"))
  expect_match(run$stderr, "% +workloads.R:[0-9]+ .*[.]Call\\(routine, n\\)")
})

test_that("a script does not pay for collecting the garbage of the set-up", {
  # A collection leaves a fifth of the cells free, which is more than these.
  file <- withr::local_tempfile(lines = c(
    "sink(stdout(), type = 'message')", "x <- gcinfo(TRUE)",
    "x <- as.list(seq_len(1e5))",
    "x <- gcinfo(FALSE)", "sink(type = 'message')", "cat('no collection')"
  ))
  expect_identical(rpapi("stat", file)$stdout, "no collection")
})

test_that("a script can be simulated", {
  skip_without_simulation()
  skip_without_kernels()
  # The kernel is written in assembly, with two instructions in each round.
  file <- withr::local_tempfile(lines = c(
    "kernel <- pbdPAPI:::C_workload_run",
    sprintf("x <- .Call(kernel, 'instructions', %d, raw(), 64L)",
            c(1L, 2000000L, 5000000L)),
    "quit(status = 4)"
  ))
  run <- rpapi("stat", "--simulate", "-e", "PAPI_TOT_INS", "-o",
               table <- withr::local_tempfile(fileext = ".csv"), file)
  expect_identical(run$status, 4L)
  rows <- papi.load(table)
  expect_equal(unique(rows$source), "simulated")
  counts <- rows$count[match(3:4, rows$line)]
  # Passing from one statement to the next takes some 85,000.
  expect_near(counts, c(4e6, 1e7), 1.5e5)
  expect_near(diff(counts), 6e6, 2e4)
})

test_that("two scripts are compared by the text of their statements", {
  work <- c("touch_pages(9000L)", "touch_pages(3000L)")
  run <- function(...) {
    quiet_script(local_script(...), events = "page-faults", source = "all")
  }
  changes <- papi.compare(run(work), run("invisible(1)", work))
  expect_near(changes$change[match(work, changes$code)], 0, 0.02)
  expect_identical(changes$change[changes$code %in% "invisible(1)"], NA_real_)
  printed <- capture.output(changes)
  expect_match(printed, "^touch_pages.9000L. +9,0.. +9,0..", all = FALSE)
  expect_lte(max(nchar(printed)), 80L)
})

test_that("a result holds only the code that cost something", {
  skip_if_not_installed("jsonlite")
  file <- local_script("key <- 'secret'", "Sys.setenv(KEY = 'secret')",
                       "touch_pages(9000L)")
  folder <- withr::local_tempdir()
  text_of <- function(name, ...) {
    rpapi("stat", "-e", "page-faults", "-o", file.path(folder, name), ..., file)
    saved <- dir(folder, full.names = TRUE, recursive = TRUE)
    on.exit(unlink(saved))
    paste(readLines(saved), collapse = "")
  }
  for (text in list(text_of("a.csv"), text_of("ranks/"),
                    text_of("a.json", "-r", "2"))) {
    expect_match(text, "touch_pages(9000L)", fixed = TRUE)
    expect_false(grepl("secret|key <-|Sys.setenv", text))
  }
  expect_match(text_of("a.csv", "--source=all"), "key <- 'secret'")
  expect_match(text_of("a.csv", "-r2", "--source", "all"), "key <- 'secret'")
  expect_error(papi.script(file, source = "some"),
               class = "papi_error_argument")
  expect_identical(rpapi("stat", "--source=some", file)$status, 2L)
})

test_that("a stub tells nothing of a string or a constant", {
  stubs <- code_stubs(c("f('a', 1)", "f(\"b\\\"c\", 1)", "f('a', 2)",
                        "pin <- 1234", "pin = 9999"))
  expect_identical(match(stubs, stubs), c(1L, 1L, 3L, 4L, 4L))
})

test_that("a statement is paired although only one side has its code", {
  statements <- function(...) {
    count <- c(...)
    cbind(part = "statement", with_costly_code(cbind(
      statement = seq_along(count), code = names(count),
      new_counts(rep("perf::PAGE-FAULTS", length(count)), unname(count), "os")
    )))
  }
  before <- statements(`read("a")` = 9000, `read("b")` = 1, `read("c")` = 2,
                       `fit(x)` = 5000, `k <- "s"` = 3)
  after <- statements(`new()` = 4, `read("a")` = 5, `read("b")` = 6,
                      `read("c")` = 7000, `fit(x)` = 8, `k <- "s"` = 4000)
  changes <- papi.compare(before, after)
  at <- match(c('read("a")', 'read("c")', "fit(x)"), changes$code)
  expect_identical(c(changes$before[at], changes$after[at]),
                   c(9000, 2, 5000, 5, 7000, 8))
  expect_identical(sort(changes$difference[-at], na.last = TRUE),
                   c(5, 3997, NA))

  ranks <- new_ranks(Map(rank_part, list(
    statements(`a()` = 9000, `b()` = 1), statements(`a()` = 3, `b()` = 1000)
  ), 0:1))
  expect_identical(as.list(summary(ranks))[c("code", "max")],
                   list(code = c("a()", "b()"), max = c(9000, 1000)),
                   ignore_attr = TRUE)
})

test_that("an event that needs simulation names the script's way to it", {
  skip_without_simulation()
  withr::local_envvar(no_pmu())
  file <- local_script("1")
  expect_error(papi.script(file, events = "instructions"),
               "use rpapi --simulate", class = "papi_error_unavailable")
  expect_printed(quiet_script(file), "use rpapi --simulate")
})

test_that("bad requests are refused before the script runs", {
  file <- local_script("cat('ran')")
  expect_error(papi.script(tempdir()), class = "papi_error_file")
  expect_error(papi.script(file, NA), class = "papi_error_argument")
  expect_error(papi.script(file, events = "nonsense"),
               class = "papi_error_unknown_event")
  for (args in list(
    character(), "frobnicate", "stat", c("stat", "-e"), c("stat", "-x", file),
    c("stat", "missing.R"), c("stat", "-e", "nonsense", file),
    c("stat", "-o", file.path(file, "x.json"), file)
  )) {
    run <- rpapi(args)
    expect_identical(run[c("status", "stdout")], list(status = 2L, stdout = ""))
    expect_match(run$stderr, "^rpapi: ")
  }
})

test_that("the other commands work, also through a link", {
  link <- withr::local_tempfile()
  file.symlink(rpapi_path(), link)
  expect_match(rpapi("--help")$stdout, "^Usage: rpapi stat")
  expect_match(run_command(link, c("list", "page-faults"))$stdout,
               "perf::PAGE-FAULTS +(papi|perf|os)")
  expect_match(rpapi("diagnose")$stdout, "perf::TASK-CLOCK +yes")
  run <- rpapi("validate", "-e", "page-faults")
  expect_match(run$stdout, "PAGE-FAULTS.*1,000")
  expect_identical(run$status == 1L, grepl(" 1 fail", run$stdout))
})
