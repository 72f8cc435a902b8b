# papi.validate(): running the checks, and judging them.

#' Check counters against workloads whose true counts are known
#'
#' Counters can mislead: CPUs differ in what an event means, and some
#' hypervisors open a counter that always reads 0. This runs small native
#' kernels through the same measuring path as [system.event()], each event in a
#' set of its own, and compares the mean count with the true one.
#'
#' | Events | Workload | True count | Within |
#' |---|---|---|---|
#' | `TOT_INS` | a loop | 2,000,000 | 1% |
#' | `TOT_CYC` | a chain of dependent additions | 2,000,000 | 20% |
#' | `REF_CYC` | the same | CPU time x its clock (on Arm, the timer) | 10% |
#' | `BR_INS` | regular branches | 2,500,000 | 1% |
#' | `BR_CN`, `BR_PRC` | the same | 2,000,000 | 1% |
#' | `BR_TKN`, `BR_UCN` | the same | 500,000 | 1% |
#' | `BR_NTK` | the same | 1,500,000 | 1% |
#' | `BR_MSP` | 200,000 random branches | 100,000 | 15% |
#' | `LD_INS` | loads and stores | 1,000,000 | 5% |
#' | `SR_INS` | the same | 500,000 | 5% |
#' | `LST_INS` | the same | 1,500,000 | 5% |
#' | `FP_OPS`, `DP_OPS`, `FP_INS` | scalar doubles | 400,000 | 2% |
#' | `FP_OPS`, `DP_OPS` | vectors of 2 doubles | 800,000 | 2% |
#' | `FP_OPS`, `DP_OPS` | fused multiply-adds (FMA) | 1,600,000 | 2% |
#' | `SP_OPS` | vectors of 4 floats | 1,600,000 | 2% |
#' | `L1_DCM`, `L1_LDM`, `L1_TCM` | a walk over 8 x the cache | 200,000 | 20% |
#' | `page-faults`, `minor-faults` | new pages | 1,000 | 1% |
#' | `context-switches` | short sleeps | 20 | 15% |
#' | `task-clock` | spinning on the thread's CPU clock | 3,000,000 ns | 10% |
#'
#' Native events that stand in for the FLOP presets on this CPU are checked on
#' the same workloads.
#'
#' Some events must pass a second test. `PAPI_TOT_CYC` over the CPU time must be
#' a clock of 0.2 to 8 GHz. `PAPI_BR_MSP` must stay under 1% of the branches of
#' a regular pattern. L1 misses must stay under 10% of a walk inside the cache.
#'
#' The verdict is `"warn"` where a count is exact by another well-known
#' definition: `PAPI_BR_TKN` within 1% of 1,000,000 (all taken branches),
#' `PAPI_BR_CN` or `PAPI_BR_PRC` with the jumps, a vector instruction or an FMA
#' as one operation.
#'
#' The kernels for instructions, cycles, branches, loads, stores and FLOPs are
#' assembly for x86-64 and arm64. Elsewhere those events are `"unavailable"`.
#'
#' @param events Character vector of [event names][papi.events], or `NULL` for
#'   all that have a kernel.
#' @param runs Whole number: how often to measure each kernel, after one run to
#'   warm up. Under [papi.simulate()], where counts repeat, the default is 2.
#' @return A data frame of class `papi_validation` with a row for each event and
#'   workload:
#'   * `event`, and the `expected` count;
#'   * `mean`, `low` and `high`: of the runs' counts;
#'   * `error`: how far `mean` is above `expected`, in percent;
#'   * `verdict`: `"pass"`, `"warn"`, `"fail"` or `"unavailable"`;
#'   * `source`, and a `note` that explains the verdict;
#'   * `workload`, the `tolerance` in percent, and the `method` of the counts.
#'
#'   If `PAPI_BR_TKN` is among the events, the attribute `branches` has such
#'   rows for the total, conditional, taken and not-taken counts, which are
#'   printed side by side.
#'
#'   What `rpapi validate -o FILE.json` saves has two more attributes. `machine`
#'   describes the CPU, the kernel and PAPI. `perf_stat` is a data frame of long
#'   runs that `perf stat` watched, if it is installed: `event`, `workload`,
#'   `expected`, this package's `count`, that of `perf`, and the `reason` for an
#'   `NA`.
#' @seealso [papi.diagnose()] tells why events are unavailable.
#' @examples
#' checked <- papi.validate(c("PAPI_BR_TKN", "page-faults"), runs = 10)
#' checked
#' plot(checked)
#' @order 1
#' @export
papi.validate <- function(events = NULL, runs = 100) {
  local_lenience()
  if (missing(runs) && in_simulation()) runs <- 2L
  runs <- check_whole(runs, "runs", max = 1e5)
  checks <- validation_checks()
  checked_events <- vapply(checks, `[[`, "", "event")
  events <- if (is.null(events)) {
    unique(checked_events)
  } else {
    check_some_events(events)
  }
  compared <- if ("PAPI_BR_TKN" %in% events) branch_kinds
  resolved <- resolve_events(union(events, compared))
  require_resolved(table_rows(resolved, resolved$status != "unavailable"))

  checks <- c(
    checks[checked_events %in% resolved$event],
    known_count(setdiff(events, checked_events), workload(NA_character_, NA, 1),
                NA_real_, NA_real_)
  )
  rows <- run_checks(checks, resolved, runs)
  in_order <- function(wanted) {
    table_rows(rows, order(match(rows$event, wanted), na.last = NA))
  }
  new_result(in_order(events), "papi_validation", runs = runs,
             branches = if (length(compared)) in_order(compared))
}

run_checks <- function(checks, resolved, runs) {
  report <- slow_progress(length(checks))
  bind_tables(lapply(seq_along(checks), function(at) {
    check <- checks[[at]]
    report(at, check$event)
    event <- table_rows(resolved, resolved$event == check$event)
    obstacle <- check_obstacle(check, event)
    if (is.null(obstacle)) {
      run_check(check, event, runs)
    } else {
      unavailable_row(check, obstacle)
    }
  }))
}

# Gives a function to call before each step. It is silent for `patience` seconds
# after the start and after each line.
slow_progress <- function(steps, patience = 3) {
  now <- function() proc.time()[["elapsed"]]
  last <- now()
  function(step, label) {
    if (now() - last >= patience) {
      inform_papi("Validating ", label, " (", step, " of ", steps, ")")
      last <<- now()
    }
  }
}

# Why a check cannot run, or NULL.
check_obstacle <- function(check, event, kernels = .Call(C_workload_names)) {
  kernel <- check$workload$kernel
  if (is.na(event$source)) {
    event$reason
  } else if (is.na(kernel)) {
    "it can be counted, but there is no workload with a known count for it"
  } else if (kernel %in% kernels) {
    NULL
  } else if ("instructions" %in% kernels) {
    paste("this CPU has no", check$workload$label, "instructions")
  } else {
    "its kernel is written for x86-64 and arm64 only"
  }
}

run_check <- function(check, event, runs) {
  set <- open_plan(new_plan(event, new_scope()))
  on.exit(close_sets(list(set)))
  measured <- measure_workload(set, check$workload, runs)
  control <- if (!is.null(check$control)) {
    measure_workload(set, check$control$workload, runs)
  }
  gaps <- c(measured$gaps, control$gaps)
  if (length(gaps)) {
    return(unavailable_row(check, gaps[1L]))
  }
  measured$control_counts <- control$counts
  measured$source <- event$source
  judge(check, measured)
}

# A function that measures the workload once, and gives the run.
workload_runner <- function(set, workload) {
  buffer <- raw(workload$lines * workload$line_size)
  code <- call(".Call", C_workload_run, workload$kernel, workload$rounds,
               buffer, workload$line_size)
  function(...) {
    frame <- promise_frame(code, baseenv())
    result <- measure(set, frame, gcFirst = FALSE, burnin = TRUE)
    if (!frame$expr) {
      stop_papi("unavailable", "The system refused to run the workload \"",
                workload$label, "\". Is it short of memory?")
    }
    result
  }
}

# The `counts` of the runs, their mean `cpu_time`, the reasons for `gaps` among
# them, and the least exact `method`.
measure_workload <- function(set, workload, runs) {
  results <- lapply(0:runs, workload_runner(set, workload))[-1L]
  counts <- bind_tables(lapply(results, `[[`, "counts"))
  list(
    counts = counts$count, gaps = counts$reason[is.na(counts$count)],
    cpu_time = mean(vapply(results, `[[`, 0, "proc_time")),
    method = intersect(c("scaled", "estimated", "counted"), counts$method)[1L]
  )
}

# From counts to a verdict. Nothing here measures.

percent_error <- function(count, expected) 100 * (count - expected) / expected

validation_row <- function(check, expected, verdict, note, counts = NA_real_,
                           source = NA_character_, method = NA_character_) {
  new_table(
    event = check$event, expected = expected, mean = mean(counts),
    low = min(counts), high = max(counts),
    error = percent_error(mean(counts), expected), verdict = verdict,
    source = source, note = paste(note, collapse = "; "),
    workload = check$workload$label, tolerance = check$tolerance,
    method = method
  )
}

unavailable_row <- function(check, reason) {
  expected <- if (is.numeric(check$expected)) check$expected else NA_real_
  validation_row(check, expected, "unavailable", reason)
}

finding <- function(verdict, note = NULL) list(verdict = verdict, note = note)

judge_count <- function(check, counts, expected) {
  is_near <- function(target) {
    abs(percent_error(mean(counts), target)) <= check$tolerance
  }
  if (is_near(expected)) {
    finding("pass")
  } else if (!is.null(check$variant) && is_near(check$variant$expected)) {
    finding("warn", check$variant$note)
  } else if (all(counts == 0)) {
    finding("fail", "the counter opens, but reads 0")
  } else {
    finding("fail", sprintf("more than %g%% off", check$tolerance))
  }
}

judge_control <- function(control, counts) {
  count <- mean(counts)
  reads <- paste("the", control$workload$label, "reads", format_count(count))
  if (count < control$limit) {
    return(finding("pass", reads))
  }
  finding("fail", paste0(
    reads, ", but should stay under ", format_count(control$limit)
  ))
}

# A simulation has no CPU time to compare with.
judge_clock <- function(counts, cpu_time) {
  gigahertz <- mean(counts) / cpu_time / 1e9
  if (!is.finite(gigahertz)) {
    return(finding("pass"))
  }
  clock <- sprintf("%.2f GHz over the CPU time", gigahertz)
  if (gigahertz >= 0.2 && gigahertz <= 8) {
    return(finding("pass", clock))
  }
  finding("fail", paste(clock, "is no core's clock"))
}

# `measured` has `counts`, `cpu_time` (mean seconds), `source`, `method`, and
# for a check with a control, `control_counts`.
judge <- function(check, measured) {
  expected <- check$expected
  if (is.function(expected)) expected <- expected(measured$cpu_time)
  if (is.na(expected)) {
    return(unavailable_row(check, "the reference clock is not known here"))
  }
  counts <- measured$counts
  findings <- list(judge_count(check, counts, expected))
  if (findings[[1L]]$verdict != "fail") {
    findings <- c(
      findings,
      if (check$clocked) list(judge_clock(counts, measured$cpu_time)),
      if (!is.null(check$control)) {
        list(judge_control(check$control, measured$control_counts))
      }
    )
  }
  verdicts <- vapply(findings, `[[`, "", "verdict")
  notes <- c(unlist(lapply(findings, `[[`, "note")),
             sprintf("%s, not counted", setdiff(measured$method, "counted")))
  validation_row(
    check, expected, intersect(c("fail", "warn", "pass"), verdicts)[1L],
    c(notes, check$remark), counts, measured$source,
    measured$method %||% "counted"
  )
}

branch_kinds <- c(total = "PAPI_BR_INS", conditional = "PAPI_BR_CN",
                  taken = "PAPI_BR_TKN", "not taken" = "PAPI_BR_NTK")
