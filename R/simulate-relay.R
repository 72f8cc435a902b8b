# Replays here what the simulated code writes and signals, in the same order.

# Returns a function that passes on whatever is new.
new_relay <- function(files, frames) {
  done <- c(out = 0, error = 0, conditions = 0)
  size_of <- function(streams) {
    sizes <- file.size(unlist(files[streams]))
    replace(sizes, is.na(sizes), 0)
  }
  read_from <- function(stream, n) {
    connection <- file(files[[stream]], "rb")
    on.exit(close(connection))
    seek(connection, done[[stream]])
    readBin(connection, "raw", n)
  }
  copy_text <- function(stream, end, to) {
    while (done[[stream]] < end) {
      bytes <- read_from(stream, min(end - done[[stream]], 2^24))
      done[[stream]] <<- done[[stream]] + length(bytes)
      cat(rawToChar(bytes[bytes != 0]), file = to)
    }
  }
  copy_output <- function(ends) {
    copy_text("out", ends[[1L]], stdout())
    copy_text("error", ends[[2L]], stderr())
  }
  # A record is its length and its bytes, and may be half written.
  next_record <- function() {
    waiting <- size_of("conditions") - done[["conditions"]]
    if (waiting < 4) {
      return(NULL)
    }
    n <- 4 + readBin(read_from("conditions", 4L), "integer")
    if (waiting < n) {
      return(NULL)
    }
    bytes <- read_from("conditions", n)
    done[["conditions"]] <<- done[["conditions"]] + n
    unserialize_with(bytes[-(1:4)], frames)
  }
  function(before_writing = function() NULL) {
    ends <- size_of(names(done))
    if (any(ends > done)) before_writing()
    while (!is.null(record <- next_record())) {
      copy_output(record[[2L]])
      signal_again(without_own_call(record[[1L]]))
    }
    copy_output(ends)
  }
}

# A condition from the top level of the code would name the worker's eval().
without_own_call <- function(condition) {
  own <- quote(eval(parcel$code, parcel$env))
  if (identical(conditionCall(condition), own)) {
    condition["call"] <- list(NULL)
  }
  condition
}

signal_again <- function(condition) {
  if (inherits(condition, "message")) {
    message(condition)
  } else if (inherits(condition, "warning")) {
    warning(condition)
  } else {
    signalCondition(condition)
  }
}

# A line with the time so far, which `clear()` takes away again.
new_progress <- function(enabled = interactive()) {
  shown <- ""
  clear <- function() {
    if (nzchar(shown)) {
      cat("\r", strrep(" ", nchar(shown)), "\r", sep = "", file = stderr())
    }
    shown <<- ""
  }
  show <- function(seconds) {
    line <- sprintf("Simulating: %d s", as.integer(seconds))
    if (enabled && seconds >= 2 && line != shown) {
      cat("\r", line, sep = "", file = stderr())
      shown <<- line
    }
  }
  list(show = show, clear = clear)
}
