#' An event set from an environment variable
#'
#' Lets a job script choose the events, as PAPI's own tools do with
#' `PAPI_EVENTS`. Items may be separated by commas, semicolons, spaces or
#' newlines. Quotes, empty items, repeats and the suffix `=delta` are ignored.
#' An event that is unknown, cannot be counted here, or does not fit beside the
#' ones before it is skipped, with one warning for all.
#'
#' @param var String: the name of the variable.
#' @param default Character vector of events for when the variable is unset or
#'   empty. With `NULL`, the set is then empty.
#' @inheritParams system.epc
#' @param set An event set, or a result of [papi.partition()].
#' @return `papi.eventset.env()` returns an [event set][papi.eventset].
#'   `papi.ignored()` returns a data frame of each skipped `event` and its
#'   `reason`.
#' @examples
#' set <- papi.eventset.env("MY_EVENTS", default = "page-faults, task-clock")
#' names(set)
#' papi.ignored(set)
#' @export
papi.eventset.env <- function(var = "PAPI_EVENTS", default = NULL,
                              threads = c("main", "all")) {
  check_string(var, "var")
  if (!is.null(default) && (!is.character(default) || anyNA(default))) {
    stop_argument("default", "NULL or event names", default)
  }
  scope <- new_scope(threads)
  items <- split_event_list(Sys.getenv(var))
  if (length(items) == 0L) items <- split_event_list(default %||% "")
  new_eventset(lenient_plan(items, scope))
}

#' @rdname papi.eventset.env
#' @export
papi.ignored <- function(set) {
  ignored <- if (!missing(set) && is.list(set)) {
    attr(set, "ignored")
  } else {
    plan_of(set)$ignored
  }
  ignored %||% new_table(event = character(), reason = character())
}
