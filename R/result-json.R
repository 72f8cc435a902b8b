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

# Plain R data as JSON nodes, and back. docs/formats.md has the grammar.
#
# Code is taken only as the value of an attribute: as an element of a list it
# would be evaluated by the first do.call() on that list.

node_templates <- list(logical = NA, integer = NA_integer_, double = NA_real_,
                       character = NA_character_)

encode_node <- function(x, depth, code = FALSE) {
  if (is.null(x)) {
    return("null")
  }
  if (code && (is.language(x) || is.pairlist(x))) {
    return(encode_code(x, depth))
  }
  if (isS4(x) || !typeof(x) %in% c(names(node_templates), "list", "raw")) {
    stop_papi("argument", "`x` holds ", describe_value(x), ", which is not ",
              "plain data and cannot be saved. Save as.data.frame(x) instead.")
  }
  encode_vector(x, depth)
}

encode_vector <- function(x, depth) {
  type <- typeof(x)
  extras <- attributes(x)
  rows <- if (type == "list" && .row_names_info(x) < 0L) -.row_names_info(x)
  if (!is.null(rows)) extras$row.names <- NULL
  attributes(x) <- NULL
  if (type == "list" && are_keys(extras[["names"]])) {
    names(x) <- extras[["names"]]
    extras$names <- NULL
  }
  fields <- c(encode_values(x, depth + 1L), rows = rows)
  names(fields)[1L] <- type
  if (length(extras)) {
    fields["attributes"] <- json_object(
      vapply(extras, encode_node, "", depth + 2L, code = TRUE), depth + 1L
    )
  }
  json_object(fields, if (length(fields) > 1L || type == "list") depth)
}

are_keys <- function(names) {
  length(names) > 0L && !anyNA(names) && all(nzchar(names)) &&
    !anyDuplicated(names) && all(validUTF8(as_utf8(names)))
}

encode_values <- function(x, depth) {
  if (is.list(x)) {
    items <- vapply(x, encode_node, "", depth + 1L)
    return(if (is.null(names(x))) json_array(items, depth) else
      json_object(items, depth))
  }
  items <- json_values(if (is.raw(x)) as.integer(x) else x)
  for (at in if (is.character(x) && length(x)) which(!validUTF8(as_utf8(x)))) {
    items[at] <- json_array(as.integer(charToRaw(x[at])))
  }
  json_array(items)
}

# As text where that parses to the same code; else part by part.
encode_code <- function(x, depth) {
  if (is.symbol(x)) {
    return(json_record(list(symbol = as.character(x))))
  }
  x <- portable_code(x)
  text <- deparse1(x, "\n")
  if (identical(tryCatch(str2lang(text), error = function(error) NULL), x)) {
    return(json_record(list(code = text)))
  }
  parts <- vapply(as.list(x), encode_node, "", depth + 2L, code = TRUE)
  fields <- json_array(parts, depth + 1L)
  if (!is.null(names(x))) fields["names"] <- json_array(json_strings(names(x)))
  names(fields)[1L] <- if (is.call(x)) "call" else typeof(x)
  json_object(fields, depth)
}

# Raises ordinary errors, which the reader turns into one about its file.
decode_node <- function(node, code = FALSE) {
  if (is.null(node)) {
    return(NULL)
  }
  type <- node_type(names(node))
  values <- node[[type]]
  x <- switch(type,
    list = lapply(values, decode_node),
    logical = ,
    integer = ,
    double = ,
    character = decode_values(values, type),
    raw = as.raw(decode_values(values, "integer")),
    return(decode_code(node, type, code))
  )
  if (length(node) == 1L) {
    return(x)
  }
  with_attributes(x, c(
    attributes(x), lapply(node[["attributes"]], decode_node, code = TRUE),
    if (!is.null(node[["rows"]])) {
      list(row.names = .set_row_names(node[["rows"]]))
    }
  ))
}

# For what was read from a file. R refuses other attributes that do not fit.
with_attributes <- function(x, values) {
  attributes(x) <- values
  if (is.data.frame(x) && any(vapply(x, NROW, 0) != .row_names_info(x, 2L))) {
    stop("the columns of a table differ in length")
  }
  x
}

# Other tools may have sorted the keys.
node_type <- function(keys) {
  type <- keys[!keys %in% c("attributes", "rows", "names")]
  if (length(type) != 1L) stop("a value has no type")
  type
}

decode_values <- function(values, type) {
  template <- node_templates[[type]]
  values[vapply(values, is.null, NA)] <- list(template)
  if (type == "double") {
    words <- vapply(values, is.character, NA)
    values[words] <- list("Inf" = Inf, "-Inf" = -Inf, "NaN" = NaN)[
      as.character(values[words])
    ]
  } else if (type == "character") {
    bytes <- vapply(values, is.list, NA)
    values[bytes] <- lapply(values[bytes], function(codes) {
      rawToChar(as.raw(unlist(codes)))
    })
  }
  vapply(values, `(`, template, USE.NAMES = FALSE)
}

decode_code <- function(node, type, allowed) {
  if (!type %in% c("code", "symbol", "call", "pairlist", "expression")) {
    stop("a value has the unknown type ", quoted(shorten(type)))
  }
  if (!allowed) stop("it holds code in the place of data")
  value <- node[[type]]
  if (type == "code") {
    return(str2lang(value))
  }
  if (type == "symbol") {
    # The empty symbol stands for a missing argument, as in x[, 1].
    return(if (nzchar(value)) as.name(value) else substitute())
  }
  parts <- lapply(value, decode_node, code = TRUE)
  names(parts) <- unlist(node[["names"]])
  if (type == "call") as.call(parts) else as.vector(parts, type)
}
