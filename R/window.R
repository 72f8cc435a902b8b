# The one place where the user's code runs between two counter readings.

burn_in_runs <- 4L

# Nothing else may stand between these calls: it would be counted. So the
# routine is looked up, `frame` forced and `failure` made before they start.
run_window <- function(set, frame) {
  C_window_close <- C_window_close # nolint: object_name_linter.
  frame
  failure <- NULL
  failure <- .Call(C_window_open, set)
  if (!is.null(failure)) {
    return(failure)
  }
  frame$expr
  .Call(C_window_close, set)
}

# Counts the code of `frame` (see code.R) with a stopped set. Gives a "run": a
# list of `counts`, `real_time`, `proc_time` and `notes`.
measure <- function(set, frame, gcFirst, burnin) {
  # Here and below, each call of a closure such as force() would add a
  # twentieth to the cost of a measurement.
  set
  if (!.Call(C_window_flags_are_plain, gcFirst, burnin)) {
    gcFirst <- check_flag(gcFirst, "gcFirst")
    burnin <- check_flag(burnin, "burnin")
  }
  burns <- if (burnin) burn_in_runs else 0L
  if (gcFirst) gc(FALSE)
  run <- count_frame(set, frame, burns)
  if (is.language(frame$expr)) {
    quoted <- unquoted(origin_of(quote(expr), frame))
    if (!is.null(quoted)) {
      run <- count_frame(set, promise_frame(quoted$code, quoted$env), burns)
    } else if (!is.object(frame$expr)) {
      run$notes <- c(run$notes, paste(
        "The code returned R code, which was not run. To measure that, put it",
        "in a variable first."
      ))
    }
  }
  run
}

count_frame <- function(set, frame, burns) {
  frame
  on.exit(.Call(C_window_release, set, frame))
  failure <- .Call(C_window_claim, set, frame, burns)
  while (burns > 0L && is.null(failure)) {
    delayedAssign("expr", NULL, assign.env = empty_frame)
    failure <- run_window(set, empty_frame)
    burns <- burns - 1L
  }
  if (is.null(failure)) failure <- run_window(set, frame)
  if (!is.null(failure)) stop_failure(failure, .Call(C_set_plan, set)$event)
  run <- .Call(C_window_result, set)
  if (is.null(run$trouble)) run else explain_trouble(run)
}

empty_frame <- new.env(hash = FALSE, parent = emptyenv())

# measure(), with the run's `threads` too where there is a breakdown.
measure_threads <- function(set, frame, gcFirst, burnin) {
  run <- measure(set, frame, gcFirst, burnin)
  if (.Call(C_set_plan, set)$all_threads) run$threads <- thread_counts(set)
  run
}
