# Finds the variables that code can reach, without evaluating an argument: that
# may be the very code to measure. A `scan` collects them (see pack_code()).

# A scan for one more variable passes over the environments that the other
# process has been sent, which are `held`.
new_scan <- function(held = NULL) {
  scan <- new.env()
  scan$seen <- utils::hashtab("address")
  scan$frames <- list()
  scan$held <- held
  for (env in c(held, if (!is.null(held)) globalenv())) {
    record <- record_of(scan, env)
    record$held <- TRUE
  }
  scan
}

finish_scan <- function(scan) {
  while (length(scan$values) > 0L) scan_values(scan)
  scan$namespaces <- c(scan$namespaces, namespaces_for_classes(scan$classes))
}

all_names <- function(env) ls(env, all.names = TRUE, sorted = FALSE)

# Those of the `names` that can be read without running code.
settled_names <- function(env, names = all_names(env)) {
  names <- names[names != "..." & !rlang::env_binding_are_active(env, names)]
  names[!rlang::env_binding_are_lazy(env, names)]
}

# Environments that the other process has, or gets by loading a package.
is_shared_env <- function(env) {
  identical(env, emptyenv()) || identical(env, baseenv()) || isNamespace(env) ||
    grepl("^(package|imports):|^(devtools_shims|Autoloads)$",
          environmentName(env))
}

record_of <- function(scan, env) {
  record <- scan$seen[[env]]
  if (is.null(record)) {
    record <- list2env(list(bindings = new.env(), whole = FALSE, held = FALSE))
    scan$seen[[env]] <- record
  }
  record
}

# Is it the workspace, or a part of a package or of the search path?
is_outside <- function(env) {
  is_shared_env(env) || any(vapply(seq_along(search()), function(position) {
    identical(as.environment(position), env)
  }, NA))
}

add_frames <- function(scan, env) {
  while (!is_outside(env) && !record_of(scan, env)$held) {
    scan$frames <- unique(c(scan$frames, env))
    env <- parent.env(env)
  }
}

# Every name in the code may be a variable, and so may every string, as in
# do.call("f", ...). A string may also be a class or an option. Taking too much
# costs only time.
scan_code <- function(scan, code, env, bound = NULL) {
  names <- character()
  parts <- list(code)
  while (length(parts) > 0L) {
    types <- vapply(parts, typeof, "")
    nested <- types %in% c("language", "pairlist", "expression")
    words <- types == "symbol" | (types == "character" & lengths(parts) == 1L)
    names <- c(names, vapply(parts[words], as.character, ""))
    scan$classes <- c(scan$classes, unlist(parts[words & types != "symbol"]))
    scan$values <- c(scan$values, parts[!nested & !words])
    parts <- flatten_once(parts[nested])
  }
  names <- sub("^\\.\\.([0-9]+|\\.(length|elt|names))$", "...",
               possible_names(names))
  scan_names(scan, setdiff(names, bound), env)
}

possible_names <- function(words) {
  words <- as.character(words)
  words <- words[nchar(words, "bytes") %in% 1:256 & validEnc(words)]
  words[!is.na(words) & Encoding(words) != "bytes"]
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
  while (!identical(env, emptyenv())) {
    if (isNamespace(env)) {
      scan$namespaces <- c(scan$namespaces, getNamespaceName(env))
    }
    here <- names[vapply(names, exists, NA, envir = env, inherits = FALSE)]
    shared <- shared_names(here, env)
    names <- setdiff(names, shared)
    outside <- identical(env, globalenv()) || is_shared_env(env)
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

# What is found `outside` the frames and attached environments, as in a copy of
# a namespace, goes into the other workspace.
take_binding <- function(scan, name, env, outside, only_function) {
  record <- record_of(scan, if (outside) globalenv() else env)
  if (record$held || exists(name, record$bindings, inherits = FALSE)) {
    return(get0(name, record$bindings, inherits = FALSE))
  }
  binding <- read_binding(name, env, lazily = !outside)
  if (only_function && !is.function(binding[["value"]])) {
    return(NULL)
  }
  assign(name, binding, record$bindings)
  scan_binding(scan, binding)
  binding
}

scan_binding <- function(scan, binding) {
  scan$values <- c(scan$values, binding["value"])
  if (!is.null(binding$frame)) add_frames(scan, binding$frame)
  promises <- if (binding$kind == "promise") list(binding) else binding$promises
  for (promise in promises) {
    add_frames(scan, promise$env)
    scan_code(scan, promise$code, promise$env)
  }
}

frame_finders <- c("parent.frame", "caller_env", "rlang::caller_env")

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
  if (bindingIsActive(name, env)) {
    return(list(kind = "active", value = activeBindingFunction(name, env)))
  }
  if (!lazily || !rlang::env_binding_are_lazy(env, name)) {
    return(list(kind = "value", value = mget(name, env)[[1L]],
                locked = bindingIsLocked(name, env)))
  }
  promise <- promise_of(capture(rlang::enquo0))
  if (!calls(promise$code, frame_finders)) {
    return(promise)
  }
  # Only this process has the calls that such an argument asks about.
  frame <- get(name, env)
  list(kind = "promise", code = frame, env = baseenv(), frame = frame)
}

is_s4_name <- function(names) grepl("^[.]__[CT]__", names)

s4_generics_among <- function(names) {
  sub("^[.]__T__(.*):[^:]*$", "\\1", names[startsWith(names, ".__T__")])
}

dispatch_records <- c(".__S3MethodsTable__.", ".requireCachedGenerics")

# Dispatch finds methods that no code names. S3's skips the search path.
scan_methods <- function(scan, envs) {
  for (env in envs) {
    names <- all_names(env)
    names <- setdiff(names, shared_names(names, env))
    tables <- names[is_s4_name(names) | names %in% dispatch_records]
    scan$namespaces <- c(scan$namespaces, sub(".*:", "", tables))
    methods <- if (identical(env, globalenv()) || is_namespace_copy(env) ||
                     !is_outside(env)) {
      dotted <- settled_names(env, grep(".[.].", names, value = TRUE))
      dotted[vapply(mget(dotted, env), is.function, NA)]
    }
    scan_names(scan, c(tables, s4_generics_among(tables), methods), env)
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
  record <- record_of(scan, env)
  if (!record$whole && !record$held && !is_outside(env)) {
    record$whole <- TRUE
    for (name in all_names(env)) take_binding(scan, name, env, FALSE, FALSE)
  }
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

is_package_function <- function(fun) {
  isNamespace(environment(fun)) && !is_namespace_copy(environment(fun))
}

# The tables in which S3 methods are registered, by the package of the generics.
s3_tables <- function() {
  tables <- lapply(loadedNamespaces(), function(name) {
    get0(".__S3MethodsTable__.", asNamespace(name), inherits = FALSE)
  })
  names(tables) <- loadedNamespaces()
  Filter(length, tables)
}

# Which of these names of methods end in one of the `classes`?
is_method_for <- function(names, classes) {
  found <- logical(length(names))
  left <- seq_along(names)
  while (length(left) > 0L) {
    dot <- regexpr(".", names, fixed = TRUE)
    left <- left[dot > 0L]
    names <- substring(names[dot > 0L], dot[dot > 0L] + 1L)
    found[left[names %in% classes]] <- TRUE
  }
  found
}

# The package that made a function or an environment, or "" if the session did.
maker_of <- function(object) {
  env <- if (is.environment(object)) object else environment(object)
  top <- topenv(env %||% .BaseNamespaceEnv, NULL)
  packaged <- identical(top, baseenv()) ||
    (isNamespace(top) && !is_namespace_copy(top))
  if (packaged) environmentName(top) else ""
}

# The loaded packages that define these S4 classes, or have S3 methods for them
# on the generics of another package.
namespaces_for_classes <- function(classes) {
  classes <- unique(possible_names(classes))
  if (length(classes) == 0L) {
    return(NULL)
  }
  tables <- s3_tables()
  s3 <- Map(names(tables), tables, f = function(package, table) {
    methods <- mget(names(table)[is_method_for(names(table), classes)], table)
    setdiff(vapply(Filter(is.function, methods), maker_of, ""), c(package, ""))
  })
  s4 <- if (isNamespaceLoaded("methods")) {
    definitions <- paste0(".__C__", classes)
    definitions <- definitions[!rlang::env_has(asNamespace("methods"),
                                               definitions)]
    Filter(function(name) any(rlang::env_has(asNamespace(name), definitions)),
           loadedNamespaces())
  }
  unique(c(unlist(s3), s4))
}
