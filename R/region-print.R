# Printing and plotting regions.

# A subset may lack what the tree is drawn from.
is_region_tree <- function(x) {
  all(c("region", "path", "depth", "calls", "seconds", "event", "total", "self",
        "source", "method", "reason") %in% names(x)) && !anyNA(x$path)
}

region_labels <- function(x) {
  paste0(strrep("  ", pmin(x$depth - 1L, 10L)),
         shorten(encodeString(x$region), 26L))
}

region_lines <- function(x, most = 50L) {
  blocks <- lapply(unique(x$event), function(event) {
    all <- table_rows(x, x$event == event)
    rows <- table_rows(all, seq_len(min(nrow(all), most)))
    whole <- sum(all$self)
    # The shares of a subset would pass for those of the program.
    share <- if (isTRUE(whole > 0) &&
                   nrow(all) == (attr(x, "n_regions") %||% nrow(all))) {
      c("self %", sprintf("%.1f", 100 * rows$self / whole))
    }
    c("", event_heading(all), table_lines(list(
      c("region", region_labels(rows)), c("calls", format_number(rows$calls)),
      c("total", format_number(rows$total)),
      c("self", format_number(rows$self)), share %||% ""
    ), right = 2:5), more_line(nrow(all) - most, "regions"))
  })
  unlist(blocks)[-1L]
}

#' @export
result_notes.papi_regions <- function(x) {
  c(kept_notes(x), if (is_region_tree(x)) {
    gap_notes(list(event = x$event, count = x$total, reason = x$reason))
  })
}

#' @rdname papi.regions
#' @export
print.papi_regions <- function(x, ...) {
  if (!is_region_tree(x)) {
    print(plain_table(x), ...)
    return(invisible(x))
  }
  writeLines(c(
    if (nrow(x)) region_lines(x) else "No region has been counted.",
    note_lines(result_notes(x))
  ))
  invisible(x)
}

#' @rdname papi.regions
#' @export
plot.papi_regions <- function(x, event = NULL, ...) {
  if (!is_region_tree(x)) stop_argument("x", "all columns of papi.regions()", x)
  rows <- table_rows(x, x$event == plotted_event(event, x$event))
  heading <- event_heading(rows)
  largest <- utils::head(order(-rows$total), 30L)
  rows <- table_rows(rows, sort(largest))
  parts <- rbind(rev(rows$self), rev(rows$total - rows$self))
  settings <- utils::modifyList(list(
    height = replace(parts, is.na(parts), 0), col = c("steelblue", "grey80"),
    main = heading, legend.text = c("self", "inner regions"),
    args.legend = list(x = "bottomright", bty = "n", border = NA, horiz = TRUE,
                       inset = c(0, -0.08), xpd = TRUE)
  ), list(...))
  do.call(bar_chart, c(list(rows$total, rows$path, format_number(rows$total)),
                       settings))
  invisible(x)
}
