test_that("a profiled or explained script runs as under Rscript", {
  file <- local_script(
    "1 + 1", ".Last.value", "x <- scan(stdin(), quiet = TRUE)", "1 2", "3", "",
    "x; commandArgs()", "warning('early'); message('later')", "sys.nframe()",
    "options(error = expression(cat('on\\n')))", "stop('first')", "log(-1)",
    "options(error = NULL)", "f <- function() sys.calls(); length(f())",
    "1 +* 2", "'never'"
  )
  plain <- run_command(rscript_path(), c(file, "a"))
  expect_match(plain$stdout, "[1] 2\n[1] 1 2 3", fixed = TRUE)
  for (command in c("profile", "explain")) {
    run <- rpapi(command, file, "a")
    expect_identical(run[c("status", "stdout")], plain[c("status", "stdout")])
    expect_identical(substr(run$stderr, 1L, nchar(plain$stderr)), plain$stderr)
    expect_match(run$stderr, "exit status 1, at line 16")
  }
})

test_that("an empty script has a result, and a pipe is refused", {
  file <- withr::local_tempfile(fileext = ".R", lines = character())
  for (command in c("profile", "explain", "memory")) {
    expect_identical(rpapi(command, file)$status, 0L)
  }
  piped <- run_command("sh", c("-c", "echo 1 | \"$0\" explain /dev/stdin",
                               rpapi_path()))
  expect_identical(piped$status, 2L)
  expect_match(piped$stderr, "it is a pipe")
})

test_that("a script's bytes are its own, and none of its report's", {
  saved <- withr::local_tempfile(fileext = ".json")
  file <- withr::local_tempfile(fileext = ".R", lines = "x <- numeric(1e5)")
  rpapi("explain", "-o", saved, file)
  expect_near(papi.load(saved)$bytes, 8e5, 4e4)
})

test_that("lines are right in blocks, after data and in sourced files", {
  helper <- withr::local_tempfile(fileext = ".R", lines = c(
    "helper <- function() {", "  touch_pages(10000L)", "}"
  ))
  file <- local_script(
    "x <- readLines(stdin(), 2L)", "it's", "{", "",
    "a <- 1; fs <- list(function(n = 2) {", "  touch_pages(20000L)", "})",
    "for (i in 1:2) {", "  # twice", "  touch_pages(15000L)", "}",
    "touch_pages(40000L)", sprintf("source('%s')", helper),
    "if (TRUE) {", "  fs[[1]]()", "  helper()", "  stop()", "}"
  )
  run <- papi.script(file, profile = "page-faults", stdout = FALSE,
                     stderr = FALSE)
  expect_false(any(c("script_run", "place_steps", "statement_ended") %in%
                     run$profile$frames$name))
  lines <- summary(run$profile, "line")
  expect_near(lines$total[lines$file %in% helper], 10000, 2500)
  lines <- lines[lines$file %in% file, ]
  top <- lines[match(c(13, 11, 7), lines$line), ]
  expect_equal(top$text, sprintf("touch_pages(%d000L)", c(40L, 15L, 20L)))
  expect_near(top$total, c(40000, 30000, 20000), 2500)
  expect_near(lines$total[match(16:17, lines$line)], c(20000, 10000), 2500)
  expect_identical(plotted_text(plot(run)), plotted_text(plot(run$profile)))
  expect_match(plotted_text(plot(run, "page-faults")), "13: touch", all = FALSE)
})

test_that("a script's profile takes elapsed time, native frames and threads", {
  skip_if_not_installed("jsonlite")
  file <- local_script("Sys.sleep(0.4)", "spin(0.2)")
  saved <- withr::local_tempfile(fileext = ".json")
  rpapi("profile", "-e", "elapsed", "-o", saved, file)
  lines <- summary(papi.load(saved)$profile, "line")
  expect_gt(lines$self[lines$name == "script.R:2"], 0.38e9)

  file <- local_script("touch_in_new_thread(40000L)")
  run <- papi.script(file, profile = "page-faults", threads = "all",
                     stdout = FALSE)
  expect_near(run$profile$total, 42000, 3000)
  if (!can_name_addresses()) skip("no libdw")
  run <- rpapi("profile", "--native", "--threads", "-o", saved,
               local_script("spin(0.3)"))
  expect_true("native" %in% papi.load(saved)$profile$frames$kind)
  expect_identical(rpapi("stat", "--native", file)$status, 2L)
})

test_that("rpapi explain names line and cause, however the script ends", {
  skip_if_not_installed("jsonlite")
  saved <- withr::local_tempfile(fileext = ".json")
  endings <- c("stop('no')" = 1L, "quit(status = 6)" = 6L, "NULL" = 0L,
               "{ tools::pskill(Sys.getpid(), 2L); Sys.sleep(9) }" = 1L)
  for (ending in names(endings)) {
    file <- local_script("x <- numeric(5e6)", "for (i in 1:2) {",
                         "  Sys.sleep(0.2)", "}", ending)
    unlink(saved)
    run <- rpapi("explain", "-o", saved, file)
    expect_identical(run$status, endings[[ending]])
    expect_match(run$stderr, "Sys.sleep(0.2)", fixed = TRUE)
    x <- papi.load(saved)
    expect_s3_class(x, "papi_explanation")
    lines <- summary(x, "line")
    lines <- lines[lines$file %in% file, ]
    expect_identical(lines$cause[lines$line %in% 4L], "waiting")
    expect_gt(lines$waiting[lines$line %in% 4L], 0.3)
    expect_near(lines$bytes[lines$line %in% 2L], 4e7, 1e6)
    expect_identical("script_failed" %in% codes_of(x), run$status != 0L)
  }
})

test_that("explanations are saved as tables and pages, and are compared", {
  for (package in c("htmltools", "jsonlite", "profvis")) {
    skip_if_not_installed(package)
  }
  folder <- withr::local_tempdir()
  explain <- function(name, ...) {
    run <- rpapi("explain", "-o", file.path(folder, name), local_script(...))
    expect_identical(run$status, 0L)
    file.path(folder, name)
  }
  code <- "x <- numeric(5e6)"
  expect_true(code %in% papi.load(explain("x.csv", code))$text)
  expect_match(readLines(explain("x.html", code)), "numeric(5e6)", fixed = TRUE,
               all = FALSE)
  changes <- papi.compare(explain("a.json", "Sys.sleep(0.4)", code),
                          explain("b.json", code))
  waiting <- changes[changes$cause %in% "waiting", ]
  expect_lt(waiting$difference, -0.3e9)
  moved <- changes[changes$text %in% code & changes$event != "elapsed", ]
  expect_equal(c(moved$line_before, moved$line_after), 3:2)
  expect_near(moved$change, 0, 0.02)
  expect_printed(changes, "waiting .*Sys.sleep.0.4. .* only before")
})

test_that("no key is saved from a heading, a cheap line or an argument", {
  script <- local_script(
    "work <- function(n, key = 'in-a-default') {",
    "  pin <- 987654; spin(n) # in-a-comment",
    "}",
    "tryCatch({ token <- 'in-a-block'; work(0.1) # in-a-comment",
    "}, error = identity)",
    "if (nzchar('in-a-condition')) {",
    "  identity(c(work(0.2), 'in-a-costly-call'))",
    "}"
  )
  file <- withr::local_tempfile(fileext = ".json")
  keys <- "in-a-(def|cond|url|comment|block)|987654|an-option|by-itself"
  for (command in c("explain", "profile")) {
    rpapi(command, "-o", file, script, "--password=in-an-option", "--token",
          "after-an-option", "db://me:in-a-url@host", script, "by-itself")
    saved <- paste(readLines(file), collapse = "")
    expect_match(saved, "in-a-costly-call")
    expect_false(grepl(keys, saved))
  }
  expect_identical(papi.load(file)$args[c(2L, 5L)], c("--token", script))
  expect_identical(
    without_secrets(c("-n", "5000", "n=1e6", "--pin", "42", "-pword", "4711",
                      "--mode=fast", "aGk=", "", "\xff")),
    c("-n", "5000", "n=1e6", "--pin", "***", "***", "***", "--mode=***",
      rep("***", 3L))
  )
})

test_that("long numbers are hidden, unless they are round or fractions", {
  expect_identical(
    hide_digits(c("4711", "f(123, 98765, 25000, 0.12345, 1200345)",
                  "\u00e9 12345")),
    c("****", "f(123, *****, 25000, 0.12345, *******)", "\u00e9 *****")
  )
})

test_that("a costly assignment shows the part that it sets, but no value", {
  calls <- located_calls(list(new_source("a.R", "d[i, 'one'] <- 'two'")))
  expect_identical(without_idle_values(calls, 1L, 1L), "d[i, 'one'] <- '***'")
  expect_identical(without_idle_values(calls, 1L, integer()),
                   "d[i, '***'] <- '***'")
})

test_that("a call that a sample met by chance keeps no string", {
  calls <- located_calls(list(new_source("a.R", c("a('one')", "b('two')"))))
  expect_identical(without_idle_values(calls, 1:2, 2L),
                   c("a('***')", "b('two')"))
})

test_that("a call keeps all its text in a locale that lacks its letters", {
  skip_if_not_installed("jsonlite")
  call <- "spin(nchar('\u00f6\u20ac') / 50)"
  file <- local_script()
  cat("y <- ", file = file, append = TRUE)
  writeBin(c(readBin(file, "raw", 1e4), charToRaw(paste0(call, "\n"))), file)
  saved <- withr::local_tempfile(fileext = ".json")
  rpapi("explain", "-o", saved, file, env = c(LC_ALL = "C"))
  expect_true(call %in% papi.load(saved)$profile$calls$text)
})
