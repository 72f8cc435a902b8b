# The calls in R code, and where in its text each was written.
#
# A "source" is a list of the name of its `file`, its `lines`, and its `code`:
# the same lines without what is not R. It may have the `path` that it was read
# from, and the `chunk` of each line.

# See reader_calls() in src/entry/reader.c.
calls_in <- function(code) as_table(.Call(C_reader_calls, as.vector(code)))

parse_or_null <- function(lines) {
  tryCatch(suppressWarnings(parse(text = lines, keep.source = FALSE)),
           error = function(error) NULL)
}

# With the `parsed` code and the `keys` of its calls. NULL if it has none.
new_source <- function(file, lines, code = lines, ...) {
  parsed <- parse_or_null(code)
  if (length(parsed)) {
    list(file = file, lines = lines, code = code, parsed = parsed,
         keys = calls_in(parsed)$key, ...)
  }
}

# Code as R prints it, with all the digits that it takes to be the same code.
# Its strings are `hidden` if a program may have put them there.
printed_source <- function(file, code, hidden = FALSE) {
  for (digits in list(NULL, "digits17")) {
    lines <- deparse(code, 70L, control = c("keepInteger", "keepNA", digits))
    source <- new_source(file, if (hidden) hide_strings(lines) else lines,
                         lines)
    if (identical(c(source$keys, NA_real_)[1L],
                  calls_in(list(code))$key[1L])) {
      return(source)
    }
  }
}

# Every character stays in its column.
hide_strings <- function(lines) {
  if (!any(grepl("[\"']", lines, perl = TRUE))) {
    return(lines)
  }
  found <- gregexpr("([\"'`])(?:\\\\.|(?!\\1).)*+\\1", lines, perl = TRUE)
  regmatches(lines, found) <- lapply(regmatches(lines, found), function(text) {
    quote <- substr(text, 1L, 1L)
    ifelse(quote == "`", text,
           paste0(quote, strrep("*", nchar(text) - 2L), quote))
  })
  lines
}

# calls_in() for all of `sources`, each with the number of its `source`.
source_calls <- function(sources) {
  parsed <- lapply(sources, `[[`, "parsed")
  calls <- .Call(C_reader_calls, do.call(c, c(list(expression()),
                                              unname(parsed))))
  calls$source <- rep(seq_along(parsed), lengths(parsed))[calls$piece]
  calls$piece <- sequence(lengths(parsed))[calls$piece]
  as_table(calls)
}

# The same with the `line`, `column`, `last_line` and `last_column` of each, the
# line at which its expression `starts`, and the `row` of its line in the
# attribute `lines`. A stage of a pipe begins at its function. Little of a long
# file runs, so only the statements that have one of the `keys` are looked at;
# the lines of the others are blank.
located_calls <- function(sources, keys = calls$key) {
  calls <- source_calls(sources)
  lines <- lapply(sources, `[[`, "lines")
  code <- unlist(lapply(sources, `[[`, "code"), use.names = FALSE)
  sizes <- lengths(lapply(sources, `[[`, "parsed"))
  statement <- c(0L, cumsum(sizes))[calls$source] + calls$piece
  wanted <- whole_lines_of(statement[calls$key %in% keys], code)
  rows <- which(statement %in% wanted$statements)
  written <- written_calls(replace(code, wanted$is_other, ""))
  found <- same_calls(match(calls$parent[rows], rows), written)
  written <- table_rows(written, found[match(seq_along(statement), rows)])
  before <- c(0L, cumsum(lengths(lines)))[calls$source]
  calls <- bind_columns(calls, list(
    row = written$line, line = written$line - before, column = written$column,
    last_line = written$last_line - before, last_column = written$last_column,
    starts = written$starts - before
  ))
  lines <- replace(unlist(lines, use.names = FALSE), wanted$is_other, "")
  structure(calls, lines = printable_utf8(lines))
}

# With one column for each character.
parse_with_places <- function(code, of_tokens) {
  code <- gsub("[^\001-\177]", "x", printable_utf8(code), perl = TRUE)
  code <- gsub("\t", " ", code, fixed = TRUE)
  with_options(list(keep.parse.data = of_tokens),
               suppressWarnings(parse(text = code, keep.source = TRUE)))
}

parser_tokens <- function(code) {
  parsed <- parse_with_places(code, TRUE)
  tokens <- as.list(utils::getParseData(parsed, includeText = NA))
  tokens$parent <- match(tokens$parent, tokens$id)
  tokens
}

# Those `statements` of `code` with all that share a line with them, and whether
# each line `is_other` than theirs.
whole_lines_of <- function(statements, code) {
  places <- attr(parse_with_places(code, FALSE), "srcref")
  # These two are the lines of the text, whatever a #line says.
  first <- vapply(places, .subset2, 0L, 7L)
  last <- vapply(places, .subset2, 0L, 8L)
  group <- cumsum(first > previous(last, 0L))
  at <- which(group %in% group[statements])
  rows <- sequence(last[at] - first[at] + 1L, first[at])
  list(statements = at, is_other = !seq_along(code) %in% rows)
}

# The calls of the text, each with its `parent` and its `order` among that
# one's parts, as the parser leaves them: `a -> b` is `b <- a`, and `x |> f()`
# is `f(x)`.
written_calls <- function(code) {
  tokens <- parser_tokens(code)
  n <- length(tokens$id)
  parent <- tokens$parent
  order <- as.double(seq_len(n))
  is_part <- !is.na(parent) & tokens$token != "COMMENT"
  is_call <- tabulate(parent[is_part], n) > 1L &
    !tokens$token %in% c("forcond", "exprlist")
  parts <- function(of) which(is_part & parent %in% of)
  first_part <- function(of) parts(of)[match(of, parent[parts(of)])]
  last_part <- function(of) rev(parts(of))[match(of, rev(parent[parts(of)]))]
  order[first_part(parent[tokens$token == "RIGHT_ASSIGN"])] <- Inf
  begins <- seq_len(n)
  chains <- parent[tokens$token == "SPECIAL" & tokens$text %in% pipe_operators]
  bare <- chains[!is_call[last_part(chains)]]
  begins[bare] <- last_part(bare)

  pipes <- parent[tokens$token == "PIPE"]
  inputs <- first_part(pipes)
  stages <- last_part(pipes)
  slots <- which(tokens$token == "'('")[match(stages, parent[tokens$token ==
                                                               "'('"])]
  for (slot in which(tokens$token == "PLACEHOLDER")) {
    within <- slot
    while (!within %in% stages) within <- parent[within]
    slots[stages == within] <- slot
  }
  parent[inputs] <- parent[slots]
  order[inputs] <- slots
  is_call[stages] <- FALSE
  begins[pipes] <- stages
  while (length(skipped <- which(!is_call[parent]))) {
    parent[skipped] <- parent[parent[skipped]]
  }
  kept <- which(is_call)
  new_table(parent = match(parent[kept], kept), order = order[kept],
            line = tokens$line1[begins[kept]],
            column = tokens$col1[begins[kept]], last_line = tokens$line2[kept],
            last_column = tokens$col2[kept], starts = tokens$line1[kept])
}

pipe_operators <- c("%>%", "%T>%", "%<>%", "%$%", "%!>%")

# The row of `written` for each call that has one of those `parents`, level by
# level. Below a call whose parts differ in number, it is NA.
same_calls <- function(parents, written) {
  parts_of <- function(parent, order) {
    rows <- order(parent, order, na.last = FALSE)
    counts <- tabulate(replace(parent, is.na(parent), 0L) + 1L,
                       length(parent) + 1L)
    list(rows = rows, counts = counts, firsts = cumsum(counts) - counts + 1L)
  }
  ours <- parts_of(parents, seq_along(parents))
  theirs <- parts_of(written$parent, written$order)
  found <- rep(NA_integer_, length(parents))
  level <- other <- 1L
  while (length(level)) {
    counts <- ours$counts[level] * (ours$counts[level] == theirs$counts[other])
    level <- ours$rows[sequence(counts, ours$firsts[level])]
    found[level] <- theirs$rows[sequence(counts, theirs$firsts[other])]
    other <- found[level] + 1L
    level <- level + 1L
  }
  found
}

assignments <- c("<-", "=", "<<-")
loops <- c("for", "while", "repeat")

# The text of a line that precedes each of those `rows` of located_calls().
text_before <- function(calls, rows) {
  lines <- attr(calls, "lines")
  before <- substr(lines[calls$row[rows]], 1L, calls$column[rows] - 1L)
  ifelse(grepl("\\S", before), before, c("", lines)[calls$row[rows]])
}

# What a function, or a reactive of Shiny, is called where it is defined, or NA.
defined_names <- function(calls, rows) {
  if (length(rows) == 0L) {
    return(character())
  }
  parent <- calls$parent[rows]
  within <- calls$name[parent]
  before <- text_before(calls, rows)
  pattern <- "^.*?([[:alnum:]._$@]+|`[^`]+`)\\s*(<<?-|=)\\s*$"
  named <- grepl(pattern, before, perl = TRUE) &
    (within %in% c(assignments, "list") | grepl("[$]methods$", within))
  names <- gsub("`", "", sub(pattern, "\\1", before, perl = TRUE))
  names[!named] <- NA
  method <- which(within %in% c("setMethod", "setGeneric"))
  names[method] <- sub("^[^\"']*[\"']([^\"']*).*", "\\1",
                       attr(calls, "lines")[calls$row[parent[method]]])
  names
}

is_reactive <- function(name) {
  grepl("^(shiny::)?(render[A-Z]|reactive$|eventReactive$|observe(Event)?$)",
        name, perl = TRUE)
}

# For those `rows` of located_calls(): the function that each stands `within`,
# its Shiny `context`, the first line of the outermost `loop` around it, and as
# an attribute the rows of all the `headers` of those.
surroundings <- function(calls, rows) {
  within <- context <- rep(NA_character_, length(rows))
  loop <- rep(NA_integer_, length(rows))
  headers <- integer()
  at <- rows
  while (!all(is.na(at))) {
    name <- calls$name[at]
    reactive <- is_reactive(name)
    defines <- which((reactive | name %in% "function") & at != rows)
    label <- defined_names(calls, at[defines])
    label <- first_known(label, ifelse(reactive[defines], name[defines], NA))
    within[defines] <- first_known(within[defines], label)
    context[defines] <- first_known(context[defines],
                                    ifelse(reactive[defines], label, NA))
    loop[name %in% loops] <- calls$line[at[name %in% loops]]
    headers <- union(headers, at[c(defines, which(name %in% loops))])
    at <- calls$parent[at]
  }
  structure(new_table(within = within, context = context, loop = loop),
            headers = headers)
}

# A round number is a size, and no key.
hide_digits <- function(text) {
  first <- "(?<![0-9.])(?![0-9]{1,2}0+(?![0-9]))(?=[0-9]{4})"
  gsub(paste0("(?:\\G(?!^)|", first, ")[0-9]"), "*", text, perl = TRUE)
}

frameworks <- c("{", "(", "if", "switch", "function", loops, assignments)

# The lines of located_calls() with the strings only of those `costly` rows, as
# any other may be a key, and so may a comment. A statement that just shares a
# line with one of the `rows` loses its long numbers too.
without_idle_values <- function(calls, rows, costly) {
  whole <- cut_comments(attr(calls, "lines"))
  lines <- replace(whole, grep("[\"']", whole),
                   hide_strings(grep("[\"']", whole, value = TRUE)))
  at <- seq_len(nrow(calls))
  holds <- function(rows) {
    findInterval(at + calls$size - 1L, rows) > findInterval(at - 1L, rows)
  }
  is_statement <- is.na(calls$parent) | calls$name[calls$parent] %in% "{"
  # To set a part, as in d[i, "a"] <- x, is the work of the assignment.
  is_target <- calls$position == 1L & calls$parent %in% costly &
    calls$name[calls$parent] %in% assignments
  shown <- (at %in% costly | is_target) & !calls$name %in% frameworks
  hidden <- (is_statement | calls$name %in% frameworks[-2L]) & !shown
  idle <- is_statement & !holds(rows) & calls$line == calls$last_line &
    calls$row %in% calls$row[rows]
  outer <- cummax((at + calls$size) * shown)
  masked <- lines
  # Outer calls come first, and inner ones overrule them.
  for (at in which((shown | idle | (hidden & at < outer)) &
                     !is.na(calls$row))) {
    span <- calls$row[at] + 0:(calls$last_line[at] - calls$line[at])
    from <- replace(rep(1L, length(span)), 1L, calls$column[at])
    to <- replace(rep(1e6L, length(span)), length(span), calls$last_column[at])
    text <- substr(if (shown[at]) whole[span] else masked[span], from, to)
    # `substr<-` would spell out what the locale lacks, and shift the columns.
    lines[span] <- paste0(substr(lines[span], 1L, from - 1L),
                          if (idle[at]) hide_digits(text) else text,
                          substring(lines[span], to + 1L))
  }
  lines
}

longest_call <- 200L

# The `name` and `text` of those `rows` of located_calls(), and the number of
# `lines` that the text is from. Only a call that is `whole` and has no block
# in it is given beyond its first line.
call_words <- function(calls, rows, whole = TRUE) {
  lines <- attr(calls, "lines")
  one <- table_rows(calls, rows)
  more <- one$last_line - one$line
  blocks <- c(0L, cumsum(calls$name %in% "{"))
  shown <- ifelse(whole & blocks[rows + one$size] == blocks[rows] & more < 12L,
                  more, 0L)
  text <- substr(lines[one$row], one$column,
                 ifelse(more == 0L, one$last_column, 1e6L))
  for (at in which(shown > 0L)) {
    rest <- lines[one$row[at] + seq_len(more[at])]
    rest[more[at]] <- substr(rest[more[at]], 1L, one$last_column[at])
    text[at] <- paste(without_comments(c(text[at], rest)), collapse = " ")
  }
  cut <- more > shown
  text[cut] <- paste(without_comments(text[cut]), "...")
  name <- first_known(one$name, "<Anonymous>")
  first <- pmin(rows + 1L, nrow(calls))
  replaces <- name %in% assignments & one$size > 1L &
    calls$position[first] == 1L
  name[replaces] <- paste0(calls$name[first[replaces]], "<-")
  bare <- name %in% pipe_operators & make.names(text) == text
  name[bare] <- text[bare]
  new_table(name = printable_utf8(name), text = shorten(text, longest_call),
            lines = shown + 1L)
}

cut_comments <- function(lines) {
  at <- grep("#", lines, fixed = TRUE)
  code <- "^((?:[^#\"'`]|([\"'`])(?:\\\\.|(?!\\2).)*+\\2)*+)#.*"
  replace(lines, at, trimws(sub(code, "\\1", lines[at], perl = TRUE), "right"))
}

without_comments <- function(lines) trimws(cut_comments(lines))

# The `line`, `column` and `text` of calls of a loaded package, in its functions
# as R prints them, and the function that each stands `within`. A function is
# found by its key, so one that has changed since is not.
printed_places <- function(package, keys, nodes) {
  functions <- package_functions(package)
  roots <- calls_in(functions)
  roots <- table_rows(roots, is.na(roots$parent))
  functions <- functions[roots$piece[match(unique(keys), roots$key, 0L)]]
  sources <- Filter(length, Map(printed_source, names(functions), functions))
  if (length(sources) == 0L) {
    return(NULL)
  }
  calls <- located_calls(sources)
  roots <- which(is.na(calls$parent))
  rows <- roots[match(keys, calls$key[roots])] + nodes
  known <- which(!is.na(calls$line[rows]))
  rows <- rows[known]
  new_table(at = known, line = calls$line[rows], column = calls$column[rows],
            text = call_words(calls, rows)$text,
            within = names(sources)[calls$source[rows]])
}

# Those of its namespace, and the methods in its tables and its classes.
package_functions <- function(package) {
  within <- function(value, name, depth) {
    if (typeof(value) == "closure") {
      attributes(value) <- NULL
      return(structure(list(value), names = name))
    }
    if (typeof(value) == "environment" && depth < 2L) {
      names <- names(as.environment(value))
      value <- mget(names[!vapply(names, bindingIsActive, NA, value)], value)
    } else if (typeof(value) != "list" || is.object(value) || depth > 2L) {
      return(list())
    }
    labels <- paste0(sub("^[.]__T__(.*):.*", "\\1", name),
                     if (depth > 0L) "$", names(value))
    do.call(c, unname(Map(within, value, rep_len(labels, length(value)),
                          depth + 1L)))
  }
  if (!requireNamespace(package, quietly = TRUE)) {
    return(list())
  }
  functions <- within(asNamespace(package), "", 0L)
  functions[order(grepl("$", names(functions), fixed = TRUE))]
}
