# Printing the results of papi.mark().

format_measure <- function(values, measure) {
  measure <- rep_len(measure, length(values))
  text <- trimws(paste(format_number(values, 3L), event_units(measure)))
  sized <- event_units(measure) == "bytes"
  text[sized] <- format_bytes(values[sized])
  timed <- measure %in% times
  replace(text, timed, format_seconds(values[timed]))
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
  writeLines(c(
    block_lines(key_columns(unclass(x)[keys]), columns),
    wrap_lines(paste0("Medians. ", sources_line(as.data.frame(x)))),
    note_lines(result_notes(x))
  ))
  invisible(x)
}

#' @export
result_notes.papi_mark <- function(x) {
  if (nrow(x) == 0L || !has_samples(x)) {
    return(kept_notes(x))
  }
  samples <- mark_samples(x)
  c(kept_notes(x), if (anyNA(samples$count)) note("partial_medians"),
    gap_notes(samples), dead_notes(samples),
    if (all(is.na(samples$real_time))) note("timeless"))
}

dead_notes <- function(samples) {
  dead <- is_dead_count(samples, samples$proc_time)
  events <- setdiff(samples$event[dead], samples$event[!dead])
  if (length(events)) note("dead_counter", events = events)
}

#' @export
result_notes.papi_mark_summary <- function(x) verdict_notes(x[["verdict"]])

#' @export
print.papi_mark_summary <- function(x, ...) {
  at <- match(c("measure", "median", "lower", "upper", "source"), names(x))
  if (anyNA(at) || nrow(x) == 0L || is.null(attr(x, "level"))) {
    return(NextMethod())
  }
  for (measure in unique(x$measure)) {
    part <- table_rows(plain_table(x), x$measure == measure)
    writeLines(c(
      paste0(measure, " [", paste(unique(stats::na.omit(part$source)),
                                  collapse = "; "), "]"),
      summary_lines(part, seq_len(at[1L] - 1L), attr(x, "level")), ""
    ))
  }
  writeLines(note_lines(result_notes(x)))
  invisible(x)
}

summary_lines <- function(part, keys, level) {
  relative <- "verdict" %in% names(part)
  bound <- function(values) {
    if (relative) format_number(values, 3L) else
      format_measure(values, part$measure)
  }
  interval <- paste(bound(part$lower), "to", bound(part$upper))
  open <- !is.finite(part$upper)
  interval[open] <- paste(bound(part$lower), "or more")[open]
  ratio <- if (relative) {
    ifelse(!is.finite(part$ratio) & part$verdict == "more", "from 0",
           format_number(part$ratio, 3L))
  }
  columns <- list(
    median = c("median", format_measure(part$median, part$measure)),
    ratio = if (relative) c("ratio", ratio),
    interval = c(paste(format_percent(level), "interval"),
                 ifelse(is.finite(part$lower), interval, "")),
    verdict = if (relative) c("", part$verdict)
  )
  block_lines(key_columns(part[keys], 26L), Filter(length, columns), "verdict")
}
