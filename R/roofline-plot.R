# The chart of a roofline, in GFLOP/s against FLOP/byte.

#' @rdname papi.roofline
#' @export
plot.papi_roofline <- function(x, ...) {
  shown <- if (is_whole_roofline(x)) which(x$intensity > 0)
  if (length(shown) == 0L) {
    stop_papi("state", "There is nothing to plot. It takes all the columns of ",
              "a roofline, and an expression with both operations and bytes.")
  }
  points <- table_rows(plain_table(x), shown)
  rate <- points$flops_per_second / 1e9
  tops <- roofline_ceilings(points)
  ridges <- tops$peak / tops$bandwidth
  xlim <- range(points$intensity / 3, points$intensity * 3, ridges / 10,
                ridges * 10)
  old <- graphics::par(mar = c(5.5, 5.5, 2.5, 1), las = 1L)
  on.exit(graphics::par(old))
  do.call(graphics::plot.default, utils::modifyList(list(
    x = points$intensity, y = rate, type = "n", log = "xy", xlim = xlim,
    ylim = with_headroom(range(rate / 2, rate, tops$peak / 1e9,
                               xlim[1L] * tops$bandwidth / 1e9),
                         nrow(tops) + 1L, "y"),
    axes = FALSE, frame.plot = TRUE, main = "Roofline", cex.main = 1,
    xlab = "Intensity (FLOP/byte)", ylab = ""
  ), list(...)))
  graphics::grid(lty = 1L, col = "grey92", equilogs = FALSE)
  number_axis(1L)
  number_axis(2L)
  if (!"ylab" %in% ...names()) graphics::title(ylab = "GFLOP/s", line = 4)
  colours <- chart_colours(nrow(tops))
  draw_roofs(tops, colours)
  colours <- colours[match_rows(points[c("peak", "bandwidth")],
                                tops[c("peak", "bandwidth")])]
  graphics::segments(points$intensity, rate, points$intensity,
                     points$roof / 1e9, lty = 3L, col = colours)
  graphics::points(points$intensity, rate, pch = 19L, col = colours)
  label_points(points$intensity, rate, shorten_apart(points$expression, 24L))
  footnote(c(roofline_sources(points), if (length(shown) < nrow(x)) {
    paste("not shown:", enumerate(shorten(x$expression[-shown], 24L)))
  }))
  invisible(x)
}

draw_roofs <- function(tops, colours) {
  ends <- graphics::grconvertX(0:1, "npc")
  for (at in seq_len(nrow(tops))) {
    intensity <- sort(c(ends, tops$peak[at] / tops$bandwidth[at]))
    graphics::lines(intensity,
                    pmin(tops$peak[at], intensity * tops$bandwidth[at]) / 1e9,
                    col = colours[at], lwd = 2)
  }
  graphics::legend(
    "topleft", bty = "n", cex = 0.8, col = colours, lwd = 2,
    legend = paste0(tops$label, ": ", three_digits(tops$bandwidth / 1e9),
                    " GB/s, ", three_digits(tops$peak / 1e9), " GFLOP/s (",
                    tops$instructions, ")")
  )
}

# Each label goes beside its point, and lower if another is in its way.
label_points <- function(x, y, labels, size = 0.8) {
  width <- graphics::strwidth(labels, "inches", cex = size)
  height <- size * graphics::par("csi")
  left <- graphics::grconvertX(x, to = "inches") + 0.08
  flipped <- left + width > graphics::grconvertX(1, "npc", "inches")
  left[flipped] <- (left - width - 0.16)[flipped]
  level <- graphics::grconvertY(y, to = "inches")
  placed <- integer()
  for (at in order(-level)) {
    near <- placed[left[placed] < left[at] + width[at] &
                     left[at] < left[placed] + width[placed]]
    level[at] <- min(level[at], level[near] - 0.8 * height)
    placed <- c(placed, at)
  }
  graphics::text(graphics::grconvertX(left, "inches"),
                 graphics::grconvertY(level, "inches"), labels, adj = 0,
                 cex = size, xpd = NA)
}
