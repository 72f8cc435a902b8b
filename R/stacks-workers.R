# Pure passes that make one profile of the samples of R's thread, of its other
# threads and of its workers. They take the `frames` and `calls` of a profile.

worker_packages <-
  c("parallel", "parallelly", "future", "future.apply", "furrr",
    "doParallel", "doFuture", "snow", "mirai", "nanonext",
    "callr", "processx", "BiocParallel")

command_functions <- c("system", "system2")

# What moves data between processes, and what else a worker does between tasks.
transfer_functions <- c("serialize", "unserialize", "sendMaster", "readChild",
                        "saveRDS", "readRDS", "send", "recv")
between_tasks <- c(transfer_functions, "recvData", "sendData", "mcexit",
                   "mcfork", "socketSelect", "collect_aio", "recv_aio", "wait")

task_runners <- c("do.call", "eval", "FUN", "lapply", "mapply")

starting_functions <- c("library", "require", "loadNamespace", ".First.sys",
                        ".OptRequireMethods", "socketConnection",
                        "dial_and_sync_socket")

plain_names <- function(frames) sub("^.*::", "", frames$name, perl = TRUE)

is_users_frame <- function(frames) frames$kind == "r" & !is.na(frames$line)

# For each stack of R's thread: the user's innermost `call`, whether it `awaits`
# other processes or moves data in a `transfer`, and how many frames lead to the
# function that the call has `entered`.
waiting_facts <- function(frames, calls) {
  distinct <- distinct_frames(frames)
  last <- distinct$last
  name <- plain_names(distinct$kinds)
  user <- last(is_users_frame(distinct$kinds))
  call <- frames$call[replace(user, user == 0L, NA)]
  first <- first_rows(frames$stack, TRUE)
  polls <- calls$name[call] %in% "Sys.sleep" & !is.na(calls$loop[call])
  by_package <- last(distinct$kinds$package %in% worker_packages) > user
  new_table(
    call = call, by_package = by_package,
    awaits = by_package | polls | last(name %in% command_functions) > user,
    transfer = last(name %in% transfer_functions) > user,
    entered = pmax(user - first + 2L, 0L)
  )
}

# For each of the `stack`s of workers: its `work`, and the first frame that is
# `shown`. A fork has its parent's frames, as far as that of the package
# parallel.
working_facts <- function(frames, stack, is_fork) {
  rows <- rows_of_stacks(frames$stack, stack)
  distinct <- distinct_frames(frames)
  kinds <- distinct$kinds
  of <- function(facts) distinct$of(facts)[rows$row]
  depth <- frame_depths(rows$at)
  n <- length(stack)
  forked <- is_fork * first_known(
    depth[first_rows(rows$at, of(kinds$package %in% "parallel"), n)], 0L
  )
  own <- depth > forked[rows$at]
  last <- function(holds) {
    first_known(depth[last_rows(rows$at, of(holds) & own, n)], 0L)
  }
  name <- plain_names(kinds)
  user <- last(is_users_frame(kinds))
  runner <- last(name %in% task_runners & kinds$package %in% c("base", NA))
  work <- ifelse(
    user > 0L,
    ifelse(last(kinds$package %in% worker_packages) > user, "nested", "task"),
    ifelse(last(name %in% starting_functions) > 0L, "start",
           ifelse(runner > last(name %in% between_tasks), "task", "between"))
  )
  work[work == "between" & last(name %in% transfer_functions) > 0L] <-
    "transfer"
  shown <- depth[first_rows(rows$at, of(is_users_frame(kinds)) & own, n)]
  list(work = work, is_users = user > 0L,
       shown = first_known(shown, forked + 1L))
}

# The sample of R's thread that covers each of the `times`, among `own`.
covering_samples <- function(times, own) {
  pmin(findInterval(times, own$time, left.open = TRUE) + 1L, nrow(own))
}

# Puts the stacks of workers' `samples` under the call that waited for them, and
# gives each sample of the job its `work` and the `pool` of waits that it is in.
join_workers <- function(samples, frames, calls, processes) {
  if (nrow(processes) > 1L || any(samples$thread != 1L) ||
        any(worker_packages %in% frames$package)) {
    return(join_pools(samples, frames, calls, processes))
  }
  list(frames = frames, samples = bind_columns(
    samples, list(pool = NA_integer_, by_package = FALSE, work = "own")
  ))
}

join_pools <- function(samples, frames, calls, processes) {
  waiting <- waiting_facts(frames, calls)
  is_own <- samples$process == 1L & samples$thread == 1L
  own <- table_rows(samples, is_own & samples$kind != "allocation")
  own <- table_rows(.subset(own, c("time", "stack")), order(own$time))
  is_worker <- samples$process != 1L
  beside <- covering_samples(samples$time - samples$span / 2, own)
  at <- ifelse(is_worker, own$stack[beside], samples$stack)
  awaited <- waiting$awaits[at] %in% TRUE
  in_threads <- samples$process == 1L & samples$in_native
  pools <- group_rows(list(waiting$call))
  samples$pool <- ifelse(awaited | in_threads, pools[at], NA)
  samples$by_package <- waiting$by_package[at] %in% TRUE
  samples$work <- ifelse(waiting$transfer[at] %in% TRUE, "transfer", "own")
  workers <- which(is_worker)
  if (length(workers) == 0L) {
    return(list(samples = samples, frames = frames))
  }
  pairs <- new_table(
    under = replace(at, !awaited, 0L)[workers], stack = samples$stack[workers],
    is_fork = processes$kind[samples$process[workers]] != "started"
  )
  pair <- group_rows(pairs)
  pairs <- table_rows(pairs, !duplicated(pair))
  working <- working_facts(frames, pairs$stack, pairs$is_fork)
  outer <- rows_of_stacks(frames$stack, pairs$under)
  inner <- rows_of_stacks(frames$stack, pairs$stack)
  leading <- frame_depths(outer$at) <=
    c(0L, waiting$entered)[pairs$under + 1L][outer$at]
  shown <- frame_depths(inner$at) >= working$shown[inner$at] |
    is_innermost(inner$at)
  stack <- max(frames$stack) + c(outer$at[leading], inner$at[shown])
  joined <- table_rows(frames,
                       c(outer$row[leading], inner$row[shown])[order(stack)])
  joined$stack <- sort(stack)
  samples$stack[workers] <- max(frames$stack) + pair
  # Where most tasks are in the user's code, the rest is a package's own work.
  work <- working$work[pair]
  is_users <- working$is_users[pair]
  seconds <- function(rows) sum(samples$span[workers][work == "task" & rows])
  if (seconds(is_users) > 3 * seconds(!is_users)) {
    work[work == "task" & !is_users] <- "between"
  }
  samples$work[workers] <- work
  list(samples = samples, frames = bind_tables(list(frames, joined)))
}

# The seconds that the intervals of each of `n` groups cover together.
covered_seconds <- function(starts, ends, group, n) {
  apart <- (max(0, ends) - min(0, starts) + 1) * group
  by_start <- order(starts + apart)
  ends <- (ends + apart)[by_start]
  starts <- pmax((starts + apart)[by_start], previous(cummax(ends), -Inf))
  sum_by(pmax(ends - starts, 0), group[by_start], n)
}

is_idle <- function(samples) {
  samples$process != 1L & samples$is_wait & samples$work != "task"
}

# Gives the time that R's thread waited, while others worked, to their samples.
# All of a pool's have the same weight, so they rank as in a serial run. `spent`
# keeps the time of each in its own thread.
share_out_waits <- function(samples, with_threads) {
  samples$spent <- samples$count
  is_own <- samples$process == 1L & samples$thread == 1L
  if (all(is_own)) samples else
    share_with_helpers(samples, is_own, with_threads)
}

share_with_helpers <- function(samples, is_own, with_threads) {
  helps <- !is_own & !is_idle(samples) &
    (samples$thread == 1L | (samples$process == 1L & with_threads))
  n <- max(0L, samples$pool, na.rm = TRUE)
  sums <- function(rows) sum_by(samples$spent[rows], samples$pool[rows], n)
  waits <- which(is_own & samples$is_wait & !is.na(samples$pool))
  helpers <- which(helps & !is.na(samples$pool))
  shared <- pmin(sums(waits), 1e9 * covered_seconds(
    samples$time[helpers] - samples$span[helpers], samples$time[helpers],
    samples$pool[helpers], n
  ))
  part <- function(rows) (shared / pmax(sums(rows), 1))[samples$pool[rows]]
  samples$count[!is_own & (samples$process != 1L | with_threads)] <- 0
  samples$count[helpers] <- samples$spent[helpers] * part(helpers)
  samples$count[waits] <- samples$spent[waits] * (1 - part(waits))
  samples
}

# The table `processes` of a profile, from that of its recording. A worker is
# busy in its tasks. Where no sample tells of those, CPU time stands in.
process_table <- function(processes, samples, timed) {
  busy <- processes$cpu
  if (timed) {
    works <- samples$thread == 1L &
      ifelse(samples$process == 1L, !samples$is_wait, samples$work == "task")
    sampled <- processes$kind != "command"
    busy[sampled] <- sum_by(samples$spent[works] / 1e9, samples$process[works],
                            nrow(processes))[sampled]
  }
  role <- ifelse(processes$kind %in% c("main", "command"), processes$kind,
                 "worker")
  new_table(pid = processes$pid, role = role, name = processes$name,
            busy = busy,
            idle = pmax.int(processes$end - processes$start - busy, 0),
            peak_memory = processes$peak, start = processes$start,
            end = processes$end)
}

# A row for each pool with workers: a `stack` of R's thread in it and its
# `seconds` there; the `workers` that it had at once, and their number in all;
# the seconds that they were `busy`, the `longest` of one, and those of `cpu`
# and `starved` among them; the seconds `covered` by any task, or by `starting`;
# and the CPU seconds of any process in a `transfer`.
pool_table <- function(samples, processes) {
  samples <- table_rows(samples, !is.na(samples$pool) & samples$thread == 1L)
  by_pool <- split(seq_len(nrow(samples)), samples$pool)
  bind_tables(c(list(no_pools), lapply(by_pool, function(rows) {
    pool <- table_rows(samples, rows)
    if (all(pool$process == 1L) || !any(pool$process == 1L)) {
      return(NULL)
    }
    seconds <- function(rows) sum(pool$spent[rows]) / 1e9
    covered <- function(work) {
      one <- table_rows(pool, pool$work == work)
      covered_seconds(one$time - one$span, one$time, rep(1L, nrow(one)), 1L)
    }
    in_task <- pool$work == "task"
    active <- pool$process[pool$process != 1L & !is_idle(pool)]
    kinds <- processes$kind[if (length(active)) active else pool$process]
    # One that mostly waits for workers of its own is no member.
    nested <- rowsum(pool$spent * ((pool$work == "nested") - 0.5), pool$process)
    team <- table_rows(processes, setdiff(
      pool$process[processes$kind[pool$process] %in% kinds],
      c(1L, as.integer(rownames(nested)[nested > 0]))
    ))
    changes <- rep(c(1L, -1L),
                   each = nrow(team))[order(c(team$start, team$end))]
    own <- which(pool$process == 1L)
    new_table(
      stack = pool$stack[own[which.max(pool$spent[own])]],
      seconds = seconds(own),
      workers = max(1L, cumsum(changes)), started = sum(team$start > 0),
      busy = seconds(in_task),
      longest = max(0, rowsum(pool$spent[in_task],
                              pool$process[in_task])) / 1e9,
      cpu = seconds(in_task & !pool$is_wait & pool$cause != "starved"),
      starved = seconds(in_task & pool$cause == "starved"),
      covered = min(covered("task"), seconds(own)), starting = covered("start"),
      transfer = seconds(pool$work == "transfer" & !pool$is_wait),
      threads = max(1, round(sum(team$cpu) / sum(team$own_cpu)), na.rm = TRUE)
    )
  })))
}

no_pools <- data.frame(
  stack = integer(), seconds = double(), workers = integer(),
  started = integer(),
  busy = double(), longest = double(), cpu = double(), starved = double(),
  covered = double(), starting = double(), transfer = double(),
  threads = double()
)
