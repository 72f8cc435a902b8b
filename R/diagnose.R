#' What can this machine count, and why not more?
#'
#' Tries each source, and names the cause and the fix for what does not work:
#' a virtual machine with no PMU, `kernel.perf_event_paranoid`, a container's
#' seccomp filter, a CPU that PAPI does not know, or a build without PAPI.
#' [Getting counters to work][pbdPAPI-counters] has more on each.
#'
#' @param x A result of `papi.diagnose()`.
#' @param ... Not used.
#' @return Prints its findings, and invisibly returns them as a list of class
#'   `papi_diagnosis`:
#'   * `events`: data frame of common events: `event`, `avail`, `source`;
#'   * `presets`: names of the presets that can be counted;
#'   * `counters`: [system.ncounters()];
#'   * `causes`: data frame of `cause` (a key such as `"no_pmu"`, `"paranoid"`,
#'     `"seccomp"`, `"unknown_cpu"` or `"no_papi"`), `problem` and `fix`;
#'   * `advice`: what else to try;
#'   * `papi` (its version), `paranoid` (the level) and `hypervisor`, or `NA`.
#'
#'   `as.data.frame()` gives `events`.
#' @examples
#' papi.diagnose()
#' @export
papi.diagnose <- function() {
  facts <- counter_facts()
  common <- resolve_events(c(
    "PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_BR_MSP", "PAPI_L1_DCM", "PAPI_FP_OPS",
    os_events
  ))
  absent <- common$event[is.na(common$source)]
  diagnosis <- new_result(c(list(
    events = new_table(event = common$event, avail = !is.na(common$source),
                       source = common$source),
    presets = presets()$event[is_available(presets()$event)],
    counters = system.ncounters(),
    causes = if (in_simulation()) cause() else machine_causes(facts),
    advice = c(
      if (!is.null(getOption("pbdPAPI.source"))) {
        paste0("options(pbdPAPI.source) allows only: ",
               enumerate(allowed_sources()), ".")
      },
      simulation_advice(absent[is_preset(absent)], "papi.stat(your_code)")
    )
  ), facts[c("papi", "paranoid", "hypervisor")]), "papi_diagnosis")
  print(diagnosis)
}

#' @rdname papi.diagnose
#' @export
print.papi_diagnosis <- function(x, ...) {
  or <- function(value, otherwise) if (is.na(value)) otherwise else value
  events <- x$events
  problems <- Map(function(problem, fix) {
    c("", wrap_lines(paste0(problem, "."), "Cause: "),
      wrap_lines(fix, "Fix:   "))
  }, x$causes$problem, x$causes$fix)
  writeLines(c(
    table_lines(list(
      c("PAPI", "Hardware counters", "Presets that count", "Hypervisor",
        "perf_event_paranoid"),
      c(or(x$papi, "not built in"), x$counters, length(x$presets),
        or(x$hypervisor, "none seen"), or(x$paranoid, "not set"))
    )),
    "",
    table_lines(list(
      events$event, ifelse(events$avail, "yes", "no"),
      ifelse(events$avail, paste0("[", events$source, "]"), "")
    )),
    unlist(problems), if (length(x$advice)) c("", advice_lines(x$advice))
  ))
  invisible(x)
}

#' @rdname papi.diagnose
#' @inheritParams papi_output
#' @export
as.data.frame.papi_diagnosis <- function(x, row.names = NULL, optional = FALSE,
                                         ...) {
  x$events
}
