#' How near code comes to what this machine can do
#'
#' Places each expression under a roofline: the most floating-point operations
#' per second that this machine can give to code which does that many operations
#' for each byte of memory traffic. It tells whether memory or arithmetic limits
#' the code, and how much is left to gain. It needs no hardware counters.
#'
#' **Each expression runs more than once**: at least five times in the caller's
#' frame, and two or three times in a [simulation][papi.simulate], where it is
#' tens to hundreds of times slower. Choose inputs that take between a
#' millisecond and a second. Every run starts from the same random seed, and
#' your seed is left as it was.
#'
#' @section Time and caches:
#' The time is that of the fastest native run, after two that let R compile the
#' code. Garbage is collected and the caches are displaced before each run, and
#' the simulation starts with empty caches too. So time and bytes describe the
#' same cold start, and data that fit in the cache are still read once. To see
#' code with its data in the cache, repeat it inside the expression.
#'
#' @section Operations and bytes:
#' Operations come from hardware counters, unless the simulation differs from
#' them by more than a tenth: some counters miss the x87 instructions of [sum()]
#' and [mean()]. Without counters they come from the simulation, which has them
#' on x86-64 only.
#'
#' Bytes always come from the simulation, with this machine's cache sizes:
#' counters of cache misses leave out prefetched lines and write-backs, and
#' those of the memory controller count every program on the socket. They are
#' the cache lines that the last level reads, also in order to overwrite them,
#' and the changed lines that it writes back before the code ends. So `x + y`
#' moves up to 32 bytes for each element. They are an estimate, for these
#' reasons:
#'
#' * The model has the whole last level to itself, and no prefetching. A
#'   virtual machine often shares that cache with others.
#' * The kernel's work, such as clearing fresh pages, takes time but is not
#'   simulated.
#' * The simulated processor has no AVX-512, and BLAS and OpenMP get one thread
#'   there. A library may pick other kernels and blocks than it does natively.
#'
#' A count that cannot be had is `NA` with a note, as is all that follows from
#' it. That includes the counts of code that works in child processes.
#'
#' @section The ceilings:
#' Both are measured here in about two seconds, as the best of many short
#' trials, with as many threads as the expression kept busy. They are remembered
#' until R ends, unless the machine was too busy to measure them.
#'
#' `peak` is the rate of double-precision multiply-adds in the widest vector
#' instructions that the processor has. Code without vector instructions, which
#' includes most of R's own, reaches a small part of it. `bandwidth` is that of
#' the triad `a = b + s * c` on arrays several times the size of the cache, in
#' at most a quarter of the free memory. Like `bytes`, it counts 32 bytes for
#' each element. The STREAM benchmark counts 24, and so reports three quarters
#' of it.
#'
#' @param ... Expressions, with or without names.
#' @param setup An expression that is evaluated first, here and in each
#'   simulation, and is not measured. It is for what cannot travel to the
#'   simulation, such as an external pointer or a connection.
#' @param remeasure Flag: measure the ceilings even if they are remembered?
#' @return A data frame of class `papi_roofline`, with a row for each
#'   `expression`:
#'
#'   | column | meaning |
#'   |---|---|
#'   | `flops` | floating-point operations |
#'   | `bytes` | bytes to and from memory |
#'   | `intensity` | `flops / bytes` |
#'   | `real_time` | seconds |
#'   | `flops_per_second` | `flops / real_time` |
#'   | `roof` | the attainable rate, `min(peak, intensity * bandwidth)` |
#'   | `bound` | `"memory"` or `"arithmetic"`: which of those is the lower |
#'   | `threads` | how many threads the code kept busy |
#'   | `peak`, `bandwidth` | operations and bytes per second for that many |
#'   | `instructions` | the instructions that reached those ceilings |
#'   | `event`, `source`, `method`, `reason` | how `flops` was counted |
#'
#'   `as.data.frame()` gives the same rows as a plain table, with `flops` also
#'   as the `count` of [tidy counts][papi_output]. `plot()` draws the roofs and
#'   the expressions on logarithmic axes.
#' @seealso [papi.explain()] and [papi.profile()] tell where the time goes in
#'   code that is far below its roof.
#' @examples
#' \donttest{
#' if (papi.simulate.avail("PAPI_FP_OPS")) {
#'   v <- runif(1e6)
#'   m <- matrix(runif(4e4), 200)
#'   x <- papi.roofline(sum = sum(v), product = m %*% m)
#'   print(x)
#'   plot(x)
#' }
#' }
#' @order 1
#' @export
papi.roofline <- function(..., setup = NULL, remeasure = FALSE) {
  frame <- environment()
  origins <- roofline_origins(frame)
  remeasure <- check_flag(remeasure, "remeasure")
  if (in_simulation()) {
    stop_papi("state", "A roofline needs real times. Call papi.roofline() ",
              "outside papi.simulate(); it simulates what it needs.")
  }
  counters <- roofline_counters()
  setup <- if (!is.null(substitute(setup))) repeatable(quote(setup), frame)
  keeping_seed({
    if (is.null(globalenv()$.Random.seed)) set.seed(NULL)
    if (!is.null(setup)) {
      setup$seed <- globalenv()$.Random.seed
      run_origin(setup)
    }
    # All are timed first, so that an error in one costs no simulation.
    timings <- lapply(origins, cold_timing, cache_displacer())
    counts <- Map(roofline_counts, origins, timings, list(counters),
                  list(setup))
  })
  threads <- unique(vapply(timings, `[[`, 0L, "threads"))
  new_roofline(names(origins), timings, counts,
               lapply(threads, ceilings_for, remeasure))
}

roofline_origins <- function(frame) {
  origins <- dot_origins(frame)
  if (length(origins) == 0L) {
    stop_papi("argument", "Give papi.roofline() at least one expression.")
  }
  Map(function(origin, label) {
    # A misspelt argument would otherwise be measured.
    if (!is.language(origin$code)) {
      stop_papi("argument", "`", shorten(label), "` is a value, not code to ",
                "measure. Besides expressions, papi.roofline() takes only ",
                "`setup` and `remeasure`.")
    }
    c(resolved_origin(origin), label = label)
  }, origins, names(origins))
}

# `timings` and `counts` have an element for each label, and `ceilings` one for
# each number of threads. Each element has its `notes`.
new_roofline <- function(labels, timings, counts, ceilings) {
  time <- stack_tables(timings, c("real_time", "threads"))
  flops <- bind_tables(lapply(counts, `[[`, "flops"))
  bytes <- vapply(counts, `[[`, 0, "bytes")
  tops <- stack_tables(ceilings,
                       c("threads", "peak", "bandwidth", "instructions"))
  tops <- table_rows(tops, match(time$threads, tops$threads))
  intensity <- ifelse(bytes > 0, flops$count / bytes, NA_real_)
  roof <- pmin(tops$peak, intensity * tops$bandwidth)
  bound <- c("memory", "arithmetic")[1L + (roof == tops$peak)]
  table <- bind_columns(new_table(
    expression = labels, flops = flops$count, bytes = bytes,
    intensity = intensity, real_time = time$real_time,
    flops_per_second = flops$count / time$real_time, roof = roof,
    bound = replace(bound, flops$count %in% 0, NA)
  ), tops, flops[c("event", "source", "method", "reason")])
  new_result(table, "papi_roofline",
             notes_of_runs(c(timings, counts, ceilings)))
}
