# From event names as people type them to canonical ones.

max_name_bytes <- 255L
max_events <- 10000L

# perf's and libpfm's other spellings.
event_aliases <- c(
  "CYCLES" = "PAPI_TOT_CYC", "CPU-CYCLES" = "PAPI_TOT_CYC",
  "INSTRUCTIONS" = "PAPI_TOT_INS", "REF-CYCLES" = "PAPI_REF_CYC",
  "BRANCHES" = "PAPI_BR_INS", "BRANCH-INSTRUCTIONS" = "PAPI_BR_INS",
  "BRANCH-MISSES" = "PAPI_BR_MSP", "BYTES-ALLOCATED" = "bytes-allocated"
)
kernel_aliases <- c(
  "FAULTS" = "PAGE-FAULTS", "CS" = "CONTEXT-SWITCHES",
  "MIGRATIONS" = "CPU-MIGRATIONS", "PAGE-FAULTS-MIN" = "MINOR-FAULTS",
  "PAGE-FAULTS-MAJ" = "MAJOR-FAULTS"
)

kernel_name <- function(word) {
  word <- sub("^PERF-COUNT-SW-", "", gsub("[_ ]+", "-", word))
  if (word %in% names(kernel_aliases)) word <- kernel_aliases[[word]]
  name <- paste0("perf::", word)
  if (name %in% c(os_events, .Call(C_machine_generic_events))) name
}

preset_name <- function(word) {
  alias <- event_aliases[gsub("[_ ]+", "-", word)]
  name <- paste0("PAPI_", sub("^PAPI_", "", gsub("[- ]+", "_", word)))
  if (!is.na(alias)) alias[[1L]] else if (is_preset(name)) name
}

# Not toupper(), which in some locales maps "i" outside ASCII.
ascii_upper <- function(x) {
  chartr(paste(letters, collapse = ""), paste(LETTERS, collapse = ""), x)
}

canonical_name <- function(typed) {
  name <- gsub(" *([:=]) *", "\\1", typed)
  if (grepl(":::", name, fixed = TRUE)) {
    return(component_name(name))
  }
  parts <- regmatches(name, regexec("^(?:([^:]+)::)?([^:]*)(.*)$", name,
                                    perl = TRUE))[[1L]]
  pmu <- tolower(parts[2L])
  word <- ascii_upper(parts[3L])
  qualifiers <- parts[4L]
  # User mode is what every preset counts.
  if (pmu == "" && tolower(qualifiers) %in% c("", ":u")) {
    preset <- preset_name(word)
    if (!is.null(preset)) {
      return(preset)
    }
  }
  qualifiers <- gsub(":([UKH])(?==|:|$)", ":\\L\\1", qualifiers, perl = TRUE)
  generic <- if (pmu %in% c("", "perf")) kernel_name(word)
  paste0(generic %||% paste0(pmu, if (nzchar(pmu)) "::", word), qualifiers)
}

# Outside libpfm, PAPI matches names in their exact case.
component_name <- function(name) {
  listed <- native_events()$event
  c(listed[ascii_upper(listed) == ascii_upper(name)], name)[1L]
}

trim_name <- function(x) {
  gsub("^[\\h\\v\ufeff]+|[\\h\\v\ufeff]+$", "", enc2utf8(x), perl = TRUE)
}

is_plausible_name <- function(typed) {
  plausible <- nchar(typed, "bytes") <= max_name_bytes & validEnc(typed)
  plausible[plausible] <- grepl("^[ -~]*$", trim_name(typed[plausible]),
                                perl = TRUE)
  plausible
}

# Checks a vector of names and makes them canonical.
check_events <- function(events, name = "events", repeats = FALSE) {
  if (is.factor(events)) events <- as.character(events)
  if (!is.character(events)) {
    stop_argument(name, "event names such as \"PAPI_TOT_INS\"", events)
  }
  if (length(events) > max_events) {
    stop_argument(name, paste("at most", max_events, "names"), events)
  }
  if (anyNA(events)) {
    stop_papi("argument", "`", name, "` holds NA. Give only event names.")
  }
  implausible <- events[!is_plausible_name(events)]
  if (length(implausible)) stop_unknown(implausible[1L])
  typed <- trim_name(as.vector(events))
  if (!all(nzchar(typed))) {
    stop_papi("argument", "`", name, "` holds an empty name. Remove it.")
  }
  canonical <- vapply(typed, canonical_name, "", USE.NAMES = FALSE)
  if (!repeats) check_no_repeats(canonical)
  canonical
}

check_some_events <- function(events, name = "events") {
  if (missing(events) || length(events) == 0L) {
    stop_papi(
      "argument", "`", name, "` is missing or empty. Name an event such as ",
      "\"PAPI_TOT_INS\" or \"page-faults\"; papi.events() lists them."
    )
  }
  check_events(events, name)
}

check_no_repeats <- function(events) {
  repeated <- unique(events[duplicated(ascii_upper(events))])
  if (length(repeated)) {
    stop_papi(
      "argument", "Named more than once, perhaps in another spelling: ",
      enumerate(repeated), ". Give each event once."
    )
  }
}

# Splits a list as it is typed into a shell or an environment variable. A
# separator stays in place inside the [] of a native qualifier.
split_event_list <- function(text) {
  text <- printable_utf8(text)
  text <- gsub("[\"'\ufeff]", " ", text)
  text <- gsub("\\h*([:=])\\h*", "\\1", text, perl = TRUE)
  items <- unlist(strsplit(text, "[,;\\h\\v]+(?![^][]{0,200}\\])", perl = TRUE))
  items <- sub("=delta$", "", items, ignore.case = TRUE)
  items[nzchar(items)]
}

nearest_events <- function(event) {
  if (!is_plausible_name(event)) {
    return(character())
  }
  known <- union(c(presets()$event, tolower(names(event_aliases))),
                 native_events()$event)
  bare <- function(x) gsub("[-_]", "", sub("^(PAPI_?|.*::)", "", x))
  word <- bare(ascii_upper(event))
  distance <- drop(utils::adist(word, bare(ascii_upper(known))))
  close <- distance <= min(min(distance) + 1L, max(2L, nchar(word) %/% 3L))
  utils::head(known[close][order(distance[close])], 3L)
}

unknown_reason <- function(event) {
  nearest <- nearest_events(event)
  paste0(
    "there is no event of this name",
    if (length(nearest)) paste0(" (nearest: ", enumerate(nearest, "or"), ")")
  )
}

stop_unknown <- function(event) {
  nearest <- nearest_events(event)
  hint <- if (is_plausible_name(event) && grepl("[,;]", event)) {
    " Give several events as a vector, c(\"a\", \"b\")."
  } else if (length(nearest)) {
    paste0(" Did you mean ", enumerate(nearest, "or"), "?")
  }
  blind <- if (is.null(hint) && !in_simulation()) papi_cause(counter_facts())
  if (NROW(blind) && blind$cause != "no_presets") {
    hint <- paste0(" Native events cannot be looked up: ", blind$problem, ".")
  }
  stop_papi(
    "unknown_event", "Unknown event ", quoted(shorten(event)), ".", hint,
    "\npapi.events(\"pattern\") searches names and descriptions.",
    data = list(events = event, suggestions = nearest)
  )
}
