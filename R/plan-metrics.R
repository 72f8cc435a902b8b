# The table of metrics. Each has alternative formulas, best first, over events,
# `real_time`, `proc_time` and the metrics before it. A formula's name, if it
# has one, is that of its caveat. Native events are those of
# R/event-cpus.R, and `sve_scale` is a constant of the machine.

recipe <- function(unit, description, ...) {
  list(unit = unit, description = description, formulas = c(...))
}

# The `label` goes on the formula's counts, and the `text` into a note.
formula_caveats <- list(
  l2_reads = list(label = "reads of L2",
                  text = "L1 data misses are taken to be the reads of L2."),
  l3_data = list(label = "data only",
                 text = "L3 misses are those of data only."),
  tlb_loads = list(label = "loads only",
                   text = "TLB misses are those of loads only."),
  conditional = list(
    text = "The branch miss rate is that of conditional branches."
  ),
  no_wide_singles = list(
    label = "no AVX-512 singles",
    text = "AVX-512 operations in single precision are not counted."
  ),
  doubles = list(
    label = "doubles only",
    text = "Only double-precision operations, which are R's own, are counted."
  )
)

cache_sides <- c(d = "data", i = "instruction")
cache_kinds <- c(miss = "misses", hit = "hits", access = "accesses",
                 read = "reads")

# For example "l1d_misses", or "l2_hits" for both sides.
cache_metric <- function(level, side, kind) {
  paste0("l", level, side, "_", cache_kinds[kind])
}

# Accesses are hits and misses, so any two of the three presets give the third.
cache_identities <- function(level, letter) {
  preset <- function(kind) paste0("PAPI_L", level, "_", letter, "C", kind)
  list(
    miss = c(preset("M"), paste(preset("A"), "-", preset("H"))),
    hit = c(preset("H"), paste(preset("A"), "-", preset("M"))),
    access = c(preset("A"), paste(preset("H"), "+", preset("M"))),
    read = preset("R")
  )
}

# What misses one level is requested from the next, and instructions are only
# ever read. PAPI defines these presets so on the CPUs that have both.
cache_equivalents <- list(
  l1d_misses = c(
    "PAPI_L1_LDM + PAPI_L1_STM",
    l2_reads = "PAPI_L2_DCR"
  ),
  l1i_misses = c("PAPI_L2_ICA", "PAPI_L2_ICR"),
  l2i_accesses = "PAPI_L2_ICR",
  l3_misses = c(l3_data = "PAPI_L3_DCM")
)

# Intel's presets for L2 misses and accesses count different requests, so what
# relates the two takes these events first.
matched_l2 <- list(
  l2_hits = "`L2_RQSTS:REFERENCES` - `L2_RQSTS:MISS`",
  l2_miss_rate = "`L2_RQSTS:MISS` / `L2_RQSTS:REFERENCES`",
  l2_hit_rate = "1 - `L2_RQSTS:MISS` / `L2_RQSTS:REFERENCES`"
)

cache_recipes <- function(level) {
  made <- list()
  for (side in c(names(cache_sides), "")) {
    letter <- if (nzchar(side)) toupper(side) else "T"
    where <- paste0("L", level, if (nzchar(side)) " ", cache_sides[side][
      nzchar(side)
    ], " cache")
    for (kind in names(cache_kinds)) {
      name <- cache_metric(level, side, kind)
      own <- cache_identities(level, letter)[[kind]]
      both <- if (!nzchar(side)) {
        paste(cache_metric(level, names(cache_sides), kind), collapse = " + ")
      }
      made[[name]] <- recipe("count", paste(where, cache_kinds[[kind]]),
                             own[1L], matched_l2[[name]], both, own[-1L],
                             cache_equivalents[[name]])
    }
    stem <- paste0("l", level, side)
    misses <- cache_metric(level, side, "miss")
    for (kind in if (nzchar(side)) "miss" else names(cache_kinds)) {
      name <- paste0(stem, "_", kind, "_rate")
      made[[name]] <- recipe(
        "share", paste(where, kind, "ratio"), matched_l2[[name]],
        paste(cache_metric(level, side, c(kind, "access")), collapse = " / ")
      )
    }
    made[[paste0(stem, "_mpki")]] <- recipe(
      "per 1,000 instructions", paste(where, "misses"),
      paste("1000 *", misses, "/ PAPI_TOT_INS")
    )
  }
  made
}

# Intel's vector operations: for CPUs with AVX-512, for those of them with only
# four counters, and for those without it.
intel_vector_flops <- local({
  terms <- function(...) {
    lanes <- c("128B_PACKED_DOUBLE" = 2, "4_FLOPS" = 4, ...)
    paste0(lanes, " * `", intel_fp(names(lanes)), "`", collapse = " + ")
  }
  c(terms("8_FLOPS" = 8, "512B_PACKED_SINGLE" = 16),
    no_wide_singles = terms("8_FLOPS" = 8),
    terms("256B_PACKED_SINGLE" = 8))
})

intel_formulas <- function(template) {
  vapply(intel_vector_flops, function(vector) {
    sprintf(template, paste0("`", intel_fp("SCALAR"), "`"), vector)
  }, "")
}

general_recipes <- list(
  cpus_used = recipe("CPUs", "CPUs used", "proc_time / real_time"),
  ipc = recipe("per cycle", "Instructions", "PAPI_TOT_INS / PAPI_TOT_CYC"),
  branch_miss_rate = recipe(
    "share", "Branches mispredicted", "PAPI_BR_MSP / PAPI_BR_INS",
    conditional = "PAPI_BR_MSP / PAPI_BR_CN"
  ),
  branch_mpki = recipe("per 1,000 instructions", "Branch misses",
                       "1000 * PAPI_BR_MSP / PAPI_TOT_INS"),
  dtlb_misses = recipe(
    "count", "Data TLB misses", "PAPI_TLB_DM",
    tlb_loads = "`perf::DTLB-LOAD-MISSES`"
  ),
  itlb_misses = recipe("count", "Instruction TLB misses", "PAPI_TLB_IM",
                       "`perf::ITLB-LOAD-MISSES`"),
  tlb_misses = recipe("count", "TLB misses", "PAPI_TLB_TL",
                      "dtlb_misses + itlb_misses"),
  dtlb_mpki = recipe("per 1,000 instructions", "Data TLB misses",
                     "1000 * dtlb_misses / PAPI_TOT_INS"),
  flops = recipe(
    "count", "Floating-point operations",
    "PAPI_FP_OPS + RETIRED_X87_FP_OPS", "PAPI_FP_OPS",
    "PAPI_DP_OPS + PAPI_SP_OPS", intel_formulas("%s + %s"),
    "FP_FIXED_OPS_SPEC + sve_scale * FP_SCALE_OPS_SPEC",
    doubles = "PAPI_DP_OPS"
  ),
  flips = recipe("count", "Floating-point instructions", "PAPI_FP_INS"),
  flop_rate = recipe("MFLOP/s", "Floating-point operations",
                     "flops / real_time / 1e6"),
  vector_share = recipe("share", "Floating-point operations vectorised",
                        "`sim::VECTOR_FP_OPS` / PAPI_FP_OPS",
                        intel_formulas("1 - %1$s / (%1$s + %2$s)")),
  resource_stall_share = recipe("share", "Cycles stalled on a resource",
                                "PAPI_RES_STL / PAPI_TOT_CYC"),
  issue_stall_share = recipe("share", "Cycles with no instruction issued",
                             "PAPI_STL_ICY / PAPI_TOT_CYC"),
  frontend_stall_share = recipe(
    "share", "Cycles stalled in the front end",
    "`perf::STALLED-CYCLES-FRONTEND` / PAPI_TOT_CYC"
  ),
  backend_stall_share = recipe(
    "share", "Cycles stalled in the back end",
    "`perf::STALLED-CYCLES-BACKEND` / PAPI_TOT_CYC"
  )
)

recipes <- c(general_recipes, cache_recipes(1L), cache_recipes(2L),
             cache_recipes(3L))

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
  formula <- str2lang(text)
  ways <- list(list(formula = formula, caveats = if (nzchar(caveat)) {
    list(c(formula_caveats[[caveat]], list(events = all.vars(formula))))
  }))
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
  local_lenience()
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

# A plan that counts as many of `metrics` as fit, after the events in `first`,
# and then those in `last` if there is room.
# With `together = FALSE` its events need not fit on the counters at once.
metric_plan <- function(metrics, scope, first = character(), together = TRUE,
                        last = character()) {
  resolved <- resolve_events(unique(c(first, metric_events(metrics), last)),
                             scope)
  rows <- function(events) table_rows(resolved, match(events, resolved$event))
  available <- resolved$event[!is.na(resolved$source)]
  chosen <- choose_ways(metrics, available,
                        function(events) !together || fits(rows(events), scope),
                        intersect(first, available))
  events <- union(first, chosen$events)
  last <- intersect(last, available)
  if (length(last) && fits(rows(c(chosen$events, last)), scope)) {
    events <- c(events, last)
  }
  absent <- metrics[vapply(chosen$ways, is.null, NA)]
  gaps <- bind_tables(c(
    list(bind_columns(rows(character()), list(metric = character()))),
    lapply(absent, metric_gap, resolved)
  ))
  new_plan(rows(events), scope, ways = chosen$ways, gaps = gaps)
}

metric_gap <- function(metric, resolved) {
  local_lenience()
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
  local_lenience()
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
