# What the plots share.

# Horizontal bars with their values written beside them, the first on top.
bar_chart <- function(values, labels, texts = format_number(values, 3L), ...) {
  labels <- shorten(labels, 40L)
  margin <- max(graphics::strwidth(labels, "inches")) + 0.4
  old <- graphics::par(mai = replace(graphics::par("mai"), 2L, margin))
  on.exit(graphics::par(old))
  lengths <- rev(ifelse(is.na(values), 0, values))
  settings <- utils::modifyList(list(
    height = lengths, names.arg = rev(labels), horiz = TRUE, las = 1L,
    col = "steelblue", border = NA, axes = FALSE,
    xlim = c(0, 1.6 * max(lengths, 1e-9))
  ), list(...))
  middles <- do.call(graphics::barplot, settings)
  graphics::text(lengths, middles, rev(texts), pos = 4L, xpd = TRUE)
}

chart_colours <- function(n) grDevices::hcl.colors(n, "Dark 3")

# The canonical name of the event to plot, among those of a result.
plotted_event <- function(event, events) {
  if (length(events) == 0L) stop_papi("state", "There are no counts to plot.")
  if (is.null(event)) {
    return(events[1L])
  }
  if (!check_string(event, "event") %in% events) {
    event <- check_events(event, "event")
  }
  if (!event %in% events) {
    stop_argument("event", enumerate(quoted(unique(events)), "or"), event)
  }
  event
}

# A logarithmic axis where values are positive and far apart.
log_axis <- function(values, axis) {
  if (min(values) > 0 && max(values) / min(values) >= 50) axis else ""
}

# A linear axis starts at 0, and reaches 1 if that is all there is.
axis_range <- function(values, log = "") {
  range(values, if (!nzchar(log)) c(0, all(values %in% c(0, NA))), na.rm = TRUE)
}
