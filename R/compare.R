# papi.compare(): matching two results.

#' Compare two results
#'
#' Lines up the counts of two results, such as those of two versions of some
#' code, or of a C program and its R twin.
#'
#' Repeats of a measurement give their median. Rows that `by` does not tell
#' apart, such as threads, are summed, with a note; a nested region is not added
#' to the one that includes it. Counts from a simulation and from hardware are
#' shown side by side, but no change is computed between them. Times are not
#' compared; count `"task-clock"` to compare CPU time.
#'
#' @section Profiles and explanations:
#' Two profiles, or two results of `papi.explain()`, are compared line by line,
#' the largest change first. A line is followed by its text, so it may have
#' moved, also to another file. An edited line is one that was removed and one
#' that was added. Functions stand in for code without lines. A line without
#' samples counts 0, and a small difference may be the chance of sampling. If
#' only one result has lines, profiles are compared by function, and
#' explanations by their totals and causes.
#'
#' The result has the line's `file`, `line` and `text`, the `name` of its main
#' function, and its `line_before` and `line_after`, of which one is `NA` if
#' only one result has it. For explanations, `part` says whether a row is a
#' `"total"`, a `cause` or a `"line"`, and the events are `"elapsed"` (in
#' nanoseconds) and `"bytes-allocated"`. For a row for each function on each
#' line of two profiles, give `by = c("name", "file", "line")`.
#'
#' @param before,after Results of this package, data frames of [tidy
#'   counts][papi_output], or paths for [papi.load()].
#' @param by Character vector: the columns, besides `event`, by which to match
#'   rows. With `NULL`, those that both have of `expression` (and swept
#'   parameters), `part`, `code`, `path` or else `region`, `name`, `file`,
#'   `line`, `input`, `rank` and `step`. So the statements of two scripts are
#'   matched by their text, and an edited one has a row on each side; use
#'   `c("part", "statement")` to go by position.
#' @param x A result of `papi.compare()`.
#' @param n Whole number: the most rows to show. Those of each event whose
#'   counts changed most come first, also if only one result has them.
#' @param ... For `plot()`, passed to [graphics::barplot()]; else not used.
#' @return A data frame of class `papi_comparison`: the columns of `by`,
#'   `event`, `before`, `after`, `difference`, `change` (0.05 for 5% more),
#'   `source_before`, `source_after`, and the `reason` why there is no
#'   difference. If both results have repeats, `verdict` tells a change from
#'   noise, and the `ratio` of `after` to `before` has a `lower` and an `upper`
#'   bound, as in [summary.papi_mark()].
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
  list(before, after) # they may be measurements yet to be taken
  local_lenience()
  compare_results(before, after, by)
}

# If `judged`, results without repeats get a verdict too.
compare_results <- function(before, after, by, judged = FALSE) {
  if (is_string(before)) before <- papi.load(before, machine = TRUE)
  if (is_string(after)) after <- papi.load(after, machine = TRUE)
  changes <- if (is.null(by) && is_profile_like(before) &&
                   is_profile_like(after)) {
    compare_profiles(before, after)
  } else {
    compare_counts(before, after, by, judged)
  }
  unfinished <- c(before = is_unfinished(before), after = is_unfinished(after))
  notes <- notes_for("unfinished", side = names(which(unfinished)))
  with_notes(changes, c(kept_notes(changes), notes))
}

compare_counts <- function(before, after, by, judged) {
  sides <- list(before = compared_side(before, "before"),
                after = compared_side(after, "after"))
  if (inherits(before, "papi_script") && inherits(after, "papi_script")) {
    sides$before <- with_later_paths(sides$before, before, after)
  }
  sides <- Map(with_code_of, sides, rev(sides))
  sides <- Map(matching_part, sides, rev(sides), MoreArgs = list(by = by))
  if (!nrow(sides$before) || !nrow(sides$after)) {
    stop_papi("argument", "Only one of the results has regions.")
  }
  keys <- c(comparison_keys(sides$before, sides$after, by), "event")
  totals <- lapply(sides, side_totals, keys, judged)
  rows <- as_table(Map(c, totals$before[keys], totals$after[keys]))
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
  notes <- c(summed_notes(totals), time_note(sides), machine_note(sides),
             kernel_note(sides))
  new_result(cbind(rows, changes), "papi_comparison", notes)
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

comparison_keys <- function(before, after, by) {
  if (is.null(by)) {
    keys <- intersect(natural_keys(before), natural_keys(after))
    # An added line moves every statement after it, so their text is the key.
    return(setdiff(keys, c(if ("path" %in% keys) "region",
                           if ("statement" %in% keys) "line",
                           if ("code" %in% keys) "statement")))
  }
  shared <- setdiff(intersect(names(before), names(after)),
                    c(names(formals(new_counts))[-1L], "one_thread"))
  if (!is.character(by) || !all(by %in% shared)) {
    stop_argument("by", paste("some of", enumerate(quoted(shared))), by)
  }
  setdiff(by, "event")
}

summed_notes <- function(totals) {
  join_notes(Map(function(side, name) {
    over <- attr(side, "over")
    if (attr(side, "summed")) {
      note("summed", side = name, over = over,
           nested_twice = "region" %in% over && !attr(side, "has_paths"))
    }
  }, totals, names(totals)))
}

kernel_note <- function(sides) {
  notes <- lapply(sides, attr, "with_kernel")
  if (sum(lengths(notes) > 0L) == 1L) join_notes(notes)
}

time_note <- function(sides) {
  timed <- vapply(sides, function(side) {
    !all(is.na(side[["real_time"]])) && !any(is_time(side$event))
  }, NA)
  if (all(timed)) note("times_not_compared")
}
