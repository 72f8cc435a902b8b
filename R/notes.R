# Notes are data. Each is a record of a stable `code`, the `values` that it
# speaks of, and the `text` that its wording makes of them. Notes are passed
# around as a list of such records, or NULL, so that c() joins them.

# The name of the table that has each code's wording. Loading them all would
# slow every script.
note_tables <- local({
  tables <- c("counting_notes", "comparing_notes", "profile_notes",
              "script_notes", "simulation_notes", "roofline_notes",
              "memory_notes")
  codes <- lapply(mget(tables, topenv()), names)
  structure(rep(tables, lengths(codes)), names = unlist(codes, FALSE, FALSE))
})

# One note. `...` are the arguments of the code's wording, by name.
note <- function(code, ...) {
  text <- topenv()[[note_tables[[code]]]][[code]](...)
  list(list(code = code, text = text, values = list(...)))
}

# A note for each element of the vectors in `...`.
notes_for <- function(code, ...) {
  if (length(..1)) join_notes(Map(note, code, ...))
}

join_notes <- function(lists) unlist(unname(lists), recursive = FALSE)

# For texts that came without a code.
text_notes <- function(texts, codes = "other") {
  .mapply(list, list(code = rep_len(codes, length(texts)), text = texts),
          list(values = list()))
}

note_codes <- function(notes) vapply(notes, `[[`, "", "code")

note_texts <- function(notes) vapply(notes, `[[`, "", "text")

notes_with <- function(notes, codes) notes[note_codes(notes) %in% codes]

notes_without <- function(notes, codes) notes[!note_codes(notes) %in% codes]

# The notes of many runs. Of those that differ only in a figure, the first.
distinct_notes <- function(notes) {
  notes <- unique(notes)
  notes[!duplicated(lapply(notes, function(one) {
    c(one$code, Filter(Negate(is.double), one$values))
  }))]
}

notes_are_shown <- function() {
  check_flag(getOption("pbdPAPI.notes", TRUE), "options(pbdPAPI.notes)")
}

note_lines <- function(notes) {
  wrap_lines(if (notes_are_shown()) one_line(unique(note_texts(notes))),
             "Note: ")
}
