# papi.stat(): all that can be counted of one expression.

stat_software <- c("perf::TASK-CLOCK", "perf::PAGE-FAULTS",
                   "perf::CONTEXT-SWITCHES")

# Most telling first: those that come late are left out on a CPU with few
# counters.
stat_metrics <- c(
  cpus_used = "CPUs used", ipc = "IPC", branch_mpki = "branch misses",
  l3_mpki = "L3 misses", l1d_mpki = "L1 misses", flop_rate = "FLOPs",
  l2d_mpki = "L2 misses", branch_miss_rate = "branches",
  vector_share = "vector FLOPs", l1d_miss_rate = "L1 accesses",
  dtlb_mpki = "TLB misses", resource_stall_share = "stalls"
)

#' Count the most useful events at once
#'
#' `perf stat` for R. Evaluates `expr` once and counts the most useful events
#' that fit on this machine's counters, with ratios beside the counts and the
#' time spent in R's garbage collector. It never fails for lack of hardware:
#' without counters it still reports CPU time, page faults and context
#' switches, and says what is missing and why.
#'
#' A one-line reading is given only for at least 50 ms of work (or, under
#' simulation, 10 million instructions), and only if one of these holds:
#' * Garbage collection took 30% of the time or more.
#' * R's thread was starved of a CPU for 30% of the time or more.
#' * Less than half a CPU was used.
#' * The rule of [system.cpuormem()] says memory bound.
#' * There were 10 or more branch misses per 1,000 instructions.
#' * Two or more instructions completed per counted cycle.
#'
#' @inheritParams system.epc
#' @param events Character vector of [event names][papi.events] to count
#'   instead of the default ones. Those that cannot be counted are `NA`.
#' @param ... Must be empty; the arguments after it need their full names.
#' @param fit String: what to do with events that do not fit on the counters
#'   together. `"once"` leaves them out, with a note; `"rerun"` and
#'   `"multiplex"` count them all, as in [system.event()].
#' @param x A result of `papi.stat()`.
#' @param digits Whole number: significant digits of times and ratios.
#' @inheritSection system.epc What is counted
#' @return A [papi_output] of class `papi_stat`: `real_time`, `proc_time` and
#'   `gc_time` (seconds), one count for each event under its canonical name,
#'   each [metric][papi.metrics] that follows from them, `peak_memory` (the most
#'   bytes that this process had resident meanwhile) and `starved_time` (the
#'   seconds in which R's thread was ready to run and had no CPU). The attribute
#'   `reading` holds the one-line reading, if there is one.
#'
#'   The kernel keeps one peak for the life of a process. If `expr` stayed below
#'   it, `peak_memory` is `NA`, and the attribute `earlier_peak` is a bound.
#' @seealso [papi.explain()] tells which lines are slow, and why. [Reading the
#'   numbers][pbdPAPI-reading] says what the counts suggest.
#' @examples
#' x <- papi.stat(sort(runif(1e6)))
#' x
#' x$cpus_used
#' as.data.frame(x)
#' @order 1
#' @export
papi.stat <- function(expr, events = NULL, ..., gcFirst = TRUE, burnin = TRUE,
                      threads = c("all", "main"),
                      fit = c("once", "rerun", "multiplex")) {
  check_no_dots(...)
  frame <- code_frame(expr)
  if (missing(fit) || check_fit(fit) == "once") {
    set <- counters_for(list("stat", events, threads),
                        affordable_stat_plan(events, new_scope(threads)),
                        recheck = TRUE)
    plan <- .Call(C_set_plan, set)
    run <- measure_with_gc_time(set, frame, gcFirst, burnin)
  } else {
    plan <- stat_plan(events, new_scope(threads), together = FALSE)
    run <- count_crowded(plan, check_fit(fit), frame, gcFirst, burnin)
  }
  if (isTRUE(run$children_time > max(0.02, 0.1 * run$proc_time))) {
    run$notes <- c(run$notes, note("gc_without_children"))
  }
  stat_output(plan, run, if (length(plan$absent)) user_call_text())
}

# The run of a plan whose events need not fit on the counters at once.
count_crowded <- function(plan, fit, frame, gcFirst, burnin) {
  scope <- plan[c("all_threads", "multiplex")]
  sets <- if (length(plan$event)) open_fitting(plan$event, scope, fit) else
    list(open_plan(plan))
  on.exit(close_sets(sets))
  run <- count_in_groups(sets, frame, gcFirst, burnin)
  counts <- bind_tables(list(run$counts, plan$run$counts))
  run$counts <- table_rows(counts, match(plan$run$counts$event, counts$event))
  run$notes <- c(plan$run$notes, run$notes)
  run
}

# Hundreds of threads can use up the descriptors, of which `os` needs none.
affordable_stat_plan <- function(events, scope) {
  tryCatch(verified(stat_plan(events, scope)), papi_error = function(error) {
    if (!is.null(events) || !identical(error$status, "resource")) stop(error)
    local_options(list(pbdPAPI.source = "os"))
    plan <- metric_plan("cpus_used", scope, stat_software)
    plan$run$notes <- c(plan$run$notes, note(
      "not_available", what = "hardware events", reason = paste(
        "there are too many threads for the limit on file descriptors; raise",
        "it (ulimit -n), or use threads = \"main\""
      )
    ))
    plan
  })
}

stat_plan <- function(events, scope, together = TRUE) {
  if (is.null(events)) {
    first <- if (in_simulation()) "PAPI_TOT_INS" else stat_software
    plan <- metric_plan(names(stat_metrics), scope, first, together)
    gaps <- table_rows(plan$gaps, plan$gaps$metric != "vector_share")
    plan$run$notes <- c(plan$run$notes, unavailable_notes(gaps))
    if (is.null(plan$ways$ipc)) plan$absent <- "PAPI_TOT_INS"
    return(plan)
  }
  resolved <- resolve_events(check_some_events(events), scope)
  require_resolved(table_rows(resolved, resolved$status == "unknown"))
  if (together) resolved <- drop_overflow(resolved, scope)
  counted <- resolved$event[!is.na(resolved$source)]
  ways <- choose_ways(ratio_metrics(), counted)$ways
  plan <- new_plan(resolved, scope, ways = ways)
  plan$absent <- resolved$event[resolved$status == "unavailable"]
  plan
}

ratio_metrics <- function() {
  units <- vapply(recipes, `[[`, "", "unit")
  grep("_(hit|access|read)_rate$", names(recipes)[units != "count"],
       value = TRUE, invert = TRUE)
}

unavailable_notes <- function(gaps) {
  if ("ipc" %in% gaps$metric) {
    return(note(
      "not_available", reason = gaps$reason[1L],
      what = c("instructions", "cycles", "cache misses", "branches", "FLOPs")
    ))
  }
  groups <- split(unname(stat_metrics[gaps$metric]),
                  factor(gaps$reason, unique(gaps$reason)))
  notes_for("not_available", what = groups, reason = names(groups))
}

# `run` has a `gc_time`, and the `usage` of usage_since().
# Without `call_text`, the advice is for a script.
stat_output <- function(plan, run, call_text = NULL) {
  ways <- Filter(Negate(is.null), plan$ways)
  values <- metric_values(ways, run)
  # R times its collector in whole milliseconds.
  run$gc_time <- min(round(run$gc_time, 3L), run$real_time,
                     run$proc_time[!is.na(run$proc_time)])
  counts <- named_counts(run$counts)
  run$notes <- c(run$notes, excess_notes(ways, run),
                 dead_counter_note(run$counts), clock_note(run))
  usage <- run$usage %||% list(peak_memory = NA_real_, starved_time = NA_real_)
  run$starved_time <- usage$starved_time <- min(usage$starved_time,
                                                run$real_time)
  unavailable <- note_texts(notes_with(run$notes, "not_available"))
  result <- new_output(
    c(run[c(times, "gc_time")], counts, as.list(values),
      usage[c("peak_memory", "starved_time")]), run,
    c(NA, NA, NA, names(counts), rep(NA, length(values) + 2L)),
    formulas = c(rep(NA, 3L + length(counts)),
                 vapply(ways, formula_text, "", USE.NAMES = FALSE), NA, NA),
    reading = stat_reading(run, values), earlier_peak = usage$earlier_peak,
    unavailable = if (length(unavailable)) paste(unavailable, collapse = " "),
    advice = if (length(plan$absent)) simulation_advice(plan$absent, call_text)
  )
  class(result) <- c("papi_stat", class(result))
  result
}

clock_note <- function(run) {
  clock <- run$counts$count[run$counts$event == "perf::TASK-CLOCK"] / 1e9
  if (isTRUE(clock > 1.5 * run$proc_time + 0.02)) note("clock_excess")
}

dead_counter_note <- function(counts) {
  dead <- counts$count %in% 0 & event_trait(counts$event, "never_zero")
  if (any(dead) && any(counts$count > 1e7, na.rm = TRUE)) {
    note("dead_counter", events = counts$event[dead])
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
  starved <- (run$starved_time %||% NA) / run$real_time
  busy <- unname(values["cpus_used"])
  idle <- isTRUE(busy < 0.5)
  if (isTRUE(gc_share >= 0.3)) {
    paste("Garbage collection took", format_percent(gc_share, 2L),
          "of the time: allocate fewer objects.")
  } else if (isTRUE(starved >= 0.3 || (idle && starved >= (1 - busy) / 2))) {
    paste("Starved: R was ready to run, but had no CPU, for",
          format_percent(starved, 2L), "of the time. Other work holds the",
          "CPUs, or a quota limits them.")
  } else if (idle &&
               !any(c("other_threads", "clock_excess") %in%
                      note_codes(run$notes))) {
    paste("On a CPU for only", format_percent(busy, 2L),
          "of the time: the rest was waiting (for I/O, a timer or another",
          if (is.na(starved)) "process), or for a free CPU." else "process).")
  }
}

hardware_reading <- function(values, cycles_counted) {
  if (isTRUE(is_memory_bound(values))) {
    # An estimate of cycles is made from the misses, so it is no more evidence.
    evidence <- memory_evidence(values[cycles_counted | names(values) != "ipc"])
    paste("Memory bound:", note_texts(evidence))
  } else if (isTRUE(values["branch_mpki"] >= 10)) {
    paste("Hard-to-predict branches:",
          format_number(values[["branch_mpki"]], 3L),
          "misses per 1,000 instructions.")
  } else if (cycles_counted && isTRUE(values["ipc"] >= 2)) {
    paste0("The CPU runs freely, at ", format_number(values[["ipc"]], 2L),
           " instructions per cycle: only fewer instructions will help.")
  }
}

metric_phrase <- function(metric, value, digits) {
  unit <- recipes[[metric]]$unit
  text <- format_number(value, digits)
  if (unit == "share") {
    what <- c(vector_share = "vectorised", branch_miss_rate = "of branches")
    paste(format_percent(value, digits), if (metric %in% names(what)) {
      what[[metric]]
    } else if (endsWith(metric, "stall_share")) {
      "of cycles"
    } else {
      "of accesses"
    })
  } else {
    paste(text, sub("instructions", "instr.", sub("CPUs", "CPUs used", unit)))
  }
}

# A table of `beside`, the field that a metric is a ratio of (NA if it is one of
# several), and its `text`.
metric_phrases <- function(x, digits) {
  at <- which(!is.na(attr(x, "formulas")) & !is.na(unlist(x)))
  beside <- vapply(attr(x, "formulas")[at], function(text) {
    formula <- str2lang(text)
    while (is.call(formula) && identical(formula[[1L]], as.name("/"))) {
      formula <- formula[[2L]]
    }
    inputs <- all.vars(formula)
    if (length(inputs) == 1L && inputs %in% names(x)) inputs else NA_character_
  }, "")
  rough <- vapply(attr(x, "formulas")[at], rests_on_inexact, NA,
                  attr(x, "counts"))
  text <- as.character(Map(metric_phrase, names(x)[at], unlist(x)[at], digits))
  new_table(metric = names(x)[at], beside = beside,
            text = paste0(ifelse(rough, "about ", ""), text))
}

#' @rdname papi.stat
#' @export
print.papi_stat <- function(x, digits = 3, ...) {
  local_lenience()
  check_whole(digits, "digits", 1, 22)
  remarks <- c(note_lines(result_notes(x)), stat_advice_lines(x))
  writeLines(c(stat_lines(x, digits), if (length(remarks)) "", remarks))
  invisible(x)
}

stat_advice_lines <- function(x) {
  if (length(attr(x, "advice")) && notes_are_shown()) {
    advice_lines(attr(x, "advice"))
  }
}

field_limit <- function(x, field) {
  codes <- note_codes(kept_notes(x))
  if (field == "peak_memory" && is.na(x[[field]])) {
    "(an earlier peak)"
  } else if (field == "proc_time" &&
               any(c("clock_excess", "workers_left_out") %in% codes)) {
    "(R and its children)"
  }
}

stat_lines <- function(x, digits) {
  rows <- output_rows(x, digits)
  phrases <- metric_phrases(x, digits)
  memory <- rows$label == "peak_memory"
  if (any(memory)) {
    bound <- if (is.na(x[["peak_memory"]])) attr(x, "earlier_peak")
    size <- strsplit(format_bytes(bound %||% x[["peak_memory"]]), " ")[[1L]]
    rows$value[memory] <- paste0(if (length(bound)) "<= ", size[1L])
    rows$unit[memory] <- size[2L]
    rows$origin[memory] <- "[this R]"
  }
  untold <- rows$value == "NA" & rows$label %in% names(field_units)
  rows <- table_rows(rows,
                     is.na(attr(x, "formulas")[seq_along(x)]) & !untold)
  rows <- table_rows(rows, order(!rows$label %in% names(field_units),
                                 rows$label == "peak_memory"))
  counts <- attr(x, "counts")
  limits <- function(events) {
    sprintf("(%s)", joint_limits(table_rows(counts, counts$event %in% events)))
  }
  # Limits stand among the ratios, where there is room. Each has its own line.
  block <- function(cells, texts) {
    blank <- character(max(length(texts) - 1L, 0L))
    as_table(c(lapply(cells, c, blank),
               list(ratio = if (length(texts)) texts else "")))
  }
  counted <- lapply(seq_len(nrow(rows)), function(at) {
    cells <- lapply(rows[c("label", "value", "unit", "origin")], `[`, at)
    row <- match(cells$label, counts$event)
    if (nzchar(cells$origin) && !is.na(row)) {
      cells$origin <- paste0("[", provenance(table_rows(counts, row), NA), "]")
    }
    # A vendor's own name for an event promises no more than it counts.
    block(cells, c(limits(setdiff(cells$label, vendor_natives)),
                   phrases$text[phrases$beside %in% cells$label],
                   field_limit(x, cells$label)))
  })
  loose <- lapply(which(is.na(phrases$beside)), function(at) {
    formula <- attr(x, "formulas")[match(phrases$metric[at], names(x))]
    block(list(label = phrases$metric[at], value = "", unit = "", origin = ""),
          c(phrases$text[at], limits(all.vars(str2lang(formula)))))
  })
  lines <- bind_tables(c(counted, loose))
  # Intel's longest names would push the ratios off the line.
  lines$label <- sub(intel_fp(""), "FP_ARITH:", lines$label, fixed = TRUE)
  c(table_lines(lines, right = 2L),
    if (!is.null(attr(x, "reading"))) c("", wrap_lines(attr(x, "reading"))))
}
