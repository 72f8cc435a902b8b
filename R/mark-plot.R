# Plotting the results of papi.mark().

#' @rdname summary.papi_mark
#' @export
plot.papi_mark <- function(x, measures = NULL, ...) {
  values <- mark_values(x, if (is.null(measures)) "real_time" else times)
  known <- unique(values$measure[!is.na(values$value)])
  if (is.character(measures)) {
    other <- !measures %in% times
    if (any(other)) measures[other] <- check_events(measures[other], "measures")
  }
  measures <- measures %||% utils::head(known, 6L)
  if (!is.character(measures) || !length(measures) ||
        !all(measures %in% known)) {
    stop_argument("measures", paste("some of", enumerate(known)), measures)
  }
  keys <- attr(x, "keys")
  along <- Find(function(key) {
    is.numeric(values[[key]]) && length(unique(values[[key]])) > 1L
  }, keys)
  values$series <- key_labels(values[setdiff(keys, along)], 22L)
  values$group <- group_rows(values[setdiff(keys, along)])
  old <- graphics::par(mfrow = grDevices::n2mfrow(length(measures)), las = 1L,
                       mar = c(4, 6, 2, 2), cex.main = 1)
  on.exit(graphics::par(old))
  for (measure in measures) {
    part <- table_rows(values, values$measure == measure & !is.na(values$value))
    if (measure %in% times) {
      unit <- time_unit(stats::median(part$value))
      part$value <- part$value * unit[[1L]]
      title <- paste0(measure, " (", names(unit), ")")
    } else {
      title <- event_heading(list(event = measure, source = part$source))
    }
    if (is.null(along)) {
      plot_samples(part, title, ...)
    } else {
      plot_sweep(part, along, title, ...)
    }
  }
  invisible(x)
}

plot_samples <- function(part, title, ...) {
  labels <- rev(part$series[!duplicated(part$group)])
  margin <- min(max(graphics::strwidth(labels, "inches")) + 0.3,
                graphics::par("fin")[1L] / 2)
  graphics::par(mai = replace(graphics::par("mai"), 2L, margin))
  log <- log_axis(part$value, "x")
  do.call(graphics::boxplot, utils::modifyList(list(
    x = rev(split(part$value, part$group)), names = labels, horizontal = TRUE,
    main = title, col = rev(chart_colours(length(labels))), log = log,
    ylim = axis_range(part$value, log), xaxt = "n",
    xlab = if (nzchar(log)) "log scale"
  ), list(...)))
  number_axis(1L)
}

plot_sweep <- function(part, along, title, ...) {
  steps <- sort(unique(part[[along]]))
  medians <- tapply(part$value, list(match(part[[along]], steps), part$group),
                    stats::median)
  colours <- chart_colours(ncol(medians))
  log_x <- log_axis(steps, "x")
  log_y <- log_axis(stats::na.omit(c(medians)), "y")
  do.call(graphics::matplot, utils::modifyList(list(
    x = steps, y = medians, type = "b", lty = 1L, pch = 19L, col = colours,
    xlab = paste0(along, if (nzchar(log_x)) " (log scale)"), ylab = "",
    main = paste0(title, if (nzchar(log_y)) ", log scale"), axes = FALSE,
    frame.plot = TRUE, log = paste0(log_x, log_y),
    ylim = with_headroom(axis_range(medians, log_y), ncol(medians), log_y)
  ), list(...)))
  for (side in 1:2) number_axis(side)
  graphics::legend("topleft", part$series[!duplicated(part$group)],
                   col = colours, lty = 1L, pch = 19L, bty = "n")
}
