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
  do.call(rbind, lapply(list(...), function(x) {
    if (inherits(x, "papi_mark")) plain_table(x) else x
  }), quote = TRUE)
}
