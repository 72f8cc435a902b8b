# Printing and plotting the result of papi.compare().

comparison_columns <- c("event", "before", "after", "change", "source_before",
                        "source_after", "reason")

is_whole_comparison <- function(x) {
  nrow(x) > 0L && all(comparison_columns %in% names(x))
}

# By how much each count changed. One that a side lacks changed by all of it.
change_sizes <- function(x) {
  alone <- is.na(x$before) != is.na(x$after)
  ifelse(alone, pmax(x$before, x$after, na.rm = TRUE),
         replace(abs(x$after - x$before), is.na(x$change), NA))
}

is_part <- function(x, part) (x[["part"]] %||% character(nrow(x))) %in% part

is_total <- function(x) is_part(x, "total")

# Events in their order, and the rows of each by size. Totals come first.
shown_order <- function(x) {
  order(!is_total(x), match(x$event, x$event),
        is_part(x, c("line", "profile")), -change_sizes(x))
}

# The `n` rows that changed most. Events share no unit, so they take turns.
largest_changes <- function(x, n) {
  x <- table_rows(plain_table(x), shown_order(x))
  turn <- stats::ave(-change_sizes(x), x$event, FUN = function(size) {
    rank(size, ties.method = "first")
  })
  rows <- order(!is_total(x), turn, -abs(x$change))
  table_rows(x, sort(utils::head(rows, check_whole(n, "n"))))
}

# The rows for whole runs, or NULL. Those of two profiles are sums of lines.
total_changes <- function(x) {
  x <- plain_table(x)
  if (any(is_total(x))) {
    table_rows(x, is_total(x))
  } else if (is_by_line(x) && is.null(x[["part"]])) {
    before <- sum(x$before)
    after <- sum(x$after)
    new_table(event = x$event[1L], before = before, after = after,
              change = if (anyNA(x$change)) NA else (after - before) / before)
  }
}

is_by_line <- function(x) {
  all(c("file", "line", "text", "line_before", "line_after") %in% names(x))
}

# The keys before `event` that tell rows apart. The parts of a script share one
# column, as each row has a statement or a region but not both.
comparison_places <- function(x) {
  if (is_by_line(x)) {
    return(line_places(x))
  }
  keys <- as.list(x[seq_len(match("event", names(x)) - 1L)])
  if (!is.null(keys[["part"]])) {
    for (key in intersect(c("code", "region", "path"), names(keys))) {
      keys$part <- ifelse(is.na(keys[[key]]), keys$part, keys[[key]])
      keys[[key]] <- NULL
    }
  }
  Filter(function(column) !all(is.na(column)), keys)
}

line_places <- function(x) {
  place <- line_labels(x, path_ends)
  text <- ifelse(is.na(place), x[["name"]], x$text)
  for (key in intersect(c("cause", "part"), names(x))) {
    text <- ifelse(is.na(text) & is.na(place), x[[key]], text)
  }
  Filter(function(column) !all(is.na(column)), list(line = place, code = text))
}

change_texts <- function(rows) {
  columns <- if (is_by_line(rows)) c("line_before", "line_after") else
    c("before", "after")
  lacks <- lapply(rows[columns], is.na)
  texts <- format_change(rows$change)
  texts[lacks[[2L]] & !lacks[[1L]]] <- "only before"
  texts[lacks[[1L]] & !lacks[[2L]]] <- "only after"
  texts
}

# A `ratio` and its bounds as one text.
ratio_texts <- function(rows) {
  figure <- function(x) format_number(signif(x, 3L), 3L)
  bounds <- ifelse(
    is.na(rows$lower) | (rows$lower == rows$upper) %in% TRUE, "",
    ifelse(is.na(rows$upper), paste0(" (over ", figure(rows$lower), ")"),
           paste0(" (", figure(rows$lower), " to ", figure(rows$upper), ")"))
  )
  ifelse(is.na(rows$ratio), change_texts(rows),
         paste0(figure(rows$ratio), bounds))
}

readable_counts <- function(counts, events) {
  units <- event_units(events)
  ifelse(units == "ns", format_seconds(counts / 1e9),
         ifelse(units == "bytes", format_bytes(counts), format_number(counts)))
}

change_lines <- function(rows, keys, ratios = FALSE) {
  verdict <- rows[["verdict"]]
  ratios <- ratios && !is.null(rows[["ratio"]])
  columns <- list(
    before = c("before", readable_counts(rows$before, rows$event)),
    after = c("after", readable_counts(rows$after, rows$event)),
    change = if (!ratios) c("change", change_texts(rows)),
    ratio = if (ratios) c("ratio (95%)", ratio_texts(rows)),
    verdict = if (!is.null(verdict)) {
      c("", replace(verdict, is.na(rows$before + rows$after), ""))
    }
  )
  width <- if (identical(names(keys), c("line", "code"))) 24L else
    max(32L %/% length(keys), 16L)
  block_lines(key_columns(keys, width), Filter(length, columns),
              c("ratio", "verdict"))
}

comparison_lines <- function(x, totals) {
  if (length(comparison_places(x)) == 0L) {
    return(change_lines(x, list(event = x$event), ratios = TRUE))
  }
  x <- table_rows(x, !is_total(x))
  apart <- is_part(x, c("cause", "profile"))
  sections <- split(seq_len(nrow(x)), group_rows(list(x$event, apart)))
  c(
    if (!is.null(totals)) {
      c(change_lines(totals, list(total = totals$event), ratios = TRUE), "")
    },
    unlist(use.names = FALSE, lapply(sections, function(at) {
      rows <- table_rows(x, at)
      places <- if (identical(rows[["part"]][1L], "cause")) rows["cause"] else
        comparison_places(rows)
      c(rows$event[1L], change_lines(rows, places), "")
    }))
  )
}

less_changed_line <- function(x, n) {
  if (nrow(x) > n) paste("...", nrow(x) - n, "more rows that changed less")
}

#' @rdname papi.compare
#' @export
print.papi_comparison <- function(x, n = 40L, ...) {
  local_lenience()
  if (!is_whole_comparison(x)) {
    return(NextMethod())
  }
  shown <- largest_changes(x, n)
  writeLines(c(
    comparison_lines(shown, total_changes(x)), less_changed_line(x, n),
    wrap_lines(comparison_sources(x)),
    note_lines(c(comparison_notes(shown), kept_notes(x)))
  ))
  invisible(x)
}

comparison_notes <- function(rows) {
  explained <- !is.na(rows[["reason"]])
  verdicts <- rows[["verdict"]][!explained]
  of_runs <- "part" %in% names(rows) || is_by_line(rows)
  c(notes_for("no_difference", reason = unique(rows[["reason"]][explained])),
    verdict_notes(if (of_runs) setdiff(verdicts, "unknown") else verdicts),
    if (of_runs && !is_by_line(rows) && "unknown" %in% verdicts) {
      note("single_runs")
    })
}

#' @export
result_notes.papi_comparison <- function(x) {
  c(comparison_notes(x), kept_notes(x))
}

comparison_sources <- function(x) {
  sources <- function(column) {
    known <- unique(stats::na.omit(read_provenance(column)$source))
    if (length(known)) enumerate(known) else "not stated"
  }
  methods <- read_provenance(c(x$source_before, x$source_after))$method
  paste0("Source before: ", sources(x$source_before), ". After: ",
         sources(x$source_after), ".",
         inexact_text(rep(x$event, 2L), methods))
}

#' @rdname papi.compare
#' @export
plot.papi_comparison <- function(x, n = 20L, ...) {
  local_lenience()
  if (!is_whole_comparison(x)) {
    stop_argument("x", "a result of papi.compare() with all its columns", x)
  }
  shown <- largest_changes(x, n)
  shown <- table_rows(shown, rev(seq_len(nrow(shown))))
  labels <- key_labels(c(comparison_places(shown), shown["event"]), 22L)
  labels <- shorten_apart(gsub("^(, )+|(, )(, )+", "\\2", labels), 46L)
  local_par(mar = c(5.5, 4, 2, 1))
  size <- make_room_for_labels(labels)
  percent <- ifelse(is.finite(shown$change), 100 * shown$change, 0)
  colours <- ifelse(percent > 0, "firebrick", "steelblue")
  noise <- which(shown[["verdict"]] == "noise")
  texts <- change_texts(shown)
  texts[noise] <- paste(texts[noise], "(noise)")
  left <- min(percent, 0)
  middles <- do.call(graphics::barplot, utils::modifyList(list(
    height = percent, names.arg = labels, horiz = TRUE, las = 1L, border = NA,
    col = replace(colours, noise, "grey70"), xlab = "Change from before (%)",
    cex.names = size,
    xlim = left + c(0, max(reach_of(pmax(percent, 0) - left, texts, size), 1))
  ), list(...)))
  graphics::abline(v = 0)
  graphics::text(pmax(percent, 0), middles, texts, pos = 4L, xpd = TRUE,
                 cex = size)
  footnote(c(less_changed_line(x, n), comparison_sources(x)))
  invisible(x)
}
