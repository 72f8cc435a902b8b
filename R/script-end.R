# From the readings that were taken of a script to its result.

end_watch <- function(watch) {
  if (watch$pid != Sys.getpid() || is.null(watch$first)) {
    return()
  }
  # Before anything else is loaded or allocated.
  last <- .Call(C_set_read, watch$set)
  if (watch$profiled) profile_halt()
  lift_limits()
  delivered <- tryCatch({
    run <- result_of_watch(watch, last)
    is.null(run) ||
      tryCatch(deliver_run(watch, run), finally = discard_recording(watch))
  }, error = function(error) cli_complain(error))
  # A script's own failure comes first.
  if (!isTRUE(delivered) && !is.null(watch$target) &&
        !isTRUE(watch$status > 0L)) {
    quit("no", 2L, FALSE)
  }
}

# The script has ended, and what it set or used up must not cost it its result.
lift_limits <- function() {
  gctorture(FALSE)
  use_numbers_of("C")
  mem.maxNSize(Inf)
  mem.maxVSize(Inf)
  setTimeLimit()
  setSessionTimeLimit()
  options(c(plain_options, no_jit))
  options(expressions = 5000L, warning.expression = NULL)
}

# To compile a Perl pattern, R takes 64 MB of address space for good.
no_jit <- list(PCRE_use_JIT = FALSE)

make_room <- function() {
  if (!.Call(C_script_has_memory)) {
    # R halts within the calls that failed, so their variables are there too.
    homes <- c(globalenv(), sys.frames()[seq_len(ending_frame() - 1L)])
    for (home in Filter(Negate(environmentIsLocked), homes)) {
      rm(list = names(home), envir = home)
    }
    gc(FALSE)
  }
  for (open in seq_len(sink.number())) sink()
  sink(type = "message")
  close_spare_connections()
  folder <- tempdir(check = TRUE)
  if (is.null(getwd())) setwd(folder)
}

ending_frame <- function() {
  Position(function(at) identical(sys.function(at), end_watch),
           seq_len(sys.nframe())) - 1L
}

# R has room for 128, or more on request. Closing a pipe waits for its command,
# and sockets tell of workers, so those go last.
close_spare_connections <- function(wanted = 8L) {
  open <- connection_table()
  if (length(open$number) > 125L - wanted) {
    last <- match(open$class, c("sockconn", "pipe"), 0L)
    close_numbered(utils::head(open$number[order(last, -open$number)], wanted))
  }
}

# NULL leaves it to another R, which has the recording.
result_of_watch <- function(watch, last) {
  usage <- usage_since(watch$usage)
  used <- script_clocks(watch) - watch$began
  if (watch$profiled) {
    profiling$session$had_workers <- watch$had_workers
    stop_sampling(profiling$session)
  }
  make_room()
  add_facts(watch$recorded, list(ended = TRUE))
  if (!can_still_sort()) {
    return(NULL)
  }
  course <- script_course(watch, last)
  if (watch$weighed) profiling$session$failed <- isTRUE(course$status != 0L)
  sampled <- if (watch$profiled) {
    profile_end(script_text(watch, course$places), watch$source_kept)
  }
  if (watch$weighed) {
    return(with_notes(sampled$memory, c(
      kept_notes(sampled$memory), course$notes, ending_note(course, watch)
    )))
  }
  if (watch$explained) {
    explanation <- keep_explanation(sampled)
    explanation$place <- watch$place
    return(with_notes(explanation, c(
      kept_notes(explanation), course$notes, ending_note(course, watch)
    )))
  }
  regions <- papi.regions()
  total <- script_total(watch, last, used, usage)
  statements <- statement_table(watch, course$steps, course$places)
  if (watch$source_kept != "all") statements <- with_costly_code(statements)
  if (nzchar(watch$document)) statements <- table_rows(statements, 0L)
  notes <- c(gap_notes(statements), course$notes,
             script_workers_note(watch, total),
             if (watch$profiled) note("includes_profiling"))
  file <- if (nzchar(watch$document)) watch$document else watch$script
  run <- new_script(file, course$status, total, statements, regions,
                    sampled$profile, notes, watch$place)
  run$args <- kept_arguments(commandArgs(trailingOnly = TRUE), watch)
  run
}

# The script for place_sites(). Its code is the lines of the statements that R
# ran, without the data or the errors that may stand between and after them.
script_text <- function(watch, places) {
  if (nzchar(watch$document)) {
    return(list(file = watch$document))
  }
  lines <- code <- as.vector(watch$lines)
  if (is.null(parse_or_null(lines))) {
    ran <- table_rows(places, !is.na(places$last))
    ran <- sequence(ran$last - ran$line + 1L, ran$line)
    code[!seq_along(code) %in% ran] <- ""
  }
  list(file = watch$script, path = watch$path, lines = lines, code = code,
       starts = places$line)
}

# The `steps` that R took, their `places`, and the exit `status` if it is known.
script_course <- function(watch, last) {
  steps <- recorded_steps(watch, last)
  followed <- "pbdPAPI" %in% getTaskCallbackNames()
  if (!followed) steps <- Filter(is_done, steps)
  places <- place_steps(steps, watch$lines)
  ended <- followed && length(watch$lines) > 0L && nrow(places) < length(steps)
  steps <- steps[seq_len(nrow(places))]
  list(
    steps = steps, places = places,
    status = watch$status %||% if (ended) 0L else NA_integer_,
    notes = if (!followed) note("statements_unfollowed")
  )
}

ending_note <- function(course, watch) {
  if (isTRUE(course$status != 0L)) {
    lines <- if (!nzchar(watch$document)) course$places$line
    note("script_failed", status = course$status,
         line = utils::tail(c(NA, lines), 1L))
  }
}

# The kernel's counters pass to every process that the script starts. The system
# adds up those of children only.
script_workers_note <- function(watch, total) {
  counts <- attr(total, "counts")
  followed <- all(counts$source %in% c("papi", "perf", NA))
  if (isTRUE(watch$had_workers) && !(followed && !is.na(kernel_time(counts)))) {
    note("workers_left_out", only_time = followed)
  }
}

kernel_time <- function(counts) {
  followed <- counts$source %in% c("papi", "perf")
  counts$count[followed & counts$event == "perf::TASK-CLOCK"][1L] / 1e9
}

# Was it kept where it should be?
deliver_run <- function(watch, run) {
  if (!nzchar(watch$result)) {
    return(cli_report(run, watch$target))
  }
  # The script may have emptied the folder of temporary files.
  dir.create(dirname(watch$result), FALSE, recursive = TRUE, mode = "0700")
  write_atomically(watch$result, function(path) {
    saveRDS(run, path, compress = FALSE)
  })
  TRUE
}

script_total <- function(watch, last, used, usage) {
  run <- stopped_run(watch$set, checked(last))
  if (isTRUE(watch$had_workers)) {
    used[["cpu"]] <- pmax(used[["cpu"]], kernel_time(run$counts), na.rm = TRUE)
  }
  if (!in_simulation()) run[times] <- as.list(used[c("real", "cpu")])
  run$gc_time <- used[["gc"]]
  run$usage <- usage
  stat_output(.Call(C_set_plan, watch$set), run)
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
