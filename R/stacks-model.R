# The profile that every collector makes and every view reads. ?papi_profile
# describes its tables.

top_level <- "<top level>"

too_deep <- "<deep stack>"

# The calls that frames are running. One in a package has no file, and is known
# by the `key` of its function and its `node` there.
no_calls <- data.frame(
  file = character(), line = integer(), column = integer(), text = character(),
  name = character(), within = character(), context = character(),
  loop = integer(), package = character(), key = double(), node = integer()
)

no_processes <- data.frame(
  pid = integer(), role = character(), name = character(), busy = double(),
  idle = double(), peak_memory = double(), start = double(), end = double()
)

# The `code` that was measured, and the `date` and `machine` of that.
no_about <- data.frame(code = character(), date = character(),
                       machine = character())

no_text <- data.frame(file = character(), line = integer(), text = character())

# `parts` has the `samples` and `frames` from merge_equal_stacks(), and perhaps
# `calls`, `text` and `threads`. Further columns are kept, but for the `looks`
# that went into a sample. `counts` is the one row of the event's total, which
# may be NA.
assemble_profile <- function(parts, counts, method, period = NA,
                             complete = TRUE, notes = NULL) {
  total <- counts$count
  samples <- parts$samples
  profile <- with_all_tables(list(
    event = counts$event, source = counts$source, total = total,
    explained = if (isTRUE(total > 0)) {
      min(1, sum(samples$count) / total)
    } else {
      NA_real_
    },
    method = method, period = as.double(period), complete = complete,
    samples = without_columns(samples, "looks"),
    frames = public_frames(parts$frames),
    text = parts$text %||% no_text, counts = counts, notes = character(),
    threads = parts$threads, calls = parts$calls, processes = parts$processes,
    about = parts$about
  ))
  new_result(profile, "papi_profile",
             c(notes, trust_notes(profile, .subset2(samples, "looks") %||% 1)))
}

# While a profile is made, its frames have a column `frame`, which numbers those
# that are equal but for their stack.
frame_numbers <- function(frames) {
  .subset2(frames, "frame") %||% group_rows(without_columns(frames, "stack"))
}

public_frames <- function(frames) without_columns(frames, "frame")

# There may be millions of frames, but few `kinds`, so facts are worked out for
# those. `of()` gives such a fact for each frame, and `last()` the row of the
# innermost frame of each stack for which it holds, or 0.
distinct_frames <- function(frames) {
  number <- frame_numbers(frames)
  rows <- last_rows(number, TRUE)
  kind <- cumsum(!is.na(rows))[number]
  stack <- frames$stack
  list(kinds = table_rows(frames, rows[!is.na(rows)]),
       of = function(facts) facts[kind],
       last = function(holds) first_known(last_rows(stack, holds[kind]), 0L))
}

# Adds what a collector may leave out.
with_all_tables <- function(x) {
  x$samples <- with_defaults(x$samples, list(event = x$event, thread = 1L,
                                             time = NA_real_, process = 1L))
  x$frames <- with_defaults(x$frames, list(
    kind = "r", object = NA_character_, call = NA_integer_,
    package = NA_character_
  ))
  if (is.null(x[["threads"]])) {
    x$threads <- new_table(thread = sort(unique(c(1L, x$samples$thread))),
                           name = NA_character_)
  }
  if (is.null(x[["calls"]])) x$calls <- no_calls
  if (is.null(x[["processes"]])) x$processes <- no_processes
  if (is.null(x[["about"]])) x$about <- no_about
  x
}

with_defaults <- function(table, defaults) {
  absent <- defaults[!names(defaults) %in% names(table)]
  if (length(absent)) bind_columns(table, absent) else table
}

# A sample whose time had several causes takes a row for each.
continues_sample <- function(x) {
  samples <- x$samples
  if (is.null(samples[["cause"]])) {
    return(logical(nrow(samples)))
  }
  same <- function(column) (column == previous(column, NA)) %in% TRUE
  same(samples$time) & same(samples$thread) & same(samples$process)
}

has_native_frames <- function(x) "native" %in% x$frames[["kind"]]

enough_samples <- 100L

# Samples of unequal weight tell as much as fewer equal ones.
trust_notes <- function(profile, looks) {
  begins <- !continues_sample(profile)
  count <- sum_by(profile$samples$count, cumsum(begins), sum(begins))
  looks <- rep_len(looks, length(begins))[begins]
  spread <- sum(count^2 / pmax.int(looks, 1e-9))
  worth <- if (sum(count) > 0) round(sum(count)^2 / spread) else 0
  c(
    if (worth < enough_samples) {
      note("few_samples", samples = max(length(count), worth),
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
  path <- call_paths(frames$stack, frame_numbers(frames))
  last <- which(is_innermost(frames$stack))
  stacks <- frames$stack[last]
  first_equal <- stacks[match(path[last], path[last])]
  sampled <- first_equal[match(x$samples$stack, stacks)]
  used <- unique(sampled)
  x$samples$stack <- match(sampled, used)
  rows <- rows_of_stacks(frames$stack, used)
  x$frames <- table_rows(frames, rows$row)
  x$frames$stack <- rows$at
  x
}

# These take the `stack` column of frames, whose rows lie together.
is_outermost <- function(stack) .Call(C_frames_ends, as.integer(stack), -1L)

is_innermost <- function(stack) .Call(C_frames_ends, as.integer(stack), 1L)

frame_depths <- function(stack) .Call(C_frames_depths, as.integer(stack))

previous <- function(x, first = FALSE) c(first, x)[seq_along(x)]

following <- function(x, last = FALSE) c(x, last)[-1L]

first_known <- function(known, ...) {
  for (other in list(...)) {
    unknown <- is.na(known)
    known[unknown] <- if (length(other) == 1L) other else
      rep_len(other, length(known))[unknown]
  }
  known
}

# Has `holds` been true ever since the latest `start`, with no `reset` between?
leads <- function(holds, start, reset = FALSE) {
  .Call(C_frames_leads, holds, start, reset)
}

# The row of the innermost frame of each of `n` stacks for which that `holds`.
last_rows <- function(stack, holds, n = max(0L, stack)) {
  .Call(C_frames_find, as.integer(stack), holds, n, TRUE)
}

first_rows <- function(stack, holds, n = max(0L, stack)) {
  .Call(C_frames_find, as.integer(stack), holds, n, FALSE)
}

# Numbers the nodes of the call tree: frames have the same number if they, and
# all the frames outside them, have the same `code`. Callers come first.
call_paths <- function(stack, code) {
  .Call(C_frames_paths, as.integer(stack), as.integer(code))
}

# The `row`s of each of the stacks `wanted`, and `at` which of those each is.
rows_of_stacks <- function(stack, wanted) {
  starts <- which(is_outermost(stack))
  at <- match(wanted, stack[starts], 0L) + 1L
  counts <- c(0L, following(starts, length(stack) + 1L) - starts)[at]
  list(row = sequence(counts, c(1L, starts)[at]),
       at = rep.int(seq_along(wanted), counts))
}

# The first of the readings of `resident` memory that is at its `peak`, or NA.
# If it had been rising and then stays level, the call that raised it has just
# ended, and the reading before is that call's.
peak_row <- function(resident, peak) {
  at <- which(resident >= 0.98 * peak)[1L]
  if (!isTRUE(at > 2L)) {
    return(at)
  }
  rise <- diff(resident[at + -2:1])
  at - (rise[1L] > 0.002 * peak && !isTRUE(rise[3L] > rise[1L] / 4))
}
