# Printing and plotting the counts of many processes.

# What each row is the count of, in a few words.
rank_labels <- function(x) {
  label <- character(nrow(x))
  for (key in intersect(c("part", "line", "expression", "region", "path"),
                        names(x))) {
    known <- !is.na(x[[key]])
    label[known] <- paste0(if (key == "line") "line ", x[[key]][known])
  }
  for (key in rank_parameters(x)) {
    known <- !is.na(x[[key]])
    label[known] <- paste0(label[known], ", ", key, " ", x[[key]][known])
  }
  label
}

rank_gap_notes <- function(x) {
  gaps <- which(is.na(x$count) & !is.na(x$reason))
  ranks <- split(x$rank[gaps], x$reason[gaps])
  notes_for("ranks_missing", ranks = lapply(ranks, unique),
            reason = names(ranks))
}

#' @export
result_notes.papi_ranks <- function(x) {
  c(kept_notes(x), if (!is.null(x[["reason"]])) rank_gap_notes(x))
}

# Each rank may have notes that differ only in a figure.
rank_note_lines <- function(x, most = 12L) {
  notes <- result_notes(x)
  first <- !duplicated(note_codes(notes))
  note_lines(notes[first | cumsum(!first) <= most - sum(first)])
}

rank_lines <- function(x, most = 20L) {
  rows <- table_rows(x, seq_len(min(nrow(x), most)))
  column <- function(name, values, width) {
    values <- replace(as.character(values), is.na(values), "")
    if (any(nzchar(values))) {
      c(name, shorten_apart(encodeString(values), width))
    } else {
      ""
    }
  }
  c(
    table_lines(list(
      c("rank", rows$rank), column("host", rows$host, 10L),
      column("where", rank_labels(rows), 14L),
      column("step", rows[["step"]], 8L),
      column("event", with_unit(rows$event), 22L),
      c("count", format_number(rows$count)),
      column("source", marked_sources(rows), 20L)
    ), right = c(1L, 4L, 6L)),
    more_line(nrow(x) - most, "rows"),
    rank_note_lines(x)
  )
}

#' @rdname papi_ranks
#' @export
print.papi_ranks <- function(x, ...) {
  if (all(c("rank", "host", "event", "count", "source", "method", "reason") %in%
            names(x))) {
    writeLines(rank_lines(x))
  } else {
    print(plain_table(x), ...)
  }
  invisible(x)
}

#' @export
print.papi_ranks_summary <- function(x, ...) {
  figures <- c("ranks", "min", "mean", "max", "imbalance", "max_rank")
  if (nrow(x) == 0L || !all(c("event", "source", figures) %in% names(x))) {
    print(plain_table(x), ...)
    return(invisible(x))
  }
  blocks <- lapply(split(plain_table(x), group_rows(x[c("event", "source")])),
                   rank_summary_lines, figures)
  writeLines(c(unlist(blocks, use.names = FALSE)[-1L],
               rank_note_lines(x)))
  invisible(x)
}

rank_summary_lines <- function(rows, figures, most = 30L) {
  shown <- table_rows(rows, seq_len(min(nrow(rows), most)))
  labels <- rank_labels(shown[seq_len(match("event", names(shown)))])
  columns <- Map(function(name, values) c(name, format_number(values, 3L)),
                 figures, shown[figures])
  c("", paste0(with_unit(rows$event[1L]),
               if (!is.na(rows$source[1L])) paste0(" [", rows$source[1L], "]")),
    block_lines(key_columns(list(where = labels)[any(nzchar(labels))], 20L),
                columns),
    more_line(nrow(rows) - most, "rows"))
}

#' @rdname papi_ranks
#' @export
plot.papi_ranks <- function(x, event = NULL, region = NULL, ...) {
  rows <- check_ranks(x, "x")
  ranks <- sort(unique(x$rank))
  rows <- table_rows(rows, rows$event == plotted_event(event, rows$event))
  labels <- rank_labels(rows)
  if (!is.null(region)) {
    named <- c(which(labels == check_string(region, "region")),
               which(rows[["region"]] == region))
    if (length(named) == 0L) {
      stop_argument("region", enumerate(quoted(unique(labels)), "or"), region)
    }
  } else {
    named <- c(which(!is.na(rows[["step"]])), 1L)
  }
  label <- labels[named[1L]]
  rows <- table_rows(rows, labels == label)
  title <- paste0(shorten(label, 30L), if (nzchar(label)) ": ",
                  event_heading(rows))
  settings <- utils::modifyList(list(main = title), list(...))
  if (all(is.na(rows[["step"]]))) {
    plot_rank_totals(rows, ranks, settings)
  } else {
    plot_rank_steps(table_rows(rows, !is.na(rows$step)), ranks, settings)
  }
  invisible(x)
}

plot_rank_totals <- function(rows, ranks, settings) {
  sums <- as.vector(tapply(rows$count, factor(rows$rank, ranks), sum))
  if (length(ranks) <= 30L) {
    do.call(bar_chart, c(list(sums, paste("rank", ranks)), settings))
  } else {
    do.call(graphics::barplot, utils::modifyList(list(
      height = sums, names.arg = ranks, xlab = "rank", col = "steelblue",
      border = NA, space = 0, ylim = c(0, max(sums, 1, na.rm = TRUE))
    ), settings))
  }
}

# A cell without a count stays blank.
plot_rank_steps <- function(rows, ranks, settings) {
  steps <- sort(unique(rows$step))
  cells <- tapply(rows$count, list(factor(rows$step, steps),
                                   factor(rows$rank, ranks)), sum)
  breaks <- pretty(c(0, max(cells, 1, na.rm = TRUE)), 6L)
  settings <- utils::modifyList(list(
    x = seq(0.5, length(steps) + 0.5), y = seq(0.5, length(ranks) + 0.5),
    z = cells, zlim = range(breaks), xlab = "step", ylab = "rank", axes = FALSE,
    col = grDevices::hcl.colors(64L, "YlOrRd", rev = TRUE)
  ), settings)
  texts <- format_number(breaks)
  margin <- max(graphics::strwidth(texts, "inches")) + 0.7
  old <- graphics::par(mai = replace(graphics::par("mai"), 4L, margin))
  on.exit(graphics::par(old))
  do.call(graphics::image, settings)
  for (side in 1:2) {
    values <- list(steps, ranks)[[side]]
    at <- unique(round(seq(1, length(values), length.out = 11L)))
    graphics::axis(side, at, values[at], las = 1L)
  }
  graphics::box()
  shades <- settings$col[round(seq(1, length(settings$col),
                                   length.out = length(breaks)))]
  graphics::legend("topleft", rev(texts), fill = rev(shades), bty = "n",
                   inset = c(1, 0), xpd = TRUE)
}
