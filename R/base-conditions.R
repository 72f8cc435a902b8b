# The one place where conditions are built, and the checks of arguments.

# `kind` is "argument", "unknown_event", "unavailable", "conflict", "state" or
# "file". The parts in `...` are pasted together; `data` holds extra fields.
stop_papi <- function(kind, ..., data = list()) {
  stop(new_condition(paste0("papi_error_", kind), "error", paste0(...), data))
}

warn_papi <- function(...) {
  warning(new_condition(NULL, "warning", paste0(...)))
}

inform_papi <- function(...) {
  message(new_condition(NULL, "message", paste0(..., "\n")))
}

new_condition <- function(class, type, message, data = list()) {
  structure(
    c(list(message = message, call = NULL), data),
    class = c(class, paste0("papi_", type), type, "condition")
  )
}

is_failure <- function(x) inherits(x, "papi_failure")

state_messages <- c(
  closed = paste(
    "The event set is closed, or was read from a file or sent from another",
    "process. Make a new one with papi.eventset()."
  ),
  stopped = "The event set is not running. Start it with papi.start().",
  running = "The event set is already running. Stop it with papi.stop() first.",
  inherited = paste(
    "The measurement was started in the parent of this forked process, which",
    "alone can read or stop it. Start a new one here."
  ),
  empty = "The event set has no events. Add some with papi.add()."
)

# Raises what a C routine reported about the events of a plan.
stop_failure <- function(failure, events = character()) {
  culprits <- if (is.na(failure$event)) events else events[failure$event]
  detail <- failure$detail
  if (detail == "invalid") {
    stop_papi("argument", "`set` must be an event set from papi.eventset().")
  }
  switch(failure$status,
    state = stop_papi("state", state_messages[[detail]]),
    conflict = ,
    busy = stop_conflict(failure, events),
    stop_papi(
      "unavailable", "Cannot count ", enumerate(culprits), ": ", detail, ".",
      data = list(events = culprits, status = failure$status)
    )
  )
}

stop_conflict <- function(failure, events) {
  at <- failure$event
  clash <- if (failure$status == "busy") {
    paste0("Cannot count ", enumerate(events), " now: ", failure$detail, ".")
  } else if (!is.na(at) && at > 1L) {
    paste0(
      "Cannot count ", events[at], " together with ",
      enumerate(events[seq_len(at - 1L)]), ": the CPU has no counter left ",
      "for it."
    )
  } else {
    paste0("Cannot count ", enumerate(events), ": too few counters are free.")
  }
  remedy <- if (is_nested()) {
    paste(
      "A measurement that is already running holds counters. Stop it first,",
      "or ask both for the same events and the same `threads`."
    )
  } else {
    paste(
      "Use system.event() with fit = \"rerun\" (exact counts, one run per",
      "group; see papi.partition()) or fit = \"multiplex\" (one run, scaled",
      "estimates)."
    )
  }
  stop_papi("conflict", clash, "\n", remedy, data = list(events = events))
}

is_nested <- function() .Call(C_plan_context)$running != 0

# Gives `value`, unless it is a failure.
checked <- function(value, events = character()) {
  if (is_failure(value)) stop_failure(value, events) else value
}

# Argument checks. Each gives the value in its plain form, or raises an error.

describe_value <- function(x) {
  if (is.null(x) || (is.atomic(x) && length(x) == 1L && !is.object(x))) {
    shorten(deparse(x, nlines = 1L))
  } else {
    sprintf("a %s of length %d", class(x)[1L], length(x))
  }
}

stop_argument <- function(name, wanted, x) {
  stop_papi(
    "argument", "`", name, "` must be ", wanted, ", not ", describe_value(x),
    "."
  )
}

check_flag <- function(x, name) {
  if (is.logical(x) && length(x) == 1L && !is.na(x)) {
    return(x)
  }
  if (!is_number(x) || !x %in% 0:1) stop_argument(name, "TRUE or FALSE", x)
  x == 1
}

is_string <- function(x) is.character(x) && length(x) == 1L && !is.na(x)

is_number <- function(x) is.numeric(x) && length(x) == 1L && is.finite(x)

check_string <- function(x, name) {
  if (!is_string(x) || !nzchar(x)) {
    stop_argument(name, "a single, non-empty string", x)
  }
  x
}

check_whole <- function(x, name, min = 1, max = .Machine$integer.max) {
  if (!is_number(x) || x != round(x) || x < min || x > max) {
    range <- paste(format_count(c(min, max)), collapse = " to ")
    stop_argument(name, paste("a whole number from", range), x)
  }
  x
}

# Like match.arg(), but in any case. All of the choices mean the first.
check_choice <- function(x, name, choices) {
  if (length(x) > 1L && is.character(x) && setequal(x, choices)) {
    return(x[1L])
  }
  at <- if (is_string(x) && validEnc(x)) pmatch(tolower(trimws(x)), choices)
  if (is.null(at) || is.na(at)) {
    stop_argument(name, enumerate(quoted(choices), "or", Inf), x)
  }
  choices[at]
}

check_no_dots <- function(...) {
  if (...length() > 0L) {
    given <- setdiff(...names(), c("", NA))
    problem <- if (length(given)) {
      paste("Unknown argument", enumerate(paste0("`", given, "`")))
    } else {
      "Too many unnamed arguments"
    }
    stop_papi("argument", problem, ". Those after `...` need their full names.")
  }
}

# The value of an argument that has two names.
either_argument <- function(value, other_value, name, other_name) {
  if (!is.null(value) && !is.null(other_value)) stop_both(name, other_name)
  value %||% other_value
}

stop_both <- function(name, other_name) {
  stop_papi("argument", "`", other_name, "` is another name for `", name,
            "`. Give only one of them.")
}

need_package <- function(package, purpose) {
  local_lenience()
  if (!requireNamespace(package, quietly = TRUE)) {
    stop_papi(
      "unavailable", purpose, " needs the package ", package,
      ". Install it with install.packages(\"", package, "\")."
    )
  }
}
