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
  all <- components()
  enabled <- !nzchar(all$reason)
  new_table(
    component = all$component, enabled = enabled, events = all$events,
    counters = all$counters, description = all$description,
    reason = replace(all$reason, enabled, NA)
  )
}
