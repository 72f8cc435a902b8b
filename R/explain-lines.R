# Lines for code that was parsed without its source. R's profiler knows no
# others, and neither Rscript nor source() keeps them unless asked to.

# Gives the `code` to run in place of the origin's own (NULL if that will do),
# and a function that will `restore` the user's functions. `call` is the verb's.
lend_lines <- function(origin, call) {
  script <- NULL
  delayedAssign("script", running_script_calls())
  bound <- users_bindings(origin)
  originals <- lapply(bound, `[[`, "value")
  lent <- lapply(bound, function(one) with_lines(one$value, one$name, script))
  code <- if (is.call(origin$code)) code_with_lines(origin$code, call, script)
  changed <- which(!as.logical(Map(is_same, originals, lent)))
  rebind <- function(from, to) {
    for (at in changed) {
      one <- bound[[at]]
      if (is_same(get0(one$name, one$env, inherits = FALSE), from[[at]])) {
        assign(one$name, to[[at]], one$env)
      }
    }
  }
  rebind(originals, lent)
  old <- options(keep.source = TRUE)
  list(code = code, restore = function() {
    options(old)
    rebind(lent, originals)
  })
}

is_same <- function(x, y) identical(x, y, ignore.srcref = FALSE)

# The `name`, `env` and `value` of each binding that holds functions of the
# user's, that the code can reach and that may be replaced. Dispatch finds
# methods that no code names.
users_bindings <- function(origin) {
  found <- list()
  seen <- utils::hashtab()
  visit <- function(names, env) {
    values <- users_values(names, env)
    for (name in names(values)) {
      home <- home_of(name, env)
      if (utils::numhash(seen) < most_values_searched &&
            is.null(utils::gethash(seen, list(name, home)))) {
        utils::sethash(seen, list(name, home), TRUE)
        found[[length(found) + 1L]] <<- list(name = name, env = home,
                                             value = values[[name]])
      }
    }
  }
  methods <- grep(".[.].", names(globalenv()), value = TRUE)
  visit(union(names_in(origin$code), methods), origin$env)
  done <- 0L
  while (done < length(found)) {
    done <- done + 1L
    value <- found[[done]]$value
    for (fun in functions_in(value)) {
      visit(names_in(body(fun)), environment(fun))
    }
    if (inherits(value, "R6ClassGenerator")) {
      visit(c("public_methods", "private_methods"), value)
    }
  }
  Filter(function(one) !bindingIsLocked(one$name, one$env), found)
}

names_in <- function(code) {
  if (is.language(code)) unique(all.names(code)) else character()
}

is_users_function <- function(fun) {
  typeof(fun) == "closure" && !isS4(fun) && !isdebugged(fun) &&
    !isNamespace(environment(fun))
}

is_short_list <- function(value) {
  typeof(value) == "list" && !is.object(value) && length(value) <= 100L
}

functions_in <- function(value) {
  Filter(is_users_function, if (is_short_list(value)) value else list(value))
}

# A function, or a list of some, with lines.
with_lines <- function(value, name, script) {
  is_bare <- function(one) {
    is_users_function(one) && is.null(attr(one, "srcref"))
  }
  if (is_bare(value)) {
    return(function_with_lines(value, name, script))
  }
  for (at in if (is_short_list(value)) which(vapply(value, is_bare, NA))) {
    label <- c(setdiff(names(value)[at], ""), paste0(name, at))[1L]
    value[[at]] <- function_with_lines(value[[at]], label, script)
  }
  value
}

# Code that is data must stay as it was.
unplace_quoted <- function(placed, plain) {
  if (calls(plain, c("quote", "bquote", "substitute", "expression", "~"))) {
    return(plain)
  }
  for (at in seq_along(plain)) {
    if (is.call(plain[[at]])) {
      placed[[at]] <- unplace_quoted(placed[[at]], plain[[at]])
    }
  }
  placed
}

# Compiled now, or R would do that anew while the time is taken.
function_with_lines <- function(fun, name, script) {
  code <- call("function", formals(fun), body(fun), NULL)
  placed <- find_in_script(code, script)$placed %||% with_own_text(code, name)
  if (is.null(placed)) {
    return(fun)
  }
  lent <- eval(unplace_quoted(placed, code), list(`function` = `function`))
  environment(lent) <- environment(fun)
  attributes(lent) <- c(attributes(lent), attributes(fun))
  if (compiler::enableJIT(-1L) == 0L && !is_compiled(fun)) {
    return(lent)
  }
  compiler::cmpfun(lent, list(suppressAll = TRUE))
}

is_compiled <- function(fun) {
  attributes(fun) <- NULL
  plain <- as.function(c(formals(fun), list(body(fun))), environment(fun))
  !identical(fun, plain, ignore.bytecode = FALSE)
}

# Only what stands in braces has lines. NULL if the code is to stay as it is.
code_with_lines <- function(code, call, script) {
  if (calls(code, "{") && !is.null(attr(code, "srcref"))) {
    return(NULL)
  }
  place <- attr(call, "srcref")
  if (is.null(place) && identical(code, utils::removeSource(code))) {
    call <- find_in_script(call, script)
    found <- find_in_script(code, call$inner %||% script)
    if (is.null(found)) {
      return(with_own_text(code, "expr", braced = TRUE))
    }
    code <- unplace_quoted(found$placed, code)
    place <- found$place
  }
  place <- place %||% attr(parse_as("expr", deparse(code)), "srcref")[[1L]]
  in_braces(code, place)
}

in_braces <- function(code, place) {
  structure(call("{", code), srcref = list(place, place),
            srcfile = attr(place, "srcfile"))
}

parse_as <- function(name, lines) {
  parse(text = lines, keep.source = TRUE,
        srcfile = srcfilecopy(paste0("<", name, ">"), lines))
}

# The code with the lines of its deparsed text, if that text is the same code.
with_own_text <- function(code, name, braced = FALSE) {
  lines <- deparse(code, width.cutoff = 100L)
  same <- tryCatch(identical(parse(text = lines, keep.source = FALSE)[[1L]],
                             code), error = function(error) FALSE)
  if (!same) {
    return(NULL)
  }
  parsed <- parse_as(name, lines)
  if (!braced) {
    return(parsed[[1L]])
  }
  place <- attr(parsed, "srcref")[[1L]]
  in_braces(unplace_quoted(parsed[[1L]], code), place)
}

# The file of Rscript, and those that source() is reading.
running_scripts <- function() {
  arguments <- commandArgs()
  arguments <- arguments[seq_len(match("--args", arguments,
                                       length(arguments)))]
  given <- c(sub("^--file=", "", grep("^--file=", arguments, value = TRUE)),
             arguments[which(arguments == "-f") + 1L])
  sourced <- lapply(seq_len(sys.nframe()), function(frame) {
    if (identical(sys.function(frame), source)) sys.frame(frame)$ofile
  })
  c(gsub("~+~", " ", given, fixed = TRUE), unlist(Filter(is_string, sourced)))
}

# Every call in those files, and in the files that they source() by name: as
# `plain` code, `placed` with its lines, and the `place` of its statement.
running_script_calls <- function(files = running_scripts(), done = NULL) {
  files <- files[utils::file_test("-f", files) & file.size(files) > 0]
  files <- setdiff(normalizePath(files), done)
  found <- unlist(lapply(files, function(file) {
    tryCatch(suppressWarnings({
      placed <- parse(file, keep.source = TRUE)
      calls_within(parse(file, keep.source = FALSE), placed, NULL)
    }), error = function(error) NULL)
  }), recursive = FALSE)
  named <- unlist(lapply(found, function(one) {
    if (identical(one$plain[[1L]], quote(source))) {
      Filter(is_string, as.list(one$plain))
    }
  }))
  c(found, if (length(named)) running_script_calls(named, c(done, files)))
}

calls_within <- function(plain, placed, place) {
  places <- attr(placed, "srcref")
  unlist(lapply(seq_along(plain), function(at) {
    if (!is.call(plain[[at]])) {
      return(NULL)
    }
    if (is.list(places)) place <- places[[at]]
    inner <- calls_within(as.list(plain[[at]]), placed[[at]], place)
    c(list(list(plain = plain[[at]], placed = placed[[at]], place = place,
                inner = inner)), inner)
  }), recursive = FALSE)
}

# Code that is written twice cannot be placed.
find_in_script <- function(code, script) {
  found <- Filter(function(one) identical(one$plain, code), script)
  if (length(found) == 1L) found[[1L]]
}
