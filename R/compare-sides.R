# The sides of a comparison: from a result to a total for each key, and from two
# totals to a change.

# Columns that tell what was measured, and those that number its repeats.
compared_keys <- c("expression", "part", "statement", "code", "region", "path",
                   "name", "file", "line", "input", "rank", "step")
repeat_keys <- c("rep", "iteration")

# papi.mark() puts its swept parameters between `expression` and `event`.
swept_keys <- function(table) {
  at <- seq_along(table)
  swept <- at > match("expression", names(table), length(at)) &
    at < match("event", names(table))
  setdiff(names(table)[swept], c(compared_keys, repeat_keys, times, "gc"))
}

natural_keys <- function(table) {
  intersect(names(table), c(compared_keys, swept_keys(table)))
}

count_changes <- function(before, after) {
  reason <- ifelse(before$simulated != after$simulated,
                   "only one of the counts is simulated", NA_character_)
  reason[which(before$one_thread != after$one_thread)] <-
    "only one of the counts left out the work of other threads"
  sides <- list(before = before, after = after)
  for (name in names(sides)) {
    side <- sides[[name]]
    gaps <- is.na(side$median)
    reason[gaps] <- paste0("`", name, "` has no count",
                           sub("^: NA$", "", paste(":", side$reason[gaps])))
  }
  difference <- replace(after$median - before$median, !is.na(reason), NA)
  changes <- new_table(
    before = before$median, after = after$median, difference = difference,
    change = ifelse(difference == 0, 0, difference / before$median) + 0,
    source_before = before$origin, source_after = after$origin, reason = reason
  )
  if (!is.null(before[["constant"]]) && !is.null(after[["constant"]])) {
    bounds <- ratio_bounds(after, before)
    changes$verdict <- replace(bounds$verdict, !is.na(reason), "unknown")
    for (column in c("ratio", "lower", "upper")) {
      changes[[column]] <- as.double(replace(bounds[[column]], !is.na(reason),
                                             NA))
    }
  }
  changes
}

# What has no record of its machine is taken to be from this one.
machine_note <- function(sides) {
  facts <- c("cpu", "arch", "R", "PAPI")
  machines <- lapply(sides, function(side) {
    vapply((attr(side, "saved_on") %||% this_machine())[facts], toString, "")
  })
  differ <- machines$before != machines$after
  if (any(differ)) {
    note("machines_differ", facts = facts[differ],
         before = machines$before[differ], after = machines$after[differ])
  }
}

# The tidy counts of a result, with its attribute `saved_on`.
compared_side <- function(x, name) {
  check_current(x)
  table <- if (inherits(x, "papi_mark")) {
    as.data.frame(x, samples = TRUE)
  } else if (is_result(x)) {
    flat_table(x)
  }
  if (!is.numeric(table[["count"]]) || all(is.na(table[["event"]]))) {
    stop_argument(name, "a result with events and counts, or its file", x)
  }
  table <- plain_table(table)
  table[] <- lapply(table, function(column) {
    if (is.factor(column)) as.character(column) else column
  })
  for (column in setdiff(names(formals(new_counts)), names(table))) {
    table[[column]] <- NA
  }
  table <- spread_gaps(without_idle(table))
  table$event <- canonical_events(table$event)
  # A script's counts are those of all threads, whatever its profile sampled.
  table$one_thread <- !inherits(x, "papi_script") &&
    "other_threads" %in% note_codes(kept_notes(x))
  structure(table, saved_on = attr(x, "saved_on"),
            with_kernel = notes_with(kept_notes(x), "with_kernel"))
}

# Other tools spell the same event in other ways.
canonical_events <- function(events) {
  spellings <- unique(as.character(events))
  plain <- is_plausible_name(spellings) &
    !spellings %in% c("elapsed", "peak-memory", "bytes-held", "bytes-kept")
  names <- replace(spellings, plain,
                   vapply(trim_name(spellings[plain]), canonical_name, ""))
  names[match(events, spellings)]
}

# A rank that gave nothing has one row without an event. It is a gap in all that
# the others counted, and so in every sum over ranks.
spread_gaps <- function(table) {
  gaps <- which(is.na(table$event))
  if (length(gaps) == 0L) {
    return(table)
  }
  counted <- table_rows(table, -gaps)
  keys <- c(setdiff(natural_keys(table), "rank"), "event",
            intersect(repeat_keys, names(table)))
  kinds <- table_rows(counted[keys], !duplicated(group_rows(counted[keys])))
  spread <- table_rows(table, rep(gaps, each = nrow(kinds)))
  spread[keys] <- lapply(kinds, rep, length(gaps))
  rbind(counted, spread)
}

# The parts of a script (total, statements, regions) count the same work, so a
# result without parts, or a `by` without them, meets just one of them.
matching_part <- function(table, other, by) {
  keys <- if (is.character(by)) by else names(other)
  if (is.null(table[["part"]]) || "part" %in% keys) {
    return(table)
  }
  part <- if (is.character(by) && length(unique(table$part)) == 1L) {
    table$part[1L]
  } else if (any(c("region", "path") %in% keys)) {
    "region"
  } else if (any(c("statement", "line", "code") %in% by)) {
    "statement"
  } else {
    "total"
  }
  kept <- table_rows(table, table$part %in% part)
  unused <- vapply(kept, function(column) all(is.na(column)), NA)
  dropped <- c("part", intersect(names(kept)[unused], compared_keys))
  structure(kept[setdiff(names(kept), dropped)],
            saved_on = attr(table, "saved_on"))
}

# For each distinct key: the count's `median`, its bounds and its provenance.
side_totals <- function(table, keys, judged = FALSE) {
  repeats <- setdiff(intersect(repeat_keys, names(table)), keys)
  table <- complete_repeats(outermost_regions(table, keys), keys, repeats)
  sample <- group_rows(table[c(keys, repeats)])
  group <- group_rows(table[keys])
  sums <- as.vector(rowsum(as.double(table$count), sample))
  repeated <- anyDuplicated(group[!duplicated(sample)]) > 0L
  # A gap, or else the least exact of the counts, speaks for their sum.
  worst <- order(group, !is.na(table$count), !table$method %in% "scaled",
                 !table$source %in% "simulated")
  speaker <- table_rows(table, worst[!duplicated(group[worst])])
  bounds <- if (repeated) {
    of_script <- "part" %in% names(table)
    bounds_of <- if (of_script) run_bounds else median_bounds
    bounds_of(sums, group[!duplicated(sample)], sqrt(0.95),
              is_repeatable(speaker))
  } else if (judged) {
    exact <- repeats_exactly(speaker$event) & !speaker$method %in% "sampled"
    sure <- replace(sums, !exact, NA)
    new_table(median = sums, lower = sure, upper = sure, constant = exact)
  } else {
    new_table(median = sums)
  }
  origin <- sampled_origin(replace(speaker, "count", list(bounds$median)))
  structure(
    cbind(speaker[c(keys, "reason", "one_thread")], bounds,
          simulated = speaker$source %in% "simulated",
          origin = origin),
    summed = anyDuplicated(sample) > 0L, has_paths = "path" %in% names(table),
    over = setdiff(intersect(c(natural_keys(table), "thread", "stack"),
                             names(table)),
                   c(keys, if ("path" %in% keys) "region"))
  )
}

sampled_origin <- function(counts) {
  origin <- provenance(counts)
  sampled <- counts$method %in% "sampled" & nzchar(origin)
  origin[sampled] <- paste0(origin[sampled], ", sampled")
  replace(origin, is.na(counts$source) | origin == "", NA)
}

is_repeatable <- function(counts) {
  repeats_exactly(counts$event) | counts$source %in% "simulated"
}

# As median_bounds(), for runs of a script. These are few, but independent, so
# Student's interval serves where their order alone gives no bounds.
run_bounds <- function(values, group, level, exact) {
  bounds <- median_bounds(values, group, level, exact)
  groups <- split(values, group)
  for (at in which(is.na(bounds$lower))) {
    x <- groups[[at]][!is.na(groups[[at]])]
    n <- length(x)
    if (n < 2L) next
    # Counts are whole, so a few that agree do not prove that they never vary.
    spread <- max(stats::sd(x), 0.5)
    reach <- stats::qt((1 + level) / 2, n - 1L) * spread / sqrt(n)
    bounds$lower[at] <- max(0, min(mean(x) - reach, bounds$median[at]))
    bounds$upper[at] <- max(mean(x) + reach, bounds$median[at])
    bounds$constant[at] <- FALSE
  }
  bounds
}

# A region's count includes those of the regions in it, so a sum leaves out the
# rows that another of its rows encloses.
outermost_regions <- function(table, keys) {
  if (is.null(table[["path"]]) || "path" %in% keys) {
    return(table)
  }
  owner <- as.list(table[union(keys, intersect("rank", names(table)))])
  above <- path <- as.character(table$path)
  enclosed <- logical(length(path))
  repeat {
    above <- parent_paths(above)
    if (all(is.na(above))) break
    found <- match_rows(c(owner, list(above)), c(owner, list(path)))
    enclosed <- enclosed | (!is.na(above) & !is.na(found))
  }
  table_rows(table, !enclosed)
}

# NA at the top. A "/" within a name has a backslash in front.
parent_paths <- function(paths) {
  nested <- "(?s)^((?:[^\\\\]|\\\\.)*)/.*$"
  replace(sub(nested, "\\1", paths, perl = TRUE),
          !grepl(nested, paths, perl = TRUE), NA)
}

# The rows of a sum may have been repeated unequally often. The repeats that
# lack some of them would be too low.
complete_repeats <- function(table, keys, repeats) {
  if (length(repeats) == 0L) {
    return(table)
  }
  sample <- group_rows(table[c(keys, repeats)])
  size <- tabulate(sample)[sample]
  full <- stats::ave(size, group_rows(table[keys]), FUN = max)
  table_rows(table, size == full)
}

# Telling a difference between samples from noise. Pure.

interval_blocks <- 10L

# A table of `median`, `lower`, `upper` and `constant` for each group of values,
# numbered from 1. The bounds are NA if there are too few values for `level`.
# A group is `exact` if the machine does not disturb it, so that values which
# agree leave no doubt.
median_bounds <- function(values, group, level, exact = FALSE) {
  groups <- split(values, group)
  exact <- rep_len(exact, length(groups))
  bounds <- vapply(seq_along(groups), function(at) {
    x <- groups[[at]][!is.na(groups[[at]])]
    if (exact[at] && length(x) > 1L && all(x == x[1L])) {
      return(c(x[1L], x[1L], x[1L], TRUE))
    }
    middle <- stats::median(x)
    c(middle, order_bounds(block_medians(x), middle, level), all(x == x[1L]))
  }, numeric(4L))
  new_table(median = bounds[1L, ], lower = bounds[2L, ], upper = bounds[3L, ],
            constant = bounds[4L, ] == 1)
}

block_medians <- function(x) {
  n <- min(length(x), interval_blocks)
  vapply(split(x, ceiling(seq_along(x) * n / length(x))), stats::median, 0)
}

# The median lies below the k-th of n samples with binomial probability.
order_bounds <- function(x, middle, level) {
  n <- length(x)
  k <- sum(stats::pbinom(seq_len(n) - 1L, n, 0.5) <= (1 - level) / 2)
  if (k > 0L) range(sort(x)[c(k, n + 1L - k)], middle) else c(NA, NA)
}

repeats_exactly <- function(events) event_units(events) == "bytes"

# The `ratio` of two such tables, with `lower`, `upper` and a `verdict`.
ratio_bounds <- function(new, old) {
  quotient <- function(a, b) replace(a / b, !is.finite(a / b), NA)
  verdict <- ifelse(new$lower > old$upper, "more",
                    ifelse(new$upper < old$lower, "less", "noise"))
  same <- (new$constant & old$constant) | (new$median == 0 & old$median == 0)
  verdict[which(verdict == "noise" & same)] <- "same"
  new_table(
    ratio = quotient(new$median, old$median),
    lower = quotient(new$lower, old$upper),
    upper = quotient(new$upper, old$lower),
    verdict = replace(as.character(verdict), is.na(verdict), "unknown")
  )
}

# A drift of the machine hits samples that were taken in turns alike, so the
# ratios of their blocks can tell what ratio_bounds() calls noise. They would
# also tell the small effect of an expression's place in the turn, and therefore
# stand only for a difference of over a tenth. `new` and `old` list the samples.
with_paired_bounds <- function(ratios, new, old, level) {
  for (at in which(ratios$verdict == "noise" & lengths(new) == lengths(old))) {
    blocks <- block_medians(new[[at]]) / block_medians(old[[at]])
    bounds <- if (all(is.finite(blocks))) {
      order_bounds(blocks, ratios$ratio[at], level)
    }
    if (isTRUE(bounds[1L] > 1.1) || isTRUE(bounds[2L] < 1 / 1.1)) {
      ratios[at, c("lower", "upper")] <- bounds
      ratios$verdict[at] <- if (bounds[1L] > 1) "more" else "less"
    }
  }
  ratios
}

verdict_notes <- function(verdicts) {
  c(if ("noise" %in% verdicts) note("verdict_noise"),
    if ("unknown" %in% verdicts) note("verdict_unknown"))
}
