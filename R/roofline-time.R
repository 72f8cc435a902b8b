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
    run[c("seconds", "changed")]
  })
  runs <- list()
  deadline <- .Call(C_roofline_now) + 0.6
  while (length(runs) < 3L || .Call(C_roofline_now) < deadline) {
    runs[[length(runs) + 1L]] <- keeping_seed(cold_run(origin, displace))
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
      if (warm[[1L]]$changed && is_one_off(warm[[1L]], best$real) &&
            !warm[[2L]]$changed) {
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
