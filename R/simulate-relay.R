# Replays here what the simulated code writes and signals, in the same order.

# Returns a function that passes on whatever is new, and answers requests.
new_relay <- function(files, ledger) {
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
    unserialize(bytes[-(1:4)])
  }
  function(before_writing = function() NULL) {
    ends <- size_of(names(done))
    if (any(ends > done)) before_writing()
    while (!is.null(record <- next_record())) {
      copy_output(record$written)
      if (is.null(record$request)) {
        condition <- unserialize_with(record$condition, ledger$envs)$value
        signal_again(without_own_call(condition))
      } else {
        answer_request(record$request, ledger)
      }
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

progress_style <- function() {
  if (!check_flag(getOption("pbdPAPI.progress", TRUE),
                  "options(pbdPAPI.progress)")) {
    "none"
  } else if (interactive() || isatty(stderr())) {
    "terminal"
  } else {
    "log"
  }
}

# Tells how long a simulation has run. A terminal has one line for that, which
# `clear()` takes away again. A log gets a line now and then.
new_progress <- function(style = progress_style()) {
  force(style)
  shown <- ""
  next_logged <- 10
  clear <- function() {
    if (nzchar(shown)) {
      cat("\r", strrep(" ", nchar(shown)), "\r", sep = "", file = stderr())
    }
    shown <<- ""
  }
  show <- function(seconds, starting = FALSE) {
    line <- sprintf("%s: %d s", if (starting) "Starting the simulator" else
      "Simulating", as.integer(seconds))
    if (style == "terminal" && seconds >= 2 && line != shown) {
      if (nchar(line) < nchar(shown)) clear()
      cat("\r", line, sep = "", file = stderr())
      shown <<- line
    } else if (style == "log" && !starting && seconds >= next_logged) {
      cat(line, "\n", sep = "", file = stderr())
      next_logged <<- seconds + min(seconds, 300)
    }
  }
  list(show = show, clear = clear)
}
