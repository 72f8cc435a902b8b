# Telling the kind of one file from its content, and reading it.

# Reads one file of any kind that papi.load() knows.
load_file <- function(file, dec = NULL, machine = FALSE) {
  if (is_rds(check_readable(file))) {
    return(or_damaged(file, rds_result(file)))
  }
  text <- read_text(file)
  start <- substr(text, 1L, 10000L)
  if (grepl("(?<!\\\\)\"counter-value\"\\s*:\\s*\"", start, perl = TRUE)) {
    return(perf_counts(perf_json_fields(text, file), file, "."))
  }
  if (!grepl("^\\s*(\\{|\\[\\s*[]{[0-9])", text, perl = TRUE,
             useBytes = TRUE)) {
    return(load_lines_of(text, file, dec))
  }
  document <- parse_json_text(text, file)
  if (identical(document[["format"]], "pbdPAPI")) {
    saved_result(document, file, machine)
  } else if (is.list(document[["threads"]])) {
    or_damaged(file, papi_region_table(document, file))
  } else {
    stop_reading(file, "this JSON was written neither by papi.save() nor by ",
                 "PAPI's region API.")
  }
}

load_lines_of <- function(text, file, dec) {
  lines <- text_lines(text)
  if (any(grepl(rprof_header, utils::head(lines, 10L), perl = TRUE))) {
    whole <- endsWith(text, "\n") || endsWith(text, "\r")
    return(rprof_profile(lines, whole, file))
  }
  found <- find_header(lines)
  if (!is.null(found)) {
    return(parse_csv(found, file, dec))
  }
  fields <- perf_csv_fields(lines, file)
  if (!is.null(fields)) {
    return(perf_counts(fields, file, dec))
  }
  if (any(grepl("Performance counter stats|^#\\s+time\\s.*counts", lines))) {
    stop_reading(file, "perf stat wrote it for people. Run it with -x, or -j.")
  }
  if (any(grepl("tma_[a-z]|bad.speculation", utils::head(lines, 10L)))) {
    stop_reading(file,
                 "it has perf's Topdown metrics, but no counts. Run perf ",
                 "stat without --topdown and --metric-only.")
  }
  stop_reading(file, "it is not JSON, not from perf stat -x or Rprof(), and ",
               "no table whose header has the column `event`. Other tables ",
               "are read only from the .json of papi.save().")
}

or_damaged <- function(file, value) {
  refuse <- function(condition) {
    if (inherits(condition, "papi_error")) stop(condition)
    stop_reading(file, "it is damaged (",
                 shorten(sub("\n.*", "", conditionMessage(condition))),
                 "). Write it again.")
  }
  unless_troubled(value, refuse)
}

check_format_version <- function(version, file, newest = format_version) {
  if (!is_number(version) || version < 1 || version != round(version)) {
    stop_reading(file, "it has no valid format version. Save it again.")
  }
  if (version > newest) {
    stop_reading(file, "it has format version ", version, ", and this pbdPAPI ",
                 "reads up to version ", newest, ". Update pbdPAPI.")
  }
}

saved_result <- function(document, file, machine) {
  check_format_version(document[["version"]], file)
  or_damaged(file, {
    x <- decode_node(document[["object"]])
    x <- upgrade_result(x, document[["version"]])
    if (!is_result(x)) stop("it holds no result")
    if (machine) {
      attr(x, "saved_on") <- lapply(document[["saved_on"]], function(fact) {
        as.character(fact %||% NA)[[1L]]
      })
    }
    x
  })
}

rds_result <- function(file) {
  x <- read_rds(file)
  x <- upgrade_result(x, version_by_shape(x))
  if (!inherits(x, "papi_result") &&
        !(is.data.frame(x) && "event" %in% names(x))) {
    stop_reading(file, "it holds no result of this package, but an object of ",
                 "class ", quoted(shorten(class(x)[1L])), ". Use readRDS().")
  }
  x
}

# The JSON that PAPI's region API (PAPI_hl_region_begin) writes. PAPI 7 lists
# each call of a region, with its parent. PAPI 6 has only their sum, as an
# object under the region's name.

# A tidy table with a row for each thread, region and event.
papi_region_table <- function(document, file) {
  regions <- lapply(document[["threads"]], `[[`, "regions")
  if (all(lengths(regions) == 0L)) {
    stop_reading(file, "PAPI recorded no region in it.")
  }
  papi_region_tables(list(document))[-1L]
}

# The same for documents that define their events alike, all at once. The first
# column numbers the `document`.
papi_region_tables <- function(documents) {
  threads <- lapply(documents, `[[`, "threads")
  document <- rep(seq_along(threads), lengths(threads))
  ids <- unlist(lapply(threads, function(of_one) {
    names(of_one) %||% seq_along(of_one)
  }))
  threads <- unlist(threads, recursive = FALSE, use.names = FALSE)
  given <- lapply(threads, `[[`, "id")
  ids[lengths(given) > 0L] <- unlist(given)
  table <- region_calls(lapply(threads, `[[`, "regions"))
  table$document <- document[table$thread]
  table$thread <- as.numeric(ids)[table$thread]
  levels <- Filter(function(definition) {
    any(c("instant", "region-average") %in% definition[["type"]])
  }, documents[[1L]][["event_definitions"]])
  sum_region_calls(table, table$event %in% names(levels))
}

# A row for each event of each call. `thread` is a position in `of_threads`.
region_calls <- function(of_threads) {
  summed <- lengths(lapply(of_threads, names)) == 0L & lengths(of_threads) > 0L
  of_threads[summed] <- lapply(of_threads[summed], function(regions) {
    regions <- lapply(regions, function(one) c(name = names(one), one[[1L]]))
    names(regions) <- seq_along(regions)
    regions
  })
  thread <- rep(seq_along(of_threads), lengths(of_threads))
  regions <- unlist(of_threads, recursive = FALSE)
  # Other tools sort the keys as text.
  id <- as.numeric(names(regions))
  regions <- regions[order(thread, id)]
  id <- id[order(thread, id)]
  fields <- unlist(unname(regions), recursive = FALSE)
  call <- rep(seq_along(regions), lengths(regions))
  field <- function(name, absent) {
    given <- names(fields) == name
    replace(rep(list(absent), length(regions)), call[given], fields[given])
  }
  name <- field("name", NULL)
  if (!all(vapply(name, is_string, NA))) stop("a region has no name")
  name <- unlist(name)
  parent <- match_rows(
    list(thread, region_values(field("parent_region_id", -1))), list(thread, id)
  )
  # `cycles` is the time-stamp counter: a time, and not the event PAPI_TOT_CYC.
  is_event <- !names(fields) %in% c(
    "name", "parent_region_id", "region_count", "cycles", "real_time_nsec"
  )
  if (!any(is_event)) stop("its regions have no events")
  call_of <- call[is_event]
  new_table(
    event = names(fields)[is_event], count = region_values(fields[is_event]),
    thread = thread[call_of], region = name[call_of],
    calls = region_values(field("region_count", 1))[call_of],
    seconds = region_values(field("real_time_nsec", NA))[call_of] / 1e9,
    inner = is_within_itself(name, parent)[call_of]
  )
}

# Which calls lie, at any depth, within a call of the same name? Parents come
# first, and PAPI's own stack of regions is far shallower than the limit.
is_within_itself <- function(name, parent, deepest = 1000L) {
  if (any(parent >= seq_along(parent), na.rm = TRUE)) {
    stop("a region began before its parent")
  }
  inner <- logical(length(name))
  open <- which(!is.na(parent))
  above <- parent[open]
  for (depth in seq_len(deepest)) {
    inner[open] <- name[above] == name[open]
    going <- !inner[open] & !is.na(parent[above])
    open <- open[going]
    above <- parent[above[going]]
    if (length(open) == 0L) {
      return(inner)
    }
  }
  stop("its regions are nested more than ", deepest, " deep")
}

# After PAPI_hl_read() a value is an object, with the readings on the way.
region_values <- function(values) {
  read <- vapply(values, is.list, NA)
  values[read] <- lapply(values[read], function(value) {
    value[["region_value"]] %||% value[["total"]]
  })
  if (any(lengths(values) != 1L)) stop("a region lacks a count")
  values <- unlist(values, use.names = FALSE)
  numbers <- suppressWarnings(as.numeric(values))
  wrong <- which(!is.finite(numbers) & !is.na(values))
  if (length(wrong)) {
    stop("a region has ", describe_value(values[wrong[1L]]), " for a count")
  }
  numbers
}

# A call includes the calls within it. Readings of a level, such as a
# temperature, do not add up: the last is kept.
sum_region_calls <- function(table, level) {
  group <- group_rows(table[c("document", "thread", "region", "event")])
  total <- function(values) as.vector(rowsum(values, group))
  outer_total <- function(values) total(replace(values, table$inner, 0))
  first <- !duplicated(group)
  last <- length(group) + 1L -
    match(group[first], rev(replace(group, table$inner, NA)))
  count <- ifelse(level[first], table$count[last], outer_total(table$count))
  lost <- !level[first] & outer_total(as.numeric(table$count < 0)) > 0
  bind_columns(
    list(document = table$document[first], thread = table$thread[first],
         region = table$region[first], calls = total(table$calls),
         seconds = outer_total(table$seconds)),
    new_counts(table$event[first], replace(count, lost, NA), "papi",
               method = NA, share = NA,
               reason = ifelse(lost, gap_reasons[["lost"]], NA))
  )
}
