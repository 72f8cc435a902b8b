# From what the sampler has recorded to a profile: the passes in their order.

# The sampler must still be open, as it holds the object files.
take_recording <- function(session) {
  recording <- .Call(C_profile_recording)
  if (is.null(recording$records) || isTRUE(session$lost)) {
    stop_papi("unavailable", "There was no memory left for the profile.")
  }
  fetched <- were_fetched(session)
  recording <- if (any(fetched)) {
    with_fetched(recording, session$fetched[fetched], session$lags[fetched])
  } else {
    read_recording(recording, recording$records)
  }
  if (session$stepped) {
    # Sums by native line are exact, but each stack's part of them is not.
    recording[c("overflow", "period")] <- list(FALSE, NA_real_)
  }
  recording
}

read_recording <- function(recording, records, lags = NULL) {
  c(with_objects(read_records(records, lags), recording$held), recording[-1:-2])
}

# The workers of a cluster have recorded by themselves, each with a `lag`.
with_fetched <- function(recording, fetched, lags) {
  lags <- unlist(Map(function(records, lag) {
    ids <- split_records(records, "process")$fields$id
    structure(rep(lag, length(ids)), names = sprintf("%.0f", ids))
  }, fetched, lags))
  records <- join_records(c(list(recording$records), fetched))
  recording_between(read_recording(recording, records, lags), 0,
                    recording$elapsed / 1e9 + 0.02)
}

# Gives the `profile` and the call of its `last` sample, and for an explanation
# the evidence beside it: the `frames` of its stacks and of the `allocations`,
# the `advances` of the events and the `resident` bytes at each sample, the CPU
# time `beside` R's thread, the paths of each `plain_blas`, and the `pools` of
# workers with what else is known of the `job`; and the `syntax` and `operands`
# of the calls.
profile_from_recording <- function(recording, session, run, complete) {
  causes <- stack_causes(recording$natives, max(0L, recording$natives$stack))
  samples <- with_r_stacks(recording$samples, causes)
  start <- table_rows(samples, samples$kind == "start" & samples$process == 1L)
  if (nrow(start) == 0L) start <- stack_tables(list(start, no_start))
  aside <- samples$kind == "allocation" & session$causes
  marks <- if (session$causes) pooled_too(samples, aside, start, recording)
  collector <- (recording$frames$kind == "collector")[recording$stacks$frame]
  endings <- table_rows(samples, samples$kind == "ending" & samples$stack > 0L)
  samples <- weigh_samples(table_rows(samples, !aside), session, causes,
                           recording$stacks$stack[collector])
  timed <- session$event == "elapsed"
  counts <- profile_counts(recording, samples, session, run)
  if (!timed) samples$count <- within_window(samples, counts$count)
  # Where R's thread waited tells what the workers work for.
  samples <- table_rows(samples, samples$stack > 0L & (
    samples$count > 0 | (samples$is_wait & samples$process == 1L)
  ))
  natives <- if (session$native || session$causes) {
    shown_natives(recording, causes)
  }
  endings$looks <- rep_len(1, nrow(endings))
  all <- stack_tables(list(start, samples, marks, endings))
  shown <- shown_stacks(all, recording, natives, session$origin)
  all <- table_rows(all, -1L)
  all$stack <- shown$stack
  all$span <- first_known(all$span, 0)
  joined <- join_workers(all, shown$frames, shown$calls, recording$processes)
  part <- rep(1:3, c(nrow(samples), NROW(marks), nrow(endings)))
  last <- last_call(joined, shown$calls, part)
  samples <- table_rows(joined$samples, part == 1L)
  if (timed) samples <- share_out_waits(samples, session$causes)
  processes <- process_table(recording$processes, samples, timed)
  has_workers <- session$causes && nrow(processes) > 1L
  pools <- if (has_workers) pool_table(samples, recording$processes) else
    no_pools
  notes <- c(counting_notes_of(run, recording, session, samples),
             unread_workers_note(samples, session))
  samples <- table_rows(samples, samples$count > 0 | (
    session$causes & !is_idle(samples) & (samples[["spent"]] %||% 0) > 0
  ))
  marks <- table_rows(joined$samples, part == 2L)
  merged <- merge_equal_stacks(list(
    samples = list(stack = c(samples$stack, marks$stack, pools$stack)),
    frames = joined$frames
  ))
  part <- rep(1:3, c(nrow(samples), nrow(marks), nrow(pools)))
  samples$stack <- merged$samples$stack[part == 1L]
  threads <- which(tabulate(c(1L, samples$thread)) > 0L)
  method <- if (recording$overflow) "overflow" else "timer"
  parts <- list(
    samples = only_columns(samples, c(
      "stack", "count", "thread", "time", "looks", "process",
      if (session$causes) c("cause", "spent")
    )),
    frames = table_rows(merged$frames,
                        merged$frames$stack <= max(0L, samples$stack)),
    calls = shown$calls, text = shown$text, processes = processes,
    about = shown$about,
    threads = new_table(thread = threads,
                        name = printable_utf8(recording$threads[threads]))
  )
  notes <- c(notes, sampling_notes(recording, session, method),
             frame_notes(parts, shown$mixed, session$native))
  profile <- assemble_profile(parts, counts, method, recording$period, complete,
                              notes)
  if (!session$causes) {
    return(list(profile = profile, last = last))
  }
  marks$stack <- merged$samples$stack[part == 2L]
  pools$stack <- merged$samples$stack[part == 3L]
  operands <- recording$operands
  site <- c("unit", "node")
  sites <- shown$sites
  operands$call <-
    sites$call[match_rows(.subset(operands, site), .subset(sites, site))]
  list(profile = profile, last = last, frames = merged$frames,
       allocations = marks, advances = sample_advances(recording, samples, run),
       resident = replace(samples$resident, samples$process != 1L, NA),
       beside = c(recording$threads_cpu, others_cpu(recording)),
       plain_blas = recording$objects$path[recording$objects$plain],
       syntax = shown$syntax, operands = operands,
       pools = pools,
       job = if (has_workers) job_facts(recording, session, marks))
}

# The sampler starts before the window opens and stops after it has closed, so
# its first and last samples may hold more than the `total` does.
within_window <- function(samples, total) {
  count <- samples$count
  own <- which(count > 0 & samples$thread == 1L & samples$process == 1L)
  for (at in c(utils::head(own, 1L), utils::tail(own, 1L))) {
    excess <- sum(count) - total
    if (isTRUE(excess > 0)) count[at] <- max(count[at] - excess, 1)
  }
  count
}

no_start <- data.frame(stack = 0L, native = 0L, thread = 1L, process = 1L,
                       row = 0L)

# `part` is 1 for samples, and 3 for those of an ending.
last_call <- function(joined, calls, part) {
  own <- which(joined$samples$process == 1L & joined$samples$thread == 1L &
                 part != 2L)
  at <- own[which.max(joined$samples$time[own] + 0.05 * (part[own] == 3L))][1L]
  frames <- table_rows(joined$frames,
                       which(joined$frames$stack == joined$samples$stack[at]))
  call <- utils::tail(c(NA, frames$call[is_users_frame(frames)]), 1L)
  c(table_rows(.subset(calls, c("file", "line", "text")), as.integer(call)),
    list(time = joined$samples$time[at], is_exact = part[at] %in% 3L))
}

# The counters do not see workers that are no descendants, or were there before.
others_cpu <- function(recording) {
  max(recording$children_cpu,
      1e9 * sum(recording$processes$cpu[-1L], na.rm = TRUE))
}

profile_counts <- function(recording, samples, session, run) {
  if (session$event == "elapsed") {
    return(new_counts("elapsed", elapsed_total(recording, samples, session),
                      "os"))
  }
  counts <- run$counts
  kinds <- recording$processes$kind[samples$process]
  seen <- if (counts$source %in% c("perf", "papi")) c("fork", "started") else
    "fork"
  apart <- !kinds %in% c("main", seen)
  if (any(apart)) {
    counts$count <- max(counts$count, sum(samples$count))
    counts$reason[] <- NA
  }
  counts
}

# Transfers that R's own sockets and pipes did not carry are known by what the
# workers allocated for them.
job_facts <- function(recording, session, marks) {
  own <- table_rows(recording$processes, 1L)
  moved <- function(by_worker) {
    sum(marks$count[marks$work == "transfer" &
                      (marks$process != 1L) == by_worker &
                      !is.na(marks$pool)])
  }
  is_counted <- isTRUE(own$sent + own$received > 0)
  list(cpus = session$cpus %||% allowed_cpus(),
       sent = if (is_counted) own$sent else moved(TRUE),
       received = if (is_counted) own$received else moved(FALSE),
       messages = first_known(own$messages, 0), largest = function(call) NULL)
}

# The bytes that were pooled last have no stack but the first.
pooled_too <- function(samples, allocations, start, recording) {
  start <- unclass(start)
  start[c("time", "count", "size", "native", "kind")] <-
    list(recording$elapsed / 1e9, recording$pooled, 0, 0L, "allocation")
  samples <- bind_tables(list(table_rows(samples, allocations), start))
  samples$looks <- samples$size / 32768
  table_rows(samples, samples$stack > 0L & samples$count > 0)
}

# Gives the samples of other threads a stack of R's, in their own process.
with_r_stacks <- function(samples, causes) {
  samples$in_native <-
    c("", causes)[samples$native + 1L] %in% c("compiled", "blas")
  others <- which(samples$thread != 1L & samples$stack == 0L)
  own <- which(samples$thread == 1L & samples$kind != "allocation" &
                 samples$stack > 0L)
  if (length(others) && length(own)) with_near_stacks(samples, others, own) else
    samples
}

with_near_stacks <- function(samples, others, own) {
  time <- end_to_end(samples)
  own <- own[order(time[own])]
  asleep <- samples$kind[own] == "asleep"
  near <- own[nearest_own_sample(time[others], new_table(
    time = time[own], waited = samples$size[own] * asleep,
    in_native = !asleep & samples$in_native[own]
  ))]
  before <- own[pmax(findInterval(time[others], time[own]), 1L)]
  near <- ifelse(samples$process[near] == samples$process[others], near, before)
  samples$stack[others] <- samples$stack[near]
  samples$in_native[others] <- TRUE
  samples
}

# `collecting` are the stacks of R's garbage collector. Each sample gets the
# `span` of seconds that it stands for, and says whether it `is_wait`.
weigh_samples <- function(samples, session, causes, collecting) {
  asleep <- samples$kind == "asleep"
  samples$looks <- ifelse(asleep, samples$count,
                          ifelse(samples$kind == "seen", samples$size, 1))
  samples$count[asleep] <- 0
  samples$is_wait <- asleep | (samples$kind == "seen" & samples$waiting > 0)
  samples$span <- ifelse(asleep, samples$size, 0)
  if (session$event == "bytes-allocated") {
    # An allocation of many periods is a fact, and not the luck of a draw.
    samples$looks <- pmax(1, samples$size / session$settings$period)
  }
  if (session$event != "elapsed") {
    own <- !asleep & samples$process == 1L
    samples$count[own] <- spread_advance(samples$count[own])
    return(spread_rests(samples))
  }
  samples <- spread_rests(share_waits(samples))
  whole <- samples$count + samples$faulting + samples$waiting + samples$starved
  samples$span <- whole / 1e9
  if (!session$causes) {
    samples$count <- whole
    return(samples)
  }
  running <- c("unknown", causes)[samples$native + 1L]
  running[samples$stack %in% collecting & samples$thread == 1L] <- "memory"
  parts <- split_by_cause(samples, running)
  samples <- table_rows(samples, parts$sample)
  samples$count <- parts$count
  samples$cause <- parts$cause
  samples$is_wait <- samples$cause == "waiting"
  samples
}

# A sample without a reading shares the advance of the next that has one.
spread_advance <- function(advance) {
  read <- which(!is.na(advance))
  sharing <- diff(c(0L, read))
  within <- sequence(sharing)
  each <- rep(advance[read] / sharing, sharing)
  c(round(each * within) - round(each * (within - 1L)),
    numeric(length(advance) - length(each)))
}

# The rest is the last sample of all. Without it, some have found no room, or
# the process has been killed.
elapsed_total <- function(recording, samples, session) {
  samples <- table_rows(samples, samples$process == 1L)
  own <- samples$thread == 1L
  others <- if (any(!own) && !session$causes) {
    max(recording$threads_cpu, sum(samples$count[!own]))
  }
  sum(if (recording$cut) recording$elapsed else samples$count[own], others)
}

shown_natives <- function(recording, causes) {
  natives <- fold_evaluator(recording$natives, which(causes == "interpreter"))
  name_natives(natives, native_places(natives, recording$objects),
               recording$objects$path)
}

# A sample that has been split by cause has its events in its first row.
sample_advances <- function(recording, samples, run) {
  advances <- recording$advances[samples$row, , drop = FALSE]
  advances[duplicated(samples$row), ] <- 0
  advances <- advances[, seq_len(min(ncol(advances), nrow(run$counts))),
                       drop = FALSE]
  dimnames(advances) <- list(NULL, run$counts$event[seq_len(ncol(advances))])
  advances
}

# A profile from R's own profiler, which knows no causes and no waits.
profile_from_rprof <- function(session, run, complete) {
  sampled <- tryCatch(load_file(session$rprof),
                      papi_error = function(error) NULL)
  frames <- sampled$frames %||% new_table(stack = integer(), name = character())
  window <- last_rows(frames$stack, frames$name %in% "measured_code")
  inner <- seq_along(frames$stack) > first_known(window, 0L)[frames$stack]
  frames <- table_rows(frames, inner & frames$name != top_level)
  counts <- if (session$event == "elapsed") {
    new_counts("elapsed", round(1e9 * run$real_time), "os")
  } else {
    run$counts
  }
  stack <- as.integer(sampled$samples$stack)
  count <- as.double(sampled$samples$count)
  stack[!stack %in% frames$stack] <- 0L
  rest <- if (session$causes) max(0, counts$count - sum(count))
  samples <- new_table(stack = c(stack, 0L * seq_along(rest)),
                       count = c(count, rest))
  if (session$causes) samples[c("cause", "time")] <- list("unknown", NA_real_)
  frames <- new_table(stack = c(0L, frames$stack),
                      name = c(top_level, frames$name),
                      file = NA_character_, line = NA_integer_)
  profile <- assemble_profile(
    merge_equal_stacks(list(samples = samples, frames = frames)), counts,
    "timer", 1e7, complete, c(note("stack_unreadable"), run$notes)
  )
  list(profile = profile, frames = profile$frames, beside = NA_real_,
       allocations = new_table(stack = integer(), time = 0, count = 0,
                               size = 0),
       advances = matrix(0, nrow(samples), 0L), resident = NA_real_)
}
