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
  reasons <- c(flops = flops$reason, bytes = sort(traffic$reason)[1L])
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
  list(flops = if (scaled) simulated else counted$flops)
}

counted_flops <- function(origin, plan) {
  set <- open_plan(plan)
  on.exit(close_sets(list(set)))
  run <- keeping_seed(
    count_origin(list(set), with_compiled_loops(origin), TRUE, TRUE)
  )
  counts <- run$counts
  list(notes = run$notes, flops = new_counts(
    formula_text(plan$ways$flops), metric_values(plan$ways, run),
    counts$source[1L], if ("scaled" %in% counts$method) "scaled" else "counted"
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
