#' Explanations
#'
#' What [papi.explain()] returns, and how to look at it.
#'
#' An explanation is a list of plain data:
#' * `seconds`: the elapsed time;
#' * `findings`: a data frame of those, by the time at stake: `code`,
#'   `file`, `line`, `share` of the time, `evidence`, `advice`, `seconds`, and
#'   the `name` of the function;
#' * `verdict`: `"findings"`, `"nothing"` if no remedy fits, or
#'   `"too_short"` to tell;
#' * `peak_memory` and `bytes`: the most that was resident, and all that R
#'   allocated for vectors, in bytes. If R had a higher peak before, the first
#'   is the most at any sample;
#' * `bytes_step`: about how many bytes each sample of small allocations stands
#'   for. A call's bytes print as a bound, such as `<200 MB`, if they are under
#'   ten of those, and as rough, such as `~600 MB`, under a hundred;
#' * `others_seconds`: the CPU time of other threads and of child processes;
#' * `workers`: if any worked, how many `workers` ran at once, the share of
#'   their time that was `used`, and the most seconds that balance could `gain`;
#' * `metrics` and `counts`: what the CPU's counters showed, if there are any;
#' * `memory`: the `resident` bytes, and those `allocated` so far, over `time`;
#' * `costs` and `package_costs`: the tables that the summaries add up;
#' * `profile`: the [papi_profile] of elapsed time behind it all;
#' * `notes`: see [papi.notes()].
#'
#' @param x,object A `papi_explanation`.
#' @param by String: one row for each `"line"`, `"call"`, `"cause"`,
#'   `"function"` or `"process"`?
#' @inheritParams papi_profile
#' @param n Whole number: the most calls or lines to show.
#' @param row.names,optional Not used.
#' @param ... For `plot()`, passed to [graphics::barplot()]; else not used.
#' @return `summary()` gives a data frame, longest first. By cause it has
#'   `cause`, `seconds` and `share`. By line it has:
#'   * `file`, `line` and `text`, which are `NA` where a function stands in;
#'   * `seconds` and `share`, with all that it calls outside your code;
#'   * `cause`: the largest; and the seconds of each cause, under its name;
#'   * `bytes` that it allocated, estimated from samples as its time is;
#'   * `others`: the seconds that other threads and workers spent in it;
#'   * `name`: the function that it is in; `callee` and `native`: the R function
#'     and the native function below it that take most of its time, if one does.
#'
#'   By call it has the columns that describe a call of [a
#'   profile][papi_profile], then those from `seconds` to `bytes`, and in your
#'   own code `callee` and `native`.
#'
#'   By process it has the `pid`, the `role` (`"main"`, `"worker"` or
#'   `"command"`), the program's `name`, the seconds that it was `busy` and
#'   `idle`, and its `peak_memory`. A worker is busy in its tasks, and a command
#'   on the CPU.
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
#' summary(x, by = "call")[c("line", "text", "seconds", "cause", "bytes")]
#' plot(x)
#' @name papi_explanation
#' @order 1
NULL

explanation_causes <- c("interpreter", "builtin", "copy", "memory", "blas",
                        "compiled", "waiting", "starved", "unknown")

#' @rdname papi_explanation
#' @export
summary.papi_explanation <- function(object, by = "line", ..., package = NULL) {
  local_lenience()
  by <- check_view(by, c("line", "cause", "function", "call", "process"))
  costs <- check_current(object)$costs
  check_package(object$profile, by, package)
  if (by == "process") {
    table <- process_summary(object$profile)
    return(table[names(table) != "self"])
  }
  table <- switch(by,
    call = if (is.null(package)) call_costs(object) else
      inner_costs(object, package),
    cause = {
      seconds <- cause_seconds(costs, 1L, 1L)[1L, ]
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
    by_cause, bytes = sum_by(costs$bytes, group, n),
    others = sum_by(costs[["others"]] %||% (0 * group), group, n)
  )
}

# The sums of each group, the function that it is in, and the `callee` and the
# `native` function below that which have a fifth of its time.
grouped_costs <- function(costs, group) {
  sums <- summed_costs(costs, group)
  working <- sums$seconds - sums$starved
  leading <- function(column, least, among = TRUE) {
    part <- group_rows(list(group, costs[[column]]))
    seconds <- sum_by(costs$seconds * among, part, max(0L, part))[part]
    seconds[is.na(costs[[column]])] <- -1
    rows <- order(group, -seconds)
    rows <- rows[!duplicated(group[rows])]
    replace(costs[[column]][rows], seconds[rows] < least * working, NA)
  }
  callee <- leading("callee", 0.2)
  below <- is.na(callee[group]) | (costs$callee == callee[group]) %in% TRUE
  cbind(sums, name = leading("name", 0), callee = callee,
        native = leading("native", 0.2, below))
}

line_costs <- function(costs) {
  group <- place_groups(costs)
  cbind(table_rows(costs[c("file", "line", "text")], !duplicated(group)),
        grouped_costs(costs, group))
}

# Where no call is known, a line or a function stands in.
call_costs <- function(x) {
  group <- group_rows(list(x$costs$call, place_groups(x$costs)))
  first <- table_rows(x$costs, !duplicated(group))
  calls <- call_columns(x$profile$calls, first$call)
  sums <- grouped_costs(x$costs, group)
  none <- is.na(first$call)
  place <- c("file", "line", "text")
  calls[none, place] <- first[none, place]
  calls$within[none] <- sums$name[none]
  cbind(calls, sums[names(sums) != "name"])
}

inner_costs <- function(x, package) {
  calls <- x$profile$calls
  costs <- x$package_costs
  costs <- table_rows(costs, calls$package[costs$call] %in% package)
  sums <- summed_costs(costs, group_rows(costs["call"]))
  sums$share <- sums$seconds / sum(x$costs$seconds)
  cbind(call_columns(calls, unique(costs$call), package), sums)
}

#' @rdname papi_explanation
#' @export
as.data.frame.papi_explanation <- function(x, row.names = NULL,
                                           optional = FALSE, ...) {
  local_lenience()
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

# Printing and plotting an explanation.

# The causes that have at least `least` of the time, the largest first.
cause_phrases <- function(seconds, least, most = Inf) {
  shares <- sort(share_of(seconds), decreasing = TRUE)
  shares <- utils::head(shares[shares >= least], most)
  toString(paste(whole_percent(shares), names(shares)))
}

# Where R's own memory reached the peak, if the run raised it by much.
peak_place <- function(x) {
  resident <- x$memory$resident
  at <- peak_row(resident, x$peak_memory)
  if (!isTRUE(resident[at] > resident[1L] + 5e7)) {
    return(NULL)
  }
  samples <- x$profile$samples
  call <- table_rows(x$profile$calls, blamed_calls(x$profile)[
    samples$stack[match(x$memory$time[at], samples$time, incomparables = NA)]
  ])
  if (isTRUE(call$line > 0L)) {
    paste0(" (in ", brief_call(one_line(call$text), 30L), " at ",
           line_labels(call, path_ends), ")")
  }
}

# The sentences at the top: time, memory, other workers and counters.
headline_lines <- function(x) {
  seconds <- cause_seconds(x$costs, 1L, 1L)[1L, ]
  metrics <- x$metrics[!is.na(x$metrics)]
  peaks <- x$profile$processes$peak_memory[x$profile$processes$role == "worker"]
  memory <- c(
    if (!is.na(x$peak_memory)) {
      paste0(format_bytes(x$peak_memory), " at its peak",
             if (length(peaks)) " in the main process", peak_place(x))
    },
    if (any(!is.na(peaks))) {
      paste(format_bytes(largest(peaks)), "in the largest worker")
    },
    if (!is.na(x$bytes)) paste(format_bytes(x$bytes), "allocated")
  )
  c(
    paste0("Time: ", format_seconds(x$seconds),
           if (sum(seconds) > 0) paste0(", ", cause_phrases(seconds, 0.015)),
           "."),
    if (length(memory)) paste0("Memory: ", toString(memory), "."),
    if (isTRUE(x$others_seconds >= max(0.02, 0.02 * x$seconds))) {
      paste("Other threads and processes:", format_seconds(x$others_seconds),
            "of CPU time in all.")
    },
    if (nrow(x$profile$processes) > 1L) worker_lines(x),
    if (length(metrics)) {
      paste0("Counters: ", toString(paste(
        format_number(metrics, 2L), metric_labels[names(metrics)]
      )), if (length(metrics) > 1L) " (misses per 1,000 instructions)", ".")
    }
  )
}

metric_labels <- c(ipc = "instructions per cycle", l3_mpki = "L3 misses",
                   branch_mpki = "branch misses", l1d_mpki = "L1 misses")

# The calls with at least 3% of the time, or a quarter of the bytes. Where a
# line's time is spread over many, the small ones are taken together, as that
# line.
notable_calls <- function(x, n) {
  costs <- x$costs
  place <- place_groups(costs)
  part <- group_rows(list(place, costs$call))
  share_of_line <- function(amount) {
    sum_by(amount, part, max(part))[part] /
      sum_by(amount, place, max(place))[place]
  }
  share <- share_of_line(costs$seconds)
  apart <- share >= 0.2 | share_of_line(costs$bytes) >= 0.5 |
    place %in% place[which(share >= 0.5)]
  costs$call[!apart %in% TRUE] <- NA
  group <- group_rows(list(place, costs$call))
  rows <- cbind(table_rows(costs[c("file", "line", "call")],
                           !duplicated(group)),
                grouped_costs(costs, group))
  rows$is_rest <- is.na(rows$call) &
    place[!duplicated(group)] %in% place[!is.na(costs$call)]
  rows <- table_rows(rows, order(-rows$seconds))
  notable <- rows$share >= 0.03 | rows$bytes >= max(0.25 * x$bytes, 1e7)
  table_rows(rows, utils::head(which(notable), n))
}

# A call that does not fit ends after the last of its arguments that does.
brief_call <- function(call, width) {
  ends <- gregexpr(", ", substr(call, 1L, width - 4L), fixed = TRUE)[[1L]]
  briefs <- vapply(rev(ends[ends > width / 2]), function(end) {
    paste0(substr(call, 1L, end), " ...)")
  }, "")
  briefs <- Filter(function(brief) !is.null(parse_or_null(brief)), briefs)
  if (nchar(call) > width && length(briefs)) briefs[1L] else shorten(call,
                                                                     width)
}

# The part of a `line` around the `call` at that `column`, with a mark under it.
# Nothing, if the line only assigns the call's value or pipes it on.
marked_line <- function(line, column, call, width) {
  before <- trimws(substr(line, 1L, column - 1L), "left")
  rest <- substring(line, column)
  size <- if (startsWith(rest, call)) nchar(call) else nchar(rest)
  if (grepl("^([[:alnum:]._$]+ *(<-|=) *)?$", before) &&
        grepl("^\\s*(%>%|[|]>|[+,])?\\s*(#.*)?$", substring(rest, size + 1L))) {
    return(NULL)
  }
  room <- max(width - size - 3L, width %/% 3L)
  if (nchar(before) > room) {
    before <- paste0("...", substring(before, nchar(before) - room + 4L))
  }
  shown <- shorten(paste0(before, rest), width)
  marked <- substr(shown, nchar(before) + 1L, nchar(before) + size)
  # A locale that lacks a character prints an escape for it.
  widths <- nchar(enc2native(c(before, marked)), "width")
  c(shown, paste0(strrep(" ", widths[1L]), strrep("^", widths[2L])))
}

# Where it stands, its causes, and what runs below it if a user would know that.
call_details <- function(row, call) {
  known <- !is.na(row$callee) && !startsWith(row$callee, "<") &&
    !row$callee %in% c("FUN", call$name)
  below <- c(if (known) call_labels(row$callee),
             if (row$blas + row$compiled > 0.2 * row$seconds) {
               sub("[+]0x.*", "", row$native)
             })
  below <- below[!is.na(below)]
  c(
    call$context[!is.na(call$context)], if (row$is_rest) "its other calls",
    if (row$seconds > 0) {
      cause_phrases(unlist(row[explanation_causes]), 0.1, 3L)
    },
    if (row$others >= 0.2 * row$seconds && row$others > 0) {
      paste(format_seconds(row$others), "in parallel")
    },
    if (length(below)) paste("in", paste(below, collapse = " > "))
  )
}

# As many of the `parts` on each line as fit.
packed <- function(parts, width) {
  lines <- utils::head(parts, 1L)
  for (part in parts[-1L]) {
    joined <- paste(lines[length(lines)], part, sep = "; ")
    lines <- if (nchar(joined, "width") > width) c(lines, part) else
      replace(lines, length(lines), joined)
  }
  shorten(lines, width)
}

call_table_lines <- function(x, rows) {
  figures <- format(table_lines(list(
    c("time", ifelse(rows$seconds > 0, format_seconds(rows$seconds), "")),
    c("", whole_percent(rows$share)),
    if (is.na(x$bytes)) character(nrow(rows) + 1L) else
      c("bytes", ifelse(rows$bytes > 0, format_sampled_bytes(
        rows$bytes, x[["bytes_step"]] %||% 0
      ), "")),
    c("call", shorten_apart(one_line(place_labels(rows)), 24L))
  ), right = 1:3))
  margin <- regexpr("call *$", figures[1L]) - 1L
  room <- 78L - nchar(figures[1L], "width")
  lines <- one_line(source_text(x$profile, rows$file, rows$line))
  entries <- lapply(seq_len(nrow(rows)), function(at) {
    call <- table_rows(x$profile$calls, rows$call[at])
    text <- one_line(first_known(call$text, trimws(lines[at])))
    below <- c(
      if (!is.na(call$column)) {
        marked_line(lines[at], call$column, text, 80L - margin)
      },
      packed(one_line(call_details(table_rows(rows, at), call)), 80L - margin)
    )
    c(paste0(figures[at + 1L], "  ", brief_call(text, room)),
      paste0(strrep(" ", margin), below))
  })
  sub(" +$", "", c(figures[1L], unlist(entries)))
}

finding_lines <- function(findings) {
  unlist(lapply(seq_len(nrow(findings)), function(at) {
    one <- table_rows(findings, at)
    place <- if (!is.na(one$name)) {
      paste(" at", shorten(one_line(place_labels(one)), 36L))
    }
    c("", paste0(at, ". ", one$code, place, ": ",
                 whole_percent(one$share), " of the time"),
      wrap_lines(one_line(c(one$evidence, paste("Try:", one$advice))), "   "))
  }))
}

#' @rdname papi_explanation
#' @export
print.papi_explanation <- function(x, n = 4, ...) {
  local_lenience()
  check_whole(n, "n")
  rows <- if (x$verdict != "too_short") notable_calls(x, n)
  inside <- if (x$verdict != "too_short") package_lines(x$profile)
  notes <- note_lines(result_notes(x))
  is_starved <- seconds_in(x$costs, "starved") > 0.05 * x$seconds &&
    any(x$findings$code != "starved")
  writeLines(c(
    wrap_lines(headline_lines(x)),
    if (NROW(rows)) c("", call_table_lines(x, rows)),
    if (length(inside)) c("", inside),
    switch(x$verdict,
      findings = c(finding_lines(x$findings), if (is_starved) c("", unstarved)),
      nothing = c("", no_advice),
      too_short = c("", paste("The run was too short to tell. Give it a larger",
                              "input, or use papi.mark()."))
    ),
    if (length(notes)) c("", notes)
  ))
  invisible(x)
}

unstarved <- "The findings about the code leave out its starved time."
no_advice <- "No known remedy fits what was measured."

# Okabe and Ito's colours, which differ without colour vision too.
cause_colours <- c(
  interpreter = "#E69F00", builtin = "#56B4E9", copy = "#D55E00",
  memory = "#CC79A7", blas = "#0072B2", compiled = "#009E73",
  waiting = "#F0E442", starved = "#000000", unknown = "#999999"
)

#' @rdname papi_explanation
#' @export
plot.papi_explanation <- function(x, n = 10, ...) {
  local_lenience()
  check_whole(n, "n")
  lines <- summary(x, "line")
  lines <- table_rows(lines, utils::head(which(lines$share >= 0.005), n))
  if (nrow(lines) == 0L) {
    stop_papi("state", "There is nothing to plot: the run was too short.")
  }
  parts <- t(as.matrix(lines[rev(seq_len(nrow(lines))), explanation_causes]))
  parts <- parts[rowSums(parts) > 0, , drop = FALSE]
  named <- rownames(parts)[rowSums(parts) >= 0.01 * sum(parts)]
  settings <- utils::modifyList(list(
    height = unname(parts), col = cause_colours[rownames(parts)],
    main = paste(format_seconds(x$seconds), "by line and cause")
  ), list(...))
  labels <- trimws(paste(place_labels(lines), one_line(lines$text)))
  do.call(bar_chart, c(
    list(lines$seconds, labels, format_seconds(lines$seconds)), settings
  ))
  graphics::legend(
    graphics::grconvertX(0.5, "nfc"), graphics::grconvertY(0, "nfc"), named,
    fill = rep_len(settings$col, nrow(parts))[match(named, rownames(parts))],
    border = NA, bty = "n", ncol = min(length(named), 5L), xjust = 0.5,
    yjust = 0, cex = 0.8, xpd = NA
  )
  invisible(x)
}
