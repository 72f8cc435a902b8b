# Inside the R that runs a script. R itself reads and evaluates the script; a
# task callback reads the counters after each statement, and a finalizer
# reports however R ends.

setting_names <- c("command", "script", "events", "sampled", "source", "output",
                   "result", "simulate", "package", "user_profile", "parent",
                   "repeats", "fail_above", "native", "threads", "run",
                   "source_kept", "document", "recording", "status", "pid",
                   "duration")
setting_variables <- vapply(setting_names, function(name) {
  paste0("RPAPI_", chartr("a-z", "A-Z", name))
}, "")

# What the launcher asks for, as strings. They are taken out of the environment,
# so that an R which the script starts is an ordinary one.
take_settings <- function() {
  local_lenience()
  settings <- lapply(setting_variables, Sys.getenv)
  Sys.unsetenv(c(setting_variables, "RPAPI_RSCRIPT"))
  for (name in c("events", "sampled", "source")) {
    items <- split_event_list(settings[[name]])
    settings[name] <- list(if (length(items)) items)
  }
  if (!nzchar(settings$source_kept)) settings$source_kept <- "costly"
  settings
}

# A script may unload the namespace while it is watched.
survives_unloading <- function() !is.null(.AutoloadEnv$.pbdPAPI_watch)

# Functions that were first loaded after that would get a new namespace.
load_all_functions <- function(...) eapply(topenv(), force, all.names = TRUE)

# Stands in for the user's profile: see inst/rpapi/hook.sh.
watch_script <- function() {
  settings <- with_options(no_jit, take_settings())
  if (nzchar(settings$parent)) .Call(C_script_end_with, settings$parent)
  start_guard(settings)
  finish_startup(settings$user_profile)
  refuse <- function(error) {
    if (!is.null(error$problem)) {
      error$message <- paste(c(error$problem, simulation_advice(error$events)),
                             collapse = "\n")
    }
    if (!nzchar(settings$result)) cli_refuse(error)
    saveRDS(error, settings$result)
    quit("no", 2L, FALSE)
  }
  local_options(c(plain_options, no_jit)) # the profile may have set others
  local_lenience()
  watch <- tryCatch(prepare_watch(settings), error = refuse)
  record_steps(watch) # which no handler may surround
  tryCatch(begin_watch(watch), error = refuse)
  invisible()
}

# See inst/rpapi/guard.sh. It is no child of this R, so it is not counted.
start_guard <- function(settings) {
  .Call(C_script_guard, paste(
    "exec 3<&0; unset", shQuote(run_variable(settings$run)), "; /bin/sh",
    shQuote(file.path(settings$package, "rpapi", "guard.sh")),
    shQuote(settings$run), "<&3 3<&- >/dev/null 2>&1 &"
  ))
}

run_variable <- function(run) paste0("PBDPAPI_RUN_", run)

# What R does between its user profile and the script, so as not to count it.
finish_startup <- function(profile) {
  if (profile == "(unset)") {
    Sys.unsetenv("R_PROFILE_USER")
    profile <- c(".Rprofile", "~/.Rprofile")
  } else {
    Sys.setenv(R_PROFILE_USER = profile)
  }
  profile <- profile[file.access(profile, 4L) == 0L & !dir.exists(profile)]
  if (length(profile)) {
    source(exprs = parse(profile[1L], keep.source = FALSE), print.eval = TRUE)
  }
  # The user's .First() must come before the default packages.
  if (!exists(".First", globalenv(), mode = "function", inherits = FALSE)) {
    baseenv()$.First.sys()
  }
  if (Sys.getenv("R_ENABLE_JIT") != "0") {
    asNamespace("compiler")$checkCompilerOptions
    compiler::getCompilerOption("optimize")
  }
}

prepare_watch <- function(settings) {
  watch <- list2env(settings[!names(settings) %in% c("status", "pid")],
                    parent = emptyenv())
  watch$pid <- Sys.getpid()
  watch$place <- job_place()
  watch$explained <- settings$command == "explain"
  watch$weighed <- settings$command == "memory"
  watch$profiled <- watch$explained || watch$weighed ||
    settings$command == "profile"
  if (watch$profiled && !nzchar(settings$result)) {
    watch$sampled <- settings$events # the -e of rpapi profile
    watch$events <- NULL
  }
  watch$lines <- script_lines(settings$script)
  watch$path <- normalizePath(settings$script, mustWork = FALSE)
  if (nzchar(settings$document)) {
    need_package("knitr", "Running a document")
    Sys.setenv(PBDPAPI_DOCUMENT = settings$document)
  }
  if (!is.null(settings$source)) options(pbdPAPI.source = settings$source)
  if (watch$profiled && !.Call(C_script_is_file, settings$script)) {
    stop_papi("file", "Cannot ", settings$command, " ", quoted(settings$script),
              ": it is a pipe or a device. Give a file with R code.")
  }
  if (settings$command == "profile") {
    watch$sampled <- check_profile_event(
      watch$sampled %||% default_profile_event()
    )
    if (in_simulation()) {
      watch$events <- watch$events %||% setdiff(watch$sampled, "elapsed")
    }
  }
  watch$target <- output_target(settings$output, watch$place, watch$profiled)
  watch$set <- new_eventset(
    if (watch$explained || watch$weighed) cpu_clock_plan() else
      script_plan(watch)
  )
  watch
}

# A pipe can be read only once, and that is left to R.
script_lines <- function(file) {
  size <- file.size(file)
  bytes <- if (isTRUE(size > 0)) readBin(normalizePath(file), "raw", size)
  bom <- identical(bytes[1:3], as.raw(c(0xef, 0xbb, 0xbf)))
  connection <- rawConnection(if (bom) bytes[-(1:3)] else as.raw(bytes))
  on.exit(close(connection))
  structure(readLines(connection, warn = FALSE), bom = bom)
}

mentions <- function(lines, pattern) {
  any(grepl(paste0("^[^#]*", pattern), lines, perl = TRUE, useBytes = TRUE))
}

chooses_region_events <- function(lines) {
  mentions(lines, "(pbdPAPI[.]events|PAPI_EVENTS)")
}

# With those of the files that they name in a call of source(), and so on.
with_sourced_lines <- function(lines, most = 100L) {
  pattern <- "^[^#]*source\\s*\\((?:file\\s*=)?\\s*[\"']([^\"']+)[\"'].*"
  read <- character()
  while (length(read) < most) {
    named <- grep(pattern, lines, value = TRUE, perl = TRUE, useBytes = TRUE)
    files <- sub(pattern, "\\1", named, perl = TRUE, useBytes = TRUE)
    files <- setdiff(files[utils::file_test("-f", files)], read)
    if (length(files) == 0L) break
    lines <- c(lines, unlist(lapply(files[file.access(files, 4L) == 0L],
                                    script_lines)))
    read <- c(read, files)
  }
  lines
}

measures_itself <- function(lines) {
  lines <- with_sourced_lines(lines)
  verbs <- paste0("\\Q", c(measuring_verbs, probing_verbs), "\\E",
                  collapse = "|")
  chooses_region_events(lines) ||
    mentions(lines, paste0("\\b(", verbs, ")\\s*\\("))
}

# A CPU has few counters. So the script's regions borrow them, and a script that
# needs more gets them all.
script_plan <- function(watch) {
  scope <- new_scope("all")
  spare <- is.null(watch$events) && !in_simulation() &&
    (watch$profiled || measures_itself(watch$lines))
  if (spare) {
    plan <- stat_plan(stat_software, scope)
    if (is_available("PAPI_TOT_INS")) {
      plan$run$notes <- c(plan$run$notes,
                          note("counters_spared", for_profile = watch$profiled))
    }
    return(plan)
  }
  items <- chosen_region_events()
  plan <- if (is.null(watch$events) && length(items)) {
    stat_plan(lenient_plan(items, scope)$event, scope)
  } else {
    affordable_stat_plan(watch$events, scope)
  }
  if (length(plan$event) == 0L) {
    require_resolved(resolve_events(plan$run$counts$event, scope))
  }
  watch$lends <- !chooses_region_events(watch$lines) &&
    (is.null(watch$events) || length(items) == 0L)
  plan$run$notes <- c(plan$run$notes, forks_note(plan))
  plan$run$counts <- limit_noted(plan$run$counts, forks_note(plan))
  plan
}

begin_watch <- function(watch) {
  assign(".pbdPAPI_watch", watch, .AutoloadEnv)
  setHook(packageEvent("pbdPAPI", "onUnload"), load_all_functions)
  reg.finalizer(watch, function(watch) end_watch(watch), onexit = TRUE)
  # Finer than proc.time(), and it sees children that are still running.
  if (!in_simulation()) {
    watch$clock <- papi.start(new_eventset(cpu_clock_plan()))
  }
  script_clocks(watch)
  begin_recording(watch)
  # Loading these later would be counted, and so would collecting the garbage
  # of all this set-up, which is too little to show in an explanation.
  list(statement_ended, has_workers, profile_statement, end_watch, usage_since,
       result_of_watch, lift_limits, hear_failure, stop_sampling,
       discard_recording, profile_halt, connection_table)
  record_step(list(sampling_began = 0), list(reading = 0))
  .Call(C_script_reserve)
  if (!watch$explained) gc(FALSE, full = FALSE)
  watch$usage <- begin_usage()
  if (watch$explained) {
    do.call(profile_begin,
            c(explanation_settings(), list(path = watch$recorded)))
  } else if (watch$weighed) {
    limits <- memory_bounds()
    add_facts(watch$recorded,
              list(limits = exact_numbers(limits), limit_kinds = names(limits)))
    do.call(profile_begin, c(memory_settings(), list(path = watch$recorded)))
  } else if (watch$profiled) {
    profile_begin(watch$sampled, native = nzchar(watch$native),
                  threads = if (watch$threads == "main") "main" else "all",
                  path = watch$recorded)
  }
  watch$sampling_began <- proc.time()[[3L]]
  if (watch$profiled) {
    plan <- .Call(C_set_plan, profiling$session$set)
    add_facts(watch$recorded, list(sampled = profiling$session$event,
                                   sampled_events = plan$event,
                                   sampled_sources = plan$source))
  }
  checked(.Call(C_set_start, watch$set), .Call(C_set_plan, watch$set)$event)
  if (isTRUE(watch$lends)) .Call(C_regions_use, watch$set)
  watch$began <- script_clocks(watch)
  watch$usage$starved <- starved_seconds()
  watch$first <- .Call(C_set_read, watch$set)
  record_step(watch, list(reading = watch$first))
}

cpu_clock_plan <- function() {
  remember("CPU clock", new_plan(
    new_table(event = "perf::TASK-CLOCK", source = "os", reason = NA),
    new_scope("all")
  ))
}
