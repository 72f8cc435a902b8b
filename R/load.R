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

stop_reading <- function(file, ...) {
  stop_papi("file", "Cannot read ", quoted(file), ": ", ...)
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
    if (machine) {
      attr(x, "saved_on") <- lapply(document[["saved_on"]], function(fact) {
        as.character(fact %||% NA)[[1L]]
      })
    }
    x
  })
}

max_file_bytes <- 1e9

# A whole file as one UTF-8 string.
read_text <- function(file) {
  size <- file.size(file)
  problem <- if (is.na(size)) {
    "there is no such file. Check the path."
  } else if (file.access(file, 4L) != 0L) {
    "permission is denied."
  } else if (size == 0) {
    "it is empty."
  } else if (size > max_file_bytes) {
    "it is larger than 1 GB. Save the result in parts."
  }
  if (!is.null(problem)) stop_reading(file, problem)
  # file() takes some bare names, such as "stdin", for something else.
  bytes <- readBin(normalizePath(file), "raw", size)
  text <- tryCatch(decode_text(bytes), error = function(error) NA)
  if (is.na(text)) {
    stop_reading(file, "it is not text. From a spreadsheet, save it as CSV.")
  }
  text
}

decode_text <- function(bytes) {
  start <- as.integer(bytes[1:4])
  if (all(start[1:2] %in% 254:255) || xor(start[1L] == 0L, start[2L] == 0L)) {
    order <- if (start[1L] %in% c(0L, 254L)) "UTF-16BE" else "UTF-16LE"
    return(sub("^\ufeff", "", iconv(list(bytes), order, "UTF-8")))
  }
  if (identical(start[1:3], c(239L, 187L, 191L))) bytes <- bytes[-(1:3)]
  text <- rawToChar(bytes)
  if (validUTF8(text)) `Encoding<-`(text, "UTF-8") else
    iconv(text, "CP1252", "UTF-8")
}
