# Takes code to another process along with the variables that it uses.
#
# The caller's frames, attached environments and the workspace travel with only
# the bindings that the code can name (for the rest, see ask_caller()). Every
# reference to such a frame is serialized as its id, so closures and promises
# still share it on the other side, and what comes back refers to the original.
# Other environments travel whole.

# Returns the `parcel` for unpack_parcel(), the `namespaces` and `names` that
# were met on the way, and a `ledger`. That has the `envs` that were sent, named
# by their ids, and the `workspaces` whose variables go into the other one's.
pack_code <- function(code, env) {
  scan <- new_scan()
  add_frames(scan, env)
  scan$attached <- attached_envs()
  scan_code(scan, code, env)
  top <- topenv(env, NULL)
  workspaces <- c(if (is_namespace_copy(top)) top, globalenv())
  scan_methods(scan, c(scan$frames, workspaces, scan$attached))
  finish_scan(scan)
  contents <- list(code = code, env = env, options = named_options(scan),
                   methods = registered_methods(scan))
  scan$values <- contents[c("options", "methods")]
  finish_scan(scan)

  ledger <- list2env(list(envs = list(), workspaces = workspaces))
  packed <- pack_parcel(scan, contents, ledger, workspaces)
  if (length(packed$parcel$freight$repairs)) {
    scan$namespaces <- c(scan$namespaces, "rlang")
  }
  if (packed$stranded) ledger$stranded <- "the code or its frame"
  list(parcel = packed$parcel, ledger = ledger, names = scan$names,
       namespaces = unique(scan$namespaces))
}

# Those that are no package, from the bottom of the search path up, and named by
# their position in it.
attached_envs <- function() {
  positions <- rev(seq_along(search())[-1L])
  envs <- lapply(positions, as.environment)
  names(envs) <- positions
  Filter(Negate(is_shared_env), envs)
}

# Returns the `parcel`, and whether a pointer in it is `stranded`.
pack_parcel <- function(scan, contents, ledger, workspaces = list()) {
  locals <- Filter(function(one) !record_of(scan, one)$whole, scan$frames)
  frames <- c(locals, scan$attached)
  names(frames) <- length(ledger$envs) + seq_along(frames)
  known <- c(scan$held, frames)
  homes <- c(lapply(frames, list), if (length(workspaces)) list(workspaces))
  taken <- lapply(homes, function(envs) {
    home <- envs[[length(envs)]]
    eapply(record_of(scan, home)$bindings, with_byte_code, all.names = TRUE)
  })
  contents$parents <- lapply(locals, parent.env)
  contents$calls <- lapply(scan$frames, function(one) {
    list(env = one, arguments = arguments_of(one, record_of(scan, one)))
  })
  serialized <- function(taken) {
    contents$bindings <- taken
    contents$absent <- Map(absent_names, homes, taken)
    serialize_with(contents, known)
  }
  packed <- serialized(taken)
  # Left to be asked for, a variable is blamed only if the code uses it.
  if (packed$stranded) {
    travels <- function(binding) {
      binding$kind == "dots" || !serialize_with(binding, known)$stranded
    }
    packed <- serialized(lapply(taken, Filter, f = travels))
  }
  ledger$envs <- c(ledger$envs, frames, packed$copies)
  names(ledger$envs) <- seq_along(ledger$envs)
  positions <- as.integer(names(scan$attached))
  parcel <- list(
    freight = packed$freight, frames = as.character(names(frames)),
    copies = utils::tail(names(ledger$envs), length(packed$copies)),
    attached = search()[positions], above = search()[positions + 1L]
  )
  list(parcel = parcel, stranded = packed$stranded)
}

# The names in `envs` that are not among the bindings `taken`, by their kind.
absent_names <- function(envs, taken) {
  absent <- list()
  for (env in envs) {
    names <- all_names(env)
    names <- setdiff(names, c(names(taken), shared_names(names, env), "...",
                              ".Random.seed", unlist(absent)))
    active <- rlang::env_binding_are_active(env, names)
    absent <- list(plain = c(absent$plain, names[!active]),
                   active = c(absent$active, names[active]))
  }
  absent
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

# Otherwise the count of a short function would mostly be that of compiling it,
# and would depend on how often it had been called here.
with_byte_code <- function(binding) {
  if (typeof(binding[["value"]]) == "closure" && !isS4(binding$value) &&
    compiler::enableJIT(-1L) > 0L && !is_package_function(binding$value)) {
    binding$value <- tryCatch(
      leniently(compiler::cmpfun(binding$value)),
      error = function(error) binding$value
    )
  }
  binding
}

# Fills `workspace`, and returns the contents that were packed.
unpack_parcel <- function(parcel, workspace = globalenv()) {
  n_locals <- length(parcel$frames) - length(parcel$attached)
  frames <- c(lapply(seq_len(n_locals), function(i) new.env()),
              Map(attach_above, parcel$attached, parcel$above))
  names(frames) <- parcel$frames
  arrived <- unserialize_with(parcel$freight, c(received$envs, frames))
  names(arrived$copies) <- parcel$copies
  received$envs <- c(received$envs, frames, arrived$copies)
  received$frames <- c(received$frames, parcel$frames)

  contents <- arrived$value
  for (i in seq_len(n_locals)) parent.env(frames[[i]]) <- contents$parents[[i]]
  homes <- c(frames, workspace)[seq_along(contents$bindings)]
  for (i in seq_along(homes)) {
    restore_bindings(contents$bindings[[i]], homes[[i]])
    promise_variables(contents$absent[[i]], homes[[i]],
                      if (i <= length(frames)) parcel$frames[i])
  }
  for (call in contents$calls) {
    frame <- call$env
    if (length(call$arguments)) attr(frame, "papi_arguments") <- call$arguments
  }
  options(as.list(contents$options))
  for (method in contents$methods) register_method(method)
  # A class may extend one from further out, which must be known first.
  attached <- n_locals + seq_along(parcel$attached)
  for (i in c(attached, rev(setdiff(seq_along(homes), attached)))) {
    if (any(is_s4_name(names(contents$bindings[[i]])))) install_s4(homes[[i]])
  }
  contents
}

# As R does for a saved workspace, which overlooks the generics of packages that
# are not attached.
install_s4 <- function(home) {
  generics <- new.env(parent = home)
  for (name in s4_generics_among(all_names(home))) {
    if (methods::is(get0(name, home), "genericFunction")) next
    for (package in loadedNamespaces()) {
      found <- get0(name, asNamespace(package), inherits = FALSE)
      if (methods::is(found, "genericFunction")) generics[[name]] <- found
    }
  }
  methods::cacheMetaData(home, searchWhere = generics)
}

attach_above <- function(name, below) {
  position <- match(below, search(), length(search()))
  base::attach(NULL, pos = position, name = name)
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
      active = makeActiveBinding(name, binding$value, env),
      dots = list2env(list(... = restore_dots(binding$promises))[1L], env)
    )
    if (isTRUE(binding$locked)) lockBinding(name, env)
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

# No scan finds a name that is computed, or is inside a string. So each variable
# that did not travel is a promise over there, which asks this process for it.

# In the simulated process: the `files` of the call, the `envs` that it has been
# sent, named by their ids, and which of those ids are of `frames`.
received <- new.env()

received_frames <- function() received$envs[received$frames]

promise_variables <- function(absent, env, id) {
  asking <- function(name) as.call(list(quote(variable_of_caller), name, id))
  package <- topenv()
  for (name in absent$plain) {
    do.call(delayedAssign, list(name, asking(name), package, env))
  }
  for (name in absent$active) {
    forward <- function(...) parent.env(environment())$asked(...)
    environment(forward) <- new.env(parent = baseenv())
    do.call(delayedAssign,
            list("asked", asking(name), package, environment(forward)))
    makeActiveBinding(name, forward, env)
  }
}

variable_of_caller <- function(name, id) {
  binding <- uncounted(ask_caller(name, id))
  if (binding$kind == "promise") {
    eval(binding$code, binding$env)
  } else {
    binding$value
  }
}

uncounted <- function(code) {
  .Call(C_simulate_toggle_counting)
  on.exit(.Call(C_simulate_toggle_counting))
  code
}

# A forked child asks for itself.
ask_caller <- function(name, id) {
  file <- paste0(received$files$answer, Sys.getpid())
  send_record(list(request = list(
    name = name, id = id, held = names(received$envs), file = file
  )))
  .Call(C_simulate_wake_caller)
  while (!file.exists(file)) Sys.sleep(0.002)
  answer <- readRDS(file)
  unlink(file)
  if (!is.null(answer$error)) stop(answer$error)
  for (namespace in answer$namespaces) loadNamespace(namespace)
  unpack_parcel(answer$parcel)$binding
}

answer_request <- function(request, ledger) {
  answer <- tryCatch(
    pack_variable(request$name, request$id, request$held, ledger),
    error = function(error) list(error = error)
  )
  save_whole(answer, request$file)
}

# For a file that the other process is waiting for.
save_whole <- function(value, path) {
  bytes <- serialize(value, NULL, xdr = FALSE)
  if (!.Call(C_simulate_write, bytes, paste0(path, ".part"), path)) {
    stop_papi("file", "Cannot write ", path, ". Is the disk full?")
  }
}

pack_variable <- function(name, id, held, ledger) {
  homes <- if (is.null(id)) ledger$workspaces else ledger$envs[id]
  home <- Find(function(env) exists(name, env, inherits = FALSE), homes)
  scan <- new_scan(ledger$envs[held])
  binding <- read_binding(name, home, lazily = !is.null(id))
  scan_binding(scan, binding)
  finish_scan(scan)
  packed <- pack_parcel(scan, list(binding = with_byte_code(binding)), ledger)
  if (packed$stranded) {
    ledger$stranded <- union(ledger$stranded, paste0("`", name, "`"))
    ledger$refusal <- ledger$refusal %||% refusal_of(name, binding[["value"]])
    if (!is.null(ledger$refusal)) stop(ledger$refusal)
  }
  list(parcel = packed$parcel, namespaces = unique(scan$namespaces))
}

# An object that only holds a pointer may be of use without it.
refusal_of <- function(name, value) {
  what <- if (inherits(value, "connection")) {
    "a connection"
  } else if (typeof(value) == "externalptr") {
    "an external pointer"
  }
  if (!is.null(what)) {
    new_condition(c("papi_error_argument", "papi_error_state"), "error", paste0(
      "Cannot simulate code that uses `", name, "`: it is ", what, ", which ",
      "is valid in this process only. Create it inside papi.simulate()."
    ))
  }
}

stranded_text <- function(holders) {
  paste0(
    "An external pointer or a connection in ", enumerate(holders), " is ",
    "valid in this process only, and was void in the simulation. If the code ",
    "needs it, create it inside papi.simulate()."
  )
}

# The outcome of code that did not get all that it used must say so, even if the
# code caught the error.
blame_absences <- function(outcome, ledger, lost_libraries) {
  if (!is.null(ledger$refusal)) {
    return(list(error = ledger$refusal))
  }
  causes <- c(
    if (length(ledger$stranded)) stranded_text(ledger$stranded),
    if (length(lost_libraries) && !is.null(outcome$error)) {
      paste(enumerate(lost_libraries), "was replaced or removed since it was",
            "loaded, and so was not loaded for the simulation. If the code",
            "needs it, call dyn.load() again.")
    }
  )
  if (length(causes) && !is.null(outcome$error)) {
    outcome$error$message <- paste(c(outcome$error$message, causes),
                                   collapse = "\n")
    class(outcome$error) <- union(c("papi_error_argument", "papi_error"),
                                  class(outcome$error))
  } else if (length(causes)) {
    warn_papi(causes)
  }
  if (isTRUE(outcome$stranded) && is.null(outcome$error)) {
    warn_papi("The value holds an external pointer or a connection, which was ",
              "valid in the simulation only.")
  }
  outcome
}

call_files <- function(directory) {
  names <- c("packages", "job", "out", "error", "conditions", "answer",
             "outcome")
  structure(as.list(file.path(directory, "call", names)), names = names)
}

# Passes a `condition` or a `request` to the caller's relay: see new_relay().
send_record <- function(record) {
  files <- received$files
  record$written <- file.size(c(files$out, files$error))
  bytes <- serialize(record, NULL, xdr = FALSE)
  connection <- file(files$conditions, "ab")
  on.exit(close(connection))
  writeBin(c(writeBin(length(bytes), raw()), bytes), connection)
}
