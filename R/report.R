#' Write a profile or an explanation as a web page
#'
#' Writes one HTML file that needs no network, so it can be copied from a
#' cluster or sent to a colleague. It holds the code that cost something.
#'
#' The page says what it is of. It has the lines that cost most, the source with
#' each costly call marked, a flame graph with zoom and search, and tables of
#' functions, libraries, threads and processes. An explanation adds its findings
#' and the causes of each line's time, which have patterns and names as well as
#' colours. A comparison has its changes, and a flame graph of them.
#'
#' The timeline has a track for each process, and memory beneath them. Drag over
#' the tracks, or move the sliders, to see only a stretch of time in the lines,
#' causes, functions and flame graph.
#'
#' @section Keys:
#' | key | in the flame graph |
#' |---|---|
#' | arrows | go to the caller, the largest callee, or a neighbour |
#' | Enter, or a click | zoom in on the box |
#' | Escape | zoom out to the whole |
#' | `/` | search; there, Enter goes to the next match |
#' | `s` | go to the box's line in the source |
#'
#' The left and right arrows also move along the charts of memory.
#'
#' @section Limits:
#' The flame graph keeps its 30,000 widest boxes. The source is that of the 30
#' files that cost most; of a file of more than 400 lines, only the lines near
#' those with a cost are shown.
#'
#' The packages htmltools and jsonlite are needed.
#'
#' @param x A [papi_profile], a [papi_explanation], a [papi_memory], a
#'   [comparison][papi.compare] of two such, or a result of [papi.script()] that
#'   has a profile.
#' @param file String: the path to write, by default a temporary one. An
#'   existing file is replaced.
#' @param open Flag: show the page in the viewer or the browser? By default it
#'   is shown at the console, and not in a script or a knitr document.
#' @inheritParams papi.save
#' @return The path of the file, invisibly.
#' @seealso [papi.profvis()] and [papi.write.profile()] for other tools.
#' @examples
#' p <- papi.profile(for (i in 1:5) sort(runif(5e5)))
#' if (all(vapply(c("htmltools", "jsonlite"), requireNamespace, NA))) {
#'   file <- papi.report(p, tempfile(fileext = ".html"))
#'   file.size(file)
#' }
#' @export
papi.report <- function(x, file = NULL, open = NULL, source = "costly") {
  x <- if (!missing(x)) x
  local_lenience()
  subject <- with_heading(report_subject(with_source(x, source)), x)
  file <- check_string(file %||% tempfile("report", tempdir(TRUE), ".html"),
                       "file")
  open <- check_flag(open %||% at_console(), "open")
  check_report_packages()
  page <- report_page(subject)
  written <- write_atomically(file, function(path) {
    writeLines(enc2utf8(page), path, useBytes = TRUE)
  })
  if (open) show_page(written)
  invisible(file)
}

check_report_packages <- function() {
  for (package in c("htmltools", "jsonlite")) {
    need_package(package, "An HTML report")
  }
}

# What a page is made from: its `title`, `sentences` and `notes`, the `profile`,
# and the `explanation` or `memory` if there is one.
report_subject <- function(x) {
  if (inherits(x, "papi_script")) {
    return(script_subject(x))
  }
  if (inherits(x, "papi_comparison")) {
    return(comparison_subject(x))
  }
  if (inherits(x, "papi_explanation")) {
    return(list(title = "Explanation", sentences = headline_lines(x),
                notes = result_notes(x), profile = x$profile, explanation = x))
  }
  if (inherits(x, "papi_memory")) {
    return(list(
      title = "Memory", notes = result_notes(x), profile = x$profile,
      memory = x, sentences = c(memory_sentences(x), paste(
        "The flame graph, the source and the functions show what was live at",
        "the peak."
      ))
    ))
  }
  if (!inherits(x, "papi_profile")) {
    stop_argument("x", "a profile, an explanation or a profiled script", x)
  }
  list(title = "Profile", sentences = profile_sentences(x),
       notes = result_notes(x), profile = x)
}

script_subject <- function(x) {
  if (is.null(x$profile)) {
    stop_papi("argument", "This run of ", quoted(x$file), " has no profile. ",
              "Run it with papi.script(profile = TRUE).")
  }
  subject <- report_subject(x$profile)
  subject$code <- basename(x$file)
  subject$notes <- c(kept_notes(x), subject$notes)
  subject
}

# A result of an earlier version knows at most when and where it was saved.
with_heading <- function(subject, x) {
  about <- subject$profile$about
  saved <- attr(x, "saved_on")
  code <- subject$code %||%
    paste(unique(stats::na.omit(about$code)), collapse = " and ")
  subject$title <- paste(c(subject$title, code[nzchar(code)]),
                         collapse = " of ")
  subject$about <- if (NROW(about)) {
    paste0(if (nrow(about) == 2L) c("Before: ", "After: "), about$date, ", on ",
           about$machine)
  } else if (!is.null(saved)) {
    paste0("Saved ", saved$time, ", on ", saved$host)
  } else {
    "When and where this was measured is not known."
  }
  subject
}

at_console <- function() {
  interactive() && !isTRUE(getOption("knitr.in.progress"))
}

# The viewer of an IDE shows only what is in the session's temporary folder.
show_page <- function(file) {
  viewer <- getOption("viewer")
  if (is.function(viewer)) {
    copy <- tempfile("report", tempdir(TRUE), ".html")
    file.copy(file, copy)
    viewer(copy)
  } else {
    utils::browseURL(normalizePath(file))
  }
}
