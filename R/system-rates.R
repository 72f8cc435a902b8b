#' Floating-point and instruction rates
#'
#' `system.flops()` counts floating-point operations, so that a vector
#' instruction counts once for each lane and a fused multiply-add twice.
#' `system.flips()` counts floating-point instructions. `system.utilization()`
#' compares the instructions run with the cycles that all CPUs had to offer.
#'
#' Rates are per second of `proc_time`; with `threads = "all"`, of `real_time`.
#' Where `PAPI_FP_OPS` is missing or does not fit, the CPU's native events stand
#' in for it, each weighted by its vector width, and a note says which; see
#' [papi.metrics()]. Intel's and AMD's events leave out x87 instructions, which
#' R uses for [sum()], [mean()] and [var()].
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
                         threads = c("main", "all")) {
  set <- counters_for(list("flops", threads), flops_plan(new_scope(threads)))
  run <- measure_threads(set, code_frame(expr), gcFirst, burnin)
  flops_output(.Call(C_set_plan, set), run, call = match.call())
}

flops_plan <- function(scope) {
  require_metric(metric_plan(c("flops", "vector_share"), scope), "flops",
                 "floating-point operations")
}

flops_output <- function(plan, run, ...) {
  vectorised <- metric_values(plan$ways, run)[["vector_share"]]
  if (!is.na(vectorised)) {
    run$notes <- c(note("vectorised", share = vectorised), run$notes)
  }
  rate_output(plan, run, "flops", c("flpops", "mflops"), class = "papi_flops",
              vectorised = if (!is.na(vectorised)) vectorised, ...)
}

#' @rdname system.flops
#' @export
system.flips <- function(expr, gcFirst = TRUE, burnin = TRUE,
                         threads = c("main", "all")) {
  set <- counters_for(list("flips", threads), require_metric(
    metric_plan("flips", new_scope(threads)), "flips",
    "floating-point instructions"
  ))
  run <- measure_threads(set, code_frame(expr), gcFirst, burnin)
  rate_output(.Call(C_set_plan, set), run, "flips", c("flpins", "mflips"))
}

#' @rdname system.flops
#' @export
system.utilization <- function(expr, gcFirst = TRUE, burnin = TRUE,
                               threads = c("main", "all")) {
  set <- counters_for(list("utilization", threads), {
    scope <- new_scope(threads)
    resolved <- resolve_events(c("PAPI_TOT_INS", "PAPI_TOT_CYC"), scope)
    require_resolved(table_rows(resolved, 1L))
    checked(trial(resolved$event[1L], resolved$source[1L], scope),
            resolved$event)
    new_plan(drop_overflow(resolved, scope), scope)
  })
  run <- measure_threads(set, code_frame(expr), gcFirst, burnin)
  counts <- run$counts$count
  capacity <- reference_hz() * run$real_time * cpu_topology()[["ncpus"]]
  new_output(
    c(run[times], list(ins = counts[1L], ipc = per(counts[1L], counts[2L]),
                       utilization = per(counts[1L], capacity))),
    run, c(NA, NA, "PAPI_TOT_INS", NA, NA),
    formulas = c(NA, NA, NA, "PAPI_TOT_INS / PAPI_TOT_CYC", NA)
  )
}
