# The page faults of each statement of a script, whose line 1 is not given.
statement_faults <- function(...) {
  run <- papi.script(local_script(...), events = "page-faults", stdout = FALSE,
                     stderr = FALSE)
  structure(run$statements[-1L, ], status = run$status)
}

test_that("counts stay with their statements after errors that R survives", {
  rows <- statement_faults(
    "old <- options(error = function() NULL)",
    "{ touch_pages(3000L)", "  stop('a') }; never()",
    "list()[[2]]", "unknown", "1 +* 2",
    "n <- 0; f <- \\() { touch_pages(5000L); stopifnot((n <<- n + 1) > 1) }",
    "f()", "f()",
    "{ signalCondition(simpleError('b')); touch_pages(7000L) }",
    "try(stop('c'))", "options(old)", "touch_pages(9000L)", "stop('d')", "1"
  )
  expect_equal(rows$line, c(2, 3, 5:8, 8:15))
  expect_equal(rows$line[!rows$finished], c(3, 5, 6, 7, 9, 15))
  expect_near(rows$count[match(c(3, 9, 10, 11, 14), rows$line)] - 900,
              c(3000, 5000, 5000, 7000, 9000), 900)
  expect_identical(attr(rows, "status"), 1L)
})

test_that("a failure without a condition charges no other statement", {
  rows <- statement_faults(
    "options(error = expression(NULL))",
    "{ touch_pages(9000L); invokeRestart('abort') }", "a <- 1", "b <- 2"
  )
  expect_equal(rows$line, c(2, 4, 5))
  expect_equal(is.na(rows$count), c(FALSE, TRUE, FALSE))
})

test_that("an error handler that quits does so in the failed statement", {
  for (handler in c("quote(q('no', 7))", "function() quit('no', 7)")) {
    for (failure in c("1 + ''", "stop()")) {
      rows <- statement_faults(sprintf("options(error = %s)", handler), failure,
                               "touch_pages(1L)")
      expect_equal(rows$line, 2:3)
      expect_identical(attr(rows, "status"), 7L)
    }
  }
})

test_that("data that a script reads from itself is not taken for statements", {
  rows <- statement_faults(
    "x <- scan(stdin())", "1", "2", "", "touch_pages(3000L)",
    "read <- function(n) readLines(stdin(), n)",
    "y <- read(3); touch_pages(5000L)", "it's (", "f(x)", "3 4",
    "touch_pages(", "7000L); z <- 'a'",
    "w <- scan(stdin(), '')", "a-b", "c d", "",
    "{ touch_pages(9000L); quit(status = length(c(x, y, w))) }"
  )
  expect_equal(rows$line, c(2, 6, 7, 8, 8, 12, 13, 14, 18))
  expect_near(rows$count[c(2L, 5L, 6L, 9L)], c(3000, 5000, 7000, 9000), 500)
  expect_identical(attr(rows, "status"), 8L)
  expect_equal(statement_faults("x <- scan(stdin())", "1", "2")$finished, TRUE)
  rest <- statement_faults("f <- function() readLines(stdin())", "x <- f()",
                           "a <- 1", "b <- 2")
  expect_equal(rest$line, 2:3)
})

test_that("statements that share a line keep their own text", {
  code <- c("a <- '\u00e9\u00e9\t'", "b <- 2", "f(\t'\u00fc')")
  steps <- lapply(code, function(text) list(code = str2lang(text)))
  line <- paste(code, collapse = ";\t")
  if (l10n_info()[["UTF-8"]]) Encoding(line) <- "unknown" # as it is read
  expect_equal(place_steps(steps, line)$code, code)
  expect_equal(place_steps(steps, c("1 2", line))$code, code)
})

test_that("a script that removes the callback is counted in all", {
  file <- local_script("removeTaskCallback(1)", "touch_pages(9000L)")
  run <- papi.script(file, events = "page-faults", stdout = FALSE)
  expect_true("statements_unfollowed" %in% codes_of(run))
  expect_lt(max(run$statements$count), 5000)
  expect_gt(run$total[["page-faults"]], 9000)
})

test_that("the work of an error handler belongs to the statement that failed", {
  rows <- statement_faults(
    "options(error = quote(touch_pages(4000L))); old <- getOption('error')",
    "1 +* 2", "a <- 1", "unknown", "b <- 2", "stop()", "d <- 3",
    "quit(status = 3 + identical(old, getOption('error')))"
  )
  expect_near(rows$count[match(3:8, rows$line)], rep(c(4000, 0), 3L), 900)
  expect_identical(attr(rows, "status"), 4L)
})

test_that("the text that is parsed grows no faster than the script", {
  parsed <- 0
  count <- function(lines) parsed <<- parsed + length(lines)
  package <- asNamespace("pbdPAPI")
  suppressMessages(trace("parse_quietly", bquote(.(count)(lines)),
                         print = FALSE, where = package))
  withr::defer(suppressMessages(untrace("parse_quietly", where = package)))
  long <- c("f('", rep("a", 150L), "')")
  lines <- c("x <- readLines(stdin(), 500)", rep("\"a\",1", 500L),
             rep(long, 20L))
  steps <- lapply(parse(text = lines[-(2:501)], keep.source = FALSE),
                  function(code) list(code = code))
  expect_equal(place_steps(steps, lines)$line, c(1, 502 + 152 * 0:19))
  expect_gt(parsed, length(lines))
  expect_lt(parsed, 10 * length(lines))
})

test_that("the total leaves out the making of the report", {
  file <- withr::local_tempfile(fileext = ".R", lines = "x <- numeric(1e6)")
  run <- papi.script(file, events = "bytes-allocated")
  expect_near(run$total[["bytes-allocated"]], 8e6, 5e4)
})
