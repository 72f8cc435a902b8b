# Numbers, words and tables for people.

`%||%` <- function(x, y) if (is.null(x)) y else x

# Every script would pay the milliseconds that formatC() takes to load.
format_count <- function(x) grouped_digits(sprintf("%.0f", as.double(x)))

grouped_digits <- function(whole) {
  gsub("(?<=[0-9])(?=([0-9]{3})+$)", digit_separator(), whole, perl = TRUE)
}

digit_separator <- function() if (getOption("OutDec") == ",") " " else ","

# Whole numbers in full, others to `digits` significant digits.
format_number <- function(x, digits = 5L) {
  x <- as.double(x)
  text <- format_count(x)
  parts <- which(x != round(x))
  size <- floor(log10(abs(x[parts])))
  plain <- sprintf("%.*f", as.integer(pmax.int(digits - 1 - size, 0) *
                                        (size >= -7)), x[parts])
  plain <- paste0(grouped_digits(sub("[.].*", "", plain)),
                  sub("[.]?0*$", "", sub("^[^.]*", "", plain)))
  tiny <- size < -7
  plain[tiny] <- sprintf("%.*g", digits, x[parts][tiny])
  text[parts] <- sub(".", getOption("OutDec"), plain, fixed = TRUE)
  text
}

format_percent <- function(share, digits = 3L) {
  ifelse(is.na(share), "NA", paste0(format_number(100 * share, digits), "%"))
}

# Code without source references. What no parser can have made, but do.call() or
# bquote() may have put there, becomes a name such as `<data.frame>`.
portable_code <- function(x) {
  if (inherits(x, "srcref") || is.null(x)) {
    return(NULL)
  }
  if (is.call(x) || is.pairlist(x) || is.expression(x)) {
    parts <- lapply(as.vector(unclass(x), "list"), portable_code)
    names(parts) <- names(x)
    return(if (is.call(x)) as.call(parts) else as.vector(parts, typeof(x)))
  }
  if (is.symbol(x) || is_literal(x)) x else class_name(x)
}

is_literal <- function(x) {
  is.atomic(x) && !is.raw(x) && length(x) == 1L && is.null(attributes(x))
}

class_name <- function(x) as.name(sprintf("<%s>", class(x)[1L]))

# The same for code that is measured. Nobody measures a bare string or a long
# number, so that is a value too.
measured_as <- function(code) {
  is_value <- is.character(code) || (is.numeric(code) && !isTRUE(code %in% 0:9))
  if (is_value) class_name(code) else portable_code(code)
}

# The same for a call of a verb, which measures its first argument.
portable_call <- function(call) {
  at <- match("expr", names(call), match("", c(names(call)[-1L], "")) + 1L)
  if (at <= length(call)) call[at] <- list(measured_as(call[[at]]))
  portable_code(call)
}

quoted <- function(x) encodeString(x, quote = "\"")

one_line <- function(text) {
  gsub("[[:cntrl:]]", " ", replace(text, is.na(text), ""))
}

shorten <- function(x, width = 60L) {
  x <- printable_utf8(x)
  ifelse(nchar(x) > width, paste0(substr(x, 1L, width - 3L), "..."), x)
}

# Texts that would be shortened to the same keep the place where they differ.
shorten_apart <- function(x, width) {
  whole <- unique(x)
  short <- shorten(whole, width)
  for (alike in unique(short[duplicated(short)])) {
    at <- which(short == alike)
    ends <- shorten(range(whole[at]), Inf)
    lengths <- seq_len(min(nchar(ends)))
    shared <- sum(substring(ends[1L], 1L, lengths) ==
                    substring(ends[2L], 1L, lengths))
    short[at] <- shorten(paste0(
      substr(alike, 1L, width %/% 4L), "...",
      substring(shorten(whole[at], Inf), shared - width %/% 5L + 1L)
    ), width)
  }
  short[match(x, whole)]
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

format_change <- function(share) {
  text <- paste0(ifelse(!is.na(share) & share > 0, "+", ""),
                 format_percent(share))
  # Only a fall to nothing is -100%.
  text[text == "-100%" & share > -1] <- "< -99.9%"
  replace(text, is.infinite(share), "from 0")
}

# The units that people read, as multiples of those that events are counted in.
unit_sizes <- list(
  ns = c(ns = 1, us = 1e3, ms = 1e6, s = 1e9),
  bytes = c(B = 1, kB = 1e3, MB = 1e6, GB = 1e9, TB = 1e12)
)

# The named size of the unit that suits each count, and is at least `least`.
suited_unit <- function(counts, unit, least = 1) {
  sizes <- unit_sizes[[unit]]
  sizes[findInterval(pmax.int(abs(counts), least), sizes)]
}

# Each count in a unit of its own.
format_units <- function(counts, unit, least = 1) {
  rounded <- signif(counts, 3L)
  size <- suited_unit(rounded, unit, least)
  ifelse(is.na(counts), "NA",
         paste(format_number(signif(rounded / size, 3L), 3L), names(size)))
}

format_bytes <- function(bytes) format_units(bytes, "bytes")

# Bytes from samples that stand for `step` each. Under ten of those tell only
# how large the truth can be, and under a hundred are rough.
format_sampled_bytes <- function(bytes, step) {
  most <- bytes + 2 * sqrt(bytes * step) + 3 * step
  unit <- 10^floor(log10(most))
  ifelse(bytes >= 10 * step,
         paste0(ifelse(bytes < 100 * step, "~", ""),
                format_bytes(signif(bytes, 2L + (bytes >= 1000 * step)))),
         paste0("<", format_bytes(ceiling(most / unit) * unit)))
}

format_seconds <- function(seconds) format_units(1e9 * seconds, "ns")

# Samples are never so exact that microseconds would help.
least_sampled <- c(ns = 1e6, bytes = 1)

# Sampled counts of an event with the given `unit`, which may be "".
format_amount <- function(counts, unit) {
  if (!unit %in% names(unit_sizes)) {
    return(format_count(counts))
  }
  least <- least_sampled[[unit]]
  format_units(ifelse(counts < least, signif(counts, 2L), counts), unit, least)
}

# The same for a column, whose entries share their unit and their decimals.
format_amounts <- function(counts, unit) {
  if (!unit %in% names(unit_sizes)) {
    return(format_count(counts))
  }
  size <- suited_unit(max(0, counts) / 10, unit, least_sampled[[unit]])
  values <- counts / size[[1L]]
  decimals <- if (size > 1) 3L - findInterval(max(0, values), c(1, 10, 100))
  # What was measured never reads 0.
  least <- 10^-(decimals %||% 0L)
  tiny <- (values > 0 & values <= least / 2) %in% TRUE
  paste0(ifelse(tiny, "<", ""),
         formatC(replace(values, tiny, least), format = "f",
                 digits = decimals %||% 0L,
                 big.mark = digit_separator()), " ", names(size),
         recycle0 = TRUE)
}

# Text as UTF-8, except what is no text in any encoding.
as_utf8 <- function(x) {
  bytes <- Encoding(x) != "latin1" & (validUTF8(x) | !l10n_info()[["Latin-1"]])
  x[!bytes] <- enc2utf8(x[!bytes])
  Encoding(x) <- "UTF-8"
  x
}

# The same, with stray bytes spelled out.
printable_utf8 <- function(x) {
  if (!is.character(x)) x <- as.character(x)
  iconv(as_utf8(x), "UTF-8", "UTF-8", sub = "byte")
}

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
    width <- 80L - nchar(prefix)
    # Loading strwrap() takes a millisecond, which every script would pay.
    if (isTRUE(nchar(paragraph, "bytes", keepNA = TRUE) < width) &&
          grepl("^[!-~]+((?<![.?!)\"']) [!-~]+)*\\z", paragraph,
                perl = TRUE)) {
      return(paste0(prefix, paragraph))
    }
    strwrap(paragraph, width, initial = prefix,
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
