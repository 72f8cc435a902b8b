# Comparing two profiles, explanations or results of papi.memory(), line by
# line. Pure.

compare_profiles <- function(before, after) {
  sides <- list(before = before, after = after)
  explained <- vapply(sides, inherits, NA, "papi_explanation")
  weighed <- vapply(sides, inherits, NA, "papi_memory")
  profiles <- lapply(sides, function(x) x[["profile"]] %||% x)
  if (profiles$before$event != profiles$after$event) {
    stop_papi("argument", "`before` is a profile of ", profiles$before$event,
              " and `after` one of ", profiles$after$event, ". Profile the ",
              "same event in both.")
  }
  if (all(weighed)) {
    costs <- lapply(sides, weighed_costs)
    explained <- weighed
  } else if (all(explained)) {
    costs <- lapply(sides, explained_costs)
  } else {
    costs <- lapply(profiles, profiled_costs)
  }
  lineless <- vapply(costs, function(side) {
    any(side$part == "line") && all(is.na(side$line))
  }, NA)
  if (sum(lineless) == 1L) costs <- lapply(costs, without_lines, all(explained))
  costs <- with_both_places(costs, profiles$before$text, profiles$after$text)
  changes <- cost_changes(costs)
  if (!all(explained)) changes[c("part", "cause")] <- NULL
  new_result(changes, "papi_comparison",
             c(note("profiles_compared"), machine_note(sides)),
             stacks = both_stacks(profiles))
}

# One profile by function, whose samples have the `side` 0 before and 1 after.
# Lines may have moved, so it has none.
both_stacks <- function(profiles) {
  before <- c(0L, max(0L, profiles$before$frames$stack))
  parts <- Map(function(x, before, side) {
    counts <- stack_counts(x)
    frames <- labelled_frames(x, "function")
    list(samples = new_table(stack = before + seq_along(counts), count = counts,
                             side = side),
         frames = new_table(stack = before + frames$stack, name = frames$label,
                            file = NA_character_, line = NA_integer_,
                            kind = frames$kind,
                            package = frames$package),
         about = x$about)
  }, profiles, before, 0:1)
  joined <- function(name) bind_tables(lapply(parts, `[[`, name))
  parts <- c(merge_equal_stacks(list(samples = joined("samples"),
                                     frames = joined("frames"))),
             list(about = joined("about")))
  assemble_profile(parts, profiles$after$counts, profiles$after$method)
}

new_costs <- function(count, event, source, method, part = "line", cause = NA,
                      file = NA, line = NA, text = NA, name = NA) {
  counts <- new_counts(rep_len(event, length(count)), count, source, method)
  labels <- list(part = part, cause = cause, file = file, text = text,
                 name = name)
  counts[names(labels)] <- lapply(labels, function(label) {
    rep_len(as.character(label), length(count))
  })
  counts$line <- rep_len(as.integer(line), length(count))
  counts
}

profiled_costs <- function(x) {
  stacks <- as.data.frame(x)
  new_costs(stacks$count, x$event, x$source, stacks$method, file = stacks$file,
            line = stacks$line, name = stacks$name,
            text = trimws(source_text(x, stacks$file, stacks$line)))
}

# Lines that only one side has would all seem new. A profile still has its
# functions; an explanation does not divide a line among them.
without_lines <- function(costs, explained) {
  costs$file[] <- costs$text[] <- costs$line[] <- NA
  table_rows(costs, !explained | costs$part != "line")
}

explained_costs <- function(x) {
  lines <- summary(x, "line")
  causes <- summary(x, "cause")
  time <- function(seconds, ..., method = "sampled") {
    new_costs(round(1e9 * seconds), "elapsed", x$profile$source, method, ...)
  }
  bytes <- function(count, ..., method = "sampled") {
    if (!anyNA(count)) new_costs(count, "bytes-allocated", "r", method, ...)
  }
  on_lines <- function(amount, values) {
    amount(values, file = lines$file, line = lines$line, text = lines$text,
           name = lines$name)
  }
  bind_tables(list(
    time(x$seconds, "total", method = "counted"),
    bytes(x$bytes, "total", method = "counted"),
    time(causes$seconds, "cause", causes$cause),
    on_lines(time, lines$seconds), on_lines(bytes, lines$bytes)
  ))
}

weighed_costs <- function(x) {
  lines <- as.data.frame(x)
  totals <- c(x$peak_memory, colSums(x$costs[c("held", "kept", "bytes")]))
  lines <- table_rows(lines, lines$event != "bytes-allocated")
  bind_tables(list(
    new_costs(totals, c("peak-memory", "bytes-held", "bytes-kept",
                        "bytes-allocated"),
              c("os", "r", "r", "r"), c("counted", rep("sampled", 3L)),
              "total"),
    new_costs(lines$count, lines$event, "r", "sampled", file = lines$file,
              line = lines$line, text = lines$text,
              name = ifelse(is.na(lines$line), no_source, NA))
  ))
}

# Gives the costs of each side a `line_before` and a `line_after`. A line that
# is in both takes its later `file` and `line`.
with_both_places <- function(costs, old_text, new_text) {
  later <- follow_lines(old_text, new_text)
  row_in <- function(costs, text) {
    match_rows(costs[c("file", "line")], text[c("file", "line")])
  }
  old <- costs$before
  new <- costs$after
  old_row <- row_in(old, old_text)
  new_row <- row_in(new, new_text)
  moved_to <- later[old_row]
  moved_from <- match(new_row, later, incomparables = NA)
  # A line whose text is not known is taken to have stayed.
  old$line_before <- old$line
  old$line_after <- ifelse(is.na(old_row), old$line, new_text$line[moved_to])
  new$line_before <- ifelse(is.na(new_row), new$line, old_text$line[moved_from])
  new$line_after <- new$line
  kept <- !is.na(moved_to)
  old$file[kept] <- new_text$file[moved_to[kept]]
  old$line[kept] <- old$line_after[kept]
  list(before = old, after = new)
}

# For each row of the table `old` (`file`, `line`, `text`), the row of `new`
# that it became, or NA. Texts that occur once on each side are paired first,
# then their equal neighbours, then the rest in their order.
follow_lines <- function(old, new) {
  text <- gsub("\\s+", "", c(old$text, new$text))
  file <- basename(c(old$file, new$file))
  is_old <- seq_along(text) <= nrow(old)
  later <- rep(NA_integer_, nrow(old))
  pair <- function(key, in_order) {
    from <- which(is.na(later))
    to <- setdiff(seq_len(nrow(new)), later)
    key <- group_rows(key)
    keys <- lapply(list(key[is_old][from], key[!is_old][to]), function(key) {
      list(key, stats::ave(key, key, FUN = if (in_order) seq_along else length))
    })
    found <- to[match_rows(keys[[1L]], keys[[2L]])]
    replace(later, from, replace(found, !in_order & keys[[1L]][[2L]] > 1L, NA))
  }
  later <- pair(list(file, text), FALSE)
  later <- pair(list(text), FALSE)
  later <- pair_neighbours(later, text[is_old], text[!is_old])
  later <- pair(list(file, text), TRUE)
  pair(list(text), TRUE)
}

pair_neighbours <- function(later, old, new) {
  free <- !seq_along(new) %in% later
  for (step in c(1L, -1L)) {
    rows <- if (step > 0L) seq_along(old) else rev(seq_along(old))
    for (row in rows[-1L]) {
      next_to <- later[row - step] + step
      if (is.na(later[row]) && isTRUE(free[next_to]) &&
            identical(old[row], new[next_to])) {
        later[row] <- next_to
        free[next_to] <- FALSE
      }
    }
  }
  later
}

# A row for each part, line and event. What has no sample on one side has 0.
cost_changes <- function(costs) {
  all <- bind_tables(costs)
  side <- rep(names(costs), vapply(costs, nrow, 0L))
  group <- group_rows(c(
    all[c("part", "cause", "file", "line_before", "line_after", "event")],
    list(replace(all$name, !is.na(all$line), NA))
  ))
  largest <- order(group, -all$count)
  rows <- table_rows(all, largest[!duplicated(group[largest])])
  totals <- lapply(names(costs), function(name) {
    own <- table_rows(all, side == name)
    like <- table_rows(own, match_rows(rows[c("part", "event")],
                                       own[c("part", "event")]))
    sums <- sum_by(own$count, group[side == name], nrow(rows))
    new_table(median = replace(sums, is.na(like$event), NA), reason = NA,
              simulated = like$source %in% "simulated",
              origin = sampled_origin(like))
  })
  changes <- cbind(
    rows[c("part", "cause", "name", "file", "line", "event")],
    count_changes(totals[[1L]], totals[[2L]]),
    rows[c("text", "line_before", "line_after")]
  )
  counted <- changes$part == "total" | !changes$before %in% 0 |
    !changes$after %in% 0
  by_size <- order(match(changes$part, c("total", "cause", "line")),
                   changes$event != "elapsed", -change_sizes(changes))
  table_rows(changes, by_size[counted[by_size]])
}
