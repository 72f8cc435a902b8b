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
    parts <- c(parts, list(turn_samples(checked(taken), plan, from)))
    from <- from + attr(taken, "n")
  }
  join_samples(parts)
}

turn_samples <- function(taken, plan, from) {
  local_lenience()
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
  run <- with_workers_noted(
    list(counts = counts, notes = join_notes(notes)),
    lapply(taken[c("real_time", "proc_time")], function(all) {
      sum(all[seq_len(n)])
    })
  )
  list(
    table = c(list(turn = turn + (from - 1L)), run$counts,
              lapply(taken[c("gc", "real_time", "proc_time")], `[`, turn)),
    notes = run$notes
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
    origin$code <- call("(", leniently(
      compiler::compile(origin$code, origin$env, list(suppressAll = TRUE))
    ))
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
# took, its `changes` to the variables that it reads, whether it `loaded` a
# package, and with a set the `counts`.
warm_up <- function(origin, set = NULL) {
  if (!is.null(origin$prepare)) origin$prepare()
  inputs <- inputs_of(origin)
  before <- glimpse_inputs(inputs)
  frame <- final_frame(origin)
  packages <- length(loadedNamespaces())
  start <- as.double(Sys.time())
  counts <- if (!is.null(set)) {
    with_own_call(measure(set, frame, FALSE, FALSE))$counts
  }
  value <- frame_value(frame)
  seconds <- as.double(Sys.time()) - start
  list(value = value, seconds = seconds, counts = counts,
       loaded = length(loadedNamespaces()) > packages,
       changes = changes_between(before, glimpse_inputs(inputs)))
}

# For each part that differs between two glimpses, under its path: could that be
# mere record keeping, as in a tally or a log?
changes_between <- function(before, after) {
  paths <- intersect(names(before), names(after))
  differs <- function(before, after) {
    if (is.null(before$digest) || is.null(after$digest)) {
      before$digest <- after$digest <- NULL
    }
    !identical(before, after)
  }
  paths <- paths[as.logical(Map(differs, before[paths], after[paths]))]
  vapply(paths, function(path) {
    sizes <- c(before[[path]]$n, after[[path]]$n)
    sizes[2L] == sizes[1L] + 1L || all(sizes == 1L)
  }, NA)
}

# The paths that the first warm-up changed and the second did not.
changed_once <- function(first, second) {
  setdiff(names(first$changes), names(second$changes))
}

# Compiling and loading slow down any first evaluation, so it takes less to be
# suspect where the code was seen to change something.
is_one_off <- function(first, later_seconds) {
  allowance <- if (first$loaded) Inf else 0.25
  if (length(first$changes)) allowance <- 2e-4
  isTRUE(first$seconds > 5 * later_seconds + allowance)
}

# The user's variables that the code names, or the functions among them do. Each
# is a `name` as seen from an `env`, and may be an argument that `is_forced`.
inputs_of <- function(origin, most = 100L) {
  inputs <- inputs_named(origin$reads %||% names_read(origin$code), origin$env)
  at <- 0L
  while (at < min(length(inputs), most)) {
    at <- at + 1L
    if (typeof(input_value(inputs[[at]])) == "closure") {
      value <- input_value(inputs[[at]])
      reads <- setdiff(names_read(body(value)), names(formals(value)))
      inputs <- unique(c(inputs, inputs_named(reads, environment(value))))
    }
  }
  inputs
}

# Dots stand for the variables that were passed for them.
inputs_named <- function(names, env) {
  is_dot <- grepl("^[.][.]([.]|[0-9]+)$", names)
  home <- if (any(is_dot)) users_home("...", env)
  dots <- if (!is.null(home)) seq_len(eval(quote(...length()), home))
  inputs <- c(lapply(names[!is_dot], function(name) {
    list(name = name, env = env)
  }), lapply(sprintf("..%d", dots), passed_variable, env))
  Filter(length, lapply(Filter(length, inputs), function(input) {
    home <- users_home(input$name, input$env)
    if (!is.null(home)) {
      c(input, is_forced = .Call(C_reader_is_forced, home, input$name))
    }
  }))
}

passed_variable <- function(name, env) {
  passed <- origin_of(as.name(name), env)
  if (is.symbol(passed$code) && nzchar(as.character(passed$code))) {
    list(name = as.character(passed$code), env = passed$env)
  }
}

# The names whose values from before the code it may use. Those that it assigns
# first are no input, and nor is a vector that it only writes into.
names_read <- function(code) {
  # Generated code may nest deeper than R can recurse.
  unique(tryCatch(follow_names(code, character())$read,
                  error = function(error) all.names(code)))
}

# What `code` has `read` that is not among `assigned`, and what is `assigned`
# after it.
follow_names <- function(code, assigned) {
  if (!is.call(code)) {
    name <- if (is.symbol(code)) as.character(code)
    return(list(read = setdiff(name, assigned), assigned = assigned))
  }
  parts <- as.list(code)
  operator <- if (is.symbol(parts[[1L]])) as.character(parts[[1L]]) else ""
  target <- NULL
  if (operator %in% c("<-", "=", "<<-", "for")) {
    target <- parts[[2L]]
    parts <- parts[-(1:2)]
    while (is.call(target)) {
      if (!calls(target, c("$", "@"))) parts <- c(parts, as.list(target)[-2L])
      target <- target[[2L]]
    }
    if (is.call(code[[2L]])) target <- NULL
  } else if (operator %in% c("$", "@")) {
    parts <- parts[2L]
  }
  inside <- c(assigned, switch(operator, "function" = names(code[[2L]]),
                               "for" = as.character(target)))
  read <- if (operator %in% c("get", "get0")) Filter(is_string, parts[2L])
  read <- unlist(read)
  for (at in seq_along(parts)) {
    found <- follow_names(parts[[at]], inside)
    read <- c(read, found$read)
    # Of other calls, any one branch or argument may be all that runs.
    if (operator == "{") inside <- assigned <- found$assigned
  }
  list(read = read, assigned = c(assigned, as.character(target)))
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

# A look must not evaluate anything. An argument that had no value at first
# stands for the variable that was passed for it, or else for its code.
input_value <- function(input) {
  home <- users_home(input$name, input$env)
  if (is.null(home)) {
    return(NULL)
  }
  if (input$is_forced) {
    return(get(input$name, home))
  }
  held <- list(bound_value(input$name, home))
  if (!is.symbol(held[[1L]]) || !nzchar(as.character(held[[1L]]))) {
    return(held[[1L]])
  }
  passed <- passed_variable(input$name, input$env)
  home <- if (!is.null(passed)) users_home(passed$name, passed$env)
  if (!is.null(home)) bound_value(passed$name, home)
}

bound_value <- function(name, home) {
  if (name != "..." && !bindingIsActive(name, home)) {
    if (identical(home, globalenv())) {
      return(.Call(C_window_peek, as.name(name)))
    }
    list(held_by(as.name(name), home))[[1L]]
  }
}

glimpse_inputs <- function(inputs) {
  paths <- make.unique(vapply(inputs, `[[`, "", "name"))
  unlist(unname(Map(function(input, path) glimpse(input_value(input), path),
                    inputs, paths)), recursive = FALSE)
}

# For an object and some that it holds, under its path: the length `n`, and what
# tells of the values. One that R has yet to compute has no digest. Its parts
# share the `room` for objects, and an environment is `seen` once on each path.
glimpse <- function(x, path, room = 8000, seen = list()) {
  if (missing(x) || room < 1 || length(seen) > 20L) {
    return(NULL)
  }
  spaced <- function(n, most) round(seq(1, n, length.out = min(n, most %/% 1)))
  look_at <- function(labels, part) {
    lapply(seq_along(labels), function(at) {
      glimpse(part(at), paste0(path, labels[at]), room / length(labels),
              c(seen, list(if (typeof(x) == "environment") x)))
    })
  }
  own <- list(n = 0L)
  inner <- NULL
  if (typeof(x) == "environment") {
    if (identical(x, topenv(x)) || any(vapply(seen, identical, NA, x))) {
      return(NULL)
    }
    names <- sort(ls(envir = x, all.names = TRUE, sorted = FALSE),
                  method = "radix")
    # A Reference Class gets a variable for each method as that is first called.
    if (".refClassDef" %in% names) {
      names <- Filter(function(name) !is.function(bound_value(name, x)),
                      setdiff(names, ".refClassDef"))
    }
    own$n <- length(names)
    names <- names[spaced(own$n, min(room, 50L))]
    inner <- look_at(sprintf("$%s", names), function(at) {
      bound_value(names[at], x)
    })
  } else if (typeof(x) == "S4") {
    slots <- attributes(x)[names(attributes(x)) != "class"]
    inner <- look_at(sprintf("@%s", names(slots)), function(at) slots[[at]])
  } else if (is.list(x)) {
    own <- list(n = length(unclass(x)), attributes = names(attributes(x)))
    places <- spaced(own$n, min(room, 500L))
    inner <- look_at(sprintf("[[%.0f]]", places), function(at) {
      .subset2(x, places[at])
    })
  } else if (is.atomic(x) && !is.null(x)) {
    n <- length(unclass(x))
    own <- list(n = n, attributes = names(attributes(x)),
                parts = .subset(x, spaced(n, 200L)))
    own$digest <- .Call(C_window_digest, x)
  }
  c(stats::setNames(list(own), path), unlist(inner, recursive = FALSE))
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
    local_lenience()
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
  undo_on_exit(as.call(list(set_seed_state, globalenv()$.Random.seed)))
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
  first <- globalenv()$.Random.seed
  if (length(functions) > 1L && is.null(first)) {
    first <- keeping_seed({
      set.seed(NULL)
      globalenv()$.Random.seed
    })
    undo_on_exit(quote(
      if (identical(globalenv()$.Random.seed, first)) set_seed_state(NULL)
    ))
  }
  lapply(functions, function(run) {
    if (!is.null(first)) set_seed_state(first)
    run()
  })
}
