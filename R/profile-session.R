# What a profile holds while it is being taken: a counter and the sampler.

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
    event = event, hears_end = FALSE, triggered = TRUE,
    elapsed = event == "elapsed", timed = is_time(event),
    period = first,
    interval_ns = if (is_time(event)) first else 100003, least_gap_ns = 5e6,
    most_cost = 0.003, most_samples = 2^16, most_frames = 2^16, bytes = 0,
    least_bytes = 1024, bytes_gap_ns = 2e6, bytes_settled_gap_ns = 0
  )
  if (in_simulation()) {
    settings[c("interval_ns", "least_gap_ns", "most_cost", "most_frames")] <-
      list(2e6, 2e6, 0.5, 2^25)
  } else if (!is.null(period)) {
    settings[c("least_gap_ns", "most_cost", "most_samples", "most_frames")] <-
      list(0, 1, 2^18, 2^25)
  } else if (event == "elapsed") {
    settings[c("interval_ns", "most_cost", "most_samples")] <-
      list(4e6, 0.004, 2^13)
  }
  if (event_trait(event, "frequency") == "bytes") {
    settings[c("triggered", "bytes")] <- list(FALSE, first)
    if (!is.null(period)) {
      settings[c("least_bytes", "bytes_gap_ns")] <- list(first, 2e4)
    }
  }
  settings
}

# Where other threads are sampled, the native stack of R's tells which of its
# calls they work for. Only R's thread allocates.
stack_settings <- function(event, native, causes, scope) {
  threads <- scope$all_threads && event_trait(event, "frequency") != "bytes"
  c(list(all_threads = scope$all_threads, whole_stack = native,
         operands = causes),
    if (native || causes || threads) landmark_settings())
}

# Is the profile to be set off by the steps of the simulator, with callgrind's
# own counts? See src/sampling/simulated_sampler.h.
is_stepped <- function(event, native) {
  if (!in_simulation() || event == "bytes-allocated") {
    return(FALSE)
  }
  if (event == "elapsed") {
    stop_papi("unavailable", "Simulated code has no true elapsed time. ",
              "Profile it outside papi.simulate().")
  }
  models <- as.integer(Sys.getenv("PBDPAPI_SIMULATION_MODELS"))
  by_address <- bitwAnd(models, model_bits[["addresses"]]) > 0L
  if (!by_address && native) {
    stop_papi(
      "unavailable", "This simulation does not count each instruction apart, ",
      "which native frames need. Leave out the `events` of papi.simulate()."
    )
  }
  by_address
}

profiling <- new.env(parent = emptyenv())

# A sampler whose owner is gone was left behind by an interrupt. That of a
# worker gives way.
require_free_sampler <- function() {
  owner <- profiling$owner
  is_live <- identical(owner, globalenv()) ||
    any(vapply(sys.frames(), identical, NA, owner))
  if (is_live && profiling$pid == Sys.getpid() && .Call(C_profile_is_open)) {
    stop_papi("state", "A profile, an explanation or papi.memory() is ",
              "running already. Let that one end first.")
  }
  .Call(C_profile_close)
}

# Where R's stack cannot be read, Rprof() can still sample CPU time.
require_rprof <- function(event, native) {
  if (native || !is_time(event) || in_simulation()) {
    stop_papi("unavailable", "The stack of this R cannot be read, so only CPU ",
              "time can be profiled, by function. Leave out `event` and ",
              "`native`, or update pbdPAPI.")
  }
  if (.Call(C_profile_rprof_is_running)) {
    stop_papi("state", "This profile needs Rprof(), which is running. Stop it ",
              "with Rprof(NULL) first.")
  }
}

check_sampled_cluster <- function(cluster, scope) {
  if (!scope$all_threads) {
    stop_papi("argument", "`cluster` goes with `threads = \"all\"`.")
  }
  check_cluster(cluster, "cluster")
}

# With `causes`, which is for "elapsed", each sample gets a cause, the innermost
# native frames, and the advance of the events of `plan`. A `variant` has other
# `settings`, and a function to `build` its result from the recording.
new_profile_session <- function(event = NULL, period = NULL, native = FALSE,
                                threads = "all", causes = FALSE, plan = NULL,
                                cluster = NULL, variant = NULL) {
  if (!is.null(event)) event <- check_profile_event(event)
  if (!is.null(period)) check_whole(period, "period", 1, 2^48)
  native <- check_flag(native, "native")
  scope <- new_scope(threads)
  if (!is.null(cluster)) cluster <- check_sampled_cluster(cluster, scope)
  require_free_sampler()
  earlier <- if (scope$all_threads && !in_simulation()) earlier_workers()
  readable <- stack_is_readable(from_outside = length(earlier) > 0L)
  event <- event %||% if (readable) default_profile_event() else
    "perf::TASK-CLOCK"
  stepped <- is_stepped(event, native)
  if (!readable) require_rprof(event, native)
  if (native) require_native_stacks()
  plan <- plan %||% if (event == "elapsed") {
    strict_plan("perf::TASK-CLOCK", new_scope("main"))
  } else {
    strict_plan(event, scope)
  }
  settings <- c(sampler_settings(event, period),
                stack_settings(event, native, causes, scope),
                list(source = plan$source[1L]))
  settings[names(variant$settings)] <- variant$settings
  if (stepped) settings$triggered <- FALSE
  if (in_simulation()) settings$all_threads <- FALSE
  if (causes && "bytes-allocated" %in% plan$event) {
    settings[c("bytes", "bytes_gap_ns", "bytes_settled_gap_ns")] <-
      list(32768, 4e6, 6.4e7)
  }
  list2env(parent = emptyenv(), list(
    event = event, asked = period, native = native, causes = causes,
    all_threads = scope$all_threads, settings = settings, pid = Sys.getpid(),
    build = variant$build, stepped = stepped,
    rprof = if (!readable) tempfile("Rprof", tempdir(TRUE)),
    cluster = cluster, earlier = earlier,
    usage = if (causes) begin_usage(), folder = getwd(), set = open_plan(plan)
  ))
}

# `owner` is the frame that will end the profile, or the workspace if R will.
start_sampling <- function(session, owner) {
  profiling$owner <- owner
  profiling$pid <- Sys.getpid()
  profiling$set <- session$set
  if (is.null(session$rprof)) {
    checked(.Call(C_profile_open, session$set, session$settings), session$event)
    if (!is.null(session$cluster)) start_cluster_sampling(session)
    job <- checked(.Call(C_profile_start), session$event)
    session$sampling <- TRUE
    if (session$settings$all_threads) follow_workers(session, job)
  } else {
    session$sampling <- TRUE
    utils::Rprof(session$rprof, interval = 0.01, gc.profiling = TRUE)
  }
  if (session$stepped) {
    checked(.Call(C_simulate_start_sampling, session$set), session$event)
  }
  session$started <- TRUE
}

stop_sampling <- function(session) {
  if (!isTRUE(session$sampling)) {
    return(stop_cluster_sampling(session))
  }
  suspendInterrupts({
    session$sampling <- FALSE
    if (!is.null(session$rprof)) {
      utils::Rprof(NULL)
    } else if (is_still_open(session$set)) {
      session$lost <- session$stepped && !.Call(C_simulate_stop_sampling)
      .Call(C_profile_stop)
    }
    unfollow_workers(session)
  })
  # Before the analysis can raise it.
  if (session$causes) session$peak <- usage_since(session$usage)$peak_memory
  stop_cluster_sampling(session)
  session$had_workers <- isTRUE(session$had_workers) || has_workers()
}

# Closing the set closes the sampler too.
release_session <- function(session) {
  suspendInterrupts({
    session$started <- FALSE
    # That frame leads to the caller's, and all that it holds.
    if (identical(profiling$set, session$set)) profiling$owner <- NULL
    stop_sampling(session)
    stop_cluster_sampling(session)
    if (session$pid == Sys.getpid()) unlink(session$rprof)
    if (is_still_open(session$set)) .Call(C_set_close, session$set)
  })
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
