# Finding the statements that R ran in the text of a script. Pure.
#
# R tells which code it ran, but not from where. It may also have skipped text:
# data that a statement read from stdin(), or the rest of a line that failed.

# A `step` is a list of the `code` that R ran to its end, or of `failed = TRUE`.
# The last may be `ending = TRUE`: the statement that R quit in, if any.
# That step is `exhausted` if R had read all of the script and heard no quit().
# Gives a row for each statement: its `line` and `code`, and whether statements
# were `skipped` before it without a sign. Where not all of the script is code,
# it also has its `last` line.
place_steps <- function(steps, lines) {
  # The parser counts columns in characters only if it is told the encoding.
  valid <- l10n_info()[["UTF-8"]] & validUTF8(lines)
  lines[valid] <- enc2utf8(lines[valid])
  places <- consecutive_places(steps, lines) %||% searched_places(steps, lines)
  field <- function(name, absent) {
    vapply(places, function(place) place[[name]] %||% absent, absent)
  }
  code <- field("text", NA_character_)
  for (at in which(is.na(code))) {
    if (is_done(steps[[at]])) code[at] <- deparse(steps[[at]]$code, nlines = 1L)
  }
  last <- vapply(places, function(place) {
    if (isTRUE(place$parses)) as.integer(place$after$line) else NA_integer_
  }, 0L)
  new_table(line = field("line", NA_integer_), code = shorten(code, 200L),
            skipped = field("skipped", FALSE), last = last)
}

is_done <- function(step) is.null(step$failed) && is.null(step$ending)

# The usual script, of which R ran each statement in turn. NULL for any other.
consecutive_places <- function(steps, lines) {
  parsed <- parse_quietly(lines)
  done <- vapply(steps, is_done, NA)
  n <- sum(done)
  if (is.null(parsed) || n > length(parsed) || !all(utils::head(done, -1L))) {
    return(NULL)
  }
  differs <- function(at) !same_code(parsed[[at]], steps[[at]]$code)
  data_may_follow <- n > 0L && n < length(parsed) &&
    (!is.call(parsed[[n + 1L]]) || reads_input(parsed[[n]]) ||
       isTRUE(steps[[length(steps)]]$exhausted))
  if (data_may_follow || !is.na(Position(differs, seq_len(n)))) {
    return(NULL)
  }
  places <- utils::head(attr(parsed, "srcref"), length(steps))
  lapply(places, function(srcref) {
    list(line = srcref[7L], text = first_line(srcref, lines))
  })
}

searched_places <- function(steps, lines) {
  cursor <- list(line = 1L, rest = lines[1L])
  places <- list()
  unsure <- integer() # failed since the last statement that was recognised
  after_input <- FALSE
  starts <- possible_starts(lines)
  for (step in steps) {
    found <- if (is_done(step)) {
      find_code(step$code, lines, cursor, starts)
    } else {
      find_unfinished(step, lines, cursor, after_input)
    }
    if (has_no_statement(step, found, length(lines), after_input)) break
    if (is_done(step)) {
      if (!isFALSE(found$skipped)) places[unsure] <- list(list())
      found$skipped <- isTRUE(found$skipped) && !after_input
      unsure <- integer()
    } else {
      unsure <- c(unsure, length(places) + 1L)
    }
    places[[length(places) + 1L]] <- as.list(found)
    cursor <- if (is.null(found$after)) {
      line_cursor(lines, length(lines) + 1L)
    } else if (is_done(step)) {
      found$after
    } else {
      line_cursor(lines, found$after$line + 1L)
    }
    after_input <- reads_input(step$code %||% found$code)
  }
  places
}

# Did the script just end? A statement that quits leaves what follows it unread.
has_no_statement <- function(step, found, n_lines, after_input) {
  isTRUE(step$ending) && is.null(step$call) && (is.null(found) || (
    isTRUE(step$exhausted) && (after_input || found$after$line < n_lines)
  ))
}

# For each line, the first from there on that is not just words and numbers.
possible_starts <- function(lines) {
  plain <- grepl("^([[:alnum:][:space:].,_]|-[0-9])*$", lines, useBytes = TRUE)
  end <- length(lines) + 1L
  rev(cummin(rev(c(replace(seq_along(lines), plain, end), end))))
}

# Data ends at the end of a line, but need not be R code. So each line is tried.
find_code <- function(code, lines, cursor, starts) {
  plain <- !is.call(code) || identical(code[[1L]], quote(`-`))
  skipped <- FALSE
  repeat {
    found <- next_statement(lines, cursor)
    if (is.null(found)) {
      return(NULL)
    }
    if (found$parses && same_code(found$code, code)) {
      return(c(found, skipped = skipped))
    }
    skipped <- TRUE
    line <- found$line + 1L
    cursor <- line_cursor(lines, if (plain) line else starts[line])
  }
}

# The first statement that can have failed, or have quit.
find_unfinished <- function(step, lines, cursor, after_input) {
  repeat {
    found <- next_statement(lines, cursor)
    code <- found$code
    names <- if (is.call(code)) all.names(code)
    operands <- if (is.call(code)) all.vars(code, unique = FALSE)
    idle <- if (after_input || isTRUE(step$ending)) {
      sum(!names %in% c("-", "+", "/", "*", ":", "(")) <= length(operands)
    } else {
      isTRUE(found$parses) && !is.language(code)
    }
    if (is.null(found) || !idle) {
      return(found)
    }
    cursor <- line_cursor(lines, found$line + 1L)
  }
}

reads_input <- function(code) {
  is.call(code) && any(c("stdin", "scan") %in% all.names(code))
}

# A cursor is a `line` number, and the `rest` of that line.
line_cursor <- function(lines, line) list(line = line, rest = lines[line])

# The statement at or after a cursor: its `line`, its `text`, whether it
# `parses`, its `code` and the cursor `after` it. NULL at the end.
next_statement <- function(lines, cursor) {
  while (cursor$line <= length(lines) && has_no_code(cursor$rest)) {
    cursor <- line_cursor(lines, cursor$line + 1L)
  }
  left <- length(lines) - cursor$line
  if (left < 0L) {
    return(NULL)
  }
  more <- 0L
  repeat {
    window <- c(cursor$rest, lines[cursor$line + seq_len(more)])
    parsed <- parse_quietly(window, 1L)
    if (length(parsed) || more == left) break
    if (more > 0L && !parser_reaches_end(window)) break
    more <- min(8L * (more + 1L), left)
  }
  if (length(parsed) == 0L) {
    return(list(line = cursor$line, text = trimws(shorten(cursor$rest, 200L)),
                parses = FALSE, after = cursor))
  }
  srcref <- attr(parsed, "srcref")[[1L]]
  rest <- between_columns(window[srcref[8L]], srcref[6L] + 1L, Inf)
  if (nzchar(rest)) rest <- sub("^\\s*;", "", rest, useBytes = TRUE)
  list(line = cursor$line, text = first_line(srcref, window), parses = TRUE,
       code = parsed[[1L]],
       after = list(line = cursor$line + srcref[8L] - 1L, rest = rest))
}

has_no_code <- function(line) {
  !nzchar(line) || grepl("^\\s*(#|$)", line, useBytes = TRUE)
}

# If it stops earlier, more lines would not make a statement of these.
parser_reaches_end <- function(lines) {
  connection <- textConnection(lines, name = "lines")
  on.exit(close(connection))
  tryCatch(suppressWarnings(parse(connection, 1L, keep.source = FALSE)),
           error = function(error) NULL)
  length(readLines(connection, 1L, warn = FALSE)) == 0L
}

parse_quietly <- function(lines, n = -1L) {
  local_options(list(keep.parse.data = FALSE))
  lines <- as.vector(lines)
  tryCatch(suppressWarnings(parse(text = lines, n = n, keep.source = TRUE)),
           error = function(error) NULL)
}

# Source references aside.
same_code <- function(a, b) {
  identical(a, b) || (is.call(a) && is.call(b) && identical(
    deparse(a, control = NULL), deparse(b, control = NULL)
  ))
}

first_line <- function(srcref, lines) {
  more <- srcref[8L] > srcref[7L]
  text <- between_columns(lines[srcref[7L]], srcref[5L],
                          if (more) Inf else srcref[6L])
  text <- shorten(text, 200L)
  if (more) paste(trimws(text), "...") else text
}

# By the parser's columns, in which a tab reaches to a multiple of 8. Its count
# of bytes is not reliable where a character has several.
between_columns <- function(line, first, last) {
  if (validEnc(line) && !grepl("\t", line, fixed = TRUE)) {
    return(substr(line, first, min(last, nchar(line))))
  }
  chars <- strsplit(line, "", useBytes = !validEnc(line))[[1L]]
  column <- Reduce(function(column, tab) {
    if (tab) column %/% 8L * 8L + 8L else column + 1L
  }, chars == "\t", 0L, accumulate = TRUE)[-1L]
  paste(chars[column >= first & column <= last], collapse = "")
}
