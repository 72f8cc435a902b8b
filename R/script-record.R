# Reading the counters whenever R is back at the top level of a script.

# R calls a task callback after each statement that ends well. To assign beyond
# the end of a list would warn under options(check.bounds = TRUE).
record_steps <- function(watch) {
  steps <- list()
  n <- 0L
  watch$steps <- function() steps[seq_len(n)]
  watch$record <- function(reading, ...) {
    if (n == length(steps)) length(steps) <<- 2L * n + 64L
    n <<- n + 1L
    steps[[n]] <<- list(reading = reading,
                        resumes = !is.null(getOption("error")), ...)
    if (watch$pid == Sys.getpid()) record_step(watch, steps[[n]])
    if (watch$profiled) profile_statement(n + 1L)
    watch$failing <- NULL
    watch$had_workers <- isTRUE(watch$had_workers) || has_workers()
  }
  watch$prolong <- function() {
    steps[[n]]$reading <<- .Call(C_set_read, watch$set)
  }
  addTaskCallback(function(code, ...) statement_ended(watch, code),
                  name = "pbdPAPI")
  # No callback follows a failure, although options(error = ) lets R go on.
  failing <- function(condition) {
    .Call(C_profile_note_error)
    .Call(C_script_release) # it may have failed for want of memory
    hear_failure(watch, inherits(condition, "error"))
  }
  globalCallingHandlers(error = failing, interrupt = failing)
  listen_for_quit(watch)
}

statement_ended <- function(watch, code) {
  reading <- .Call(C_set_read, watch$set)
  watch$record(reading, code = code)
  watch$status <- NULL
  .Call(C_script_reserve)
  TRUE
}

# A condition may be signalled and then ignored. The statement has failed only
# once its outermost call is left without a value.
hear_failure <- function(watch, is_error) {
  if (watch$pid != Sys.getpid()) {
    return()
  }
  if (is.null(getOption("error"))) watch$status <- 1L
  failed <- function() {
    reading <- .Call(C_set_read, watch$set)
    watch$record(reading, failed = TRUE)
  }
  outermost <- sys.frame(1L)
  if (sys.nframe() == 2L || identical(sys.function(1L), .handleSimpleError)) {
    failed() # it has no calls
    if (is_error) include_error_option(watch)
  } else if (!identical(watch$failing, outermost)) {
    watch$failing <- outermost
    leaving <- function(value) if (identical(value, watch)) failed()
    code <- as.call(list(leaving, as.call(list(returnValue, watch))))
    do.call(on.exit, list(code, add = TRUE), envir = outermost)
  }
}

# R is about to run options(error = ), whose work belongs to the statement that
# failed. That code finds the option as the script set it.
include_error_option <- function(watch) {
  option <- getOption("error")
  if (!is.null(option)) {
    restore <- function() options(error = option)
    # R does not protect the option while it runs it.
    watch$error_option <- as.expression(c(
      as.call(list(restore)), option, as.call(list(watch$prolong))
    ))
    options(error = watch$error_option)
  }
}

# R does not tell a finalizer the exit status. The Autoloads environment comes
# before base on every search path, so quit() can be heard from there.
listen_for_quit <- function(watch) {
  heard <- function(save = "default", status = 0, runLast = TRUE) {
    watch$status <- suppressWarnings(as.integer(status))[1L] %% 256L
    watch$quit_call <- sys.call(1L)
    quit(save, status, runLast)
  }
  list2env(list(quit = heard, q = heard), .AutoloadEnv)
}

# The steps for place_steps(), of which the last ends at the `last` reading.
recorded_steps <- function(watch, last) {
  steps <- watch$steps()
  n <- length(steps)
  if (n > 0L && ended_by_failure(watch, steps[[n]])) {
    steps[[n]]$reading <- last
    return(steps)
  }
  # R may halt before it leaves the calls of a statement that failed.
  failed <- is.null(watch$quit_call) && identical(watch$status, 1L)
  exhausted <- is.null(watch$quit_call) && length(watch$lines) > 0L &&
    length(readLines(stdin(), 1L, warn = FALSE)) == 0L
  c(steps, list(list(
    reading = last, resumes = FALSE, failed = if (failed) TRUE,
    ending = if (!failed) TRUE, call = watch$quit_call, exhausted = exhausted
  )))
}

# The function of options(error = ) may be what quits.
ended_by_failure <- function(watch, step) {
  called <- all.names(watch$quit_call)[1L]
  by_handler <- is.function(watch$quit_call[[1L]]) ||
    called %in% all.names(as.expression(getOption("error")))
  isTRUE(step$failed) && (!step$resumes || by_handler)
}

script_clocks <- function(watch) {
  cpu <- .Call(C_set_read, watch$clock)
  c(real = as.double(Sys.time()),
    cpu = if (is.double(cpu)) cpu[[1L]] / 1e9 else NA, gc = gc_seconds())
}
