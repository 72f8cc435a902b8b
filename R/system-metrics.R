# The system.* verbs that give rates, ratios and verdicts.

#' Floating-point and instruction rates
#'
#' `system.flops()` counts floating-point operations, so that a vector
#' instruction counts once for each lane and a fused multiply-add twice.
#' `system.flips()` counts floating-point instructions. `system.utilization()`
#' compares the instructions run with the cycles that all CPUs had to offer.
#'
#' Rates are per second of `proc_time`, or of `real_time` where several threads
#' made that the shorter.
#'
#' Where `PAPI_FP_OPS` is missing or does not fit, the CPU's native events stand
#' in for it, each weighted by its vector width, and a note says which; see
#' [papi.metrics()].
#'
#' On x86, [sum()], [mean()] and [var()] work on the x87 unit. Its operations
#' are included where the CPU counts them (Zen, Zen 4 and Zen 5). Elsewhere the
#' count is marked `without x87`, and a note gives that unit's work with its
#' loads and moves, if a counter is free for it.
#'
#' @inheritParams system.epc
#' @inheritSection system.epc What is counted
#' @return A [papi_output] with `real_time` and `proc_time` (seconds), and:
#'   * `system.flops()`: `flpops` and `mflops` (millions per second). It also
#'     has the class `papi_flops`, the attribute `call` and, where the source
#'     knows it, the attribute `vectorised`: the share of the operations that
#'     vector instructions did.
#'   * `system.flips()`: `flpins` and `mflips`.
#'   * `system.utilization()`: `ins`, `ipc` (instructions per cycle) and
#'     `utilization`, which is `ins` / (clock in Hz x `real_time` x CPUs).
#' @seealso [papi.roofline()] sets a rate of operations against what this
#'   machine can do.
#' @examples
#' m <- matrix(runif(1e4), 100)
#' if (papi.avail("PAPI_FP_OPS")) system.flops(m %*% m)
#' if (papi.avail("PAPI_FP_INS")) system.flips(m %*% m)
#' if (papi.avail("PAPI_TOT_INS")) system.utilization(m %*% m)
#' @export
system.flops <- function(expr, gcFirst = TRUE, burnin = TRUE,
                         threads = c("all", "main")) {
  set <- counters_for(list("flops", threads), flops_plan(new_scope(threads)))
  run <- measure(set, code_frame(expr), gcFirst, burnin)
  flops_output(.Call(C_set_plan, set), run,
               call = portable_call(match.call()))
}

flops_plan <- function(scope) {
  plan <- metric_plan(c("flops", "vector_share"), scope,
                      last = intersect(x87_activity, own_events()$event))
  require_metric(plan, "flops", "floating-point operations")
}

flops_output <- function(plan, run, ...) {
  vectorised <- metric_values(plan$ways, run)[["vector_share"]]
  if (!is.na(vectorised)) {
    run$notes <- c(note("vectorised", share = vectorised), run$notes)
  }
  x87 <- run$counts$count[run$counts$event %in% x87_activity]
  if (isTRUE(x87 > 0)) run$notes <- c(run$notes, note("x87_work", count = x87))
  rate_output(plan, run, "flops", c("flpops", "mflops"), class = "papi_flops",
              vectorised = if (!is.na(vectorised)) vectorised, ...)
}

#' @rdname system.flops
#' @export
system.flips <- function(expr, gcFirst = TRUE, burnin = TRUE,
                         threads = c("all", "main")) {
  set <- counters_for(list("flips", threads), require_metric(
    metric_plan("flips", new_scope(threads)), "flips",
    "floating-point instructions"
  ))
  run <- measure(set, code_frame(expr), gcFirst, burnin)
  rate_output(.Call(C_set_plan, set), run, "flips", c("flpins", "mflips"))
}

#' @rdname system.flops
#' @export
system.utilization <- function(expr, gcFirst = TRUE, burnin = TRUE,
                               threads = c("all", "main")) {
  set <- counters_for(list("utilization", threads), {
    scope <- new_scope(threads)
    resolved <- resolve_events(c("PAPI_TOT_INS", "PAPI_TOT_CYC"), scope)
    require_resolved(table_rows(resolved, 1L))
    checked(trial(resolved$event[1L], resolved$source[1L], scope),
            resolved$event)
    new_plan(drop_overflow(resolved, scope), scope)
  })
  run <- measure(set, code_frame(expr), gcFirst, burnin)
  counts <- run$counts$count
  capacity <- reference_hz() * run$real_time * cpu_topology()[["ncpus"]]
  new_output(
    c(run[times], list(ins = counts[1L], ipc = per(counts[1L], counts[2L]),
                       utilization = per(counts[1L], capacity))),
    run, c(NA, NA, "PAPI_TOT_INS", NA, NA),
    formulas = c(NA, NA, NA, "PAPI_TOT_INS / PAPI_TOT_CYC", NA)
  )
}

#' Cache misses, hits, accesses and reads
#'
#' Counts what the caches did while `expr` ran. Where the CPU lacks a preset,
#' the count is derived from others and a note gives the formula; see
#' [papi.metrics()]. A level that cannot be counted, or does not fit on the
#' counters beside the levels before it, is `NA` with a note. If none can be
#' counted, that is an error.
#'
#' @inheritParams system.epc
#' @param type String: `"miss"`, `"hit"`, `"access"` or `"read"`.
#' @param events String: `"total"`, `"data"` or `"instruction"` for L1 to L3;
#'   `"all"` for instruction and data at each level; `"l1.all"` to `"l3.all"`
#'   for both at one level; `"l1.ratio"` to `"l3.ratio"` for `type` over all
#'   accesses of that level. Both `type` and `events` ignore case and may be
#'   abbreviated.
#' @inheritSection system.epc What is counted
#' @return A [papi_output] that also has the class `papi_cache` and the
#'   attribute `call`, with names such as `"L1 data cache misses"` or
#'   `"L2 cache miss ratio"`.
#' @examples
#' m <- matrix(runif(1e6), 1000)
#' if (papi.avail("PAPI_L1_DCM")) system.cache(t(m), events = "data")
#' @export
system.cache <- function(expr, type = "miss", events = "total", gcFirst = TRUE,
                         burnin = TRUE, threads = c("all", "main")) {
  set <- counters_for(list("cache", type, events, threads),
                      cache_plan(type, events, new_scope(threads)))
  run <- measure(set, code_frame(expr), gcFirst, burnin)
  cache_output(.Call(C_set_plan, set), run,
               call = portable_call(match.call()))
}

cache_plan <- function(type, events, scope) {
  if (is_string(type) && tolower(type) %in% cache_kinds) {
    type <- names(cache_kinds)[cache_kinds == tolower(type)]
  }
  type <- check_choice(type, "type", names(cache_kinds))
  events <- check_choice(events, "events", c(
    "total", "data", "instruction", "all", paste0("l", 1:3, ".all"),
    paste0("l", 1:3, ".ratio")
  ))
  levels <- if (grepl("^l[1-3]", events)) substr(events, 2L, 2L) else 1:3
  sides <- switch(sub(".*[.]", "", events),
    total = , ratio = "", data = "d", instruction = "i", all = c("i", "d")
  )
  metrics <- if (endsWith(events, "ratio")) {
    paste0("l", levels, "_", type, "_rate")
  } else {
    cache_metric(rep(levels, each = length(sides)), sides, type)
  }
  labels <- vapply(recipes[metrics], `[[`, "", "description", USE.NAMES = FALSE)
  title <- if (length(labels) == 1L) labels else paste(
    c(total = "Cache", data = "Data cache", instruction = "Instruction cache",
      "Cache")[match(events, c("total", "data", "instruction"), 4L)],
    cache_kinds[[type]]
  )
  what <- sub("^([A-Z])([a-z])", "\\L\\1\\2", title, perl = TRUE)
  plan <- require_metric(metric_plan(metrics, scope), metrics, what)
  plan$labels <- labels
  plan$title <- title
  plan
}

cache_output <- function(plan, run, ...) {
  metric_output(plan, run, names(plan$ways), plan$labels, class = "papi_cache",
                ...)
}

# Misses per 1,000 instructions from which their typical latency (200, 50 and
# 12 cycles) adds half a cycle to each instruction. Deepest level first.
memory_bound_mpki <- c(l3_mpki = 2.5, l2_mpki = 10, l2d_mpki = 10,
                       l1d_mpki = 40)
# The lines that such a cache typically holds. So many misses may only refill
# it, after a garbage collection or at the start of a simulation.
refill_misses <- c(l3_mpki = 2^17, l2_mpki = 2^14, l2d_mpki = 2^14,
                   l1d_mpki = 2^9)
# At this IPC the CPU is hiding that latency behind other work.
memory_bound_ipc <- 1.5

# The metric that decides, among named `values`; NA if there is none.
deepest_mpki <- function(values) {
  intersect(names(memory_bound_mpki), names(values)[!is.na(values)])[1L]
}

is_memory_bound <- function(values) {
  level <- deepest_mpki(values)
  if (is.na(level)) {
    return(NA)
  }
  values[[level]] >= memory_bound_mpki[[level]] &&
    !isTRUE(values["ipc"] >= memory_bound_ipc)
}

# Would the misses be few enough if the cache had been warm at the start?
rests_on_refill <- function(values, instructions) {
  level <- deepest_mpki(values)
  caches <- simulated_cache()
  lines <- if (is.null(caches)) refill_misses[[level]] else
    caches["ll", "size"] / caches["ll", "line"]
  values[[level]] - 1000 * lines / instructions < memory_bound_mpki[[level]]
}

#' Compute bound or memory bound?
#'
#' Calls `expr` memory bound if it misses the cache often enough to stall, and
#' the CPU does not hide that. Both must hold:
#' * The deepest cache level that can be counted has, per 1,000 instructions,
#'   at least 2.5 misses (L3), 10 (L2) or 40 (L1 data). At typical latencies of
#'   200, 50 and 12 cycles, each adds half a cycle to every instruction.
#' * If cycles can be counted, fewer than 1.5 instructions complete per cycle.
#'
#' The garbage collection before `expr` empties the caches, and a simulation
#' starts with empty ones. So there is no verdict if it would rest on no more
#' misses than refill the cache once (8 MiB at L3): repeat short code in a loop.
#'
#' It is a rule of thumb: a stream that the CPU prefetches can be limited by
#' memory bandwidth with few misses.
#'
#' @inheritParams system.epc
#' @return A [papi_output] with the counts that were used, and then
#'   `Program Characterization`: `"compute bound"` or `"memory bound"`, or `NA`
#'   if the work was too little. A note gives the figures behind it.
#' @seealso [papi.roofline()] answers this for numerical code from the machine's
#'   measured limits, and needs no counters.
#' @examples
#' x <- runif(1e6)
#' if (papi.avail("PAPI_L1_DCM")) system.cpuormem(x[sample(1e6)])
#' @export
system.cpuormem <- function(expr, gcFirst = TRUE, burnin = TRUE,
                            threads = c("all", "main")) {
  set <- counters_for(list("cpuormem", threads), {
    scope <- new_scope(threads)
    levels <- names(memory_bound_mpki)
    deepest <- Find(function(level) !nrow(metric_plan(level, scope)$gaps),
                    levels, nomatch = "l1d_mpki")
    require_metric(metric_plan(c(deepest, "ipc"), scope), deepest,
                   "cache misses per instruction")
  })
  run <- measure(set, code_frame(expr), gcFirst, burnin)
  values <- metric_values(.Call(C_set_plan, set)$ways, run)
  bound <- is_memory_bound(values)
  instructions <- run$counts$count[run$counts$event == "PAPI_TOT_INS"]
  verdict <- if (is.na(bound)) note("no_verdict") else memory_evidence(values)
  if (isTRUE(bound) && (gcFirst || in_simulation()) &&
        rests_on_refill(values, instructions)) {
    bound <- NA
    verdict <- note("cold_caches")
  }
  run$notes <- c(verdict, run$notes)
  bound <- c("compute bound", "memory bound")[1L + bound]
  counts <- named_counts(run$counts, event_labels(run$counts$event))
  new_output(c(counts, list("Program Characterization" = bound)), run,
             c(run$counts$event, NA))
}

memory_evidence <- function(values) {
  level <- deepest_mpki(values)
  note("memory_evidence", misses = values[[level]],
       kind = recipes[[level]]$description, ipc = unname(values["ipc"]))
}
