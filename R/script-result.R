# The counts of a script: printing, plotting and its table.

# The event that best stands for the cost of a statement comes first.
ranked_events <- function(counts) {
  events <- unique(counts$event[!is.na(counts$count)])
  events[order(match(events, c("perf::TASK-CLOCK", "PAPI_TOT_INS")))]
}

event_column <- function(rows) {
  label <- shorten(sub("^perf::", "", rows$event[1L]), 18L)
  if (is_time(rows$event[1L])) {
    c(paste(label, "ms"), sprintf("%.1f", rows$count / 1e6))
  } else {
    c(label, format_number(rows$count))
  }
}

# The columns of `keys`, then one for each of `events`. `text` goes after column
# `at`, shortened so that the lines fit.
event_table_lines <- function(counts, events, keys, text, at) {
  columns <- c(keys, lapply(events, function(event) {
    event_column(table_rows(counts, counts$event == event))
  }))
  room <- 78L - max(nchar(table_lines(columns)))
  columns <- append(columns, list(shorten(text, max(room, 12L))), at)
  table_lines(columns, right = seq_along(columns)[-(at + 1L)])
}

statement_lines <- function(statements, most = 10L) {
  events <- utils::head(ranked_events(statements), 3L)
  events <- events[events != "perf::CONTEXT-SWITCHES" | length(events) < 3L]
  if (length(events) == 0L) {
    return(NULL)
  }
  first <- table_rows(statements, statements$event == events[1L])
  top <- sort(utils::head(order(-first$count), most))
  share <- 100 * first$count[top] / max(sum(first$count, na.rm = TRUE), 1)
  shown <- table_rows(statements,
                      statements$statement %in% first$statement[top])
  c("", event_table_lines(
    shown, events,
    list(c("line", first$line[top]), c("%", sprintf("%.1f", share))),
    c("statement", gsub("[[:cntrl:]]", " ", first$code[top])), 1L
  ), more_line(nrow(first) - most, "statements"))
}

interval_lines <- function(intervals) {
  column <- function(name, counts) {
    c(name, readable_counts(round(counts), intervals$event))
  }
  c(table_lines(right = 2:4, list(
    c(paste(max(intervals$runs), "runs"), intervals$event),
    column("median", intervals$median), column("95% from", intervals$lower),
    column("to", intervals$upper)
  )), "", "The run in the middle:")
}

script_heading <- function(x) {
  last <- utils::tail(x$statements, 1L)
  stopped <- stats::na.omit(last$line[last$finished %in% FALSE])
  paste0(
    shorten(encodeString(basename(x$file)), 36L), ": ",
    if (is.na(x$status)) "ended" else paste("exit status", x$status),
    if (length(stopped)) paste0(", at line ", stopped[1L]),
    if (isTRUE(x$ranks > 1L)) paste0(" (rank ", x$rank, " of ", x$ranks, ")")
  )
}

#' @rdname papi.script
#' @export
print.papi_script <- function(x, ...) {
  local_lenience()
  notes <- note_lines(result_notes(x))
  old <- local_options(list(pbdPAPI.notes = FALSE)) # the parts share theirs
  writeLines(c(script_heading(x), ""))
  if (!is.null(x$intervals)) writeLines(interval_lines(x$intervals))
  if (!is.null(x$total)) writeLines(stat_lines(x$total, 3L))
  writeLines(as.character(statement_lines(x$statements)))
  if (NROW(x$regions)) {
    events <- utils::head(ranked_events(as.data.frame(x$regions)), 2L)
    regions <- table_rows(x$regions, x$regions$event %in% events)
    writeLines(c("", region_lines(regions, 20L)))
  }
  if (!is.null(x$profile)) {
    writeLines("")
    print(x$profile)
  }
  options(old)
  writeLines(c(if (length(notes) && !is.null(x$total)) "", notes,
               stat_advice_lines(x$total)))
  invisible(x)
}

#' @export
result_notes.papi_script <- function(x) {
  parts <- Filter(length, list(x$total, if (NROW(x$regions)) x$regions,
                               x$profile))
  c(kept_notes(x), join_notes(lapply(parts, result_notes)))
}

#' @rdname papi.script
#' @export
plot.papi_script <- function(x, event = NULL, ...) {
  local_lenience()
  if (is.null(event) && !is.null(x$profile)) {
    plot(x$profile, ...)
    return(invisible(x))
  }
  event <- plotted_event(event, ranked_events(x$statements))
  rows <- table_rows(x$statements, x$statements$event == event)
  rows <- table_rows(rows, sort(utils::head(order(-rows$count), 20L)))
  settings <- utils::modifyList(list(main = event_heading(rows)), list(...))
  do.call(bar_chart, c(list(rows$count, paste0(rows$line, ": ", rows$code)),
                       settings))
  invisible(x)
}

kept_arguments <- function(args, settings) {
  if (settings$source_kept == "all" || length(args) == 0L) unname(args) else
    without_secrets(unname(args))
}

new_script <- function(file, status = NA_integer_, total = NULL,
                       statements = NULL, regions = NULL, profile = NULL,
                       notes = NULL, place = job_place()) {
  new_result(c(list(
    file = file, args = character(), status = status, total = total,
    statements = statements, regions = regions, profile = profile,
    notes = character()
  ), place), "papi_script", notes)
}

#' @rdname papi.script
#' @export
as.data.frame.papi_script <- function(x, row.names = NULL, optional = FALSE,
                                      ...) {
  local_lenience()
  if (!is.null(x$runs)) {
    return(x$runs)
  }
  columns <- new_table(
    part = character(), statement = NA_integer_, line = NA_integer_, code = "",
    region = "", path = "", step = 0, event = "", count = 0, source = "",
    method = "", reason = "", share = 0
  )
  parts <- list(
    total = attr(x$total, "counts"), statement = x$statements,
    region = if (NROW(x$regions)) as.data.frame(x$regions, steps = TRUE),
    profile = if (!is.null(x$profile)) profiled_lines(x$profile)
  )
  table <- stack_tables(c(list(columns), parts), names(columns))
  table$part <- rep(names(parts), vapply(parts, NROW, 0L))
  table
}

profiled_lines <- function(profile) {
  lines <- summary(profile, "line")
  if (nrow(lines)) {
    new_table(line = lines$line, code = lines$text, path = lines$name,
              event = profile$event, count = lines$self,
              source = profile$source, method = "sampled",
              share = profile$counts$share)
  }
}
