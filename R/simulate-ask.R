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
