#' Profiles
#'
#' What [papi.profile()] returns, and how to look at it.
#'
#' A profile is a list of plain data:
#' * `event`, `source`, and `total`: the event's count over the whole run;
#' * `explained`: the share of `total` that the samples account for. The rest
#'   came after the last sample, or from sampling itself;
#' * `method` (`"overflow"` or `"timer"`) and `period`: the last period, in
#'   events or, for the timer, in nanoseconds of CPU time;
#' * `complete`: did the code run to its end?
#' * `samples`: the `stack` and `count` of each sample, in order of time;
#' * `frames`: each `stack`, outermost frame first, as the `name` of a function
#'   and the `file` and `line` that it has reached;
#' * `text`: the `file`, `line` and `text` of the sources;
#' * `counts`: `total` as a [table of counts][papi_output];
#' * `notes`: what to know before trusting it.
#'
#' Besides functions, a stack may hold `<GC>` (garbage collection),
#' `<top level>` (code outside any function) and `<deep stack>` (frames that R's
#' profiler had no room for). The frames of this package are left out, and so
#' are those below R's calls of its byte-code compiler (`compiler:::tryCmpfun`).
#'
#' @param x,object A `papi_profile`.
#' @param by String: one row for each `"function"` or for each `"line"`?
#' @param n Whole number: the most rows to print.
#' @param row.names,optional Not used.
#' @param ... For `plot()`, passed to [graphics::title()]; else not used.
#' @return `summary()` gives a data frame, by falling `self`:
#'   * `name`: a function, or `file:line`;
#'   * `self`: the events in the function itself. For a line, those in which it
#'     was the innermost line known, so including its garbage collection and
#'     the functions it calls that have no source;
#'   * `total`: the events with it anywhere on the stack;
#'   * `self_share`, `total_share`: the same as shares of all sampled events;
#'   * for lines, their `file`, `line` and `text`.
#'
#'   `as.data.frame()` has a row for each distinct stack: `stack` (its functions
#'   joined by `;`), the innermost function's `name`, the innermost `file` and
#'   `line`, `samples`, and the [tidy counts][papi_output], whose `method` is
#'   `"sampled"`.
#'
#'   `plot()` draws a flame graph: each function stands on its caller, and is as
#'   wide as its events.
#' @seealso [papi.profvis()] and [papi.write.profile()] for other tools.
#' @examples
#' p <- papi.profile(for (i in 1:5) sort(runif(5e5)))
#' head(summary(p))
#' p$total
#' head(as.data.frame(p))
#' @name papi_profile
#' @order 1
NULL

check_profile <- function(x) {
  if (!inherits(x, "papi_profile")) {
    stop_argument("x", "a profile from papi.profile()", x)
  }
  x
}

stack_counts <- function(x) {
  sum_by(x$samples$count, x$samples$stack, max(0L, x$frames$stack))
}

# Short names, but distinct for distinct files.
file_labels <- function(file) {
  distinct <- unique(file)
  short <- basename(distinct)
  clash <- short %in% short[duplicated(short)]
  short[clash] <- distinct[clash]
  short[distinct %in% ""] <- "<console>"
  short[match(file, distinct)]
}

no_source <- "<no source>"

# The frames that have a function or a line, as their `label`. Every stack keeps
# at least one.
labelled_frames <- function(x, by) {
  frames <- x$frames
  frames$label <- if (by == "function") {
    frames$name
  } else {
    ifelse(is.na(frames$line), NA_character_,
           paste0(file_labels(frames$file), ":", frames$line))
  }
  bare <- !frames$stack %in% frames$stack[!is.na(frames$label)] &
    !duplicated(frames$stack, fromLast = TRUE)
  frames$label[bare] <- if (by == "function") top_level else no_source
  table_rows(frames, !is.na(frames$label))
}

innermost <- function(frames) {
  table_rows(frames, !duplicated(frames$stack, fromLast = TRUE))
}

source_text <- function(x, file, line) {
  x$text$text[match(paste(line, file), paste(x$text$line, x$text$file))]
}

#' @rdname papi_profile
#' @export
summary.papi_profile <- function(object, by = c("function", "line"), ...) {
  by <- check_choice(by, "by", c("function", "line"))
  counts <- stack_counts(object)
  frames <- labelled_frames(object, by)
  rows <- table_rows(frames, !duplicated(frames$label))
  row <- match(frames$label, rows$label)
  sums <- function(kept) {
    sum_by(counts[frames$stack[kept]], row[kept], nrow(rows))
  }
  self <- sums(!duplicated(frames$stack, fromLast = TRUE))
  total <- sums(!duplicated(as.double(frames$stack) * nrow(rows) + row))
  table <- new_table(
    name = as.character(rows$label), self = self, total = total,
    self_share = self / sum(counts), total_share = total / sum(counts)
  )
  if (by == "line") {
    table[c("file", "line", "text")] <- list(
      rows$file, rows$line, trimws(source_text(object, rows$file, rows$line))
    )
  }
  table_rows(table, order(-self, -total))
}

joined_stacks <- function(labels, stack) {
  unname(vapply(split(labels, stack), paste, "", collapse = ";"))
}

#' @rdname papi_profile
#' @export
as.data.frame.papi_profile <- function(x, row.names = NULL, optional = FALSE,
                                       ...) {
  functions <- labelled_frames(x, "function")
  place <- innermost(labelled_frames(x, "line"))
  new_table(
    stack = joined_stacks(functions$label, functions$stack),
    name = innermost(functions)$label, file = place$file, line = place$line,
    samples = tabulate(x$samples$stack, nrow(place)), event = x$event,
    count = stack_counts(x), source = x$source, method = "sampled",
    share = x$counts$share, reason = NA_character_
  )
}
