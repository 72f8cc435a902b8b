test_that("following each remedy gives the same value", {
  for (name in c("data.table", "DBI", "dplyr", "jsonlite", "MASS", "Matrix",
                 "Rcpp", "RSQLite", "stringr", "tidyr", "xml2")) {
    if (!nzchar(system.file(package = name))) skip_if_not_installed(name)
  }
  examples <- remedy_examples()
  # These are no change of R code.
  expect_setequal(setdiff(names(remedies), names(examples)),
                  c("own_native", "reference_blas", "cache_misses",
                    "branch_misses"))
  differences <- in_fresh_r(vars = list(examples = examples), {
    lapply(examples, function(example) {
      values <- lapply(example[c("slow", "fast")], function(code) {
        set.seed(1L)
        env <- list2env(list(n = if (example$n > 100) 40 else 3),
                        parent = globalenv())
        suppressMessages(eval(parse(text = c(example$setup, code)), env))
      })
      all.equal(values$slow, values$fast, check.attributes = FALSE)
    })
  })
  expect_identical(Filter(Negate(isTRUE), differences), differences[0L])
})

test_that("a remedy names only features that exist", {
  for (remedy in remedies) {
    texts <- c(remedy$advice, remedy$evidence)
    parts <- unlist(regmatches(texts, gregexpr("[{][^{}]+[}]", texts)))
    code <- as.call(c(quote(list), remedy$when, lapply(parts, str2lang)))
    used <- codetools::findGlobals(as.function(list(code)))
    used <- setdiff(used, c(names(features), names(phrases), "evidence"))
    expect_identical(Filter(function(name) {
      !exists(name, asNamespace("pbdPAPI"))
    }, used), character())
  }
})

test_that("the new code for apply() gives the same value", {
  withr::local_seed(1L)
  for (round in 1:200) {
    size <- sample(0:4, 2L, TRUE)
    m <- matrix(sample(c(NA, Inf, stats::rnorm(8L)), prod(size), TRUE),
                size[1L], size[2L])
    if (round %% 2L) dimnames(m) <- lapply(size, utils::head, x = letters)
    code <- call("apply", quote(m), sample(2L, 1L),
                 as.name(sample(c("sum", "mean"), 1L)))
    if (round %% 3L == 0L) code$na.rm <- TRUE
    expect_equal(eval(row_rewrite(code)), eval(code))
  }
  expect_null(row_rewrite(quote(apply(m, 1, mean, trim = 0.1))))
  expect_null(row_rewrite(quote(apply(m, c(1, 2), mean))))
  expect_null(row_rewrite(quote(apply(m, 1, mean)), is_plain = FALSE))
})

test_that("a pattern that is called plain matches the same when fixed", {
  withr::local_seed(2L)
  signs <- c(letters[1:3], " ", "-", ",", strsplit("][\\.|(){}^$*+?", "")[[1L]])
  text <- function(n) {
    paste(sample(signs, n, TRUE, rep(c(12, 1), c(6L, 14L))), collapse = "")
  }
  n_plain <- 0L
  for (round in 1:400) {
    x <- c(a = NA, b = "", replicate(6L, text(12L)))[seq_len(round %% 9L)]
    code <- switch(round %% 4L + 1L,
      call("grepl", text(2L), quote(x)), call("grep", text(1L), quote(x)),
      call("sub", text(2L), text(2L), quote(x)),
      call("gsub", text(1L), text(3L), quote(x))
    )
    new <- fixed_rewrite(code)
    n_plain <- n_plain + !is.null(new)
    if (!is.null(new)) expect_identical(eval(new), eval(code))
  }
  expect_gt(n_plain, 200L)
  expect_lt(n_plain, 400L)
})

test_that("code is pure only if all that it calls is", {
  syntax <- with_definitions(list(parsed = list(str2expression(c(
    "scaled <- function(v) v / total", "month <- function() runif(1L)",
    "noisy <- function(v) scaled(v) + month()"
  )))))
  inputs <- function(code) pure_inputs(substitute(code), syntax)
  expect_identical(inputs(solve(d$s)), "d")
  expect_setequal(inputs(sapply(x, scaled)), c("x", "total"))
  expect_true(anyNA(inputs(sort(noisy(x)))))
  expect_true(anyNA(inputs(sapply(x, noisy))))
  expect_true(anyNA(inputs(readLines(con, n = 1L))))
  expect_true(anyNA(inputs(unknown(x))))
})

test_that("advice quotes no string that the profile hides", {
  code <- quote(read.csv("key"))
  expect_identical(code_text(code, "read.csv('key')"), "read.csv(\"key\")")
  expect_identical(code_text(code, "other()"), "read.csv(\"***\")")
})
