# Passes: pure functions from the samples and frames of a profile to fewer or
# plainer ones.

# The functions in which verbs evaluate the user's code.
window_functions <- c("measured_code", "run_turns", "papi.region")

# The user's code never runs below these; what does is many frames deep.
compiler_entries <- paste0(
  "compiler:::", c("tryCmpfun", "tryCompile", "checkCompilerOptions")
)

# What is to be seen of each `frame` of `stacks`: is it `named`, and is it
# `placed` at its call? Stack 1 is the one at which sampling began. `frames` has
# their `kind`, `name` and `package`, and whose call each `runs`: the "user"'s,
# "ours" or another's.
#
# Hidden are the frames that were there at the start, and this package's with
# all that they call until they reach code of the user's. A hidden frame may be
# at a call of the user's, since an argument runs in the frame that needs it.
users_frames <- function(stacks, frames) {
  in_r <- (frames$kind != "native")[stacks$frame]
  frame <- stacks$frame[in_r]
  stack <- stacks$stack[in_r]
  of <- function(values) values[frame]
  root <- is_outermost(stack)
  start <- frame[stack == 1L][frame_depths(stack)]
  outer <- leads(frame == start, root)
  name <- match(frames$name, frames$name)
  was_running <- root & of(frames$kind == "top")
  inner <- which(previous(outer) & !root)
  was_running[inner] <- (name[frame[inner]] == name[start[inner]]) %in% TRUE
  ours <- frames$package %in% "pbdPAPI"
  hands_over <- of(frames$runs == "user" |
                     (ours & bare_name(frames$name) %in% window_functions))
  is_users <- frames$kind == "function" & is.na(frames$package)
  working <- leads(of(ours) | !(of(is_users) | previous(hands_over)), of(ours),
                   root)
  compiling <- leads(rep_len(TRUE, length(frame)),
                     previous(of(frames$name %in% compiler_entries)) & !root,
                     root)
  collecting <- of(frames$kind == "collector")
  named <- !was_running & (!(working | compiling) | collecting)
  # What R calls after a statement of a script is no part of that statement.
  is_hook <- root & following(of(ours & frames$name == "<Anonymous>") & !root)
  placed <- !(outer | compiling | is_hook) & of(frames$runs != "ours") &
    (!working | hands_over)
  # A native frame is judged by the R frame that called it.
  calls_shown <- (placed | (collecting & !working))[cumsum(in_r)]
  list(named = replace(calls_shown, in_r, named),
       placed = replace(calls_shown, in_r, placed))
}

bare_name <- function(names) sub("^.*(::|[$])", "", names, perl = TRUE)

# Each sample of R's running thread tells how long that has been `waiting` since
# the one before. This moves that time to the samples that saw it asleep then. A
# wait too short to be seen goes to the nearest one that was, since short waits
# are seen in proportion to their length; a long one has no place.
# After the last such sample, as in a process that was killed, a wait lasted as
# long as it was seen. The processes are laid end to end, as if they were one.
share_waits <- function(samples) {
  samples <- unclass(samples)
  ledger <- which(samples$kind %in% c("running", "rest") & samples$thread == 1L)
  n <- max(0L, samples$process)
  left <- sum_by(samples$waiting[ledger], samples$process[ledger], n)
  if ("asleep" %in% samples$kind) {
    seen <- seen_waits(samples, ledger, n)
    samples <- seen$samples
    left <- left - seen$shared
  }
  samples$waiting[ledger] <- 0
  rests <- which(samples$kind == "rest")
  samples$waiting[rests] <- left[samples$process[rests]]
  as_table(samples)
}

# The `samples` with their sleeps, and what each of `n` processes has `shared`.
seen_waits <- function(samples, ledger, n, longest_unseen = 2e7) {
  time <- end_to_end(samples)
  in_order <- function(rows) rows[order(time[rows])]
  ledger <- in_order(ledger)
  asleep <- in_order(which(samples$kind == "asleep"))
  told <- time[ledger][last_rows(samples$process[ledger], TRUE, n)]
  untold <- pmax(0, pmin(samples$size[asleep],
                         time[asleep] - told[samples$process[asleep]],
                         na.rm = TRUE))
  samples$waiting[asleep] <- round(1e9 * untold)
  samples$size[asleep] <- samples$size[asleep] - untold
  time[asleep] <- time[asleep] - untold
  asleep <- asleep[samples$size[asleep] > 0]
  bounds <- c(-Inf, time[ledger])
  waited <- samples$waiting[ledger]
  ends <- time[asleep]
  starts <- ends - samples$size[asleep]
  first <- findInterval(starts, bounds)
  counts <- pmax(pmin(findInterval(ends, bounds), length(ledger)) - first + 1L,
                 0L)
  seen <- rep(seq_along(asleep), counts)
  stretch <- sequence(counts, first)
  overlap <- pmin(ends[seen], bounds[stretch + 1L]) -
    pmax(starts[seen], bounds[stretch]) + 1e-9
  cover <- sum_by(overlap, stretch, length(ledger))
  unseen <- which(cover == 0 & waited <= longest_unseen & length(asleep) > 0L)
  nearest <- findInterval(bounds[unseen + 1L],
                          cummax(ends[-length(ends)] + starts[-1L]) / 2) + 1L
  is_near <- samples$process[asleep[nearest]] == samples$process[ledger[unseen]]
  unseen <- unseen[is_near]
  nearest <- nearest[is_near]
  shared <- floor(sum_by(
    c(waited[stretch] * overlap / cover[stretch], waited[unseen]),
    c(seen, nearest), length(asleep)
  ))
  samples$waiting[asleep] <- samples$waiting[asleep] + shared
  list(samples = samples, shared = sum_by(shared, samples$process[asleep], n))
}

end_to_end <- function(samples) {
  samples$time + (samples$process - 1L) * 3 * (max(0, samples$time) + 1)
}

# A worker's time after its last sample is like that of such samples, which
# matters where workers live for less than a period.
spread_rests <- function(samples) {
  is_worker <- samples$process != 1L & samples$thread == 1L
  rests <- which(is_worker & samples$kind == "rest")
  running <- which(is_worker & samples$kind == "running")
  last <- running[!duplicated(samples$process[running], fromLast = TRUE)]
  if (length(last)) {
    samples$count[last] <- samples$count[last] +
      round(sum(samples$count[rests]) / length(last))
    samples$count[rests] <- 0
  }
  samples
}

# Where the system, a compiler, R and installed packages keep their headers.
library_headers <- paste(
  "^/usr/(local/)?include/", "/include/c[+][+]/", "/lib(64)?/(gcc|clang)/",
  "/R/include/", "(library|[0-9][.][0-9]+|-gnu)/[[:alnum:].]+/include/",
  sep = "|"
)

# A line in a library's header gives way to the native line that uses it, as a
# function of R without source does to its caller.
without_header_lines <- function(frames) {
  files <- unique(frames$file)
  native <- frames$kind == "native" & !is.na(frames$line)
  header <- native & frames$file %in% files[grepl(library_headers, files)]
  if (!any(header)) {
    return(frames)
  }
  used <- leads(frames$kind == "native", native & !header,
                is_outermost(frames$stack))
  frames$file[header & used] <- NA
  frames$line[header & used] <- NA
  frames
}
