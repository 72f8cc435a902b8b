# The results of papi.mark(): their samples, summaries, plots and printouts.

# The raw samples behind a result of papi.mark().

# The samples of the rows that `x` still has, in their order.
mark_samples <- function(x) {
  if (!has_samples(x)) {
    stop_papi("argument", "This result has lost its samples, because ",
              "its expressions or swept values were changed. Name the ",
              "expressions in papi.mark(), or change as.data.frame(x).")
  }
  samples <- attr(x, "samples")
  row <- match_rows(samples[attr(x, "keys")], mark_keys(x))
  table_rows(samples, order(row, na.last = NA))
}

mark_keys <- function(x) lapply(unclass(x)[attr(x, "keys")], as.vector)

has_samples <- function(x) {
  samples <- attr(x, "samples")
  keys <- attr(x, "keys")
  !is.null(samples) && all(keys %in% names(x)) &&
    !anyNA(match_rows(mark_keys(x), samples[keys]))
}

# The samples as keys, `measure`, `value` and `source`, with time as a measure.
mark_values <- function(x, clocks = "real_time") {
  samples <- mark_samples(x)
  if (nrow(samples) == 0L) stop_papi("argument", "The result has no rows.")
  keys <- samples[attr(x, "keys")]
  once <- samples$event == samples$event[1L]
  timed <- lapply(clocks, function(clock) {
    cbind(table_rows(keys, once), measure = clock,
          value = samples[[clock]][once],
          source = "clock")
  })
  counted <- cbind(keys, measure = samples$event, value = samples$count,
                   source = marked_sources(samples))
  bind_tables(c(Filter(function(one) !all(is.na(one$value)), timed),
                list(counted)))
}

# One row of counts for each group of samples, numbered from 1. Its method and
# share are those of the least exact sample.
median_counts <- function(samples, group) {
  worst <- order(group, is.na(samples$count), samples$method != "scaled",
                 samples$share)
  counts <- table_rows(samples[names(formals(new_counts))],
                       worst[!duplicated(group[worst])])
  counts$count <- group_medians(samples$count, group)
  counts
}

group_medians <- function(values, group) {
  vapply(split(values, group), stats::median, 0, na.rm = TRUE,
         USE.NAMES = FALSE)
}

#' @rdname summary.papi_mark
#' @export
plot.papi_mark <- function(x, measures = NULL, ...) {
  local_lenience()
  values <- mark_values(x, if (is.null(measures)) "real_time" else times)
  known <- unique(values$measure[!is.na(values$value)])
  if (is.character(measures)) {
    other <- !measures %in% times
    if (any(other)) measures[other] <- check_events(measures[other], "measures")
  }
  measures <- measures %||% utils::head(known, 6L)
  if (!is.character(measures) || !length(measures) ||
        !all(measures %in% known)) {
    stop_argument("measures", paste("some of", enumerate(known)), measures)
  }
  keys <- attr(x, "keys")
  along <- Find(function(key) {
    is.numeric(values[[key]]) && length(unique(values[[key]])) > 1L
  }, keys)
  values$series <- key_labels(values[setdiff(keys, along)], 22L)
  values$group <- group_rows(values[setdiff(keys, along)])
  local_par(mfrow = grDevices::n2mfrow(length(measures)), las = 1L,
            mar = c(4, 6, 2, 2), cex.main = 1)
  for (measure in measures) {
    part <- table_rows(values, values$measure == measure & !is.na(values$value))
    if (measure %in% times) {
      unit <- suited_unit(1e9 * stats::median(part$value), "ns")
      part$value <- part$value * (1e9 / unit[[1L]])
      title <- paste0(measure, " (", names(unit), ")")
    } else {
      title <- event_heading(list(event = measure, source = part$source))
    }
    if (is.null(along)) {
      plot_samples(part, title, ...)
    } else {
      plot_sweep(part, along, title, ...)
    }
  }
  invisible(x)
}

plot_samples <- function(part, title, ...) {
  labels <- rev(part$series[!duplicated(part$group)])
  margin <- min(max(graphics::strwidth(labels, "inches")) + 0.3,
                graphics::par("fin")[1L] / 2)
  graphics::par(mai = replace(graphics::par("mai"), 2L, margin))
  log <- log_axis(part$value, "x")
  do.call(graphics::boxplot, utils::modifyList(list(
    x = rev(split(part$value, part$group)), names = labels, horizontal = TRUE,
    main = title, col = rev(chart_colours(length(labels))), log = log,
    ylim = axis_range(part$value, log), xaxt = "n",
    xlab = if (nzchar(log)) "log scale"
  ), list(...)))
  number_axis(1L)
}

plot_sweep <- function(part, along, title, ...) {
  steps <- sort(unique(part[[along]]))
  medians <- tapply(part$value, list(match(part[[along]], steps), part$group),
                    stats::median)
  colours <- chart_colours(ncol(medians))
  log_x <- log_axis(steps, "x")
  log_y <- log_axis(stats::na.omit(c(medians)), "y")
  do.call(graphics::matplot, utils::modifyList(list(
    x = steps, y = medians, type = "b", lty = 1L, pch = 19L, col = colours,
    xlab = paste0(along, if (nzchar(log_x)) " (log scale)"), ylab = "",
    main = paste0(title, if (nzchar(log_y)) ", log scale"), axes = FALSE,
    frame.plot = TRUE, log = paste0(log_x, log_y),
    ylim = with_headroom(axis_range(medians, log_y), ncol(medians), log_y)
  ), list(...)))
  for (side in 1:2) number_axis(side)
  graphics::legend("topleft", part$series[!duplicated(part$group)],
                   col = colours, lty = 1L, pch = 19L, bty = "n")
}

format_measure <- function(values, measure) {
  measure <- rep_len(measure, length(values))
  text <- trimws(paste(format_number(values, 3L), event_units(measure)))
  sized <- event_units(measure) == "bytes"
  text[sized] <- format_bytes(values[sized])
  timed <- measure %in% times
  replace(text, timed, format_seconds(values[timed]))
}

#' @rdname summary.papi_mark
#' @export
print.papi_mark <- function(x, ...) {
  local_lenience()
  keys <- attr(x, "keys")
  if (nrow(x) == 0L || !has_samples(x)) {
    print(plain_table(x))
    return(invisible(x))
  }
  samples <- mark_samples(x)
  timeless <- all(is.na(samples$real_time))
  shown <- setdiff(names(x), c(keys, "proc_time", if (timeless) "real_time"))
  columns <- Map(function(name, column) {
    c(name,
      if (is.numeric(column)) format_measure(column, name) else paste(column))
  }, shown, unclass(x)[shown])
  writeLines(c(
    block_lines(key_columns(unclass(x)[keys]), columns),
    wrap_lines(paste0("Medians. ", sources_line(as.data.frame(x)))),
    note_lines(result_notes(x))
  ))
  invisible(x)
}

#' @export
result_notes.papi_mark <- function(x) {
  if (nrow(x) == 0L || !has_samples(x)) {
    return(kept_notes(x))
  }
  samples <- mark_samples(x)
  c(kept_notes(x), if (anyNA(samples$count)) note("partial_medians"),
    gap_notes(samples), dead_notes(samples),
    if (all(is.na(samples$real_time))) note("timeless"))
}

dead_notes <- function(samples) {
  dead <- is_dead_count(samples, samples$proc_time)
  events <- setdiff(samples$event[dead], samples$event[!dead])
  if (length(events)) note("dead_counter", events = events)
}

#' @export
result_notes.papi_mark_summary <- function(x) verdict_notes(x[["verdict"]])

#' @export
print.papi_mark_summary <- function(x, ...) {
  local_lenience()
  at <- match(c("measure", "median", "lower", "upper", "source"), names(x))
  if (anyNA(at) || nrow(x) == 0L || is.null(attr(x, "level"))) {
    return(NextMethod())
  }
  for (measure in unique(x$measure)) {
    part <- table_rows(plain_table(x), x$measure == measure)
    writeLines(c(
      paste0(measure, " [", paste(unique(stats::na.omit(part$source)),
                                  collapse = "; "), "]"),
      summary_lines(part, seq_len(at[1L] - 1L), attr(x, "level")), ""
    ))
  }
  writeLines(note_lines(result_notes(x)))
  invisible(x)
}

summary_lines <- function(part, keys, level) {
  relative <- "verdict" %in% names(part)
  bound <- function(values) {
    if (relative) format_number(values, 3L) else
      format_measure(values, part$measure)
  }
  interval <- paste(bound(part$lower), "to", bound(part$upper))
  open <- !is.finite(part$upper)
  interval[open] <- paste(bound(part$lower), "or more")[open]
  ratio <- if (relative) {
    ifelse(!is.finite(part$ratio) & part$verdict == "more", "from 0",
           format_number(part$ratio, 3L))
  }
  columns <- list(
    median = c("median", format_measure(part$median, part$measure)),
    ratio = if (relative) c("ratio", ratio),
    interval = c(paste(format_percent(level), "interval"),
                 ifelse(is.finite(part$lower), interval, "")),
    verdict = if (relative) c("", part$verdict)
  )
  block_lines(key_columns(part[keys], 26L), Filter(length, columns), "verdict")
}

#' Ratios, samples and plots of a comparison
#'
#' Methods for the result of [papi.mark()].
#'
#' @section Verdicts:
#' * `"more"`, `"less"`: the interval of the ratio excludes 1.
#' * `"noise"`: it includes 1.
#' * `"same"`: every sample of both is the same number, or both medians are 0.
#' * `"unknown"`: there are too few iterations for an interval. At the default
#'   `level` it takes 7, or 2 for bytes that do not vary.
#' * `"baseline"`: this is the expression that the others are divided by.
#'
#' @section Intervals:
#' The intervals assume no distribution and use no random numbers. The samples
#' are cut into at most 10 consecutive blocks, so that a drift of the machine
#' widens the interval. Order statistics of the blocks' medians then bound the
#' median. A ratio's interval runs from the least to the greatest quotient of
#' two such bounds.
#'
#' A drift can hide a real difference that way. But the expressions took turns,
#' so the drift cancels in the ratio within each block. Where the first interval
#' includes 1 and the blocks' ratios show a difference of over a tenth, they
#' give the interval instead.
#'
#' @param object,x A result of [papi.mark()], or some of its rows.
#' @param relative Flag: give ratios to `baseline` instead of medians?
#' @param baseline The name or position of the expression to divide by. In a
#'   sweep, ratios are taken within each combination.
#' @param level Number from 0.5 to 0.99: the confidence of the intervals.
#' @param samples Flag: give every iteration instead of the medians?
#' @param measures Character vector: the columns to plot, out of `real_time`,
#'   `proc_time` and the events. By default, time and the first five events.
#' @inheritParams papi_output
#' @param ... For `plot()`, passed to [graphics::boxplot()], or for a sweep to
#'   [graphics::matplot()]; else not used.
#' @return `summary()` gives a data frame with a row for each expression,
#'   combination and `measure` (time or event): `median`, `lower`, `upper` and
#'   `source` (which says if counts are scaled or estimated).
#'   With `relative = TRUE` the bounds are those of `ratio`, and there is a
#'   `verdict`. A ratio to 0 is `NA` and prints as "from 0". An upper bound
#'   without a limit is `NA` too.
#'
#'   `as.data.frame()` gives the medians as [tidy counts][papi_output], with
#'   `real_time` and `proc_time`. With `samples = TRUE` it also has `iteration`
#'   and `gc` (did the garbage collector run?).
#' @examples
#' x <- papi.mark(small = numeric(1e3), large = numeric(5e6), check = FALSE,
#'                iterations = 10)
#' summary(x, relative = TRUE)
#' head(as.data.frame(x, samples = TRUE))
#' plot(x)
#' @order 1
#' @export
summary.papi_mark <- function(object, relative = FALSE, baseline = 1L,
                              level = 0.95, ...) {
  local_lenience()
  check_no_dots(...)
  relative <- check_flag(relative, "relative")
  if (!is_number(level) || level < 0.5 || level > 0.99) {
    stop_argument("level", "a number from 0.5 to 0.99", level)
  }
  keys <- attr(object, "keys")
  values <- mark_values(object)
  group <- group_rows(values[c(keys, "measure")])
  # Two intervals that each hold at this level hold together at `level`.
  bounds <- median_bounds(values$value, group,
                          if (relative) sqrt(level) else level,
                          repeats_exactly(values$measure[!duplicated(group)]))
  table <- table_rows(values[c(keys, "measure", "source")], !duplicated(group))
  if (relative) {
    base <- baseline_rows(table, keys, baseline)
    samples <- split(values$value, group)
    bounds <- cbind(bounds["median"], with_paired_bounds(
      ratio_bounds(bounds, bounds[base, ]), samples, samples[base], sqrt(level)
    ))
    own <- which(base == seq_along(base))
    bounds[own, c("lower", "upper", "verdict")] <- list(NA, NA, "baseline")
  }
  new_result(cbind(table[c(keys, "measure")],
                   bounds[names(bounds) != "constant"], table["source"]),
             "papi_mark_summary", level = level)
}

baseline_rows <- function(table, keys, baseline) {
  labels <- unique(table$expression)
  label <- if (is_number(baseline) && baseline >= 1) labels[baseline] else
    baseline
  if (!is_string(label) || !label %in% labels) {
    stop_argument("baseline", paste(
      "the position or name of one of", enumerate(quoted(shorten(labels)))
    ), baseline)
  }
  wanted <- table[c(keys, "measure")]
  wanted$expression <- label
  match_rows(wanted, table[c(keys, "measure")])
}

#' @rdname summary.papi_mark
#' @export
as.data.frame.papi_mark <- function(x, row.names = NULL, optional = FALSE, ...,
                                    samples = FALSE) {
  local_lenience()
  table <- mark_samples(x)
  if (check_flag(samples, "samples")) {
    return(table)
  }
  keys <- table[attr(x, "keys")]
  group <- group_rows(c(keys, table["event"]))
  bind_columns(
    table_rows(keys, !duplicated(group)), median_counts(table, group),
    lapply(table[times], function(seconds) {
      row <- group_rows(keys)
      once <- !duplicated(group_rows(list(row, table$iteration)))
      group_medians(seconds[once], row[once])[row[!duplicated(group)]]
    })
  )
}

# Rows keep their samples; a choice of columns is an ordinary data frame.
#' @export
`[.papi_mark` <- function(x, ...) {
  part <- plain_table(x)[...]
  if (is.data.frame(part) && identical(names(part), names(x))) {
    kept <- setdiff(names(attributes(x)), c("names", "row.names"))
    for (name in kept) attr(part, name) <- attr(x, name)
  }
  part
}

# The samples of one result do not describe the rows of another.
#' @export
rbind.papi_mark <- function(..., deparse.level = 1) {
  local_lenience()
  do.call(rbind, lapply(list(...), function(x) {
    if (inherits(x, "papi_mark")) plain_table(x) else x
  }), quote = TRUE)
}
