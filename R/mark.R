# papi.mark(): its arguments and its result.

mark_metrics <- c("ipc", "branch_mpki", "l1d_mpki", "l3_mpki")

max_mark_runs <- 1e6

#' Compare expressions by their counts
#'
#' Evaluates each expression many times in the caller's frame, taking turns, and
#' gives the median time and counts. Two evaluations that are not counted come
#' first, so that R has compiled the code. Events that do not fit on the
#' counters together are counted in further evaluations, from the same random
#' seed. It also works inside [papi.simulate()], where times are `NA`.
#' [Comparing and gating][pbdPAPI-comparing] shows how to use it.
#'
#' The clock is read right around the expression, and the cost of an empty
#' measurement is subtracted, so times of 100 ns can be compared. Iterations
#' that collected garbage stay in the medians.
#'
#' @section Code that changes its input:
#' Code that sorts in place, or fills a cache, has other work to do after its
#' first evaluation. So it is an error if that evaluation is seen to change a
#' variable that the code or your functions in it read, unless `setup_each` or
#' `warm = TRUE` is given. A tally, or a log that gains one entry in every
#' evaluation, is allowed.
#'
#' The note `one_off_work` says so if `setup_each` does not restore such a
#' variable, or if the first evaluation took five times as long as later ones,
#' plus a quarter of a second, without loading a package.
#'
#' @param ... Expressions, with or without names.
#' @param events Character vector of [event names][papi.events], which must be
#'   countable. With `NULL`, they are page faults, `"bytes-allocated"`, and as
#'   many of instructions, cycles, branch misses and cache misses as this
#'   machine counts in one run. Bytes are counted outside the timed iterations,
#'   in 3 to 10 further evaluations, unless the warm-ups allocated nothing.
#' @param iterations Whole number: how often to count each expression. With
#'   `NULL`, for about half a second, within 10 to 1,000 times; under simulation
#'   7 times. Confidence intervals need at least 7.
#' @param check `TRUE` to require results that are [all.equal()] (from the same
#'   random seed), `FALSE` not to, or a function of two results that gives
#'   `TRUE` if they agree. A result that a later expression changes by reference
#'   is compared as it was before.
#' @param sweep A named list of vectors, such as `list(n = c(10, 100))`, to
#'   compare the expressions for each combination of values; or a data frame of
#'   the combinations. The expressions see the values as variables.
#' @param setup An expression that is evaluated once for each combination, and
#'   not counted. With `sweep` or `setup`, assignments stay in a child of the
#'   caller's frame.
#' @param setup_each An expression that is evaluated before every evaluation,
#'   and not counted, such as `v <- copy(original)`. Its assignments stay in
#'   that child too.
#' @param exprs A list of quoted expressions, or an [expression] vector, to
#'   compare after those in `...`.
#' @param warm Flag: measure code that changes its input on what it leaves
#'   behind, such as sorted data or a full cache?
#' @inheritParams system.epc
#' @param progress Flag: show a progress bar?
#' @return A data frame of class `papi_mark`, with a row for each expression and
#'   combination: `expression`, the swept values, `iterations`, `gc` (how many
#'   of them ran the garbage collector), the medians of `real_time` and
#'   `proc_time` (seconds) and of each event under its canonical name, and the
#'   [metrics][papi.metrics] that follow from these medians. Its
#'   [methods][summary.papi_mark] give ratios, a plot and the raw samples.
#' @seealso [papi.explain()] tells why an expression is slow, and
#'   [papi.roofline()] how much numerical code has left to gain.
#' @examples
#' m <- matrix(runif(1e5), 100)
#' x <- papi.mark(rowSums(m), apply(m, 1, sum), iterations = 10)
#' x
#' summary(x, relative = TRUE)
#'
#' sizes <- papi.mark(
#'   sort(v), v[order(v)],
#'   sweep = list(n = c(1e3, 1e4, 1e5)), setup = v <- runif(n), iterations = 10
#' )
#' plot(sizes)
#' @export
papi.mark <- function(..., events = NULL, iterations = NULL, check = TRUE,
                      sweep = NULL, setup = NULL, threads = c("all", "main"),
                      progress = interactive(), setup_each = NULL,
                      exprs = NULL, warm = FALSE) {
  frame <- environment()
  origins <- mark_origins(frame)
  if (!is.null(iterations)) check_whole(iterations, "iterations")
  if (!is.function(check)) check <- if (check_flag(check, "check")) all.equal
  progress <- check_flag(progress, "progress")
  warm <- check_flag(warm, "warm")
  grid <- sweep_grid(sweep)
  if (length(origins) * nrow(grid) * (iterations %||% 10) > max_mark_runs) {
    stop_papi("argument", "papi.mark() keeps at most ",
              format_count(max_mark_runs), " samples. Lower `iterations`, or ",
              "sweep fewer values.")
  }
  setup <- if (!is.null(substitute(setup))) origin_of(quote(setup), frame)
  setup_each <- if (!is.null(substitute(setup_each))) {
    origin_of(quote(setup_each), frame)
  }
  counters <- mark_counters(events, new_scope(threads))
  on.exit(close_sets(c(counters$sets, counters$bytes)))
  check_sweep_names(names(grid), names(counters$ways))
  bar <- if (progress) utils::txtProgressBar(style = 3L, file = stderr())
  if (progress) on.exit(close(bar), add = TRUE)
  runs <- lapply(seq_len(nrow(grid)), function(row) {
    placed <- place_origins(origins, lapply(grid, `[[`, row), setup, setup_each)
    mark_runs(counters, placed, iterations, check, warm, if (progress) {
      function(share) {
        utils::setTxtProgressBar(bar, (row - 1 + share) / nrow(grid))
      }
    })
  })
  keys <- as_table(c(
    list(expression = rep(names(origins), nrow(grid))),
    lapply(grid, rep, each = length(origins))
  ))
  new_mark(keys, runs, counters)
}

mark_origins <- function(frame) {
  written <- as.list(eval(quote(substitute(list(...))), frame))[-1L]
  # A misspelt argument would otherwise be measured.
  constant <- !vapply(written, is.language, NA)
  own <- names(formals(papi.mark))[-1L]
  for (name in setdiff(names(written)[constant], "")) {
    near <- utils::adist(name, own)[1L, ] <= 2L |
      (nchar(name) > 2L & startsWith(own, name)) |
      (own == "iterations" & grepl("^(times|n?reps|replications)$|_iter", name))
    if (any(near)) {
      stop_papi("argument", "Unknown argument `", name, "`. Did you mean `",
                own[near][1L], "`?")
    }
  }
  origins <- c(dot_origins(frame), listed_origins(frame))
  if (length(origins) == 0L) {
    stop_papi("argument", "Give papi.mark() at least one expression.")
  }
  names(origins) <- make.unique(names(origins))
  origins
}

listed_origins <- function(frame) {
  exprs <- frame$exprs
  if (is.null(exprs)) {
    return(NULL)
  }
  if (!is.expression(exprs) &&
        !(is.list(exprs) && all(vapply(exprs, is.language, NA)))) {
    stop_argument("exprs", paste(
      "a list of quoted expressions, such as alist(sum(x), mean(x))"
    ), exprs)
  }
  env <- outside_base(origin_of(quote(exprs), frame)$caller)
  origins <- lapply(as.list(exprs), function(code) {
    # A quosure, like a formula, bears its environment.
    if (inherits(code, "formula") && length(unclass(code)) == 2L) {
      return(list(code = unclass(code)[[2L]], env = environment(code)))
    }
    list(code = as_one_call(code), env = env)
  })
  names(origins) <- code_labels(lapply(origins, `[[`, "code"))
  origins
}

# Open `sets`, their `events`, the `ways` of the metrics, and `notes`. By
# default there is also a set for `bytes`, if they can be counted here.
mark_counters <- function(events, scope) {
  if (is.null(events)) {
    plans <- default_mark_plans(scope)
    return(list(
      sets = list(open_plan(plans$main)),
      bytes = if (length(plans$bytes$event)) open_plan(plans$bytes),
      events = c(plans$main$run$counts$event, plans$bytes$event),
      ways = Filter(Negate(is.null), plans$main$ways),
      notes = c(unavailable_notes(plans$main$gaps),
                gap_notes(plans$bytes$run$counts))
    ))
  }
  events <- check_some_events(events)
  sets <- open_groups(require_resolved(resolve_events(events, scope)), scope)
  metrics <- setdiff(ratio_metrics(), "cpus_used")
  ways <- Filter(Negate(is.null), choose_ways(metrics, events)$ways)
  list(sets = sets, events = events, ways = ways, notes = c(
    caveat_notes(way_caveats(ways)),
    if (length(sets) > 1L) note("rerun_iterations", times = length(sets))
  ))
}

# Planning takes longer than many a comparison. The code may drive kept counters
# out, so they lend only their plans.
default_mark_plans <- function(scope) {
  kept <- function(name, plan) {
    .Call(C_set_plan, counters_for(list("mark", name, scope), plan))
  }
  first <- if (in_simulation()) "PAPI_TOT_INS" else "perf::PAGE-FAULTS"
  list(
    main = kept("main", metric_plan(mark_metrics, scope, first)),
    bytes = kept("bytes", new_plan(resolve_events("bytes-allocated", scope),
                                   scope))
  )
}

# `runs` has the samples of each combination, and `keys` a row for each of its
# expressions.
new_mark <- function(keys, runs, counters) {
  n <- nrow(keys) %/% length(runs)
  samples <- bind_tables(lapply(seq_along(runs), function(at) {
    table <- runs[[at]]$table
    c(list(row = (at - 1L) * n + (table$turn - 1L) %% n + 1L,
           iteration = (table$turn - 1L) %/% n + 1L), unclass(table)[-1L])
  }))
  samples <- table_rows(samples, order(samples$row, samples$iteration,
                                       match(samples$event, counters$events)))
  rows <- lapply(split(seq_len(nrow(samples)), samples$row), function(at) {
    mark_row(lapply(samples, `[`, at), counters$ways)
  })
  new_result(
    bind_columns(keys, bind_tables(rows)), "papi_mark",
    c(counters$notes, notes_of_runs(runs)),
    samples = bind_columns(table_rows(keys, samples$row), samples[-1L]),
    keys = names(keys), formulas = vapply(counters$ways, formula_text, "")
  )
}

mark_row <- function(samples, ways) {
  once <- lapply(samples[c("gc", times)], `[`, !duplicated(samples$iteration))
  run <- lapply(once[times], stats::median)
  run$counts <- median_counts(samples,
                              match(samples$event, unique(samples$event)))
  c(list(iterations = length(once$gc), gc = sum(once$gc)), run[times],
    named_counts(run$counts), as.list(metric_values(ways, run)))
}

# The parameters that papi.mark() varies, and where its expressions run.

# A data frame with a row for each combination; without a sweep, one empty row.
sweep_grid <- function(sweep) {
  if (is.null(sweep)) {
    return(data.frame(row.names = 1L))
  }
  if (!is.list(sweep) || !are_keys(names(sweep)) ||
        !all(vapply(sweep, is_parameter, NA))) {
    stop_argument("sweep", paste(
      "a named list of numbers, strings or flags without NA, such as",
      "list(n = c(10, 100))"
    ), sweep)
  }
  values <- lapply(sweep, as.vector)
  if (is.data.frame(sweep)) {
    return(unique(as_table(values)))
  }
  if (prod(lengths(values)) > max_mark_runs) {
    stop_papi("argument", "`sweep` has more than ", format_count(max_mark_runs),
              " combinations. Sweep fewer values.")
  }
  expand.grid(lapply(values, unique), KEEP.OUT.ATTRS = FALSE,
              stringsAsFactors = FALSE)
}

is_parameter <- function(x) {
  length(x) > 0L && !anyNA(x) &&
    (is.numeric(x) || is.character(x) || is.logical(x) || is.factor(x))
}

check_sweep_names <- function(parameters, metrics) {
  taken <- c(
    "expression", "iterations", "iteration", "gc", times, metrics,
    names(formals(new_counts)), "measure", "median", "ratio", "lower", "upper",
    "verdict"
  )
  clash <- intersect(parameters, taken)
  if (length(clash)) {
    stop_papi("argument", "The result has a column `", clash[1L], "` of its ",
              "own. Give that parameter of `sweep` another name.")
  }
}

# The origins, ready to run. With `values` or any setup they move into a child
# of their frame, which holds those and whatever the setups assign. Only there
# does it show whether a variable holds code.
place_origins <- function(origins, values, setup, setup_each) {
  if (length(values) == 0L && is.null(setup) && is.null(setup_each)) {
    return(lapply(origins, runnable, identity))
  }
  home <- (setup %||% setup_each %||% origins[[1L]])$env
  shared <- list2env(values, parent = home)
  share <- function(env) list2env(as.list(shared, all.names = TRUE), env)
  place <- function(env) {
    if (identical(env, home)) shared else share(new.env(parent = env))
  }
  in_shared <- function(env) shared
  if (!is.null(setup)) run_origin(runnable(setup, in_shared))
  if (is.null(setup_each)) {
    return(lapply(origins, runnable, place))
  }
  each <- runnable(setup_each, in_shared)
  # A promise would keep the value, and R would copy it on the first change.
  prepare <- function() with_own_call(eval(each$code, shared))
  if (any(vapply(origins, function(one) is_lookup(one$code), NA))) prepare()
  lapply(origins, function(origin) {
    origin <- runnable(origin, place)
    env <- origin$env
    origin$prepare <- function() {
      prepare()
      if (!identical(env, shared)) share(env)
    }
    origin
  })
}

# `place` gives the environment that stands in for a frame.
runnable <- function(origin, place) {
  origin$env <- place(origin$env)
  if (!is.null(origin$caller)) {
    quoted <- unquoted(origin)
    if (is.null(quoted)) {
      refuse_code_list(require_unspent(origin))
    } else {
      origin <- list(code = quoted$code, env = place(quoted$env))
    }
  }
  with_compiled_loops(origin)
}

refuse_code_list <- function(origin) {
  value <- if (is.symbol(origin$code)) looked_up(origin)
  if (is.list(value) && length(value) && all(vapply(value, is.language, NA))) {
    name <- deparse(origin$code)
    stop_papi("argument", "`", name, "` is a list of expressions, which would ",
              "only be looked up. To compare them, write exprs = ", name, ".")
  }
}
