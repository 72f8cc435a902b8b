# What `perf stat` writes with -x and -j, as a table of its fields as text:
# `time`, `cpu`, `thread`, `value`, `unit`, `event`, `cgroup`, `variance`,
# `runtime` and `percent`. A field that is absent is "".

# perf writes decimal commas into its JSON, and in some layouts leaves out a
# comma or a brace, so no JSON parser reads all of it.
perf_json_fields <- function(text, file) {
  records <- strsplit(chartr("}", "{", text), "{", fixed = TRUE)[[1L]]
  records <- grep("\"counter-value\"", records, fixed = TRUE, value = TRUE)
  field <- function(key) {
    found <- captures(records, paste0(
      "\"(?:", key, ")\"\\s*:\\s*(?:\"(?<text>[^\"]*)\"|",
      "(?<number>[0-9]+(?:[.,][0-9]+)?(?:[eE][-+]?[0-9]+)?))"
    ))
    paste0(found$text, found$number)
  }
  fields <- as_table(lapply(c(
    time = "interval|timestamp", cpu = "cpu|core|cache|cluster|die|socket|node",
    thread = "thread", value = "counter-value", unit = "unit", event = "event",
    cgroup = "cgroup", variance = "variance", runtime = "event-runtime",
    percent = "pcnt-running"
  ), field))
  ending <- substring(text, nchar(text) - 1000L, nchar(text))
  if (!grepl("[]}][^{\"]*$", ending) ||
        any(nzchar(fields$event) & !nzchar(fields$percent))) {
    stop_reading(file, "a record of perf stat is not whole. Was it cut short?")
  }
  for (name in c("value", "variance", "percent")) {
    fields[[name]] <- chartr(",", ".", fields[[name]])
  }
  fields$variance <- sub("(.)$", "\\1%", fields$variance)
  fields$cpu <- sub("^([0-9]+)$", "CPU\\1", fields$cpu)
  structure(table_rows(fields, nzchar(fields$event)), sep = ",")
}

# The named groups of a Perl pattern, and whether each text `matched`.
captures <- function(texts, pattern) {
  found <- suppressWarnings(regexpr(pattern, texts, perl = TRUE))
  start <- attr(found, "capture.start")
  end <- start + attr(found, "capture.length") - 1L
  groups <- lapply(seq_len(ncol(start)), function(at) {
    substring(texts, start[, at], end[, at])
  })
  names(groups) <- attr(found, "capture.names")
  c(groups, list(matched = found > 0L))
}

# A count and the start of an event, with or without a unit between them.
perf_row_start <- function(unit) {
  paste0("[0-9>]\"?(?<sep>[^[:alnum:]\"]{1,8}?) *\"?",
         if (unit) "[A-Za-z]{0,12}\"? *\\k<sep> *\"?", "[A-Za-z]")
}

# Newest first: older versions wrote no running times, and the oldest no unit.
perf_layouts <- list(c(unit = TRUE, running = TRUE),
                     c(unit = TRUE, running = FALSE),
                     c(unit = FALSE, running = FALSE))

# The fields of -x, or NULL if no line has them. The attribute `ignored` numbers
# the lines that are neither perf's nor blank.
perf_csv_fields <- function(lines, file) {
  lines <- unwrap_cells(chartr("\u00a0", " ", lines))
  lines[grepl("^[ \"]*#", lines, perl = TRUE)] <- ""
  # No row is this long, unless a spreadsheet has padded it with empty cells.
  lines <- substr(lines, 1L, 2000L)
  for (layout in perf_layouts) {
    fields <- fields_in_layout(lines, layout, file)
    if (!is.null(fields)) break
  }
  fields
}

fields_in_layout <- function(lines, layout, file) {
  starts <- captures(lines, perf_row_start(layout[["unit"]]))
  seps <- utils::head(unique(starts$sep[starts$matched]), 4L)
  readings <- c(lapply(seps, perf_rows, lines, layout, split_decimals = FALSE),
                if ("," %in% seps) list(perf_rows(",", lines, layout, TRUE)))
  matches <- vapply(readings, function(rows) sum(rows$matched), 0L)
  if (all(matches == 0L)) {
    return(NULL)
  }
  rows <- readings[[which.max(matches)]]
  sep <- c(seps, ",")[which.max(matches)]
  # Many a table has a number and a word in each row.
  if (!layout[["running"]] && !has_known_event(rows$event[rows$matched])) {
    return(NULL)
  }
  other <- !rows$matched & !rows$metric
  broken <- which(other & starts$sep == sep)
  if (length(broken)) {
    stop_reading(file, "line ", broken[1L], " is no whole row of perf stat. ",
                 "Was it cut short or edited?")
  }
  fields <- rows[!names(rows) %in% c("matched", "metric", "cpus")]
  structure(table_rows(fields, rows$matched), sep = sep,
            ignored = which(other & grepl("[[:alnum:]]", lines)))
}

has_known_event <- function(spellings) {
  events <- perf_events(utils::head(unique(spellings), 100L))$event
  any(is_preset(events) | startsWith(events, "perf::"))
}

# perf quotes nothing, so an event, a thread's name and, with `split_decimals`,
# a number may have the separator within. Only the whole row tells.
perf_rows <- function(sep, lines, layout, split_decimals) {
  cells <- gsub(paste0("\"[^\"]*\"(*SKIP)(*FAIL)|\\Q", sep, "\\E"), "\u001f",
                trim_cells(lines), perl = TRUE)
  cells <- gsub(" *+\u001f *| +(*SKIP)(*FAIL)", "\u001f",
                trim_cells(gsub("\"", "", cells, fixed = TRUE)), perl = TRUE)
  # In these patterns ";" stands for the separator.
  number <- "[0-9][0-9.,' \u202f\u2019]*+(?:[eE][-+]?[0-9]+)?"
  decimal <- if (split_decimals) "[0-9]+;[0-9]{1,2}" else number
  time <- if (split_decimals || !layout[["running"]]) "[0-9]+[.,][0-9]+" else
    number
  before <- paste0(
    "^;*(?:(?<time>summary|", time, ");)??",
    "(?:(?<cpu>CPU[0-9]+);|(?<cpus>[SN][0-9]+(?:-[A-Z]+[0-9]+)*)(?:;[0-9]+)?;|",
    "(?<thread>.{1,40}?-[0-9]+);)?"
  )
  word <- "[^;]*[^;0-9.,%Ee+ ][^;]*"
  variance <- paste0(decimal, " ?%", if (!split_decimals) "|0[.,]?[0-9]*")
  running <- paste0(
    ";(?<runtime>", number, ");(?<percent>", decimal, ")",
    "(?:;(?:", decimal, ") ?%)?",
    "(?:;(?:-?", number, "|-?nan|inf)?;", word, ".*|;*)$"
  )
  pattern <- paste0(
    before, "(?<value><not[ ;](?:counted|supported)>|",
    if (split_decimals) "[0-9]+(?:;[0-9]{6}|;[0-9]{1,2})?" else number, ");",
    if (layout[["unit"]]) "(?<unit>(?:[A-Za-z%][^;]*)?);" else "(?<unit>)",
    "(?<event>(?:[^;/]+/[^/]*/[^;]*|", word, ")",
    if (sep == ":") paste0("(?:;", word, ")?"),
    ")(?:;(?<cgroup>", word, "|))??",
    "(?:;(?<variance>", variance, "))??",
    if (layout[["running"]]) running else "(?<runtime>)(?<percent>);*$"
  )
  rows <- captures(cells, chartr(";", "\u001f", pattern))
  rows[names(rows) != "matched"] <- lapply(
    rows[names(rows) != "matched"], gsub, pattern = "\u001f", replacement = sep,
    fixed = TRUE
  )
  rows$cpu <- paste0(rows$cpu, rows$cpus)
  if (split_decimals) {
    # A spreadsheet drops the first digit of a cell such as 05.
    for (name in c("value", "variance", "percent")) {
      padded <- sub(",([0-9]%?)$", ",0\\1", rows[[name]])
      rows[[name]] <- chartr(",", ".", padded)
    }
  }
  # A further metric of the event above has a row without a count. So has each
  # of the Topdown group, which may begin with running times.
  metric <- paste0(before, "(?:;;;|(?:;(?:", variance, "))?;", number, ";",
                   decimal, ";;)")
  rows$metric <- grepl(chartr(";", "\u001f", metric), cells, perl = TRUE)
  rows
}

# From the fields of `perf stat` to tidy counts.

perf_reasons <- c(
  unsupported = "perf could not count it on that machine",
  idle = "the program did not run in that time",
  user_only = "it happens in the kernel, where perf was not to count"
)

perf_counts <- function(fields, file, dec) {
  if (nrow(fields) == 0L) stop_reading(file, "perf stat wrote no event in it.")
  ignored <- attr(fields, "ignored")
  numbers <- perf_numbers(fields, attr(fields, "sep"), file, dec)
  if (any(numbers$percent > 100.01, na.rm = TRUE)) {
    stop_reading(file, "an event ran for over 100% of the time. Were columns ",
                 "moved, or decimal marks lost?")
  }
  # The summary after intervals is their sum.
  timed <- grepl("^[0-9]", fields$time)
  kept <- timed | !any(timed)
  fields <- table_rows(fields, kept)
  numbers <- table_rows(numbers, kept)
  named <- perf_events(fields$event)
  odd <- is_time(named$event) & !fields$unit %in% c("msec", "ns", "")
  if (any(odd)) {
    stop_reading(file, fields$event[odd][1L], " has the unit ",
                 quoted(fields$unit[odd][1L]), ", where perf writes msec.")
  }
  keys <- perf_keys(fields, named)
  counts <- perf_count_columns(fields, numbers, named, keys)
  extras <- list(
    unit = if (any(nzchar(fields$unit) & !is_time(named$event))) {
      replace(fields$unit, fields$unit == "msec", "ns")
    },
    error = if (!all(is.na(numbers$variance))) numbers$variance
  )
  table <- bind_columns(keys, counts, extras[lengths(extras) > 0L])
  whole_cpus <- "cpu" %in% names(keys) || "perf::CPU-CLOCK" %in% named$event
  group <- group_rows(table[c(names(keys), "event")])
  joined <- unique(named$event[duplicated(group)])
  table <- join_core_types(table, group, numbers$runtime, whole_cpus)
  # Times and waits include the kernel's here too.
  kernel <- unique(named$event[named$kernel & !is.na(counts$count)])
  kernel <- kernel[is_preset(kernel) |
                     (!needs_hardware(kernel) & !is_time(kernel) &
                        event_trait(kernel, "sampled"))]
  scaled <- unique(table$event[table$method %in% "scaled"])
  new_result(table, "papi_perf_stat", c(
    if (length(ignored)) note("lines_ignored", lines = ignored),
    if (length(kernel)) note("with_kernel", events = kernel),
    if (length(joined)) note("hybrid_joined", events = joined),
    if (!is.null(extras$error)) note("mean_of_runs"),
    if (length(scaled)) note("scaled", events = scaled)
  ))
}

perf_numbers <- function(fields, sep, file, dec) {
  cells <- lapply(fields[c("value", "variance", "runtime", "percent")],
                  function(text) replace(text, startsWith(text, "<"), ""))
  dec <- dec %||% decimal_mark(cells, sep, file)
  as_table(Map(function(text, name) {
    wrong <- text[nzchar(text) & !reads_as_number(text, dec)]
    if (length(wrong)) {
      stop_reading(file, quoted(shorten(wrong[1L])), " is not a number.")
    }
    csv_numbers(replace(text, !nzchar(text), NA),
                if (name == "value") "count" else name, dec, file)
  }, cells, names(cells)))
}

# PMUs that are a CPU's cores, or one type of them.
core_pmus <- "cpu|cpu_core|cpu_atom|cpu_lowpower|armv[0-9]\\w*|apple_\\w+"

# The canonical `event` of each of perf's names, its type of `core`, and whether
# it was counted in `user` mode and in the `kernel`.
perf_events <- function(spellings) {
  distinct <- unique(spellings)
  on_core <- captures(distinct, paste0(
    "^(?<core>", core_pmus, ")/(?<name>[\\w.:-]+)/:?(?<flags>\\w*)$"
  ))
  name <- ifelse(on_core$matched, on_core$name, distinct)
  parts <- captures(name, "^(?<name>.*?)(?::(?<flags>[ukhIGHpPSDWebRX]+))?$")
  flags <- paste0(parts$flags, on_core$flags)
  anywhere <- !grepl("[ukh]", flags)
  user <- anywhere | grepl("u", flags, fixed = TRUE)
  kernel <- anywhere | grepl("k", flags, fixed = TRUE)
  # Raw codes, other PMUs and perf's own clocks have no other name.
  known <- user & !grepl("[IG]", flags) & is_plausible_name(parts$name) &
    !grepl("[/: ]|_time$", parts$name)
  event <- distinct
  event[known] <- vapply(parts$name[known], canonical_name, "")
  twins <- known & kernel & event %in% event[known & !kernel]
  # A name as it is usually typed means the same in every file.
  user_twins <- known & !kernel & event %in% event[twins]
  event[user_twins] <- paste0(event[user_twins], ":u:k=0")
  table_rows(new_table(event = event, core = on_core$core, user = user,
                       kernel = kernel), match(spellings, distinct))
}

# Only the keys that the file has. `rep` tells apart the rows of appended runs,
# and those of an event that was counted twice.
perf_keys <- function(fields, named) {
  time <- suppressWarnings(as.numeric(chartr(",", ".", fields$time)))
  keys <- list(
    step = match(time, sort(unique(time))), time = time, cpu = fields$cpu,
    thread = suppressWarnings(as.integer(sub(".*-", "", fields$thread))),
    command = sub("-[0-9]+$", "", fields$thread), cgroup = fields$cgroup
  )
  keys <- keys[vapply(keys, function(key) any(!is.na(key) & nzchar(key)), NA)]
  group <- group_rows(c(keys, named[c("event", "core")]))
  again <- integer(length(group))
  again[order(group)] <- sequence(tabulate(group))
  if (!is.null(keys$step)) {
    run <- cumsum(c(TRUE, diff(time) < 0))
    keys$step <- stats::ave(time, run, FUN = function(x) match(x, unique(x)))
    keys$step <- as.integer(keys$step)
    again <- (run - 1L) * max(again) + again
    again <- match(again, sort(unique(again)))
  }
  c(if (any(again > 1L)) list(rep = again), keys)
}

perf_count_columns <- function(fields, numbers, named, keys) {
  count <- numbers$value
  # A clock without a unit is in milliseconds in old versions, and in
  # nanoseconds in some new ones. There it is close to its running time.
  timed <- fields$unit == "msec" |
    (fields$unit == "" & is_time(named$event) &
       !(count > numbers$runtime / 1000) %in% TRUE)
  count[timed] <- round(count[timed] * 1e6)
  share <- pmin(numbers$percent / 100, 1)
  # Without running times, perf has scaled hardware events and does not say so.
  share[is.na(share) & !needs_hardware(named$event)] <- 1
  reason <- rep(NA_character_, length(count))
  reason[is.na(count)] <- gap_reasons[["unscheduled"]]
  # perf gives 100% for a counter that was enabled for no time at all.
  idle <- is.na(count) & numbers$percent %in% 100 &
    any(c("step", "thread") %in% names(keys))
  reason[idle & named$event %in% named$event[!is.na(count)]] <-
    perf_reasons[["idle"]]
  reason[grepl("supported", fields$value, fixed = TRUE)] <-
    perf_reasons[["unsupported"]]
  reason[count %in% 0 & !named$kernel &
           !event_trait(named$event, "sampled") &
           !needs_hardware(named$event)] <- perf_reasons[["user_only"]]
  gap <- !is.na(reason)
  new_counts(named$event, replace(count, gap, NA), "perf",
             replace(ifelse(share < 1, "scaled", "counted"), gap, NA),
             replace(share, gap, NA), reason)
}

# On a hybrid CPU perf scales the count of each type of core up to the whole
# time that a program ran, so their sum would count it twice. They are weighted
# by their time instead. Counts of whole CPUs do add up.
join_core_types <- function(table, group, runtime, whole_cpus) {
  if (!anyDuplicated(group)) {
    return(table)
  }
  counted <- !is.na(table$count)
  total <- function(x) as.vector(rowsum(replace(x, !counted, 0), group))
  best <- order(group, !counted, table$share)
  joined <- table_rows(table, best[!duplicated(group[best])])
  share <- total(table$share)
  moved <- !whole_cpus & share <= 1.01 & !is.na(joined$count)
  joined$count <- ifelse(moved,
                         round(total(table$count * runtime) / total(runtime)),
                         total(table$count))
  joined$share[moved] <- pmin(share[moved], 1)
  lacking <- which(!counted & !moved[group] &
                     !table$reason %in% perf_reasons[["idle"]])
  joined$reason[group[lacking]] <- table$reason[lacking]
  joined[!is.na(joined$reason), c("count", "method", "share")] <- NA
  alone <- tabulate(group) == 1L
  joined$count[alone] <- table$count[match(which(alone), group)]
  joined
}

# While a program does not run, it adds nothing to a sum.
without_idle <- function(table) {
  idle <- which(table[["reason"]] == perf_reasons[["idle"]])
  if (length(idle)) table_rows(table, -idle) else table
}

#' @export
print.papi_perf_stat <- function(x, ...) {
  local_lenience()
  print(plain_table(x), ...)
  writeLines(note_lines(result_notes(x)))
  invisible(x)
}

#' @export
as.data.frame.papi_perf_stat <- function(x, row.names = NULL, optional = FALSE,
                                         ...) {
  plain_table(x)
}
