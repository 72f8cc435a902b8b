# From the censuses of a recording to what each call and variable held. Pure.
# src/sampling/memory_watch.c tells when they are taken.

memory_parts <- c(
  live = "live R data", garbage = "garbage not yet collected",
  native = "native memory", allocator = "kept by the allocator",
  copied = "copied by forks", r = "R itself and code",
  unexplained = "unexplained"
)

temporary <- "<temporary>"
native_holder <- "<native>"

# Gives the evidence for new_memory(), with rows in place of ids:
#   censuses   in order of time, each with its `level` of memory
#   levels     the resident memory of the main process, more often
#   variables  of each `census`
#   holdings   the `bytes` that a `stack` allocated and a `variable` holds
#   sites      the bytes that each stack `allocated`
#   shown      the frames and calls of those stacks
census_evidence <- function(recording, origin) {
  tables <- recording$memory
  levels <- table_rows(recording$samples, recording$samples$kind == "level")
  censuses <- leveled_censuses(tables$census, levels, recording$processes)
  variables <- census_variables(recording$variables, censuses, tables)
  holdings <- table_rows(tables$holding, tables$holding$census %in% censuses$id)
  holdings$census <- match(holdings$census, censuses$id)
  holdings$variable <- holder_rows(holdings, variables)
  start <- table_rows(recording$samples, recording$samples$kind == "start" &
                        recording$samples$process == 1L)
  levels <- table_rows(levels, levels$process == 1L)
  show <- function(stacks, source = origin$source, looks = 1) {
    origin$source <- source
    shown_stacks(new_table(
      stack = c(start$stack[1L], stacks), native = 0L, thread = 1L,
      looks = c(0, rep_len(looks, length(stacks))), row = 0:length(stacks)
    ), recording, NULL, origin)
  }
  sites <- tables$site
  stacks <- setdiff(c(censuses$stack, levels$stack, holdings$stack,
                      sites$stack[sites$allocated > 0]), 0L)
  # Only a call that stands for some memory keeps its strings.
  shown <- show(stacks, looks = 1e-6 * sum_by(
    sites$allocated, match(sites$stack, stacks, length(stacks) + 1L),
    length(stacks) + 1L
  )[seq_along(stacks)])
  blamed <- blamed_calls(shown)
  variables$via <- without_keys(variables$via, shown$text$text)
  placed <- function(table) {
    table$recorded <- table$stack
    table$stack <- shown$stack[match(table$stack, stacks)]
    table$call <- blamed[table$stack]
    table
  }
  sites <- placed(sites)
  censuses <- placed(censuses)
  levels <- placed(levels)
  holdings <- held_bytes(placed(holdings), variables, censuses, sites)
  c(with_mapped_memory(censuses, levels, variables, holdings), list(
    levels = levels, sites = sites, shown = shown,
    processes = recording$processes,
    whole_text = function(stacks) show(setdiff(stacks, 0L), "all")$text
  ))
}

# A census may come before its newest block is filled, which may never be. The
# pages of a worker's files are its parent's too.
leveled_censuses <- function(censuses, levels, processes) {
  censuses <- table_rows(censuses, order(censuses$time))
  censuses$process <- match(censuses$process, processes$id)
  censuses$occasion <- recorded_names("occasion")[censuses$occasion + 1]
  censuses$is_fork <- processes$kind[censuses$process] == "fork"
  for (rows in split(seq_len(nrow(censuses)), censuses$process)) {
    own <- table_rows(levels, levels$process == censuses$process[rows[1L]])
    after <- findInterval(own$time, censuses$time[rows])
    reached <- vapply(split(own$resident, factor(after, seq_along(rows))), max,
                      0, -Inf)
    censuses$coming[rows] <- pmax(pmin(censuses$coming[rows],
                                       reached - censuses$resident[rows]), 0)
    known <-
      rows[pmax(cummax(seq_along(rows) * !is.na(censuses$code[rows])), 1L)]
    censuses[rows, c("code", "small_code")] <-
      table_rows(censuses[c("code", "small_code")], known)
  }
  censuses$level <- censuses$coming + ifelse(
    censuses$is_fork, first_known(censuses$private, 0),
    censuses$resident - censuses$files * (censuses$process != 1L)
  )
  censuses
}

# With three rows more for each census: for its newest block, for the native
# memory that no variable leads to, and for all the lesser variables.
census_variables <- function(variables, censuses, tables) {
  variables <- table_rows(variables, variables$census %in% censuses$id)
  sharing <- tables$sharing
  sharer <- match_rows(sharing[c("census", "variable")],
                       variables[c("census", "number")])
  variables$shared <- sum_by(first_known(sharing$bytes, Inf)[!is.na(sharer)],
                             sharer[!is.na(sharer)], nrow(variables))
  variables$census <- match(variables$census, censuses$id)
  variables$via <- gsub("(@[.]Environment| > environment)+", " > environment",
                        first_known(variables$via, ""))
  ours <- variables$package %in% "pbdPAPI" | variables$name == ".pbdPAPI_watch"
  variables$name[ours] <- ifelse(variables$name[ours] %in% c("expr", "frame"),
                                 "<value>", NA)
  variables[ours, c("within", "package")] <- NA
  variables$in_package <- variables$depth > 0 & !is.na(variables$package)
  variables$within <- first_known(variables$within,
                                  sub("^$", "base", variables$package))
  n <- nrow(censuses)
  stack_tables(list(variables, new_table(
    census = rep(seq_len(n), 3L), number = rep(c(-1, -2, 0), each = n),
    name = rep(c(temporary, native_holder, NA), each = n), via = "",
    in_package = FALSE, depth = 0
  )))
}

# A name may have come from data, unless the `code` spells it, or it is made of
# the words in the names of R's own functions, as `terms` and `plot_env` are.
without_keys <- function(paths, code) {
  words <- unlist(strsplit(code, "[^[:alnum:]._]+"))
  words_of_r <- c("x", "y", unlist(strsplit(
    c(names(baseenv()), getNamespaceExports("stats")), "[._]"
  )))
  distinct <- unique(paths)
  found <- gregexpr("([$]|(?<!environment) > )[[:alnum:]._]+", distinct,
                    perl = TRUE)
  hidden <- distinct
  regmatches(hidden, found) <-
    lapply(regmatches(hidden, found), function(steps) {
    names <- sub("^([$]| > )", "", steps)
    is_plain <- vapply(strsplit(names, "[._]"), function(parts) {
      all(parts %in% words_of_r)
    }, NA)
    replace(steps, !is_plain & !names %in% words, "[[i]]")
  })
  hidden[match(paths, distinct)]
}

holder_rows <- function(holdings, variables) {
  number <- replace(holdings$variable, holdings$variable == 0 &
                      holdings$native > 0, -2)
  match_rows(list(holdings$census, number), variables[c("census", "number")])
}

# Samples tell which stacks made the lesser objects of a variable, and the
# census how many bytes those are.
held_bytes <- function(holdings, variables, censuses, sites) {
  holdings <- table_rows(holdings, !is.na(holdings$variable))
  of <- holdings$variable
  lesser <- holdings$sampled + timed_bytes(holdings, sites)
  estimate <- sum_by(lesser, of, nrow(variables))
  scale <- first_known(lesser_made(variables, censuses, estimate) / estimate, 1)
  holdings$bytes <- holdings$large + holdings$native +
    ifelse(lesser > 0, lesser * scale[of], 0)
  inherited <- censuses$is_fork[holdings$census] & holdings$recorded == 0L
  table_rows(holdings[c("census", "variable", "stack", "recorded", "call",
                        "bytes")],
             holdings$bytes > 0 & !inherited)
}

# The bytes of each variable's lesser objects that the run made. Where many may
# have been there before, the samples' `estimate` must tell.
lesser_made <- function(variables, censuses, estimate) {
  exact <- variables$lesser
  process <- censuses$process[variables$census]
  is_users <- is.na(variables$package) & !variables$name %in% "<symbols>"
  start <- which(censuses$occasion[variables$census] == "start" & !is.na(exact))
  key <- new_table(process = process, name = variables$name,
                   within = variables$within)
  own <- first_known(exact[start][match_rows(key, table_rows(key, start))], 0)
  before <- sum_by((exact * is_users)[start], process[start], max(process))
  old <- pmax(own, before[process])
  old[censuses$is_fork[variables$census]] <- Inf
  is_new <- old < 0.2 * exact | (estimate > 0.7 * exact & own < 0.1 * exact)
  made <- ifelse(is_new, exact - own * (estimate < exact - own / 2),
                 pmin(pmax(estimate, exact - old), exact))
  # A sample of a small variable also stands for those that have none.
  by_census <- function(bytes) {
    sum_by(first_known(bytes, 0), variables$census,
           nrow(censuses))[variables$census]
  }
  excess <- pmax(estimate - made, 0) * (exact < 2e6)
  unsampled <- by_census(exact * (estimate == 0 & own == 0 & is_users))
  made + excess * pmin(unsampled / pmax(by_census(excess), 1), 1)
}

# A cell that a tick has found may be of any call in the loop that was running.
# So it goes to the calls that are known to have made others of its variable, if
# those ran in turns with the tick's. A call's first tick also finds cells of
# the call before, which shows if all that it is known to have made is
# elsewhere.
timed_bytes <- function(holdings, sites, tick = 0.02) {
  site <- match(sites$call, unique(c(holdings$call, sites$call)))
  call <- match(holdings$call, unique(holdings$call))
  extreme <- function(values, f) {
    vapply(split(values, factor(site, seq_len(max(0L, site, call)))),
           function(times) f(times, NA, na.rm = length(times) > 0L), 0)[call]
  }
  first <- extreme(sites$first, min)
  last <- extreme(sites$last, max)
  made <- function(group) sum_by(holdings$sampled, group, max(0L, group))[group]
  is_stray <- made(group_rows(list(holdings$variable, call))) == 0 &
    made(group_rows(list(holdings$census, call))) > 0
  first <- first - tick * is_stray
  bytes <- holdings$timed
  for (rows in split(seq_along(bytes), holdings$variable)) {
    from <- rows[bytes[rows] > 0]
    to <- rows[holdings$sampled[rows] > 0]
    if (length(from) && length(to)) {
      together <- outer(first[from], last[to], "<=") &
        outer(last[from], first[to], ">=")
      shares <- replace(together, is.na(together), FALSE) *
        rep(holdings$sampled[to], each = length(from))
      moved <- bytes[from] * (rowSums(shares) > 0)
      bytes[from] <- bytes[from] - moved
      bytes[to] <- bytes[to] +
        colSums(moved * shares / pmax(rowSums(shares), 1))
    }
  }
  bytes
}

# The parts of each census's level. What R had at the start and cannot be told
# apart counts as R itself, and the cells that were free then as its
# allocator's.
census_parts <- function(censuses, held) {
  first <- table_rows(censuses, match(censuses$process, censuses$process))
  free_cells <- function(x) x$pages - x$small - x$small_code
  spare_cells <- pmin(free_cells(censuses), free_cells(first))
  is_native <- censuses$is_native == 1
  parts <- cbind(
    live = censuses$live + censuses$coming * !is_native,
    garbage = censuses$garbage + free_cells(censuses) - spare_cells,
    native = censuses$native + censuses$coming * is_native,
    allocator = first_known(censuses$spare, 0) + spare_cells, copied = 0,
    r = first$resident - first$files - first$live - first_known(first$spare,
                                                                0) +
      censuses$code - first$code - free_cells(first) +
      censuses$files * (censuses$process == 1L)
  )
  forks <- censuses$is_fork
  parts[forks, "live"] <- (held - parts[, "native"])[forks]
  parts[forks, "garbage"] <- censuses$garbage[forks]
  parts[forks, c("allocator", "r")] <- 0
  parts[forks, "copied"] <- Inf
  parts <- pmax(parts, 0)
  left <- censuses$level
  for (part in c("live", "native", "r", "garbage", "allocator", "copied")) {
    parts[, part] <- pmin(parts[, part], left)
    left <- left - parts[, part]
  }
  cbind(parts, unexplained = left)
}

# Libraries such as Arrow map their memory themselves. Where much is
# unexplained, it is charged to the calls under which memory grew outside the C
# library's allocator.
with_mapped_memory <- function(censuses, levels, variables, holdings) {
  parts <- census_parts(censuses, sum_by(holdings$bytes, holdings$census,
                                         nrow(censuses)))
  outside <- cummax(levels$resident - levels$size)
  levels$rise <- outside - previous(outside, outside[1L])
  rises <- table_rows(levels, levels$rise > 0)
  rest <- parts[, "unexplained"]
  for (at in which(censuses$process == 1L &
                     rest > pmax(2e7, 0.1 * censuses$level))) {
    before <- table_rows(rises, rises$time <= censuses$time[at])
    # R's own tables grow a little under any call.
    call <- group_rows(before["call"])
    before <- table_rows(
      before, sum_by(before$rise, call, max(0L, call))[call] > 0.05 * rest[at]
    )
    bytes <- min(rest[at], sum(before$rise))
    if (bytes < rest[at] / 2) next
    parts[at, c("native", "unexplained")] <-
      parts[at, c("native", "unexplained")] + c(bytes, -bytes)
    holdings <- bind_tables(list(holdings, bind_columns(
      before[c("stack", "recorded", "call")],
      list(census = at, bytes = before$rise * bytes / sum(before$rise),
           variable = match_rows(list(at, -2),
                                 variables[c("census", "number")]))
    )))
  }
  held <- sum_by(holdings$bytes, holdings$variable, nrow(variables))
  by_blocks <- is.na(variables$bytes) | censuses$is_fork[variables$census]
  variables$bytes[by_blocks] <- held[by_blocks]
  # Not every census looks at the symbols.
  variables$unplaced <-
    (variables$bytes - held) * !variables$name %in% "<symbols>"
  list(censuses = censuses, parts = parts, variables = variables,
       holdings = holdings)
}

# The job's highest memory: its `bytes` and `time`, and the `censuses` that
# stand for it, the main process's first. An earlier one of those may be the
# `first`.
job_peak <- function(evidence, final) {
  censuses <- evidence$censuses
  levels <- evidence$levels
  own <- which(censuses$process[seq_len(final)] == 1L)
  others <- which(censuses$process != 1L)
  times <- c(levels$time, censuses$time[others])
  level <- pmax(findInterval(times, levels$time), 1L)
  total <- levels$resident[level]
  workers <- split(others, censuses$process[others])
  latest <- function(rows, times) {
    ended <- times > max(evidence$processes$end[censuses$process[rows[1L]]],
                         censuses$time[rows]) &
      (censuses$occasion[rows[length(rows)]] == "end" |
         censuses$is_fork[rows[1L]])
    c(NA, rows)[replace(findInterval(times, censuses$time[rows]), ended,
                        0L) + 1L]
  }
  alive <- rowSums(evidence$parts[, c("live", "native"), drop = FALSE])
  theirs <- 0 * total
  for (rows in workers) {
    total <- total + first_known(censuses$level[latest(rows, times)], 0)
    theirs <- theirs +
      first_known((alive - 0.01 * censuses$coming)[latest(rows, times)], 0)
  }
  top <- order(total < 0.98 * max(total), -theirs, -total)[1L]
  beside <- setdiff(vapply(workers, latest, 0L, times[top]), NA)
  if (length(beside)) {
    near <- findInterval(times[top], censuses$time[own]) + 0:1
    own <- own[intersect(near, seq_along(own))]
  }
  # Of those that are as high, the one with most alive, and then with most
  # named.
  miss <- abs(censuses$level[own] / levels$resident[level[top]] - 1)
  own <- own[miss <= min(miss) + 0.02]
  own <- own[alive[own] >= 0.98 * max(alive[own])]
  settled <- own[censuses$coming[own] == 0]
  list(bytes = max(total), time = times[top],
       censuses = c(utils::tail(if (length(settled)) settled else own, 1L),
                    beside),
       first = own[1L])
}

# That of the main process's last moment, before any failure unwound its calls.
final_census <- function(censuses, complete) {
  own <- which(censuses$process == 1L)
  failed <- own[censuses$occasion[own] %in% c("refusal", "error")]
  last <- max(own)
  if (complete || length(failed) == 0L ||
        (censuses$occasion[last] != "end" && max(failed) < last)) {
    return(last)
  }
  max(failed)
}

# The call that made most of each group of `variables`, which are rows.
main_makers <- function(holdings, variables, group) {
  holdings <- table_rows(holdings, holdings$variable %in% variables &
                           !is.na(holdings$call))
  of <- group[match(holdings$variable, variables)]
  pair <- group_rows(list(of, holdings$call))
  most <- order(-sum_by(holdings$bytes, pair, max(0L, pair))[pair])
  holdings$call[most][match(seq_len(max(0L, group)), of[most])]
}
