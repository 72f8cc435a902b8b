# Plain data from the files of saveRDS(). readRDS() is no way to read them: it
# loads the packages that a file names, gives promises that run at first touch,
# and trusts attributes that do not fit. So the stream is taken apart here, and
# R decodes only its vectors. "R Internals" describes it.

rds_types <- c(
  symbol = 1L, pairlist = 2L, "a function" = 3L, environment = 4L,
  "a promise" = 5L, call = 6L, "a function" = 7L, "a function" = 8L,
  string = 9L, logical = 10L, integer = 13L, double = 14L, complex = 15L,
  character = 16L, list = 19L, expression = 20L, "byte code" = 21L,
  "an external pointer" = 22L, "a weak reference" = 23L, raw = 24L,
  "an S4 object" = 25L, compact = 238L, root = 241L, root = 242L,
  "an attached package" = 248L, "a namespace" = 249L, "a namespace" = 250L,
  missing = 251L, root = 253L, null = 254L, reference = 255L
)

rds_widths <- c(logical = 4, integer = 4, double = 8, complex = 16, raw = 1)

# gzfile() recognises every compression that saveRDS() has, and none.
unpacked_bytes <- function(file, most) {
  connection <- gzfile(normalizePath(file), "rb")
  on.exit(close(connection))
  chunks <- list(raw())
  while (most > 0) {
    chunk <- readBin(connection, "raw", min(most, 2^22))
    chunks[[length(chunks) + 1L]] <- chunk
    most <- if (length(chunk)) most - length(chunk) else 0
  }
  unlist(chunks)
}

is_rds <- function(file) {
  start <- tryCatch(suppressWarnings(unpacked_bytes(file, 10L)),
                    error = function(error) raw())
  if (length(grepRaw("^A\r?\n[23]\r?\n[0-9]{4}", start))) {
    stop_reading(file, "saveRDS() wrote it as text. Save it again without ",
                 "`ascii = TRUE`.")
  }
  identical(start[1:5], as.raw(c(0x58, 0x0a, 0, 0, 0)))
}

# Raises ordinary errors for damage, as decode_node() does.
read_rds <- function(file) {
  stream <- new.env(parent = emptyenv())
  stream$file <- file
  stream$bytes <- unpacked_bytes(file, max_file_bytes + 1)
  if (length(stream$bytes) > max_file_bytes) {
    stop_reading(file, "it unpacks to more than 1 GB. Save it in parts.")
  }
  stream$at <- 2
  stream$seen <- list()
  version <- take_integers(stream, 3L)[1L]
  if (version == 3L) take_bytes(stream, take_integers(stream)) # the encoding
  stream$header <- stream$bytes[seq_len(stream$at)]
  x <- take_item(stream, "data")
  if (stream$at < length(stream$bytes)) stop("more follows its object")
  x
}

take_bytes <- function(stream, n) {
  force(n)
  if (!isTRUE(n >= 0 && stream$at + n <= length(stream$bytes))) {
    stop("it ends too early")
  }
  stream$at <- stream$at + n
  if (n > 0) stream$bytes[(stream$at - n + 1):stream$at] else raw()
}

take_integers <- function(stream, n = 1L) {
  readBin(take_bytes(stream, 4L * n), "integer", n, endian = "big")
}

take_length <- function(stream) {
  n <- take_integers(stream)
  if (!isTRUE(n >= 0L && n <= length(stream$bytes) - stream$at)) {
    stop("a vector is longer than the file")
  }
  n
}

rds_type <- function(flags) {
  type <- names(rds_types)[match(bitwAnd(flags, 255L), rds_types)]
  if (is.na(type)) stop("a value has an unknown type")
  type
}

has_attributes <- function(flags) bitwAnd(flags, 512L) > 0L

refuse_item <- function(stream, what) {
  stop_reading(stream$file, "it holds ", what, ", which is not plain data. ",
               "Save only a result in it, or use papi.save().")
}

# `place` is "data", "attribute" or "call". As in JSON, code is taken only as an
# attribute, and an environment only within a call, where the source references
# have one. It becomes a name.
take_item <- function(stream, place, flags = take_integers(stream)) {
  type <- rds_type(flags)
  is_code <- c("symbol", "reference", "missing", "pairlist", "call",
               "expression")
  if (type %in% is_code && place == "data") refuse_item(stream, "code")
  if (type %in% c("environment", "root") && place != "call") {
    refuse_item(stream, "an environment")
  }
  switch(type,
    null = NULL,
    missing = substitute(),
    symbol = keep_seen(stream, as.name(take_strings(stream, 1L))),
    reference = stream$seen[[
      if (flags > 255L) flags %/% 256L else take_length(stream)
    ]],
    root = quote(`<environment>`),
    environment = skip_environment(stream),
    pairlist = as.pairlist(take_cells(stream, "call", flags)),
    call = portable_code(as.call(take_cells(stream, "call", flags))),
    compact = take_compact(stream, place),
    string = stop("a string stands alone"),
    if (grepl(" ", type)) {
      refuse_item(stream, type)
    } else {
      take_vector(stream, place, type, flags)
    }
  )
}

keep_seen <- function(stream, value) {
  stream$seen[[length(stream$seen) + 1L]] <- value
  value
}

skip_environment <- function(stream) {
  name <- keep_seen(stream, quote(`<environment>`))
  take_integers(stream) # is it locked?
  for (part in c("parent", "frame", "table", "attributes")) {
    take_item(stream, "call")
  }
  name
}

# The cells of a pairlist or a call, as a list without their attributes.
take_cells <- function(stream, place, flags = take_integers(stream)) {
  values <- list()
  tags <- character()
  while (rds_type(flags) %in% c("pairlist", "call")) {
    if (has_attributes(flags)) take_cells(stream, "call")
    at <- length(values) + 1L
    is_tagged <- bitwAnd(flags, 1024L) > 0L
    tags[at] <- if (is_tagged) as.character(take_item(stream, "call")) else ""
    values[at] <- list(take_item(stream, place))
    flags <- take_integers(stream)
  }
  if (any(nzchar(tags))) names(values) <- tags
  # The state of a compact vector ends in a value instead of NULL.
  last <- take_item(stream, "data", flags)
  c(values, if (!is.null(last)) list(last))
}

take_vector <- function(stream, place, type, flags) {
  n <- take_length(stream)
  x <- switch(type,
    character = take_strings(stream, n),
    list = lapply(seq_len(n), function(at) {
      take_item(stream, if (place == "call") place else "data")
    }),
    expression = as.expression(lapply(seq_len(n), function(at) {
      take_item(stream, "call")
    })),
    decode_vector(stream, type, n, take_bytes(stream, n * rds_widths[[type]]))
  )
  if (has_attributes(flags)) take_attributes(stream, place, x) else x
}

take_attributes <- function(stream, place, x) {
  force(x)
  with_attributes(x, take_cells(stream, if (place == "call") place else
    "attribute"))
}

# Each string has four bytes of flags and four of length, which is -1 for NA.
take_strings <- function(stream, n) {
  bytes <- stream$bytes
  at <- stream$at
  starts <- numeric(n)
  for (i in seq_len(n)) {
    starts[i] <- at
    size <- sum(as.integer(bytes[at + 5:8]) * c(2^24, 2^16, 2^8, 1))
    at <- at + 8 + if (size == 2^32 - 1) 0 else size
  }
  body <- take_bytes(stream, at - stream$at)
  if (any(bytes[starts + 4] != as.raw(rds_types[["string"]]) |
            (bytes[starts + 3] & as.raw(6L)) != as.raw(0L))) {
    stop("a text holds something other than strings")
  }
  decode_vector(stream, "character", n, body)
}

decode_vector <- function(stream, type, n, body) {
  force(body)
  unserialize(c(
    stream$header, writeBin(c(rds_types[[type]], n), raw(), endian = "big"),
    body
  ))
}

# R's own compact forms, such as that of 1:n. Others need their package's code.
take_compact <- function(stream, place) {
  form <- vapply(take_cells(stream, "attribute")[1:2], as.character, "")
  if (form[2L] != "base") {
    refuse_item(stream, paste("a vector of the package", shorten(form[2L])))
  }
  x <- if (startsWith(form[1L], "compact_")) {
    state <- take_item(stream, "data") # the length, the start and the step
    if (state[[1L]] > max_file_bytes / 8) stop("a sequence is too long")
    as.vector(state[[2L]]:(state[[2L]] + state[[3L]] * (state[[1L]] - 1)),
              if (form[1L] == "compact_intseq") "integer" else "double")
  } else {
    state <- take_cells(stream, if (place == "call") place else "data")
    if (form[1L] == "deferred_string") deferred_text(state) else state[[1L]]
  }
  take_attributes(stream, place, x)
}

# Numbers that were to become text, and the option `scipen` of that moment.
deferred_text <- function(state) {
  local_options(list(scipen = state[[2L]][[1L]], OutDec = "."))
  as.character(unclass(state[[1L]]))
}
