mark_metrics <- c("ipc", "branch_mpki", "l1d_mpki", "l3_mpki")

max_mark_runs <- 1e6

#' Compare expressions by their counts
#'
#' Evaluates each expression many times in the caller's frame, taking turns, and
#' gives the median time and counts. Two evaluations that are not counted come
#' first, so that R has compiled the code. Events that do not fit on the
#' counters together are counted in further evaluations, from the same random
#' seed. It also works inside [papi.simulate()], where times are `NA`.
#'
#' @param ... Expressions, with or without names.
#' @param events Character vector of [event names][papi.events], which must be
#'   countable. With `NULL`: page faults, and of instructions, cycles, branch
#'   misses and cache misses those that this machine counts in one run.
#' @param iterations Whole number: how often to count each expression. With
#'   `NULL`, for about half a second, within 10 to 1,000 times; under simulation
#'   7 times. Confidence intervals need at least 7.
#' @param check `TRUE` to require results that are [all.equal()] (from the same
#'   random seed), `FALSE` not to, or a function of two results that gives
#'   `TRUE` if they agree.
#' @param sweep A named list of vectors, such as `list(n = c(10, 100))`, to
#'   compare the expressions for each combination of values; or a data frame of
#'   the combinations. The expressions see the values as variables.
#' @param setup An expression that is evaluated once for each combination, and
#'   not counted. With `sweep` or `setup`, assignments stay in a child of the
#'   caller's frame.
#' @inheritParams system.epc
#' @param progress Flag: show a progress bar?
#' @return A data frame of class `papi_mark`, with a row for each expression and
#'   combination: `expression`, the swept values, `iterations`, `gc` (how many
#'   of them ran the garbage collector), the medians of `real_time` and
#'   `proc_time` (seconds) and of each event under its canonical name, and the
#'   [metrics][papi.metrics] that follow from these medians. Its
#'   [methods][summary.papi_mark] give ratios, a plot and the raw samples.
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
                      sweep = NULL, setup = NULL, threads = c("main", "all"),
                      progress = interactive()) {
  origins <- mark_origins(environment())
  if (!is.null(iterations)) check_whole(iterations, "iterations")
  if (!is.function(check)) check <- if (check_flag(check, "check")) all.equal
  progress <- check_flag(progress, "progress")
  grid <- sweep_grid(sweep)
  if (length(origins) * nrow(grid) * (iterations %||% 10) > max_mark_runs) {
    stop_papi("argument", "papi.mark() keeps at most ",
              format_count(max_mark_runs), " samples. Lower `iterations`, or ",
              "sweep fewer values.")
  }
  setup <- if (!is.null(substitute(setup))) {
    repeatable(quote(setup), environment())
  }
  counters <- mark_counters(events, new_scope(threads))
  on.exit(close_sets(counters$sets))
  check_sweep_names(names(grid), names(counters$ways))
  bar <- if (progress) utils::txtProgressBar(style = 3L, file = stderr())
  if (progress) on.exit(close(bar), add = TRUE)
  runs <- lapply(seq_len(nrow(grid)), function(row) {
    placed <- place_origins(origins, lapply(grid, `[[`, row), setup)
    mark_runs(counters$sets, placed, iterations, check, function(share) {
      done <- (row - 1 + share) / nrow(grid)
      if (progress) utils::setTxtProgressBar(bar, done)
    })
  })
  keys <- do.call(new_table, c(
    list(expression = rep(names(origins), nrow(grid))),
    lapply(grid, rep, each = length(origins))
  ))
  new_mark(keys, unlist(runs, recursive = FALSE, use.names = FALSE), counters)
}

mark_origins <- function(frame) {
  written <- as.list(eval(quote(substitute(list(...))), frame))[-1L]
  if (length(written) == 0L) {
    stop_papi("argument", "Give papi.mark() at least one expression.")
  }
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
  repeatable_dots(frame)
}

# Open `sets`, their `events`, the `ways` of the metrics, and `notes`.
mark_counters <- function(events, scope) {
  if (is.null(events)) {
    first <- if (in_simulation()) "PAPI_TOT_INS" else "perf::PAGE-FAULTS"
    plan <- metric_plan(mark_metrics, scope, first)
    return(list(
      sets = list(open_plan(plan)), events = plan$run$counts$event,
      ways = Filter(Negate(is.null), plan$ways),
      notes = unavailable_notes(plan$gaps)
    ))
  }
  events <- check_some_events(events)
  sets <- open_groups(require_resolved(resolve_events(events, scope)), scope)
  metrics <- setdiff(ratio_metrics(), "cpus_used")
  ways <- Filter(Negate(is.null), choose_ways(metrics, events)$ways)
  list(sets = sets, events = events, ways = ways, notes = c(
    caveat_notes(ways),
    if (length(sets) > 1L) note("rerun_iterations", times = length(sets))
  ))
}

# Warms up, checks and counts. `report` gets the share that is done.
mark_runs <- function(sets, origins, iterations, check, report) {
  origins <- lapply(origins, with_compiled_loops)
  check_agreement(origins, check)
  collect_garbage()
  for (origin in rep(origins, warm_up_runs - 1L)) run_origin(origin)
  iterations <- iterations %||% default_iterations(sets, origins)
  count_interleaved(sets, origins, iterations, gcFirst = FALSE, burnin = TRUE,
                    on_round = function(round) report(round / iterations))
}

# Evaluates each origin once, holding no more than two results at a time.
check_agreement <- function(origins, check) {
  first <- NULL
  with_same_seed(Map(function(origin, label) {
    function() {
      value <- run_origin(origin)
      if (is.null(check)) {
        return()
      }
      if (is.null(first)) {
        first <<- list(value = value, label = label)
      } else if (!isTRUE(verdict <- check(first$value, value))) {
        stop_papi(
          "argument", "`", shorten(label), "` and `", shorten(first$label),
          "` give different results",
          if (is.character(verdict)) paste0(" (", shorten(verdict[1L]), ")"),
          ". To compare them anyway, use check = FALSE."
        )
      }
      NULL
    }
  }, origins, names(origins)))
}

default_iterations <- function(sets, origins) {
  if (in_simulation()) {
    return(7L)
  }
  seconds <- vapply(origins, function(origin) {
    count_origin(sets[1L], origin, gcFirst = FALSE, burnin = FALSE)$real_time
  }, 0)
  min(max(round(0.5 / (length(sets) * mean(seconds))), 10), 1000)
}

# `runs` has a list of runs for each row of `keys`.
new_mark <- function(keys, runs, counters) {
  samples <- bind_tables(lapply(seq_along(runs), function(row) {
    counts <- numbered_counts(lapply(runs[[row]], `[[`, "counts"), "iteration")
    of_runs <- function(field, type) {
      vapply(runs[[row]], `[[`, type, field)[counts$iteration]
    }
    cbind(row = row, counts, gc = of_runs("gc", NA),
          real_time = of_runs("real_time", 0),
          proc_time = of_runs("proc_time", 0))
  }))
  samples <- table_rows(samples, order(samples$row, samples$iteration,
                                       match(samples$event, counters$events)))
  rows <- lapply(split(samples, samples$row), mark_row, counters$ways)
  notes <- c(counters$notes, notes_of_runs(do.call(c, runs)))
  new_result(
    cbind(keys, bind_tables(rows)), "papi_mark", notes,
    samples = cbind(table_rows(keys, samples$row), samples[-1L]),
    keys = names(keys), formulas = vapply(counters$ways, formula_text, "")
  )
}

mark_row <- function(samples, ways) {
  once <- table_rows(samples, !duplicated(samples$iteration))
  run <- lapply(once[times], stats::median)
  run$counts <- median_counts(samples, group_rows(samples["event"]))
  do.call(new_table, c(
    list(iterations = nrow(once), gc = sum(once$gc)), run[times],
    named_counts(run$counts),
    as.list(metric_values(ways, run))
  ))
}
