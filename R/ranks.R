# The counts of many processes as one result.

#' Counts of many processes
#'
#' [papi.gather()], [papi.cluster()] and [papi.load()] of a folder give one
#' tidy table of class `papi_ranks`: `rank`, `host`, the keys of what was
#' gathered (such as `region`, `path` and `step`), then `event`, `count`,
#' `source`, `method`, `reason` and `share`. Ranks may have different regions
#' and events. A rank that gave nothing has `NA` counts, with the reason, and
#' so has a sum over ranks that includes it. [Many processes][pbdPAPI-parallel]
#' says how to get such a table.
#'
#' @param x,object A `papi_ranks` table.
#' @param event String: the event to plot; by default the first.
#' @param region String: the name or path of the region to plot. By default the
#'   first that has time steps, or else the first rows of the table.
#' @param row.names,optional Not used.
#' @param ... For `plot()`, passed to [graphics::image()] or
#'   [graphics::barplot()]; else not used.
#' @return `summary()` adds up each rank's steps, and gives a data frame with a
#'   row for each event and region, statement or benchmark input:
#'   * `ranks`: how many have a count. The others are left out, not taken as 0;
#'   * `min`, `mean` and `max` over those ranks;
#'   * `imbalance`: `max / mean`, so 1 is even; `max_rank`: the busiest rank;
#'   * `source`, which also says if counts are scaled, estimated or sampled.
#'
#'   Its printout repeats the table's notes, such as that a rank failed.
#'   `plot()` draws ranks against steps or, without steps, a bar for each rank.
#' @examples
#' folder <- tempfile()
#' dir.create(folder)
#' for (rank in 0:2) {
#'   for (step in 1:4) {
#'     papi.region("solve", numeric((rank + step) * 1e6), steps = TRUE)
#'   }
#'   papi.save(as.data.frame(papi.regions(reset = TRUE), steps = TRUE),
#'             file.path(folder, paste0("rank-", rank, ".csv")))
#' }
#' ranks <- papi.load(folder)
#' summary(ranks)
#' plot(ranks, "page-faults")
#' @name papi_ranks
#' @order 1
NULL

# The tidy counts of any result, by step where steps were kept.
tidy_counts <- function(x) {
  table <- if (inherits(x, "papi_regions") && is_region_tree(x)) {
    as.data.frame(x, steps = TRUE)
  } else if (is_result(x)) {
    flat_table(x)
  }
  if (!all(c("event", "count", "source") %in% names(table))) {
    stop_argument("x", "a result with counts, such as papi.regions()", x)
  }
  plain_table(table)
}

# What one process contributes to new_ranks().
rank_part <- function(x, rank, host = Sys.info()[["nodename"]]) {
  notes <- if (inherits(x, "papi_script")) {
    c(kept_notes(x$total), kept_notes(x$regions),
      if (isTRUE(x$status != 0L)) note("exit_status", status = x$status))
  } else {
    kept_notes(x)
  }
  list(rank = rank, host = host, table = tidy_counts(x), notes = unique(notes))
}

rank_gap <- function(rank, host, reason, events = NA_character_) {
  list(rank = rank, host = host, table = new_counts(events, NA, NA, NA, NA,
                                                    reason))
}

new_ranks <- function(parts, notes = NULL) {
  local_lenience()
  ranks <- vapply(parts, function(part) as.integer(part$rank), 0L)
  parts <- parts[order(ranks)]
  ranks <- sort(ranks)
  tables <- lapply(parts, `[[`, "table")
  sizes <- table_sizes(tables)
  table <- with_known_code(stack_tables(tables))
  table$rank <- rep(ranks, sizes)
  table$host <- rep(vapply(parts, `[[`, "", "host"), sizes)
  for (name in c("method", "reason")) {
    table[[name]] <- rep_len(as.character(table[[name]] %||% NA), nrow(table))
  }
  table <- with_count_columns(table)
  last <- c("event", "count", "source", "method", "reason", "share")
  keys <- setdiff(names(table), c("rank", "host", last))
  said <- lapply(parts, `[[`, "notes")
  said[sizes == 0L] <- list(note("nothing_counted"))
  new_result(table[c("rank", "host", keys, last)], "papi_ranks",
             c(notes, rank_notes(said, ranks)))
}

# Each distinct note once, led by the ranks that it is about unless that is all.
rank_notes <- function(said, ranks) {
  notes <- join_notes(said)
  texts <- note_texts(notes)
  groups <- split(rep(ranks, lengths(said)), factor(texts, unique(texts)))
  Map(function(one, group) {
    if (length(group) < length(ranks)) {
      one$text <- paste0(rank_list(group), ": ", one$text)
      one$values$ranks <- group
    }
    one
  }, notes[!duplicated(texts)], groups, USE.NAMES = FALSE)
}

# The columns that say what a row is the count of, apart from rank and step.
rank_keys <- function(x) {
  keys <- intersect(c("part", "statement", "line", "code", "expression",
                      "region", "path"), names(x))
  keys <- c(keys, rank_parameters(x))
  keys[vapply(keys, function(key) !all(is.na(x[[key]])), NA)]
}

# The inputs of a benchmark, whose counts are not to be added up.
rank_parameters <- function(x) {
  intersect(c(swept_keys(x), "input"), names(x))
}

check_ranks <- function(x, name) {
  if (!all(c("rank", "event", "count", "source") %in% names(x))) {
    stop_argument(name, "a table with rank, event, count and source", x)
  }
  without_idle(table_rows(x, !is.na(x$event)))
}

#' @rdname papi_ranks
#' @export
summary.papi_ranks <- function(object, ...) {
  local_lenience()
  x <- check_ranks(object, "object")
  keys <- c(rank_keys(x), "event")
  # Counts of a model are not to be averaged with those of a machine.
  x$modelled <- x$source %in% "simulated"
  x$modelled[is.na(x$source)] <- any(x$modelled)
  group <- group_rows(x[c(keys, "modelled")])
  cell <- group_rows(new_table(group = group, rank = x$rank))
  sums <- as.vector(rowsum(as.double(x$count), cell))
  first <- !duplicated(cell)
  owner <- x$rank[first]
  cells <- split(which(!is.na(sums)),
                 factor(group[first], seq_len(max(group, 0L)))[!is.na(sums)])
  over <- function(f) {
    vapply(cells, function(at) if (length(at)) f(sums[at]) else NA_real_, 0)
  }
  sources <- vapply(split(marked_sources(x), group), function(source) {
    paste(unique(source[!is.na(source)]), collapse = "; ")
  }, "")
  table <- as_table(c(table_rows(x[keys], !duplicated(group)), list(
    ranks = lengths(cells), min = over(min), mean = over(mean), max = over(max),
    imbalance = over(function(n) if (max(n) > 0) max(n) / mean(n) else 1),
    max_rank = vapply(cells, function(at) owner[at[which.max(sums[at])]][1L],
                      owner[NA_integer_]),
    source = replace(sources, !nzchar(sources), NA)
  )))
  new_result(table, "papi_ranks_summary", result_notes(object))
}

#' @rdname papi_ranks
#' @export
as.data.frame.papi_ranks <- function(x, row.names = NULL, optional = FALSE,
                                     ...) {
  plain_table(x)
}

# A subset may lack what the tree is drawn from.
is_region_tree <- function(x) {
  all(c("region", "path", "depth", "calls", "seconds", "event", "total", "self",
        "source", "method", "reason") %in% names(x)) && !anyNA(x$path)
}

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
#' @order 2
#' @export
print.papi_ranks <- function(x, ...) {
  local_lenience()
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
  local_lenience()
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
#' @order 2
#' @export
plot.papi_ranks <- function(x, event = NULL, region = NULL, ...) {
  local_lenience()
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
  local_par(mai = replace(graphics::par("mai"), 4L, margin))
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
