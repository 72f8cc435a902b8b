# What this machine has and what it can count.

#' Which events can be counted here?
#'
#' An event is available if it was just opened and started on this machine.
#' That a table lists it is not enough: PAPI lists presets even where there is
#' no counter at all.
#'
#' @param events Character vector of [event names][papi.events]. An unknown
#'   name is an error.
#' @return With `events`, a logical vector. Without, a data frame of all
#'   presets: `event`, `avail` and `desc`.
#'
#'   `system.ncounters()` returns the number of hardware counters that can run
#'   at once, as an integer: 0 if there are none.
#' @seealso [papi.diagnose()] tells why events are unavailable; [papi.events()]
#'   lists native events too.
#' @examples
#' papi.avail(c("PAPI_TOT_INS", "page-faults"))
#' head(papi.avail())
#' system.ncounters()
#' @export
papi.avail <- function(events) {
  if (missing(events)) {
    all <- presets()
    return(new_table(event = all$event, avail = is_available(all$event),
                     desc = all$desc))
  }
  events <- check_events(events, repeats = TRUE)
  resolved <- resolve_events(unique(events))
  require_resolved(table_rows(resolved, resolved$status == "unknown"))
  resolved$status[match(events, resolved$event)] %in% c("ok", "busy")
}

#' @rdname papi.avail
#' @export
system.ncounters <- function() {
  if (in_simulation()) {
    return(0L)
  }
  all <- components()
  claimed <- all$counters[all$component == "perf_event"]
  most <- if (isTRUE(claimed > 0L)) claimed else 32L
  # Copies of one event, each of which takes a counter.
  n <- 0L
  while (n < most && isTRUE(trial(rep("PAPI_TOT_INS", n + 1L),
                                  rep("perf", n + 1L), new_scope()))) {
    n <- n + 1L
  }
  n
}

#' Search the events of this machine
#'
#' `papi.events()` lists PAPI's presets, the kernel's generic events, and the
#' native events of every PAPI component, and tries each one that matches.
#' `papi.components()` lists the components.
#'
#' @section Event names:
#' Wherever an event is named, case and surrounding spaces do not matter, and
#' these spellings are understood:
#' * Presets, with or without the prefix: `"PAPI_L1_DCM"`, `"l1_dcm"`.
#' * perf's names: `"cycles"`, `"instructions"`, `"branches"`,
#'   `"branch-misses"` and `"ref-cycles"` mean the matching presets;
#'   `"page-faults"`, `"minor-faults"`, `"major-faults"`, `"context-switches"`,
#'   `"task-clock"` (CPU time in nanoseconds), `"cache-misses"` and others mean
#'   the kernel's events, such as `"perf::PAGE-FAULTS"`. Page faults, context
#'   switches and the task clock can be counted on every machine.
#' * `"bytes-allocated"`: the memory that R allocates for vectors of more than
#'   128 bytes, as [Rprofmem()] and the package bench report it. Smaller
#'   objects, and what compiled code gets from `malloc()` by itself, are left
#'   out. It needs no counter and no permission.
#' * Native events with their qualifiers: `"RETIRED_INSTRUCTIONS:u=1:k=1"`.
#'
#' [Reading the numbers][pbdPAPI-reading] says what a count includes, and how
#' that differs between sources and between CPUs.
#'
#' @param pattern String: a regular expression to look for in names and
#'   descriptions, in any case. `NULL` lists all.
#' @param ... Must be empty; the arguments after it need their full names.
#' @param available Logical: keep only the events that can (`TRUE`) or cannot
#'   (`FALSE`) be counted. `NULL` keeps both.
#' @param masks Logical: give each unit mask of a native event a row too?
#' @return `papi.events()` returns a data frame: `event`, `avail` (it was just
#'   opened and started), `source`, `kind` (`"preset"` or `"native"`),
#'   `component`, `unit`, `desc`, `derivation` (the native events behind a
#'   preset on this CPU) and `reason` (why it is not available).
#'
#'   `papi.components()` returns a data frame: `component`, `enabled` (by PAPI,
#'   which does not prove that its events count), `events`, `counters` (as PAPI
#'   claims), `description` and `reason` (why it is disabled). It has no rows
#'   if the package was built without PAPI.
#' @examples
#' papi.events("fault")[c("event", "avail", "source")]
#' papi.components()[c("component", "enabled")]
#' @export
papi.events <- function(pattern = NULL, ..., available = NULL, masks = TRUE) {
  local_lenience()
  check_no_dots(...)
  if (!is.null(available)) available <- check_flag(available, "available")
  natives <- native_events(check_flag(masks, "masks"))
  all <- presets()
  listed <- bind_tables(list(
    new_table(event = all$event, kind = "preset", component = "perf_event",
              unit = "", desc = all$desc, derivation = all$derivation),
    new_table(event = natives$event, kind = "native",
              component = natives$component, unit = natives$unit,
              desc = natives$desc, derivation = "")
  ))
  if (!is.null(pattern)) {
    listed <- table_rows(listed, matches(pattern, listed$event) |
                           matches(pattern, listed$desc))
  }
  canonical <- vapply(listed$event, function(event) {
    if (grepl("^PAPI_|:::", event)) event else canonical_name(event)
  }, "", USE.NAMES = FALSE)
  resolved <- resolve_events(canonical)
  listed$unit[is_time(canonical)] <- "ns"
  listed$unit[!nzchar(listed$unit)] <- "count"
  resolved$reason[resolved$status == "unknown"] <- "it needs a unit mask"
  avail <- resolved$status %in% c("ok", "busy")
  table <- as_table(c(
    listed["event"], list(avail = avail, source = resolved$source), listed[-1L],
    list(reason = resolved$reason)
  ))
  table_rows(table, is.null(available) | avail %in% available)
}

matches <- function(pattern, text) {
  if (!is_string(pattern)) stop_argument("pattern", "a string or NULL", pattern)
  refuse <- function(condition) {
    stop_argument("pattern", "a valid regular expression", pattern)
  }
  tryCatch(grepl(pattern, text, ignore.case = TRUE), error = refuse,
           warning = refuse)
}

#' @rdname papi.events
#' @export
papi.components <- function() {
  local_lenience()
  all <- components()
  enabled <- !nzchar(all$reason)
  new_table(
    component = all$component, enabled = enabled, events = all$events,
    counters = all$counters, description = all$description,
    reason = replace(all$reason, enabled, NA)
  )
}

#' Describe the CPU
#'
#' @param x A result of `hw.info()`.
#' @param ... Not used.
#' @return A list of class `papi_hardware`, with `NA` for what is not known:
#'   * `vendor`, `model` and `codename` (the microarchitecture);
#'   * `clockrate`: the reference clock in MHz, as measured here;
#'   * `ncpus` (logical CPUs), `cores` and `sockets`;
#'   * `caches`: a data frame of the first CPU's caches: `level`, `type`,
#'     `size` and `line` (bytes), and `ways`;
#'   * `hypervisor`: its name, `"unknown"`, or `NA` if none is seen.
#'
#'   `as.data.frame()` gives all but `caches` as one row.
#' @examples
#' hw.info()
#' @export
hw.info <- function() {
  local_lenience()
  new_result(
    c(cpu_identity(cpuinfo()), list(clockrate = reference_hz() / 1e6),
      as.list(cpu_topology()),
      list(caches = cpu_caches(), hypervisor = hypervisor())),
    "papi_hardware"
  )
}

#' @rdname hw.info
#' @export
print.papi_hardware <- function(x, ...) {
  local_lenience()
  fields <- vapply(x[names(x) != "caches"], function(value) paste(value), "")
  fields[["clockrate"]] <- paste(format_number(x$clockrate), "MHz")
  caches <- x$caches
  writeLines(table_lines(list(
    c(names(fields), sprintf("L%d %s", caches$level, caches$type)),
    c(fields, sprintf("%s KiB, %d ways, %d-byte lines",
                      format_number(caches$size / 1024), caches$ways,
                      caches$line))
  )))
  invisible(x)
}

#' @rdname hw.info
#' @inheritParams papi_output
#' @export
as.data.frame.papi_hardware <- function(x, row.names = NULL, optional = FALSE,
                                        ...) {
  as_table(unclass(x)[names(x) != "caches"])
}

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
  local_lenience()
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
  local_lenience()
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
