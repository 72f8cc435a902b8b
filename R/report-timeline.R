# What the report shows over time: a track for each process, and memory.

time_bins <- 200L
most_tracks <- 32L

has_times <- function(profile) {
  nrow(profile$samples) > 1L && !anyNA(profile$samples$time)
}

# From 0. A sample stands for the time before it.
bin_of <- function(time, seconds) {
  pmax(pmin(ceiling(time_bins * time / seconds - 1e-6), time_bins) - 1L, 0L)
}

# Of the busiest processes: the `name` of each, and its `runs` of bins with one
# `cause`. Where a worker has none, it was idle.
track_data <- function(profile, seconds) {
  spans <- sample_spans(profile)
  spans <- table_rows(spans, spans$thread == 1L)
  processes <- profile$processes
  commands <- which(processes$role == "command")
  spans <- stack_tables(list(spans, new_table(
    process = commands, start = processes$start[commands],
    end = processes$end[commands]
  )))
  spans$cause <- first_known(spans[["cause"]] %||% NA, "plain")
  met <- unique(spans$process)
  shown <-
    sort(utils::head(met[order(met != 1L, -processes$busy[met])], most_tracks))
  lapply(shown, function(process) {
    own <- table_rows(spans, spans$process == process)
    own <- table_rows(own, order(own$start))
    middles <- (seq_len(time_bins) - 0.5) * seconds / time_bins
    at <- findInterval(middles, own$start)
    cause <- c("", own$cause)[1L + at * (middles <= c(0, own$end)[at + 1L])]
    runs <- rle(cause)
    last <- cumsum(runs$lengths) - 1L
    role <- processes$role[process]
    list(
      name = paste(stats::na.omit(c(
        if (role %in% "command") processes$name[process] else
          first_known(role, "main"),
        processes$pid[process]
      )), collapse = " "),
      runs = table_rows(new_table(first = last - runs$lengths + 1L, last = last,
                                  cause = runs$values), nzchar(runs$values))
    )
  })
}

timeline_html <- function(data, profile) {
  left_out <- nrow(profile$processes) - length(data$tracks)
  if (length(data$tracks) || length(data$memory)) {
    c(if (length(data$tracks)) asset_html("timeline.html"),
      element("div", "", id = "memory-charts"),
      element("div", class = "axis", joined_html(
        element("span", c("0", format_seconds(data$seconds * 1:2 / 2)))
      )),
      if (length(data$tracks) == most_tracks && left_out > 0L) {
        element("p", paste(left_out, "less busy processes have no track."))
      })
  }
}

# The `text`, `place` and `anchor` of a row with a `file`, `line` and `text`.
place_data <- function(row, listing) {
  list(text = shorten(row$text, 60L), place = line_labels(row, path_ends),
       anchor = line_anchors(listing, row$file, row$line))
}

call_at <- function(profile, time) {
  own <- table_rows(profile$samples, profile$samples$thread == 1L &
                      profile$samples$process == 1L)
  stack <- own$stack[which.min(abs(own$time - time))]
  table_rows(profile$calls, blamed_calls(profile)[stack][1L])
}

# A chart for each thing that is known of memory: its `title`, and `points` of
# `time` and `bytes`. That of resident memory has the call at its `peak`.
memory_series <- function(profile, explanation, listing) {
  samples <- profile$samples
  memory <- explanation$memory
  if (is.null(memory) && event_units(profile$event) == "bytes") {
    memory <- list(time = samples$time, allocated = cumsum(samples$count))
  }
  titles <- c(resident = "Resident memory", allocated = "Allocated so far")
  if ("worker" %in% profile$processes$role) {
    titles[] <- paste(titles, "in the main process")
  }
  series <- lapply(names(titles), function(name) {
    known <- which(!is.na(memory$time) & !is.na(memory[[name]]))
    if (length(known) > 1L) {
      points <- outline(memory$time[known], memory[[name]][known])
      list(title = titles[[name]], points = points,
           peak = if (name == "resident") {
        at <- peak_row(memory$resident[known], max(points$bytes))
        place_data(call_at(profile, memory$time[known][at]), listing)
      })
    }
  })
  Filter(length, series)
}

# The same for a result of papi.memory(), with `layers` of what lines keep
# alive.
held_series <- function(x, listing) {
  stacked <- stacked_lines(x, 6L)
  labels <- colnames(stacked$bytes)
  places <- table_rows(x$timeline,
                       match(labels, line_labels(x$timeline, path_ends)))
  layers <- Map(function(at, colour) {
    list(place = labels[at], colour = colour,
         anchor = line_anchors(listing, places$file[at], places$line[at]),
         points = outline(stacked$times,
                          rowSums(stacked$bytes[, seq_len(at), drop = FALSE])))
  }, seq_along(labels), line_colours(length(labels)))
  if (nrow(x$resident)) {
    list(list(title = "Resident memory",
              layers = if (length(stacked$times)) layers,
              points = outline(x$resident$time, x$resident$bytes),
              peak = place_data(table_rows(x$moments, 1L), listing)))
  }
}

# Of many points, the lowest and highest in each stretch, so no peak is lost.
outline <- function(time, bytes, stretches = 500L) {
  stretch <- ceiling(seq_along(time) / length(time) * stretches)
  rank <- order(stretch, bytes)
  ends <- is_outermost(stretch[rank]) | is_innermost(stretch[rank])
  kept <- sort(unique(c(1L, rank[ends], length(time))))
  new_table(time = time[kept], bytes = bytes[kept])
}
