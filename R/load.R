#' @rdname papi.save
#' @export
papi.load <- function(file, dec = NULL, machine = FALSE) {
  if (missing(file)) stop_papi("argument", "Give papi.load() a file name.")
  file <- path.expand(check_string(file, "file"))
  if (!is.null(dec)) dec <- check_choice(dec, "dec", c(".", ","))
  machine <- check_flag(machine, "machine")
  if (dir.exists(file)) {
    return(load_directory(file, dec))
  }
  load_file(file, dec, machine)
}

# Reads one file of any kind that papi.load() knows.
load_file <- function(file, dec = NULL, machine = FALSE) {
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
  tryCatch(value, error = refuse, warning = refuse)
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
    if (!is_result(x)) stop("it holds no result")
    x <- upgrade_result(x, document[["version"]])
    if (machine) {
      attr(x, "saved_on") <- lapply(document[["saved_on"]], function(fact) {
        as.character(fact %||% NA)[[1L]]
      })
    }
    x
  })
}
