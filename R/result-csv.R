# The tidy table as CSV, and back.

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

# The tidy table from CSV, also after a spreadsheet has saved it again.

# Columns whose type does not depend on what their values look like.
text_columns <- c("event", "source", "method", "reason", "expression", "region",
                  "host", "name", "file", "stack", "label", "path", "parent",
                  "platform", "part", "code", "measure")
double_columns <- c("count", "share", "total", "self", "seconds")
integer_columns <- c("rank", "rep", "input", "iteration", "step", "line", "pid",
                     "thread", "depth", "statement")

provenance_words <- c("papi", "perf", "os", "r", "simulated", "counted",
                      "scaled", "sampled", "estimated")

# What people write beside a spreadsheet's formula.
total_pattern <- "^(grand |sub-?)?(totals?|sum|summe|gesamt|average|mean)[ :]*$"

parse_csv <- function(found, file, dec) {
  cells <- csv_body(found, file)
  dec <- dec %||% decimal_mark(cells, found$sep, file)
  columns <- Map(csv_column, cells, names(cells),
                 MoreArgs = list(dec = dec, rows = attr(cells, "rows"),
                                 file = file))
  structure(columns, class = "data.frame",
            row.names = .set_row_names(length(columns[[1L]])))
}

# Finds the first line that names the column `event` (in a summary, `measure`),
# which also shows the separator. Gives `sep`, the number of that line, and the
# `lines` from it on; or NULL.
find_header <- function(lines) {
  for (name in sprintf("[ \u00a0\"]*%s[ \u00a0\"]*", c("event", "measure"))) {
    for (sep in c(",", ";", "\t", "|")) {
      pattern <- sprintf("(^%1$s[%2$s]|[%2$s]%1$s([%2$s]|$))", name, sep)
      at <- grep(pattern, utils::head(lines, 100L), ignore.case = TRUE)[1L]
      if (!is.na(at)) {
        return(list(sep = sep, at = at, lines = lines[at:length(lines)]))
      }
    }
  }
  NULL
}

# A spreadsheet that did not split a line saves it as one quoted cell.
unwrap_cells <- function(lines) {
  wrapped <- "^\"((?:[^\"]++|\"\")*+)\"[,;\t]*$"
  whole <- grepl(wrapped, lines, perl = TRUE)
  inside <- sub(wrapped, "\\1", lines[whole], perl = TRUE)
  replace(lines, whole, gsub("\"\"", "\"", inside, fixed = TRUE))
}

# The cells that are not blank, each with its `text`, `row` and `column`, and
# the `widths` of all rows. Blank cells thus cost no more than their bytes.
split_cells <- function(lines, sep, file) {
  read <- function(reader, ...) {
    connection <- rawConnection(charToRaw(paste0(lines, "\n", collapse = "")))
    on.exit(close(connection))
    tryCatch(
      reader(connection, sep = sep, quote = "\"", comment.char = "",
             blank.lines.skip = FALSE, ...),
      warning = function(warning) {
        stop_reading(file, "a quotation mark is not closed. Was it cut short?")
      }
    )
  }
  widths <- pmax(as.vector(stats::na.omit(read(utils::count.fields))), 1L)
  text <- read(scan, what = "", strip.white = TRUE, na.strings = character(),
               quiet = TRUE, encoding = "UTF-8")
  if (length(text) != sum(widths)) {
    stop_reading(file, "its quotation marks do not pair up.")
  }
  some <- which(nzchar(text))
  list(text = text[some], row = rep(seq_along(widths), widths)[some],
       column = sequence(widths)[some], widths = widths)
}

# The columns as text, without blank rows and columns. The attribute `rows`
# numbers the rows as a spreadsheet does.
csv_body <- function(found, file) {
  cells <- split_cells(found$lines, found$sep, file)
  refuse_row <- function(rows, ...) {
    if (length(rows)) stop_reading(file, "row ", found$at + min(rows) - 1L, ...)
  }
  filled <- nzchar(trim_cells(cells$text))
  top <- filled & cells$row == 1L
  header <- csv_header(cells$text[top], file)
  place <- match(cells$column, cells$column[top])
  rows_of <- function(chosen) tabulate(cells$row[chosen], length(cells$widths))
  as_header <- rows_of(which(cells$text == cells$text[top][place]))
  kept <- which(rows_of(filled) > 0L &
                  (as_header < length(header) | rows_of(filled) > as_header))
  row <- match(cells$row, kept)
  refuse_row(cells$row[filled & is.na(place)], " has a value in a column ",
             "without a name. Name the column or remove it.")
  if (as.double(length(kept)) * length(header) >
        max(1e6, 20 * sum(nchar(found$lines, "bytes")))) {
    stop_reading(file, "its rows fill hardly any of its ", length(header),
                 " columns. Remove the unused ones.")
  }
  grid <- matrix("", length(kept), length(header))
  used <- !is.na(row + place)
  grid[cbind(row[used], place[used])] <- cells$text[used]
  columns <- lapply(seq_along(header), function(at) grid[, at])
  names(columns) <- header
  # Spreadsheets may drop empty cells at the end of a row, but no count.
  needed <- header %in% c("event", "measure", "count", "source")
  refuse_row(kept[cells$widths[kept] < max(cells$column[top][needed]) |
                    is_remark(columns)],
             " lacks its event, count or source. Remove totals and remarks ",
             "from the table.")
  structure(columns, rows = found$at + kept - 1L)
}

csv_header <- function(cells, file) {
  header <- unguard_text(trim_cells(cells))
  known <- tolower(header) %in% c(text_columns, double_columns, integer_columns)
  header[known] <- tolower(header[known])
  if (anyDuplicated(header)) {
    stop_reading(file, "it has two columns named ",
                 quoted(header[anyDuplicated(header)]), ".")
  }
  if (!any(c("event", "measure") %in% header)) {
    stop_reading(file, "its header has no column `event`.")
  }
  header
}

is_remark <- function(columns) {
  key <- trim_cells(columns[["event"]] %||% columns[["measure"]])
  !nzchar(key) | grepl(total_pattern, key, ignore.case = TRUE)
}

# trimws() would try a run of blanks again from each of them.
trim_cells <- function(x) {
  gsub("^[ \t\u00a0]+|[ \t\u00a0]++(*SKIP)$", "", x, perl = TRUE)
}

is_blank_cell <- function(x) toupper(x) %in% c("", "NA", "N/A", "#N/A")

# Which cells are numbers, if `dec` is the decimal mark?
reads_as_number <- function(x, dec) {
  group <- sprintf("[%s '\u2019\u00a0\u202f]", setdiff(c(".", ","), dec))
  whole <- sprintf("([0-9]+|[1-9][0-9]{0,2}(%s[0-9]{2,3})*%s[0-9]{3})", group,
                   group)
  digits <- sprintf("(%1$s([%2$s][0-9]*)?|[%2$s][0-9]+)", whole, dec)
  grepl(sprintf("^[-+]?(%s([eE][-+]?[0-9]+)? ?%%?|Inf|NaN)$", digits), x,
        perl = TRUE)
}

# The mark that the numbers show. Where they do not, a table with commas between
# its columns has decimal points, as papi.save() wrote it.
decimal_mark <- function(cells, sep, file) {
  values <- unlist(cells[!names(cells) %in% text_columns], use.names = FALSE)
  values <- trim_cells(grep("[.,]", values, value = TRUE))
  point <- reads_as_number(values, ".")
  comma <- reads_as_number(values, ",")
  shown <- c("." = any(point & !comma), "," = any(comma & !point))
  open <- values[point & comma &
                   (sep != "," | grepl(",", values, fixed = TRUE))]
  if (all(shown)) {
    stop_reading(file, "it mixes decimal points (", values[point & !comma][1L],
                 ") and commas (", values[comma & !point][1L], "). Use one.")
  }
  if (!any(shown) && length(open)) {
    stop_reading(file, "the mark in ", quoted(open[1L]), " may set off ",
                 "decimals or thousands. Name the decimal mark with ",
                 "dec = \",\" or dec = \".\".")
  }
  if (shown[[","]]) "," else "."
}

csv_column <- function(cells, name, dec, rows, file) {
  trimmed <- trim_cells(cells)
  blank <- is_blank_cell(trimmed)
  numeric <- name %in% c(double_columns, integer_columns)
  if (!name %in% text_columns) {
    wrong <- !blank & !reads_as_number(trimmed, dec)
    if (!numeric && all(blank | toupper(trimmed) %in% c("TRUE", "FALSE"))) {
      return(as.logical(toupper(trimmed)))
    }
    if (!any(wrong)) {
      return(csv_numbers(replace(trimmed, blank, NA), name, dec, file))
    }
    if (numeric) {
      at <- which(wrong)[1L]
      stop_reading(file, "row ", rows[at], " has ", quoted(shorten(cells[at])),
                   " in the column `", name, "`, which must hold numbers.")
    }
  }
  if (name %in% c("event", "source", "method")) cells <- trimmed
  # Their letter case must not make a simulated or scaled count pass for exact.
  if (name %in% c("source", "method")) {
    known <- tolower(cells) %in% provenance_words
    cells[known] <- tolower(cells[known])
  }
  absent <- trimmed == "NA" |
    (blank & name %in% c("source", "method", "reason"))
  replace(unguard_text(cells), absent, NA)
}

csv_numbers <- function(cells, name, dec, file) {
  plain <- chartr(dec, ".", gsub(sprintf("[^-+0-9A-Za-z%s]", dec), "", cells))
  values <- as.numeric(plain) / ifelse(endsWith(cells, "%") %in% TRUE, 100, 1)
  rounded <- grepl("[eE]", plain) & values >= 1e11 & values < 2^53 &
    nchar(gsub("[eE].*|[^0-9]", "", plain)) <= log10(abs(values))
  if (name == "count" && any(rounded)) {
    warn_papi("Counts in ", quoted(file), " such as ", cells[rounded][1L],
              " look rounded by a spreadsheet. Show all digits in that column ",
              "before saving, or use .json.")
  }
  whole <- all(values == round(values) & abs(values) < 2^31, na.rm = TRUE)
  if (name %in% integer_columns && whole) as.integer(values) else values
}
