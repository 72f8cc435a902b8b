# What a roofline measures.

# The peak arithmetic and the memory bandwidth of this machine.

measured_ceilings <- new.env(parent = emptyenv())

# A list of `threads`, `peak`, `bandwidth`, `instructions` and `notes`.
ceilings_for <- function(threads, remeasure = FALSE) {
  key <- as.character(threads)
  ceilings <- if (!remeasure) measured_ceilings[[key]]
  ceilings <- ceilings %||% measure_ceilings(threads)
  busy <- "busy_ceilings" %in% note_codes(ceilings$notes)
  measured_ceilings[[key]] <- if (!busy) ceilings
  ceilings
}

measure_ceilings <- function(threads) {
  cache <- last_level_bytes(threads)
  bytes <- triad_bytes(cache, spare_memory())
  peak <- checked(.Call(C_roofline_ceiling, 1L, threads, 0, 0.6))
  triad <- checked(.Call(C_roofline_ceiling, 1L, threads, bytes, 1))
  rate <- function(best) best[["work"]] / best[["seconds"]]
  share <- min(peak[["cpu_share"]], triad[["cpu_share"]])
  busy <- share < 0.85
  # Threads that lacked CPUs can seem slower than one of them alone.
  alone <- if (busy && threads > 1L) ceilings_for(1L)
  list(
    threads = threads, peak = max(rate(peak), alone$peak),
    bandwidth = max(rate(triad), alone$bandwidth),
    instructions = .Call(C_roofline_kernels)[1L],
    notes = c(
      if (busy) note("busy_ceilings", threads = threads, share = share),
      if (bytes < 4 * cache) note("small_triad", bytes = bytes, cache = cache)
    )
  )
}

# Each of the three arrays is four times the cache, as STREAM asks. Past 1 GiB
# it is enough that they are so together. The least allows for a cache that the
# kernel does not list.
triad_bytes <- function(cache, spare) {
  min(max(min(12 * cache, 2^30), 4 * cache, 2^28), spare)
}

# The most last-level cache that so many threads can have between them.
last_level_bytes <- function(threads, root = "/sys/devices/system/cpu") {
  caches <- cpu_caches(file.path(root, "cpu0", "cache"))
  if (all(is.na(caches$size))) {
    return(2^25)
  }
  last <- which.max(caches$size)
  sharers <- Sys.glob(file.path(root, "cpu[0-9]*", "cache",
                                paste0("index", last - 1L), "shared_cpu_list"))
  instances <- length(unique(unlist(lapply(sharers, read_lines))))
  caches$size[last] * max(1L, min(threads, instances))
}

# A quarter of the memory that is free, on the machine and under the limits of a
# container or a batch job.
spare_memory <- function() {
  size <- function(path, key) {
    1024 * as.numeric(sub(" .*", "", proc_values(read_lines(path), key)))
  }
  free <- c(size("/proc/meminfo", "MemAvailable"),
            memory_limits() - size("/proc/self/status", "VmRSS"))
  if (length(free)) max(min(free) / 4, 2^20) else 2^30
}

# The operations and the memory traffic of an expression.

traffic_events <- c("PAPI_L3_TCM", "sim::WRITE_BACKS")

# What can count here: the `plan` of the hardware's operations, if any, the
# events to `simulate`, and the `obstacles` to the rest, by event.
roofline_counters <- function() {
  plan <- metric_plan("flops", new_scope("all"))
  obstacles <- vapply(c("PAPI_FP_OPS", traffic_events), function(event) {
    attr(papi.simulate.avail(event), "reason") %||% ""
  }, "")
  counted <- !is.null(plan$ways$flops)
  if (!counted && nzchar(obstacles[["PAPI_FP_OPS"]])) {
    stop_papi(
      "unavailable", "A roofline needs floating-point operations. They cannot ",
      "be counted here: ", plan$gaps$reason[1L], ". Nor can they be ",
      "simulated: ", obstacles[["PAPI_FP_OPS"]], "."
    )
  }
  list(plan = if (counted) plan, obstacles = obstacles,
       simulate = names(obstacles)[!nzchar(obstacles)])
}

# `flops` as a row of counts, `bytes`, and `notes`.
roofline_counts <- function(origin, timing, counters, setup) {
  cache <- tryCatch(host_cache(), papi_error = function(error) standard_cache)
  simulated <- simulated_traffic(origin, timing, counters, setup, cache)
  counted <- if (!is.null(counters$plan)) counted_flops(origin, counters$plan)
  chosen <- choose_flops(counted, table_rows(simulated, 1L), origin$label)
  flops <- chosen$flops
  traffic <- table_rows(simulated, -1L)
  bytes <- sum(traffic$count) * cache["ll", "line"]
  reasons <- c(flops = if (is.na(flops$count)) flops$reason,
               bytes = sort(traffic$reason)[1L])
  list(flops = flops, bytes = bytes, notes = c(
    chosen$notes,
    if (!is.na(bytes)) note("modelled_traffic", caches = describe_cache(cache)),
    join_notes(lapply(unique(stats::na.omit(reasons)), function(reason) {
      note("roofline_gap", expression = origin$label,
           counts = names(reasons)[reasons %in% reason], reason = reason)
    }))
  ))
}

# The `flops` and `notes` of the counters if they serve. The simulation tells
# whether they saw all the work, within what other kernels may change.
choose_flops <- function(counted, simulated, label) {
  count <- counted$flops$count %||% NA
  if (is.na(count)) {
    return(list(flops = simulated))
  }
  if (is.na(simulated$count)) {
    return(counted)
  }
  if (abs(count - simulated$count) > 0.1 * simulated$count) {
    return(list(flops = simulated, notes = note(
      "counter_differs", expression = label, counted = count
    )))
  }
  scaled <- counted$flops$method == "scaled"
  whole <- !scaled && is.na(counted$flops$reason)
  list(flops = if (whole) counted$flops else simulated)
}

counted_flops <- function(origin, plan) {
  set <- open_plan(plan)
  on.exit(close_sets(list(set)))
  run <- keeping_seed(
    count_origin(list(set), with_compiled_loops(origin), TRUE, TRUE)
  )
  counts <- run$counts
  limits <- joint_limits(counts)
  list(notes = run$notes, flops = new_counts(
    formula_text(plan$ways$flops), metric_values(plan$ways, run),
    counts$source[1L], if ("scaled" %in% counts$method) "scaled" else "counted",
    reason = if (length(limits)) toString(limits) else NA
  ))
}

# Counts of the operations and then of `traffic_events`, or NA with a reason.
simulated_traffic <- function(origin, timing, counters, setup, cache) {
  reasons <- counters$obstacles
  events <- counters$simulate
  counts <- NULL
  if (timing$in_children) {
    reasons[] <- "child processes worked meanwhile, and they are not simulated"
  } else if (length(events)) {
    # Compiling adds too little to a long run to be worth another.
    warm_ups <- if (timing$real_time < 0.1) warm_up_runs else 1L
    code <- call("{", setup$code,
                 as.call(list(cold_counts_of, origin$code, events, warm_ups)))
    levels <- lapply(asplit(cache, 1L), c)
    # The code has run here, so any error is one of the simulation.
    counts <- tryCatch(
      keeping_seed({
        if (!is.null(setup)) set_seed_state(setup$seed)
        simulate_code(code, origin$env, events, levels)
      }),
      error = function(error) {
        local_lenience()
        reasons[events] <<- simulation_failure(error)
        NULL
      }
    )
  }
  gaps <- new_counts(names(reasons), NA, NA, NA, NA, reasons)
  counts <- bind_tables(list(counts, gaps))
  table_rows(counts, match(names(reasons), counts$event))
}

simulation_failure <- function(error) {
  cause <- shorten(sub("[.]?(\n.*)?$", "", conditionMessage(error)), 400L)
  paste0("its simulation failed (", cause, ")",
         if (!inherits(error, "papi_error_unknown_instruction")) {
           ". What cannot travel there must be made in `setup`"
         })
}

# Runs in the simulation, whose caches are empty at its first measurement.
cold_counts_of <- function(code, events, warm_ups) {
  origin <- with_compiled_loops(list(code = substitute(code),
                                     env = parent.frame()))
  for (number in seq_len(warm_ups)) keeping_seed(run_origin(origin))
  resolved <- new_table(event = events, source = "simulated", reason = NA)
  set <- open_plan(new_plan(resolved, new_scope("all")))
  on.exit(close_sets(list(set)))
  count_origin(list(set), origin, TRUE, TRUE)$counts
}

# The native runs of a roofline: their time, and who did their work.

# A function that leaves none of the code's data in this core's caches. Real
# caches keep some old lines through a sweep of just their size.
cache_displacer <- function() {
  buffer <- raw(min(3 * last_level_bytes(1L), spare_memory()))
  function() .Call(C_roofline_displace, buffer)
}

# The `real_time` of an origin's fastest run from cold caches, the `threads`
# that it used, whether it worked `in_children`, and `notes`.
cold_timing <- function(origin, displace) {
  origin <- with_compiled_loops(origin)
  warm <- lapply(seq_len(warm_up_runs), function(number) {
    run <- keeping_seed(warm_up(origin))
    require_work(origin, run$value)
    run[c("seconds", "changes", "loaded")]
  })
  runs <- list()
  deadline <- .Call(C_roofline_now) + 0.6
  while (length(runs) < 3L || .Call(C_roofline_now) < deadline) {
    runs <- c(runs, list(keeping_seed(cold_run(origin, displace))))
  }
  runs <- bind_tables(runs)
  best <- table_rows(runs, which.min(runs$real))
  absent <- max(1 - best$process / best$real,
                1 - best$unstarved / best$real)
  in_children <- sum(runs$children) > 0.1 * sum(runs$process, 0.1)
  if (in_children) runs$process <- runs$process + runs$children
  list(
    real_time = best$real, threads = threads_used(runs),
    in_children = in_children,
    notes = c(
      if (absent > 0.2 && !in_children) {
        note("off_cpu", expression = origin$label, share = absent)
      },
      if (length(changed_once(warm[[1L]], warm[[2L]])) &&
            is_one_off(warm[[1L]], best$real)) {
        note("one_off_work", expression = origin$label,
             first = warm[[1L]]$seconds, later = best$real,
             remedy = "let it work on a fresh copy")
      }
    )
  )
}

require_work <- function(origin, value) {
  if (is.function(value) &&
        (is_lookup(origin$code) || calls(origin$code, "function"))) {
    stop_papi("argument", "`", shorten(origin$label), "` is a function. Give ",
              "papi.roofline() a call of it.")
  }
}

# Seconds: `real`, the CPU times `own`, `process` and `children`, and what
# `real` would have been had R's thread never waited for a CPU.
cold_run <- function(origin, displace) {
  frame <- final_frame(origin)
  collect_garbage()
  displace()
  starved <- starved_seconds()
  cpu <- .Call(C_roofline_cpu_times)
  start <- .Call(C_roofline_now)
  frame$expr
  real <- .Call(C_roofline_now) - start
  cpu <- .Call(C_roofline_cpu_times) - cpu
  starved <- max(starved_seconds() - starved, 0, na.rm = TRUE)
  c(list(real = real, unstarved = max(real - starved, cpu[["own"]])), cpu)
}

# The median, because a pool's threads spin for a while after earlier work.
threads_used <- function(runs) {
  busy <- stats::median(runs$process / runs$unstarved)
  most <- cpu_topology()[["ncpus"]]
  as.integer(max(1, min(ceiling(busy - 0.25), most, na.rm = TRUE)))
}
