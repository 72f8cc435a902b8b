# What a profile holds while it is being taken: a counter, the sampler, R's
# profiler and its file.

default_profile_event <- function() {
  if (is_available("PAPI_TOT_CYC")) "PAPI_TOT_CYC" else "perf::TASK-CLOCK"
}

# Reads of PAPI's other components may allocate, as a signal handler must not.
check_profile_event <- function(event) {
  if (length(event) > 1L) {
    stop_papi("argument", "`event` must be one name, not ", length(event),
              ". Take one profile for each event.")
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

# See sampler_spec in src/sampling/stack_sampler.h. A sample costs about 0.2 ms, of
# which the sampler can time only about half.
sampler_settings <- function(event, period) {
  range <- period_range(event)
  first <- max(period %||% range[["first"]], range[["least"]])
  settings <- list(
    period = first, interval_ns = if (is_time(event)) first else 100003,
    least_gap_ns = 5e6, most_cost = 0.005, most_samples = 2^16
  )
  if (in_simulation()) {
    settings[c("interval_ns", "least_gap_ns", "most_cost")] <-
      list(2e6, 2e6, 0.5)
  } else if (!is.null(period)) {
    settings[c("least_gap_ns", "most_cost", "most_samples")] <- list(0, 1, 2^18)
  }
  settings
}

new_profile_session <- function(event, period) {
  event <- check_profile_event(event %||% default_profile_event())
  if (!is.null(period)) check_whole(period, "period", 1, 2^48)
  if (.Call(C_profile_is_taken)) {
    stop_papi(
      "state", "R's profiler is already in use, by papi.profile() or Rprof(). ",
      "Let that profile end first; Rprof(NULL) stops Rprof()."
    )
  }
  list2env(parent = emptyenv(), list(
    event = event, asked = period, settings = sampler_settings(event, period),
    pid = Sys.getpid(), directory = getwd(),
    set = open_plan(strict_plan(event, new_scope()))
  ))
}

# Memory profiling makes R begin each sample with a mark, even an empty one.
# The interval never elapses, but R 4.2 dies of one of a second or more.
start_sampling <- function(session) {
  checked(.Call(C_profile_open, session$set, session$settings), session$event)
  session$has_sampler <- TRUE
  file <- tempfile("profile", tempdir(check = TRUE))
  session$has_rprof <- TRUE
  utils::Rprof(
    file, interval = 0.9, memory.profiling = TRUE, gc.profiling = TRUE,
    line.profiling = TRUE, numfiles = 2000L, bufsize = 200000L
  )
  checked(.Call(C_profile_start, file), session$event)
  session$file <- file
}

# R warns of stacks that were too deep to write; the profile shows them.
stop_sampling <- function(session) {
  if (!isTRUE(session$has_sampler)) {
    return(NULL)
  }
  session$has_sampler <- FALSE
  on.exit(.Call(C_profile_close))
  sampled <- .Call(C_profile_stop)
  if (isTRUE(session$has_rprof) && !sampled$displaced) {
    suppressWarnings(utils::Rprof(NULL))
  }
  sampled
}

release_session <- function(session) {
  stop_sampling(session)
  .Call(C_set_close, session$set)
  restore_source_names(session)
  if (session$pid == Sys.getpid()) unlink(session$file)
  session$file <- NULL
}
