# Which notes a profile gets, by how its sampling went.

notable_share <- 0.05

# The window tells of others' work in its own terms, and not of children apart.
counting_notes_of <- function(run, recording, session, samples) {
  others <- notes_with(run$notes, "other_threads")
  processes <- recording$processes
  followed <- 1e9 * sum(processes$cpu[-1L][processes$kind[-1L] != "command" |
                                             session$causes], na.rm = TRUE)
  unsampled <- recording$children_cpu - followed
  children <- unsampled /
    (recording$own_cpu + recording$threads_cpu + recording$children_cpu)
  has_children <-
    isTRUE(children >= notable_share * (1 + 3 * (followed > 0))) &&
    unsampled > 2e7
  c(
    notes_without(run$notes, c("other_threads",
                               if (session$all_threads) "workers_left_out")),
    if (!isTRUE(recording$is_unfinished)) gap_notes(run$counts),
    if (length(others) && !session$all_threads) {
      note("other_threads", share = others[[1L]]$values$share,
           setting = "threads = \"all\"")
    },
    if (has_children && (session$all_threads || length(others) == 0L)) {
      note("children_unsampled", share = children)
    },
    others_notes(recording, session, samples)
  )
}

# For each worker of a `cluster`: have its samples arrived?
were_fetched <- function(session) {
  vapply(session$fetched, function(one) !is.null(one$process), NA)
}

others_notes <- function(recording, session, samples) {
  kinds <- recording$processes$kind[samples$process]
  c(
    if (!all(were_fetched(session))) {
      note("workers_lost", workers = sum(!were_fetched(session)))
    },
    if (session$causes && !isTRUE(recording$is_unfinished) &&
          any(samples$count[kinds == "watched"] > 0)) {
      note("workers_watched")
    },
    if (session$event == "elapsed" && !session$causes &&
          any(samples$thread != 1L)) {
      note("threads_by_cpu")
    }
  )
}

sampling_notes <- function(recording, session, method) {
  asked <- session$asked
  timed <- is_time(session$event)
  c(
    if (isTRUE(recording$period > asked) && (recording$overflow || timed)) {
      note("period_raised", asked = asked, period = recording$period,
           overflow = recording$overflow)
    },
    if (session$stepped) {
      note("shared_by_samples")
    } else if (method == "timer" && !timed) {
      note("timer_sampled", period_unused = !is.null(asked))
    },
    if (recording$late > notable_share * nrow(recording$samples)) {
      note("late_signals", samples = recording$late)
    },
    if (recording$displaced) note("displaced"),
    if (recording$cut) note("recording_cut")
  )
}

frame_notes <- function(parts, mixed, native) {
  frames <- parts$frames
  count <- parts$samples$count
  share_of <- function(rows) {
    sum(count[parts$samples$stack %in% frames$stack[rows]]) / max(1, sum(count))
  }
  notes <- if (share_of(frames$call %in% mixed) >= notable_share) {
    note("sources_mixed", places = line_labels(table_rows(parts$calls, mixed)))
  }
  if (!native) {
    return(notes)
  }
  objects <- setdiff(frames$object, c(NA, frames$object[!is.na(frames$line)]))
  bare <- Filter(function(object) {
    share_of(frames$object %in% object) >= notable_share
  }, objects[object_owners(objects) == "other"])
  failed <- share_of(frames$name %in% unwinding_failed)
  c(
    notes,
    if (failed >= notable_share) {
      note("unwinding_failed", share = failed, frame = unwinding_failed)
    },
    if (length(bare)) note("no_symbols", libraries = basename(bare))
  )
}

# R has waited for workers of which there is no sample.
unread_workers_note <- function(samples, session) {
  waits <- samples$is_wait & samples$by_package &
    !samples$pool %in% samples$pool[samples$process != 1L]
  seconds <- sum(samples$span[waits & !duplicated(samples$row)])
  unread <- setdiff(session$earlier, c(session$watched, session$asked_pids))
  if (isTRUE(session$all_threads) && seconds > 0.1 * max(0.2, samples$time) &&
        (length(unread) || isTRUE(session$had_workers))) {
    note("cluster_needed")
  }
}
