# What papi.validate() checks: for each event, a kernel in src/workloads and the
# count that it must give.

# `label` names the workload for people. `lines` and `line_size` describe the
# buffer of a cache walk.
workload <- function(label, kernel, rounds, lines = 0, line_size = 64L) {
  list(
    label = label, kernel = kernel, rounds = as.integer(rounds),
    lines = lines, line_size = as.integer(line_size)
  )
}

# expected   the true count, or a function of the mean CPU time that gives it
# tolerance  in percent of `expected`
# variant    a well-known other reading of the event: `expected` and `note`
# control    a `workload` that must read less than `limit`
# clocked    must the count, over the CPU time, be a believable clock?
# remark     goes into the note whatever the verdict
known_count <- function(events, workload, expected, tolerance, variant = NULL,
                        control = NULL, clocked = FALSE, remark = NULL) {
  lapply(events, function(event) {
    list(
      event = event, workload = workload, expected = expected,
      tolerance = tolerance, variant = variant, control = control,
      clocked = clocked, remark = remark
    )
  })
}

variant <- function(expected, note) list(expected = expected, note = note)

validation_checks <- function() {
  c(
    known_count("PAPI_TOT_INS", workload("loop", "instructions", 1e6), 2e6, 1),
    cycle_checks(), branch_checks(), memory_checks(), flop_checks(),
    cache_checks(), software_checks()
  )
}

# The core's clock varies, so its cycles are checked on a chain that takes the
# same number on every core, and only then against CPU time.
cycle_checks <- function() {
  chain <- workload("add chain", "dependent_adds", 2e4)
  at_reference_clock <- function(seconds) {
    round(seconds * reference_counter_hz())
  }
  c(
    known_count("PAPI_TOT_CYC", chain, 2e6, 20, clocked = TRUE),
    known_count(
      "PAPI_REF_CYC", workload("add chain", "dependent_adds", 5e4),
      at_reference_clock, 10
    )
  )
}

branch_checks <- function() {
  regular <- workload("branches", "branches", 5e5)
  with_jumps <- variant(2.5e6, "this CPU includes unconditional branches")
  c(
    known_count("PAPI_BR_INS", regular, 2.5e6, 1),
    known_count("PAPI_BR_CN", regular, 2e6, 1, with_jumps),
    known_count("PAPI_BR_UCN", regular, 5e5, 1),
    known_count("PAPI_BR_TKN", regular, 5e5, 1, variant(
      1e6, "this CPU counts all taken branches, not only conditional ones"
    )),
    known_count("PAPI_BR_NTK", regular, 1.5e6, 1),
    known_count("PAPI_BR_PRC", regular, 2e6, 1, with_jumps),
    known_count(
      "PAPI_BR_MSP", workload("random", "random_branches", 2e5), 1e5, 15,
      control = list(
        workload = workload("regular pattern", "branches", 1e5), limit = 4000
      )
    )
  )
}

memory_checks <- function() {
  accesses <- workload("load, store", "memory", 2.5e5)
  c(
    known_count("PAPI_LD_INS", accesses, 1e6, 5),
    known_count("PAPI_SR_INS", accesses, 5e5, 5),
    known_count("PAPI_LST_INS", accesses, 1.5e6, 5)
  )
}

flop_checks <- function() {
  doubles <- c("PAPI_FP_OPS", "PAPI_DP_OPS")
  floats <- function(label, kernel = label) workload(label, kernel, 1e5)
  per_vector <- variant(4e5, "this CPU counts a vector instruction as one")
  c(
    known_count(c(doubles, "PAPI_FP_INS"), floats("scalar"), 4e5, 2),
    known_count(doubles, floats("vector"), 8e5, 2, per_vector),
    known_count(doubles, floats("FMA", "fma"), 1.6e6, 2, variant(
      8e5, "this CPU counts a fused multiply-add as one operation"
    )),
    known_count(
      "PAPI_SP_OPS", floats("vector", "vector_single"), 1.6e6, 2, per_vector
    ),
    native_flop_checks(floats)
  )
}

# The events that stand in for the presets, if this CPU has them.
native_flop_checks <- function(floats) {
  checks <- c(
    known_count(c(intel_fp("SCALAR"), "FP_FIXED_OPS_SPEC"), floats("scalar"),
                4e5, 2),
    known_count(intel_fp("128B_PACKED_DOUBLE"), floats("vector"), 4e5, 2),
    known_count(intel_fp("128B_PACKED_DOUBLE"), floats("FMA", "fma"), 8e5, 2),
    known_count(intel_fp("4_FLOPS"), floats("vector", "vector_single"), 4e5, 2),
    known_count("FP_FIXED_OPS_SPEC", floats("vector"), 8e5, 2),
    known_count("FP_FIXED_OPS_SPEC", floats("FMA", "fma"), 1.6e6, 2)
  )
  own <- if (!in_simulation()) own_events()$event
  Filter(function(check) check$event %in% own, checks)
}

# The `size` and `line` of the L1 data cache, in bytes.
level_one_cache <- function(caches = cpu_caches()) {
  if (in_simulation()) {
    return(as.list(simulated_cache()["l1d", ]))
  }
  at <- which(caches$level == 1L & caches$type != "instruction" &
                caches$size > 0 & caches$line > 0L)[1L]
  if (is.na(at)) {
    list(size = 65536, line = 64L,
         remark = "the cache's size is not known, so 64 KiB is assumed")
  } else {
    list(size = caches$size[at], line = caches$line[at])
  }
}

# A walk over eight times the cache misses at every step, and one over a quarter
# of it hardly ever.
cache_checks <- function(cache = level_one_cache()) {
  walk <- function(label, share, to_whole) {
    lines <- 2^to_whole(log2(share * cache$size / cache$line))
    workload(label, "cache_walk", 2e5, max(lines, 1), cache$line)
  }
  known_count(
    c("PAPI_L1_DCM", "PAPI_L1_LDM", "PAPI_L1_TCM"),
    walk("cache walk", 8, ceiling), 2e5, 20,
    control = list(
      workload = walk("walk inside the cache", 1 / 4, floor), limit = 2e4
    ),
    remark = cache$remark
  )
}

software_checks <- function() {
  c(
    known_count(
      c("perf::PAGE-FAULTS", "perf::MINOR-FAULTS"),
      workload("new pages", "fresh_pages", 1000), 1000, 1
    ),
    known_count(
      "perf::CONTEXT-SWITCHES", workload("sleeps", "sleeps", 20), 20, 15
    ),
    known_count("perf::TASK-CLOCK", workload("spin", "spin", 3000), 3e6, 10)
  )
}
