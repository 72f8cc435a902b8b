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
