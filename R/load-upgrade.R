# From the results of earlier format versions to today's. Only papi.load() comes
# here, so all other code knows one shape of each result.

# Each step leads to the next version.
upgrade_result <- function(x, version) {
  if (version < 2) x <- from_format_1(x)
  if (version < 3) x <- from_format_2(x)
  x
}

# An .rds file has no version number.
version_by_shape <- function(x) if (inherits(x, "papi_result")) 2L else 1L

# Format 3 gave profiles their calls. A result that has them stays as it is.
from_format_2 <- function(x) {
  if (inherits(x, "papi_profile")) {
    return(with_all_tables(x))
  }
  if (inherits(x, c("papi_script", "papi_explanation")) &&
        !is.null(x$profile)) {
    x$profile <- with_all_tables(x$profile)
  }
  if (inherits(x, "papi_explanation") && is.null(x$package_costs)) {
    x$costs <- with_defaults(x$costs, list(call = NA_integer_, others = 0))
    x$workers <- double()
    x$package_costs <- new_table(call = integer(), cause = "", seconds = 0,
                                 bytes = 0)
  }
  x
}

format_1_classes <- c(
  "papi_output", "papi_profile", "papi_script", "papi_diagnosis",
  "papi_hardware", "cachebench", "flopsbench", "papi_mark", "papi_mark_summary",
  "papi_comparison", "papi_ranks", "papi_ranks_summary", "papi_regions",
  "papi_trace", "papi_validation"
)

# Format 2 gave all results one class, notes their codes, and every table of
# counts the same columns.
from_format_1 <- function(x) {
  own <- setdiff(class(x), "data.frame")
  if (!any(own %in% format_1_classes)) {
    return(x)
  }
  if (inherits(x, "papi_script")) {
    for (part in c("total", "regions", "profile")) {
      if (!is.null(x[[part]])) x[[part]] <- from_format_1(x[[part]])
    }
    if (!is.null(x$statements)) x$statements <- with_count_columns(x$statements)
  }
  if (inherits(x, c("papi_trace", "papi_regions", "papi_ranks"))) {
    x <- with_count_columns(x, attr(x, "counts"))
  }
  if (inherits(x, "papi_validation") && !is.null(x[["note"]])) {
    x$method <- ifelse(x$verdict == "unavailable", NA_character_, "counted")
    for (method in c("estimated", "scaled")) {
      x$method[grepl(paste0(method, ", not counted"), x$note)] <- method
    }
  }
  texts <- c(stored_note_texts(x), attr(x, "unavailable"))
  new_result(x, own, text_notes(texts, format_1_codes(texts)))
}

# Format 1 kept notes as text alone. These phrases are what it wrote, and never
# change.
format_1_phrases <- c(
  file_unread = "Cannot read \"", not_counted = "Not counted: ",
  not_available = "Not available: ", ranks_missing = ": counts are missing, ",
  regions_open = "Still open, and", regions_unended = "Left without papi.reg",
  scaled = "Scaled, not exact: ", other_threads = "Other threads or child",
  children_refused = "may not observe", dead_counter = "read exactly 0",
  ref_derived = "ref is derived: ", per_ref = "core is NA, so",
  no_cycles = "epc is NA: ", returned_code = "The code returned R code",
  uncalled = "The code is a function", rerun = "The code ran ",
  rerun_iterations = "Each iteration ran", uneven_runs = "Later runs did far",
  vectorised = "operations were vectorised",
  memory_evidence = " per 1,000 instructions",
  no_verdict = "instructions to judge by",
  gc_without_children = "gc_time leaves out",
  clock_excess = "The task clock exceeds",
  traced_all_threads = "PAPI cannot trace", summed = "` is summed over ",
  times_not_compared = "Times are not compared",
  machines_differ = "The machines differ", few_samples = "Too few samples",
  unexplained = "The samples explain only", unfinished = "not run to its end",
  displaced = "called Rprof() itself", timer_sampled = "cannot set off samples",
  late_signals = "Overflow signals failed", period_raised = "period was raised",
  deep_stacks = "Some stacks were too deep",
  script_lost = "R crashed or was killed",
  includes_profiling = "work of taking the profile",
  counters_spared = "counters were left to", exit_status = "Exit status ",
  nothing_counted = "Nothing was counted.", no_file = " wrote no file.",
  mixed_jobs = " different jobs.", simulated = "Simulated by Valgrind",
  caveat = "are those of ", caveat = "is that of conditional",
  caveat = "Only double-precision", derived = " = "
)

format_1_codes <- function(texts) {
  vapply(texts, function(text) {
    found <- vapply(format_1_phrases, grepl, NA, text, fixed = TRUE)
    c(names(format_1_phrases)[found], "other")[1L]
  }, "", USE.NAMES = FALSE)
}
