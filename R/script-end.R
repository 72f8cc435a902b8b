# From the readings that were taken of a script to its result.

end_watch <- function(watch) {
  if (watch$pid != Sys.getpid() || is.null(watch$first)) {
    return()
  }
  last <- .Call(C_set_read, watch$set)
  used <- script_clocks(watch) - watch$began
  profile <- if (watch$profiled) profile_end()
  regions <- papi.regions()
  total <- script_total(watch$set, last, used)
  options(warn = 0L)
  statements <- statement_table(watch, last)
  ended <- length(watch$lines) > 0L && is.expression(watch$statements) &&
    all(statements$finished)
  status <- watch$status %||% if (ended) 0L else NA_integer_
  notes <- if (watch$profiled) note("includes_profiling")
  run <- new_script(watch$script, status, total, statements, regions, profile,
                    notes, watch$place)
  run$args <- commandArgs(trailingOnly = TRUE)
  if (nzchar(watch$result)) {
    write_atomically(watch$result, function(path) {
      saveRDS(run, path, compress = FALSE)
    })
  } else {
    cli_report(run, watch$target)
  }
}

script_total <- function(set, last, used) {
  run <- stopped_run(set, checked(last))
  if (!in_simulation()) run[times] <- as.list(used[c("real", "cpu")])
  run$gc_time <- used[["gc"]]
  stat_output(.Call(C_set_plan, set), run)
}

# A row for each event and each statement that finished, and for the one that
# the script ended in.
statement_table <- function(watch, last) {
  recorded <- watch$recorded()
  if (is.null(watch$statements)) {
    watch$statements <- tryCatch(suppressWarnings(parse_script(watch)),
                                 error = identity)
  }
  places <- attr(watch$statements, "srcref")
  numbers <- statement_numbers(watch, recorded$done)
  finished <- rep(TRUE, length(numbers))
  readings <- c(list(watch$first), recorded$readings)
  if (max(numbers, 0L) < length(places)) {
    numbers <- c(numbers, max(numbers, 0L) + 1L)
    finished <- c(finished, FALSE)
    readings <- c(readings, list(last))
  }
  code <- if (length(places)) {
    vapply(places[numbers], first_line, "", watch$lines)
  } else {
    vapply(recorded$done, function(code) deparse(code, nlines = 1L), "")
  }
  plan <- .Call(C_set_plan, watch$set)
  counts <- reading_differences(
    readings, table_rows(plan$run$counts, seq_along(plan$event))
  )
  each <- function(x) rep(x, each = length(plan$event))
  with_count_columns(new_table(
    statement = each(numbers),
    line = each(vapply(places, `[[`, 0L, 7L)[numbers]),
    code = each(shorten(code, 200L)), finished = each(finished),
    event = counts$event, count = counts$count, source = counts$source,
    method = counts$method, reason = counts$reason
  ))
}

first_line <- function(place, lines) {
  line <- lines[place[7L]]
  text <- if (validEnc(line)) as.character(place)[1L] else shorten(line, 200L)
  paste0(trimws(text), if (place[8L] > place[7L]) " ...")
}

# With options(error = ), R goes on after a statement that fails, and calls no
# callback for it. Its cost then falls to the next.
statement_numbers <- function(watch, done) {
  if (watch$driven || is.null(getOption("error")) ||
        !is.expression(watch$statements)) {
    return(seq_along(done))
  }
  written <- parse(text = watch$lines, keep.source = FALSE)
  numbers <- integer(length(done))
  at <- 0L
  for (one in seq_along(done)) {
    at <- at + 1L
    while (at <= length(written) && !identical(written[[at]], done[[one]])) {
      at <- at + 1L
    }
    numbers[one] <- at
  }
  if (at > length(written)) seq_along(done) else numbers
}

# What the `events` counted from each reading of a running set to the next. A
# scaled total is scaled back first: its share changes as time goes on.
reading_differences <- function(readings, events) {
  n <- nrow(events)
  field <- function(regular, irregular) {
    matrix(vapply(readings, function(reading) {
      if (is.double(reading)) regular(reading) else irregular(reading)
    }, double(n)), n)
  }
  count <- field(identity, function(reading) {
    replace(reading$count, reading$trouble$kind == "unscheduled", 0)
  })
  share <- field(function(reading) rep(1, n),
                 function(reading) reading$trouble$share)
  scaled <- is.na(share) | share < 1
  share[is.na(share) | share == 0] <- 1
  raw <- round(count * share)
  advance <- (raw[, -1L] - raw[, -ncol(raw)]) / share[, -1L]
  part_counts(events, round(as.vector(advance)), as.vector(scaled[, -1L]))
}
