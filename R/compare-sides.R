# One side of a comparison: from a result to a total for each key.

# The tidy counts of a result, with its attribute `saved_on`.
compared_side <- function(x, name) {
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
  structure(table, saved_on = attr(x, "saved_on"),
            with_kernel = notes_with(kept_notes(x), "with_kernel"))
}

# Other tools spell the same event in other ways.
canonical_events <- function(events) {
  spellings <- unique(as.character(events))
  plain <- is_plausible_name(spellings) & spellings != "elapsed"
  names <- replace(spellings, plain,
                   vapply(trim_name(spellings[plain]), canonical_name, ""))
  names[match(events, spellings)]
}

# Gives the profiled lines in the `table` of the script `old` the names that
# they have in the script `new`.
with_later_paths <- function(table, old, new) {
  if (is.null(old$profile) || is.null(new$profile)) {
    return(table)
  }
  lines <- summary(old$profile, "line")
  later <- table_rows(new$profile$text, follow_lines(
    old$profile$text, new$profile$text
  )[match_rows(lines[c("file", "line")], old$profile$text[c("file", "line")])])
  now <- summary(new$profile, "line")
  path <- now$name[match_rows(later[c("file", "line")], now[c("file", "line")])]
  path <- replace(path, is.na(later$line), NA)[match(table$path, lines$name)]
  moved <- which(table$part == "profile" & !is.na(path))
  table$path[moved] <- path[moved]
  table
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
    cbind(speaker[c(keys, "reason")], bounds,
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
