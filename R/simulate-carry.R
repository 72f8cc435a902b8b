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

# What copied_argument() needs for code that was passed into `frame` to be run
# more than once over there.
arguments_of <- function(frame, record) {
  bindings <- as.list(record$bindings, all.names = TRUE)
  dots <- bindings[["..."]]$promises
  names(dots) <- if (length(dots) > 0L) paste0("..", seq_along(dots))
  bindings <- c(bindings[names(bindings) != "..."], dots)
  arguments <- Map(names(bindings), bindings, f = function(name, binding) {
    if (is_unevaluated(binding)) {
      return(binding[c("code", "env")])
    }
    spent <- spent_on(name, binding, frame)
    if (!is.null(spent)) list(spent = spent)
  })
  Filter(length, arguments)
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
  for (call in parcel$calls) {
    frame <- call$env
    if (length(call$arguments)) attr(frame, "papi_arguments") <- call$arguments
  }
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
