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
    list(code = origin$code, env = origin$env,
         prepare = if (!is.null(origin$prepare)) as.call(list(origin$prepare)))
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

# What code that is run again and again does to the objects around it.

# Evaluates an origin as a warm-up. Gives its `value`, the `seconds` that it
# took, whether it `changed` or even `rewrote` a variable that it can reach,
# whether it `loaded` a package, and with a set the `counts`.
warm_up <- function(origin, set = NULL) {
  if (!is.null(origin$prepare)) origin$prepare()
  inputs <- inputs_of(origin)
  before <- lapply(inputs, glimpse_input)
  frame <- final_frame(origin)
  packages <- length(loadedNamespaces())
  start <- as.double(Sys.time())
  counts <- if (!is.null(set)) {
    with_own_call(measure(set, frame, FALSE, FALSE))$counts
  }
  value <- frame_value(frame)
  seconds <- as.double(Sys.time()) - start
  after <- lapply(inputs, glimpse_input)
  list(value = value, seconds = seconds, counts = counts,
       loaded = length(loadedNamespaces()) > packages,
       changed = !identical(before, after),
       rewrote = has_rewritten(origin, before, after))
}

# Has an input other contents at the same size, as after a sort? Code with
# assignments of its own may only have reused a name.
has_rewritten <- function(origin, before, after) {
  reads <- origin$reads %||% names_read(origin$code)
  !any(c("<-", "=", "for") %in% reads) && any(unlist(Map(function(old, new) {
    !identical(old, new) && identical(old[1L], new[1L])
  }, before, after)))
}

# Compiling and loading slow down any first evaluation, so it takes less to be
# suspect where the code was seen to change something.
is_one_off <- function(first, later_seconds, factor = 5) {
  allowance <- if (first$changed) 2e-4 else if (first$loaded) Inf else 0.25
  isTRUE(first$seconds > factor * later_seconds + allowance)
}

# The user's variables that the code names, or the functions among them do. Each
# is a `name` and its `home`.
inputs_of <- function(origin, most = 100L) {
  named_in <- function(names, env) {
    found <- lapply(names, input_named, env)
    found[!vapply(found, function(one) is.null(one$home), NA)]
  }
  inputs <- named_in(origin$reads %||% names_read(origin$code), origin$env)
  at <- 0L
  while (at < min(length(inputs), most)) {
    at <- at + 1L
    if (typeof(input_value(inputs[[at]])) == "closure") {
      value <- input_value(inputs[[at]])
      inputs <- unique(c(inputs, named_in(unique(all.names(body(value))),
                                          environment(value))))
    }
  }
  inputs
}

# An argument stands for the variable that was passed for it.
input_named <- function(name, env) {
  input <- list(name = name, home = users_home(name, env))
  if (!is.null(input$home) && is.symbol(input_value(input)) &&
        nzchar(as.character(input_value(input)))) {
    passed <- origin_of(as.name(name), env)
    if (is.symbol(passed$code) && nzchar(as.character(passed$code))) {
      name <- as.character(passed$code)
      input <- list(name = name, home = users_home(name, passed$env))
    }
  }
  input
}

# A variable that the code only assigns is no input.
names_read <- function(code) {
  if (is.call(code) && identical(code[[1L]], quote(`<-`)) &&
        is.symbol(code[[2L]])) {
    code <- code[[3L]]
  }
  unique(all.names(code))
}

# NULL for what belongs to a package, or does not exist.
users_home <- function(name, env) {
  while (nzchar(name) && !identical(env, emptyenv()) && !isNamespace(env)) {
    if (exists(name, env, inherits = FALSE)) {
      return(env)
    }
    if (identical(env, globalenv())) break
    env <- parent.env(env)
  }
}

# A look must not evaluate anything: an argument stands for its code.
input_value <- function(input) {
  if (exists(input$name, input$home, inherits = FALSE) &&
        input$name != "..." && !bindingIsActive(input$name, input$home)) {
    list(held_by(as.name(input$name), input$home))[[1L]]
  }
}

glimpse_input <- function(input, depth = 3L) glimpse(input_value(input), depth)

# A copy of some evenly spaced parts of an object, whatever its size.
glimpse <- function(x, depth) {
  if (missing(x) || depth < 0L) {
    NULL
  } else if (typeof(x) == "environment") {
    if (identical(x, topenv(x))) {
      return(NULL)
    }
    names <- names(as.environment(x))
    c(length(names), lapply(utils::head(names, 20L), function(name) {
      glimpse_input(list(name = name, home = as.environment(x)), depth - 1L)
    }))
  } else if (is.list(x) || (is.atomic(x) && !is.null(x))) {
    n <- length(unclass(x))
    most <- if (is.list(x)) 20L else 200L
    parts <- .subset(x, round(seq(1, n, length.out = min(n, most))))
    list(n, names(attributes(x)),
         if (is.list(x)) lapply(parts, glimpse, depth - 1L) else parts)
  }
}

# A function that gives `value` as it is now, also after other code has changed
# it by reference. That is a copy only if it has changed.
frozen <- function(value, env) {
  shared <- list()
  # The frames around the code are not part of its result.
  outside <- sys.frames()
  while (!identical(env, topenv(env)) && !identical(env, emptyenv())) {
    outside <- c(outside, env)
    env <- parent.env(env)
  }
  keep <- function(x) {
    if (!is.environment(x) || inherits(x, "srcfile") ||
          any(vapply(outside, identical, NA, x))) {
      shared[[length(shared) + 1L]] <<- x
      as.character(length(shared))
    }
  }
  image <- function() {
    shared <<- list()
    bytes <- suppressWarnings(serialize(value, NULL, xdr = FALSE,
                                        refhook = keep))
    list(bytes = bytes, shared = shared)
  }
  then <- image()
  function() {
    if (identical(image()$bytes, then$bytes)) {
      return(value)
    }
    unserialize(then$bytes, function(at) then$shared[[as.integer(at)]])
  }
}

# The user's random seed, which is theirs to keep.

# For code that draws or seeds, as processx does to name its processes.
keeping_seed <- function(code) {
  seed <- globalenv()$.Random.seed
  on.exit(set_seed_state(seed))
  code
}

set_seed_state <- function(seed) {
  workspace <- globalenv()
  if (!is.null(seed)) {
    workspace$.Random.seed <- seed
  } else if (!is.null(workspace$.Random.seed)) {
    rm(".Random.seed", envir = workspace)
  }
}

# Calls each function from the same random seed, and leaves the seed as one
# call would.
with_same_seed <- function(functions) {
  seed <- function() get0(".Random.seed", globalenv(), inherits = FALSE)
  if (length(functions) > 1L && is.null(seed())) {
    set.seed(NULL)
    on.exit(if (identical(seed(), first)) rm(".Random.seed", pos = globalenv()))
  }
  first <- seed()
  lapply(functions, function(run) {
    if (!is.null(first)) list2env(list(.Random.seed = first), globalenv())
    run()
  })
}
