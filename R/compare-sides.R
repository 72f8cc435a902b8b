# One side of a comparison: from a result to a total for each key.

# The tidy counts of a result or file, with its attribute `saved_on`.
compared_side <- function(x, name) {
  if (is_string(x)) x <- papi.load(x, machine = TRUE)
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
  table <- spread_gaps(table)
  # Other tools spell the same event in other ways.
  spellings <- unique(as.character(table$event))
  plain <- is_plausible_name(spellings)
  events <- replace(spellings, plain,
                    vapply(trim_name(spellings[plain]), canonical_name, ""))
  table$event <- events[match(table$event, spellings)]
  structure(table, saved_on = attr(x, "saved_on"))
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
side_totals <- function(table, keys) {
  repeats <- setdiff(intersect(repeat_keys, names(table)), keys)
  table <- complete_repeats(outermost_regions(table, keys), keys, repeats)
  sample <- group_rows(table[c(keys, repeats)])
  group <- group_rows(table[keys])
  sums <- as.vector(rowsum(as.double(table$count), sample))
  repeated <- anyDuplicated(group[!duplicated(sample)]) > 0L
  bounds <- if (repeated) {
    median_bounds(sums, group[!duplicated(sample)], sqrt(0.95))
  } else {
    new_table(median = sums)
  }
  # A gap, or else the least exact of the counts, speaks for their sum.
  worst <- order(group, !is.na(table$count), !table$method %in% "scaled",
                 !table$source %in% "simulated")
  speaker <- table_rows(table, worst[!duplicated(group[worst])])
  origin <- provenance(replace(speaker, "count", list(bounds$median)))
  sampled <- speaker$method %in% "sampled" & nzchar(origin)
  origin[sampled] <- paste0(origin[sampled], ", sampled")
  structure(
    cbind(speaker[c(keys, "reason")], bounds,
          simulated = speaker$source %in% "simulated",
          origin = replace(origin, is.na(speaker$source) | origin == "", NA)),
    summed = anyDuplicated(sample) > 0L, has_paths = "path" %in% names(table),
    over = setdiff(intersect(c(natural_keys(table), "thread", "stack"),
                             names(table)),
                   c(keys, if ("path" %in% keys) "region"))
  )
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
