# Which source counts an event, found by trial.

no_counters <- "it needs more of the CPU's counters than are free"

# How events are to be counted.
new_scope <- function(threads = "main", multiplex = FALSE) {
  threads <- check_choice(threads, "threads", c("main", "all"))
  list(all_threads = threads == "all", multiplex = multiplex)
}

allowed_sources <- function() {
  usable <- .Call(C_source_names)
  option <- getOption("pbdPAPI.source")
  if (is.null(option) || attr(usable, "hosted")) {
    return(names(usable)[usable])
  }
  wanted <- if (is.character(option)) tolower(split_event_list(option))
  if (!length(wanted) || !all(wanted %in% names(usable))) {
    stop_argument(
      "options(pbdPAPI.source)",
      paste("NULL or some of", enumerate(quoted(names(usable)))), option
    )
  }
  names(usable)[usable & names(usable) %in% wanted]
}

# A failure, or whether the events really were on the counters together. Each
# thread has the same counters, so one is enough to try.
trial <- function(events, sources, scope) {
  .Call(C_plan_trial,
        c(list(event = events, source = sources, one_thread = TRUE), scope))
}

# Which of these sources would count the calling thread in place of all?
misses_threads <- function(sources, scope) {
  vapply(sources, function(source) {
    scope$all_threads && !.Call(C_source_follows, source)
  }, NA, USE.NAMES = FALSE)
}

# Only successes are kept: a failure may pass.
known_sources <- new.env(parent = emptyenv())

# Gives the name of the first source that counts `event`, or else the most
# telling of their failures.
find_source <- function(event, scope, sources) {
  nested <- is_nested()
  key <- paste(c(event, unlist(scope), sources), collapse = " ")
  if (!nested && !is.null(known_sources[[key]])) {
    return(known_sources[[key]])
  }
  failures <- list()
  candidates <- sources_for(event, sources)
  for (source in candidates[order(misses_threads(candidates, scope))]) {
    outcome <- trial(event, source, scope)
    if (!is_failure(outcome)) {
      if (!nested) known_sources[[key]] <- source
      return(source)
    }
    # The next source would need the same counters.
    if (nested && outcome$status == "conflict") {
      return(source)
    }
    if (outcome$status == "resource") stop_failure(outcome, event)
    failures <- c(failures, list(outcome))
  }
  most_telling(failures)
}

# Those of the allowed `sources` that may count `event`, best first.
sources_for <- function(event, sources) {
  fixed <- event_trait(event, "source")
  if (!is.na(fixed)) {
    return(fixed)
  }
  if (!"perf" %in% sources || !needs_hardware(event)) {
    return(sources)
  }
  own <- event %in% own_events()$event
  defined <- nzchar(presets()$derivation)
  has_presets <- "papi" %in% sources && any(defined)
  if (has_presets && !own && event %in% presets()$event[!defined]) {
    # Where PAPI knows the CPU and leaves a preset out, the kernel's event of
    # that name cannot be trusted to mean it.
    setdiff(sources, "perf")
  } else if (.Call(C_machine_is_hybrid) || (own && !has_presets)) {
    # Only perf counts on every type of core. Without presets, it has the other
    # events too, and one group of them all counts over the same time.
    union("perf", sources)
  } else {
    sources
  }
}

most_telling <- function(failures) {
  failures <- c(failures, list(list(status = "unknown")))
  statuses <- vapply(failures, `[[`, "", "status")
  failures[[which.max((statuses != "unknown") + (statuses == "busy") +
                        (statuses == "conflict"))]]
}

# A table of `event` and `source`; where that is NA, `status` ("unknown",
# "unavailable" or "busy"), `reason` and `fix` say why.
resolve_events <- function(events, scope = new_scope()) {
  sources <- allowed_sources()
  found <- lapply(events, find_source, scope, sources)
  served <- vapply(found, is.character, NA)
  table <- new_table(event = events, source = NA_character_, status = "ok",
                     reason = NA_character_, fix = NA_character_)
  table$source[served] <- as.character(found[served])
  if (!all(served)) {
    causes <- if (in_simulation()) cause() else machine_causes()
    why <- Map(explain_failure, events[!served], found[!served],
               MoreArgs = list(causes = causes, scope = scope,
                               sources = sources))
    for (column in c("status", "reason", "fix")) {
      table[[column]][!served] <- vapply(why, `[[`, "", column)
    }
  }
  table
}

because <- function(reason, fix = "", status = "unavailable") {
  list(status = status, reason = reason, fix = fix)
}

explain_failure <- function(event, failure, causes, scope, sources) {
  if (failure$status == "busy") {
    return(because(failure$detail, status = "busy"))
  }
  if (failure$status == "conflict") {
    return(because(no_counters, paste(
      "The NMI watchdog or another profiler may hold some:",
      "system.ncounters() tells how many are left."
    )))
  }
  if (failure$status == "unknown" && !may_exist(event, causes, sources)) {
    return(because("there is no event of this name", status = "unknown"))
  }
  if (in_simulation() || failure$status == "unsuitable" ||
        !is.na(event_trait(event, "source"))) {
    return(because(failure$detail))
  }
  if (is_excluded(event, scope, sources)) {
    return(because(
      paste0(if (failure$status != "unknown") {
        paste0(sources[1L], " cannot (", failure$detail, "), and ")
      }, "options(pbdPAPI.source) excludes the sources that can"),
      "Allow them all with options(pbdPAPI.source = NULL)."
    ))
  }
  blame_machine(event, failure, causes)
}

# Far quicker to ask of the kernel than of PAPI, which has to start first.
has_pmu <- function() .Call(C_machine_event_errno, "PAPI_TOT_INS") == "OK"

blame_machine <- function(event, failure, causes) {
  lack <- if (has_pmu()) cpu_lack(event)
  if (!is.null(lack)) {
    return(because(lack))
  }
  if (!needs_hardware(event)) causes <- causes[causes$cause != "no_pmu", ]
  if (!is_preset(event)) causes <- causes[causes$cause != "no_presets", ]
  if (nrow(causes)) {
    because(causes$problem[1L], causes$fix[1L])
  } else {
    because(failure$detail %||% "no source counts it",
            "papi.events(available = TRUE) lists what this machine counts.")
  }
}

is_excluded <- function(event, scope, sources) {
  usable <- .Call(C_source_names)
  others <- setdiff(names(usable)[usable], sources)
  length(sources) == 0L ||
    (length(others) && is.character(find_source(event, scope, others)))
}

# Without a working PAPI, a native name can be neither confirmed nor denied.
may_exist <- function(event, causes, sources) {
  if (is_preset(event) || event %in% vendor_natives ||
        startsWith(event, "sim::") || event %in% native_events()$event) {
    return(TRUE)
  }
  blind <- !"papi" %in% sources ||
    any(!causes$cause %in% c("no_pmu", "no_presets", "busy"))
  blind && grepl("::|^[A-Z0-9_]+[:.]", event) &&
    (grepl(":.*::|::.*:", event) || !length(nearest_events(event)))
}

# Raises the error for the first kind of trouble in a resolved table, if any.
require_resolved <- function(resolved) {
  unknown <- resolved$event[resolved$status == "unknown"]
  if (length(unknown)) stop_unknown(unknown[1L])
  busy <- resolved$status == "busy"
  if (any(busy)) {
    failure <- list(status = "busy", event = NA,
                    detail = resolved$reason[busy][1L])
    stop_conflict(failure, resolved$event[busy])
  }
  absent <- table_rows(resolved, is.na(resolved$source))
  if (nrow(absent)) stop_unavailable(absent)
  resolved
}

# `what` names the quantity if the user did not ask for the events by name. The
# error's `problem` is its message without the advice to simulate the call.
stop_unavailable <- function(absent, what = NULL) {
  events <- absent$event[absent$reason == absent$reason[1L]]
  lines <- c(
    paste0("Cannot count ", what %||% enumerate(events), ": ",
           absent$reason[1L], "."),
    absent$fix[1L]
  )
  problem <- paste(lines[nzchar(lines)], collapse = "\n")
  advice <- simulation_advice(absent$event, user_call_text())
  stop_papi("unavailable", paste(c(problem, advice), collapse = "\n"),
            data = list(events = absent$event, problem = problem))
}

# Quicker than resolve_events(), which looks for the causes too.
is_available <- function(events) {
  found <- lapply(events, find_source, new_scope(), allowed_sources())
  vapply(found, function(one) is.character(one) || one$status == "busy", NA)
}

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
  local_lenience()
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
  text <- deparse(portable_call(call), width.cutoff = 200L, nlines = 2L)
  # This text may be saved with a note, and a string in the code may be a key.
  has_strings <- any(vapply(as.list(portable_call(call))[-1L], function(part) {
    is.call(part) && !identical(part[[1L]], quote(c)) &&
      any(grepl("\"", deparse(part), fixed = TRUE))
  }, NA))
  if (!nzchar(name)) {
    "..."
  } else if (length(text) == 1L && nchar(text) <= 120L && !has_strings) {
    text
  } else {
    paste0(name, "(...)")
  }
}
