# What the user is shown: plots, notes and refusals.

# A result with fixed counts, of a kind in fixtures/format-1/.
fixed_result <- function(kind) {
  testthat::skip_if_not_installed("jsonlite")
  papi.load(testthat::test_path("fixtures", "format-1", paste0(kind, ".json")))
}

# The strings that `code` draws, the labels of axes among them.
plotted_text <- function(code) {
  file <- withr::local_tempfile()
  withr::with_pdf(file, code, compress = FALSE, useKerning = FALSE)
  drawn <- grep(" Tj$", readLines(file, warn = FALSE), value = TRUE,
                useBytes = TRUE)
  gsub("\\\\(.)", "\\1", sub("^[^(]*\\((.*)\\) Tj$", "\\1", drawn))
}

# The shapes on the last page that `code` draws, in the units of the data. Each
# element is a list with a data frame for each call that drew that shape:
# `rects` and `segments` have x0, y0, x1 and y1; `points` (or lines) have x and
# y. `images` has a vector for each call: the index of each cell's colour.
plotted_shapes <- function(code) {
  withr::local_pdf(withr::local_tempfile())
  grDevices::dev.control("enable")
  force(code)
  calls <- lapply(grDevices::recordPlot()[[1L]], function(entry) {
    as.list(entry[[2L]])
  })
  drawn_by <- function(routine) {
    Filter(function(call) {
      is.list(call[[1L]]) && identical(call[[1L]]$name, routine)
    }, calls)
  }
  corners <- function(call) {
    values <- lapply(call[2:5], as.double)
    names(values) <- c("x0", "y0", "x1", "y1")
    as.data.frame(values)
  }
  visible <- Filter(function(call) call[[3L]] != "n", drawn_by("C_plotXY"))
  list(
    rects = lapply(drawn_by("C_rect"), corners),
    segments = lapply(drawn_by("C_segments"), corners),
    images = lapply(drawn_by("C_image"), function(call) c(call[[4L]])),
    points = lapply(visible, function(call) data.frame(call[[2L]][c("x", "y")]))
  )
}

# `x` has a note of this code, whose values include one that matches each of the
# patterns in `...`, and prints it. How the note is worded does not matter.
expect_note <- function(x, code, ...) {
  notes <- papi.notes(x)
  has_values <- vapply(notes$values, function(values) {
    all(vapply(c(...), function(one) any(grepl(one, unlist(values))), NA))
  }, NA)
  texts <- notes$text[notes$code == code & has_values]
  unwrapped <- function(text) gsub("\\s", "", paste(text, collapse = ""))
  printed <- unwrapped(utils::capture.output(print(x)))
  testthat::expect(
    length(texts) > 0L && grepl(unwrapped(texts[1L]), printed, fixed = TRUE),
    sprintf("No note \"%s\" (%s) is printed. The notes are:\n%s", code,
            toString(c(...)), paste(notes$code, notes$text, collapse = "\n"))
  )
}

# The text of a note, for conditions that carry it as their message.
text_of <- function(code, ...) note_texts(note(code, ...))

# Prints the class and message of the error that `code` must raise. A snapshot
# of this is the same in every version of testthat, unlike one of the error.
refusal <- function(code) {
  error <- tryCatch({
    code
    NULL
  }, papi_error = identity)
  if (is.null(error)) stop("The call was not refused.")
  cat("<", class(error)[1L], ">\n", conditionMessage(error), "\n", sep = "")
}
