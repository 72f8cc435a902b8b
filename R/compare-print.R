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

comparison_labels <- function(x, width) {
  keys <- x[seq_len(match("event", names(x)))]
  key_columns(Filter(function(column) !all(is.na(column)), keys), width)
}

#' @rdname papi.compare
#' @export
print.papi_comparison <- function(x, n = 40L, ...) {
  if (!is_whole_comparison(x)) {
    return(NextMethod())
  }
  shown <- largest_changes(x, n)
  columns <- list(
    before = c("before", format_number(shown$before)),
    after = c("after", format_number(shown$after)),
    change = c("change", format_change(shown$change)),
    verdict = if (!is.null(shown[["verdict"]])) c("", shown$verdict)
  )
  verdicts <- shown[["verdict"]][is.na(shown$reason)]
  writeLines(c(
    block_lines(comparison_labels(shown, 24L), Filter(length, columns),
                "verdict"),
    if (nrow(x) > n) paste("...", nrow(x) - n, "more rows that changed less"),
    wrap_lines(comparison_sources(x)),
    note_lines(c(
      sprintf("NA where %s.", unique(stats::na.omit(shown$reason))),
      verdict_notes[names(verdict_notes) %in% verdicts],
      attr(x, "notes")
    ))
  ))
  invisible(x)
}

comparison_sources <- function(x) {
  sources <- function(column) {
    known <- unique(stats::na.omit(column))
    if (length(known)) paste(known, collapse = "; ") else "not stated"
  }
  paste0("Source before: ", sources(x$source_before), ". After: ",
         sources(x$source_after), ".")
}

#' @rdname papi.compare
#' @export
plot.papi_comparison <- function(x, n = 20L, ...) {
  if (!is_whole_comparison(x)) {
    stop_argument("x", "a result of papi.compare() with all its columns", x)
  }
  shown <- largest_changes(x, n)
  shown <- table_rows(shown, rev(seq_len(nrow(shown))))
  labels <- lapply(unname(comparison_labels(shown, 22L)), trimws)
  labels <- do.call(paste, c(labels, sep = ", "))[-1L]
  labels <- shorten(gsub("^(, )+|(, )(, )+", "\\2", labels), 46L)
  margin <- min(max(graphics::strwidth(labels, "inches")) + 0.4,
                0.6 * graphics::par("fin")[1L])
  old <- graphics::par(mai = replace(graphics::par("mai"), 2L, margin))
  on.exit(graphics::par(old))
  percent <- ifelse(is.finite(shown$change), 100 * shown$change, 0)
  colours <- ifelse(percent > 0, "firebrick", "steelblue")
  noise <- which(shown[["verdict"]] == "noise")
  span <- max(diff(range(percent, 0)), 1)
  middles <- do.call(graphics::barplot, utils::modifyList(list(
    height = percent, names.arg = labels, horiz = TRUE, las = 1L, border = NA,
    col = replace(colours, noise, "grey70"), xlab = "Change from before (%)",
    xlim = range(percent, 0) + c(0, 0.4 * span),
    sub = comparison_sources(x)
  ), list(...)))
  graphics::abline(v = 0)
  texts <- format_change(shown$change)
  texts[noise] <- paste(texts[noise], "(noise)")
  graphics::text(pmax(percent, 0), middles, texts, pos = 4L, xpd = TRUE)
  invisible(x)
}
