# Finds the variables that code can reach, without evaluating an argument: that
# may be the very code to measure. A `scan` collects them (see pack_code()).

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
