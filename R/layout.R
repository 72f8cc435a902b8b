# Tables and paragraphs as lines of 80 columns.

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

# Wraps sentences, but not an indented line of code, which is to be copied.
advice_lines <- function(advice) {
  lines <- unlist(strsplit(advice, "\n", fixed = TRUE))
  unlist(lapply(lines, function(line) {
    if (startsWith(line, " ")) line else wrap_lines(line)
  }))
}

# Each key as a column of text, under its name.
key_columns <- function(keys, width = 30L) {
  Map(function(name, column) {
    if (is.numeric(column)) {
      text <- replace(format_number(column), is.na(column), "")
      format(c(name, text), justify = "right")
    } else {
      text <- replace(paste(column), is.na(column), "")
      c(name, shorten_apart(encodeString(text), width))
    }
  }, names(keys), keys)
}

# Lines of 80 characters, in as many blocks as it takes, each led by the keys.
block_lines <- function(keys, columns, left = character()) {
  width <- function(column) max(nchar(column, "width")) + 2L
  room <- 82L - sum(vapply(keys, width, 0L))
  block <- integer(length(columns))
  used <- 0L
  for (at in seq_along(columns)) {
    overflows <- used > 0L && used + width(columns[[at]]) > room
    block[at] <- max(block) + overflows
    used <- width(columns[[at]]) + if (overflows) 0L else used
  }
  lines <- lapply(split(columns, block), function(part) {
    c("",
      table_lines(c(keys, part), length(keys) + which(!names(part) %in% left)))
  })
  unlist(lines, use.names = FALSE)[-1L]
}

more_line <- function(n, what) {
  if (n > 0L) {
    paste0("... and ", format_count(n), " more ", what,
           "; as.data.frame() has all.")
  }
}

# The keys of each row as one label.
key_labels <- function(keys, width) {
  columns <- lapply(unname(key_columns(keys, width)), trimws)
  do.call(paste, c(columns, sep = ", "))[-1L]
}
