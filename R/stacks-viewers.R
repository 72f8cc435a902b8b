# A profile in the formats of other viewers: pprof's, and Chrome's trace events.

# Protocol buffers, for many messages at once. A `field` is a table of `byte`s,
# each with the `owner` message that it is part of.

varints <- function(values, owner = seq_along(values)) {
  values <- round(pmax(first_known(as.double(values), 0), 0))
  sizes <- findInterval(values, 128^(1:7)) + 1L
  place <- sequence(sizes)
  each <- rep(seq_along(values), sizes)
  list(owner = owner[each],
       byte = values[each] %/% 128^(place - 1L) %% 128 +
         128 * (place < sizes[each]))
}

# Each owner's bytes stay in the order of the fields.
join_fields <- function(...) {
  owner <- as.integer(unlist(lapply(list(...), `[[`, "owner")))
  rows <- order(owner, method = "radix")
  list(owner = owner[rows],
       byte = unlist(lapply(list(...), `[[`, "byte"))[rows])
}

number_field <- function(number, values) {
  join_fields(varints(rep(8 * number, length(values))), varints(values))
}

# Makes each of `n` messages, strings or lists of numbers a field of its
# `owner`.
nested_field <- function(number, content, n, owner = seq_len(n)) {
  field <- join_fields(varints(rep(8 * number + 2, n)),
                       varints(tabulate(content$owner, n)), content)
  list(owner = rep_len(owner, n)[field$owner], byte = field$byte)
}

# The `frames` to show, and the `samples` with a column for each of their
# `units`. An explanation knows its bytes by line and innermost function, not by
# stack.
pprof_tables <- function(x) {
  profile <- profile_of(x)
  frames <- profile$frames
  frames$name <- first_known(function_labels(frames), top_level)
  samples <- profile$samples
  values <- list(samples = !continues_sample(profile), amount = samples$count,
                 own_time = samples[["spent"]])
  unit <- switch(event_units(profile$event), ns = "nanoseconds",
                 bytes = "bytes",
                 "count")
  units <- c(samples = "count", amount = unit, own_time = "nanoseconds",
             allocated = "bytes")
  samples <- bind_columns(samples, Filter(length, values))
  costs <- if (inherits(x, "papi_explanation")) x$costs
  if (any(costs$bytes > 0, na.rm = TRUE)) {
    costs <- table_rows(costs, which(costs$bytes > 0))
    stack <- max(0L, frames$stack) + seq_len(nrow(costs))
    leaves <- which(costs$leaf != costs$name)
    frames <- stack_tables(list(
      frames, bind_columns(list(stack = stack),
                           costs[c("name", "file", "line")]),
      new_table(stack = stack[leaves], name = costs$leaf[leaves])
    ), c("stack", "name", "file", "line"))
    frames <- table_rows(frames, order(frames$stack))
    samples <- stack_tables(list(samples, new_table(stack = stack,
                                                    allocated = costs$bytes)))
  }
  samples$pid <- profile$processes$pid[samples$process]
  samples$thread <- replace(thread_labels(profile, samples$thread),
                            is.na(samples$thread), NA)
  units <- units[names(units) %in% names(samples)]
  list(frames = frames, samples = samples, units = units,
       types = replace(names(units), 2L, profile$event))
}

# The numbers of fields are those of profile.proto.
pprof_bytes <- function(x) {
  tables <- pprof_tables(x)
  frames <- tables$frames
  units <- tables$units
  keys <- intersect(c("stack", "pid", "thread", "cause"), names(tables$samples))
  group <- group_rows(tables$samples[keys])
  samples <- table_rows(tables$samples[keys], !duplicated(group))
  n <- nrow(samples)
  values <- lapply(names(units), function(name) {
    sum_by(first_known(as.double(tables$samples[[name]]), 0), group, n)
  })
  location <- group_rows(frames[c("name", "file", "line")])
  places <- table_rows(frames, !duplicated(location))
  defined <- group_rows(places[c("name", "file")])
  functions <- table_rows(places, !duplicated(defined))
  strings <- unique(printable_utf8(stats::na.omit(c(
    "", tables$types, units, "pid", "thread", "cause", samples$thread,
    samples[["cause"]], functions$name, functions$file
  ))))
  text <- function(x) match(printable_utf8(x), strings, 1L) - 1L
  labels <- function(key, number, values) {
    has <- which(!is.na(samples[[key]]))
    nested_field(3L, join_fields(number_field(1L, rep(text(key), length(has))),
                                 number_field(number, values[has])),
                 length(has), has)
  }
  rows <- rows_of_stacks(frames$stack, samples$stack)
  each <- function(number, n, ...) nested_field(number, join_fields(...), n, 1L)
  as.raw(join_fields(
    each(1L, length(units), number_field(1L, text(tables$types)),
         number_field(2L, text(units))),
    each(2L, n, nested_field(1L, join_fields(varints(rev(location[rows$row]),
                                                     rev(rows$at))), n),
         nested_field(2L, do.call(join_fields, lapply(values, varints)), n),
         labels("pid", 3L, samples$pid),
         labels("thread", 2L, text(samples$thread)),
         labels("cause", 2L, text(samples[["cause"]]))),
    each(4L, nrow(places), number_field(1L, seq_len(nrow(places))),
         nested_field(4L, join_fields(number_field(1L, defined),
                                      number_field(2L, places$line)),
                      nrow(places))),
    each(5L, nrow(functions), number_field(1L, seq_len(nrow(functions))),
         number_field(2L, text(functions$name)),
         number_field(4L, text(functions$file))),
    each(6L, length(strings), list(
      owner = rep(seq_along(strings), nchar(strings, "bytes")),
      byte = as.integer(unlist(lapply(strings, charToRaw)))
    )),
    number_field(14L, text(tables$types[2L]))
  )$byte)
}

# The `start` and `end` in seconds of each sample, on the `track` of its thread.
# Where times are not known, the counts stand for them.
sample_spans <- function(x) {
  samples <- x$samples
  if (anyNA(samples$time)) samples$time <- cumsum(samples$count) / 1e9
  samples$track <- group_rows(samples[c("process", "thread")])
  samples <- table_rows(samples, order(samples$track, samples$time))
  own <- samples[["spent"]] %||% samples$count
  moment <- group_rows(samples[c("track", "time")])
  seconds <- if (is_time(x$event) && (!is.null(samples[["spent"]]) ||
                                        x$event != "elapsed" ||
                                        all(samples$process == 1L))) {
    sum_by(own, moment, max(0L, moment))[moment] / 1e9
  } else {
    Inf
  }
  samples$longest <- rep_len(seconds, nrow(samples))
  largest <- order(moment, -own)
  samples <- table_rows(samples, largest[!duplicated(moment[largest])])
  before <- ifelse(is_outermost(samples$track),
                   first_known(x$processes$start[samples$process], 0),
                   previous(samples$time, 0))
  # Samples are taken a little after the time that they stand for.
  joined <- samples$time - before < 1.5 * samples$longest
  bind_columns(samples[names(samples) != "time"], list(
    start = pmin(ifelse(joined, before, samples$time - samples$longest),
                 samples$time),
    end = samples$time
  ))
}

# A frame is one event for as long as sample after sample has it.
trace_lines <- function(x) {
  x <- profile_of(x)
  spans <- sample_spans(x)
  frames <- x$frames
  frames$name <- first_known(function_labels(frames), top_level)
  path <- call_paths(frames$stack,
                     group_rows(frames[c("name", "file", "line")]))
  rows <- rows_of_stacks(frames$stack, spans$stack)
  in_order <- order(path[rows$row], rows$at)
  at <- rows$at[in_order]
  row <- rows$row[in_order]
  begins <- path[row] != previous(path[row], 0L) |
    spans$track[at] != previous(spans$track[at], 0L) |
    spans$start[at] != previous(spans$end[at], -1)
  microseconds <- function(seconds) round(1e6 * seconds)
  events <- new_table(
    row = row[begins], at = at[begins],
    start = microseconds(spans$start[at[begins]]),
    end = microseconds(spans$end[at[following(begins, TRUE)]])
  )
  events <- table_rows(events,
                       order(events$start, -events$end, path[events$row]))
  pid <- first_known(x$processes$pid[spans$process], spans$process)
  where <- sprintf("\"pid\":%d,\"tid\":%d", pid, spans$thread)
  about <- sprintf("\"name\":%s,\"cat\":\"%s\",\"args\":{\"line\":%s}",
                   json_strings(frames$name),
                   ifelse(frames$kind == "native", "native", "r"),
                   json_strings(line_labels(frames)))
  tracks <- which(!duplicated(spans$track))
  naming <- function(what, names) {
    sprintf("{\"ph\":\"M\",\"name\":\"%s\",%s,\"args\":{\"name\":%s}}", what,
            where[tracks], json_strings(names))
  }
  all <- c(
    naming("process_name",
           first_known(x$processes$role[spans$process[tracks]], "main")),
    naming("thread_name", thread_labels(x, spans$thread[tracks])),
    sprintf("{\"ph\":\"X\",\"ts\":%.0f,\"dur\":%.0f,%s,%s}", events$start,
            events$end - events$start, where[events$at], about[events$row])
  )
  c("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[",
    paste0(all, following(rep(",", length(all)), ""), recycle0 = TRUE), "]}")
}
