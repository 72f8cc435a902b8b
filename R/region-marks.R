#' Count the phases of a program
#'
#' `papi.region()` counts `expr` under a name. `papi.region.begin()` and
#' `papi.region.end()` do the same for the statements between them.
#' [papi.regions()] gives the counts of all regions so far.
#'
#' Regions nest and recurse, up to 1,000 names and 100,000 calls deep. Memory
#' grows with the number of distinct regions, not of calls, unless `steps` is
#' on. No burn-in is subtracted, so each call adds a few microseconds to its own
#' counts and its parent's.
#'
#' * `papi.region()` ends however `expr` is left, and also ends any region that
#'   was begun inside it.
#' * An end that does not match the innermost open region is a
#'   `papi_error_state`, and changes nothing.
#' * A forked child starts with no regions, and does not disturb those of its
#'   parent. Return `papi.regions()` from the child to keep them.
#' * The workers of a socket cluster are not counted. If R waited in a region
#'   while they were connected, the note `workers_left_out` says so.
#' * If another measurement holds the counters, the code still runs, and its
#'   counts are `NA` with the reason.
#'
#' @section Options:
#' * `pbdPAPI.events`: the [events][papi.events] to count. Without it they come
#'   from the environment variable `PAPI_EVENTS`, or else are CPU time, page
#'   faults and, where they can be counted, instructions and cycles. Events that
#'   cannot be counted are skipped with a warning.
#' * `pbdPAPI.threads`: `"main"` (the default) or `"all"`, to count other
#'   threads and child processes too.
#' * `pbdPAPI.steps`: the default of `steps`.
#'
#' The first two are read at the first region, and again after
#' `papi.regions(reset = TRUE)` outside all regions.
#'
#' @param name String of at most 1,000 bytes.
#' @param expr The code to evaluate, once, in the caller's frame.
#' @param steps `TRUE` to keep this call's counts apart too, as one time step.
#'   `NULL` follows `options(pbdPAPI.steps)`, which is off by default.
#' @return `papi.region()` gives the value of `expr`; the others give `NULL`,
#'   invisibly.
#' @examples
#' papi.region.begin("setup")
#' x <- runif(1e6)
#' papi.region.end("setup")
#'
#' for (i in 1:3) {
#'   papi.region("step", {
#'     y <- papi.region("sort", sort(x))
#'     x <- rev(y)
#'   })
#' }
#' papi.regions(reset = TRUE)
#' @export
papi.region <- function(name, expr, steps = NULL) {
  if (missing(expr)) {
    stop_papi("argument", "`expr` is missing. Give the code to count, or mark ",
              "a phase with papi.region.begin() and papi.region.end().")
  }
  token <- NULL
  on.exit(if (.Call(C_region_leave, token)) look_for_workers())
  token <- .Call(C_region_enter, name, steps, TRUE)
  if (is.character(token)) token <- enter_otherwise(token, name, steps, TRUE)
  expr
}

#' @rdname papi.region
#' @export
papi.region.begin <- function(name, steps = NULL) {
  trouble <- .Call(C_region_enter, name, steps, FALSE)
  if (!is.null(trouble)) enter_otherwise(trouble, name, steps, FALSE)
}

#' @rdname papi.region
#' @export
papi.region.end <- function(name) {
  outcome <- .Call(C_region_end, name)
  if (is.character(outcome)) stop_region(outcome, name)
  if (outcome) look_for_workers()
}

# A cluster may be gone by the time of the report.
look_for_workers <- function() {
  invisible(.Call(C_regions_had_workers, has_workers()))
}

enter_otherwise <- function(trouble, name, steps, scoped) {
  if (trouble == "unprepared") {
    .Call(C_regions_use, region_counters())
  } else if (trouble == "changed") {
    .Call(C_regions_accept_option)
    warn_papi("The regions keep the events that they began with. Call ",
              "papi.regions(reset = TRUE) outside all regions to count those ",
              "of options(pbdPAPI.events).")
  } else {
    stop_region(trouble, name, steps)
  }
  token <- .Call(C_region_enter, name, steps, scoped)
  if (is.character(token)) stop_region(token, name, steps)
  invisible(token)
}

stop_region <- function(trouble, name, steps = NULL) {
  switch(trouble,
    name = stop_argument("name", "one string of 1 to 1,000 bytes", name),
    steps = stop_argument(
      if (is.null(steps)) "options(pbdPAPI.steps)" else "steps",
      "TRUE, FALSE or NULL", steps %||% getOption("pbdPAPI.steps")
    ),
    memory = stop_papi("unavailable", "There is no memory left for regions. ",
                       "Free theirs with papi.regions(reset = TRUE)."),
    depth = stop_papi(
      "state", "Cannot begin the region ", quoted(shorten(name)), ": regions ",
      "nest at most 1,000 names and 100,000 calls deep. Is a ",
      "papi.region.end() missing?"
    ),
    stop_papi("state", "Cannot end the region ", quoted(shorten(name)), ": ",
              mismatch_text(trouble, name), " No counts were lost.")
  )
}

mismatch_text <- function(trouble, name) {
  open <- .Call(C_regions_open)
  innermost <- quoted(shorten(open[length(open)]))
  if (trouble == "scoped") {
    "it was entered by papi.region(), and ends with its expression."
  } else if (length(open) == 0L) {
    "no region is open in this process. Call papi.region.begin() first."
  } else if (name %in% open) {
    paste0(innermost, " is still open inside it. End that first.")
  } else {
    paste0("it is not open. The innermost open region is ", innermost, ".")
  }
}

# The events that the user has chosen for regions, as typed.
chosen_region_events <- function() {
  option <- getOption("pbdPAPI.events")
  if (!is.null(option) && (!is.character(option) || anyNA(option))) {
    stop_argument("options(pbdPAPI.events)", "NULL or event names", option)
  }
  items <- split_event_list(option %||% "")
  if (length(items)) items else split_event_list(Sys.getenv("PAPI_EVENTS"))
}

region_counters <- function() {
  items <- chosen_region_events()
  threads <- getOption("pbdPAPI.threads")
  scope <- new_scope(check_choice(threads %||% "main",
                                  "options(pbdPAPI.threads)", c("main", "all")))
  open_plan(if (length(items)) lenient_plan(items, scope) else
    basic_plan(scope))
}
