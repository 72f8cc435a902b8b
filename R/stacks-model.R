# The profile that every collector makes and every view reads. ?papi_profile
# describes its tables.

top_level <- "<top level>"

# `counts` is the one row of the event's total, which may be NA. Stacks may have
# any numbers, and further columns of `samples` and `frames` are kept.
assemble_profile <- function(samples, frames, counts, method, text = NULL,
                             period = NA, complete = TRUE, threads = NULL,
                             notes = NULL) {
  total <- counts$count
  profile <- upgrade_profile(list(
    event = counts$event, source = counts$source, total = total,
    explained = if (isTRUE(total > 0)) {
      min(1, sum(samples$count) / total)
    } else {
      NA_real_
    },
    method = method, period = as.double(period), complete = complete,
    samples = samples, frames = frames,
    text = text %||% new_table(file = character(), line = integer(),
                               text = character()),
    counts = counts, notes = character(), threads = threads
  ))
  profile <- merge_equal_stacks(profile)
  new_result(profile, "papi_profile", c(notes, trust_notes(profile)))
}

# Adds what a collector may leave out and what format 1 did not have. Views call
# it too, since a profile from readRDS() has been through no upgrade.
upgrade_profile <- function(x) {
  x$samples <- with_defaults(x$samples, list(event = x$event, thread = 1L,
                                             time = NA_real_))
  x$frames <- with_defaults(x$frames, list(kind = "r", object = NA_character_))
  if (is.null(x[["threads"]])) {
    x$threads <- new_table(thread = sort(unique(c(1L, x$samples$thread))),
                           name = NA_character_)
  }
  x
}

with_defaults <- function(table, defaults) {
  for (name in setdiff(names(defaults), names(table))) {
    table[[name]] <- rep_len(defaults[[name]], nrow(table))
  }
  table
}

# A sample whose time had several causes takes a row for each.
continues_sample <- function(x) {
  samples <- x$samples
  if (is.null(samples[["cause"]])) {
    return(logical(nrow(samples)))
  }
  same <- function(column) (column == previous(column, NA)) %in% TRUE
  same(samples$time) & same(samples$thread)
}

sample_counts <- function(x) {
  sample <- cumsum(!continues_sample(x))
  sum_by(x$samples$count, sample, max(0L, sample))
}

has_native_frames <- function(x) "native" %in% x$frames[["kind"]]

enough_samples <- 100L

# Samples of unequal weight tell as much as fewer equal ones.
trust_notes <- function(profile) {
  count <- sample_counts(profile)
  worth <- if (sum(count) > 0) round(sum(count)^2 / sum(count^2)) else 0
  c(
    if (worth < enough_samples) {
      note("few_samples", samples = length(count),
           worth = if (length(count) >= enough_samples) worth,
           has_period = profile$method == "overflow")
    },
    if (length(count) && isTRUE(profile$explained < 0.9)) {
      note("unexplained", explained = profile$explained)
    },
    if (too_deep %in% profile$frames$name) note("deep_stacks", frame = too_deep)
  )
}

# Stacks that are equal in every column become one, and are numbered in the
# order of their first samples. Those without samples go.
merge_equal_stacks <- function(x) {
  frames <- x$frames
  path <- call_paths(frames$stack, group_rows(frames[names(frames) != "stack"]))
  last <- is_innermost(frames$stack)
  stacks <- frames$stack[last]
  first_equal <- stacks[match(path[last], path[last])]
  sampled <- first_equal[match(x$samples$stack, stacks)]
  used <- unique(sampled)
  x$samples$stack <- match(sampled, used)
  frames$stack <- match(frames$stack, used)
  x$frames <- table_rows(frames, order(frames$stack, na.last = NA))
  x
}

# These take the `stack` column of frames, whose rows lie together.
is_outermost <- function(stack) stack != previous(stack, -1L)

is_innermost <- function(stack) stack != following(stack, -1L)

frame_depths <- function(stack) sequence(rle(stack)$lengths)

previous <- function(x, first = FALSE) c(first, x)[seq_along(x)]

following <- function(x, last = FALSE) c(x, last)[-1L]

# Numbers the nodes of the call tree: frames have the same number if they, and
# all the frames outside them, have the same `code`. Callers come first.
call_paths <- function(stack, code) {
  path <- integer(length(stack))
  codes <- max(0, code)
  known <- 0L
  for (rows in split(seq_along(stack), frame_depths(stack))) {
    key <- code[rows] + if (known > 0L) codes * path[rows - 1L] else 0
    distinct <- unique(key)
    path[rows] <- known + match(key, distinct)
    known <- known + length(distinct)
  }
  path
}
