# Inside the R that runs a script. R itself reads and evaluates the script; a
# task callback reads the counters after each statement, and a finalizer
# reports however R ends.

setting_names <- c("command", "script", "events", "sampled", "source", "output",
                   "result", "simulate", "package", "user_profile", "parent",
                   "repeats", "fail_above")
setting_variables <- vapply(setting_names, function(name) {
  paste0("RPAPI_", chartr("a-z", "A-Z", name))
}, "")

# What the launcher asks for, as strings. They are taken out of the environment,
# so that an R which the script starts is an ordinary one.
take_settings <- function() {
  settings <- lapply(setting_variables, Sys.getenv)
  Sys.unsetenv(setting_variables)
  for (name in c("events", "sampled", "source")) {
    items <- split_event_list(settings[[name]])
    settings[name] <- list(if (length(items)) items)
  }
  settings
}

# A script may unload the namespace while it is watched. The C library must then
# stay, and the functions be loaded now: later they would get a new namespace.
survives_unloading <- function() {
  watched <- !is.null(.AutoloadEnv$.pbdPAPI_watch)
  if (watched) eapply(topenv(), force, all.names = TRUE)
  watched
}

# Stands in for the user's profile: see inst/rpapi/startup.R.
watch_script <- function() {
  settings <- take_settings()
  if (nzchar(settings$parent)) .Call(C_script_end_with, settings$parent)
  finish_startup(settings$user_profile)
  watch <- tryCatch(prepare_watch(settings), error = function(error) {
    if (!is.null(error$problem)) {
      error$message <- paste(c(error$problem, simulation_advice(error$events)),
                             collapse = "\n")
    }
    if (!nzchar(settings$result)) cli_refuse(error)
    saveRDS(error, settings$result)
    quit("no", 2L, FALSE)
  })
  assign(".pbdPAPI_watch", watch, .AutoloadEnv)
  record_steps(watch)
  if (watch$driven) removeTaskCallback("pbdPAPI") else begin_watch(watch)
  invisible()
}

# What R does between its user profile and the script, so as not to count it.
finish_startup <- function(profile) {
  if (profile == "(unset)") {
    Sys.unsetenv("R_PROFILE_USER")
    profile <- c(".Rprofile", "~/.Rprofile")
  } else {
    Sys.setenv(R_PROFILE_USER = profile)
  }
  profile <- profile[file.access(profile, 4L) == 0L & !dir.exists(profile)]
  if (length(profile)) source(profile[1L], print.eval = TRUE)
  # The user's .First() must come before the default packages.
  if (!exists(".First", globalenv(), mode = "function", inherits = FALSE)) {
    baseenv()$.First.sys()
  }
  if (Sys.getenv("R_ENABLE_JIT") != "0") loadNamespace("compiler")
}

prepare_watch <- function(settings) {
  watch <- list2env(settings, parent = emptyenv())
  watch$pid <- Sys.getpid()
  watch$place <- job_place()
  watch$profiled <- settings$command == "profile"
  if (watch$profiled && !nzchar(settings$result)) {
    watch$sampled <- settings$events # the -e of rpapi profile
    watch$events <- NULL
  }
  watch$lines <- script_lines(settings$script)
  watch$driven <- needs_driver(watch$lines, watch$profiled)
  if (!is.null(settings$source)) options(pbdPAPI.source = settings$source)
  if (watch$profiled) {
    if (length(watch$lines) == 0L) {
      stop_papi("file", "Cannot profile ", quoted(settings$script), ": it is ",
                "empty, or a pipe. Give a file with R code.")
    }
    watch$sampled <- check_profile_event(
      watch$sampled %||% default_profile_event()
    )
    strict_plan(watch$sampled, new_scope())
    if (in_simulation()) watch$events <- watch$events %||% watch$sampled
  }
  watch$set <- new_eventset(script_plan(watch))
  watch$target <- output_target(settings$output, watch$place)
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

# R's own reader refuses a byte-order mark, and keeps no line numbers. It is
# then given inst/rpapi/driver.R instead. exec/rpapi follows the same rule.
needs_driver <- function(lines, profiled) profiled || attr(lines, "bom")

mentions <- function(lines, pattern) {
  any(grepl(paste0("^[^#]*", pattern), lines, perl = TRUE, useBytes = TRUE))
}

chooses_region_events <- function(lines) {
  mentions(lines, "(pbdPAPI[.]events|PAPI_EVENTS)")
}

measures_itself <- function(lines) {
  verbs <- paste0("\\Q", c(measuring_verbs, probing_verbs), "\\E",
                  collapse = "|")
  chooses_region_events(lines) ||
    mentions(lines, paste0("\\b(", verbs, ")\\s*\\("))
}

# Counters that follow all threads cannot be shared with other measurements. So
# the script's regions borrow them, and a script that needs more gets them all.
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
  plan
}

begin_watch <- function(watch) {
  reg.finalizer(watch, end_watch, onexit = TRUE)
  if (watch$profiled) profile_begin(watch$sampled)
  watch$clock <- start_cpu_clock()
  watch$usage <- begin_usage()
  script_clocks(watch)
  checked(.Call(C_set_start, watch$set), .Call(C_set_plan, watch$set)$event)
  if (isTRUE(watch$lends)) .Call(C_regions_use, watch$set)
  watch$began <- script_clocks(watch)
  watch$first <- .Call(C_set_read, watch$set)
}

# Finer than proc.time(), and it sees children that are still running.
start_cpu_clock <- function() {
  if (!in_simulation()) {
    event <- new_table(event = "perf::TASK-CLOCK", source = "os", reason = NA)
    papi.start(new_eventset(new_plan(event, new_scope("all"))))
  }
}

script_clocks <- function(watch) {
  cpu <- .Call(C_set_read, watch$clock)
  c(real = as.double(Sys.time()),
    cpu = if (is.double(cpu)) cpu[[1L]] / 1e9 else NA, gc = gc_seconds())
}

parse_script <- function(watch) {
  lines <- as.vector(watch$lines)
  parse(text = lines, keep.source = TRUE,
        srcfile = srcfilecopy(watch$script, lines, isFile = TRUE))
}

# See needs_driver().
drive_script <- function() {
  watch <- .AutoloadEnv$.pbdPAPI_watch
  watch$statements <- tryCatch(parse_script(watch), error = identity)
  begin_watch(watch)
  if (inherits(watch$statements, "error")) {
    stop(conditionMessage(watch$statements), call. = FALSE)
  }
  places <- attr(watch$statements, "srcref")
  for (at in seq_along(places)) {
    run_statement(watch$statements[at], places[[at]])
    reading <- .Call(C_set_read, watch$set)
    watch$record(reading, code = watch$statements[[at]])
  }
}

# As a promise, the statement sees no frames: sys.nframe() is 0.
run_statement <- function(statement, place) {
  code <- structure(as.call(c(as.name("{"), as.list(statement))),
                    srcref = list(place, place),
                    srcfile = attr(place, "srcfile"))
  do.call(delayedAssign, list("statement", code, globalenv(), environment()))
  outcome <- withVisible(at_top_level(statement))
  if (outcome$visible) {
    shown <- list2env(list(x = outcome$value), parent = globalenv())
    eval(if (isS4(shown$x)) quote(methods::show(x)) else quote(base::print(x)),
         shown)
  }
}

at_top_level <- function(statement) statement
