# What to try where events cannot be counted.

# Why `events`, or anything at all, cannot be simulated, as a clause with its
# remedy. NULL if they can.
simulation_obstacle <- function(events = NULL) {
  known <- .Call(C_simulate_events)
  built <- .Call(C_simulate_obstacle, FALSE)
  if (!is.null(built)) {
    return(built)
  }
  paths <- strsplit(Sys.getenv("PATH"), ":", fixed = TRUE)[[1L]]
  if (!any(file.access(file.path(paths, "valgrind"), 1L) == 0L)) {
    return(paste("Valgrind is not on the PATH; install it (Debian, Ubuntu:",
                 "apt-get install valgrind; Fedora, RHEL: dnf install valgrind",
                 "valgrind-devel)"))
  }
  absent <- Filter(
    function(package) length(find.package(package, quiet = TRUE)) == 0L,
    c("processx", "rlang")
  )
  if (length(absent) > 0L) {
    return(paste0(
      "an R package is missing; run install.packages(", deparse(absent), ")"
    ))
  }
  if (!all(events %in% known$event)) {
    lacking <- enumerate(setdiff(events, known$event))
    return(paste("the simulated machine does not model", lacking))
  }
  .Call(C_simulate_obstacle, any(known$flops[known$event %in% events]))
}

# Sentences on simulating `events` with the call `call_text`, if that helps.
# A script has no such call: its launcher simulates it.
simulation_advice <- function(events, call_text = NULL) {
  known <- .Call(C_simulate_events)
  modelled <- known$event %in% events
  if (in_simulation() || !any(modelled)) {
    return(character())
  }
  only_flops <- all(known$flops[modelled])
  obstacle <- simulation_obstacle(if (only_flops) known$event[modelled])
  if (is.null(obstacle) && is.null(call_text)) {
    paste("To count on a simulated processor instead, use rpapi --simulate or",
          "papi.script(simulate = TRUE).")
  } else if (is.null(obstacle)) {
    lacking <- setdiff(events_named_in(call_text), known$event)
    paste0(
      "To count on a simulated processor instead",
      if (length(lacking)) paste0(", leave out ", enumerate(lacking), " from"),
      ":\n  papi.simulate(", whole_measurement(call_text), ")"
    )
  } else {
    paste0("papi.simulate() could count on a simulated processor, but ",
           obstacle, ".")
  }
}

# The presets and kernel events among the strings in a call.
events_named_in <- function(call_text) {
  strings <- regmatches(call_text, gregexpr('"[^"]*"', call_text))[[1L]]
  events <- as.character(unlist(lapply(gsub('"', "", strings), function(one) {
    tryCatch(check_events(one), papi_error = function(error) NULL)
  })))
  events[is_preset(events) | startsWith(events, "perf::")]
}

# An event set cannot leave the process that made it.
whole_measurement <- function(call_text) {
  if (grepl("^(pbdPAPI::)?papi[.](eventset|add|start)", call_text)) {
    "{ all the code that makes and uses the event set }"
  } else {
    call_text
  }
}

# The text of the outermost call into the package that is still running with
# none of the user's code in between.
user_call_text <- function() {
  # Not this function's own namespace: that is a new one after an unloading.
  package <- topenv(parent.frame())
  parents <- sys.parents()
  frame <- parents[sys.nframe()]
  found <- frame
  while (frame > 0L) {
    home <- topenv(environment(sys.function(frame)) %||% baseenv())
    if (identical(home, package)) {
      found <- frame
    } else if (!identical(home, .BaseNamespaceEnv)) {
      break
    }
    frame <- min(parents[frame], frame - 1L)
  }
  call <- sys.call(found)
  name <- if (is.function(call[[1L]])) "" else deparse(call[[1L]], nlines = 1L)
  text <- deparse(call, width.cutoff = 200L, nlines = 2L)
  if (!nzchar(name)) {
    "..."
  } else if (length(text) == 1L && nchar(text) <= 120L) {
    text
  } else {
    paste0(name, "(...)")
  }
}
