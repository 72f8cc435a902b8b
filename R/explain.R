#' Why is this slow, and on which line?
#'
#' Evaluates `expr` once, at its usual speed, and tells where the time and the
#' memory went: by cause, by line, and as findings with what to try. It needs no
#' counters and no permissions. Where the CPU's counters work, they add evidence
#' on caches and branches.
#'
#' @section Causes:
#' Each second of R's thread has one cause, so the causes sum to the elapsed
#' time. The work of other threads and of child processes is shown beside them.
#'
#' | cause | R's thread was |
#' |---|---|
#' | `interpreter` | evaluating R code: byte code, calls, look-ups, dispatch |
#' | `builtin` | inside one of R's own vectorised functions, such as `sort()` |
#' | `copy` | duplicating or enlarging an object |
#' | `memory` | allocating, collecting garbage, or taking page faults |
#' | `blas` | in BLAS or LAPACK |
#' | `compiled` | in C, C++ or Fortran of a package, or of your own |
#' | `waiting` | asleep: for I/O, a child, another thread or a timer |
#' | `starved` | ready to run, with no CPU for it |
#' | `unknown` | somewhere that the evidence does not tell |
#'
#' @section Findings:
#' A finding is a measured pattern that takes at least 15% of the time and 50
#' milliseconds. How the code is written never raises one. There are at most
#' three, and none for a run of less than 0.1 seconds.
#'
#' | code | the evidence |
#' |---|---|
#' | `scalar_loop` | the interpreter dominates a line in a loop or an apply |
#' | `recursion` | it dominates a function that calls itself |
#' | `call_overhead` | it dominates a library function that a loop calls |
#' | `growing_object` | a line allocates more each time that it runs |
#' | `shrinking_object` | it copies what is left of an object each time |
#' | `repeated_copy` | a line duplicates an object of one size again and again |
#' | `data_frame_in_loop` | data-frame methods are called many times |
#' | `garbage_collection` | the collector takes 30% of the time, and 0.25 s |
#' | `repeated_allocation` | getting new memory dominates a line in a loop |
#' | `reference_blas` | the time is in a BLAS that is not an optimised one |
#' | `compiled_hot_spot` | it is in native code whose source you have |
#' | `waiting`, `starved` | it is spent off the CPU |
#' | `cache_misses`, `branch_misses` | the CPU's counters show many of those |
#'
#' @section Lines:
#' Time inside a package is charged to the line of yours that called it. Where
#' no line is known, functions stand in.
#'
#' `Rscript` and `source()` drop the lines of code by default. So `expr` runs as
#' if all had been loaded with `options(keep.source = TRUE)`, as at the console.
#' Until it ends, that option is on, and your functions are replaced by copies
#' that know their lines. The lines are those of the running script and the
#' files that it sources, or else of the deparsed function, under a name such as
#' `<fit>`.
#'
#' Only code that looks at functions, such as a cache that hashes them, can tell
#' the difference. `keep.source = FALSE` leaves everything as it is. Methods of
#' S4, Reference and existing R6 objects cannot be replaced, and a note says so.
#'
#' A garbage collection is charged to the line whose vectors filled the heap,
#' and `c()` or `rbind()` of a growing object counts as `copy`.
#' Times and bytes by line come from samples, a few hundred in a second. The
#' total of bytes is exact: see `"bytes-allocated"` in [papi.events()]. To tell
#' the peak of memory, the kernel's record of it is reset, as by [papi.stat()].
#'
#' @inheritParams system.epc
#' @param ... Must be empty; the arguments after it need their full names.
#' @param keep.source Logical: give lines to code that was loaded without them?
#' @return A [papi_explanation]. If `expr` fails or is interrupted, the
#'   condition goes on as usual, and `papi.last.explanation()` returns what was
#'   learned until then.
#' @seealso [Explaining slow code][pbdPAPI-explaining] tells how to read and use
#'   the result. [papi.report()] writes it as a page, and [papi.compare()] shows
#'   what a change has gained. `rpapi explain script.R` explains a whole script:
#'   see [Regions and scripts][pbdPAPI-scripts]. [papi.profile()] shows the
#'   lines of compiled code, and [papi.roofline()] how much is left to gain.
#' @examples
#' squares <- function(n) {
#'   found <- NULL
#'   for (i in seq_len(n)) {
#'     found <- c(found, i^2)
#'   }
#'   found
#' }
#' x <- papi.explain(squares(20000))
#' x
#' x$findings[c("code", "line", "share")]
#'
#' try(papi.explain(stop(length(squares(5000)))))
#' papi.last.explanation()$seconds
#' @export
papi.explain <- function(expr, ..., gcFirst = FALSE, keep.source = TRUE) {
  check_no_dots(...)
  check_flag(gcFirst, "gcFirst")
  frame <- code_frame(expr)
  check_explainable()
  origin <- origin_of(quote(expr), frame)
  origin <- unquoted(origin) %||% origin
  lent <- if (check_flag(keep.source, "keep.source")) {
    lend_lines(origin, sys.call())
  }
  if (!is.null(lent)) on.exit(lent$restore())
  session <- new_profile_session("elapsed", causes = TRUE,
                                 plan = explanation_plan())
  if (gcFirst) collect_garbage()
  usage <- begin_usage()
  profile <- NULL
  on.exit(if (is.null(profile)) keep_unfinished(session, usage), add = TRUE)
  if (!is.null(lent$code)) {
    origin$code <- lent$code
    frame <- final_frame(origin)
  }
  profile <- run_profile(session, frame, FALSE, origin)
  usage <- usage_since(usage)
  if (!is.null(lent)) lent$restore()
  keep_explanation(profile, usage)
}

#' @rdname papi.explain
#' @export
papi.last.explanation <- function() {
  explaining$last %||% stop_papi(
    "state", "Nothing has been explained yet. Call papi.explain() first."
  )
}

explaining <- new.env(parent = emptyenv())

keep_explanation <- function(profile, usage) {
  peak_memory <- usage$peak_memory # before the analysis can raise it
  installed_in <- c(.libPaths(), R.home(), dirname(R.home()), "/usr", "/lib",
                    "/lib64")
  x <- new_explanation(profile, peak_memory, installed_in)
  explaining$last <- with_notes(x, c(kept_notes(x), lineless_note(x)))
  explaining$last
}

# Functions that take much time, have no lines, and are in no package.
lineless_note <- function(x) {
  costs <- table_rows(x$costs, !is.na(x$costs$callee) & !is.na(x$costs$line))
  seconds <- rowsum(costs$seconds, costs$callee)[, 1L]
  costly <- names(seconds)[seconds >= max(least_stake, 0.3 * x$seconds)]
  namespaces <- lapply(loadedNamespaces(), asNamespace)
  own <- Filter(function(name) {
    packaged <- vapply(namespaces, exists, NA, x = bare_name(name),
                       inherits = FALSE)
    !startsWith(name, ".") && !is_base_function(name) && !any(packaged)
  }, costly)
  if (length(own) && !getOption("keep.source")) {
    note("lineless_functions", functions = own)
  }
}

keep_unfinished <- function(session, usage) {
  if (!is.null(session$profile)) {
    keep_explanation(session$profile, usage_since(usage))
    # A message could be caught in place of the error that is on its way.
    if (interactive()) {
      cat("papi.last.explanation() has what was learned up to here.\n",
          file = stderr())
    }
  }
}

check_explainable <- function() {
  if (in_simulation()) {
    stop_papi("unavailable", "Cannot explain under simulation, where time has ",
              "no meaning. Call papi.explain() outside papi.simulate(), or ",
              "use papi.profile() inside it.")
  }
}

explanation_metrics <- c("ipc", "l3_mpki", "branch_mpki", "l1d_mpki")

# The bytes, and whatever this machine's counters can add.
explanation_plan <- function() {
  metrics <- if (is_available("PAPI_TOT_INS")) explanation_metrics
  metric_plan(as.character(metrics), new_scope(), "bytes-allocated")
}

# Explains all that runs from here to explain_end(). `amend` may correct the
# profile's lines before they are looked at.
explain_begin <- function(...) {
  check_explainable()
  explaining$usage <- begin_usage()
  profile_begin("elapsed", causes = TRUE, plan = explanation_plan(), ...)
}

explain_end <- function(amend = identity) {
  usage <- usage_since(explaining$usage)
  keep_explanation(amend(profile_end()), usage)
}
