#' What a run held in memory
#'
#' What [papi.memory()] returns, and how to look at it.
#'
#' It is a list of plain data, with all sizes in bytes:
#' * `peak_memory` and `peak_time`: the most that was resident, with that of
#'   workers, and when. `workers` is their number then;
#' * `parts`: the `bytes` of each `part` of the peak, which sum to it;
#' * `limit`, and its `limit_kind`: `"machine"`, `"cgroup"` or `"ulimit"`. The
#'   last limits the address space, of which `addresses` is the most seen;
#' * `seconds`, and the `ending`: `"finished"`, `"killed"`, or `"failed"` if
#'   the code was left early, by an error or any other jump;
#' * `moments`: the `file`, `line` and `text` of the call that was running at
#'   the `"peak"`, at the `"end"`, and at the last `"refusal"` of a `request`;
#' * `findings`: a data frame of `code`, `file`, `line`, the `name` of the
#'   variable or function, its `bytes` and their `share` of the peak, the `rate`
#'   of growth per second, `evidence` and `advice`;
#' * `timeline`: the live `bytes` of each `file` and `line` over `time`, and
#'   `resident`: the resident `bytes`. Both are of R's own process;
#' * `costs` and `variables`: the tables behind the summaries;
#' * `profile`: a [papi_profile] of the stacks that made what was live at the
#'   peak, which `plot()` draws as a flame graph;
#' * `notes`: see [papi.notes()].
#'
#' @param x,object A `papi_memory`.
#' @param by String: one row for each `"line"`, `"call"` or `"variable"`?
#' @param n Whole number: the most calls and variables, or lines, to show.
#' @param row.names,optional Not used.
#' @param ... For `plot()`, passed to [graphics::title()]; else not used.
#' @return `summary()` gives a data frame, largest first. By line it has `file`,
#'   `line` and `text`, and by call the columns that describe a call of [a
#'   profile][papi_profile]. Both then have the bytes that were allocated there
#'   and were live at the peak (`held`) and at the end (`kept`), and all that
#'   were allocated (`bytes`). The row without a line has what was there before
#'   the run, or was made by no call of yours.
#'
#'   By variable it has a row for each variable and moment:
#'   * `name`, and the function or package that it is `within`, or `NA` for the
#'     workspace;
#'   * `bytes`, and `via`: the path to more than half of them;
#'   * `when`: `"peak"` or `"end"`; `process`: `"main"` or `"worker"`;
#'   * the `file` and `line` that made most of it.
#'
#'   `as.data.frame()` gives [tidy counts][papi_output] for each line, of
#'   `"bytes-held"`, `"bytes-kept"` and `"bytes-allocated"`. `plot()` draws the
#'   live memory over time, stacked by line, under the resident memory.
#' @examples
#' x <- papi.memory({
#'   squares <- lapply(1:20, function(i) runif(1e5)^2)
#'   total <- sum(unlist(squares))
#' })
#' summary(x, by = "line")
#' head(summary(x, by = "variable"))
#' x$parts
#' plot(x)
#' @name papi_memory
#' @order 1
NULL

#' @rdname papi_memory
#' @export
summary.papi_memory <- function(object, by = "line", ...) {
  local_lenience()
  by <- check_view(by, c("line", "call", "variable"))
  if (by == "variable") {
    return(object$variables)
  }
  amounts <- object$costs[c("held", "kept", "bytes")]
  keys <- call_columns(object$profile$calls, object$costs$call)
  if (by == "line") {
    group <- group_rows(keys[c("file", "line")])
    keys <- table_rows(keys[c("file", "line")], !duplicated(group))
    keys$text <- trimws(source_text(object$profile, keys$file, keys$line))
    amounts <- lapply(amounts, sum_by, group, nrow(keys))
  }
  table <- bind_columns(keys, amounts)
  table_rows(table, order(-table$held, -table$kept, -table$bytes))
}

memory_events <- c(held = "bytes-held", kept = "bytes-kept",
                   bytes = "bytes-allocated")

#' @rdname papi_memory
#' @export
as.data.frame.papi_memory <-
  function(x, row.names = NULL, optional = FALSE, ...) {
  local_lenience()
  lines <- summary(x, "line")
  n <- nrow(lines)
  cbind(table_rows(lines[c("file", "line", "text")], rep(seq_len(n), 3L)),
        new_counts(rep(unname(memory_events), each = n),
                   unlist(lines[names(memory_events)], use.names = FALSE), "r",
                   "sampled"))
}

moment_phrase <- function(x, moment) {
  at <- table_rows(x$moments, match(moment, x$moments$moment))
  if (!is.na(at$line)) {
    paste0(", in ", brief_call(one_line(at$text), 40L), " at ",
           line_labels(at, path_ends))
  }
}

# Did the run end where it was last refused memory?
ended_by_refusal <- function(x) {
  calls <- group_rows(x$moments[c("file", "line", "text")])
  x$ending != "finished" && isTRUE(calls[x$moments$moment == "refusal"] ==
                                     calls[x$moments$moment == "end"])
}

memory_sentences <- function(x) {
  request <- x$moments$request[x$moments$moment == "refusal"]
  limit <- format_bytes(x$limit)
  stopped <- if (x$ending == "failed") moment_phrase(x, "end")
  is_fatal <- ended_by_refusal(x)
  c(
    if (length(stopped) && !is_fatal) paste0("The code stopped", stopped, "."),
    if (length(request)) {
      paste0("A request for ", format_bytes(request), " was refused",
             moment_phrase(x, "refusal"),
             if (!is_fatal) ", but the code went on", ".")
    },
    paste0(
      "Peak: ", format_bytes(x$peak_memory),
      if (x$workers > 0L) paste(" with", x$workers,
                                if (x$workers > 1L) "workers" else "worker"),
      ", after ", format_seconds(x$peak_time), " of ",
      format_seconds(x$seconds),
      moment_phrase(x, "peak"), ". ", switch(x$limit_kind,
        ulimit = paste0("R had ", format_bytes(x$addresses), " of the ", limit,
                        " of address space that ulimit allows."),
        paste0("That is ", whole_percent(x$peak_memory / x$limit), " of the ",
               x$limit_kind, "'s ", limit, ".")
      )
    )
  )
}

part_lines <- function(x) {
  parts <- table_rows(x$parts, x$parts$bytes >= 0.005 * x$peak_memory)
  cells <-
    table_lines(list(format_bytes(parts$bytes), memory_parts[parts$part]), 1L)
  half <- seq_len(ceiling(length(cells) / 2))
  paste0("  ", table_lines(list(cells[half],
                                paste0("  ", c(cells[-half], "")[half]))))
}

no_maker <- "(made before, or not by your code)"

# A few bytes of a sample would claim too much.
size_column <- function(title, bytes) {
  c(title, ifelse(bytes < 1e5, "-", format_bytes(bytes)))
}

# The number of a line is never cut off.
place_column <- function(rows, width) {
  brief <- function(files) shorten_apart(one_line(path_ends(files)), width)
  one_line(line_labels(rows, brief))
}

notable_rows <- function(table, n, peak) {
  size <- pmax(table$held, table$kept)
  table_rows(table, utils::head(order(-size),
                                min(n, sum(size >= max(1e5, peak / (12 * n))))))
}

with_last_column <- function(columns, right, title, fitted) {
  room <- 78L - max(nchar(table_lines(c(columns, "x"), right), "width")) + 3L
  table_lines(c(columns, list(c(title, fitted(room)))), right)
}

held_call_lines <- function(x, n) {
  calls <- notable_rows(summary(x, "call"), n, x$peak_memory)
  if (nrow(calls) == 0L) {
    return(NULL)
  }
  calls$text[is.na(calls$line)] <- no_maker
  c("", with_last_column(list(
    size_column("at peak", calls$held), size_column("at end", calls$kept),
    size_column("allocated", calls$bytes * !is.na(calls$line)),
    c("line", place_column(calls, 18L))
  ), 1:3, "call", function(room) {
    vapply(one_line(calls$text), brief_call, "", room, USE.NAMES = FALSE)
  }))
}

# A row for each variable, with its bytes at both moments.
variable_moments <- function(x) {
  variables <- table_rows(x$variables, order(-x$variables$bytes))
  group <- group_rows(variables[c("name", "within", "process")])
  rows <- table_rows(variables, !duplicated(group))
  rows[c("held", "kept")] <- lapply(c("peak", "end"), function(when) {
    sum_by(variables$bytes * (variables$when == when), group, nrow(rows))
  })
  rows$home <- trimws(paste(first_known(rows$within, ""),
                            ifelse(rows$process == "worker", "(workers)", "")))
  rows
}

held_variable_lines <- function(x, n) {
  rows <- notable_rows(variable_moments(x), n, x$peak_memory)
  if (nrow(rows) == 0L) {
    return(NULL)
  }
  c("", with_last_column(list(
    size_column("at peak", rows$held), size_column("at end", rows$kept),
    c(if (any(!is.na(rows$line))) "made at" else "",
      place_column(rows, 14L)),
    c(if (any(nzchar(rows$home))) "in" else "", shorten(rows$home, 20L))
  ), 1:2, "variable", function(room) brief_path(rows$via, room)))
}

memory_finding_lines <- function(findings) {
  unlist(lapply(seq_len(nrow(findings)), function(at) {
    one <- table_rows(findings, at)
    place <- if (!is.na(one$line)) paste(" at", place_column(one, 32L))
    c("", paste0(at, ". ", one$code, place, ": ", format_bytes(one$bytes)),
      wrap_lines(c(one$evidence, paste("Try:", one$advice)), "   "))
  }))
}

#' @rdname papi_memory
#' @export
print.papi_memory <- function(x, n = 4, ...) {
  local_lenience()
  check_whole(n, "n")
  notes <- note_lines(result_notes(x))
  writeLines(c(
    wrap_lines(memory_sentences(x)), part_lines(x), held_call_lines(x, n),
    held_variable_lines(x, n),
    memory_finding_lines(x$findings) %||% c("", "No finding."),
    if (length(notes)) c("", notes)
  ))
  invisible(x)
}

# The `times` of the censuses, and the `bytes` at each of the `n` lines that
# ever held most, with a last column for all others.
stacked_lines <- function(x, n) {
  timeline <- x$timeline
  label <- line_labels(timeline, path_ends)
  ranked <- order(-timeline$bytes)
  ranked <- ranked[timeline$bytes[ranked] >= 0.01 * max(timeline$bytes)]
  top <- utils::head(setdiff(label[ranked], NA), n)
  times <- unique(timeline$time)
  column <- match(label, top, length(top) + 1L)
  cells <- sum_by(timeline$bytes,
                  match(timeline$time, times) + length(times) * (column - 1L),
                  length(times) * (length(top) + 1L))
  list(times = times,
       bytes = matrix(cells, length(times),
                      dimnames = list(NULL, c(top, "other"))))
}

line_colours <- function(n) {
  c(rep_len(unname(cause_colours[1:7]), n - 1L), cause_colours[["unknown"]])
}

#' @rdname papi_memory
#' @export
plot.papi_memory <- function(x, n = 6, ...) {
  local_lenience()
  stacked <- stacked_lines(x, check_whole(n, "n"))
  unit <- suited_unit(max(x$resident$bytes), "bytes")
  colours <- line_colours(ncol(stacked$bytes))
  graphics::plot.new()
  graphics::plot.window(range(0, x$resident$time, stacked$times),
                        c(0, 1.3 * max(x$resident$bytes,
                                       rowSums(stacked$bytes)) / unit))
  below <- numeric(length(stacked$times))
  for (at in rev(seq_along(colours))) {
    above <- below + stacked$bytes[, at] / unit
    graphics::polygon(c(stacked$times, rev(stacked$times)),
                      c(above, rev(below)),
                      col = colours[at], border = NA)
    below <- above
  }
  graphics::lines(x$resident$time, x$resident$bytes / unit)
  graphics::axis(1L)
  graphics::axis(2L, las = 1L)
  do.call(graphics::title, utils::modifyList(list(
    main = "Live memory by line", xlab = "seconds", ylab = names(unit)
  ), list(...)))
  graphics::legend("topleft", c(colnames(stacked$bytes), "resident"), ncol = 3L,
                   col = c(colours, "black"),
                   lwd = c(rep(8, length(colours)), 1),
                   bty = "n", cex = 0.8)
  invisible(x)
}
