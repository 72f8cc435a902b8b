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
  known <- parse_stacks("\"a\" \"b\" ", character(), "a\" \"b")
  expect_identical(known$name[-1L], "a\" \"b")
})

test_that("a line belongs to the function that has reached it", {
  files <- parse_files(c("#File 2: a: b.R", "#File 1: "))
  frames <- parse_stacks("\"<GC>\" 2#5 \"inner\" 1#9 \"outer\" 3#1 ", files)
  expect_identical(frames$name, c(top_level, "outer", "inner", "<GC>"))
  expect_identical(frames$file, c(NA, "", "a: b.R", NA))
  expect_identical(frames$line, c(NA, 9L, 5L, NA))
})
