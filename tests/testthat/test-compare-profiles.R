lines_of <- function(file, ...) source_of(file, c(...))

test_that("lines are followed through insertions, moves and repeats", {
  old <- lines_of("a.R", "f <- function() {", "x <- 1", "}",
                  "g <- function() {", "x <- 1", "}", "gone()", "f()")
  new <- lines_of("b.R", "# new", "g <- function() {", "  x<-1", "}",
                  "f <- function() {", "x <- 1", "}", "f()")
  expect_identical(follow_lines(old, new), c(5:7, 2:4, NA, 8L))
  expect_identical(follow_lines(old, old), 1:8)
  expect_identical(follow_lines(old, old[0L, ]), rep(NA_integer_, 8L))
  expect_identical(follow_lines(old[0L, ], old), integer())
})

test_that("two profiles are compared by line, the largest change first", {
  before <- profile_of(
    c("- s.R:1; load" = 300, "- s.R:2; c" = 14000, "- s.R:3; sort; order" = 500,
      "- s.R:3; sort" = 100, "gc" = 40),
    text = lines_of("s.R", "load()", "grow()", "sort(x)", "rare()")
  )
  after <- profile_of(
    c("- s.R:4; load" = 300, "- s.R:2; sort" = 900, "- s.R:1; fill" = 20,
      "- s.R:3; rare" = 5),
    text = lines_of("s.R", "fill()", "sort(x)", "rare()", "load()")
  )
  changes <- papi.compare(before, after)
  expect_equal(changes$text,
               c("grow()", "sort(x)", NA, "fill()", "rare()", "load()"))
  # As with `by`, whose columns programs may take by position.
  by_function <- papi.compare(after, after, by = c("name", "file", "line"))
  expect_identical(lapply(changes, class)[1:11], lapply(by_function, class))
  expect_equal(changes$difference, c(-14000, 300, -40, 20, 5, 0))
  expect_equal(changes$line_before, c(2, 3, NA, NA, 4, 1))
  expect_equal(changes$line_after, c(NA, 2, NA, 1, 3, 4))
  expect_note(changes, "profiles_compared")
  expect_printed(print(changes, n = 1L), "14,940 1,225.*grow.. 14,000 0 only")
  expect_match(plotted_text(plot(changes)), "grow()", fixed = TRUE, all = FALSE)
  expect_error(papi.compare(before, mixed_profile()),
               class = "papi_error_argument")
  skip_if_not_installed("jsonlite")
  files <- vapply(list(before, after), function(x) {
    papi.save(x, tempfile(fileext = ".json"))
  }, "")
  withr::defer(unlink(files))
  expect_equal(papi.compare(files[1L], files[2L]), changes)
  expect_identical(rpapi("compare", "--fail-above", "0", files)$status, 0L)
  expect_identical(rpapi("compare", rev(files), "--fail-above=50%")$status, 1L)
})

test_that("a large statement that was removed is shown first", {
  side <- function(code, count) {
    cbind(part = "statement", code, new_counts(
      rep("perf::TASK-CLOCK", length(code)), count, "perf"
    ))
  }
  small <- paste0("f", 1:50, "()")
  changes <- papi.compare(side(c(small, "slow()"), c(rep(1e3, 50L), 14e9)),
                          side(small, rep(2e3, 50L)))
  expect_match(capture.output(changes)[3L], "^slow.. +14 s +NA +only before")
})

test_that("profiles of which only one has lines are compared by function", {
  plain <- profile_of(c("f; sort" = 600, "g" = 50))
  lined <- profile_of(c("f s.R:1; sort" = 400, "f s.R:2; sort" = 200,
                        "g s.R:3" = 50))
  changes <- papi.compare(plain, lined)
  expect_equal(changes$after[order(changes$name)], c(50, 600))
  expect_equal(changes$difference, c(0, 0))
  judged <- judged_comparison(lined, plain, NULL)
  expect_false("single_runs" %in% codes_of(judged))
})
