# The R side of exec/rpapi.

cli_main <- function() {
  options(plain_options)
  use_numbers_of("C")
  settings <- take_settings()
  status <- tryCatch(cli_run(settings, commandArgs(trailingOnly = TRUE)),
                     error = cli_refuse)
  quit("no", status, FALSE)
}

cli_run <- function(settings, args) {
  simulate <- nzchar(settings$simulate)
  if (settings$command %in% c("dump", "top", "killed", "live") ||
        nzchar(settings$pid)) {
    return(cli_running(settings))
  }
  if (settings$command == "compare") {
    settings$command <- "stat"
    return(cli_compare(settings, args))
  }
  if (settings$command %in% c("stat", "profile", "explain", "memory")) {
    return(cli_script(settings, args[1L], args[-1L]))
  }
  if (length(settings$events) && settings$command != "validate") {
    stop_papi("argument", "-e is for stat, profile, compare and validate.")
  }
  if (nzchar(settings$output)) check_output_file(settings$output)
  code <- switch(settings$command,
    list = if (length(args)) call("papi.events", args) else
      quote(papi.events(available = TRUE)),
    diagnose = quote(papi.diagnose()),
    validate = call(
      if (nzchar(settings$output)) "validation_report" else "papi.validate",
      settings$events
    )
  )
  result <- if (simulate) simulate_code(code, topenv()) else eval(code)
  cli_write(if (settings$command == "list") event_list_lines(result) else
              printed_lines(result))
  if (nzchar(settings$output)) papi.save(result, settings$output)
  as.integer(settings$command == "validate" && any(result$verdict == "fail"))
}

# An interrupt ends the watching, and is no failure.
cli_running <- function(settings) {
  pid <- as.double(settings$pid)
  seconds <- as.double(settings$duration)
  if (settings$command == "explain") {
    target <- output_target(settings$output, list(), TRUE)
    x <- tryCatch(papi.attach(pid, first_known(seconds, 10),
                              source = settings$source_kept),
                  interrupt = function(condition) papi.last.explanation())
    return(if (cli_report(x, target, stdout())) 0L else 2L)
  }
  tryCatch(interrupt = identity, switch(settings$command,
    killed = report_killed(settings$recording, settings$status),
    live = show_live(settings$recording),
    if (is.na(pid)) cli_write(process_list_lines()) else
      if (settings$command == "dump") cli_write(dump_lines(pid)) else
        show_top(pid, first_known(seconds, Inf))
  ))
  0L
}

cli_script <- function(settings, file, args) {
  if (!nzchar(settings$repeats)) {
    settings$script <- check_script(file)
    return(launch_script(settings, args))
  }
  target <- output_target(settings$output, job_place())
  run <- run_in_turns(list(script_runner(file, settings, args)),
                      as.integer(settings$repeats),
                      wants_elapsed(settings$events))[[1L]]
  if (cli_report(run, target) || run$status != 0L) run$status else 2L
}

event_list_lines <- function(events) {
  if (nrow(events) == 0L) {
    return("No event matches.")
  }
  table_lines(list(
    c("event", events$event),
    c("source", ifelse(events$avail, events$source, "-")),
    c("description",
      shorten(events$desc, max(67L - max(nchar(events$event)), 20L)))
  ))
}

# rpapi compare.

# Gives the exit status. `args` are the two files, then the scripts' arguments.
cli_compare <- function(settings, args) {
  files <- path.expand(args[1:2])
  saved <- dir.exists(files) | is_result_file(files) |
    endsWith(tolower(files), ".rds")
  if (all(saved) && (nzchar(settings$repeats) || nzchar(settings$simulate) ||
                       length(args) > 2L)) {
    stop_papi("argument", "-r, --simulate and arguments are for scripts, and ",
              "these are two saved results.")
  }
  paged <- is_page(settings$output) && all(saved)
  if (nzchar(settings$output)) check_output_file(settings$output, paged)
  sides <- vector("list", 2L)
  sides[saved] <- lapply(files[saved], papi.load, machine = TRUE)
  sides[!saved] <- compared_runs(files[!saved], settings, args[-(1:2)])
  changes <- judged_comparison(sides[[1L]], sides[[2L]], settings$events)
  failure <- if (nzchar(settings$output)) {
    tryCatch(save_to_target(changes, list(file = settings$output)),
             error = identity)
  }
  cli_write(c(paste0(c("before: ", "after:  "), encodeString(files)), "",
              utils::capture.output(print(changes, n = 22L))))
  if (inherits(failure, "error")) stop(failure)
  if (!nzchar(settings$fail_above)) {
    return(0L)
  }
  gate_status(changes, as.double(settings$fail_above),
              named = !is.null(settings$events))
}

compared_runs <- function(files, settings, args) {
  runners <- lapply(files, script_runner, settings, args, stdout = FALSE)
  default <- if (nzchar(settings$simulate)) 3L else 10L
  repeats <- if (nzchar(settings$repeats)) as.integer(settings$repeats)
  results <- run_in_turns(runners, repeats %||% default,
                          wants_elapsed(settings$events))
  for (result in results) {
    if (!is.null(result) && is.null(result$runs)) {
      stop_papi("state", "Nothing was compared: ", script_heading(result), ". ",
                "Both scripts must run to a good end.")
    }
  }
  results
}

# With a verdict for each row, the totals first and the rest by their size.
judged_comparison <- function(before, after, events) {
  changes <- compare_results(before, after, NULL, judged = TRUE)
  for (column in setdiff(c("ratio", "lower", "upper"), names(changes))) {
    changes[[column]] <- if (column == "ratio") {
      replace(1 + changes$change, is.infinite(changes$change), NA)
    } else {
      NA_real_
    }
  }
  changes$verdict <- changes[["verdict"]] %||% "unknown"
  wanted <- if (length(events)) canonical_events(events) else changes$event
  absent <- setdiff(wanted, changes$event)
  if (length(absent)) {
    stop_papi("argument", "Neither result has ", enumerate(absent), ".")
  }
  rows <- shown_order(changes)
  new_result(table_rows(changes, rows[changes$event[rows] %in% wanted]),
             "papi_comparison", kept_notes(changes),
             stacks = attr(changes, "stacks"))
}

# Switches and migrations tell of the scheduler, so they count only if `named`.
gate_status <- function(changes, percent, named) {
  if ("unfinished" %in% note_codes(kept_notes(changes))) {
    stop_papi("state", "--fail-above cannot be checked, as one of the runs ",
              "did not finish. Save the result of a run that ends well.")
  }
  totals <- total_changes(changes) %||% plain_table(changes)
  of_scheduler <- event_trait(totals$event, "per_thread") &
    !event_trait(totals$event, "sampled")
  totals <- table_rows(totals, named | !of_scheduler)
  open <- is.na(totals$change)
  if (all(open) || (named && any(open))) {
    stop_papi("state", "--fail-above cannot be checked, for lack of totals ",
              "that can be compared. Name an event that both have with -e.")
  }
  noise <- (totals[["verdict"]] %||% "unknown") == "noise"
  failed <- table_rows(totals, !open & 100 * totals$change > percent & !noise)
  cli_write(paste0(
    "rpapi: ", failed$event, " rose by more than ", format_number(percent),
    "% (", format_change(failed$change), ").", recycle0 = TRUE
  ), stderr())
  as.integer(nrow(failed) > 0L)
}
