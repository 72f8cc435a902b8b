# The recording of a script, from which its result can be made if its R dies.

recording_format <- "1"

record_type <- function(name) match(name, recorded_names("type")) - 1L

add_facts <- function(path, facts) {
  !is.null(path) && .Call(C_records_add, path, record_type("fact"), unname(Map(
    function(name, value) c(name, as.character(value)), names(facts), facts
  )))
}

create_private <- function(path) {
  undo_on_exit(call("Sys.umask", Sys.umask(NA)))
  Sys.umask("077")
  unlink(path)
  suppressWarnings(file.create(path))
}

# It lies beside the file of -o, where it outlasts rpapi itself. Else it is the
# launcher's, which in any case tells where it is.
begin_recording <- function(watch) {
  path <- if (nzchar(watch$recording)) watch$recording
  beside <- paste0(watch$target$file, ".recording")
  if (!is.null(watch$target) && create_private(beside)) {
    add_facts(path, list(moved = beside))
    path <- beside
  }
  plan <- .Call(C_set_plan, watch$set)
  counts <- table_rows(plan$run$counts, seq_along(plan$event))
  facts <- c(
    mget(c("command", "script", "path", "document", "source_kept", "native"),
         watch),
    list(format = recording_format, folder = getwd(),
         about = c(run_date(), machine_text()),
         digest = text_digest(watch$lines), cpus = allowed_cpus(),
         args = kept_arguments(commandArgs(TRUE), watch),
         output = watch$target$file,
         per_rank = !is.null(watch$target$place), events = counts$event,
         sources = counts$source, methods = counts$method),
    watch$place
  )
  watch$step_type <- record_type("step")
  watch$recorded <- if (add_facts(path, facts)) path
}

# Enough to tell a statement from the data that a script reads between two. It
# allocates nothing that is counted.
statement_key <- function(code) {
  head <- if (is.call(code)) code[[1L]] else code
  length(code) + if (is.symbol(head)) 1000 * nchar(head, "bytes") else 0
}

# The next statement's counts include this, so it does the least that it can.
record_step <- function(watch, step) {
  reading <- step$reading
  fields <- c(
    statement_key(step$code), !is.null(step$failed),
    proc.time()[[3L]] - watch$sampling_began, use.names = FALSE,
    if (is.double(reading)) reading else
      replace(reading$count, !reading$trouble$share %in% 1, NA)
  )
  if (!is.null(watch$recorded)) {
    .Call(C_records_add, watch$recorded, watch$step_type, list(fields))
  }
}

discard_recording <- function(watch) {
  if (!identical(watch$recorded, watch$recording)) unlink(watch$recorded)
  if (nzchar(watch$recording)) suppressWarnings(file.create(watch$recording))
}

is_recording <- function(file) {
  start <- readBin(normalizePath(file), "raw", 3L)
  length(start) > 0L &&
    identical(start, as.raw(c(0x89, 0x70, 0x52))[seq_along(start)])
}

# NULL if there is none yet, or any more.
script_recording <- function(path) {
  records <- .Call(C_records_read, path)
  recording <- if (!is.null(records)) unfinished_recording(records)
  if (!is.null(recording$facts$moved)) {
    path <- recording$facts$moved
    records <- .Call(C_records_read, path)
    recording <- if (!is.null(records)) unfinished_recording(records)
  }
  if (!is.null(recording$facts$job)) c(recording, list(path = path))
}

# The statements that it began, as far as the script is still the same.
recorded_places <- function(recording) {
  facts <- recording$facts
  steps <- utils::tail(recording$steps$fields, -1L)
  lines <- if (!nzchar(facts$document)) source_lines(facts$path) else ""
  parsed <-
    if (text_digest(lines) == as.double(facts$digest)) parse_quietly(lines)
  keys <- first_known(vapply(parsed, statement_key, 0)[seq_len(nrow(steps))],
                      -1)
  sure <- cumsum(c(keys != steps$key & steps$failed == 0, FALSE)) == 0 &
    seq_len(nrow(steps) + 1L) <= length(parsed)
  # R began no other after the one at which it halted.
  if (!is.null(facts$ended) && isTRUE(utils::tail(steps$failed, 1L) > 0)) {
    sure <- utils::head(sure, -1L)
  }
  places <- attr(parsed, "srcref")[which(sure)]
  known <- function(f, absent) vapply(places, f, absent)[seq_along(sure)]
  list(lines = lines, starts = known(function(place) place[7L], 0L),
       code = known(function(place) first_line(place, lines), ""))
}

recorded_session <- function(recording, places = recorded_places(recording)) {
  facts <- recording$facts
  script <- if (any(nzchar(places$lines))) {
    list(file = facts$script, path = facts$path, lines = places$lines,
         code = places$lines, starts = places$starts)
  }
  list(
    event = facts$sampled %||% "elapsed", causes = facts$command == "explain",
    native = nzchar(facts$native), events = as.character(facts$sampled_events),
    sources = facts$sampled_sources, cpus = as.double(facts$cpus),
    is_whole = TRUE,
    origin = list(script = script, read = TRUE, source = facts$source_kept,
                  folders = facts$folder, date = facts$about[1L],
                  machine = facts$about[2L],
                  title =
                    basename(if (nzchar(facts$document)) facts$document else
                               facts$script))
  )
}

recorded_statements <- function(recording, places) {
  facts <- recording$facts
  n <- length(facts$events)
  steps <- recording$steps
  readings <- matrix(c(steps$items$count, rep(NA, n)), n)
  each <- function(x) rep(x, each = n)
  begun <- seq_len(min(ncol(readings) - 1L, length(places$starts)))
  counts <- new_counts(rep(facts$events, length(begun)),
                       c(readings[, begun + 1L] - readings[, begun]),
                       facts$sources,
                       facts$methods)
  counts$method[is.na(counts$count)] <- NA
  counts$reason[is.na(counts$count)] <- "R ended before it could report this"
  statements <- with_count_columns(bind_columns(list(
    statement = each(begun), line = each(places$starts[begun]),
    code = each(places$code[begun]),
    finished = each(c(steps$fields$failed[-1L] == 0, FALSE)[begun])
  ), counts[c("event", "count", "source", "method", "reason")]))
  if (facts$source_kept == "all") {
    return(statements)
  }
  last <- statements$statement == length(begun)
  code <- hide_strings(first_known(statements$code[last], ""))
  statements <- with_costly_code(statements)
  statements$code[last] <- code
  statements
}

# Where R's thread was at the end: exactly, if it met a fault or called exit(),
# and else at the last sample, unless that was of an earlier statement.
killed_note <- function(recording, sampled, places, status, signal) {
  last <- sampled$last
  steps <- recording$steps$fields
  line <- utils::tail(places$starts, 1L)
  is_current <- isTRUE(last$is_exact) ||
    isTRUE(last$time > max(0, steps$time))
  if (is_current && !is.na(last$line)) {
    return(note("script_killed", status = status, signal = signal,
                place = line_labels(last, path_ends), call = last$text,
                is_exact = last$is_exact))
  }
  note("script_killed", status = status, signal = signal, is_exact = TRUE,
       place = if (!is.na(line)) paste0(basename(recording$facts$script), ":",
                                        line),
       call = if (!is.na(line)) hide_strings(utils::tail(places$code, 1L)))
}

# `status` and `signal` are NA where nobody saw the script end.
recovered_result <-
  function(recording, status = NA_integer_, signal = NA_integer_) {
  facts <- recording$facts
  places <- recorded_places(recording)
  session <- recorded_session(recording, places)
  if (facts$command == "memory") {
    limits <- structure(as.double(facts$limits), names = facts$limit_kinds)
    x <- new_memory(recording, session$origin, limits, "killed")
    last <- c(table_rows(x$moments, x$moments$moment == "end"),
              list(time = max(x$resident$time), is_exact = FALSE))
    ending <- killed_note(recording, list(last = last), places, status, signal)
    return(with_notes(x, c(ending, kept_notes(x))))
  }
  if (session$causes) {
    sampled <- sampled_from(recording, session, complete = FALSE)
    x <- explain_sampled(sampled, session)
    x$place <- recorded_place(facts)
    ending <- killed_note(recording, sampled, places, status, signal)
    return(with_notes(x, c(ending, kept_notes(x))))
  }
  sampled <- if (!is.null(facts$sampled)) sampled_from(recording, session,
                                                       complete = FALSE)
  statements <- if (!nzchar(facts$document)) recorded_statements(recording,
                                                                 places)
  run <- new_script(
    if (nzchar(facts$document)) facts$document else facts$script, status,
    statements = statements, profile = sampled$profile,
    notes = killed_note(recording, sampled, places, status, signal),
    place = recorded_place(facts)
  )
  run$args <- as.character(facts$args)
  run
}

recorded_place <- function(facts) {
  list(host = facts$host, rank = suppressWarnings(as.integer(facts$rank)),
       ranks = suppressWarnings(as.integer(facts$ranks)), job = facts$job)
}

# For rpapi, whose supervisor has seen the script end.
report_killed <- function(path, ending) {
  recording <- script_recording(path)
  if (is.null(recording)) {
    return()
  }
  facts <- recording$facts
  place <- recorded_place(facts)
  target <- if (!is.null(facts$output)) {
    list(file = facts$output, quiet = isTRUE(place$rank > 0L),
         place = if (facts$per_rank == "TRUE") place)
  }
  ending <- as.integer(strsplit(ending, " ", fixed = TRUE)[[1L]])
  # An R between the two passes a signal on as a status.
  signal <- if (ending[2L] == 0L && ending[1L] > 128L) ending[1L] - 128L else
    ending[2L]
  if (cli_report(recovered_result(recording, ending[1L], signal), target) &&
        recording$path != path) {
    unlink(recording$path)
  }
}

load_recording <- function(file) {
  or_damaged(file, {
    records <- .Call(C_records_read, file)
    recording <- unfinished_recording(records)
    if (is.null(recording$facts$job)) {
      stop_reading(file, "this recording ends before its script began.")
    }
    if (recording$facts$format != recording_format) {
      stop_reading(file, "a later pbdPAPI has recorded it. Update this one.")
    }
    recovered_result(recording)
  })
}
