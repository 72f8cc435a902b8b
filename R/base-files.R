# Whole files of text. A failure to write never leaves half of one.

# `write` is called with a temporary path beside `file`.
write_atomically <- function(file, write) {
  file <- path.expand(check_string(file, "file"))
  if (file.exists(file)) file <- normalizePath(file) # writes through links
  refuse <- function(condition) {
    if (inherits(condition, "papi_error")) stop(condition)
    stop_papi("file", "Cannot write ", quoted(file), ": ",
              sub("[.]?$", ".", conditionMessage(condition)))
  }
  problem <- if (dir.exists(file)) {
    "it is a folder; name a file in it"
  } else if (!dir.exists(dirname(file))) {
    "its folder does not exist; create it first"
  } else if (file.access(dirname(file), 2L) != 0L ||
               (file.exists(file) && file.access(file, 2L) != 0L)) {
    "permission is denied; choose another place"
  }
  # A device such as /dev/stdout must be written to, not replaced.
  if (grepl("^/(dev|proc)/", file) && !startsWith(file, "/dev/shm/")) {
    unless_troubled(write(file), refuse)
    return(invisible(file))
  }
  if (!is.null(problem)) refuse(simpleCondition(problem))
  temporary <- tempfile(".pbdPAPI", dirname(file))
  on.exit(unlink(temporary))
  unless_troubled({
    write(temporary)
    if (file.exists(file)) Sys.chmod(temporary, file.mode(file), FALSE)
    file.rename(temporary, file)
  }, refuse)
  invisible(file)
}

# Found out before the script runs, which may take hours.
check_writable <- function(file) {
  place <- if (file.exists(file)) file else dirname(file)
  if (dir.exists(file) || !dir.exists(dirname(file)) ||
        file.access(place, 2L) != 0L) {
    stop_papi("file", "Cannot write ", quoted(file), ". Name a file in a ",
              "folder that exists and that you may write to.")
  }
  file
}

stop_reading <- function(file, ...) {
  stop_papi("file", "Cannot read ", quoted(file), ": ", ...)
}

max_file_bytes <- 1e9

check_readable <- function(file) {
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
  file
}

# A whole file as one UTF-8 string.
read_text <- function(file) {
  # file() takes some bare names, such as "stdin", for something else.
  bytes <- readBin(normalizePath(check_readable(file)), "raw", file.size(file))
  text <- decode_text(bytes)
  if (is.na(text)) {
    stop_reading(file, "it is not text. From a spreadsheet, save it as CSV.")
  }
  text
}

text_lines <- function(text) {
  text <- gsub("\r\n?", "\n", text, perl = TRUE, useBytes = TRUE)
  lines <- strsplit(text, "\n", fixed = TRUE, useBytes = TRUE)[[1L]]
  Encoding(lines) <- "UTF-8"
  lines
}

write_text <- function(lines, file) {
  force(lines)
  write_atomically(file, function(path) {
    connection <- file(path, "wb")
    on.exit(close(connection))
    writeLines(lines, connection, useBytes = TRUE)
  })
}

# The content of a file as one string without a byte-order mark, or NA if it is
# not text. UTF-8, which this package writes, needs no other package. ICU
# recognises the other forms of Unicode; spreadsheets write Windows-1252.
decode_text <- function(bytes) {
  has_nul <- length(grepRaw(as.raw(0L), bytes, fixed = TRUE)) > 0L
  if (has_nul || !validUTF8(text <- rawToChar(bytes))) {
    need_package("stringi", "Reading a file that is not in UTF-8")
    guesses <- stringi::stri_enc_detect(bytes)[[1L]]
    sure <- startsWith(guesses$Encoding, "UTF-") & guesses$Confidence > 0.5
    from <- c(guesses$Encoding[which(sure)], "windows-1252")[1L]
    text <- tryCatch(stringi::stri_encode(bytes, from, "UTF-8"),
                     error = function(error) NA_character_)
  }
  Encoding(text) <- "UTF-8"
  if (isTRUE(startsWith(text, "\ufeff"))) sub("\ufeff", "", text) else text
}
