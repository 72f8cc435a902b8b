stat_software <- c("perf::TASK-CLOCK", "perf::PAGE-FAULTS",
                   "perf::CONTEXT-SWITCHES")

# Most telling first: those that come late are left out on a CPU with few
# counters.
stat_metrics <- c(
  cpus_used = "CPUs used", ipc = "IPC", branch_mpki = "branch misses",
  l3_mpki = "L3 misses", l1d_mpki = "L1 misses", l2d_mpki = "L2 misses",
  branch_miss_rate = "branches", flop_rate = "FLOPs",
  vector_share = "vector FLOPs", l1d_miss_rate = "L1 accesses",
  dtlb_mpki = "TLB misses", resource_stall_share = "stalls"
)

#' Why is this slow?
#'
#' `perf stat` for R. Evaluates `expr` once and counts the most useful events
#' that fit on this machine's counters, with ratios beside the counts and the
#' time spent in R's garbage collector. It never fails for lack of hardware:
#' without counters it still reports CPU time, page faults and context
#' switches, and says what is missing and why. Unlike the `system.*` functions,
#' it counts all threads and child processes by default.
#'
#' A one-line reading is given only for at least 50 ms of work (or, under
#' simulation, 10 million instructions), and only if one of these holds:
#' garbage collection took 30% of the time; less than half a CPU was used; the
#' rule of [system.cpuormem()] says memory bound; there were 10 branch misses
#' per 1,000 instructions; or 2 instructions completed per counted cycle.
#'
#' @inheritParams system.epc
#' @param events Character vector of [event names][papi.events] to count
#'   instead of the default ones. Those that cannot be counted are `NA`.
#' @param ... Must be empty; the arguments after it need their full names.
#' @param threads String: count all threads and child processes (`"all"`), or
#'   only the calling thread (`"main"`)?
#' @param x A result of `papi.stat()`.
#' @param digits Whole number: significant digits of times and ratios.
#' @inheritSection system.epc What is counted
#' @return A [papi_output] of class `papi_stat`: `real_time`, `proc_time` and
#'   `gc_time` (seconds), one count for each event under its canonical name,
#'   and each [metric][papi.metrics] that follows from them. The attribute
#'   `reading` holds the one-line reading, if there is one.
#' @examples
#' x <- papi.stat(sort(runif(1e6)))
#' x
#' x$cpus_used
#' as.data.frame(x)
#' @order 1
#' @export
papi.stat <- function(expr, events = NULL, ..., gcFirst = TRUE, burnin = TRUE,
                      threads = c("all", "main")) {
  check_no_dots(...)
  set <- counters_for(list("stat", events, threads),
                      affordable_stat_plan(events, new_scope(threads)))
  check_flag(burnin, "burnin")
  if (check_flag(gcFirst, "gcFirst")) collect_garbage()
  own_before <- sum(proc.time()[1:2])
  gc_before <- gc.time()[3L]
  run <- measure_threads(set, code_frame(expr), FALSE, burnin)
  gc_time <- gc.time()[3L] - gc_before
  in_children <- run$proc_time - (sum(proc.time()[1:2]) - own_before)
  if (isTRUE(in_children > max(0.02, 0.1 * run$proc_time))) {
    run$notes <- c(run$notes, "gc_time leaves out child processes.")
  }
  plan <- .Call(C_set_plan, set)
  stat_output(plan, run, gc_time, if (length(plan$absent)) user_call_text())
}

# Hundreds of threads can use up the descriptors, of which `os` needs none.
affordable_stat_plan <- function(events, scope) {
  tryCatch(verified(stat_plan(events, scope)), papi_error = function(error) {
    if (!is.null(events) || !identical(error$status, "resource")) stop(error)
    old <- options(pbdPAPI.source = "os")
    on.exit(options(old))
    plan <- metric_plan("cpus_used", scope, stat_software)
    plan$unavailable <- paste(
      "Not available: hardware events, because there are too many threads for",
      "the limit on file descriptors. Raise it (ulimit -n), or use threads =",
      "\"main\"."
    )
    plan
  })
}

# Its `absent` names the events that simulation might supply.
stat_plan <- function(events, scope) {
  if (is.null(events)) {
    first <- if (in_simulation()) "PAPI_TOT_INS" else stat_software
    plan <- metric_plan(names(stat_metrics), scope, first)
    gaps <- table_rows(plan$gaps, plan$gaps$metric != "vector_share")
    plan$unavailable <- unavailable_line(gaps)
    plan$absent <- if (is.null(plan$ways$ipc)) "PAPI_TOT_INS"
    return(plan)
  }
  resolved <- resolve_events(check_some_events(events), scope)
  require_resolved(table_rows(resolved, resolved$status == "unknown"))
  plan <- new_plan(drop_overflow(resolved, scope), scope)
  plan$ways <- choose_ways(ratio_metrics(), plan$event)$ways
  plan$run$notes <- c(plan$run$notes, unique(unlist(
    lapply(plan$ways, `[[`, "caveats"), use.names = FALSE
  )))
  plan$absent <- resolved$event[resolved$status == "unavailable"]
  plan
}

ratio_metrics <- function() {
  units <- vapply(recipes, `[[`, "", "unit")
  grep("_(hit|access|read)_rate$", names(recipes)[units != "count"],
       value = TRUE, invert = TRUE)
}

unavailable_line <- function(gaps) {
  if (nrow(gaps) == 0L) {
    return(NULL)
  }
  if ("ipc" %in% gaps$metric) {
    return(paste0("Not available: instructions, cycles, cache misses, ",
                  "branches and FLOPs, because ", gaps$reason[1L], "."))
  }
  reasons <- unique(gaps$reason)
  paste0("Not available: ", paste(vapply(reasons, function(reason) {
    paste0(enumerate(stat_metrics[gaps$metric[gaps$reason == reason]], "and",
                     Inf), " (", reason, ")")
  }, ""), collapse = "; "), ".")
}

stat_output <- function(plan, run, gc_time, call_text = NULL) {
  ways <- plan$ways[!vapply(plan$ways, is.null, NA)]
  values <- metric_values(ways, run)
  # R times its collector in whole milliseconds.
  run$gc_time <- min(round(gc_time, 3L), run$real_time)
  counts <- `names<-`(run$counts$count, run$counts$event)
  run$notes <- c(run$notes, dead_counter_note(run$counts), clock_note(run))
  n_fixed <- 3L + length(counts)
  result <- new_output(
    c(run[c(times, "gc_time")], as.list(counts), as.list(values)), run,
    c(NA, NA, NA, names(counts), rep(NA, length(values))),
    formulas = c(rep(NA, n_fixed), vapply(ways, formula_text, "",
                                          USE.NAMES = FALSE)),
    reading = stat_reading(run, values), unavailable = plan$unavailable,
    advice = if (length(plan$absent)) simulation_advice(plan$absent, call_text)
  )
  `class<-`(result, c("papi_stat", "papi_output"))
}

clock_note <- function(run) {
  clock <- run$counts$count[run$counts$event == "perf::TASK-CLOCK"] / 1e9
  if (isTRUE(clock > 1.5 * run$proc_time + 0.02)) {
    paste("The task clock exceeds proc_time, which leaves out background",
          "processes and time that a hypervisor took.")
  }
}

# No real program runs for long without these.
dead_counter_note <- function(counts) {
  dead <- counts$event[counts$count %in% 0 & counts$event %in% c(
    "PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_BR_INS", "PAPI_BR_MSP",
    "PAPI_L1_DCA", "PAPI_L1_DCM"
  )]
  if (length(dead) && any(counts$count > 1e7, na.rm = TRUE)) {
    paste0(enumerate(dead), " read exactly 0, which is not plausible. ",
           "papi.validate() tests whether this machine's counters work.")
  }
}

stat_reading <- function(run, values) {
  counts <- run$counts
  instructions <- counts$count[match("PAPI_TOT_INS", counts$event)]
  enough <- if (is.na(run$real_time)) instructions >= 1e7 else
    run$real_time >= 0.05
  if (!isTRUE(enough)) {
    return(NULL)
  }
  time_reading(run, values) %||% if (isTRUE(instructions >= 1e7)) {
    hardware_reading(values, !"estimated" %in% counts$method)
  }
}

time_reading <- function(run, values) {
  gc_share <- run$gc_time / run$real_time
  if (isTRUE(gc_share >= 0.3)) {
    paste("Garbage collection took", format_percent(gc_share, 2L),
          "of the time: allocate fewer objects.")
  } else if (isTRUE(values["cpus_used"] < 0.5) &&
               !any(grepl("^(Other threads|The task clock)", run$notes))) {
    paste("On a CPU for only", format_percent(values[["cpus_used"]], 2L),
          "of the time: the rest was waiting (I/O, sleep, other processes).")
  }
}

hardware_reading <- function(values, cycles_counted) {
  if (isTRUE(is_memory_bound(values))) {
    # An estimate of cycles is made from the misses, so it is no more evidence.
    paste("Memory bound:",
          memory_evidence(values[cycles_counted | names(values) != "ipc"]))
  } else if (isTRUE(values["branch_mpki"] >= 10)) {
    paste("Hard-to-predict branches:",
          format_number(values[["branch_mpki"]], 3L),
          "misses per 1,000 instructions.")
  } else if (cycles_counted && isTRUE(values["ipc"] >= 2)) {
    paste0("The CPU runs freely, at ", format_number(values[["ipc"]], 2L),
           " instructions per cycle: only fewer instructions will help.")
  }
}
