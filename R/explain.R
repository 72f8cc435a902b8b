#' Why is this slow, and in which call?
#'
#' Evaluates `expr` once, at its usual speed, and tells where the time and the
#' memory went: by cause, by call, and as findings with what to try. It needs no
#' counters and no permissions. Where the CPU's counters work, they add evidence
#' on caches and branches.
#'
#' @section Causes:
#' Each second of R's thread has one cause, so the causes sum to the elapsed
#' time. Its wait for other threads or for [workers][pbdPAPI-parallel] is shared
#' out over their calls and causes.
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
#' A finding rests on measurements of a call: its share of the time, what
#' repeats it and how often, and what it works on. Its function then picks the
#' remedy. Where the evidence is thin there is none.
#'
#' It takes 0.1 seconds, and at 95% confidence 15% of the time; a faster way to
#' do one call, or a plain summary of groups, needs 0.25 seconds and 30%, and a
#' loop in which each step needs the last, 2 seconds and 50%. The calls of one
#' loop make one finding. There are at most three about the code, and then
#' perhaps `starved`, which is about the machine and has no line.
#' [Workers][pbdPAPI-parallel] have findings of their own.
#'
#' @eval source("tools/lib/remedy-list.R")$value
#'
#' @section Calls and lines:
#' Time belongs to the innermost running call that is written in your code. In
#' `d |> mutate(band = case_when(...))` that is `case_when(...)` while it runs,
#' and `mutate(...)` for the rest of its work. A lazy argument, an earlier stage
#' of a pipe and a callback are each charged to themselves. A line has the cost
#' of the calls that begin on it. Where no call is known, functions stand in.
#'
#' The code is not changed, and needs no kept source. Code that is in no file
#' goes by a name such as `<fit>`, and has the lines that R prints.
#'
#' A garbage collection is charged to the call whose vectors filled the heap,
#' and `c()` or `rbind()` of a growing object counts as `copy`.
#' Times and bytes by line come from samples, at first 250 in a second. The
#' total of bytes is exact: see `"bytes-allocated"` in [papi.events()].
#'
#' @inheritParams papi.profile
#' @param ... Must be empty; the arguments after it need their full names.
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
papi.explain <- function(expr, ..., gcFirst = FALSE, keep.source = TRUE,
                         source = "costly", cluster = NULL) {
  check_no_dots(...)
  check_flag(gcFirst, "gcFirst")
  frame <- code_frame(expr)
  origin <- code_origin(frame, keep.source, source)
  settings <- explanation_settings()
  if (gcFirst) collect_garbage()
  session <- leniently(do.call(new_profile_session,
                               c(settings, list(cluster = cluster))))
  x <- NULL
  on.exit(if (is.null(x) && is.null(session$error)) {
    if (isTRUE(session$is_lost)) explaining$last <- NULL
    keep_unfinished(session$result)
  })
  sampled <- run_profile(session, frame, FALSE, origin)
  x <- withCallingHandlers(keep_explanation(sampled),
                           error = error_keeper(session))
  x
}

#' @rdname papi.explain
#' @export
papi.last.explanation <- function() {
  explaining$last %||% stop_papi(
    "state", "Nothing has been explained yet. Call papi.explain() first."
  )
}

explaining <- new.env(parent = emptyenv())

# `sampled` is from run_profile().
keep_explanation <- function(sampled) {
  sampled$own_libraries <- own_libraries()
  sampled$familiar <- familiar_names(sampled$frames)
  if (!is.null(sampled$job) && !isTRUE(sampled$is_unfinished)) {
    sampled$job$largest <-
      function(call) named_sizes(sampled$profile$calls$text[call])
  }
  explaining$last <- leniently(with_memory_note(new_explanation(sampled)))
  explaining$last
}

# Memory is the trouble if it is short, or if getting much of it takes the time.
with_memory_note <- function(x) {
  limit <- min(memory_bounds())
  getting <- sum(x$costs$seconds[x$costs$cause %in% "memory"]) / x$seconds
  if (isTRUE(x$peak_memory > limit / 2 ||
               (x$peak_memory > 1e9 && getting > 0.3))) {
    with_notes(x, c(kept_notes(x), note("memory_pressure", peak = x$peak_memory,
                                        limit = limit)))
  } else {
    x
  }
}

# The bytes of this R's variables that the `code` names, or else of all, the
# largest first.
named_sizes <- function(code) {
  records <- .Call(C_reader_variables)
  variables <- if (!is.null(records)) read_records(records)$variables
  sizes <- c(structure(variables$bytes, names = variables$name)[
    is.na(variables$package)
  ], double())
  named <- names(sizes) %in% unlist(strsplit(code, "[^[:alnum:]._]+"))
  sort(sizes[named | !any(named)], decreasing = TRUE)
}

# The compiled code that was loaded into R, and is in no installed package.
own_libraries <- function() {
  paths <- vapply(getLoadedDLLs(), `[[`, "", "path", USE.NAMES = FALSE)
  home <- sub("/libs/([^/]+/)?[^/]+$", "", paths)
  paths <- paths[!file.exists(file.path(home, "Meta", "package.rds"))]
  normalizePath(paths[file.exists(paths)])
}

# The functions among `frames` that the user could call by their names.
familiar_names <- function(frames) {
  kinds <- distinct_frames(frames)$kinds
  is_familiar <- is.na(kinds$package)
  attached <- match(paste0("package:", kinds$package), search())
  rows <- which(!is.na(attached) & !is.na(kinds$name) & nzchar(kinds$name))
  for (at in rows[!duplicated(group_rows(list(kinds$name, attached))[rows])]) {
    is_familiar[at] <- exists(kinds$name[at], attached[at], inherits = FALSE)
  }
  setdiff(kinds$name[is_familiar], NA)
}

keep_unfinished <- function(sampled) {
  if (!is.null(sampled)) {
    keep_explanation(sampled)
    # A message could be caught in place of the error that is on its way.
    if (interactive()) {
      cat("papi.last.explanation() has what was learned up to here.\n",
          file = stderr())
    }
  }
}

# The arguments of new_profile_session(). It counts the bytes, and whatever this
# machine's counters can add.
explanation_settings <- function() {
  if (in_simulation()) {
    stop_papi("unavailable", "Cannot explain under simulation, where time has ",
              "no meaning. Call papi.explain() outside papi.simulate(), or ",
              "use papi.profile() inside it.")
  }
  scope <- new_scope("main")
  plan <- if (has_pmu() && is_available("PAPI_TOT_INS")) {
    metric_plan(explanation_metrics, scope, "bytes-allocated")
  } else {
    new_plan(resolve_events("bytes-allocated", scope), scope)
  }
  list("elapsed", causes = TRUE, plan = plan)
}
