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
    samples = samples[names(samples) != "looks"], frames = parts$frames,
    text = parts$text %||% no_text, counts = counts, notes = character(),
    threads = parts$threads, calls = parts$calls, processes = parts$processes,
    about = parts$about
  ))
  new_result(profile, "papi_profile",
             c(notes, trust_notes(profile, samples[["looks"]] %||% 1)))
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
  same(samples$time) & same(samples$thread) & same(samples$process)
}

has_native_frames <- function(x) "native" %in% x$frames[["kind"]]

enough_samples <- 100L

# Samples of unequal weight tell as much as fewer equal ones.
trust_notes <- function(profile, looks) {
  begins <- !continues_sample(profile)
  count <- sum_by(profile$samples$count, cumsum(begins), sum(begins))
  looks <- rep_len(looks, length(begins))[begins]
  worth <- if (sum(count) > 0) round(sum(count)^2 /
                                       sum(count^2 / pmax(looks, 1e-9))) else 0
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

first_known <- function(known, ...) {
  for (other in list(...)) {
    unknown <- is.na(known)
    known[unknown] <- rep_len(other, length(known))[unknown]
  }
  known
}

# Has `holds` been true ever since the latest `start`, with no `reset` between?
leads <- function(holds, start, reset = FALSE) {
  latest <- function(x) cummax(seq_along(x) * x)
  latest(start) > latest(!holds | (reset & !start))
}

# The row of the innermost frame of each of `n` stacks for which that `holds`.
last_rows <- function(stack, holds, n = max(0L, stack)) {
  rows <- rev(which(holds))
  rows[match(seq_len(n), stack[rows])]
}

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
