# Takes code to another process along with the variables that it uses.
#
# The caller's frames and the workspace travel with only the bindings that the
# code can name. Every reference to such a frame is serialized as its number,
# so closures and promises still share it on the other side, and what comes
# back refers to the original. Other environments travel whole.

# Returns the `bytes` for unpack_code(), the `frames` that they number, and the
# `namespaces`, `classes` and `names` that were met on the way.
pack_code <- function(code, env) {
  scan <- new.env()
  scan$seen <- utils::hashtab("address")
  scan$frames <- list()
  add_frames(scan, env)
  scan_code(scan, code, env)
  scan_methods(scan, c(scan$frames, globalenv()))
  while (length(scan$values) > 0L) scan_values(scan)

  frames <- Filter(function(one) !record_of(scan, one)$whole, scan$frames)
  bindings_of <- function(one) {
    eapply(record_of(scan, one)$bindings, with_byte_code, all.names = TRUE)
  }
  parcel <- list(
    code = code, env = env, frames = frames,
    parents = lapply(frames, parent.env),
    bindings = lapply(frames, bindings_of), globals = bindings_of(globalenv()),
    calls = lapply(scan$frames, function(one) {
      list(env = one, arguments = arguments_of(one, record_of(scan, one)))
    })
  )
  list(
    bytes = serialize_with(parcel, frames), frames = frames,
    namespaces = unique(scan$namespaces), classes = unique(scan$classes),
    names = scan$names
  )
}

# What carried_argument() needs for code that was passed into `frame` to be run
# more than once over there.
arguments_of <- function(frame, record) {
  bindings <- as.list(record$bindings, all.names = TRUE)
  dots <- bindings[["..."]]$promises
  names(dots) <- if (length(dots) > 0L) paste0("..", seq_along(dots))
  bindings <- c(bindings[names(bindings) != "..."], dots)
  Map(names(bindings), bindings, f = function(name, binding) {
    if (is_unevaluated(binding)) {
      binding[c("code", "env")]
    } else {
      list(spent = spent_on(name, binding, frame))
    }
  })
}

is_unevaluated <- function(binding) {
  binding$kind == "promise" && !isTRUE(binding$forced)
}

# If a binding is an argument that has been evaluated, the text of its code,
# unless that was no work.
spent_on <- function(name, binding, frame) {
  if (is_unevaluated(binding) || any(vapply(binding, rlang::is_missing, NA))) {
    return(NULL)
  }
  code <- origin_of(as.name(name), frame)$code
  if (is.call(code) && !is_lookup(code) && !is_quotation(code)) {
    shorten(code_labels(list(code)))
  }
}

# Otherwise the count of a short function would mostly be that of compiling it,
# and would depend on how often it had been called here.
with_byte_code <- function(binding) {
  if (typeof(binding[["value"]]) == "closure" && !isS4(binding$value) &&
    compiler::enableJIT(-1L) > 0L && !is_package_function(binding$value)) {
    binding$value <- tryCatch(
      compiler::cmpfun(binding$value),
      error = function(error) binding$value
    )
  }
  binding
}

is_package_function <- function(fun) {
  isNamespace(environment(fun)) && !is_namespace_copy(environment(fun))
}

# Fills `workspace`, and returns the `code`, its `env` and the `frames`.
unpack_code <- function(bytes, n_frames, workspace = globalenv()) {
  frames <- lapply(seq_len(n_frames), function(i) new.env())
  parcel <- unserialize_with(bytes, frames)
  for (i in seq_len(n_frames)) {
    parent.env(frames[[i]]) <- parcel$parents[[i]]
    restore_bindings(parcel$bindings[[i]], frames[[i]])
  }
  restore_bindings(parcel$globals, workspace)
  carried$frames <- parcel$calls
  if (any(startsWith(as.character(names(parcel$globals)), ".__"))) {
    methods::cacheMetaData(workspace)
  }
  parcel[c("code", "env", "frames")]
}

serialize_with <- function(value, frames) {
  serialize(value, NULL, xdr = FALSE, refhook = function(reference) {
    position <- Position(function(one) identical(one, reference), frames)
    if (!is.na(position)) as.character(position)
  })
}

unserialize_with <- function(bytes, frames) {
  unserialize(bytes, refhook = function(number) frames[[as.integer(number)]])
}

restore_bindings <- function(bindings, env) {
  for (name in names(bindings)) {
    binding <- bindings[[name]]
    switch(binding$kind,
      value = list2env(structure(binding["value"], names = name), env),
      promise = do.call(
        delayedAssign, list(name, binding$code, binding$env, env),
        envir = emptyenv()
      ),
      dots = list2env(list(... = restore_dots(binding$promises))[1L], env)
    )
  }
}

# One call makes all of `...`, so a promise from elsewhere brings its frame.
restore_dots <- function(promises) {
  envs <- lapply(promises, `[[`, "env")
  home <- Find(function(env) !identical(env, baseenv()), envs) %||% baseenv()
  arguments <- lapply(promises, function(one) {
    if (identical(one$env, home) || !is.language(one$code)) {
      return(one$code)
    }
    as.call(list(eval, call("quote", one$code), one$env))
  })
  collect <- function(...) mget("...", environment())[[1L]]
  eval(as.call(c(collect, arguments)), home)
}

# A quosure as a promise. One that was forced holds its value and no frame.
promise_of <- function(quosure) {
  promise <- list(
    kind = "promise", code = rlang::quo_get_expr(quosure),
    env = rlang::quo_get_env(quosure)
  )
  if (identical(promise$env, emptyenv())) {
    promise$env <- baseenv()
    promise$forced <- TRUE
    if (!rlang::quo_is_missing(quosure) && is.language(promise$code)) {
      promise$code <- call("quote", promise$code)
    }
  }
  promise
}

# Environments that the other process has, or gets by loading a package.
is_shared_env <- function(env) {
  identical(env, emptyenv()) || identical(env, baseenv()) || isNamespace(env) ||
    grepl("^(package|imports):|^devtools_shims$", environmentName(env))
}

record_of <- function(scan, env) {
  record <- scan$seen[[env]]
  if (is.null(record)) {
    record <- list2env(list(bindings = new.env(), whole = FALSE))
    scan$seen[[env]] <- record
  }
  record
}

add_frames <- function(scan, env) {
  while (!identical(env, globalenv()) && !is_shared_env(env)) {
    scan$frames <- unique(c(scan$frames, env))
    env <- parent.env(env)
  }
}

# Every name in the code may be a variable, and so may every string, as in
# do.call("f", ...). Taking too much costs only time.
scan_code <- function(scan, code, env, bound = NULL) {
  names <- character()
  parts <- list(code)
  while (length(parts) > 0L) {
    types <- vapply(parts, typeof, "")
    nested <- types %in% c("language", "pairlist", "expression")
    words <- types == "symbol" | (types == "character" & lengths(parts) == 1L)
    names <- c(names, vapply(parts[words], as.character, ""))
    scan$values <- c(scan$values, parts[!nested & !words])
    parts <- flatten_once(parts[nested])
  }
  names <- names[nchar(names, "bytes") %in% 1:256 & validEnc(names)]
  names <- names[!is.na(names) & Encoding(names) != "bytes"]
  names <- sub("^\\.\\.([0-9]+|\\.(length|elt|names))$", "...", names)
  scan_names(scan, setdiff(names, bound), env)
}

flatten_once <- function(containers) {
  contents <- lapply(containers, function(one) as.list(unclass(one)))
  as.list(unlist(contents, recursive = FALSE, use.names = FALSE))
}

# Follows R's own look-up. A call skips bindings that are not functions, so a
# name is followed until it has met a function.
scan_names <- function(scan, names, env) {
  scan$names <- c(scan$names, names)
  hidden <- character()
  outside <- FALSE
  while (!identical(env, emptyenv())) {
    if (isNamespace(env)) {
      scan$namespaces <- c(scan$namespaces, getNamespaceName(env))
    }
    here <- names[vapply(names, exists, NA, envir = env, inherits = FALSE)]
    shared <- shared_names(here, env)
    names <- setdiff(names, shared)
    outside <- outside || identical(env, globalenv()) || is_shared_env(env)
    for (name in setdiff(here, shared)) {
      binding <- take_binding(scan, name, env, outside, name %in% hidden)
      hidden <- c(hidden, name)
      if (is.function(binding[["value"]])) names <- setdiff(names, name)
    }
    env <- parent.env(env)
  }
}

# testthat keeps its helpers in a copy of the namespace.
is_namespace_copy <- function(env) {
  isNamespace(env) && !identical(env, .getNamespace(getNamespaceName(env)))
}

# Which of the `names` in `env` the other process has by itself.
shared_names <- function(names, env) {
  if (is_namespace_copy(env)) {
    intersect(names, names(asNamespace(getNamespaceName(env))))
  } else if (is_shared_env(env) && !is_development_package(env)) {
    names
  }
}

# What is found `outside` the frames, as after attach(), goes into the other
# workspace.
take_binding <- function(scan, name, env, outside, only_function) {
  taken <- record_of(scan, if (outside) globalenv() else env)$bindings
  if (exists(name, taken, inherits = FALSE)) {
    return(get(name, taken))
  }
  binding <- read_binding(name, env, lazily = !outside)
  if (only_function && !is.function(binding[["value"]])) {
    return(NULL)
  }
  assign(name, binding, taken)
  scan$values <- c(scan$values, binding["value"])
  promises <- if (binding$kind == "promise") list(binding) else binding$promises
  for (promise in promises) {
    add_frames(scan, promise$env)
    scan_code(scan, promise$code, promise$env)
  }
  binding
}

# An argument that has not been evaluated yet may be the very code to measure,
# so it must not be evaluated here.
read_binding <- function(name, env, lazily) {
  capture <- function(how) eval(as.call(list(how, as.name(name))), env)
  if (name == "...") {
    promises <- lapply(capture(rlang::enquos0), promise_of)
    for (i in seq_along(promises)) {
      # match.call() would put a bare value in the place of its ..1.
      if (!is.null(spent_on(paste0("..", i), promises[[i]], env))) {
        promises[[i]]$code <- call("(", promises[[i]]$code)
      }
    }
    return(list(kind = "dots", promises = promises))
  }
  if (lazily && rlang::env_binding_are_lazy(env, name)) {
    return(promise_of(capture(rlang::enquo0)))
  }
  binding <- list(kind = "value", value = mget(name, env)[[1L]])
  if (!inherits(binding$value, "NativeSymbolInfo")) {
    return(binding)
  }
  # An address means nothing in another process.
  symbol <- binding$value
  code <- call(
    "getNativeSymbolInfo", symbol$name, symbol$dll[["name"]],
    withRegistrationInfo = TRUE
  )
  list(kind = "promise", code = code, env = baseenv())
}

# Dispatch finds methods that no code names.
scan_methods <- function(scan, envs) {
  for (env in envs) {
    names <- grep(".[.].", names(env), value = TRUE)
    names <- names[!rlang::env_binding_are_lazy(env, names) &
      !rlang::env_binding_are_active(env, names)]
    is_method <- vapply(mget(names, env), is.function, NA) |
      grepl("^[.]__[CT]__", names)
    scan_names(scan, names[is_method], env)
  }
}

# Looks one level into the values found so far, for code and environments.
scan_values <- function(scan) {
  values <- scan$values
  types <- vapply(values, typeof, "")
  attributes <- unlist(
    lapply(unname(values), attributes),
    recursive = FALSE
  )
  scan$classes <- c(
    scan$classes, unique(unlist(attributes[names(attributes) == "class"]))
  )
  uninteresting <- c("names", "class", "srcref", "srcfile", "wholeSrcref",
                     ".Environment")
  scan$values <- c(
    flatten_once(values[types %in% c("list", "pairlist")]),
    unname(attributes[!names(attributes) %in% uninteresting])
  )
  for (i in which(types == "closure")) scan_closure(scan, values[[i]])
  for (i in which(types == "environment")) scan_environment(scan, values[[i]])
  for (i in which(types %in% c("language", "expression", "symbol"))) {
    home <- attr(values[[i]], ".Environment")
    if (!is.environment(home)) home <- c(scan$frames, globalenv())[[1L]]
    scan_code(scan, values[[i]], home)
  }
}

scan_closure <- function(scan, fun) {
  env <- environment(fun)
  if (is_package_function(fun)) {
    scan$namespaces <- c(scan$namespaces, getNamespaceName(env))
  } else {
    code <- call("function", formals(fun), body(fun))
    scan_code(scan, code, env, bound = names(formals(fun)))
  }
}

scan_environment <- function(scan, env) {
  if (identical(env, globalenv()) || is_shared_env(env)) {
    return()
  }
  record <- record_of(scan, env)
  if (!record$whole) {
    record$whole <- TRUE
    names <- names(env)
    active <- rlang::env_binding_are_active(env, names)
    functions <- lapply(names[active], activeBindingFunction, env)
    scan$values <- c(scan$values, functions)
    for (name in names[!active]) take_binding(scan, name, env, FALSE, FALSE)
  }
}
