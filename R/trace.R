#' Count events over time
#'
#' Evaluates `expr` once while another thread reads the counters at regular
#' times, so a trace goes on while R sleeps or is inside one long C call. The
#' intervals of each event sum to its total.
#'
#' @inheritParams system.epc
#' @param events Character vector of [event names][papi.events]. The default is
#'   page faults and CPU time. Hardware events that only PAPI knows are counted
#'   for all threads even with `threads = "main"`, and a note says so.
#' @param interval Number: the seconds between readings, at least 0.001. A busy
#'   machine may skip some, and it doubles when there are 262,144 readings.
#' @param x A `papi_trace`.
#' @param ... For `plot()`, passed to [graphics::plot()]; else not used.
#' @return A data frame of class `papi_trace`, with a row for each interval and
#'   event: `start` and `time` (the seconds at which the interval began and
#'   ended), then the [tidy counts][papi_output]. `attr(x, "counts")` has the
#'   totals, and [papi.notes()] any remarks. `plot()` shows the rate of each
#'   event.
#' @seealso [papi.profile()] for the lines that cause an event.
#' @examples
#' x <- papi.trace({
#'   Sys.sleep(0.1)
#'   sort(runif(2e6))
#' }, c("page-faults", "task-clock"), interval = 0.01)
#' x
#' plot(x)
#' @export
papi.trace <- function(expr, events = NULL, interval = 0.01, ...,
                       gcFirst = TRUE, threads = c("all", "main")) {
  check_no_dots(...)
  if (!is_number(interval) || interval < 0.001 || interval > 86400) {
    stop_argument("interval", "a number of seconds from 0.001 to 86400",
                  interval)
  }
  events <- check_some_events(events %||% c("page-faults", "task-clock"))
  frame <- code_frame(expr)
  set <- open_plan(trace_plan(events, new_scope(threads)))
  undo_on_exit(quote(if (is_still_open(set)) .Call(C_set_close, set)))
  on.exit(require_still_open(set), add = TRUE, after = FALSE)
  if (check_flag(gcFirst, "gcFirst")) collect_garbage()
  checked(.Call(C_trace_start, set, interval), events)
  run <- with_own_call(measure(set, frame, FALSE, FALSE))
  new_trace(checked(.Call(C_trace_stop, set)), run)
}

# PAPI reads a thread's own hardware counters straight from the CPU, where
# another thread would find other numbers. Those of all threads it does not.
trace_plan <- function(events, scope) {
  if (in_simulation()) {
    stop_papi("unavailable", "Cannot trace under simulation, where time has ",
              "no meaning. Use papi.profile() or papi.region() there.")
  }
  resolved <- require_resolved(resolve_events(events, scope))
  private <- !scope$all_threads & resolved$source == "papi" &
    needs_hardware(events)
  generic <- function(event) {
    perf <- intersect("perf", allowed_sources())
    is.character(find_source(event, scope, perf))
  }
  if (all(vapply(events[private], generic, NA))) {
    resolved$source[private] <- "perf"
    return(new_plan(resolved, scope))
  }
  scope <- new_scope("all")
  new_plan(require_resolved(resolve_events(events, scope)), scope,
           note("traced_all_threads"))
}

# A reading that failed or ran backwards ends no interval.
new_trace <- function(taken, run) {
  counts <- run$counts
  times <- taken$readings[1L, ]
  so_far <- taken$readings[-1L, , drop = FALSE]
  sound <- times < taken$seconds
  for (row in which(!is.na(counts$count))) {
    values <- so_far[row, ]
    values[is.na(values) | values > counts$count[row]] <- -1
    sound <- sound & values >= 0 & values == cummax(values)
  }
  so_far <- cbind(0, so_far[, sound, drop = FALSE], counts$count)
  so_far[is.na(counts$count), ] <- NA
  times <- c(0, times[sound], taken$seconds)
  n <- length(times)
  table <- new_table(
    start = rep(times[-n], each = nrow(counts)),
    time = rep(times[-1L], each = nrow(counts)), event = counts$event,
    count = as.vector(so_far[, -1L] - so_far[, -n]), source = counts$source,
    method = counts$method
  )
  new_result(with_count_columns(table, counts), "papi_trace",
             c(run$notes, gap_notes(counts)), counts = counts,
             interval = taken$interval)
}

# A selection of columns is an ordinary data frame.
is_whole_trace <- function(x) {
  all(c("start", "time", "event", "count", "source", "method") %in% names(x))
}

#' @rdname papi.trace
#' @export
print.papi_trace <- function(x, ...) {
  local_lenience()
  rows <- plain_table(x)
  if (is_whole_trace(x)) rows[c("share", "reason")] <- NULL # notes tell those
  if (!is_whole_trace(x) || nrow(x) <= 10L) {
    print(rows, ...)
  } else {
    event <- factor(x$event, unique(x$event))
    sums <- vapply(split(x$count, event), sum, 0)
    origin <- marked_sources(x)[!duplicated(event)]
    print(rows[1:10, ], digits = 3L)
    writeLines(c(
      paste0("... ", format_count(nrow(x)), " rows, up to ",
             format_number(max(x$time), 3L), " s. They sum to:"),
      table_lines(list(levels(event), format_count(sums),
                       event_units(levels(event)), paste0("[", origin, "]")),
                  right = 2L)
    ))
  }
  writeLines(note_lines(kept_notes(x)))
  invisible(x)
}

#' @rdname papi.trace
#' @export
plot.papi_trace <- function(x, ...) {
  local_lenience()
  if (!is_whole_trace(x) || nrow(x) == 0L) {
    stop_argument("x", "a trace with all of its columns and some rows", x)
  }
  events <- unique(x$event)
  local_par(mfcol = grDevices::n2mfrow(length(events)),
            mar = c(3.2, 7, 2, 2), mgp = c(2.1, 0.7, 0),
            cex.main = 0.9)
  colour <- list(...)[["col"]] %||% "steelblue"
  for (event in events) {
    rows <- table_rows(x, x$event == event)
    rate <- rows$count / (rows$time - rows$start)
    if (is_time(event)) rate <- rate / 1e9
    do.call(graphics::plot, utils::modifyList(list(
      x = range(x$start, x$time), y = c(0, max(rate, 1, na.rm = TRUE)),
      type = "n", bty = "l", xlab = "seconds",
      yaxt = "n", ylab = "",
      main = paste0(event, " [", marked_sources(rows)[1L], "]")
    ), list(...)))
    number_axis(2L, las = 1L)
    graphics::mtext(if (is_time(event)) "CPUs busy" else "events per second",
                    2L, 5.5, cex = graphics::par("cex"))
    graphics::rect(rows$start, 0, rows$time, rate, col = colour,
                   border = colour)
  }
  invisible(x)
}
