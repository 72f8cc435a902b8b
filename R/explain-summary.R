#' Explanations
#'
#' What [papi.explain()] returns, and how to look at it.
#'
#' An explanation is a list of plain data:
#' * `seconds`: the elapsed time;
#' * `findings`: a data frame of up to three, by the time at stake: `code`,
#'   `file`, `line`, `share` of the time, `evidence`, `advice`, `seconds`, and
#'   the `name` of the function;
#' * `verdict`: `"findings"`, `"nothing"` if nothing stands out, or
#'   `"too_short"` to tell;
#' * `peak_memory` and `bytes`: the most that was resident, and all that R
#'   allocated for vectors, in bytes;
#' * `others_seconds`: the CPU time of other threads and of child processes;
#' * `metrics` and `counts`: what the CPU's counters showed, if there are any;
#' * `memory`: the `resident` bytes, and those `allocated` so far, over `time`;
#' * `costs`: the table that the summaries add up;
#' * `profile`: the [papi_profile] of elapsed time behind it all;
#' * `notes`: see [papi.notes()].
#'
#' @param x,object A `papi_explanation`.
#' @param by String: one row for each `"line"`, `"cause"` or `"function"`?
#' @param n Whole number: the most lines to show.
#' @param row.names,optional Not used.
#' @param ... For `plot()`, passed to [graphics::barplot()]; else not used.
#' @return `summary()` gives a data frame, longest first. By cause it has
#'   `cause`, `seconds` and `share`. By line it has:
#'   * `file`, `line` and `text`, which are `NA` where a function stands in;
#'   * `seconds` and `share`, with all that the line calls that has no lines;
#'   * `cause`: the largest; and the seconds of each cause, under its name;
#'   * `bytes` that it allocated;
#'   * `name`: the function that it is in; `callee` and `native`: the R function
#'     and the native function below it that take most of its time, if one does.
#'
#'   By function it has the `name` of the innermost R function, and then the
#'   same columns from `seconds` to `bytes`.
#'
#'   `as.data.frame()` gives [tidy counts][papi_output] for each `file`, `line`,
#'   `text` and `name`: a row of `"elapsed"` nanoseconds for each `cause`, and
#'   one of `"bytes-allocated"`. `plot()` draws the lines' time by cause.
#' @examples
#' x <- papi.explain({
#'   m <- matrix(runif(1e6), 1000)
#'   Sys.sleep(0.1)
#'   apply(m, 1, sort)
#' })
#' summary(x, by = "cause")
#' summary(x, by = "line")[c("line", "text", "seconds", "cause", "bytes")]
#' plot(x)
#' @name papi_explanation
#' @order 1
NULL

explanation_causes <- c("interpreter", "builtin", "copy", "memory", "blas",
                        "compiled", "waiting", "starved", "unknown")

#' @rdname papi_explanation
#' @export
summary.papi_explanation <- function(object,
                                     by = c("line", "cause", "function"), ...) {
  costs <- object$costs
  table <- switch(check_choice(by, "by", c("line", "cause", "function")),
    cause = {
      seconds <- cause_seconds(costs, rep(1L, nrow(costs)), 1L)[1L, ]
      new_table(cause = explanation_causes, seconds = seconds,
                share = share_of(seconds))
    },
    line = line_costs(costs),
    `function` = {
      group <- group_rows(costs["leaf"])
      cbind(name = costs$leaf[!duplicated(group)], summed_costs(costs, group))
    }
  )
  table_rows(table, order(-table$seconds))
}

share_of <- function(seconds) {
  if (sum(seconds) > 0) seconds / sum(seconds) else seconds * NA
}

# A matrix with a row for each of `n` groups and a column for each cause.
cause_seconds <- function(costs, group, n) {
  cause <- match(costs$cause, explanation_causes)
  timed <- !is.na(cause)
  cells <- sum_by(costs$seconds[timed], (group + n * (cause - 1L))[timed],
                  n * length(explanation_causes))
  matrix(cells, n, length(explanation_causes),
         dimnames = list(NULL, explanation_causes))
}

summed_costs <- function(costs, group) {
  n <- max(0L, group)
  by_cause <- cause_seconds(costs, group, n)
  seconds <- rowSums(by_cause)
  largest <- explanation_causes[max.col(by_cause, "first")]
  cbind(
    new_table(seconds = seconds, share = share_of(seconds),
              cause = replace(largest, seconds == 0, NA)),
    by_cause, bytes = sum_by(costs$bytes, group, n)
  )
}

# Numbers the lines, and the functions that stand in for lines.
place_groups <- function(costs) {
  group_rows(list(costs$file, costs$line,
                  replace(costs$name, !is.na(costs$line), NA)))
}

line_costs <- function(costs) {
  group <- place_groups(costs)
  sums <- summed_costs(costs, group)
  working <- sums$seconds - sums$starved
  # The value that has at least `least` of the time that a line works.
  leading <- function(column, least) {
    part <- group_rows(list(group, costs[[column]]))
    seconds <- sum_by(costs$seconds, part, max(0L, part))[part]
    seconds[is.na(costs[[column]])] <- -1
    rows <- order(group, -seconds)
    rows <- rows[!duplicated(group[rows])]
    replace(costs[[column]][rows], seconds[rows] < least * working, NA)
  }
  cbind(
    table_rows(costs[c("file", "line", "text")], !duplicated(group)), sums,
    name = leading("name", 0), callee = leading("callee", 0.2),
    native = leading("native", 0.2)
  )
}

#' @rdname papi_explanation
#' @export
as.data.frame.papi_explanation <- function(x, row.names = NULL,
                                           optional = FALSE, ...) {
  costs <- table_rows(x$costs, order(place_groups(x$costs)))
  keys <- costs[c("file", "line", "text", "name", "cause")]
  group <- group_rows(keys)
  keys <- table_rows(keys, !duplicated(group))
  timed <- !is.na(keys$cause)
  amounts <- ifelse(is.na(costs$cause), costs$bytes, 1e9 * costs$seconds)
  cbind(keys, new_counts(
    c("bytes-allocated", "elapsed")[1L + timed],
    round(sum_by(amounts, group, nrow(keys))),
    c("r", x$profile$source)[1L + timed], "sampled"
  ))
}
