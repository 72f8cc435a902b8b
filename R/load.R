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
  if (!grepl("^\\s*(\\{|\\[\\s*[]{[0-9])", text, perl = TRUE,
             useBytes = TRUE)) {
    return(parse_csv(text, file, dec))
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
