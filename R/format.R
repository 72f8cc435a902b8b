# Numbers and words for people.

`%||%` <- function(x, y) if (is.null(x)) y else x

format_count <- function(x) {
  formatC(as.double(x), format = "f", digits = 0L, big.mark = digit_separator())
}

digit_separator <- function() if (getOption("OutDec") == ",") " " else ","

# Whole numbers in full, others to `digits` significant digits.
format_number <- function(x, digits = 5L) {
  vapply(x, function(value) {
    if (is.na(value) || value == round(value)) {
      return(trimws(format_count(value)))
    }
    format(value, digits = digits, big.mark = digit_separator(),
           scientific = abs(value) < 1e-7)
  }, "", USE.NAMES = FALSE)
}

format_percent <- function(share, digits = 3L) {
  ifelse(is.na(share), "NA", paste0(format_number(100 * share, digits), "%"))
}

quoted <- function(x) encodeString(x, quote = "\"")

shorten <- function(x, width = 60L) {
  x <- iconv(enc2utf8(x), "UTF-8", "UTF-8", sub = "byte")
  ifelse(nchar(x) > width, paste0(substr(x, 1L, width - 3L), "..."), x)
}

enumerate <- function(x, last = "and", most = 8L) {
  n <- length(x)
  if (n > most) x <- c(x[seq_len(most - 1L)], paste(n - most + 1L, "more"))
  n <- length(x)
  if (n < 2L) {
    return(paste(x, collapse = ""))
  }
  paste(paste(x[-n], collapse = ", "), last, x[n])
}

# Aligns a list of character vectors as columns; `right` indexes those of
# numbers.
table_lines <- function(columns, right = integer()) {
  padded <- Map(
    function(column, at) {
      gap <- strrep(" ", max(0L, nchar(column, "width")) -
                      nchar(column, "width"))
      if (at %in% right) paste0(gap, column) else paste0(column, gap)
    },
    columns, seq_along(columns)
  )
  used <- vapply(columns, function(column) any(nzchar(column)), NA)
  sub(" +$", "", do.call(paste, c(unname(padded[used]), sep = "  ")))
}

wrap_lines <- function(text, prefix = "") {
  unlist(lapply(text, function(paragraph) {
    strwrap(paragraph, width = 80L - nchar(prefix), initial = prefix,
            prefix = strrep(" ", nchar(prefix)))
  })) %||% character()
}

note_lines <- function(notes) wrap_lines(notes, "Note: ")

# A data frame from equally long columns, without data.frame()'s cost.
new_table <- function(...) {
  columns <- list(...)
  n <- length(columns[[1L]])
  structure(
    lapply(columns, function(column) rep_len(unname(column), n)),
    class = "data.frame", row.names = .set_row_names(n)
  )
}

table_rows <- function(table, rows) {
  do.call(new_table, lapply(table, `[`, rows))
}

bind_tables <- function(tables) {
  tables <- tables[!vapply(tables, is.null, NA)]
  columns <- lapply(names(tables[[1L]]), function(name) {
    unlist(lapply(tables, .subset2, name), use.names = FALSE)
  })
  do.call(new_table, `names<-`(columns, names(tables[[1L]])))
}

# Wraps sentences, but not an indented line of code, which is to be copied.
advice_lines <- function(advice) {
  lines <- unlist(strsplit(advice, "\n", fixed = TRUE))
  unlist(lapply(lines, function(line) {
    if (startsWith(line, " ")) line else wrap_lines(line)
  }))
}
