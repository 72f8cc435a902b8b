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
# `gc` tells whether the collector ran.
count_interleaved <- function(sets, origins, times, gcFirst, burnin) {
  collected <- if (gcFirst) function() NA else collector_watch()
  rounds <- lapply(seq_len(times), function(round) {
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

# The same for many short runs with one set, as samples: a table of counts with
# the `turn` (origins x rounds, from 1), `gc` and the times, and its `notes`.
count_turns <- function(set, origins, from, to) {
  turns <- lapply(origins, function(origin) {
    list(origin$code, origin$env,
         if (!is.null(origin$prepare)) as.call(list(origin$prepare)))
  })
  ask <- as.call(list(collector_watch()))
  owner <- environment()
  on.exit(.Call(C_window_release, set, owner))
  plan <- .Call(C_set_plan, set)
  parts <- list()
  while (from <= to) {
    checked(.Call(C_window_claim, set, owner, burn_in_runs), plan$event)
    taken <- with_own_call(run_turns(set, turns, from, to, ask))
    .Call(C_window_release, set, owner)
    parts[[length(parts) + 1L]] <- turn_samples(checked(taken), plan, from)
    from <- from + attr(taken, "n")
  }
  join_samples(parts)
}

run_turns <- function(set, turns, from, to, ask) {
  .Call(C_window_repeat, set, turns, from, to, ask)
}

turn_samples <- function(taken, plan, from) {
  n <- attr(taken, "n")
  blank <- plan$run$counts
  turn <- rep(seq_len(n), each = nrow(blank))
  opened <- rep(seq_len(nrow(blank)) <= length(plan$event), n)
  counts <- lapply(blank, rep, n)
  counts$count[opened] <- taken$count[seq_len(sum(opened))]
  notes <- list(plan$run$notes)
  for (at in which(lengths(taken$trouble) > 0L)) {
    run <- explain_trouble(list(counts = blank, trouble = taken$trouble[[at]]))
    rows <- (at - 1L) * nrow(blank) + seq_len(nrow(blank))
    for (name in c("method", "share", "reason")) {
      counts[[name]][rows] <- run$counts[[name]]
    }
    notes[[length(notes) + 1L]] <- run$notes
  }
  list(
    table = c(list(turn = turn + (from - 1L)), counts,
              lapply(taken[c("gc", "real_time", "proc_time")], `[`, turn)),
    notes = c(join_notes(notes),
              workers_note(lapply(taken[c("real_time", "proc_time")],
                                  function(all) sum(all[seq_len(n)]))),
              others_note(max(taken$others_share[seq_len(n)]),
                          "threads = \"all\""))
  )
}

join_samples <- function(parts) {
  list(table = bind_tables(lapply(parts, `[[`, "table")),
       notes = notes_of_runs(parts))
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
    origin$reads <- names_read(origin$code)
    origin$code <- call("(", compiler::compile(origin$code, origin$env,
                                               list(suppressAll = TRUE)))
  }
  origin
}

# An origin may have a function that must `prepare` each evaluation.
run_origin <- function(origin) {
  if (!is.null(origin$prepare)) origin$prepare()
  frame_value(promise_frame(origin$code, origin$env))
}

# Which counts are a 0 that no working counter gives? Any call has instructions
# and branches, and 5 ms of work have misses.
is_dead_count <- function(counts, cpu_seconds) {
  dead <- counts$count %in% 0 & !counts$source %in% "simulated"
  events <- unique(counts$event)
  trait <- function(name) event_trait(events, name)[match(counts$event, events)]
  long <- !is.na(cpu_seconds) & cpu_seconds >= 0.005
  dead & trait("never_zero") & (trait("frequency") == "cycle" | long)
}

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
