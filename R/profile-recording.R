# From what the sampler has recorded to a profile. The sampler must still be
# open, as it holds the object files.

# See stack_sampler.h, for these and for the columns of a sample.
sample_kinds <- c("start", "running", "wait", "allocation", "place", "rest")
sample_columns <- c("kind", "thread", "time", "r", "native", "count", "size",
                    "faulting", "waiting", "starved", "resident")

take_recording <- function() {
  recording <- .Call(C_profile_recording)
  rows <- recording$samples
  plain <- seq_len(min(ncol(rows), length(sample_columns)))
  columns <- lapply(plain, function(at) rows[, at])
  names(columns) <- sample_columns[plain]
  columns$kind <- sample_kinds[columns$kind + 1]
  for (name in c("thread", "r", "native")) {
    columns[[name]] <- as.integer(columns[[name]])
  }
  columns$row <- seq_len(nrow(rows))
  samples <- as_table(columns)
  recording$samples <- table_rows(samples, order(samples$time))
  recording$advances <- rows[, -plain, drop = FALSE]
  recording$objects <- .Call(C_symbols_objects)
  recording$objects$path <- printable_utf8(recording$objects$path)
  recording$natives <- describe_natives(recording$natives,
                                        recording$objects$path)
  recording
}

profile_from_recording <- function(recording, session, run, complete) {
  stacks <- read_r_stacks(recording, session)
  causes <- stack_causes(recording$natives, max(0L, recording$natives$stack),
                         if (recording$unwound) r_landmarks())
  samples <- with_r_stacks(recording$samples, causes)
  start <- table_rows(samples, 1L)
  own <- samples$kind != "allocation" | session$settings$weights == 2L
  allocations <- table_rows(samples, !own)
  samples <- weigh_samples(table_rows(samples, own), session, causes, stacks)
  counts <- if (session$event == "elapsed") {
    new_counts("elapsed", elapsed_total(recording, samples), "os")
  } else {
    run$counts
  }
  samples <- table_rows(samples, samples$r > 0L & samples$count > 0)
  natives <- if (session$native || session$causes) {
    shown_natives(recording, causes, start$native)
  }
  shown <- sampled_frames(samples, start, stacks, natives)
  samples$stack <- shown$stack
  method <- if (recording$overflow) "overflow" else "timer"
  threads <- sort(unique(c(1L, samples$thread)))
  profile <- assemble_profile(
    samples[c("stack", "count", "thread", "time",
              if (session$causes) c("cause", "resident"))],
    shown$frames, counts, method,
    text = source_table(shown$frames, stacks$sources,
                        session$directory),
    period = recording$period, complete = complete,
    threads = new_table(thread = threads,
                        name = printable_utf8(recording$threads[threads])),
    notes = c(
      counting_notes_of(run, recording, session),
      recording$notes %||% sampling_notes(recording, session, method),
      frame_notes(samples, shown, session$native)
    )
  )
  if (session$causes) {
    profile$run <- run
    profile$beside <- c(threads = recording$threads_cpu,
                        children = recording$children_cpu)
    profile$advances <- sample_advances(recording, samples, run)
    profile$allocations <-
      allocation_stacks(allocations, start, stacks, recording)
    profile$allocations$text <- source_table(profile$allocations$frames,
                                             stacks$sources, session$directory)
  }
  profile
}

# The `frames` of R's stacks, the `sources` of their files, the user's
# `functions` and the stacks that are `truncated`.
read_r_stacks <- function(recording, session) {
  frames <- parse_stacks(recording$texts, parse_files(recording$files),
                         as.character(session$quoted_names))
  found <- code_after_run(frames, session)
  c(identify_sources(frames, found, session),
    list(functions = found$functions,
         truncated = which(is_truncated(recording$texts))))
}

# Gives the samples of other threads a stack of R's.
with_r_stacks <- function(samples, causes) {
  others <- samples$thread != 1L & samples$r == 0L
  if (!any(others)) {
    return(samples)
  }
  own <- table_rows(samples, !others & samples$kind != "allocation")
  own$waited <- own$size * (own$kind == "wait")
  own$in_native <- own$kind != "wait" &
    c("", causes)[own$native + 1L] %in% c("compiled", "blas")
  samples$r[others] <- own$r[nearest_own_sample(samples$time[others], own)]
  samples
}

weigh_samples <- function(samples, session, causes, stacks) {
  if (session$event != "elapsed") {
    samples$count <- spread_advance(samples$count)
  } else if (session$causes) {
    running <- c("unknown", causes)[samples$native + 1L]
    collecting <- stacks$frames$stack[stacks$frames$name == "<GC>"]
    running[samples$r %in% collecting & samples$thread == 1L] <- "memory"
    parts <- split_by_cause(samples, running)
    samples <- table_rows(samples, parts$sample)
    samples$count <- parts$count
    samples$cause <- parts$cause
  } else {
    samples$count <- samples$count + samples$faulting + samples$waiting +
      samples$starved
  }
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

# The rest is the last sample of all. Without it, some have found no room.
elapsed_total <- function(recording, samples) {
  own <- samples$thread == 1L
  whole <- "rest" %in% recording$samples$kind
  others <- if (any(!own)) max(recording$threads_cpu, sum(samples$count[!own]))
  sum(if (whole) samples$count[own] else recording$elapsed, others)
}

shown_natives <- function(recording, causes, first) {
  natives <- fold_evaluator(recording$natives, which(causes == "interpreter"),
                            first)
  name_natives(natives, native_places(natives, recording$objects),
               recording$objects$path)
}

# The user's `frames`, the `stack` of each sample, the stacks whose order is
# `guessed` and the files that may be `mixed`. `natives` may be NULL.
sampled_frames <- function(samples, start, stacks, natives) {
  pairs <- new_table(r = c(start$r, samples$r), native = c(0L, samples$native),
                     worker = c(FALSE, samples$thread != 1L))
  pairs$native[!pairs$native %in% natives$stack] <- 0L
  stack <- group_rows(pairs)
  pairs <- table_rows(pairs, !duplicated(stack))
  natives <- natives %||% new_table(
    stack = integer(), run = integer(), name = character(), file = character(),
    line = integer(), object = character(), named = logical(),
    foreign = logical()
  )
  calling_back <- pairs$r[pairs$native %in% natives$stack[natives$run > 0L]]
  callers <- native_callers(
    unique(stacks$frames$name[stacks$frames$stack %in% calling_back]),
    stacks$functions
  )
  joined <- join_stacks(pairs, stacks$frames, natives, callers)
  if (nrow(natives) == 0L) joined$frames$named <- NULL
  truncated <- which(pairs$r %in% stacks$truncated)
  list(frames = users_frames(joined$frames, truncated), stack = stack[-1L],
       guessed = joined$guessed, mixed = stacks$mixed)
}

# A sample that has been split by cause has its events in its first row.
sample_advances <- function(recording, samples, run) {
  advances <- recording$advances[samples$row, , drop = FALSE]
  advances[duplicated(samples$row), ] <- 0
  colnames(advances) <- run$counts$event[seq_len(ncol(advances))]
  advances
}

# The bytes that were pooled last have no stack but the first.
allocation_stacks <- function(samples, start, stacks, recording) {
  start[c("time", "count", "size")] <-
    list(recording$elapsed / 1e9, recording$pooled, 0)
  samples <- bind_tables(list(samples, start))
  samples <- table_rows(samples, samples$r > 0L & samples$count > 0)
  shown <- sampled_frames(samples, start, stacks, NULL)
  merge_equal_stacks(list(
    samples = new_table(stack = shown$stack, time = samples$time,
                        weight = samples$count, size = samples$size),
    frames = shown$frames
  ))
}
