# Running code more than once, for verbs that say they do.

# One evaluation of an origin (see code.R) with each set, merged into one run.
# Its times are the first evaluation's.
count_origin <- function(sets, origin, gcFirst, burnin) {
  if (length(sets) == 1L) {
    return(measure(sets[[1L]], final_frame(origin), gcFirst, burnin))
  }
  runs <- with_same_seed(lapply(sets, function(set) {
    function() measure_with_gc_time(set, final_frame(origin), gcFirst, burnin)
  }))
  run <- runs[[1L]]
  run$counts <- bind_tables(lapply(runs, `[[`, "counts"))
  run$threads <- NULL
  run$notes <- c(notes_of_runs(runs), uneven_note(runs))
  run
}

# R evaluates a function's argument once, however often code uses it.
uneven_note <- function(runs) {
  seconds <- vapply(runs, `[[`, 0, "proc_time")
  if (isTRUE(seconds[1L] > 10 * max(seconds[-1L], 1e-4))) note("uneven_runs")
}

# For each origin, a list of `times` runs. The origins take turns, so that a
# drift in the machine's state hits them alike. Without `gcFirst`, each run's
# `gc` tells whether the collector ran. `on_round` gets each round's number.
count_interleaved <- function(sets, origins, times, gcFirst, burnin,
                              on_round = identity) {
  collected <- if (gcFirst) function() NA else collector_watch()
  rounds <- lapply(seq_len(times), function(round) {
    on.exit(on_round(round))
    lapply(origins, function(origin) {
      collected()
      run <- count_origin(sets, origin, gcFirst, burnin)
      run$gc <- collected()
      run
    })
  })
  runs <- lapply(seq_along(origins), function(at) lapply(rounds, `[[`, at))
  names(runs) <- names(origins)
  runs
}

# A function that tells whether R has collected garbage since its last call.
# gc.time() misses collections of under a millisecond, but each one takes the
# bait, whose finalizer R runs within 1,024 turns of a loop.
collector_watch <- function() {
  taken <- TRUE
  take <- function(bait) taken <<- TRUE
  function() {
    for (turn in seq_len(1100L)) NULL
    if (!taken) {
      return(FALSE)
    }
    taken <<- FALSE
    reg.finalizer(new.env(hash = FALSE, parent = emptyenv()), take)
    TRUE
  }
}

# R compiles a function on its second call.
warm_up_runs <- 2L

# R would compile a loop at top level anew in each evaluation, and count that.
with_compiled_loops <- function(origin) {
  loops <- any(c("for", "while", "repeat") %in% all.names(origin$code))
  if (loops && compiler::enableJIT(-1L) > 0L) {
    origin$code <- call("(", compiler::compile(origin$code, origin$env,
                                               list(suppressAll = TRUE)))
  }
  origin
}

run_origin <- function(origin) promise_frame(origin$code, origin$env)$expr

# The counts of many runs of the same sets, with the number of each under `key`.
numbered_counts <- function(tables, key) {
  numbers <- rep(seq_along(tables), vapply(tables, nrow, 0L))
  table <- cbind(numbers, bind_tables(tables))
  names(table)[1L] <- key
  table
}

notes_of_runs <- function(runs) {
  distinct_notes(join_notes(lapply(runs, `[[`, "notes")))
}

# Counts the code of `frame` once for each group of events that fit together.
count_in_groups <- function(sets, frame, gcFirst, burnin) {
  if (length(sets) == 1L) {
    return(measure_with_gc_time(sets[[1L]], frame, gcFirst, burnin))
  }
  run <- count_origin(sets, repeatable(quote(expr), frame), gcFirst, burnin)
  run$notes <- c(run$notes, note("rerun", times = length(sets)))
  run
}

close_sets <- function(sets) {
  for (set in sets) .Call(C_set_close, set)
}
