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

# Drops source references, and replaces what do.call() may have put into a call
# but is not plain data by a name such as `<function>`.
portable_code <- function(x) {
  if (inherits(x, "srcref") || is.null(x)) {
    return(NULL)
  }
  if (is.call(x) || is.pairlist(x) || is.expression(x)) {
    parts <- lapply(as.list(x), portable_code)
    names(parts) <- names(x)
    return(if (is.call(x)) as.call(parts) else as.vector(parts, typeof(x)))
  }
  if (is.symbol(x) || is_plain(x)) x else as.name(sprintf("<%s>", class(x)[1L]))
}

is_plain <- function(x) {
  !inherits(try(encode_node(x, 0L), silent = TRUE), "try-error")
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
  if (length(node) > 1L) {
    attributes(x) <- c(
      attributes(x), lapply(node[["attributes"]], decode_node, code = TRUE),
      if (!is.null(node[["rows"]])) {
        list(row.names = .set_row_names(node[["rows"]]))
      }
    )
    if (is.data.frame(x) && any(vapply(x, NROW, 0) != .row_names_info(x, 2L))) {
      stop("the columns of a table differ in length")
    }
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
