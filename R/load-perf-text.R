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

# A count, its unit and the start of an event, with one separator twice.
perf_row_start <- paste0(
  "[0-9>]\"?(?<sep>[^[:alnum:]\"]{1,8}?) *\"?[A-Za-z]{0,12}\"? *\\k<sep> *\"?",
  "[A-Za-z]"
)

# The fields of -x, or NULL if no line has them. The attribute `ignored` numbers
# the lines that are neither perf's nor blank.
perf_csv_fields <- function(lines, file) {
  lines <- unwrap_cells(chartr("\u00a0", " ", lines))
  lines[grepl("^[ \"]*#", lines, perl = TRUE)] <- ""
  # No row is this long, unless a spreadsheet has padded it with empty cells.
  lines <- substr(lines, 1L, 2000L)
  starts <- captures(lines, perf_row_start)
  seps <- utils::head(unique(starts$sep[starts$matched]), 4L)
  layouts <- c(lapply(seps, perf_rows, lines = lines, split_decimals = FALSE),
               if ("," %in% seps) list(perf_rows(",", lines, TRUE)))
  matches <- vapply(layouts, function(rows) sum(rows$matched), 0L)
  if (all(matches == 0L)) {
    return(NULL)
  }
  rows <- layouts[[which.max(matches)]]
  sep <- c(seps, ",")[which.max(matches)]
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

# perf quotes nothing, so an event, a thread's name and, with `split_decimals`,
# a number may have the separator within. Only the whole row tells.
perf_rows <- function(sep, lines, split_decimals) {
  cells <- gsub(paste0("\"[^\"]*\"(*SKIP)(*FAIL)|\\Q", sep, "\\E"), "\u001f",
                trim_cells(lines), perl = TRUE)
  cells <- gsub(" *+\u001f *| +(*SKIP)(*FAIL)", "\u001f",
                trim_cells(gsub("\"", "", cells, fixed = TRUE)), perl = TRUE)
  # In these patterns ";" stands for the separator.
  number <- "[0-9][0-9.,' \u202f\u2019]*+(?:[eE][-+]?[0-9]+)?"
  decimal <- if (split_decimals) "[0-9]+;[0-9]{1,2}" else number
  time <- if (split_decimals) "[0-9]+[.][0-9]+" else number
  before <- paste0(
    "^;*(?:(?<time>summary|", time, ");)??",
    "(?:(?<cpu>CPU[0-9]+);|(?<cpus>[SN][0-9]+(?:-[A-Z]+[0-9]+)*)(?:;[0-9]+)?;|",
    "(?<thread>.{1,40}?-[0-9]+);)?"
  )
  word <- "[^;]*[^;0-9.,%Ee+ ][^;]*"
  pattern <- paste0(
    before, "(?<value><not[ ;](?:counted|supported)>|",
    if (split_decimals) "[0-9]+(?:;[0-9]{1,2})?" else number, ");",
    "(?<unit>(?:[A-Za-z%][^;]*)?);",
    "(?<event>(?:[^;/]+/[^/]*/[^;]*|", word, ")",
    if (sep == ":") paste0("(?:;", word, ")?"),
    ");(?:(?<cgroup>", word, "|);)??",
    "(?:(?<variance>", decimal, " ?%", if (!split_decimals) "|0[.,]?[0-9]*",
    ");)??",
    "(?<runtime>", number, ");(?<percent>", decimal, ")",
    "(?:;(?:", decimal, ") ?%)?",
    "(?:;(?:-?", number, "|-?nan|inf)?;", word, ".*|;*)$"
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
  # A further metric of the event above has a row without a count.
  rows$metric <- grepl(chartr(";", "\u001f", paste0(before, ";;;")), cells,
                       perl = TRUE)
  rows
}
