# What a profile holds while it is being taken: a counter, the sampler and R's
# profiler.

default_profile_event <- function() {
  if (is_available("PAPI_TOT_CYC")) "PAPI_TOT_CYC" else "perf::TASK-CLOCK"
}

# Reads of PAPI's other components may allocate, as a signal handler must not.
check_profile_event <- function(event) {
  if (length(event) > 1L) {
    stop_papi("argument", "`event` must be one name, not ", length(event),
              ". Take one profile for each event.")
  }
  if (is_string(event) && validEnc(event) &&
        tolower(trimws(event)) == "elapsed") {
    return("elapsed")
  }
  event <- check_some_events(event, "event")
  if (!event_trait(event, "per_thread")) {
    require_resolved(resolve_events(event))
    stop_papi(
      "unavailable", "Cannot profile ", event, ": it belongs to a device or a ",
      "socket, not to R's thread. papi.trace() shows it over time.",
      data = list(events = event)
    )
  }
  if (!event_trait(event, "sampled")) {
    stop_papi(
      "unavailable", "Cannot profile ", event, ": it happens as R waits, when ",
      "no sample can be taken, so the code that runs next would get the ",
      "blame. Count it with papi.region() or papi.trace().",
      data = list(events = event)
    )
  }
  event
}

# The shortest period that may be asked for, and the first automatic one, which
# is a prime so as not to keep step with a loop. A page fault that a signal
# interrupts happens again, so a period of 1 would never get past it.
period_range <- function(event) {
  switch(event_trait(event, "frequency"),
    time = c(least = 2e4, first = 8000009),
    cycle = c(least = 1e4, first = 16000057),
    miss = c(least = 10, first = 1009),
    rare = c(least = 2, first = 23),
    bytes = c(least = 1024, first = 262147)
  )
}

# See sampler_spec in src/sampling/stack_sampler.h.
sampler_settings <- function(event, period) {
  range <- period_range(event)
  first <- max(period %||% range[["first"]], range[["least"]])
  settings <- list(
    weights = 0L, timed = is_time(event), period = first,
    interval_ns = if (is_time(event)) first else 100003, least_gap_ns = 5e6,
    most_cost = 0.005, most_samples = 2^16, bytes = 0, least_bytes = 1024,
    bytes_gap_ns = 2e6, bytes_settled_gap_ns = 0
  )
  if (in_simulation()) {
    settings[c("interval_ns", "least_gap_ns", "most_cost")] <-
      list(2e6, 2e6, 0.5)
  } else if (!is.null(period)) {
    settings[c("least_gap_ns", "most_cost", "most_samples")] <- list(0, 1, 2^18)
  } else if (event == "elapsed") {
    settings[c("interval_ns", "most_cost", "most_samples")] <-
      list(4e6, 0.02, 2^13)
  }
  if (event == "elapsed") settings$weights <- 1L
  if (event_trait(event, "frequency") == "bytes") {
    settings[c("weights", "bytes")] <- list(2L, first)
    if (!is.null(period)) {
      settings[c("least_bytes", "bytes_gap_ns")] <- list(first, 2e4)
    }
  }
  settings
}

# Only R's thread allocates. Where others are sampled, its native stack tells
# which of its calls they work for.
stack_settings <- function(event, native, causes, scope) {
  all_threads <- scope$all_threads && event_trait(event, "frequency") != "bytes"
  list(
    all_threads = all_threads, whole_stack = native,
    evaluators = if (native || causes || all_threads) r_landmarks()$evaluators
  )
}

# With `causes`, which is for "elapsed", each sample gets a cause, the innermost
# native frames, and the advance of the events of `plan`.
new_profile_session <- function(event = NULL, period = NULL, native = FALSE,
                                threads = "main", causes = FALSE, plan = NULL) {
  event <- check_profile_event(event %||% default_profile_event())
  if (!is.null(period)) check_whole(period, "period", 1, 2^48)
  native <- check_flag(native, "native")
  scope <- new_scope(threads)
  stepped <- is_stepped(event, native, scope$all_threads)
  if (.Call(C_profile_is_taken)) {
    stop_papi(
      "state", "R's profiler is already in use, by papi.profile() or Rprof(). ",
      "Let that profile end first; Rprof(NULL) stops Rprof()."
    )
  }
  if (native) require_native_stacks()
  plan <- plan %||% if (event == "elapsed") {
    strict_plan("perf::TASK-CLOCK", new_scope())
  } else {
    strict_plan(event, scope)
  }
  settings <- c(sampler_settings(event, period),
                stack_settings(event, native, causes, scope))
  # As for allocations, the sampler then sets no trigger.
  if (stepped) settings[c("weights", "all_threads")] <- list(2L, FALSE)
  if (causes && "bytes-allocated" %in% plan$event) {
    settings[c("bytes", "bytes_settled_gap_ns")] <- list(32768, 8e6)
  }
  list2env(parent = emptyenv(), list(
    event = event, asked = period, native = native, causes = causes,
    all_threads = scope$all_threads, settings = settings, pid = Sys.getpid(),
    directory = getwd(), stepped = stepped, set = open_plan(plan)
  ))
}

# Memory profiling makes R begin each sample with a mark, even an empty one.
# The interval never elapses, but R 4.2 dies of one of a second or more.
start_rprof <- function(path) {
  tryCatch(
    utils::Rprof(
      path, interval = 0.9, memory.profiling = TRUE, gc.profiling = TRUE,
      line.profiling = TRUE, numfiles = 2000L, bufsize = 200000L
    ),
    error = function(error) {
      stop_papi("unavailable", "R's profiler did not start: ",
                conditionMessage(error))
    }
  )
}

start_sampling <- function(session) {
  path <- checked(.Call(C_profile_open, session$set, session$settings),
                  session$event)
  start_rprof(path)
  session$has_rprof <- TRUE
  checked(.Call(C_profile_start), session$event)
  if (session$stepped) {
    checked(.Call(C_simulate_start_sampling, session$set), session$event)
  }
  session$started <- TRUE
}

# R warns of stacks that were too deep to write; the profile shows them.
stop_sampling <- function(session) {
  if (isTRUE(session$has_rprof)) {
    session$has_rprof <- FALSE
    if (session$stepped && is_still_open(session$set)) {
      session$steps <- .Call(C_simulate_stop_sampling)
    }
    displaced <- is_still_open(session$set) && .Call(C_profile_stop)
    if (!displaced) suppressWarnings(utils::Rprof(NULL))
  }
}

# Closing the set closes the sampler too.
release_session <- function(session) {
  session$started <- FALSE
  stop_sampling(session)
  restore_source_names(session)
  if (is_still_open(session$set)) .Call(C_set_close, session$set)
}

# dyn.unload() closes every set, and clears the library's routines unless it has
# been loaded again since.
is_still_open <- function(set) {
  isTRUE(tryCatch(.Call(C_watched_is_open, set), error = identity))
}

require_still_open <- function(set) {
  if (!is_still_open(set)) {
    stop_papi("state", "The code unloaded pbdPAPI's compiled library, which ",
              "ended the measurement. Unload it afterwards instead.")
  }
}
