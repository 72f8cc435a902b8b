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
                            threads = c("main", "all")) {
  set <- counters_for(list("cpuormem", threads), {
    scope <- new_scope(threads)
    levels <- names(memory_bound_mpki)
    deepest <- Find(function(level) !nrow(metric_plan(level, scope)$gaps),
                    levels, nomatch = "l1d_mpki")
    require_metric(metric_plan(c(deepest, "ipc"), scope), deepest,
                   "cache misses per instruction")
  })
  run <- measure_threads(set, code_frame(expr), gcFirst, burnin)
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
