# Running the expressions of papi.mark() for one combination of its sweep.

# Warms up, checks and counts. Gives samples, as count_turns() does. `report` is
# NULL, or a function of the share that is done.
mark_runs <- function(counters, origins, iterations, check, warm, report) {
  firsts <- check_agreement(origins, check, counters$bytes)
  repeats <- lapply(origins, function(origin) {
    warm_up(origin, counters$bytes)[warm_up_fields]
  })
  if (!warm) Map(require_same_input, origins, firsts, repeats, names(origins))
  sets <- counters$sets
  iterations <- as.integer(iterations %||% default_iterations(sets, origins))
  n_batches <- if (length(sets) > 1L) Inf else if (is.null(report)) 1L else 20L
  ends <- unique(ceiling(
    seq_len(min(n_batches, iterations)) / min(n_batches, iterations) *
      iterations - 1e-6
  ))
  ends <- as.integer(ends) * length(origins)
  samples <- join_samples(Map(function(from, to) {
    if (!is.null(report)) on.exit(report(to / max(ends)))
    count_batch(sets, origins, from, to)
  }, c(0L, ends[-length(ends)]) + 1L, ends))
  samples$notes <- c(samples$notes,
                     if (!warm) one_off_notes(firsts, repeats, samples$table))
  if (is.null(counters$bytes)) {
    return(samples)
  }
  with_first_times(c(list(samples), lapply(seq_along(origins), function(at) {
    bytes <- bytes_samples(counters$bytes, origins[[at]], iterations,
                           firsts[[at]], repeats[[at]])
    bytes$turn <- (bytes$turn - 1L) * length(origins) + at
    list(table = bytes)
  })))
}

require_same_input <- function(origin, first, second, label) {
  records <- intersect(names(which(first$changes)), names(second$changes))
  changed <- setdiff(names(first$changes), records)
  if (length(changed) && is.null(origin$prepare)) {
    stop_papi(
      "argument", "`", shorten(label), "` changed its input `",
      shorten(changed[1L]), "`, so later evaluations would not do the same ",
      "work. Restore the input with `setup_each`, or use warm = TRUE to ",
      "measure the code on what it leaves behind.",
      data = list(changed = changed)
    )
  }
}

warm_up_fields <- c("seconds", "changes", "loaded", "counts")

# Following allocations adds instructions, so the timed iterations are spared.
# Code that allocated nothing while warming up need not run again, unless it has
# many iterations in which to let something grow. Other bytes of a warm-up may
# be those of compiling, or of copying what the check holds on to.
bytes_samples <- function(set, origin, iterations, first, second) {
  if (identical(c(first$counts$count, second$counts$count), c(0, 0)) &&
        (iterations <= 10L || !length(second$changes))) {
    turns <- seq_len(min(iterations, warm_up_runs))
    return(bind_columns(list(turn = turns), first$counts, list(
      gc = NA, real_time = NA_real_, proc_time = NA_real_
    )))
  }
  take <- function(from, to) {
    if (from <= iterations) {
      count_turns(set, list(origin), from, min(to, iterations))$table
    }
  }
  few <- take(1L, 3L)
  bind_tables(list(few, if (length(unique(few$count)) > 1L) take(4L, 10L)))
}

# Every set counts from the same random seed. The times are the first set's.
count_batch <- function(sets, origins, from, to) {
  parts <- with_same_seed(lapply(sets, function(set) {
    function() count_turns(set, origins, from, to)
  }))
  if (length(parts) == 1L) parts[[1L]] else with_first_times(parts)
}

with_first_times <- function(parts) {
  samples <- join_samples(parts)
  first <- match(samples$table$turn, samples$table$turn)
  for (name in c("gc", times)) {
    samples$table[[name]] <- samples$table[[name]][first]
  }
  samples
}

# Evaluates each origin once, holding no more than two results at a time. Gives
# what warm_up() saw of each.
check_agreement <- function(origins, check, set) {
  first <- NULL
  with_same_seed(Map(function(origin, label) {
    function() {
      run <- warm_up(origin, set)
      if (is.null(check) || length(origins) == 1L) {
        NULL
      } else if (is.null(first)) {
        first <<- list(value = frozen(run$value, origin$env), label = label)
      } else if (!isTRUE(verdict <- check(first$value(), run$value))) {
        stop_papi(
          "argument", "`", shorten(label), "` and `", shorten(first$label),
          "` give different results",
          if (is.character(verdict)) paste0(" (", shorten(verdict[1L]), ")"),
          ". To compare them anyway, use check = FALSE."
        )
      }
      run[warm_up_fields]
    }
  }, origins, names(origins)))
}

default_iterations <- function(sets, origins) {
  if (in_simulation()) {
    return(7L)
  }
  trial <- count_turns(sets[[1L]], origins, 1L, length(origins))$table
  min(max(round(0.5 / (length(sets) * mean(trial$real_time))), 10), 1000)
}

# The second warm-ups stand in for the times that a simulation lacks.
one_off_notes <- function(firsts, repeats, table) {
  origin <- (table$turn - 1L) %% length(firsts) + 1L
  later <- group_medians(table$real_time, origin)
  later[is.na(later)] <- vapply(repeats, `[[`, 0, "seconds")[is.na(later)]
  join_notes(Map(function(first, second, later, label) {
    # A record, or an input that is restored each time, takes no work away.
    unrestored <- changed_once(first, second)
    first$changes <- NULL
    if (length(unrestored) || is_one_off(first, later)) {
      note("one_off_work", expression = label, first = first$seconds,
           later = later, remedy = "restore its input with `setup_each`")
    }
  }, firsts, repeats, later, names(firsts)))
}
