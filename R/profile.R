#' Find the calls, lines and functions that cause an event
#'
#' Evaluates `expr` once and samples R's call stack every `period` events. Each
#' sample is weighted by how far the counter has advanced since the one before,
#' so the results are in events, not in samples. It is charged to the innermost
#' running call in your code, whether or not that was loaded with its source.
#'
#' [Profiles and traces][pbdPAPI-profiling] tells how samples are taken and
#' placed, how to read native frames, and all the limits.
#'
#' @section Native code:
#' With `native = TRUE`, the frames of C, C++ and Fortran code stand among R's,
#' each with its library and, if that was compiled with `-g`, its file and line.
#' R's evaluator is left out. This needs libdw, and x86-64 or arm64.
#'
#' @section Elapsed time:
#' The event `"elapsed"` also counts the time in which R sleeps or waits for a
#' file, a connection or a child. No wait is interrupted.
#'
#' @section Limits:
#' One profile runs at a time. Commands that are not R are not sampled, and
#' context switches and migrations cannot be profiled.
#'
#' @inheritParams system.epc
#' @param event String: the [name of an event][papi.events], or `"elapsed"`.
#'   The default is cycles where they can be counted, and else CPU time.
#' @param events Another name for `event`.
#' @param period Whole number: the events (for CPU time, nanoseconds) between
#'   samples. By default it starts short and doubles while sampling is
#'   costly. One that would swamp R is raised, with a message.
#' @param ... Not used: later arguments need their full names.
#' @param native Flag: show the frames of compiled code too?
#' @param threads `"all"` samples other threads too, such as those of OpenMP or
#'   a BLAS, under the R call that was running, and the R processes that work
#'   for this one. `"main"` samples only R's own thread.
#' @param cluster A cluster, as from [parallel::makeCluster()], or
#'   `future::plan()`: its workers sample themselves, so they need this package.
#'   Give it if a note asks for it: see [Many processes][pbdPAPI-parallel].
#' @param keep.source Flag: may source files be read? If not, code has the text
#'   that R keeps with it, or else the text that R prints.
#' @param source String: the code that the result holds. `"costly"` is the lines
#'   that cost something, with the first lines of their functions and loops.
#'   `"all"` is the whole of their files.
#' @return A [papi_profile]. If `expr` fails or is interrupted, the condition
#'   goes on as usual, and `papi.last.profile()` returns what was sampled until
#'   then.
#' @seealso [papi.explain()] for the causes of a line's time, [papi.report()]
#'   for a web page, and [papi.trace()] for counts over time.
#' @examples
#' large <- function() numeric(3e7)
#' small <- function() numeric(1e7)
#'
#' p <- papi.profile(c(length(large()), length(small())), "page-faults")
#' p
#' summary(p, by = "call")
#' plot(p)
#'
#' summary(papi.profile(c(Sys.sleep(0.2), length(large())), "elapsed"))
#'
#' try(papi.profile(stop(length(large())), "page-faults"))
#' papi.last.profile()
#' @export
papi.profile <- function(expr, event = NULL, period = NULL, ...,
                         native = FALSE, threads = "all", gcFirst = TRUE,
                         events = NULL, keep.source = TRUE, source = "costly",
                         cluster = NULL) {
  check_no_dots(...)
  event <- either_argument(event, events, "event", "events")
  check_flag(gcFirst, "gcFirst")
  frame <- code_frame(expr)
  origin <- code_origin(frame, keep.source, source)
  session <- leniently(new_profile_session(event, period, native, threads,
                                           cluster = cluster))
  profile <- run_profile(session, frame, gcFirst, origin)$profile
  raised <- notes_with(kept_notes(profile), "period_raised")
  if (length(raised)) inform_papi(note_texts(raised))
  profile
}

#' @rdname papi.profile
#' @export
papi.last.profile <- function() {
  profiling$last %||% stop_papi(
    "state", "Nothing has been profiled yet. Call papi.profile() first."
  )
}

# What place_sites() needs to know of the code in a verb's `frame`.
code_origin <- function(frame, keep.source = TRUE, source = "costly") {
  c(origin_of(quote(expr), frame)[c("code", "env")],
    list(read = check_flag(keep.source, "keep.source"),
         source = check_source(source), statement = sys.call(1L)))
}

# Gives what profile_from_recording() does. After an error or an interrupt,
# `session$result` has the same of what was sampled.
run_profile <- function(session, frame, gcFirst, origin = code_origin(frame)) {
  session$origin <- origin
  run <- NULL
  undo_on_exit(quote(release_session(session)))
  on.exit(add = TRUE, after = FALSE, if (is.null(run)) {
    abandon_profile(session)
  } else if (is.null(session$result) && is.null(session$error)) {
    # The code had ended when the interrupt came.
    finish_run(session, frame, run)
  })
  if (gcFirst) collect_garbage()
  start_sampling(session, environment())
  run <- with_own_call(measure(session$set, frame, FALSE, FALSE))
  finish_run(session, frame, run)
}

finish_run <- function(session, frame, run) {
  # The code was quoted, or is in a variable.
  if (is.language(frame$expr)) {
    session$origin$code <- as_one_call(frame$expr)
  }
  withCallingHandlers(finish_profile(session, run),
                      error = error_keeper(session))
}

# A handler made in finish_run() would hold on to the value of the code.
error_keeper <- function(session) {
  force(session)
  function(error) session$error <- error
}

abandon_profile <- function(session) {
  if (!isTRUE(session$started) || session$pid != Sys.getpid()) {
    return()
  }
  require_still_open(session$set)
  if (isTRUE(session$asking)) {
    session$is_last_try <- TRUE
    cat("Waiting for the workers' tasks to end. Interrupt to leave them.\n",
        file = stderr())
  }
  stop_sampling(session)
  session$is_lost <- !can_still_sort()
  if (session$is_lost) {
    profiling$last <- NULL
    return(cat("There is no profile, as R's sort() is broken now. Restart R.\n",
               file = stderr()))
  }
  run <- stopped_run(session$set, .Call(C_watched_counts, session$set))
  run$notes <- c(note("unfinished"), run$notes)
  finish_profile(session, run, complete = FALSE)
  # A message could be caught in place of the error that is on its way.
  if (interactive() && !session$causes && is.null(session$build)) {
    cat("papi.last.profile() has the profile up to here.\n", file = stderr())
  }
}

# Profiles all that runs from here to profile_end(), which may be called from
# any frame, or from a finalizer as R quits. The arguments are those of
# new_profile_session(), and the `path` of the recording.
profile_begin <- function(..., path = NULL) {
  session <- new_profile_session(...)
  session$settings$path <- path
  session$settings$hears_end <- !is.null(path) && !in_simulation()
  undo_on_exit(quote(if (!isTRUE(session$counting)) release_session(session)))
  start_sampling(session, globalenv())
  profiling$session <- session
  profile_statement(1L)
  session$counting <-
    is.null(checked(.Call(C_set_start, session$set), session$event))
  invisible()
}

# Equal statements of a script are told apart by their numbers.
profile_statement <- function(number) .Call(C_profile_statement, number)

# Ends the counting, so that what leads up to profile_end() is not counted.
profile_halt <- function() {
  session <- profiling$session
  session$reading <- session$reading %||% .Call(C_set_stop, session$set)
}

# `script` is for place_sites(). It is evaluated once sampling has ended.
profile_end <- function(script = NULL, source = "costly") {
  session <- profiling$session
  value <- profile_halt()
  if (is_failure(value)) {
    stop_papi("state", "No profile was begun in this process.")
  }
  undo_on_exit(quote(release_session(session)))
  profiling$session <- NULL
  stop_sampling(session)
  session$origin <- list(script = script, read = TRUE, source = source)
  finish_profile(session, stopped_run(session$set, value))
}

finish_profile <- function(session, run, complete = TRUE) {
  stop_sampling(session)
  if (session$pid != Sys.getpid()) {
    stop_papi("state", "This is a forked child. The profile is its parent's.")
  }
  session$origin$folders <- unique(c(session$folder, getwd()))
  result <- leniently(if (is.null(session$rprof)) {
    build <- session$build %||% profile_from_recording
    build(take_recording(session), session, run, complete)
  } else {
    profile_from_rprof(session, run, complete)
  })
  profiling$last <- result$profile
  session$result <- c(result, list(run = run, peak_memory = session$peak))
  session$result
}
