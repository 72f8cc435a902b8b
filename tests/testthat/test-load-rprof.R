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
  expect_identical(profile$event, "Rprof-time")
  expect_identical(profile$text$line[profile$text$file == source], 2L)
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

recording <- function(name) test_path("fixtures", "rprof", name)

stack_names <- function(frames) unname(split(frames$name, frames$stack))

seconds_by <- function(parsed, keys) {
  stacks <- lapply(split(parsed$frames$stack, keys), unique)
  vapply(stacks, function(stacks) {
    sum(parsed$samples$count[parsed$samples$stack %in% stacks]) / 1e9
  }, 0)
}

test_that("recordings give the times that summaryRprof() finds", {
  for (name in c("plain.out", "all.out")) {
    parsed <- papi.load(recording(name))
    known <- summaryRprof(recording(name))$by.total
    found <- seconds_by(parsed, parsed$frames$name)
    expect_equal(unname(found[gsub("\"", "", rownames(known))]),
                 known$total.time)
    expect_identical(parsed$period, 1e7)
  }
  known <- summaryRprof(recording("all.out"), lines = "show")$by.total
  found <- with(parsed$frames, seconds_by(parsed, paste0(file, "#", line)))
  expect_equal(unname(found[rownames(known)]), known$total.time)
})

test_that("each appended run has its own files and interval", {
  parsed <- papi.load(recording("appended.out"))
  frames <- parsed$frames
  expect_identical(unique(frames$file[frames$name == "other"]), "other.R")
  expect_setequal(stats::na.omit(frames$file[frames$name == "inner"]),
                  "model.R")
  other <- parsed$samples$stack %in% frames$stack[frames$name == "other"]
  expect_identical(unique(parsed$samples$count[other]), 2e7)
})

test_that("names with quotation marks or line breaks are one frame each", {
  names <- c("say \"a\" \"b\"", "x[[\"a b\"]]", "a\"b", "a\" b", "two\nlines")
  texts <- paste0(quoted_frame(names), quoted_frame("f"))
  expect_identical(stack_names(parse_stacks(texts, character())),
                   lapply(names, function(name) c(top_level, "f", name)))
  twice <- strrep(quoted_frame("a\"b"), 2L)
  expect_identical(parse_stacks(twice, character())$name[-1L], rep("a\"b", 2L))
})

test_that("a line belongs to the function that has reached it", {
  files <- c("", "a: b.R")
  frames <- parse_stacks("\"<GC>\" 2#5 \"inner\" 1#9 \"outer\" 3#1 ", files)
  expect_identical(frames$name, c(top_level, "outer", "inner", "<GC>"))
  expect_identical(frames$file, c(NA, "", "a: b.R", NA))
  expect_identical(frames$line, c(NA, 9L, 5L, NA))
})
