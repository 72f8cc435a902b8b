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
