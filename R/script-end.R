# From the readings that were taken of a script to its result.

end_watch <- function(watch) {
  if (watch$pid != Sys.getpid() || is.null(watch$first)) {
    return()
  }
  # Before anything else is loaded or allocated.
  last <- .Call(C_set_read, watch$set)
  delivered <- tryCatch({
    run <- result_of_watch(watch, last)
    deliver_run(watch, run)
  }, error = function(error) cli_complain(error))
  # A script's own failure comes first.
  if (!isTRUE(delivered) && !is.null(watch$target) &&
        !isTRUE(watch$status > 0L)) {
    quit("no", 2L, FALSE)
  }
}

result_of_watch <- function(watch, last) {
  usage <- usage_since(watch$usage)
  used <- script_clocks(watch) - watch$began
  options(warn = 0L)
  delayedAssign("course", script_course(watch, last)) # once sampling has ended
  amend <- function(profile) {
    force(profile)
    place_profile(profile, course$statements, watch$script, watch$lines)
  }
  if (watch$explained) {
    explanation <- explain_end(amend)
    return(with_notes(explanation, c(
      kept_notes(explanation), course$notes, ending_note(course),
      if (isTRUE(watch$had_workers)) note("workers_left_out")
    )))
  }
  profile <- if (watch$profiled) amend(profile_end())
  regions <- papi.regions()
  total <- script_total(watch$set, last, used, usage)
  statements <- statement_table(watch, course$steps, course$places)
  notes <- c(gap_notes(statements), course$notes, script_workers_note(watch),
             if (watch$profiled) note("includes_profiling"))
  run <- new_script(watch$script, course$status, total, statements, regions,
                    profile, notes, watch$place)
  run$args <- commandArgs(trailingOnly = TRUE)
  run
}

# The `steps` that R took and their `places`, the same as `statements` for
# place_profile(), and the exit `status` if it is known.
script_course <- function(watch, last) {
  steps <- recorded_steps(watch, last)
  followed <- "pbdPAPI" %in% getTaskCallbackNames()
  if (!followed) steps <- Filter(is_done, steps)
  places <- place_steps(steps, watch$lines)
  ended <- followed && length(watch$lines) > 0L && nrow(places) < length(steps)
  steps <- steps[seq_len(nrow(places))]
  times <- vapply(steps, function(step) step$time %||% Inf, 0)
  # What ran after the last of them has no line.
  rest <- if (!followed || length(steps) == 0L) NA_integer_
  list(
    steps = steps, places = places,
    statements = new_table(line = c(places$line, rest), time = c(times, Inf)),
    status = watch$status %||% if (ended) 0L else NA_integer_,
    notes = if (!followed) note("statements_unfollowed")
  )
}

ending_note <- function(course) {
  if (isTRUE(course$status != 0L)) {
    note("script_failed", status = course$status,
         line = utils::tail(c(NA, course$places$line), 1L))
  }
}

# The kernel's counters pass to every process that the script starts. The system
# adds up those of children only.
script_workers_note <- function(watch) {
  if (isTRUE(watch$had_workers)) {
    sources <- .Call(C_set_plan, watch$set)$source
    note("workers_left_out", only_time = all(sources %in% c("papi", "perf")))
  }
}

# Was it kept where it should be?
deliver_run <- function(watch, run) {
  if (!nzchar(watch$result)) {
    return(cli_report(run, watch$target))
  }
  write_atomically(watch$result, function(path) {
    saveRDS(run, path, compress = FALSE)
  })
  TRUE
}

script_total <- function(set, last, used, usage) {
  run <- stopped_run(set, checked(last))
  if (!in_simulation()) run[times] <- as.list(used[c("real", "cpu")])
  run$gc_time <- used[["gc"]]
  run$usage <- usage
  stat_output(.Call(C_set_plan, set), run)
}

# A row for each event and each statement that was begun.
statement_table <- function(watch, steps, places) {
  plan <- .Call(C_set_plan, watch$set)
  counts <- reading_differences(
    c(list(watch$first), lapply(steps, `[[`, "reading")),
    table_rows(plan$run$counts, seq_along(plan$event))
  )
  each <- function(x) rep(x, each = length(plan$event))
  # An overflow of the stack, for one, ends a statement without a condition.
  resumes <- vapply(steps, `[[`, NA, "resumes")
  mixed <- each(places$skipped & (resumes | previous(resumes)))
  counts$count[mixed] <- NA
  counts$method[mixed] <- NA
  counts$reason[mixed] <-
    "its counts cannot be told from those of a failed statement before it"
  with_count_columns(new_table(
    statement = each(seq_along(steps)), line = each(places$line),
    code = each(places$code), finished = each(vapply(steps, is_done, NA)),
    event = counts$event, count = counts$count, source = counts$source,
    method = counts$method, reason = counts$reason
  ))
}

# What the `events` counted from each reading of a running set to the next. A
# scaled total is scaled back first: its share changes as time goes on.
reading_differences <- function(readings, events) {
  n <- nrow(events)
  field <- function(regular, irregular) {
    matrix(vapply(readings, function(reading) {
      if (is.double(reading)) regular(reading) else irregular(reading)
    }, double(n)), n)
  }
  count <- field(identity, function(reading) {
    replace(reading$count, reading$trouble$kind == "unscheduled", 0)
  })
  share <- field(function(reading) rep(1, n),
                 function(reading) reading$trouble$share)
  scaled <- is.na(share) | share < 1
  share[is.na(share) | share == 0] <- 1
  raw <- round(count * share)
  advance <- (raw[, -1L] - raw[, -ncol(raw)]) / share[, -1L]
  part_counts(events, round(as.vector(advance)), as.vector(scaled[, -1L]))
}
