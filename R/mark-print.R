# Printing and plotting the results of papi.mark().

format_seconds <- function(seconds) {
  step <- 1L + (seconds < 1) + (seconds < 1e-3) + (seconds < 1e-6)
  ifelse(is.na(seconds), "NA", paste(
    format_number(signif(seconds * 1000^(step - 1L), 3L), 3L),
    c("s", "ms", "us", "ns")[step]
  ))
}

format_measure <- function(values, measure) {
  measure <- rep_len(measure, length(values))
  text <- trimws(paste(format_number(values, 3L), event_units(measure)))
  timed <- measure %in% times
  replace(text, timed, format_seconds(values[timed]))
}

# Each key as a column of text, under its name.
key_columns <- function(keys, width = 30L) {
  Map(function(name, column) {
    if (is.numeric(column)) {
      text <- replace(format_number(column), is.na(column), "")
      format(c(name, text), justify = "right")
    } else {
      text <- replace(paste(column), is.na(column), "")
      c(name, shorten(encodeString(text), width))
    }
  }, names(keys), keys)
}

# Lines of 80 characters, in as many blocks as it takes, each led by the keys.
block_lines <- function(keys, columns, left = character()) {
  width <- function(column) max(nchar(column, "width")) + 2L
  room <- 82L - sum(vapply(keys, width, 0L))
  block <- integer(length(columns))
  used <- 0L
  for (at in seq_along(columns)) {
    overflows <- used > 0L && used + width(columns[[at]]) > room
    block[at] <- max(block) + overflows
    used <- width(columns[[at]]) + if (overflows) 0L else used
  }
  lines <- lapply(split(columns, block), function(part) {
    c("",
      table_lines(c(keys, part), length(keys) + which(!names(part) %in% left)))
  })
  unlist(lines, use.names = FALSE)[-1L]
}

#' @rdname summary.papi_mark
#' @export
print.papi_mark <- function(x, ...) {
  keys <- attr(x, "keys")
  if (nrow(x) == 0L || !has_samples(x)) {
    print(plain_table(x))
    return(invisible(x))
  }
  samples <- mark_samples(x)
  timeless <- all(is.na(samples$real_time))
  shown <- setdiff(names(x), c(keys, "proc_time", if (timeless) "real_time"))
  columns <- Map(function(name, column) {
    c(name,
      if (is.numeric(column)) format_measure(column, name) else paste(column))
  }, shown, unclass(x)[shown])
  partly <- unique(samples$event[is.na(samples$count)])
  writeLines(c(
    block_lines(key_columns(unclass(x)[keys]), columns),
    wrap_lines(paste0("Medians. ", sources_line(as.data.frame(x)))),
    note_lines(c(
      attr(x, "notes"),
      if (length(partly)) "Medians leave out the iterations without a count.",
      gap_notes(samples),
      if (timeless) "Times and rates are NA: simulated code runs far slower."
    ))
  ))
  invisible(x)
}

verdict_notes <- c(
  noise = "\"noise\": the difference is within what the iterations vary by.",
  unknown = "\"unknown\": too few iterations to tell; 10 will do."
)

#' @export
print.papi_mark_summary <- function(x, ...) {
  at <- match(c("measure", "median", "lower", "upper", "source"), names(x))
  if (anyNA(at) || nrow(x) == 0L || is.null(attr(x, "level"))) {
    return(NextMethod())
  }
  for (measure in unique(x$measure)) {
    part <- table_rows(plain_table(x), x$measure == measure)
    writeLines(c(
      paste0(measure, " [", toString(unique(stats::na.omit(part$source))), "]"),
      summary_lines(part, seq_len(at[1L] - 1L), attr(x, "level")), ""
    ))
  }
  writeLines(note_lines(verdict_notes[names(verdict_notes) %in% x$verdict]))
  invisible(x)
}

summary_lines <- function(part, keys, level) {
  relative <- "verdict" %in% names(part)
  bound <- function(values) {
    if (relative) format_number(values, 3L) else
      format_measure(values, part$measure)
  }
  interval <- paste(bound(part$lower), "to", bound(part$upper))
  columns <- list(
    median = c("median", format_measure(part$median, part$measure)),
    ratio = if (relative) c("ratio", format_number(part$ratio, 3L)),
    interval = c(paste(format_percent(level), "interval"),
                 ifelse(is.na(part$lower + part$upper), "", interval)),
    verdict = if (relative) c("", part$verdict)
  )
  block_lines(key_columns(part[keys], 26L), Filter(length, columns), "verdict")
}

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
  series <- key_columns(values[setdiff(keys, along)], 22L)
  values$series <- do.call(paste,
                           c(unname(lapply(series, trimws)), sep = ", "))[-1L]
  values$group <- group_rows(values[setdiff(keys, along)])
  old <- graphics::par(mfrow = grDevices::n2mfrow(length(measures)), las = 1L,
                       mar = c(4, 5, 2, 2))
  on.exit(graphics::par(old))
  for (measure in measures) {
    part <- table_rows(values, values$measure == measure & !is.na(values$value))
    title <- paste0(measure, if (measure %in% times) " (s)" else
      paste0(" [", toString(unique(part$source)), "]"))
    if (is.null(along)) {
      plot_samples(part, title, ...)
    } else {
      plot_sweep(part, along, title, ...)
    }
  }
  invisible(x)
}

# A logarithmic axis where values are positive and far apart.
log_axis <- function(values, axis) {
  if (min(values) > 0 && max(values) / min(values) >= 50) axis else ""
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
    ylim = range(part$value, if (!nzchar(log)) 0)
  ), list(...)))
}

plot_sweep <- function(part, along, title, ...) {
  steps <- sort(unique(part[[along]]))
  medians <- tapply(part$value, list(match(part[[along]], steps), part$group),
                    stats::median)
  colours <- chart_colours(ncol(medians))
  log_y <- log_axis(stats::na.omit(c(medians)), "y")
  do.call(graphics::matplot, utils::modifyList(list(
    x = steps, y = medians, type = "b", lty = 1L, pch = 19L, col = colours,
    xlab = along, ylab = "", main = title,
    log = paste0(log_axis(steps, "x"), log_y),
    ylim = range(medians, if (!nzchar(log_y)) c(0, all(medians %in% 0)),
                 na.rm = TRUE)
  ), list(...)))
  graphics::legend("topleft", part$series[!duplicated(part$group)],
                   col = colours, lty = 1L, pch = 19L, bty = "n")
}
