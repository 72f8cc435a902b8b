# What the plots share.

# Widens the left margin for one label on each row, and gives the size of text
# at which all of them show. The caller restores the margins.
make_room_for_labels <- function(labels) {
  width <- max(graphics::strwidth(labels, "inches"))
  row_height <- graphics::par("pin")[2L] / (1.1 * length(labels))
  size <- min(1, row_height / graphics::par("csi"),
              0.42 * graphics::par("fin")[1L] / width)
  graphics::par(mai = replace(graphics::par("mai"), 2L, size * width + 0.3))
  size
}

# How far an axis must reach for bars and the texts at their ends to fit.
reach_of <- function(lengths, texts, size) {
  taken <- (graphics::strwidth(texts, "inches", cex = size) + 0.15) /
    graphics::par("pin")[1L]
  max(lengths / pmax(1 - taken, 0.1))
}

# Small print at the foot of the figure.
footnote <- function(text) {
  text <- paste(text, collapse = "; ")
  width <- graphics::strwidth(text, "inches")
  size <- min(0.8, 0.95 * graphics::par("fin")[1L] / width)
  graphics::text(graphics::grconvertX(0.5, "nfc"),
                 graphics::grconvertY(0.01, "nfc"), text, adj = c(0.5, 0),
                 cex = size, xpd = NA)
}

# Horizontal bars with their values written beside them, the first on top.
bar_chart <- function(values, labels, texts = format_number(values, 3L), ...) {
  labels <- shorten_apart(labels, 40L)
  local_par(mar = c(2.5, 4, 3, 0.5))
  size <- make_room_for_labels(labels)
  text_size <- min(size, 0.7 * graphics::par("pin")[1L] /
                     max(graphics::strwidth(texts, "inches")))
  lengths <- ifelse(is.na(values), 0, values)
  settings <- utils::modifyList(list(
    height = rev(lengths), names.arg = rev(labels), horiz = TRUE, las = 1L,
    col = "steelblue", border = NA, axes = FALSE, cex.names = size,
    cex.main = 1, xlim = c(0, max(reach_of(lengths, texts, text_size), 1e-9)),
    ylim = c(0.2, 1.2 * length(values)) - c(1.2 * max(4 - length(values), 0), 0)
  ), list(...))
  middles <- do.call(graphics::barplot, settings)
  graphics::text(rev(lengths), middles, rev(texts), pos = 4L, xpd = TRUE,
                 cex = text_size)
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

# An axis with its numbers written as in printouts.
number_axis <- function(side, ...) {
  ticks <- graphics::axTicks(side)
  graphics::axis(side, ticks, format_number(ticks), ...)
}

# The `limits` of a y axis, raised to leave `lines` of text free at the top.
with_headroom <- function(limits, lines, log = "") {
  free <- min(0.5, (lines + 0.5) * graphics::par("csi") /
                graphics::par("pin")[2L])
  if (nzchar(log)) {
    c(limits[1L], limits[1L] * (limits[2L] / limits[1L])^(1 / (1 - free)))
  } else {
    c(limits[1L], limits[1L] + diff(limits) / (1 - free))
  }
}
