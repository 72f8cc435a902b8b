#' What holds the memory, and why did the job die?
#'
#' Evaluates `expr` once, and tells what was in memory at its peak and at its
#' end: by the call that allocated it, and by the variable that holds it. It
#' needs no counters, no permissions and no special build of R.
#'
#' It collects garbage once before the code if `gcFirst` is true, and a little
#' at its first use in a session, but never while the code runs. Looking at the
#' variables forces no promise, runs no active binding or method, and expands no
#' ALTREP object. The result has names and sizes, and no values. A path may
#' name the one entry of a list or environment that is most of it, but only if
#' that name is in the code that is kept, or is made of R's own words, as
#' `terms` is. Variables always have their names.
#'
#' @section Variables:
#' An object counts once, for the first variable that leads to it: those of the
#' workspace, then of the running functions from the outermost, then of
#' packages. Some holders are no variables:
#'
#' | name | holds |
#' |---|---|
#' | `<temporary>` | what a running call has made and not yet assigned |
#' | `<value>`, `.Last.value` | the value of `expr`, or of the last statement |
#' | `<native>` | memory of compiled code that no external pointer leads to |
#' | `<preserved>` | R objects that compiled code keeps |
#' | `<options>`, `<symbols>` | options, and every name that R has ever met |
#'
#' @section Findings:
#' A finding concerns at least 20 MB, and a fifth of what is live at the peak.
#' There are at most three.
#'
#' | code | the evidence |
#' |---|---|
#' | `growing_memory` | one call adds to a variable steadily, up to the end |
#' | `captured_environment` | a formula or closure keeps what it never uses |
#' | `dead_variable` | a variable is there at the peak, after its last use |
#' | `large_intermediate` | a line needs 150 MB and 40% of the peak, briefly |
#'
#' @section When the code fails:
#' The error or interrupt goes on as usual, and `papi.last.memory()` has the
#' result as of that moment. If memory was refused, it is also printed to
#' standard error. A process that the kernel kills can say nothing, so run such
#' a job as `rpapi memory script.R`, which reports in its place.
#'
#' @inheritParams papi.profile
#' @param ... Must be empty; the arguments after it need their full names.
#' @param gcFirst Flag: collect garbage first? If not, what earlier code left
#'   counts as part of R itself.
#' @return A [papi_memory].
#' @seealso [Memory][pbdPAPI-memory] takes a job from killed to fitting, and has
#'   the limits. [papi.report()], [papi.save()] and [papi.compare()] take the
#'   result. [papi.attach()] gives the variables of an R that is running.
#' @examples
#' fit_one <- function(i) {
#'   scratch <- runif(1e6)
#'   d <- data.frame(x = scratch[1:20], y = scratch[21:40])
#'   lm(y ~ x, d)
#' }
#' x <- papi.memory(fits <- lapply(1:5, fit_one))
#' x
#' x$findings[c("code", "name", "bytes")]
#'
#' try(papi.memory(stop(length(numeric(1e7)))))
#' papi.last.memory()$peak_memory
#' @export
papi.memory <- function(expr, ..., gcFirst = TRUE, keep.source = TRUE,
                        source = "costly", cluster = NULL) {
  check_no_dots(...)
  check_flag(gcFirst, "gcFirst")
  frame <- code_frame(expr)
  origin <- code_origin(frame, keep.source, source)
  session <- leniently(do.call(new_profile_session,
                               c(memory_settings(), list(cluster = cluster))))
  sampled <- NULL
  on.exit({
    if (isTRUE(session$is_lost)) weighing$last <- NULL
    if (is.null(sampled)) tell_of_failure(session$result$memory)
    # Else R takes its value for shared, and copies that at its next change.
    rm("expr")
  })
  sampled <- withCallingHandlers(run_profile(session, frame, gcFirst, origin),
                                 error = note_failure, interrupt = note_failure)
  sampled$memory
}

#' @rdname papi.memory
#' @export
papi.last.memory <- function() {
  weighing$last %||% stop_papi(
    "state", "No memory has been measured yet. Call papi.memory() first."
  )
}

weighing <- new.env(parent = emptyenv())

# While the calls that failed still have their variables.
note_failure <- function(condition) .Call(C_profile_note_error)

# A message could be caught in place of the error that is on its way.
tell_of_failure <- function(x) {
  if (!is.null(x) && ended_by_refusal(x)) {
    writeLines(c("", utils::capture.output(print(x)), ""), stderr())
  } else if (!is.null(x) && interactive()) {
    cat("papi.last.memory() has what was held up to here.\n", file = stderr())
  }
}

# The arguments of new_profile_session(). To be `thorough` may take several
# times as long.
memory_settings <- function(thorough = FALSE) {
  if (in_simulation()) {
    stop_papi("unavailable",
              "The memory of simulated code is the simulator's. ",
              "Call papi.memory() outside papi.simulate().")
  }
  require_free_sampler()
  if (!leniently(stack_is_readable()) || !.Call(C_profile_knows_heap)) {
    stop_papi("unavailable", "The memory of this R cannot be read. That needs ",
              "Linux with glibc, and a version of R that this pbdPAPI knows.")
  }
  limits <- leniently(memory_bounds())
  clock <- new_table(event = "perf::TASK-CLOCK", source = "os", reason = NA)
  list("perf::TASK-CLOCK", plan = new_plan(clock, new_scope("main")),
       variant = list(
    settings = list(period = 4e6, interval_ns = 4e6, landmarks = NULL,
                    memory_limits = unname(c(min(limits[1:2]), limits[3L],
                                             thorough))),
    build = function(recording, session, run, complete) {
      x <- new_memory(recording, session$origin, limits,
                      if (complete && !isTRUE(session$failed)) "finished" else
                        "failed")
      weighing$last <- x
      list(memory = x, profile = x$profile)
    }
  ))
}

# The most `bytes` that `origin`'s code has alive beyond what there was at its
# start, in whole megabytes, and whether it `has_others` processes work for it.
# The first run loads and compiles what it needs.
added_peak <- function(origin) {
  undo_on_exit(call("assign", "last", profiling$last, profiling))
  settings <- memory_settings(TRUE)
  settings$variant$build <- function(recording, session, run, complete) {
    evidence <- census_evidence(recording, session$origin)
    alive <- rowSums(evidence$parts[, c("live", "native"), drop = FALSE])
    censuses <- evidence$censuses
    # A new vector counts whole, however little of it is resident as yet.
    recorded <- recording$memory$census
    unfilled <- recorded$coming[match(censuses$id, recorded$id)] -
      censuses$coming
    alive <- alive + unfilled * (censuses$is_native != 1)
    list(alive = alive[censuses$process == 1L],
         has_others = any(censuses$process != 1L) ||
           length(workers_note(run)) > 0L)
  }
  for (run in 1:2) {
    session <- leniently(do.call(new_profile_session, settings))
    set.seed(1L, "Mersenne-Twister", "Inversion", "Rejection")
    found <- run_profile(session, final_frame(origin), TRUE,
                         list(read = FALSE, source = "costly"))
  }
  list(bytes = 1e6 * ceiling(max(found$alive - found$alive[1L], 1) / 1e6),
       has_others = found$has_others)
}
