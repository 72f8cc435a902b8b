counts_of <- function(..., source = "papi") {
  data.frame(..., source = source)
}

test_that("known counts give their difference, also from a file", {
  touch <- function(pages) system.event(touch_pages(pages), "page-faults")
  touch(1L)
  touch(1L)
  file <- papi.save(touch(1000L), withr::local_tempfile(fileext = ".csv"))
  changes <- papi.compare(file, touch(1500L))
  expect_near(changes$difference, 500, 5)
  expect_near(changes$change, 0.5, 0.01)
  expect_output(print(changes), "PAGE-FAULTS +1,0.. +1,5.. +\\+(50|49)")
})

test_that("rows are matched by key, and gaps are NA with a reason", {
  changes <- papi.compare(
    counts_of(region = c("a", "b", "c", "z"), event = "cycles",
              count = c(100, 0, 5, 0)),
    counts_of(region = c("d", "b", "a", "z"), event = "PAPI_TOT_CYC",
              count = c(1, 7, 90, 0))
  )
  expect_identical(changes$region, c("a", "b", "c", "z", "d"))
  expect_identical(changes$change, c(-0.1, Inf, NA, 0, NA))
  expect_identical(changes$reason[c(3L, 5L)],
                   c("`after` has no count", "`before` has no count"))
  expect_output(print(changes, n = 2), "from 0.*3 more rows")
})

test_that("ranks are summed if one side has none, and a gap spoils the sum", {
  whole <- counts_of(event = "PAPI_TOT_INS", count = 10)
  ranks <- counts_of(rank = 0:1, event = "PAPI_TOT_INS", count = c(5, 15))
  expect_identical(papi.compare(whole, ranks)$change, 1)
  expect_note(papi.compare(whole, ranks), "summed", "after", "rank")
  expect_identical(papi.compare(ranks, ranks, by = character())$before, 20)
  ranks$count[2L] <- NA
  expect_identical(papi.compare(whole, ranks)$after, NA_real_)
})

test_that("simulated and counted numbers give no change", {
  changes <- papi.compare(
    counts_of(event = "PAPI_L1_DCM", count = 10),
    counts_of(event = "PAPI_L1_DCM", count = 20, source = "simulated")
  )
  expect_identical(c(changes$after, changes$change), c(20, NA))
  expect_note(changes, "no_difference", "simulated")
})

test_that("repeats tell a change from noise", {
  mark <- function(pages) {
    papi.mark(f = touch_pages(n * pages), sweep = list(n = 1:2),
              iterations = 10,
              events = "page-faults")
  }
  changes <- papi.compare(mark(100L), mark(150L))
  expect_identical(changes$n, 1:2)
  expect_identical(changes$verdict, c("more", "more"))
  shifted <- function(shift) {
    counts_of(rep = 1:10, event = "cycles", count = 1:10 + shift)
  }
  expect_identical(papi.compare(shifted(0), shifted(1))$verdict, "noise")
})

test_that("another machine is pointed out", {
  skip_if_not_installed("jsonlite")
  x <- counts_of(event = "PAPI_TOT_INS", count = 1)
  elsewhere <- structure(x, saved_on = replace(this_machine(), "arch", "vax"))
  file <- papi.save(elsewhere, withr::local_tempfile(fileext = ".json"))
  expect_note(papi.compare(file, x), "machines_differ", "arch", "vax")
})

test_that("what cannot be compared is refused", {
  x <- counts_of(event = "PAPI_TOT_INS", count = 1)
  for (call in expression(
    papi.compare(x), papi.compare(x, 1), papi.compare(x, mtcars),
    papi.compare(x, x, by = "rank"),
    papi.compare(x, counts_of(event = "PAPI_TOT_CYC", count = 1))
  )) {
    expect_error(eval(call), class = "papi_error_argument")
  }
})

test_that("a sum counts no work twice", {
  whole <- counts_of(event = "PAPI_TOT_INS", count = 1)
  regions <- counts_of(
    region = c("a", "b", "a", "a/b"), path = c("a", "a/b", "a/b/a", "a\\/b"),
    event = "PAPI_TOT_INS", count = c(100, 30, 10, 5)
  )
  expect_identical(papi.compare(regions, whole)$before, 105)
  expect_identical(papi.compare(regions[2:3, ], whole)$before, 30)
  expect_identical(papi.compare(regions, regions, "region")$before,
                   c(100, 30, 5))
  script <- counts_of(
    rank = 0L, part = c("total", "statement", "region"), line = c(NA, 1L, NA),
    region = c(NA, NA, "a"), event = "PAPI_TOT_INS", count = c(100, 90, 40)
  )
  before <- function(by) papi.compare(script, script, by)$before
  expect_identical(vapply(c("rank", "line", "region"), before, 0),
                   c(rank = 100, line = 90, region = 40))
})

test_that("a sum of unequally repeated rows has all of them", {
  x <- counts_of(expression = rep(c("a", "b"), c(2L, 9L)),
                 iteration = c(1:2, 1:9), event = "PAPI_TOT_INS",
                 count = rep(c(1000, 1), c(2L, 9L)))
  expect_identical(papi.compare(x, x, by = character())$before, 1001)
})

test_that("a printout claims no fall to nothing, and no source", {
  counted <- function(count) data.frame(event = "PAPI_TOT_INS", count = count)
  expect_printed(papi.compare(counted(1e9), counted(1)),
                 "< -99.9% Source before: not stated")
  expect_printed(papi.compare(counted(1e9), counted(0)), " -100%")
})

test_that("a source is recognised in any letter case", {
  file <- withr::local_tempfile(
    lines = c("Event,Count,Source", "PAPI_TOT_INS,5,Simulated")
  )
  changes <- papi.compare(file, counts_of(event = "PAPI_TOT_INS", count = 10))
  expect_identical(changes$change, NA_real_)
})

test_that("a rank that left no counts is a gap in each sum", {
  folder <- withr::local_tempdir()
  one <- counts_of(event = c("PAPI_TOT_INS", "PAPI_TOT_CYC"), count = c(5, 7))
  papi.save(one, file.path(folder, "rank-0.csv"))
  writeLines("cut short", file.path(folder, "rank-1.csv"))
  expect_warning(ranks <- papi.load(folder), class = "papi_warning")
  expect_note(ranks, "file_unread", "rank-1")
  for (x in list(ranks, papi.save(ranks, file.path(folder, "all.csv")))) {
    expect_identical(papi.compare(x, ranks)$before, c(5, 7, NA, NA))
    expect_identical(papi.compare(x, one)$before, c(NA_real_, NA))
  }
})
