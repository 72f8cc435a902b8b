# What code that is run again and again does to the objects around it.

# Evaluates an origin as a warm-up. Gives its `value`, the `seconds` that it
# took, whether it `changed` or even `rewrote` a variable that it can reach,
# whether it `loaded` a package, and with a set the `counts`.
warm_up <- function(origin, set = NULL) {
  if (!is.null(origin$prepare)) origin$prepare()
  inputs <- inputs_of(origin)
  before <- lapply(inputs, glimpse_input)
  frame <- final_frame(origin)
  packages <- length(loadedNamespaces())
  start <- as.double(Sys.time())
  counts <- if (!is.null(set)) {
    with_own_call(measure(set, frame, FALSE, FALSE))$counts
  }
  value <- frame_value(frame)
  seconds <- as.double(Sys.time()) - start
  after <- lapply(inputs, glimpse_input)
  list(value = value, seconds = seconds, counts = counts,
       loaded = length(loadedNamespaces()) > packages,
       changed = !identical(before, after),
       rewrote = has_rewritten(origin, before, after))
}

# Has an input other contents at the same size, as after a sort? Code with
# assignments of its own may only have reused a name.
has_rewritten <- function(origin, before, after) {
  reads <- origin$reads %||% names_read(origin$code)
  !any(c("<-", "=", "for") %in% reads) && any(unlist(Map(function(old, new) {
    !identical(old, new) && identical(old[1L], new[1L])
  }, before, after)))
}

# Compiling and loading slow down any first evaluation, so it takes less to be
# suspect where the code was seen to change something.
is_one_off <- function(first, later_seconds, factor = 5) {
  allowance <- if (first$changed) 2e-4 else if (first$loaded) Inf else 0.25
  isTRUE(first$seconds > factor * later_seconds + allowance)
}

# The user's variables that the code names, or the functions among them do. Each
# is a `name` and its `home`.
inputs_of <- function(origin, most = 100L) {
  named_in <- function(names, env) {
    found <- lapply(names, input_named, env)
    found[!vapply(found, function(one) is.null(one$home), NA)]
  }
  inputs <- named_in(origin$reads %||% names_read(origin$code), origin$env)
  at <- 0L
  while (at < min(length(inputs), most)) {
    at <- at + 1L
    if (typeof(input_value(inputs[[at]])) == "closure") {
      value <- input_value(inputs[[at]])
      inputs <- unique(c(inputs, named_in(unique(all.names(body(value))),
                                          environment(value))))
    }
  }
  inputs
}

# An argument stands for the variable that was passed for it.
input_named <- function(name, env) {
  input <- list(name = name, home = users_home(name, env))
  if (!is.null(input$home) && is.symbol(input_value(input)) &&
        nzchar(as.character(input_value(input)))) {
    passed <- origin_of(as.name(name), env)
    if (is.symbol(passed$code) && nzchar(as.character(passed$code))) {
      name <- as.character(passed$code)
      input <- list(name = name, home = users_home(name, passed$env))
    }
  }
  input
}

# A variable that the code only assigns is no input.
names_read <- function(code) {
  if (is.call(code) && identical(code[[1L]], quote(`<-`)) &&
        is.symbol(code[[2L]])) {
    code <- code[[3L]]
  }
  unique(all.names(code))
}

# NULL for what belongs to a package, or does not exist.
users_home <- function(name, env) {
  while (nzchar(name) && !identical(env, emptyenv()) && !isNamespace(env)) {
    if (exists(name, env, inherits = FALSE)) {
      return(env)
    }
    if (identical(env, globalenv())) break
    env <- parent.env(env)
  }
}

# A look must not evaluate anything: an argument stands for its code.
input_value <- function(input) {
  if (exists(input$name, input$home, inherits = FALSE) &&
        input$name != "..." && !bindingIsActive(input$name, input$home)) {
    list(held_by(as.name(input$name), input$home))[[1L]]
  }
}

glimpse_input <- function(input, depth = 3L) glimpse(input_value(input), depth)

# A copy of some evenly spaced parts of an object, whatever its size.
glimpse <- function(x, depth) {
  if (missing(x) || depth < 0L) {
    NULL
  } else if (typeof(x) == "environment") {
    if (identical(x, topenv(x))) {
      return(NULL)
    }
    names <- names(as.environment(x))
    c(length(names), lapply(utils::head(names, 20L), function(name) {
      glimpse_input(list(name = name, home = as.environment(x)), depth - 1L)
    }))
  } else if (is.list(x) || (is.atomic(x) && !is.null(x))) {
    n <- length(unclass(x))
    most <- if (is.list(x)) 20L else 200L
    parts <- .subset(x, round(seq(1, n, length.out = min(n, most))))
    list(n, names(attributes(x)),
         if (is.list(x)) lapply(parts, glimpse, depth - 1L) else parts)
  }
}

# A function that gives `value` as it is now, also after other code has changed
# it by reference. That is a copy only if it has changed.
frozen <- function(value, env) {
  shared <- list()
  # The frames around the code are not part of its result.
  outside <- sys.frames()
  while (!identical(env, topenv(env)) && !identical(env, emptyenv())) {
    outside <- c(outside, env)
    env <- parent.env(env)
  }
  keep <- function(x) {
    if (!is.environment(x) || inherits(x, "srcfile") ||
          any(vapply(outside, identical, NA, x))) {
      shared[[length(shared) + 1L]] <<- x
      as.character(length(shared))
    }
  }
  image <- function() {
    shared <<- list()
    bytes <- suppressWarnings(serialize(value, NULL, xdr = FALSE,
                                        refhook = keep))
    list(bytes = bytes, shared = shared)
  }
  then <- image()
  function() {
    if (identical(image()$bytes, then$bytes)) {
      return(value)
    }
    unserialize(then$bytes, function(at) then$shared[[as.integer(at)]])
  }
}
