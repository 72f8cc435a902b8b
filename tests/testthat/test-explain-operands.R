# Each program runs for about half a second, as a script.
explain_script <- function(...) {
  file <- withr::local_tempfile(lines = c(...))
  withr::local_seed(1L)
  source(file, local = new.env(parent = globalenv()))$value
}

first_finding <- function(x) as.list(own_findings(x)[1L, ])

test_that("the same input is told from one that changes in a single element", {
  setup <- c("x <- runif(5e4)", "middle <- function(v) sort(v)[2e4]")
  same <- first_finding(explain_script(
    setup, "papi.explain(for (i in 1:150) y <- i * middle(x))"
  ))
  expect_identical(same$code, "repeated_work")
  expect_match(same$advice, "`middle(x)`", fixed = TRUE)
  # The last turns may fall after the last sample.
  expect_match(same$evidence, "about 1[2-5]0 turns")
  changing <- explain_script(
    setup, "papi.explain(for (i in 1:150) {", "x[7] <- i", "middle(x)", "})"
  )
  expect_false("repeated_work" %in% changing$findings$code)
})

test_that("slow calls do not seem brief once the looks have become rare", {
  dense <- rep(c(TRUE, logical(7L)), 6L)
  expect_false(is_brief(c(dense, rep(TRUE, 200L))))
  expect_true(is_brief(c(!dense, logical(200L))))
})

test_that("groups are counted, and their columns are no same input", {
  skip_if_not_installed("dplyr")
  x <- explain_script(
    "d <- dplyr::group_by(data.frame(g = 1:4000, x = runif(8000)), g)",
    "x <- 1",
    "papi.explain(dplyr::mutate(d, y = dplyr::case_when(x > 0.5 ~ 1)))"
  )
  expect_identical(own_findings(x)$code, "per_group_overhead")
  expect_match(first_finding(x)$evidence, "4,000 groups", fixed = TRUE)
})

test_that("the code in do() is repeated for its groups", {
  skip_if_not_installed("dplyr")
  found <- first_finding(explain_script(
    "d <- dplyr::group_by(data.frame(g = 1:1500, x = runif(3000)), g)",
    "papi.explain(dplyr::do(d, data.frame(total = sum(.$x), n = nrow(.))))"
  ))
  expect_identical(found$code, "per_group_overhead")
  expect_match(found$evidence, "groups of do()", fixed = TRUE)
})

test_that("a loop's turns are counted from its start, and it has its file", {
  other <- withr::local_tempfile(
    fileext = ".R", lines = "middle <- function(v) sort(v)[2e4]"
  )
  for (turns in c("5001:5150", "5150:5001")) {
    found <- first_finding(explain_script(
      "x <- runif(5e4)", sprintf("source('%s', local = TRUE)", other),
      sprintf("papi.explain(for (i in %s) y <- i * middle(x))", turns)
    ))
    expect_match(found$evidence,
                 "about 1[2-5]0 turns of the loop at file[0-9a-f]+:3")
  }
})

test_that("a finding's other calls are told by line, and by file if need be", {
  told <- function(file, line) {
    with_others_text(new_table(file = file, line = line), 2)
  }
  expect_match(told(c("a.R", "a.R"), c(3L, 3L)), "calls on line 3, up")
  expect_match(told(c("a.R", "a.R"), c(9L, 3L)), "calls on lines 3 and 9, up")
  expect_match(told(c("b.R", "a.R"), c(3L, 3L)), "calls at a.R:3 and b.R:3, up")
})

test_that("a search, and few distinct values, are seen by their sizes", {
  search <- first_finding(explain_script(
    "known <- runif(2e4)",
    "papi.explain(vapply(runif(12000), function(key) key %in% known, NA))"
  ))
  expect_identical(search$code, "linear_search")
  expect_match(search$evidence, "20,000 elements", fixed = TRUE)
  dates <- function(n) {
    explain_script(sprintf("x <- format(.Date(seq_len(%d)))", n),
                   "x <- rep_len(x, 2e5)",
                   "papi.explain({", rep("as.Date(x)", 6L), "})")
  }
  few <- first_finding(dates(100L))
  expect_identical(few$code, "repeated_work")
  expect_match(few$evidence, "about 100 distinct", fixed = TRUE)
  expect_identical(nrow(own_findings(dates(200000L))), 0L)
})

test_that("looking at operands runs no binding and forces no promise", {
  touched <- explain_script(
    "touched <- 0",
    "makeActiveBinding('active', function() touched <<- 1, environment())",
    "delayedAssign('lazy', touched <- 2)",
    "work <- function(a, b) sort(runif(1e4))",
    "x <- papi.explain(for (i in 1:300) work(active, lazy))", "touched"
  )
  expect_identical(touched, 0)
})

test_that("R's own work on vectors is neither a copy nor the interpreter", {
  share <- function(x, cause) {
    causes <- summary(x, by = "cause")
    kept <- !causes$cause %in% c("starved", "waiting", "memory")
    causes$seconds[causes$cause == cause] / sum(causes$seconds[kept])
  }
  text <- explain_script("x <- round(runif(3e5), 2)", "papi.explain(table(x))")
  expect_lt(share(text, "copy"), 0.3)
  blocks <- explain_script(
    "m <- matrix(runif(4e4), 200)", "at <- 2:199",
    "work <- compiler::cmpfun(function() for (i in 1:4000) m[at, at])",
    "papi.explain(work())"
  )
  expect_lt(share(blocks, "interpreter"), 0.3)
  expect_identical(nrow(own_findings(blocks)), 0L)
})
