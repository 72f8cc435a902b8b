# The result of papi.memory(), from the evidence of R/memory-model.R.

# The tightest is named by its kind. An address space fills before the memory.
tightest_limit <- function(limits, census) {
  used <- c(machine = census$level, cgroup = census$level,
            ulimit = census$addresses)
  limits[which.min(limits - used[names(limits)])]
}

# `limits` are from memory_bounds(). `ending` is "finished", "failed" or
# "killed".
new_memory <- function(recording, origin, limits, ending, notes = NULL) {
  if (!any(recording$memory$census$process %in% recording$processes$id[1L])) {
    stop_papi("unavailable", "Nothing was recorded of this run's memory.")
  }
  evidence <- census_evidence(recording, origin)
  censuses <- evidence$censuses
  final <- final_census(censuses, ending == "finished")
  peak <- job_peak(evidence, final)
  parts <- colSums(evidence$parts[peak$censuses, , drop = FALSE])
  parts <- parts * min(1, peak$bytes / sum(parts))
  parts[["unexplained"]] <-
    parts[["unexplained"]] + max(peak$bytes - sum(parts), 0)
  limit <- tightest_limit(limits, table_rows(censuses, peak$censuses[1L]))
  calls <- evidence$shown$calls
  at_peak <- if (length(peak$censuses) > 1L) {
    largest <- peak$censuses[order(-censuses$level[peak$censuses])]
    list(call = c(stats::na.omit(censuses$call[largest]), NA)[1L],
         time = peak$time)
  } else {
    peak_moment(evidence, peak)
  }
  refusals <- which(censuses$occasion == "refusal")
  costs <- memory_costs(evidence, peak$censuses, final)
  x <- list(
    seconds = max(recording$elapsed / 1e9, censuses$time, peak$time),
    ending = ending, peak_memory = peak$bytes, peak_time = at_peak$time,
    limit = limit[[1L]], limit_kind = names(limit),
    addresses = max(censuses$addresses[censuses$process == 1L]),
    parts = new_table(part = names(memory_parts),
                      bytes = round(unname(parts[names(memory_parts)]))),
    moments = bind_columns(list(
      moment = c("peak", "end", if (length(refusals)) "refusal"),
      request = c(NA, NA, censuses$request[utils::tail(refusals, 1L)])
    ), table_rows(calls[c("file", "line", "text")], c(
      at_peak$call, last_seen_call(evidence, final, ending),
      censuses$call[utils::tail(refusals, 1L)]
    ))),
    workers = length(peak$censuses) - 1L, costs = costs,
    variables = bind_tables(list(held_variables(evidence, peak$censuses,
                                                "peak"),
                                 held_variables(evidence, final, "end"))),
    timeline = memory_timeline(evidence),
    resident = new_table(time = evidence$levels$time,
                         bytes = evidence$levels$resident),
    findings = NULL, profile = held_profile(evidence, peak$censuses, ending),
    notes = character()
  )
  x$findings <- memory_findings(x, evidence, peak, final)
  unfilled <- sum(costs$held) - sum(parts[c("live", "native")])
  new_result(x, "papi_memory", c(
    notes, if (isTRUE(recording$cut)) note("recording_cut"),
    if (0 %in% censuses$is_whole[c(peak$censuses, final)]) note("census_cut"),
    if (unfilled > max(2e7, 0.1 * peak$bytes)) {
      note("memory_unfilled", bytes = unfilled)
    },
    if (parts[["unexplained"]] > max(2e7, 0.1 * peak$bytes)) {
      note("memory_unexplained", share = parts[["unexplained"]] / peak$bytes)
    }
  ))
}

# The call under which the memory came within 2% of its peak.
peak_moment <- function(evidence, peak) {
  levels <- table_rows(evidence$levels, !is.na(evidence$levels$call))
  at <- peak_row(levels$resident, peak$bytes)
  list(call = c(levels$call[at], evidence$censuses$call[peak$first])[
    1L + is.na(at)
  ], time = first_known(levels$time[at], peak$time))
}

last_seen_call <- function(evidence, final, ending) {
  if (ending == "killed") {
    utils::tail(evidence$levels$call, 1L)
  } else {
    evidence$censuses$call[final]
  }
}

# A row for each call. That which is NA has what no call of the user's made, as
# it was there before.
memory_costs <- function(evidence, at_peak, final) {
  holdings <- evidence$holdings
  variables <- evidence$variables
  rows <- unique(c(NA, holdings$call, evidence$sites$call))
  sums <- function(bytes, call) {
    round(sum_by(bytes, match(call, rows), length(rows)))
  }
  live <- function(censuses) {
    own <- holdings$census %in% censuses
    unplaced <- sum(variables$unplaced[variables$census %in% censuses])
    sums(c(holdings$bytes[own], max(unplaced, 0)), c(holdings$call[own], NA))
  }
  costs <- new_table(call = rows, held = live(at_peak), kept = live(final),
                     bytes = sums(evidence$sites$allocated,
                                  evidence$sites$call))
  table_rows(costs, costs$held + costs$kept + costs$bytes > 0)
}

held_variables <- function(evidence, censuses, when) {
  all <- evidence$variables
  rows <- which(all$census %in% censuses & !is.na(all$name) & all$bytes > 0)
  rows <- rows[order(-all$bytes[rows])]
  found <- table_rows(all, rows)
  found$is_workers <- evidence$censuses$process[found$census] != 1L
  group <- group_rows(found[c("name", "within", "is_workers")])
  first <- table_rows(found, !duplicated(group))
  makers <- main_makers(evidence$holdings, rows, group)
  unplaced <- sum_by(found$unplaced, group, nrow(first))
  bytes <- sum_by(found$bytes, group, nrow(first))
  makers[unplaced > 0.9 * bytes] <- NA
  table <- bind_columns(list(
    name = first$name, within = first$within, bytes = round(bytes),
    via = paste0(first$name, first$via), when = when,
    process = c("main", "worker")[1L + first$is_workers]
  ), table_rows(evidence$shown$calls[c("file", "line")], makers))
  # Every R has some megabytes of these.
  is_usual <- bytes < 1e7 & (first$name == "<symbols>" | (is.na(makers) & (
    !is.na(first$package) | grepl("^package:", first$within)
  )))
  table_rows(table, setdiff(order(-table$bytes), which(is_usual)))
}

# What each line of the main process had alive at each census.
memory_timeline <- function(evidence) {
  censuses <- evidence$censuses
  own <- which(censuses$process == 1L)
  variables <- table_rows(evidence$variables, !is.na(evidence$variables$name))
  all <- stack_tables(list(
    evidence$holdings[c("census", "call", "bytes")],
    new_table(census = variables$census, bytes = variables$unplaced)
  ))
  all <- table_rows(all, all$census %in% own)
  places <- table_rows(evidence$shown$calls[c("file", "line")], all$call)
  group <- group_rows(c(all["census"], places))
  first <- !duplicated(group)
  table <- bind_columns(list(time = censuses$time[all$census[first]]),
                        table_rows(places, first),
                        list(bytes = round(sum_by(all$bytes, group,
                                                  sum(first)))))
  table$bytes <- pmax(table$bytes, 0)
  table_rows(table, order(table$time))
}

# The stacks that made what was alive at the peak.
held_profile <- function(evidence, at_peak, ending) {
  held <- table_rows(evidence$holdings, evidence$holdings$census %in% at_peak &
                       !is.na(evidence$holdings$stack))
  group <- group_rows(held["stack"])
  samples <- new_table(stack = unique(held$stack), looks = 1e6,
                       count = round(sum_by(held$bytes, group, max(0L, group))))
  parts <-
    merge_equal_stacks(list(samples = samples, frames = evidence$shown$frames))
  assemble_profile(
    c(parts, evidence$shown[c("calls", "text", "about")]),
    new_counts("bytes-held", sum(samples$count), "r", "sampled"), "overflow",
    complete = ending == "finished"
  )
}
