# Columns that tell what was measured, and those that number its repeats.
compared_keys <- c("expression", "part", "statement", "region", "path", "name",
                   "file", "line", "input", "rank", "step")
repeat_keys <- c("rep", "iteration")

#' Compare two results
#'
#' Lines up the counts of two results, such as those of two versions of some
#' code, or of a C program and its R twin.
#'
#' Repeats of a measurement give their median. Rows that `by` does not tell
#' apart, such as threads, are summed; a nested region is not added to the one
#' that includes it. Counts from a simulation and from hardware are shown side
#' by side, but no change is computed between them.
#'
#' @param before,after Results of this package, data frames of [tidy
#'   counts][papi_output], or paths for [papi.load()].
#' @param by Character vector: the columns, besides `event`, by which to match
#'   rows. With `NULL`, those that both have of `expression` (and swept
#'   parameters), `part`, `statement`, `path` or else `region`, `name`, `file`,
#'   `line`, `input`, `rank` and `step`.
#' @param x A result of `papi.compare()`.
#' @param n Whole number: the most rows to show, by the size of their change.
#' @param ... For `plot()`, passed to [graphics::barplot()]; else not used.
#' @return A data frame of class `papi_comparison`: the columns of `by`,
#'   `event`, `before`, `after`, `difference`, `change` (0.05 for 5% more),
#'   `source_before`, `source_after`, and the `reason` why there is no
#'   difference. If both results have repeats, `verdict` tells a change from
#'   noise, as in [summary.papi_mark()].
#' @examples
#' before <- system.event(numeric(5e6), "page-faults")
#' file <- papi.save(before, tempfile(fileext = ".csv"))
#' after <- system.event(integer(5e6), "page-faults")
#' changes <- papi.compare(file, after)
#' changes
#' plot(changes)
#' @order 1
#' @export
papi.compare <- function(before, after, by = NULL) {
  if (missing(before) || missing(after)) {
    stop_papi("argument", "Give papi.compare() two results, or their files.")
  }
  sides <- list(before = compared_side(before, "before"),
                after = compared_side(after, "after"))
  sides <- Map(matching_part, sides, rev(sides), MoreArgs = list(by = by))
  if (!nrow(sides$before) || !nrow(sides$after)) {
    stop_papi("argument", "Only one of the results has regions.")
  }
  keys <- c(comparison_keys(sides$before, sides$after, by), "event")
  totals <- lapply(sides, side_totals, keys)
  rows <- do.call(new_table, Map(c, totals$before[keys], totals$after[keys]))
  rows <- table_rows(rows, !duplicated(group_rows(rows)))
  at <- lapply(totals, function(side) match_rows(rows, side[keys]))
  if (!any(stats::complete.cases(at$before, at$after))) {
    stop_papi(
      "argument", "The results have no ", enumerate(keys), " in common. Count ",
      "the same events in both, or choose the columns to match with `by`."
    )
  }
  changes <- count_changes(table_rows(totals$before, at$before),
                           table_rows(totals$after, at$after))
  notes <- c(summed_notes(totals), machine_note(sides))
  structure(cbind(rows, changes), notes = as.character(notes),
            class = c("papi_comparison", "data.frame"))
}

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

comparison_keys <- function(before, after, by) {
  if (is.null(by)) {
    keys <- intersect(natural_keys(before), natural_keys(after))
    return(setdiff(keys, c(if ("path" %in% keys) "region",
                           if ("statement" %in% keys) "line")))
  }
  shared <- setdiff(intersect(names(before), names(after)),
                    names(formals(new_counts))[-1L])
  if (!is.character(by) || !all(by %in% shared)) {
    stop_argument("by", paste("some of", enumerate(quoted(shared))), by)
  }
  setdiff(by, "event")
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

count_changes <- function(before, after) {
  simulated <- function(side) grepl("^simulated", side$origin)
  reason <- ifelse(simulated(before) != simulated(after),
                   "only one of the counts is simulated", NA_character_)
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
    changes$verdict <- replace(ratio_bounds(after, before)$verdict,
                               !is.na(reason), "unknown")
  }
  changes
}

summed_notes <- function(totals) {
  unlist(Map(function(side, name) {
    over <- attr(side, "over")
    if (attr(side, "summed")) {
      paste0("`", name, "` is summed over ",
             if (length(over)) enumerate(over) else "its rows", ".",
             if ("region" %in% over && !attr(side, "has_paths")) {
               " A nested region counts once more."
             })
    }
  }, totals, names(totals)), use.names = FALSE)
}

# What has no record of its machine is taken to be from this one.
machine_note <- function(sides) {
  facts <- c("cpu", "arch", "R", "PAPI")
  machines <- lapply(sides, function(side) {
    vapply((attr(side, "saved_on") %||% this_machine())[facts], toString, "")
  })
  differ <- machines$before != machines$after
  if (any(differ)) {
    paste0("The machines differ, which can change counts too: ", paste(
      facts[differ], machines$before[differ], "against", machines$after[differ],
      collapse = "; "
    ), ".")
  }
}
