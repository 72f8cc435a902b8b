# The window: an expression between two readings of the counters.
#
# A bare symbol on a line forces that argument: each call of a closure such as
# force() would add a twentieth to the cost of a measurement.

burn_in_runs <- 4L
empty_frame <- new.env(hash = FALSE, parent = emptyenv())

# Nothing else may stand between these calls: it would be counted. So the
# routine is looked up, `frame` forced and `failure` made before they start.
measured_code <- function(set, frame) {
  C_window_close <- C_window_close # nolint: object_name_linter.
  frame
  failure <- NULL
  failure <- .Call(C_window_open, set)
  if (is.null(failure)) { # a `!` here would allocate
    frame$expr
    .Call(C_window_close, set)
  } else {
    failure
  }
}

# Counts the code of `frame` (see window-code.R) with a stopped set. Gives a
# "run": a list of `counts`, `real_time`, `proc_time`, `notes` and `threads`.
measure <- function(set, frame, gcFirst, burnin) {
  set
  frame
  if (!.Call(C_window_flags_are_plain, gcFirst, burnin)) {
    gcFirst <- check_flag(gcFirst, "gcFirst")
    burnin <- check_flag(burnin, "burnin")
  }
  if (gcFirst) collect_garbage()
  burns <- if (burnin) burn_in_runs else 0L
  on.exit(.Call(C_window_release, set, frame))
  # NULL until the last window gives the run, unless one gives a failure.
  run <- .Call(C_window_claim, set, frame, burns)
  while (burns > 0L && is.null(run)) {
    delayedAssign("expr", NULL, empty_frame, empty_frame)
    run <- measured_code(set, empty_frame)
    burns <- burns - 1L
  }
  # To a measurement with neither, a handler would add up to a sixth.
  if (is.null(run) && (gcFirst || burnin)) {
    run <- withCallingHandlers(measured_code(set, frame), condition = own_call)
  }
  if (is.null(run)) run <- measured_code(set, frame)
  if (is.object(run)) stop_failure(run, .Call(C_set_plan, set)$event)
  on.exit()
  if (.Call(C_window_run_is_plain, run, frame$expr)) {
    run
  } else {
    review_run(set, frame, burnin, run)
  }
}

review_run <- function(set, frame, burnin, run) {
  if (!is.null(run$trouble)) run <- explain_trouble(run)
  run <- with_workers_noted(run)
  if (is.function(frame$expr)) {
    note_uncalled(frame, run)
  } else if (is.language(frame$expr)) {
    with_own_call(measure_quoted(set, frame, burnin, run))
  } else {
    run
  }
}

# `spent` has the times in which R may have waited for a cluster.
with_workers_noted <- function(run, spent = run) {
  missed <- workers_note(spent)
  if (length(missed)) {
    run$counts <- limit_noted(run$counts, missed)
    run$notes <- c(run$notes, missed)
  }
  run
}

with_own_call <- function(code) withCallingHandlers(code, condition = own_call)

# R names the innermost running function in what code signals by itself. If that
# is one of ours, the error or warning gets the call that the user wrote.
own_call <- function(condition) {
  call <- if (is.list(condition)) .subset2(condition, "call")
  # A loop may signal millions, so most leave at once.
  if (!is.call(call) || !is.name(call[[1L]]) ||
        !as.character(call[[1L]]) %in% names(evaluating_calls)) {
    return()
  }
  attr(call, "srcref") <- NULL
  if (!identical(call, evaluating_calls[[as.character(call[[1L]])]])) {
    return()
  }
  verbs <- mget(getNamespaceExports(topenv()), topenv())
  functions <- lapply(seq_len(sys.nframe()), sys.function)
  at <- Position(function(f) any(vapply(verbs, identical, NA, f)), functions,
                 right = TRUE)
  with_options(plain_options, {
    condition["call"] <- list(if (!is.na(at)) sys.call(at))
  })
  if (inherits(condition, "error")) stop(condition)
  if (inherits(condition, "warning")) {
    warning(condition)
    tryInvokeRestart("muffleWarning")
  }
}

evaluating_calls <- alist(
  measured_code = measured_code(set, frame),
  run_turns = run_turns(set, turns, from, to, ask),
  forced = forced(frame), eval = eval(each$code, shared)
)

forced <- function(frame) frame$expr

# The value of a frame's code, outside any window.
frame_value <- function(frame) with_own_call(forced(frame))

# A simulation's worker tidies its heap before it forks. Until the next
# collection all garbage is young, and is found in a fraction of the time.
heap <- new.env()

tidy_heap <- function() {
  gc.time(TRUE)
  gc(FALSE)
  heap$tidied_at <- gc.time()
}

collect_garbage <- function() {
  is_tidy <- !is.null(heap$tidied_at) && identical(heap$tidied_at, gc.time())
  gc(FALSE, full = !is_tidy)
  .Call(C_window_settle)
}

# Only the value tells a variable that holds code from one that holds data.
measure_quoted <- function(set, frame, burnin, run) {
  quoted <- if (is.null(frame$.final)) unquoted(origin_of(quote(expr), frame))
  if (!is.null(quoted)) {
    return(measure(set, final_frame(quoted), FALSE, burnin))
  }
  if (!is.object(frame$expr)) {
    run$notes <- c(run$notes, note("returned_code"))
  }
  run
}

note_uncalled <- function(frame, run) {
  code <- if (is.null(frame$.final)) origin_of(quote(expr), frame)$code
  if (is.symbol(code) || calls(code, "function")) {
    run$notes <- c(run$notes, note("uncalled"))
  }
  run
}

# The CPU time of R's collector so far. R charges it with what all threads use
# meanwhile, which its elapsed time bounds.
gc_seconds <- function() {
  spent <- gc.time()
  min(spent[1L] + spent[2L], spent[3L])
}

# The same, with the run's `gc_time` too.
measure_with_gc_time <- function(set, frame, gcFirst, burnin) {
  check_flag(burnin, "burnin")
  if (check_flag(gcFirst, "gcFirst")) collect_garbage()
  usage <- begin_usage()
  .Call(C_window_starved, set)
  own_before <- sum(proc.time()[1:2])
  gc_before <- gc_seconds()
  run <- with_own_call(measure(set, frame, FALSE, burnin))
  run$gc_time <- gc_seconds() - gc_before
  run$children_time <- run$proc_time - (sum(proc.time()[1:2]) - own_before)
  run$usage <- usage_since(usage)
  run$usage$starved_time <- .Call(C_window_starved, set)
  run
}

run_turns <- function(set, turns, from, to, ask) {
  .Call(C_window_repeat, set, turns, from, to, ask)
}
