# What all results share: their class, and how they hold their notes.

# `x` as a result of the given classes. `...` are further attributes.
new_result <- function(x, class, notes = NULL, ...) {
  classes <- c(class, "papi_result", if (is.data.frame(x)) "data.frame")
  with_notes(structure(x, ..., class = classes), notes)
}

# Programs find the texts in the element `notes` of a list that has one, and
# else in that attribute. The attribute `note_data` has the records.
with_notes <- function(x, notes) {
  notes <- unique(notes)
  if (has_notes_element(x)) {
    x$notes <- note_texts(notes)
  } else {
    attr(x, "notes") <- note_texts(notes)
  }
  attr(x, "note_data") <- if (length(notes)) notes
  x
}

has_notes_element <- function(x) {
  !is.data.frame(x) && is.character(.subset2(x, "notes"))
}

stored_note_texts <- function(x) {
  as.character(if (has_notes_element(x)) x$notes else attr(x, "notes"))
}

# The notes that a result was made with. A program may have changed the texts.
kept_notes <- function(x) {
  check_current(x)
  texts <- stored_note_texts(x)
  known <- attr(x, "note_data")
  at <- match(texts, note_texts(known))
  notes <- text_notes(texts)
  notes[!is.na(at)] <- known[at[!is.na(at)]]
  notes
}

# Those, and the notes that follow from the rows that it has now.
result_notes <- function(x) UseMethod("result_notes")

#' @export
result_notes.default <- function(x) kept_notes(x)

#' The notes of a result
#'
#' Results come with notes on how far to trust them, which are printed under
#' them. Each note has a code that stays the same when its text is reworded, so
#' a program should decide by the code.
#'
#' `options(pbdPAPI.notes = FALSE)` leaves the notes out of printouts. Marks
#' such as `[scaled]` and `[simulated]` stay.
#'
#' @param x A result of this package. All inherit from `papi_result`.
#' @return A data frame with a row for each note: its `code`, its `text`, and in
#'   the list column `values` the figures and names that it speaks of.
#' @examples
#' x <- system.epc(sort(runif(1e5)), "page-faults")
#' papi.notes(x)[c("code", "text")]
#' "other_threads" %in% papi.notes(x)$code
#' @aliases papi_result
#' @order 1
#' @export
papi.notes <- function(x) {
  if (missing(x) || !is_result(check_current(x))) {
    stop_argument("x", "a result of this package", if (!missing(x)) x)
  }
  notes <- result_notes(x)
  notes <- notes[!duplicated(note_texts(notes))]
  new_table(code = note_codes(notes), text = note_texts(notes),
            values = lapply(notes, `[[`, "values"))
}

is_result <- function(x) {
  inherits(x, c("papi_result", "data.frame", "papi_eventset"))
}

# readRDS(), load() and source() may give a result in an earlier shape.
check_current <- function(x) {
  profile <- if (inherits(x, "papi_explanation")) x$profile else x
  if ((inherits(profile, "papi_profile") && is.null(profile[["calls"]])) ||
        (!inherits(x, c("papi_result", "papi_eventset", "condition")) &&
           any(grepl("^papi_|^(cache|flops)bench$", oldClass(x))))) {
    stop_papi("argument", "This result is from an earlier version of pbdPAPI. ",
              "papi.load() upgrades it: give that its .rds file, which ",
              "saveRDS() writes.")
  }
  x
}

is_profile_like <- function(x) {
  inherits(x, c("papi_profile", "papi_explanation", "papi_memory"))
}
