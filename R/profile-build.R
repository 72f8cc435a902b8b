# From what the sampler has recorded to a profile: the passes in their order.

# The sampler must still be open, as it holds the object files.
take_recording <- function(session) {
  recording <- .Call(C_profile_recording)
  if (is.null(recording$records) || isTRUE(session$lost)) {
    stop_papi("unavailable", "There was no memory left for the profile.")
  }
  recording <- c(read_records(recording$records), recording[-1L])
  recording$objects <- sampled_objects()
  recording$natives <- describe_natives(recording$natives, recording$objects)
  if (session$stepped) {
    # Sums by native line are exact, but each stack's part of them is not.
    recording[c("overflow", "period")] <- list(FALSE, NA_real_)
  }
  recording
}

# Gives the `profile`, and for an explanation the evidence beside it: the
# `frames` of its stacks and of the `allocations`, the `advances` of the events
# and the `resident` bytes at each sample, the CPU time `beside` R's thread, and
# the paths of each `plain_blas`.
profile_from_recording <- function(recording, session, run, complete) {
  causes <- stack_causes(recording$natives, max(0L, recording$natives$stack),
                         if (recording$unwound) r_landmarks())
  samples <- with_r_stacks(recording$samples, causes)
  start <- table_rows(samples, match("start", samples$kind))
  aside <- samples$kind == "allocation" & session$causes
  allocations <- if (session$causes) {
    pooled_too(samples, aside, start, recording)
  }
  collector <- recording$frames$kind[recording$stacks$frame] == "collector"
  samples <- weigh_samples(table_rows(samples, !aside), session, causes,
                           recording$stacks$stack[collector])
  counts <- if (session$event == "elapsed") {
    new_counts("elapsed", elapsed_total(recording, samples), "os")
  } else {
    run$counts
  }
  samples <- table_rows(samples, samples$stack > 0L & samples$count > 0)
  natives <- if (session$native || session$causes) {
    shown_natives(recording, causes)
  }
  if (session$causes) allocations$looks <- allocations$size / 32768
  shown <- shown_stacks(stack_tables(list(start, samples, allocations)),
                        recording, natives, session$origin)
  timed <- seq_len(nrow(samples))
  samples$stack <- shown$stack[timed]
  threads <- sort(unique(c(1L, samples$thread)))
  method <- if (recording$overflow) "overflow" else "timer"
  parts <- list(
    samples = samples[c("stack", "count", "thread", "time", "looks",
                        if (session$causes) "cause")],
    frames = table_rows(shown$frames,
                        shown$frames$stack <= max(0L, samples$stack)),
    calls = shown$calls, text = shown$text,
    threads = new_table(thread = threads,
                        name = printable_utf8(recording$threads[threads]))
  )
  notes <- c(counting_notes_of(run, recording, session),
             sampling_notes(recording, session, method),
             frame_notes(parts, shown$mixed, session$native))
  profile <- assemble_profile(parts, counts, method, recording$period, complete,
                              notes)
  if (!session$causes) {
    return(list(profile = profile))
  }
  allocations$stack <- utils::tail(shown$stack, nrow(allocations))
  list(profile = profile, frames = shown$frames, allocations = allocations,
       advances = sample_advances(recording, samples, run),
       resident = samples$resident,
       beside = c(recording$threads_cpu, recording$children_cpu),
       plain_blas = recording$objects$path[recording$objects$plain])
}

# The bytes that were pooled last have no stack but the first.
pooled_too <- function(samples, allocations, start, recording) {
  start[c("time", "count", "size", "native")] <-
    list(recording$elapsed / 1e9, recording$pooled, 0, 0L)
  samples <- bind_tables(list(table_rows(samples, allocations), start))
  table_rows(samples, samples$stack > 0L & samples$count > 0)
}

# Gives the samples of other threads a stack of R's.
with_r_stacks <- function(samples, causes) {
  others <- samples$thread != 1L & samples$stack == 0L
  if (!any(others)) {
    return(samples)
  }
  own <- table_rows(samples, !others & samples$kind != "allocation" &
                      samples$stack > 0L)
  own$waited <- own$size * (own$kind == "asleep")
  own$in_native <- own$kind != "asleep" &
    c("", causes)[own$native + 1L] %in% c("compiled", "blas")
  samples$stack[others] <-
    own$stack[nearest_own_sample(samples$time[others], own)]
  samples
}

# `collecting` are the stacks of R's garbage collector.
weigh_samples <- function(samples, session, causes, collecting) {
  asleep <- samples$kind == "asleep"
  samples$looks <- ifelse(asleep, samples$count, 1)
  samples$count[asleep] <- 0
  if (session$event == "bytes-allocated") {
    # An allocation of many periods is a fact, and not the luck of a draw.
    samples$looks <- pmax(1, samples$size / session$settings$period)
  }
  if (session$event != "elapsed") {
    samples$count[!asleep] <- spread_advance(samples$count[!asleep])
    return(samples)
  }
  samples <- share_waits(samples)
  if (!session$causes) {
    samples$count <- samples$count + samples$faulting + samples$waiting +
      samples$starved
    return(samples)
  }
  running <- c("unknown", causes)[samples$native + 1L]
  running[samples$stack %in% collecting & samples$thread == 1L] <- "memory"
  parts <- split_by_cause(samples, running)
  samples <- table_rows(samples, parts$sample)
  samples[c("count", "cause")] <- parts[c("count", "cause")]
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

shown_natives <- function(recording, causes) {
  natives <- fold_evaluator(recording$natives, which(causes == "interpreter"))
  name_natives(natives, native_places(natives, recording$objects),
               recording$objects$path)
}

# A sample that has been split by cause has its events in its first row.
sample_advances <- function(recording, samples, run) {
  advances <- recording$advances[samples$row, , drop = FALSE]
  advances[duplicated(samples$row), ] <- 0
  colnames(advances) <- run$counts$event[seq_len(ncol(advances))]
  advances
}

# The `frames`, `calls` and `text` of a profile, the `stack` of each sample but
# the first, which is the start, and the calls that are `mixed`. There may be
# millions of frames, but few kinds, so all is worked out for those.
shown_stacks <- function(samples, recording, natives, origin) {
  pairs <- new_table(r = samples$stack, native = samples$native,
                     worker = samples$thread != 1L)
  pairs$native[!pairs$native %in% natives$stack] <- 0L
  stack <- group_rows(pairs)
  kinds <- frame_kinds(recording$frames, recording$code$units, natives)
  stacks <- join_stacks(
    table_rows(pairs, !duplicated(stack)), recording$stacks,
    natives %||% list(stack = integer()), nrow(recording$frames),
    which(kinds$kind == "collector")
  )
  seen <- users_frames(stacks, kinds)
  look <- 4L * stacks$frame + 2L * seen$named + seen$placed
  first <- which(!duplicated(look))
  kinds <- table_rows(kinds, stacks$frame[first])
  kinds[!seen$named[first], c("name", "package")] <- NA
  kinds[!seen$placed[first], c("file", "line", "unit", "node")] <- NA
  looks <- rowsum(first_known(samples$looks, 0) * !duplicated(samples$row),
                  stack)
  placed <- place_frames(kinds, rowsum(looks[stacks$stack],
                                       match(look, look[first]))[, 1L],
                         recording$code, origin)
  kinds <- placed$frames
  stacks$frame <- group_rows(kinds)[match(look, look[first])]
  kinds <- table_rows(kinds, !duplicated(group_rows(kinds)))

  # A stack with nothing left to show is the top level.
  kept <- (!is.na(kinds$name) | !is.na(kinds$line))[stacks$frame]
  empty <- is_outermost(stacks$stack) & !stacks$stack %in% stacks$stack[kept]
  stacks$frame[empty] <- nrow(kinds) + 1L
  kinds <- table_rows(kinds, c(seq_len(nrow(kinds)), NA))
  kinds[nrow(kinds), c("name", "kind")] <- list(top_level, "r")
  merged <- merge_equal_stacks(list(samples = list(stack = stack[-1L]),
                                    frames = table_rows(stacks, kept | empty)))
  c(placed[c("calls", "text", "mixed")], list(
    stack = merged$samples$stack,
    frames = bind_columns(merged$frames["stack"],
                          table_rows(kinds, merged$frames$frame))
  ))
}

# R's distinct frames, and then the native ones, for users_frames().
frame_kinds <- function(frames, units, natives) {
  special <- c(collector = "<GC>", cut = too_deep, top = NA, stray = NA)
  is_special <- frames$kind %in% names(special)
  frames$name <- ifelse(is_special, special[frames$kind],
                        first_known(frames$name, "<Anonymous>"))
  owner <- units$package[frames$unit]
  frames$runs <- ifelse(owner %in% "pbdPAPI", "ours", ifelse(
    !is.na(frames$unit) & (is.na(owner) | !is.na(units$file[frames$unit])),
    "user", "other"
  ))
  frames[c("file", "object")] <- list(NA_character_)
  frames$line <- NA_integer_
  if (!is.null(natives)) {
    natives <- with_defaults(natives, list(kind = "native", runs = "other"))
  }
  stack_tables(list(frames, natives),
               c(names(frames), if (!is.null(natives)) "named"))
}

# Gives the distinct `frames` the columns of a profile, with their `calls`.
place_frames <- function(frames, looks, code, origin) {
  site <- group_rows(frames[c("unit", "node")])
  sites <- table_rows(frames, !duplicated(site))
  sites$looks <- rowsum(looks, site)[, 1L]
  is_users <- !is.na(sites$unit) & sites$runs == "user"
  placed <- place_sites(table_rows(sites, is_users), code, origin)
  call <- replace(rep(NA_integer_, nrow(sites)), is_users, placed$each)
  units <- table_rows(code$units, sites$unit)
  packaged <- which(is.na(call) & !is.na(units$package) &
                      units$kind == "function")
  call[packaged] <- nrow(placed$calls) + seq_along(packaged)
  placed$calls <- stack_tables(list(placed$calls, new_table(
    name = first_known(sites$call[packaged], "<Anonymous>"),
    within = units$name[packaged], package = units$package[packaged],
    key = units$key[packaged], node = sites$node[packaged]
  )))
  frames$call <- call[site]
  in_r <- frames$kind != "native"
  frames[in_r, c("file", "line")] <-
    table_rows(placed$calls[c("file", "line")], frames$call[in_r])
  # A statement such as `x`, which prints, has a line but no call.
  bare <- which(frames$kind == "top" & is.na(frames$unit) & frames$node > 0L)
  bare <- bare[!is.na(c(origin$script$starts, NA)[frames$node[bare]])]
  frames$line[bare] <- origin$script$starts[frames$node[bare]]
  frames$file[bare] <- origin$script$file
  placed$text <- bind_tables(list(
    placed$text,
    text_table(frames$file[bare], frames$line[bare], origin$source,
               function(file) {
                 lines <- printable_utf8(origin$script$lines)
                 if (origin$source == "all") lines else hide_strings(lines)
               }),
    if (origin$read) {
      text_table(frames$file[!in_r], frames$line[!in_r], origin$source)
    }
  ))
  placed$text <- table_rows(placed$text, !duplicated(group_rows(placed$text)))
  frames$kind[in_r] <- "r"
  columns <- c("name", "file", "line", "kind", "object", "call", "package")
  placed$frames <- frames[c(columns, intersect("named", names(frames)))]
  placed
}

# The same from R's own profiler. It knows no causes and no waits.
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

notable_share <- 0.05

# The window tells of others' work in its own terms, and not of children apart.
counting_notes_of <- function(run, recording, session) {
  others <- notes_with(run$notes, "other_threads")
  children <- recording$children_cpu /
    (recording$own_cpu + recording$threads_cpu + recording$children_cpu)
  has_children <- isTRUE(children >= notable_share) &&
    recording$children_cpu > 5e6
  c(
    notes_without(run$notes, "other_threads"), gap_notes(run$counts),
    if (length(others) && !session$all_threads) {
      note("other_threads", share = others[[1L]]$values$share,
           setting = if (!has_children) "threads = \"all\"")
    },
    if (has_children && (session$all_threads || length(others) == 0L)) {
      note("children_unsampled", share = children)
    },
    if (session$event == "elapsed" && any(recording$samples$thread != 1L)) {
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
