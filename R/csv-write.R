# The tidy table as CSV.

# Text that a spreadsheet would take for a formula, or a reader for NA, gets an
# apostrophe in front. So does such text behind apostrophes, so that it can be
# undone.
guarded_text <- "'*([[:space:]]*[-=+@]|[\t\r]| *NA *$)"

guard_text <- function(x) sub(paste0("^(", guarded_text, ")"), "'\\1", x)

unguard_text <- function(x) sub(paste0("^'(", guarded_text, ")"), "\\1", x)

csv_cells <- function(x) {
  if (is.numeric(x)) {
    return(exact_numbers(x))
  }
  if (is.logical(x)) {
    return(paste(x))
  }
  text <- gsub("\"", "\"\"", guard_text(printable_utf8(x)), fixed = TRUE)
  replace(paste0("\"", text, "\"", recycle0 = TRUE), is.na(x), "NA")
}

csv_lines <- function(table) {
  c(paste(csv_cells(names(table)), collapse = ","),
    do.call(paste, c(unname(lapply(table, csv_cells)), sep = ",")))
}
