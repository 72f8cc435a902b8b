# From a profile with causes to an explanation. Pure.

least_seconds <- 0.1

# `profile` is from a session with `causes = TRUE`. Native code under the
# folders `installed_in` is not the user's own.
new_explanation <- function(profile, peak_memory, installed_in) {
  evidence <- gather_evidence(profile, installed_in)
  seconds <- profile$total / 1e9
  enough <- sum(evidence$samples$seconds) >= least_seconds
  findings <- best_findings(if (enough) all_findings(evidence))
  counts <- profile$run$counts
  bytes <- counts$count[counts$event == "bytes-allocated"]
  notes <- c(
    notes_without(c(kept_notes(profile), profile$run$notes),
                  c("other_threads", "few_samples", "unexplained")),
    gap_notes(counts)
  )
  x <- list(
    seconds = seconds,
    verdict = if (!enough) "too_short" else
      if (nrow(findings)) "findings" else "nothing",
    findings = findings, peak_memory = peak_memory, bytes = bytes,
    others_seconds = sum(profile$beside) / 1e9,
    metrics = evidence$metrics(TRUE), counts = counts,
    costs = cost_table(evidence, known_bytes = !is.na(bytes)),
    memory = memory_table(profile), profile = plain_profile(profile),
    notes = character()
  )
  new_result(x, "papi_explanation", notes)
}

# The `samples` of R's thread and the `marks` of its allocations, each with the
# facts of its stack and the number of its `place`; and `metrics()` of samples.
gather_evidence <- function(profile, installed_in) {
  allocations <- profile$allocations
  text <- bind_tables(list(profile$text, allocations$text))
  text <- with_loops(table_rows(text, !duplicated(group_rows(text))))
  timed <- stack_facts(profile$frames, text)
  facts <- bind_tables(list(timed, stack_facts(allocations$frames, text)))
  facts$place <- place_groups(facts)
  facts$installed <- Reduce(`|`, lapply(paste0(installed_in, "/"), startsWith,
                                        x = as.character(facts$object)))
  facts$text <- trimws(source_text(list(text = text), facts$file, facts$line))
  own <- profile$samples$thread == 1L
  samples <- table_rows(profile$samples, own)
  samples <- cbind(table_rows(facts, samples$stack), cause = samples$cause,
                   time = samples$time, seconds = samples$count / 1e9)
  marks <- allocations$samples
  marks <- cbind(table_rows(facts, nrow(timed) + marks$stack),
                 time = marks$time, bytes = marks$weight, size = marks$size)
  marks$trend <- size_trends(marks)
  advances <- profile$advances[own, , drop = FALSE]
  exact <- profile$run$counts$event[profile$run$counts$method %in% "counted"]
  ways <- Filter(Negate(is.null), choose_ways(explanation_metrics, exact)$ways)
  list(
    samples = charge_growth(charge_collections(samples, marks), marks),
    marks = marks,
    metrics = function(rows) {
      sums <- colSums(advances[rep_len(rows, nrow(advances)), , drop = FALSE],
                      na.rm = TRUE)
      metric_values(ways, list(counts = list(event = colnames(advances),
                                             count = sums)))
    },
    text = text, beside = profile$beside / 1e9
  )
}

joining_functions <- c("c", "append", "rbind", "cbind", "paste", "paste0",
                       "unlist", "union", "unique", "unique.default")

# For each mark: 1 if what its function allocates at its line grows, -1 if it
# shrinks, else 0. A sweep over a few sizes of input is neither.
size_trends <- function(marks) {
  trend <- integer(nrow(marks))
  large <- which(marks$size >= 1000)
  for (rows in split(large, group_rows(marks[large, c("place", "leaf")]))) {
    sizes <- marks$size[rows]
    joins <- marks$leaf[rows[1L]] %in% joining_functions ||
      !is.na(marks$method[rows[1L]])
    if (joins || sum(marks$bytes[rows] / sizes) >= 500) {
      trend[rows] <- size_trend(sizes, marks$time[rows])
    }
  }
  trend
}

# The largest sizes may change steadily over the whole time, beside smaller
# ones. Or all may change step by step, and start again many times over.
size_trend <- function(sizes, time) {
  if (length(unique(sizes)) < 20L) {
    return(0L)
  }
  largest <- stats::na.omit(c(tapply(sizes, cut(time, 8L), max)))
  steady <- length(largest) >= 5L && max(largest) >= 1.3 * min(largest)
  moves <- function(direction) {
    (steady && mean(sign(diff(largest)) == direction) >= 0.85) ||
      mean(sign(diff(sizes)) == direction) >= 0.75
  }
  moves(1L) - moves(-1L)
}

# Samples get the trend of their function's allocations. To join more to a
# growing object is to enlarge it, although a builtin does it.
charge_growth <- function(samples, marks) {
  changing <- table_rows(marks, marks$trend != 0L)
  keys <- c("place", "leaf")
  samples$trend <- changing$trend[match_rows(samples[keys], changing[keys])]
  enlarging <- samples$trend %in% 1L & samples$cause == "builtin" &
    samples$leaf %in% c("c", "append", "rbind", "cbind")
  samples$cause[enlarging] <- "copy"
  samples
}

# A collection is set off by whatever allocates next once the heap is full. If
# vectors have filled it, it is charged to the line that made most of them.
charge_collections <- function(samples, marks, heapful = 1.6e7) {
  gc <- which(samples$gc & samples$leaf != "gc")
  collection <- cumsum(samples$gc & !previous(samples$gc))[gc]
  ends <- samples$time[gc][!duplicated(collection, fromLast = TRUE)]
  fed <- findInterval(marks$time, ends) + 1L
  part <- group_rows(list(fed, marks$place))
  bytes <- sum_by(marks$bytes, part, max(0L, part))[part]
  most <- order(-bytes)
  most <- most[!duplicated(fed[most]) & bytes[most] >= heapful]
  feeder <- most[match(match(collection, unique(collection)), fed[most])]
  moved <- which(marks$place[feeder] != samples$place[gc])
  for (fact in setdiff(intersect(names(samples), names(marks)),
                       c("gc", "time"))) {
    samples[[fact]][gc[moved]] <- marks[[fact]][feeder[moved]]
  }
  samples
}

cost_keys <- c("file", "line", "text", "name", "callee", "leaf", "native",
               "object", "cause")

# Seconds and bytes for each combination of `cost_keys`. Bytes have no cause.
cost_table <- function(evidence, known_bytes) {
  rows <- stack_tables(evidence[c("samples", "marks")],
                       c(cost_keys, "seconds", "bytes"))
  # What R sleeps or allocates in is the same everywhere, and tells nothing.
  untelling <- rows$cause %in% c("waiting", "starved", "memory")
  rows$native[untelling] <- rows$object[untelling] <- NA
  group <- group_rows(rows[cost_keys])
  costs <- table_rows(rows[cost_keys], !duplicated(group))
  for (amount in c("seconds", "bytes")) {
    values <- as.double(replace(rows[[amount]], is.na(rows[[amount]]), 0))
    costs[[amount]] <- sum_by(values, group, nrow(costs))
  }
  if (!known_bytes) costs$bytes <- rep(NA_real_, nrow(costs))
  costs
}

# At most `most` moments, each the fullest of its stretch.
memory_table <- function(profile, most = 1000L) {
  own <- profile$samples$thread == 1L
  at <- match("bytes-allocated", colnames(profile$advances))
  advance <- if (!is.na(at)) profile$advances[own, at]
  table <- new_table(
    time = profile$samples$time[own], resident = profile$samples$resident[own],
    allocated = if (is.na(at)) NA_real_ else
      cumsum(replace(advance, is.na(advance), 0))
  )
  stretch <- ceiling(seq_len(nrow(table)) * min(1, most / nrow(table)))
  fullest <- order(stretch, -table$resident)
  table_rows(table, fullest[!duplicated(stretch[fullest])])
}

plain_profile <- function(profile) {
  profile[c("advances", "allocations", "run", "beside")] <- NULL
  profile$samples$resident <- NULL
  profile
}
