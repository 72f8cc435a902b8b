# Plans that leave out what cannot be counted, instead of failing.

# A plan of what can be counted among the typed `items`, with the rest, which a
# warning names, in its `ignored`.
lenient_plan <- function(items, scope) {
  plausible <- is_plausible_name(items)
  instant <- grepl("=instant$", items, ignore.case = TRUE)
  events <- check_events(items[plausible & !instant], repeats = TRUE)
  events <- events[!duplicated(ascii_upper(events))]
  resolved <- drop_overflow(resolve_events(events, scope), scope)
  refused <- new_table(
    event = items[!plausible | instant], source = NA_character_,
    status = ifelse(instant, "unavailable", "unknown")[!plausible | instant],
    reason = "only differences are counted, not instant values", fix = ""
  )
  counted <- !is.na(resolved$source)
  ignored <- report_ignored(
    bind_tables(list(table_rows(resolved, !counted), refused))
  )
  new_plan(table_rows(resolved, counted), scope, ignored = ignored)
}

# The few events that tell most, as far as they can be counted.
basic_plan <- function(scope) {
  resolved <- drop_overflow(resolve_events(c(
    "PAPI_TOT_INS", "PAPI_TOT_CYC", "perf::TASK-CLOCK", "perf::PAGE-FAULTS"
  ), scope), scope)
  new_plan(table_rows(resolved, !is.na(resolved$source)), scope)
}

# Warns once, and gives the table that papi.ignored() returns.
report_ignored <- function(absent) {
  unknown <- which(absent$status == "unknown")
  absent$reason[unknown] <- vapply(absent$event[unknown], unknown_reason, "")
  ignored <- new_table(event = absent$event, reason = absent$reason)
  if (nrow(ignored)) {
    notes <- note_texts(uncounted_notes(ignored$event, ignored$reason))
    warn_papi(paste(utils::head(notes, 5L), collapse = "\n"),
              "\npapi.ignored() lists what was skipped.")
  }
  ignored
}
