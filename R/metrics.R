# From recipes to the formulas that this machine can count, and their values.

times <- c("real_time", "proc_time")

# Every way to compute a metric, best first: lists of `formula` (over events
# and times only), `events` and `caveats`.
alternatives <- function(metric) {
  remember(paste("alternatives", metric), {
    formulas <- recipes[[metric]]$formulas
    caveats <- names(formulas) %||% character(length(formulas))
    unlist(unname(Map(expand_formula, formulas, caveats)), recursive = FALSE)
  })
}

expand_formula <- function(text, caveat) {
  if (grepl("sve_scale", text, fixed = TRUE)) {
    text <- sub("sve_scale", sve_scale(), text, fixed = TRUE)
  }
  ways <- list(list(formula = str2lang(text), caveats = caveat[nzchar(caveat)]))
  for (inner in intersect(all.vars(ways[[1L]]$formula), names(recipes))) {
    ways <- unlist(lapply(ways, function(way) {
      lapply(alternatives(inner), function(part) {
        swap <- list(part$formula)
        names(swap) <- inner
        list(formula = do.call(substitute, list(way$formula, swap)),
             caveats = c(way$caveats, part$caveats))
      })
    }), recursive = FALSE)
  }
  lapply(ways, function(way) {
    c(way, list(events = setdiff(all.vars(way$formula), times)))
  })
}

# All that the metrics might use here. Other CPUs' native events are not tried.
metric_events <- function(metrics) {
  events <- as.character(unique(unlist(lapply(metrics, function(metric) {
    lapply(alternatives(metric), `[[`, "events")
  }))))
  own <- if (!in_simulation()) own_events()$event
  setdiff(events, setdiff(vendor_natives, own))
}

formula_text <- function(way) {
  if (is.null(way)) NA_character_ else deparse1(way$formula, backtick = TRUE)
}

# Gives each metric, in order, its first alternative whose events are among
# `available` and pass `fit` beside those taken so far; NULL if it has none.
# Pure. The result is a list of `ways` and of the `events` they need.
choose_ways <- function(metrics, available, fit = function(events) TRUE,
                        events = character()) {
  ways <- vector("list", length(metrics))
  names(ways) <- metrics
  for (metric in metrics) {
    way <- Find(function(way) {
      all(way$events %in% available) &&
        (all(way$events %in% events) || fit(union(events, way$events)))
    }, alternatives(metric))
    ways[metric] <- list(way)
    events <- union(events, way$events)
  }
  list(ways = ways, events = events)
}

caveat_notes <- function(ways) {
  caveats <- unlist(lapply(ways, `[[`, "caveats"), use.names = FALSE)
  notes_for("caveat", limit = unique(caveats))
}

# A plan that counts as many of `metrics` as fit, after the events in `first`.
# With `together = FALSE` its events need not fit on the counters at once.
metric_plan <- function(metrics, scope, first = character(), together = TRUE) {
  resolved <- resolve_events(union(first, metric_events(metrics)), scope)
  rows <- function(events) table_rows(resolved, match(events, resolved$event))
  available <- resolved$event[!is.na(resolved$source)]
  chosen <- choose_ways(metrics, available,
                        function(events) !together || fits(rows(events), scope),
                        intersect(first, available))
  absent <- metrics[vapply(chosen$ways, is.null, NA)]
  gaps <- bind_tables(c(
    list(cbind(rows(character()), metric = character())),
    lapply(absent, metric_gap, resolved)
  ))
  new_plan(rows(union(first, chosen$events)), scope, caveat_notes(chosen$ways),
           ways = chosen$ways, gaps = gaps)
}

metric_gap <- function(metric, resolved) {
  available <- resolved$event[!is.na(resolved$source)]
  countable <- choose_ways(metric, available)$events
  lacking <- c(countable, setdiff(metric_events(metric),
                                  c(available, vendor_natives)))[1L]
  gap <- table_rows(resolved, match(lacking, resolved$event))
  if (length(countable)) {
    gap[c("source", "status", "reason", "fix")] <-
      list(NA_character_, "conflict", no_room, "")
  }
  gap$metric <- metric
  gap
}

# Raises the reason unless the plan has one of `metrics`.
require_metric <- function(plan, metrics, what) {
  gaps <- table_rows(plan$gaps, plan$gaps$metric %in% metrics)
  if (nrow(gaps) < length(metrics)) {
    return(plan)
  }
  crowded <- gaps$status %in% c("conflict", "busy")
  if (any(crowded)) {
    stop_papi(
      "conflict", "Cannot count ", what, ": its events do not fit on the free ",
      "counters together. ", if (is_nested()) {
        "Stop the measurement that is already running."
      } else {
        "Count those in papi.metrics() with system.event(fit = \"rerun\")."
      }
    )
  }
  stop_unavailable(gaps, what)
}

formula_values <- function(ways, run) {
  inputs <- c(named_counts(run$counts), run[times])
  vapply(ways, function(way) {
    value <- if (!is.null(way)) eval(way$formula, inputs, baseenv())
    if (isTRUE(is.finite(value) && value >= 0)) value else NA_real_
  }, 0)
}

# Which of the named `values` are shares of more than the whole?
is_excessive <- function(values) {
  shares <- vapply(recipes[names(values)], `[[`, "", "unit") == "share"
  shares & !is.na(values) & values > 1
}

# NA where there is no way, for a division by 0, for a difference of counts that
# came out negative, and for a share above 100%.
metric_values <- function(ways, run) {
  values <- formula_values(ways, run)
  replace(values, is_excessive(values), NA)
}

excess_notes <- function(ways, run) {
  values <- formula_values(ways, run)
  notes_for("excessive_share", metric = names(values)[is_excessive(values)])
}

#' Derived metrics
#'
#' Lists the ratios and sums that [papi.stat()] and the `system.*` functions
#' report. Each has several formulas, because CPUs differ in their events; the
#' first one that this machine can count is used.
#'
#' @return A data frame with a row for each metric: `metric`, `description`,
#'   `unit`, `avail`, `formula` (the one used here, or else the best one) and
#'   `reason` (why it is not available).
#' @examples
#' metrics <- papi.metrics()
#' metrics[metrics$unit != "count", c("metric", "avail", "formula")]
#' @export
papi.metrics <- function() {
  scope <- new_scope()
  resolved <- resolve_events(metric_events(names(recipes)), scope)
  available <- resolved$event[!is.na(resolved$source)]
  fit <- function(events) {
    fits(table_rows(resolved, match(events, resolved$event)), scope)
  }
  bind_tables(lapply(names(recipes), function(metric) {
    way <- choose_ways(metric, available, fit)$ways[[1L]]
    general <- Find(function(way) !any(way$events %in% vendor_natives),
                    alternatives(metric))
    new_table(
      metric = metric, description = recipes[[metric]]$description,
      unit = recipes[[metric]]$unit, avail = !is.null(way),
      formula = formula_text(way %||% general),
      reason = if (is.null(way)) metric_gap(metric, resolved)$reason else
        NA_character_
    )
  }))
}
