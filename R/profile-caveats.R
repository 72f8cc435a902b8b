# The notes that a recording calls for.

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
    if (method == "timer" && !timed) {
      note("timer_sampled", period_unused = !is.null(asked))
    },
    if (recording$late > notable_share * nrow(recording$samples)) {
      note("late_signals", samples = recording$late)
    },
    if (recording$displaced) note("displaced")
  )
}

unplaced_wait <- "<unplaced wait>"

# `shown` is from sampled_frames().
frame_notes <- function(samples, shown, native) {
  frames <- shown$frames
  share_of <- function(stacks) {
    sum(samples$count[samples$stack %in% stacks]) / max(1, sum(samples$count))
  }
  note_on_frame <- function(code, frame) {
    share <- share_of(frames$stack[frames$name %in% frame])
    if (share >= notable_share) note(code, share = share, frame = frame)
  }
  mixed <- Filter(function(file) {
    share_of(frames$stack[frames$file %in% file]) >= notable_share
  }, shown$mixed)
  notes <- c(note_on_frame("unplaced_waits", unplaced_wait),
             notes_for("sources_mixed", file = mixed))
  if (!native) {
    return(notes)
  }
  objects <- setdiff(frames$object, c(NA, frames$object[!is.na(frames$line)]))
  bare <- Filter(function(object) {
    share_of(frames$stack[frames$object %in% object]) >= notable_share
  }, objects[object_owners(objects) == "other"])
  guessed <- share_of(shown$guessed)
  c(
    notes, note_on_frame("unwinding_failed", unwinding_failed),
    if (guessed >= notable_share) note("order_guessed", share = guessed),
    if (length(bare)) note("no_symbols", libraries = basename(bare))
  )
}
