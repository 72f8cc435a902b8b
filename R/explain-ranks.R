# Folding the explanations of a job's ranks into one. Times are the mean over
# the ranks, so that causes still sum to the elapsed time. Pure.

mpi_packages <- c("pbdMPI", "Rmpi")

fold_ranks <- function(parts, ranks, notes = NULL) {
  n <- length(parts)
  field <- function(name) vapply(parts, `[[`, 0, name)
  calls <- bind_tables(lapply(parts, function(one) one$profile$calls))
  call <- split(group_rows(calls),
                factor(rep(seq_len(n), vapply(parts, function(one) {
    nrow(one$profile$calls)
  }, 0L)), seq_len(n)))
  amounts <- function(name) {
    table <- stack_tables(Map(function(one, call) {
      replace(one[[name]], "call", list(call[one[[name]]$call]))
    }, parts, call))
    table$seconds <- table$seconds / n
    summed_amounts(table,
                   setdiff(names(table), c("seconds", "bytes", "others")),
                   !anyNA(table$bytes))
  }
  x <- parts[[which.max(field("seconds"))]]
  x$seconds <- mean(field("seconds"))
  x$peak_memory <- max(field("peak_memory"))
  x[c("bytes", "others_seconds")] <- list(sum(field("bytes")),
                                          sum(field("others_seconds")))
  x$bytes_step <- max(0, unlist(lapply(parts, `[[`, "bytes_step")))
  x[c("costs", "package_costs")] <-
    list(amounts("costs"), amounts("package_costs"))
  x$counts <- summed_rank_counts(lapply(parts, `[[`, "counts"))
  x$metrics[] <- NA
  x$profile <- fold_profiles(lapply(parts, `[[`, "profile"), call,
                             table_rows(calls, !duplicated(unlist(call))),
                             ranks)
  busy <- x$profile$processes$busy[x$profile$processes$role != "command" &
                                     !duplicated(x$profile$processes$rank)]
  x$workers <- c(workers = n, used = min(1, mean(busy) / x$seconds),
                 gain = max(busy) - mean(busy))
  x$findings <- fold_findings(lapply(parts, `[[`, "findings"), x, busy)
  if (x$verdict != "too_short") {
    x$verdict <- if (nrow(x$findings)) "findings" else "nothing"
  }
  attr(x, "saved_on") <- NULL
  with_notes(x, c(note("ranks_folded", ranks = n), notes,
                  distinct_notes(join_notes(lapply(parts, kept_notes)))))
}

summed_rank_counts <- function(tables) {
  counts <- bind_tables(tables)
  event <- group_rows(counts["event"])
  replace(table_rows(counts, !duplicated(event)), "count",
          list(sum_by(counts$count, event, max(0L, event))))
}

# A rank that is inside MPI waits for the others, although it spins.
rank_processes <- function(profile, rank) {
  processes <- profile$processes
  if (nrow(processes) == 0L) {
    processes <- stack_tables(list(no_processes, new_table(role = "main")))
  }
  frames <- profile$frames
  own <- table_rows(profile$samples, profile$samples$thread == 1L)
  idle <- own$cause == "waiting" |
    own$stack %in% frames$stack[frames$package %in% mpi_packages]
  processes[1L, c("busy", "idle")] <-
    c(sum(own$count[!idle]), sum(own$count[idle])) / 1e9
  if (rank > 0L) processes$role[1L] <- "worker"
  cbind(processes, rank = rank)
}

fold_profiles <- function(profiles, call, calls, ranks) {
  before <- function(size) previous(cumsum(vapply(profiles, size, 0L)), 0L)
  stacks <- before(function(one) max(0L, one$frames$stack))
  processes <- Map(rank_processes, profiles, ranks)
  firsts <- previous(cumsum(vapply(processes, nrow, 0L)), 0L)
  parts <- Map(function(one, call, stacks, first) {
    one$frames$stack <- one$frames$stack + stacks
    one$frames$call <- call[one$frames$call]
    one$samples$stack <- one$samples$stack + stacks
    one$samples$process <- one$samples$process + first
    one$samples$count <- one$samples$count / length(profiles)
    one
  }, profiles, call, stacks, firsts)
  joined <- function(name) stack_tables(lapply(parts, `[[`, name))
  x <- profiles[[1L]]
  x[c("samples", "frames")] <-
    merge_equal_stacks(list(samples = joined("samples"),
                            frames = joined("frames")))
  text <- joined("text")
  x$text <- table_rows(text, !duplicated(group_rows(text[c("file", "line")])))
  x[c("calls", "processes")] <- list(calls, stack_tables(processes))
  x$total <- x$counts$count <- mean(vapply(profiles, `[[`, 0, "total"))
  x$complete <- all(vapply(profiles, `[[`, NA, "complete"))
  with_notes(x, NULL)
}

# A finding keeps the words of the rank in which it has most at stake.
fold_findings <- function(tables, x, busy) {
  found <- stack_tables(tables)
  found <- table_rows(found, order(-found$seconds))
  same <- group_rows(found[c("code", "file", "line", "name")])
  seconds <- sum_by(found$seconds, same, max(0L, same)) / length(tables)
  found <- replace(table_rows(found, !duplicated(same)), "seconds",
                   list(seconds))
  found <- stack_tables(names = names(found), list(found, new_table(
    code = "imbalance", seconds = x$workers[["gain"]],
    evidence = imbalance_words(max(busy), mean(busy), length(busy))[1L],
    advice =
      "Give each rank an equal share of the work, or deal it out in turn."
  )))
  found$share <- found$seconds / x$seconds
  found <- table_rows(found, which(found$share >= 0.15 & found$seconds >= 0.05))
  table_rows(found, order(found$code == "starved", -found$seconds))
}
