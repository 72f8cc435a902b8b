# The parameters that papi.mark() varies.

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
    return(unique(do.call(new_table, values)))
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

# Moves each origin into a child of its frame that holds `values`, and whatever
# `setup` assigned.
place_origins <- function(origins, values, setup) {
  if (length(values) == 0L && is.null(setup)) {
    return(origins)
  }
  child_of <- function(origin) list2env(values, parent = origin$env)
  home <- (setup %||% origins[[1L]])$env
  shared <- child_of(list(env = home))
  if (!is.null(setup)) run_origin(list(code = setup$code, env = shared))
  values <- as.list(shared, all.names = TRUE)
  lapply(origins, function(origin) {
    origin$env <- if (identical(origin$env, home)) shared else child_of(origin)
    origin
  })
}
