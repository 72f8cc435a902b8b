#' Count on a simulated processor
#'
#' Evaluates `code` in a second R that runs under Valgrind's callgrind. There,
#' every counting function but [papi.trace()] has instructions, loads, stores,
#' cache misses, branches and floating-point operations, on any machine, and
#' the same counts each time. Results name their source as `simulated`.
#'
#' Code runs tens to hundreds of times slower than usual, and the first call
#' takes a few seconds to start. A long call shows its progress, and can be
#' interrupted. Cycles are an estimate, and times and rates are `NA`. What the
#' model lacks, such as a middle cache level or a TLB, is unavailable. The last
#' cache level is counted as `PAPI_L3_*`.
#'
#' The variables, functions and packages that `code` uses go with it. Its value,
#' output and conditions come back, but **assignments do not**. Connections and
#' external pointers cannot travel, and child processes are never counted.
#' [Simulation][pbdPAPI-simulation] has the whole of these rules, the events,
#' and the limits of the model.
#'
#' An instruction that Valgrind lacks, as in code built for AVX-512, is an error
#' of the classes `papi_error_unknown_instruction` and `papi_error_unavailable`.
#'
#' @param code,expr An expression, which usually calls a counting function. Give
#'   it under either name.
#' @param events A character vector of the events that `code` will count. The
#'   parts of the simulator that they do not need are left off, which is faster.
#'   With `NULL`, a single call such as `system.flops(...)` gets what it needs,
#'   and other code gets everything. For `papi.simulate.avail()`, events that
#'   must all be available.
#' @param cache `"standard"`, `"host"` for this machine's caches, or a list
#'   with any of `l1i`, `l1d` and `ll` (last level), each a numeric vector
#'   `c(size, ways, line)` in bytes, or the named part of one. The standard is
#'   32 KiB and 8 ways at the first level, 8 MiB and 16 ways at the last, and
#'   lines of 64 bytes.
#' @param timeout A number: the seconds after which to give up with an error.
#' @param ... Must be empty; the arguments after it need their full names.
#' @return `papi.simulate()` returns the value of `code`, with a message if that
#'   called no counting function.
#'
#'   `papi.simulate.avail()` returns `TRUE` if Valgrind and all else that is
#'   needed is installed, and otherwise `FALSE` with the attribute `reason`.
#'   It starts nothing.
#' @examples
#' papi.simulate.avail()
#' \donttest{
#' if (papi.simulate.avail()) {
#'   m <- matrix(runif(250000), 500)
#'   papi.simulate(system.event(apply(m, 1, sum), "PAPI_L1_DCM"))
#' }
#' }
#' @export
papi.simulate <- function(code, events = NULL, cache = "standard",
                          timeout = Inf, ..., expr) {
  check_no_dots(...)
  if (!missing(code) && !missing(expr)) stop_both("code", "expr")
  if (missing(code) && missing(expr)) {
    stop_papi(
      "argument",
      "`code` is missing. Give the code to simulate, as in ",
      "papi.simulate(system.flops(x %*% x))."
    )
  }
  require_simulation()
  leniently(loadNamespace("rlang"))
  promise <- promise_of(
    if (missing(code)) rlang::enquo0(expr) else rlang::enquo0(code)
  )
  simulate_code(promise$code, promise$env, events, cache, timeout,
                remind = TRUE)
}

#' @rdname papi.simulate
#' @export
papi.simulate.avail <- function(events = NULL) {
  reason <- simulation_obstacle(
    if (!is.null(events)) check_simulated_events(events)
  )
  if (is.null(reason)) TRUE else structure(FALSE, reason = reason)
}

check_simulated_events <- function(events) {
  events <- check_events(events, repeats = TRUE)
  # An event with a source of its own is counted there as it is here.
  events <- events[is.na(event_trait(events, "source"))]
  others <- setdiff(events, .Call(C_simulate_events)$event)
  unknown <- others[!is_preset(others) & !grepl("::", others)]
  if (length(unknown)) stop_unknown(unknown[1L])
  events
}

require_simulation <- function(events = NULL) {
  reason <- simulation_obstacle(events)
  if (!is.null(reason)) {
    stop_papi("unavailable", "Cannot simulate: ", reason, ".")
  }
}

# papi.simulate() for code that is already quoted. With `remind`, it says so if
# the code counted nothing.
simulate_code <- function(code, env, events = NULL, cache = "standard",
                          timeout = Inf, remind = FALSE) {
  if (!is.numeric(timeout) || length(timeout) != 1L || !isTRUE(timeout > 0)) {
    stop_argument("timeout", "a positive number of seconds", timeout)
  }
  geometry <- cache_geometry(cache)
  if (!is.null(events)) events <- check_simulated_events(events)
  require_simulation(events)
  if (in_simulation()) {
    if (!identical(cache, "standard") && any(geometry != simulated_cache())) {
      stop_papi(
        "state",
        "A running simulation cannot change its caches. ",
        "Give `cache` to the outer papi.simulate()."
      )
    }
    return(eval(code, env))
  }

  leniently(loadNamespace("rlang"))
  packed <- pack_code(code, env)
  machine <- list(cache = geometry, exactly = !is.null(events))
  machine$models <- if (machine$exactly) {
    models_for(events)
  } else {
    models_for_code(code, packed$names)
  }
  if ("papi.profile" %in% packed$names) {
    machine$models <- bitwOr(machine$models, model_bits[["addresses"]])
  }
  outcome <- run_in_worker(packed, machine, timeout)
  if (!is.null(outcome$error)) stop(without_own_call(outcome$error))
  if (remind && !outcome$counted) remind_to_count(code, packed$names)
  if (outcome$visible) outcome$value else invisible(outcome$value)
}

# Code that names a verb may have counted in a forked child.
remind_to_count <- function(code, names) {
  if (notes_are_shown() && !any(names %in% c(measuring_verbs, probing_verbs))) {
    inform_papi(
      "Nothing was counted: papi.simulate() only runs its code. Put a ",
      "counting function inside it, as in papi.simulate(papi.stat(",
      shorten(code_labels(list(code))), "))."
    )
  }
}

# What one plain call of a verb needs. `names` are all that the code can reach:
# if another verb is among them, it may count anything.
models_for_code <- function(code, names) {
  verb <- intersect(names, c(measuring_verbs, probing_verbs, region_verbs))
  if (length(verb) != 1L || !is.call(code) || sum(names == verb) > 1L ||
    sum(all.names(code) == verb) != 1L || !verb %in% all.names(code[[1L]])) {
    return(all_models)
  }
  switch(verb,
    system.flops = ,
    system.flips = models_for("PAPI_FP_OPS"),
    system.cache = models_for("PAPI_L1_DCM"),
    system.event = models_for_argument(code, verb, "events"),
    system.epc = bitwOr(
      models_for_argument(code, verb, "event"), models_for("PAPI_TOT_CYC")
    ),
    all_models
  )
}

# A mistake in the call is for the verb itself to report.
models_for_argument <- function(code, verb, argument) {
  tryCatch(
    {
      given <- match.call(getExportedValue("pbdPAPI", verb), code)[[argument]]
      stopifnot(all(all.names(given) == "c"))
      models_for(check_events(eval(given, baseenv())))
    },
    error = function(error) all_models
  )
}
