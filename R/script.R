# papi.script(): launching the R that runs a script.

#' Count a whole script, unmodified
#'
#' Runs a script in a fresh R, as `Rscript` would, and counts it: in all, for
#' each top-level statement, and for its [regions][papi.region]. All threads and
#' child processes are counted; R's own start-up is not. A script that fails or
#' quits still gives what was counted up to there.
#'
#' The command `rpapi`, in `system.file("exec", package = "pbdPAPI")`, does the
#' same from a shell: see `rpapi --help`.
#'
#' [Regions and scripts][pbdPAPI-scripts] describes that command, how a script
#' shares the CPU's few counters with its own measurements, and the few ways in
#' which a run differs from one by `Rscript`.
#'
#' @param file String: the path of an R script, or of a document for knitr
#'   (`.Rmd`, `.qmd` or `.Rnw`), which has no statements.
#' @param args Character vector: its `commandArgs(trailingOnly = TRUE)`.
#' @param events Character vector of [event names][papi.events]. By default
#'   those of the environment variable `PAPI_EVENTS`, or else of [papi.stat()].
#' @param ... For `papi.script()`, must be empty. For `plot()`, passed to
#'   [graphics::barplot()], or to the [plot of a profile][papi_profile].
#' @param profile `TRUE`, or the name of an event: also take a profile, as
#'   [papi.profile()] does.
#' @param native,threads For the profile, as in [papi.profile()]. `TRUE` and
#'   `"all"` imply `profile = TRUE`. The counts are always those of all threads.
#' @param simulate Flag: count on the processor of [papi.simulate()]?
#' @param stdout,stderr Where the script's output goes: `""` for where that of
#'   this R goes, `FALSE` for nowhere, or the path of a file.
#' @param repeats Whole number: how often to run the script. A run that fails is
#'   the last, and is returned alone. If standard input is a file, each run
#'   reads it from the same place.
#' @param source String: keep only the code that cost something (`"costly"`), or
#'   `"all"` of it? A script may hold keys, and a result may be passed on. The
#'   `code` of any other statement is a stub such as `<cheap 3fa2b1>`, and
#'   any argument but an option's name, a file or a plain number is `***`.
#' @param x A result of `papi.script()`.
#' @param event String: the event to plot by statement. By default the profile
#'   is drawn if there is one, and else the first event.
#' @param row.names,optional Not used.
#' @return A list of class `papi_script`:
#'   * `status`: the exit status.
#'   * `total`: as from [papi.stat()]; `NULL` if R crashed or was killed. The
#'     statements and the profile then reach up to there.
#'   * `statements`: a data frame with a row for each event and each statement
#'     that was begun: `statement` (its number), `line`, `code`, `finished`,
#'     `event`, `count`, `source`, `method`, `reason` and `share`.
#'   * `regions`: as from [papi.regions()]. `profile`: the profile, or `NULL`.
#'   * `file`, `args`, `notes`; `host` and, under a launcher, `rank`, `ranks`
#'     (their number) and `job`.
#'
#'   With `repeats`, these are of the run of median length. `runs` then has the
#'   counts of all, numbered by `rep`, and `intervals` the `median` of each
#'   total with its 95% bounds, `lower` and `upper`. Both include the event
#'   `"elapsed"`, unless you chose others.
#'
#'   `as.data.frame()` stacks the counts of all runs, with `part` saying
#'   `"total"`, `"statement"`, `"region"` or `"profile"`. The last has the
#'   sampled events of each line itself, and its `file:line` as `path`.
#' @examples
#' script <- tempfile(fileext = ".R")
#' writeLines(c("x <- runif(1e6)", "y <- sort(x)", "summary(y)"), script)
#' run <- papi.script(script)
#' run
#' run$status
#' @order 1
#' @export
papi.script <- function(file, args = character(), events = NULL, ...,
                        profile = FALSE, simulate = FALSE, stdout = "",
                        stderr = "", repeats = 1L, native = FALSE,
                        threads = NULL, source = c("costly", "all")) {
  local_lenience()
  check_no_dots(...)
  if (missing(file)) stop_papi("argument", "Give papi.script() a file name.")
  if (is.numeric(args) && !anyNA(args)) args <- exact_numbers(args)
  if (!is.character(args) || anyNA(args)) {
    stop_argument("args", "a character vector without NA", args)
  }
  settings <- c(profile_settings(profile, native, threads), list(
    events = if (!is.null(events)) check_some_events(events),
    source = getOption("pbdPAPI.source"),
    source_kept = check_choice(source, "source", c("costly", "all")),
    simulate = if (check_flag(simulate, "simulate")) "yes" else ""
  ))
  if (check_whole(repeats, "repeats") > 1L && settings$command == "profile") {
    stop_papi("argument", "A profile is of one run. Leave out `repeats`.")
  }
  runner <- script_runner(file, settings, args, check_stream(stdout, "stdout"),
                          check_stream(stderr, "stderr"))
  if (repeats == 1L) {
    return(runner())
  }
  run_in_turns(list(runner), repeats, wants_elapsed(settings$events))[[1L]]
}

profile_settings <- function(profile, native, threads) {
  native <- check_flag(native, "native")
  if (!is.null(threads)) {
    threads <- check_choice(threads, "threads", c("main", "all"))
  }
  profiled <- is_string(profile) || check_flag(profile, "profile") || native ||
    identical(threads, "all")
  list(command = if (profiled) "profile" else "stat",
       sampled = if (is_string(profile)) check_some_events(profile, "profile"),
       native = if (native) "yes", threads = threads)
}

wants_elapsed <- function(events) {
  is.null(events) || "elapsed" %in% tolower(events)
}

# A function that runs the script once, and gives its result.
script_runner <- function(file, settings, args, stdout = "", stderr = "") {
  settings$script <- check_script(file)
  # The time that elapses needs no counter.
  if (length(settings$events)) {
    others <- settings$events[tolower(settings$events) != "elapsed"]
    settings$events <- if (length(others)) others else "task-clock"
  }
  settings$output <- NULL
  list(args, stdout, stderr) # checked before the first run
  function() {
    settings$result <- result <- tempfile("script", tempdir(TRUE), ".rds")
    settings$recording <- recording <- paste0(result, ".recording")
    on.exit(unlink(c(result, recording)))
    create_private(recording)
    status <- launch_script(settings, args, stdout, stderr)
    run <- if (file.exists(result)) readRDS(result) else
      unfinished_script(file, recording, status)
    if (inherits(run, "error")) stop(run)
    run[c("status", "args")] <- list(status, kept_arguments(args, settings))
    run
  }
}

check_script <- function(file) {
  file <- path.expand(check_string(file, "file"))
  if (dir.exists(file) || file.access(file, 4L) != 0L) {
    stop_papi("file", "Cannot read the script ", quoted(file),
              ". Check its path and permissions.")
  }
  file
}

check_stream <- function(x, name) {
  if (isFALSE(x) || identical(x, "")) {
    return(x)
  }
  if (!is_string(x)) stop_argument(name, "\"\", FALSE or a path", x)
  check_writable(path.expand(x))
}

# Runs the script of `settings` (see take_settings()) and gives its exit status.
launch_script <- function(settings, args, stdout = "", stderr = "") {
  lines <- script_lines(settings$script)
  profiled <- settings$command == "profile"
  start <- list(command = file.path(R.home("bin"), "R"))
  if (nzchar(settings$simulate)) {
    events <- c(settings$events, settings$sampled)
    if (length(events)) events <- check_simulated_events(events)
    require_simulation(events)
    scratch <- tempfile("simulation", tempdir(check = TRUE))
    on.exit(unlink(scratch, recursive = TRUE))
    start <- simulation_command(scratch, script_models(events, lines, profiled))
  }
  if (is_document(settings$script)) {
    settings$document <- settings$script
    settings$script <- system.file("rpapi", "knit.R", package = "pbdPAPI")
  }
  settings$parent <- Sys.getpid()
  settings$run <- basename(tempfile(""))
  settings$package <- getNamespaceInfo("pbdPAPI", "path")
  values <- vapply(settings, paste, "", collapse = ",")
  names(values) <- setting_variables[names(settings)]
  values[run_variable(settings$run)] <- "1"
  variables <- c(
    start$env, values, R_LIBS = paste(.libPaths(), collapse = ":")
  )
  # R refuses a byte-order mark. It reads the last file that it is given, and
  # commandArgs() keeps the --file.
  copy <- if (attr(lines, "bom") && !nzchar(settings$document %||% "")) {
    tempfile("script", tempdir(TRUE), ".R")
  }
  if (!is.null(copy)) write_text(lines, copy)
  on.exit(unlink(copy), add = TRUE)
  words <- c(
    start$args, "--no-echo", "--no-restore", paste0("--file=", settings$script),
    if (!is.null(copy)) c("-f", copy),
    if (length(args)) c("--args", args)
  )
  # With exec, this R is the very parent whose end the script follows.
  flush(base::stdout())
  .Call(C_script_launch, paste(c(
    paste0("export ", names(variables), "=", shQuote(variables), ";"),
    paste0("rscript=", shQuote(file.path(R.home("bin"), "Rscript")), ";"),
    ".", shQuote(file.path(settings$package, "rpapi", "hook.sh")), ";",
    "exec", shQuote(c(start$command, words)), redirections(stdout, stderr)
  ), collapse = " "))
}

redirections <- function(stdout, stderr) {
  to <- function(stream) shQuote(if (isFALSE(stream)) "/dev/null" else stream)
  c(if (nzchar(stdout)) c(">", to(stdout)),
    if (nzchar(stderr)) {
      if (identical(stdout, stderr)) "2>&1" else c("2>", to(stderr))
    })
}

# Each model slows the simulation. A profile's default event is cycles.
script_models <- function(events, lines, profiled) {
  if (measures_itself(lines) || nzchar(Sys.getenv("PAPI_EVENTS")) ||
        (is.null(events) && !profiled)) {
    return(all_models)
  }
  models <- models_for(c(events, if (profiled) "PAPI_TOT_CYC"))
  if (profiled) bitwOr(models, model_bits[["addresses"]]) else models
}

unfinished_script <- function(file, path, status) {
  recording <- script_recording(path)
  if (is.null(recording)) {
    return(new_script(file, notes = note("script_lost")))
  }
  recovered_result(recording, status, max(status - 128L, 0L))
}

# Scripts that run several times.

# Calls each of the `runners` `repeats` times, and gives a result for each. They
# take turns, and every other round goes backwards, so that a machine which
# drifts favours none. A run that fails is the last, and its script's result.
run_in_turns <- function(runners, repeats, elapsed = TRUE) {
  runs <- lapply(runners, function(runner) list())
  input <- .Call(C_script_input, NULL)
  for (round in seq_len(repeats)) {
    turns <- seq_along(runners)
    for (at in if (round %% 2L == 1L) turns else rev(turns)) {
      rewind_input(input)
      run <- runners[[at]]()
      if (!identical(run$status, 0L) || is.null(run$total)) {
        stopped <- note("repeats_stopped", run = round, repeats = repeats)
        results <- vector("list", length(runners))
        results[[at]] <- with_notes(run, c(kept_notes(run), stopped))
        return(results)
      }
      runs[[at]][[round]] <- run
    }
  }
  lapply(runs, repeated_script, elapsed)
}

# Each run must read the same.
rewind_input <- function(first) {
  if (!identical(.Call(C_script_input, first), first)) {
    stop_papi("state", "A run used up the pipe on standard input, so the next ",
              "would read nothing. Save the input in a file, and give it as ",
              "< FILE.")
  }
}

# The run of median length, with the counts of all `runs` and their `intervals`.
repeated_script <- function(runs, elapsed) {
  tables <- lapply(seq_along(runs), function(at) {
    counts <- as.data.frame(runs[[at]])
    seconds <- runs[[at]]$total$real_time
    if (elapsed && !is.na(seconds)) {
      row <- cbind(part = "total",
                   new_counts("elapsed", round(1e9 * seconds), "os"))
      counts <- stack_tables(list(row, counts), names(counts))
    }
    cbind(counts, rep = at)
  })
  counts <- with_known_code(bind_tables(tables))
  totals <- table_rows(counts, counts$part == "total")
  event <- group_rows(totals["event"])
  first <- table_rows(totals, !duplicated(event))
  bounds <- run_bounds(totals$count, event, 0.95, is_repeatable(first))
  lengths <- totals$count[event == 1L]
  typical <- runs[[order(lengths)[ceiling(length(lengths) / 2)]]]
  typical$statements <- with_known_code(typical$statements,
                                        named_statements(counts))
  typical$runs <- counts
  typical$intervals <- new_table(
    event = first$event, median = bounds$median, lower = bounds$lower,
    upper = bounds$upper, runs = tabulate(event), source = first$source,
    method = first$method
  )
  typical
}
