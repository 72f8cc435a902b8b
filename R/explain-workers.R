# What an explanation says of workers: how much of their time was used, and the
# findings about that. Pure. `pools` is from pool_table().

# The most that an even load could gain in each pool.
balance_gains <- function(pools, cpus) {
  even <- pmax(pools$busy / pools$workers, pools$cpu / cpus)
  pmax(pools$covered - even, 0) * (pools$workers > 1L)
}

worker_figures <- function(pools, cpus) {
  pools <- table_rows(pools, pools$busy > 0)
  if (nrow(pools)) {
    c(workers = max(pools$workers),
      used = min(1, sum(pools$busy) / sum(pools$workers * pools$seconds)),
      gain = sum(balance_gains(pools, cpus)))
  }
}

worker_lines <- function(x) {
  figures <- x$workers
  commands <- table_rows(x$profile$processes,
                         x$profile$processes$role == "command")
  seconds <- sort(rowsum(commands$end - commands$start, commands$name)[, 1L],
                  TRUE)
  seconds <- utils::head(seconds[seconds >= 0.03 * x$seconds], 4L)
  c(
    if (length(figures)) {
      paste0("Workers: ", figures[["workers"]], " at once, and ",
             whole_percent(figures[["used"]]), " of their time was used.",
             if (figures[["workers"]] > 1) {
               paste0(" Balance could gain at most ",
                      format_seconds(max(figures[["gain"]], 0.001)), ".")
             })
    },
    if (length(seconds)) {
      paste0("Commands: ", toString(paste(one_line(names(seconds)),
                                          format_seconds(seconds))), ".")
    }
  )
}

least_tasks <- 40

# `job` has the `cpus` that were allowed, the bytes `sent` and `received`, the
# number of `messages`, and a function that gives the `largest` variables that a
# line names. Each rule gives NULL, or the `seconds` at stake and its `words`.
oversubscribed_rule <- function(pool, job) {
  wanted <- pool$workers * pool$threads
  if (wanted > 1.25 * job$cpus && pool$starved > 0.25 * pool$busy) {
    list(seconds = pool$covered * pool$starved / pool$busy, words = c(
      paste0(pool$workers, " worker", if (pool$workers > 1L) "s",
             if (pool$threads > 1) paste(" with", pool$threads, "threads each"),
             " share ", format_number(job$cpus, 3L), " CPU",
             if (job$cpus != 1) "s",
             ", and stand ready without one for ",
             whole_percent(pool$starved / pool$busy), " of their tasks' time."),
      if (pool$threads > 1) {
        paste("Give each worker one thread: set OPENBLAS_NUM_THREADS=1 and",
              "OMP_NUM_THREADS=1 before R starts, and call setDTthreads(1).")
      } else {
        paste0("More than ", ceiling(job$cpus), " workers gain nothing here. ",
               "Start fewer, or ask for more CPUs.")
      }
    ))
  }
}

data_transfer_rule <- function(pool, job) {
  overhead <- pool$seconds - pool$covered - pool$starting
  outward <- job$sent >= job$received
  if (job$sent + job$received >= 1e7 && pool$transfer >= 0.25 * overhead &&
        job$sent + job$received >= 1e5 * job$messages) {
    list(seconds = overhead, words = c(
      paste0("R ", if (outward) "sends " else "receives ",
             format_bytes(max(job$sent, job$received)),
             if (outward) " to" else " from", " its workers in all",
             if (outward) largest_text(job$largest(pool$call), job$sent),
             ". No task runs for ", format_seconds(overhead), " of this call."),
      if (outward) {
        paste("Send each worker only the part that it needs, and only once. Or",
              "let it read the data itself, or use forks, which share memory.")
      } else {
        "Return less: reduce each result in its worker, or write it to a file."
      }
    ))
  }
}

tiny_tasks_rule <- function(pool, job) {
  tasks <- max(pool$started, job$messages)
  if (tasks >= least_tasks && pool$busy < 0.5 * pool$workers * pool$seconds &&
        pool$longest < 0.5 * pool$seconds && pool$seconds / tasks < 0.1) {
    list(seconds = pool$seconds - pool$longest - pool$starting, words = c(
      paste0(
        sprintf(if (tasks == pool$started) "R starts %s workers here" else
                  "R turns to its workers %s times", format_count(tasks)),
        ". Their tasks take ", format_seconds(pool$busy), " together, in a ",
        "call of ", format_seconds(pool$seconds), "."
      ),
      paste("Give each worker one large piece: parLapply(), a chunk size, or",
            "mc.preschedule = TRUE. If that is still brief, use no workers.")
    ))
  }
}

imbalance_rule <- function(pool, job) {
  list(seconds = balance_gains(pool, job$cpus), words = imbalance_words(
    pool$longest, pool$busy / pool$workers, pool$workers
  ))
}

worker_rules <- list(
  oversubscribed = oversubscribed_rule, data_transfer = data_transfer_rule,
  tiny_tasks = tiny_tasks_rule, imbalance = imbalance_rule
)

imbalance_words <- function(longest, mean, workers) {
  if (longest >= 0.98 * mean * workers) {
    return(c(
      paste0("One of ", workers, " workers has all the work: ",
             format_seconds(longest), "."),
      "If it can be cut into pieces, make a task of each."
    ))
  }
  c(sprintf("The busiest worker has %s of tasks. Shared evenly among %d, %s.",
            format_seconds(longest), workers,
            paste("they would take", format_seconds(mean))),
    paste("Cut the work into more pieces, put the longest first, and hand them",
          "out as workers come free: mc.preschedule = FALSE, parLapplyLB(), or",
          "scheduling = Inf."))
}

# `sizes` are named, and the largest first.
largest_text <- function(sizes, sent) {
  if (length(sizes) && sizes[[1L]] <= 1.1 * sent &&
        sizes[[1L]] >= 0.02 * sent) {
    paste0("; `", names(sizes)[1L], "` has ", format_bytes(sizes[[1L]]))
  }
}

# The first rule that holds for a pool explains its idle workers. Each code
# comes once, at the call with most at stake. `facts` are those of the stacks.
worker_findings <- function(pools, job, facts, total) {
  pools$call <- facts$call[pools$stack]
  least <- max(0.05, 0.15 * total)
  found <- lapply(which(pools$seconds >= least), function(at) {
    pool <- table_rows(pools, at)
    for (code in names(worker_rules)) {
      one <- worker_rules[[code]](pool, job)
      if (isTRUE(one$seconds >= least)) {
        return(new_table(
          code = code, file = facts$file[pool$stack],
          line = facts$line[pool$stack],
          share = one$seconds / total, evidence = one$words[1L],
          advice = one$words[2L], seconds = one$seconds,
          name = facts$name[pool$stack]
        ))
      }
    }
  })
  found <- stack_tables(c(list(no_findings), found), names(no_findings))
  found <- table_rows(found, order(-found$seconds))
  table_rows(found, !duplicated(found$code))
}

# What is said of workers takes the place of a finding about the wait for them.
with_worker_findings <- function(findings, sampled, seconds) {
  pools <- sampled$pools %||% no_pools
  if (nrow(pools) == 0L) {
    return(findings)
  }
  facts <- stack_facts(sampled$frames, sampled$profile, character())
  found <- worker_findings(pools, sampled$job, facts, seconds)
  at_pool <- !is.na(match_rows(findings[c("file", "line")],
                               table_rows(facts[c("file", "line")],
                                          pools$stack)))
  told <- (findings$code == "starved" & "oversubscribed" %in% found$code) |
    (findings$code == "waiting" & at_pool &
       (nrow(found) > 0L | sum(pools$covered) > 0.5 * sum(pools$seconds)))
  findings <- stack_tables(list(table_rows(findings, !told), found),
                           names(findings))
  table_rows(findings, order(findings$code == "starved", -findings$seconds))
}

serving_functions <- c("service", "serviceApp", "run_now", "execCallbacks",
                       "socketAccept", "runServer", "recvData", "daemon",
                       "readline", "browser")

# For each stack: would a wait there be that of a server for its next request,
# or of a prompt? Not so below code of the user's.
is_serving <- function(frames) {
  distinct <- distinct_frames(frames)
  kinds <- distinct$kinds
  last <- distinct$last
  user <- last(is_users_frame(kinds))
  by_master <- last(kinds$package %in% worker_packages) > user & user > 0L
  (last(plain_names(kinds) %in% serving_functions) > user & !by_master) |
    last(kinds$kind == "r" & !kinds$name %in% top_level) == 0L
}

# The `samples` of a profile, without the time in which a server sat idle.
without_idle_serving <- function(samples, frames) {
  idle <- samples$cause == "waiting"
  if (any(idle)) idle <- idle & is_serving(frames)[samples$stack]
  table_rows(samples, !idle)
}
