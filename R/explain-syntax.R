# What the source says about a call: what stands around it, and which variables
# it reads and sets. Pure; nothing here evaluates the user's code.

head_of <- function(code) {
  if (!is.call(code)) {
    return("")
  }
  head <- code[[1L]]
  if (is.call(head) && head_of(head) %in% c("::", ":::")) head <- head[[3L]]
  if (is.name(head)) as.character(head) else "<Anonymous>"
}

# The arguments, with NULL for an empty one.
parts_of <- function(code) {
  parts <- if (is.call(code)) as.list(code)[-1L] else list()
  parts[vapply(parts, identical, NA, quote(expr = ))] <- list(NULL) # nolint
  parts
}

# An argument by one of its `names`, or else by its place among the unnamed.
argument_of <- function(code, at, names = NULL) {
  parts <- parts_of(code)
  given <- names(parts) %||% character(length(parts))
  found <- c(which(given %in% names), which(!nzchar(given))[at])[1L]
  if (!is.na(found)) parts[[found]]
}

unpiped <- function(code) {
  if (!head_of(code) %in% pipe_operators || length(code) != 3L) {
    return(code)
  }
  stage <- if (is.call(code[[3L]])) code[[3L]] else as.call(list(code[[3L]]))
  if (any(vapply(parts_of(stage), identical, NA, quote(.)))) stage else
    as.call(append(as.list(stage), list(code[[2L]]), 1L))
}

# The `rows` of the syntax tree from a statement of the top level down to `row`,
# with their `code` and `heads`. NULL for a call in a default argument.
code_path <- function(syntax, row) {
  tree <- syntax$tree
  rows <- row
  while (!is.na(tree$parent[rows[1L]])) rows <- c(tree$parent[rows[1L]], rows)
  code <- list(syntax$parsed[[tree$source[row]]][[tree$piece[row]]])
  positions <- tree$position[rows]
  for (at in seq_along(rows)[-1L]) {
    outer <- code[[at - 1L]]
    if (positions[at] >= length(outer) ||
          !is.call(outer[[positions[at] + 1L]])) {
      return(NULL)
    }
    code[[at]] <- outer[[positions[at] + 1L]]
  }
  heads <- vapply(code, head_of, "")
  # Only the part of the path from `first` on runs in the call's own frame.
  first <- max(0L, which(heads %in% c("function", "papi.explain")))
  body <- following(positions, NA) > 2L * (heads == "for")
  list(rows = rows, code = code, heads = heads, positions = positions,
       first = first, loops = which(heads %in% loops & !body %in% FALSE &
                                      seq_along(rows) > first))
}

# All the calls in `code` to one of those `heads`, outside its functions.
calls_to <- function(code, heads) {
  found <- list()
  open <- if (is.call(code) && any(all.names(code) %in% heads)) list(code)
  while (length(open)) {
    is_wanted <- vapply(open, head_of, "") %in% heads
    found <- c(found, open[is_wanted])
    open <- unlist(lapply(open, function(one) {
      if (!identical(one[[1L]], quote(`function`))) {
        parts <- as.list(one)
        parts[vapply(parts, is.call, NA)]
      }
    }), recursive = FALSE, use.names = FALSE)
  }
  found
}

# As all.vars(), but for the names after a `$`.
variables_in <- function(code) {
  if (!is.language(code)) {
    return(character())
  }
  names <- all.vars(code, unique = FALSE)
  for (part in calls_to(code, c("$", "@"))) {
    at <- match(as.character(part[[length(part)]])[1L], names)
    if (!is.na(at)) names <- names[-at]
  }
  unique(names)
}

functions_in <- function(code) {
  names <- all.names(code)
  counts <- function(x) tabulate(match(x, names), length(names))
  names[counts(names) > counts(all.vars(code, unique = FALSE))]
}

root_variable <- function(code) {
  while (is.call(code) && length(code) > 1L) code <- argument_of(code, 1L, "x")
  if (is.name(code)) as.character(code) else NA_character_
}

changing_in_place <- c(":=", "set", "setattr", "setnames", "setorder", "setkey",
                       "setorderv", "setkeyv", "assign")

# What `code` sets: the `names` and `values` of whole variables, of which a
# loop's has none, and those that are `modified` in part.
assignments_in <- function(code) {
  all <- Filter(function(one) length(one) > 2L,
                calls_to(code, c(assignments, "for")))
  names <- vapply(all, function(one) root_variable(one[[2L]]), "")
  whole <- vapply(all, function(one) is.name(one[[2L]]), NA)
  in_place <- Filter(function(one) {
    head_of(one) != "[" || ":=" %in% all.names(one)
  }, if (any(changing_in_place %in% all.names(code))) {
    calls_to(code, c("[", changing_in_place))
  })
  list(names = names[whole],
       values = lapply(all[whole], function(one) {
         if (head_of(one) != "for") one[[3L]]
       }),
       modified = c(names[!whole], vapply(in_place, root_variable, "")))
}

# Adds the `definitions` of the functions at the top level of the sources.
with_definitions <- function(syntax) {
  found <- Filter(function(code) {
    head_of(code) %in% assignments && length(code) == 3L &&
      is.name(code[[2L]]) && head_of(code[[3L]]) %in% c("function", "Vectorize")
  }, unlist(lapply(syntax$parsed, as.list), recursive = FALSE))
  syntax$definitions <- structure(lapply(found, `[[`, 3L), names = vapply(
    found, function(code) as.character(code[[2L]]), ""
  ))
  syntax
}

# The one of that name, if there is just one and that `maker` has made it.
defined_function <- function(syntax, name, maker = "function") {
  found <- syntax$definitions[names(syntax$definitions) %in% name]
  if (length(found) == 1L && head_of(found[[1L]]) == maker) found[[1L]]
}

# The variables that `code` reads, with those that the user's functions in it
# take from outside. NA if it may do more than compute a value from them.
pure_inputs <- function(code, syntax, visited = character()) {
  # What is read in parts comes from a connection, which moves on.
  if (any(c("n", "nrows", "n_max") %in%
            unlist(lapply(calls_to(code, file_readers), names))) ||
        any(lengths(calls_to(code, "readLines")) > 2L)) {
    return(NA_character_)
  }
  called <- functions_in(code)
  applied <- lapply(calls_to(code, names(repeater_kinds)), applied_function)
  called <- c(called, as.character(Filter(is.name, applied)))
  own <- unlist(lapply(calls_to(code, "function"), function(one) {
    c(names(one[[2L]]), assignments_in(one[[3L]])$names)
  }))
  inputs <- setdiff(variables_in(code), c(called, own))
  known <- setdiff(pure_functions, names(syntax$definitions))
  for (name in setdiff(called, c(known, visited))) {
    definition <- if (length(visited) < 8L) defined_function(syntax, name)
    if (is.null(definition)) {
      return(NA_character_)
    }
    visited <- c(visited, name)
    inputs <- union(inputs, pure_inputs(definition, syntax, visited))
  }
  inputs
}

# The function that a call such as sapply() or apply() is given.
applied_function <- function(code) {
  if (!repeater_kinds[head_of(code)] %in% c("apply", "split")) {
    return(NULL)
  }
  at <- switch(head_of(code), mapply = , Map = , Reduce = , Filter = 1L,
               apply = , tapply = , by = , aggregate = , map2 = , map2_dbl = ,
               map2_chr = , rollapply = 3L, ave = , replicate = 99L, 2L)
  argument_of(code, at, c("FUN", ".f", "f"))
}

# Is data.table's `by` the number of each row, as 1:nrow(d) is?
numbers_rows <- function(by) {
  identical(by, quote(.I)) || head_of(by) %in% c(":", "seq_len", "seq") &&
    all(utils::tail(all.names(by, max.names = 2L), 1L) %in% c("nrow", ".N"))
}

# Does a call of seq() go from one value to another by ones, or by days?
steps_by_one <- function(code) {
  if ("..." %in% all.names(code)) {
    return(FALSE)
  }
  code <- match.call(function(from, to, by = 1, ...) NULL, code)
  by <- code$by %||% 1
  !is.null(code$to) && length(code) <= 3L + !is.null(code$by) &&
    is.atomic(by) && by %in% c("1", "day", "days", "1 day")
}

# Code for a sentence. A string stays only if one of the texts `shown` has it.
code_text <- function(code, shown) {
  text <- paste(trimws(deparse(code, 200L, nlines = 4L)), collapse = " ")
  strings <- regmatches(text, gregexpr("\"(?:\\\\.|[^\"])*\"", text,
                                       perl = TRUE))[[1L]]
  is_shown <- vapply(strings, function(one) {
    any(grepl(one, chartr("'", "\"", shown), fixed = TRUE))
  }, NA)
  printable_utf8(if (all(is_shown)) text else hide_strings(text))
}
