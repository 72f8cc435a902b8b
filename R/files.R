# Writing files so that a failure never leaves half of one.

# `write` is called with a temporary path beside `file`.
write_atomically <- function(file, write) {
  file <- path.expand(check_string(file, "file"))
  if (file.exists(file)) file <- normalizePath(file) # writes through links
  refuse <- function(condition) {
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
    failure <- tryCatch(write(file), warning = identity, error = identity)
    if (inherits(failure, "condition")) refuse(failure)
    return(invisible(file))
  }
  if (!is.null(problem)) refuse(simpleCondition(problem))
  temporary <- tempfile(".pbdPAPI", dirname(file))
  on.exit(unlink(temporary))
  failure <- tryCatch({
    write(temporary)
    if (file.exists(file)) Sys.chmod(temporary, file.mode(file), FALSE)
    file.rename(temporary, file)
    NULL
  }, warning = identity, error = identity)
  if (inherits(failure, "papi_error")) stop(failure)
  if (!is.null(failure)) refuse(failure)
  invisible(file)
}
