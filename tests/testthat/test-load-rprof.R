self_seconds <- function(profile) {
  functions <- summary(profile, "function")
  functions <- functions[functions$self > 0, ]
  structure(functions$self / 1e9, names = functions$name)[sort(functions$name)]
}

test_that("a real Rprof() file gives the times of summaryRprof()", {
  source <- withr::local_tempfile(fileext = ".R", lines = c(
    "work <- function() {", "  for (i in 1:30) spin(0.005)", "}"
  ))
  source(source, local = TRUE, keep.source = TRUE)
  file <- withr::local_tempfile()
  for (all in c(FALSE, TRUE)) {
    utils::Rprof(file, interval = 0.01, line.profiling = all,
                 memory.profiling = all, gc.profiling = all)
    work()
    utils::Rprof(NULL)
    profile <- papi.load(file)
    expect_equal(sum(profile$samples$count) / 1e9,
                 utils::summaryRprof(file)$sampling.time)
  }
  lines <- summary(profile, "line")
  expect_match(lines$text[lines$file == source & lines$line == 2L], "spin")
  expect_true(all(profile$samples$heap > 1e6))
  expect_printed(profile, "Read from Rprof")
})

test_that("appended recordings keep their own intervals and files", {
  lines <- c(
    "line profiling: sample.interval=20000", "#File 1: a.R",
    "1#2 \"f\" 1#9 \"g\" ", "\"h\" \"g\" ",
    "memory profiling: line profiling: sample.interval=1000", "#File 1: b.R",
    ":1:2:3:4:1#2 \"f\" 1#9 \"g\" "
  )
  profile <- load_text(lines)
  expect_equal(self_seconds(profile), c(f = 0.021, h = 0.02))
  own <- summary(profile, "line")
  expect_equal(own$self[own$line %in% 2L & own$file == "b.R"], 1e6)
  expect_identical(profile$samples$heap, c(NA, NA, 27))

  quoted <- paste0("\"", gsub("\"", "\"\"", lines), "\"")
  for (saved in list(trimws(lines), quoted, paste0(quoted, ";;"))) {
    expect_identical(load_text(saved), profile)
  }
})

test_that("a cut sample is left out, and a file without samples refused", {
  file <- withr::local_tempfile()
  for (cut in c("\"f\" \"", "\"f\" ")) {
    cat("sample.interval=20000\n\"f\" \"g\" \n", cut, file = file, sep = "")
    profile <- papi.load(file)
    expect_equal(self_seconds(profile), c(f = 0.02))
    expect_true("lines_ignored" %in% codes_of(profile))
  }
  expect_error(load_text("sample.interval=20000"), "no sample",
               class = "papi_error_file")
})
