# Printing and plotting the result of papi.compare().

comparison_columns <- c("event", "before", "after", "change", "source_before",
                        "source_after", "reason")

is_whole_comparison <- function(x) {
  nrow(x) > 0L && all(comparison_columns %in% names(x))
}

# The `n` rows that changed most, in their order.
largest_changes <- function(x, n) {
  rows <- utils::head(order(-abs(x$change)), check_whole(n, "n"))
  table_rows(plain_table(x), sort(rows))
}

# The keys before `event` that tell rows apart. The parts of a script share one
# column, as each row has a statement or a region but not both.
comparison_places <- function(x) {
  keys <- as.list(x[seq_len(match("event", names(x)) - 1L)])
  if (!is.null(keys[["part"]])) {
    for (key in intersect(c("code", "region", "path"), names(keys))) {
      keys$part <- ifelse(is.na(keys[[key]]), keys$part, keys[[key]])
      keys[[key]] <- NULL
    }
  }
  Filter(function(column) !all(is.na(column)), keys)
}

change_lines <- function(rows, keys) {
  columns <- list(
    before = c("before", format_number(rows$before)),
    after = c("after", format_number(rows$after)),
    change = c("change", format_change(rows$change)),
    verdict = if (!is.null(rows[["verdict"]])) c("", rows$verdict)
  )
  block_lines(key_columns(keys, max(32L %/% length(keys), 16L)),
              Filter(length, columns), "verdict")
}

comparison_lines <- function(x) {
  places <- comparison_places(x)
  events <- with_unit(x$event)
  if (length(places) == 0L) {
    return(change_lines(x, list(event = events)))
  }
  unlist(lapply(unique(events), function(event) {
    rows <- events == event
    c(event, change_lines(table_rows(x, rows), lapply(places, `[`, rows)), "")
  }))
}

less_changed_line <- function(x, n) {
  if (nrow(x) > n) paste("...", nrow(x) - n, "more rows that changed less")
}

#' @rdname papi.compare
#' @export
print.papi_comparison <- function(x, n = 40L, ...) {
  if (!is_whole_comparison(x)) {
    return(NextMethod())
  }
  shown <- largest_changes(x, n)
  writeLines(c(
    comparison_lines(shown), less_changed_line(x, n),
    wrap_lines(comparison_sources(x)),
    note_lines(c(comparison_notes(shown), kept_notes(x)))
  ))
  invisible(x)
}

comparison_notes <- function(rows) {
  explained <- !is.na(rows[["reason"]])
  c(notes_for("no_difference", reason = unique(rows[["reason"]][explained])),
    verdict_notes(rows[["verdict"]][!explained]))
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
  if (!is_whole_comparison(x)) {
    stop_argument("x", "a result of papi.compare() with all its columns", x)
  }
  shown <- largest_changes(x, n)
  shown <- table_rows(shown, rev(seq_len(nrow(shown))))
  labels <- key_labels(c(comparison_places(shown), shown["event"]), 22L)
  labels <- shorten_apart(gsub("^(, )+|(, )(, )+", "\\2", labels), 46L)
  old <- graphics::par(mar = c(5.5, 4, 2, 1))
  on.exit(graphics::par(old))
  size <- make_room_for_labels(labels)
  percent <- ifelse(is.finite(shown$change), 100 * shown$change, 0)
  colours <- ifelse(percent > 0, "firebrick", "steelblue")
  noise <- which(shown[["verdict"]] == "noise")
  texts <- format_change(shown$change)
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
