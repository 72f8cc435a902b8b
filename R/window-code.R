# The user's code: where it was written, and how to run it (again).
#
# A "frame" is an environment whose `expr` is a promise of that code. Forcing
# it there costs the same however many functions have passed the frame on.

promise_frame <- function(code, env) {
  frame <- new.env(hash = FALSE, parent = emptyenv())
  do.call(delayedAssign, list("expr", code, env, frame))
  frame
}

# The frame of an origin (see below) whose value is never to be run as code.
final_frame <- function(origin) {
  frame <- promise_frame(origin$code, origin$env)
  frame$.final <- TRUE
  frame
}

# To be called as code_frame(expr) by a verb that has that argument.
code_frame <- function(expr) {
  if (missing(expr)) promise_frame(NULL, emptyenv()) else parent.frame()
}

home_of <- function(name, env) {
  while (!identical(env, emptyenv()) && !exists(name, env, inherits = FALSE)) {
    env <- parent.env(env)
  }
  env
}

is_dot_symbol <- function(code) {
  is.symbol(code) && grepl("^[.][.][0-9]+$", as.character(code))
}

# A frame that was copied from another process has no call on this one's stack,
# so it bears its arguments by name (..1 for the first of the dots). Each has
# its `code` and `env`, or the text of the code that was `spent` on its value
# before the copy.
copied_argument <- function(symbol, home) {
  argument <- attr(home, "papi_arguments")[[as.character(symbol)]]
  assigned_since <- !is.null(argument$env) && !is_dot_symbol(symbol) &&
    !identical(held_by(symbol, home), argument$code)
  if (!assigned_since) argument
}

# The `code` and `env` that were passed for an argument of a running function,
# or NULL if `symbol` is no such argument (any more).
passed_for <- function(symbol, env) {
  name <- as.character(symbol)
  formal <- if (is_dot_symbol(symbol)) "..." else name
  home <- home_of(formal, env)
  argument <- copied_argument(symbol, home)
  if (!is.null(argument$env)) {
    return(argument)
  }
  frame <- Position(function(one) identical(one, home), sys.frames())
  if (is.na(frame) || !formal %in% names(formals(sys.function(frame)))) {
    return(NULL)
  }
  parent <- sys.parents()[frame]
  caller <- if (parent < frame) {
    sys.frame(parent)
  } else {
    do.call(parent.frame, list(), envir = home)
  }
  call <- match.call(sys.function(frame), sys.call(frame), FALSE, caller)
  if (formal == "...") {
    position <- as.integer(substring(name, 3L))
    return(list(code = call$...[[position]], env = caller))
  }
  held <- held_by(symbol, home)
  if (!name %in% names(call)) {
    if (identical(held, formals(sys.function(frame))[[name]])) {
      list(code = held, env = home)
    }
  } else if (is_dot_symbol(call[[name]]) || identical(held, call[[name]])) {
    list(code = call[[name]], env = caller)
  }
}

# A promise's code, or else the variable's value.
held_by <- function(symbol, home) {
  if (identical(home, globalenv())) {
    eval(symbol, home)
  } else {
    do.call(substitute, list(symbol, home))
  }
}

# Follows an argument back through the functions that passed it along, to the
# `code` as it was written and the `env` it is to run in. `caller` is the frame
# in which the argument itself was written.
origin_of <- function(symbol, env) {
  origin <- list(code = symbol, env = env)
  caller <- NULL
  for (step in seq_len(sys.nframe() + 1L)) {
    passed <- if (is.symbol(origin$code)) passed_for(origin$code, origin$env)
    if (is.null(passed)) break
    origin <- passed
    if (is.null(caller) && !is_dot_symbol(origin$code)) caller <- origin$env
  }
  c(origin, list(caller = caller %||% origin$env))
}

calls <- function(code, functions) {
  is.call(code) && sub("^base::", "", deparse(code[[1L]])[1L]) %in% functions
}

is_quotation <- function(code) {
  is.expression(code) || calls(code, c("quote", "bquote", "expression"))
}

# A variable, or a part of one such as the X[[i]] that lapply() passes.
is_lookup <- function(code) {
  is.symbol(code) || (calls(code, c("[[", "[", "$", "(")) && all(vapply(
    as.list(code)[-1L], function(part) is.atomic(part) || is_lookup(part), NA
  )))
}

# The frame that called lapply() and its kin, if `env` is one of theirs.
outside_base <- function(env) {
  while (identical(parent.env(env), .BaseNamespaceEnv)) {
    above <- do.call(parent.frame, list(), envir = env)
    if (identical(above, env)) break
    env <- above
  }
  env
}

looked_up <- function(origin) {
  tryCatch(eval(origin$code, origin$env), error = function(error) NULL)
}

# If the origin is written as a quotation, or looks one up, the origin of the
# quoted code; else NULL. A call that code merely returns is not a quotation.
unquoted <- function(origin) {
  code <- origin$code
  if (!is_lookup(code) && !is_quotation(code)) {
    return(NULL)
  }
  # What code looks up may not exist yet. If it never does, the code will tell.
  value <- if (is_quotation(code)) eval(code, origin$env) else looked_up(origin)
  if (is.symbol(code) && is.language(value)) {
    held <- held_by(code, home_of(as.character(code), origin$env))
    if (!identical(held, value) && !is_quotation(held)) value <- NULL
  }
  if (is.language(value)) {
    list(code = as_one_call(value), env = outside_base(origin$caller))
  }
}

as_one_call <- function(code) {
  if (is.expression(code)) as.call(c(as.name("{"), as.list(code))) else code
}

# The origin of code that is to run more than once.
repeatable <- function(symbol, env) resolved_origin(origin_of(symbol, env))

resolved_origin <- function(origin) {
  unquoted(origin) %||% require_unspent(origin)
}

require_unspent <- function(origin) {
  if (!is.symbol(origin$code)) {
    return(origin)
  }
  name <- if (is_dot_symbol(origin$code)) "..." else as.character(origin$code)
  spent <- copied_argument(origin$code, home_of(name, origin$env))$spent
  if (!is.null(spent)) {
    stop_papi(
      "argument", "Cannot repeat `", spent, "`: it was evaluated before ",
      "papi.simulate(), so only its value is here. Pass the argument on ",
      "without using it first."
    )
  }
  origin
}

# origin_of() for each of the `...` in `env`, named by its name or its text.
dot_origins <- function(env) {
  written <- as.list(eval(quote(substitute(list(...))), env))[-1L]
  if (!all(nzchar(as.character(written)))) {
    stop_papi("argument", "An expression is empty. Remove the extra comma.")
  }
  refused <- intersect(names(written), c("gcFirst", "burnin"))
  if (length(refused)) {
    stop_papi("argument", "This function has no argument `", refused[1L],
              "`, and would measure it as an expression. Leave it out.")
  }
  origins <- lapply(paste0("..", seq_along(written), recycle0 = TRUE),
                    function(dot) origin_of(as.name(dot), env))
  names(origins) <- code_labels(written)
  origins
}

code_labels <- function(written) {
  texts <- vapply(written, function(code) {
    lines <- with_options(plain_options, {
      deparse(measured_as(code), width.cutoff = 500L, nlines = 20L)
    })
    paste(trimws(lines), collapse = " ")
  }, "", USE.NAMES = FALSE)
  given <- names(written) %||% character(length(written))
  make.unique(replace(texts, nzchar(given), given[nzchar(given)]))
}

# The exported functions that take counters of their own. Code that names one
# needs counters left free for it, and under simulation the models for them.
measuring_verbs <- c(
  "system.epc", "system.event", "system.cache", "system.cpuormem",
  "system.flops", "system.flips", "system.utilization", "system.idle",
  "papi.stat", "papi.mark", "papi.profile", "papi.trace", "papi.validate",
  "papi.start", "papi.eventset", "papi.eventset.env", "papi.add", "papi.remove",
  "papi.explain", "papi.memory", "papi.roofline", "cachebench", "flopsbench",
  "expect_counts", "expect_counts_stable"
)

# These try events on the counters, and count nothing.
probing_verbs <- c("papi.avail", "papi.events", "papi.metrics", "papi.diagnose",
                   "papi.partition", "system.ncounters")

# These count too, but can read the counters of a running script.
region_verbs <- c("papi.region", "papi.region.begin")
