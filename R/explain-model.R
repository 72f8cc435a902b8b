# From a profile with causes to an explanation. Pure.

least_seconds <- 0.1

explanation_metrics <- c("ipc", "l3_mpki", "branch_mpki", "l1d_mpki")

# `sampled` is from run_profile(), with the paths of the user's `own_libraries`
# and the `familiar` names of functions.
new_explanation <- function(sampled) {
  evidence <- gather_evidence(sampled)
  sampled <- with_charged_stacks(sampled, evidence$samples)
  profile <- sampled$profile
  seconds <- profile$total / 1e9
  enough <- sum(evidence$samples$seconds) >= least_seconds
  findings <- no_findings
  unjudged <- NULL
  if (enough) {
    busy <- evidence
    busy$samples <- without_idle_serving(evidence$samples, sampled$frames)
    if (nrow(busy$samples)) findings <- all_findings(busy)
    unjudged <- attr(findings, "notes")
    findings <- with_worker_findings(plain_table(findings), sampled, seconds)
  }
  findings$share <- findings$seconds / seconds
  counts <- sampled$run$counts
  marks <- sampled$allocations
  bytes <- counts$count[counts$event == "bytes-allocated"] +
    sum(marks$count[.subset2(marks, "process") > 1L])
  if ("workers_watched" %in% note_codes(kept_notes(profile))) bytes <- NA_real_
  notes <- c(
    notes_without(c(kept_notes(profile), sampled$run$notes),
                  c("other_threads", "workers_left_out",
                    if (!enough) "few_samples")),
    gap_notes(counts), unjudged
  )
  x <- list(
    seconds = seconds,
    verdict = if (!enough) "too_short" else
      if (nrow(findings)) "findings" else "nothing",
    findings = findings, peak_memory = peak_memory(sampled), bytes = bytes,
    bytes_step = evidence$bytes_step,
    others_seconds = sum(sampled$beside) / 1e9,
    metrics = evidence$metrics(evidence$samples$row), counts = counts,
    costs = cost_table(evidence, known_bytes = !is.na(bytes)),
    memory = memory_table(sampled), profile = profile, notes = character(),
    package_costs = package_costs(sampled, known_bytes = !is.na(bytes)),
    workers = worker_figures(sampled$pools %||% no_pools, sampled$job$cpus) %||%
      double()
  )
  new_result(x, "papi_explanation", notes)
}

# The bytes that a mark stands for, at a typical byte of those that share one.
pooled_step <- function(marks) {
  pooled <- pmax(marks$bytes - marks$size, 0)
  if (sum(pooled) > 0) sum(pooled * marks$bytes) / sum(pooled) else 0
}

# The `samples` of R's thread and the `marks` of its allocations, each with the
# facts of its stack and the number of its `place`; `metrics()` of samples;
# and what is known of the `calls`: their `syntax` and `operands`, and `paths`,
# which keeps what has been worked out from those.
gather_evidence <- function(sampled) {
  profile <- sampled$profile
  facts <- unclass(stack_facts(sampled$frames, profile, sampled$familiar))
  facts$place <- place_groups(facts)
  facts$subject <- group_rows(facts[c("place", "call", "context")])
  facts$block <- place_groups(replace(facts, "line", list(
    first_known(profile$calls$loop[facts$call], facts$line)
  )))
  facts$chain <- seq_along(facts$place)
  facts$is_own <- facts$object %in% sampled$own_libraries
  facts$is_plain <- facts$object %in% sampled$plain_blas
  profile$text$text <- trimws(profile$text$text)
  facts$text <- source_text(profile, facts$file, facts$line)
  own <- profile$samples$count > 0
  samples <- table_rows(profile$samples, own)
  samples <- bind_columns(table_rows(facts, samples$stack), list(
    cause = samples$cause, time = samples$time, seconds = samples$count / 1e9,
    stack = samples$stack, row = seq_len(nrow(samples))
  ))
  others <- table_rows(profile$samples, profile$samples$thread != 1L |
                         profile$samples$process != 1L)
  others <- bind_columns(table_rows(facts, others$stack), list(
    cause = others$cause, others = as.double(.subset2(others, "spent")) / 1e9
  ))
  marks <- sampled$allocations
  marks <- bind_columns(table_rows(facts, marks$stack), list(
    time = marks$time, bytes = marks$count, size = marks$size
  ))
  marks$trend <- size_trends(marks)
  if (any(samples$gc)) samples <- charge_collections(samples, marks)
  operands <- sampled$operands %||% no_operands
  operands$row <- c(sampled$syntax$rows, NA_integer_)[operands$call]
  counts <- sampled$run$counts
  exact <- counts$event[counts$method %in% "counted"]
  list(
    samples = charge_growth(samples, marks),
    marks = marks, bytes_step = pooled_step(marks), others = others,
    metrics = if (any(exact != "bytes-allocated")) {
      metrics_of(sampled$advances[own, , drop = FALSE], exact)
    } else {
      function(rows) structure(double(), names = character())
    },
    text = sampled$profile$text, beside = sampled$beside / 1e9,
    calls = profile$calls, frames = sampled$frames, complete = profile$complete,
    syntax = with_definitions(sampled$syntax), operands = operands,
    paths = new.env(parent = emptyenv())
  )
}

# A function for the metrics of some rows of `advances`, by the `exact` events.
metrics_of <- function(advances, exact) {
  ways <- Filter(Negate(is.null), choose_ways(explanation_metrics, exact)$ways)
  function(rows) {
    sums <- colSums(advances[rows, , drop = FALSE], na.rm = TRUE)
    metric_values(ways, list(counts = list(event = colnames(advances),
                                           count = sums)))
  }
}

no_operands <- data.frame(
  record = integer(), call = integer(), role = character(), position = double(),
  name = character(), type = double(), class = character(), length = double(),
  rows = double(), distinct = double(), changed = double(), step = double()
)

joining_functions <- c("c", "append", "rbind", "cbind", "paste", "paste0",
                       "unlist", "union", "unique", "unique.default")

# For each mark: 1 if what its function allocates at its line grows, -1 if it
# shrinks, else 0. A sweep over a few sizes of input is neither.
size_trends <- function(marks) {
  trend <- integer(nrow(marks))
  large <- which(marks$size >= 1000)
  for (rows in split(large, group_rows(list(marks$place[large],
                                            marks$leaf[large])))) {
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
  samples <- unclass(samples)
  samples$trend <- changing$trend[match_rows(.subset(samples, keys),
                                             .subset(changing, keys))]
  enlarging <- samples$trend %in% 1L & samples$cause == "builtin" &
    samples$leaf %in% c("c", "append", "rbind", "cbind")
  samples$cause[enlarging] <- "copy"
  as_table(samples)
}

# A collection is set off by whatever allocates next once the heap is full. If
# vectors have filled it, it is charged to the call that made most of them.
charge_collections <- function(samples, marks, heapful = 1.6e7) {
  gc <- which(samples$gc & samples$leaf != "gc")
  collection <- cumsum(samples$gc & !previous(samples$gc))[gc]
  ends <- samples$time[gc][!duplicated(collection, fromLast = TRUE)]
  fed <- findInterval(marks$time, ends) + 1L
  part <- group_rows(list(fed, marks$place, marks$call))
  bytes <- sum_by(marks$bytes, part, max(0L, part))[part]
  most <- order(-bytes)
  most <- most[!duplicated(fed[most]) & bytes[most] >= heapful]
  feeder <- most[match(match(collection, unique(collection)), fed[most])]
  moved <- which(marks$place[feeder] != samples$place[gc] |
                   marks$call[feeder] != samples$call[gc])
  samples <- unclass(samples)
  for (fact in setdiff(intersect(names(samples), names(marks)),
                       c("gc", "time"))) {
    samples[[fact]][gc[moved]] <- .subset2(marks, fact)[feeder[moved]]
  }
  as_table(samples)
}

# Puts the collections that were charged to another call below that call in the
# stacks too, and growth under its cause, so that every view gives one figure.
# `sampled` gets `samples` whose stacks are those of its `frames`, as the
# profile numbers its own.
with_charged_stacks <- function(sampled, samples) {
  own <- which(sampled$profile$samples$count > 0)
  sampled$profile$samples$cause[own] <- samples$cause
  sampled$samples <- sampled$profile$samples
  moved <- which(samples$chain != samples$stack)
  if (length(moved) == 0L) sampled else
    with_fed_stacks(sampled, own[moved], samples$chain[moved])
}

# The samples at `rows` become collections below the stacks of their `chains`.
with_fed_stacks <- function(sampled, rows, chains) {
  frames <- sampled$frames
  feeders <- unique(chains)
  fed <- rows_of_stacks(frames$stack, feeders)$row
  fed <- fed[frames$kind[fed] == "r"]
  added <- table_rows(frames, c(fed, rep(match("<GC>", frames$name),
                                         length(feeders))))
  last <- max(frames$stack)
  added$stack <- last + c(match(frames$stack[fed], feeders), seq_along(feeders))
  sampled$frames <- bind_tables(list(frames,
                                     table_rows(added, order(added$stack))))
  sampled$samples$stack[rows] <- last + match(chains, feeders)
  parts <- c("samples", "frames")
  merged <- merge_equal_stacks(sampled[parts])
  sampled$profile[parts] <- list(merged$samples, public_frames(merged$frames))
  sampled
}

cost_keys <- c("file", "line", "text", "name", "callee", "leaf", "native",
               "object", "cause", "call")

# Seconds and bytes for each combination of `cost_keys`. Bytes have no cause.
cost_table <- function(evidence, known_bytes) {
  rows <- stack_tables(evidence[c("samples", "marks", "others")],
                       c(cost_keys, "seconds", "bytes", "others"))
  # What R sleeps or allocates in is the same everywhere, and tells nothing.
  untelling <- rows$cause %in% c("waiting", "starved", "memory")
  rows$native[untelling] <- rows$object[untelling] <- NA
  summed_amounts(rows, cost_keys, known_bytes)
}

summed_amounts <- function(rows, keys, known_bytes) {
  rows <- unclass(rows)
  group <- group_rows(rows[keys])
  amounts <- rows[intersect(c("seconds", "bytes", "others"), names(rows))]
  sums <- lapply(amounts, function(values) {
    sum_by(first_known(values, 0), group, max(0L, group))
  })
  if (!known_bytes) sums$bytes <- rep(NA_real_, max(0L, group))
  bind_columns(table_rows(rows[keys], !duplicated(group)), sums)
}

# The same for each `call` and `cause` inside each package, as blamed_calls()
# would find them: the package's innermost below the user's.
package_costs <- function(sampled, known_bytes) {
  frames <- sampled$frames
  calls <- sampled$profile$calls
  blamed <- last_rows(frames$stack, !is.na(calls$file)[frames$call])
  package <- match(calls$package, setdiff(calls$package, NA))[frames$call]
  rows <- which(!is.na(package) &
                  seq_along(package) >= first_known(blamed, 0L)[frames$stack])
  rows <- rows[!duplicated(group_rows(list(frames$stack[rows], package[rows])),
                           fromLast = TRUE)]
  samples <- sampled$samples
  marks <- sampled$allocations
  amounts <- summed_amounts(stack_tables(list(
    new_table(stack = samples$stack, cause = samples$cause,
              seconds = samples$count / 1e9),
    new_table(stack = marks$stack, bytes = marks$count)
  ), c("stack", "cause", "seconds", "bytes")), c("stack", "cause"), known_bytes)
  each <- rows_of_stacks(frames$stack[rows], amounts$stack)
  amounts <- table_rows(amounts, each$at)
  amounts$call <- frames$call[rows[each$row]]
  summed_amounts(amounts, c("call", "cause"), known_bytes)
}

# The kernel knows the peak only if it was the highest yet.
peak_memory <- function(sampled) {
  first_known(sampled$peak_memory %||% NA_real_, largest(sampled$resident))
}

# At most `most` moments, each the fullest of its stretch.
memory_table <- function(sampled, most = 1000L) {
  at <- match("bytes-allocated", colnames(sampled$advances))
  advance <- if (!is.na(at)) sampled$advances[, at]
  table <- new_table(
    time = sampled$profile$samples$time, resident = sampled$resident,
    allocated = if (is.na(at)) NA_real_ else
      cumsum(replace(advance, is.na(advance), 0))
  )
  table <- table_rows(table, !is.na(table$resident))
  stretch <- ceiling(seq_len(nrow(table)) * min(1, most / nrow(table)))
  fullest <- order(stretch, -table$resident)
  table_rows(table, fullest[!duplicated(stretch[fullest])])
}
