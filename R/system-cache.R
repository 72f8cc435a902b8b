#' Cache misses, hits, accesses and reads
#'
#' Counts what the caches did while `expr` ran. Where the CPU lacks a preset,
#' the count is derived from others and a note gives the formula; see
#' [papi.metrics()]. A level that cannot be counted, or does not fit on the
#' counters beside the levels before it, is `NA` with a note. If none can be
#' counted, that is an error.
#'
#' @inheritParams system.epc
#' @param type String: `"miss"`, `"hit"`, `"access"` or `"read"`.
#' @param events String: `"total"`, `"data"` or `"instruction"` for L1 to L3;
#'   `"all"` for instruction and data at each level; `"l1.all"` to `"l3.all"`
#'   for both at one level; `"l1.ratio"` to `"l3.ratio"` for `type` over all
#'   accesses of that level. Both `type` and `events` ignore case and may be
#'   abbreviated.
#' @inheritSection system.epc What is counted
#' @return A [papi_output] that also has the class `papi_cache` and the
#'   attribute `call`, with names such as `"L1 data cache misses"` or
#'   `"L2 cache miss ratio"`.
#' @examples
#' m <- matrix(runif(1e6), 1000)
#' if (papi.avail("PAPI_L1_DCM")) system.cache(t(m), events = "data")
#' @export
system.cache <- function(expr, type = "miss", events = "total", gcFirst = TRUE,
                         burnin = TRUE, threads = c("main", "all")) {
  set <- counters_for(list("cache", type, events, threads),
                      cache_plan(type, events, new_scope(threads)))
  run <- measure_threads(set, code_frame(expr), gcFirst, burnin)
  cache_output(.Call(C_set_plan, set), run, call = match.call())
}

cache_plan <- function(type, events, scope) {
  if (is_string(type) && tolower(type) %in% cache_kinds) {
    type <- names(cache_kinds)[cache_kinds == tolower(type)]
  }
  type <- check_choice(type, "type", names(cache_kinds))
  events <- check_choice(events, "events", c(
    "total", "data", "instruction", "all", paste0("l", 1:3, ".all"),
    paste0("l", 1:3, ".ratio")
  ))
  levels <- if (grepl("^l[1-3]", events)) substr(events, 2L, 2L) else 1:3
  sides <- switch(sub(".*[.]", "", events),
    total = , ratio = "", data = "d", instruction = "i", all = c("i", "d")
  )
  metrics <- if (endsWith(events, "ratio")) {
    paste0("l", levels, "_", type, "_rate")
  } else {
    cache_metric(rep(levels, each = length(sides)), sides, type)
  }
  labels <- vapply(recipes[metrics], `[[`, "", "description", USE.NAMES = FALSE)
  title <- if (length(labels) == 1L) labels else paste(
    c(total = "Cache", data = "Data cache", instruction = "Instruction cache",
      "Cache")[match(events, c("total", "data", "instruction"), 4L)],
    cache_kinds[[type]]
  )
  what <- sub("^([A-Z])([a-z])", "\\L\\1\\2", title, perl = TRUE)
  plan <- require_metric(metric_plan(metrics, scope), metrics, what)
  plan$labels <- labels
  plan$title <- title
  plan
}

cache_output <- function(plan, run, ...) {
  metric_output(plan, run, names(plan$ways), plan$labels, class = "papi_cache",
                ...)
}
