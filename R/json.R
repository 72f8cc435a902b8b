# JSON text. It is written here because a job that ran for hours must not lose
# its counts to a missing package, and because every double must survive.

json_strings <- function(x) {
  if (length(x) == 0L) {
    return(character())
  }
  text <- gsub("([\"\\\\])", "\\\\\\1", printable_utf8(x))
  odd <- grepl("[\001-\037]", text)
  for (code in if (any(odd)) 1:31) {
    text[odd] <- gsub(intToUtf8(code), sprintf("\\u%04x", code), text[odd],
                      fixed = TRUE)
  }
  ifelse(is.na(x), "null", paste0("\"", text, "\""))
}

# Decimal text that reads back as the same double. 15 digits do if they, as a
# whole number, give it when divided by an exact power of ten.
exact_numbers <- function(x) {
  x <- as.double(x)
  shift <- 14 - floor(log10(abs(x)))
  digits <- round(x * 10^shift)
  short <- which(shift >= 0 & shift <= 22 & abs(digits) < 1e15 &
                   digits / 10^shift == x)
  whole <- which(x == round(x) & abs(x) <= 2^53)
  form <- replace(replace(rep("%.17g", length(x)), short, "%.15g"), whole,
                  "%.0f")
  sprintf(form, x)
}

# One JSON value for each element of a vector.
json_values <- function(x) {
  if (is.logical(x)) {
    return(ifelse(is.na(x), "null", ifelse(x, "true", "false")))
  }
  if (!is.numeric(x)) {
    return(json_strings(as.character(x)))
  }
  text <- exact_numbers(x)
  text[!is.finite(x)] <- paste0("\"", text[!is.finite(x)], "\"")
  replace(text, is.na(x) & !is.nan(x), "null")
}

# Encloses JSON values, on one line or else on one line each.
json_block <- function(items, open, close, depth = NULL) {
  if (is.null(depth) || sum(nchar(items, "bytes")) < 64L) {
    return(paste0(open, paste(items, collapse = ", "), close))
  }
  margin <- paste0("\n", strrep("  ", depth))
  paste0(open, margin, "  ", paste(items, collapse = paste0(",", margin, "  ")),
         margin, close)
}

json_array <- function(items, depth = NULL) json_block(items, "[", "]", depth)

json_object <- function(items, depth = NULL) {
  json_block(paste0(json_strings(names(items)), ": ", items, recycle0 = TRUE),
             "{", "}", depth)
}

# A list of single values as an object.
json_record <- function(fields, depth = NULL) {
  json_object(vapply(fields, json_values, ""), depth)
}

# A table of plain columns as an array with an object for each row.
json_rows <- function(table, depth) {
  cells <- Map(function(name, column) {
    paste0(name, ": ", json_values(column), recycle0 = TRUE)
  }, json_strings(names(table)), table, USE.NAMES = FALSE)
  rows <- do.call(paste, c(cells, sep = ", "))
  json_array(paste0("{", rows, "}", recycle0 = TRUE), depth)
}

# Nested lists, with nothing simplified.
parse_json_text <- function(text, file) {
  need_package("jsonlite", "Reading JSON")
  tryCatch(jsonlite::parse_json(text), error = function(error) {
    stop_reading(file, "it is not complete, valid JSON (",
                 trimws(sub("\n.*", "", conditionMessage(error))),
                 "). Was it cut short or edited?")
  })
}
