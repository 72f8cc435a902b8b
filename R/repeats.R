# Running code more than once, for verbs that say they do.

# Calls each function from the same random seed, and leaves the seed as one
# call would.
with_same_seed <- function(functions) {
  seed <- function() get0(".Random.seed", globalenv(), inherits = FALSE)
  if (length(functions) > 1L && is.null(seed())) {
    set.seed(NULL)
    on.exit(if (identical(seed(), first)) rm(".Random.seed", pos = globalenv()))
  }
  first <- seed()
  user <- globalenv()
  lapply(functions, function(run) {
    if (!is.null(first)) user$.Random.seed <- first
    run()
  })
}

# One evaluation of an origin (see code.R) with each set, merged into one run.
# Its times are the first evaluation's.
count_origin <- function(sets, origin, gcFirst, burnin) {
  burns <- if (burnin) burn_in_runs else 0L
  runs <- with_same_seed(lapply(sets, function(set) {
    function() {
      if (gcFirst) gc(FALSE)
      count_frame(set, promise_frame(origin$code, origin$env), burns)
    }
  }))
  run <- runs[[1L]]
  if (length(runs) > 1L) {
    run$counts <- bind_tables(lapply(runs, `[[`, "counts"))
    run$notes <- unique(unlist(lapply(runs, `[[`, "notes")))
  }
  run
}

# For each origin, a list of `times` runs. The origins take turns, so that a
# drift in the machine's state hits them alike.
count_interleaved <- function(sets, origins, times, gcFirst, burnin) {
  rounds <- lapply(seq_len(times), function(round) {
    lapply(origins, count_origin, sets = sets, gcFirst = gcFirst,
           burnin = burnin)
  })
  runs <- lapply(seq_along(origins), function(at) lapply(rounds, `[[`, at))
  `names<-`(runs, names(origins))
}

close_sets <- function(sets) {
  for (set in sets) .Call(C_set_close, set)
}
