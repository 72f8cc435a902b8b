# A screen that shows what a job has done lately, and is drawn again and again.

live_seconds <- 10

screen_lines <- function(x, title, rows = 24L) {
  processes <- summary(x, "process")
  shown <- table_rows(processes, utils::head(seq_len(nrow(processes)), 6L))
  table <- if (nrow(processes) > 1L) {
    c("", table_lines(right = c(1L, 3:5), list(
      c("pid", shown$pid),
      c("role", ifelse(shown$role == "command", shown$name, shown$role)),
      c("busy", format_seconds(shown$busy)),
      c("idle", format_seconds(shown$idle)),
      c("peak", format_bytes(shown$peak_memory))
    )), if (nrow(processes) > 6L) paste("... and", nrow(processes) - 6L,
                                        "more"))
  }
  resident <- utils::tail(x$memory$resident, 1L)
  head <- c(paste0(title, if (length(resident)) {
    paste0(", ", format_bytes(resident), " in memory")
  }), wrap_lines(headline_lines(x)))
  calls <- if (nrow(x$costs)) notable_calls(x, 8L)
  calls <- if (NROW(calls)) c("", call_table_lines(x, calls))
  one_line(c(head, utils::head(calls, rows - 1L - length(head) - length(table)),
             table))
}

# Where no terminal shows it, one screen follows the other.
draw_screen <- function(lines, stream) {
  text <- paste0(lines, "\n", collapse = "")
  # The terminal is cleared, and cuts lines that do not fit.
  around <- if (isatty(stream)) c("\033[H\033[2J\033[?7l", "\033[?7h") else
    c("", "\n")
  cat(around[1L], text, around[2L], sep = "", file = stream)
  flush(stream)
}

# Making a screen takes no more than a tenth of the time.
pause_after <- function(start) max(1, 10 * (as.double(Sys.time()) - start))

show_top <- function(pid, seconds) {
  target <- open_target(pid)
  undo_on_exit(quote(.Call(C_attach_keys, FALSE)))
  has_quit <- FALSE
  goes_on <- function() !(has_quit <<- .Call(C_attach_keys, TRUE))
  end <- as.double(Sys.time()) + seconds
  pause <- 0.5
  repeat {
    is_there <- watch_target(target, min(pause, end - as.double(Sys.time())),
                             goes_on)
    start <- as.double(Sys.time())
    x <- explain_target(target, since = start - target$began - live_seconds)
    draw_screen(screen_lines(x, paste0(
      "Process ", pid, if (is_there) " (q quits)" else " has ended"
    )), stdout())
    if (!is_there || has_quit || start >= end) break
    pause <- pause_after(start)
  }
}

# Follows the recording of a script, until that has been sealed or emptied.
show_live <- function(path) {
  pause <- 1
  repeat {
    Sys.sleep(pause)
    start <- as.double(Sys.time())
    recording <- script_recording(path)
    if (NROW(recording$samples) == 0L) next
    now <- recording$elapsed / 1e9
    x <- explain_recording(recording_between(recording, now - live_seconds),
                           recorded_session(recording))
    lines <- screen_lines(x, paste(basename(recording$facts$script), "after",
                                   format_seconds(now)))
    if (!isTRUE(file.access(recording$path, 1L) != 0L) ||
          !isTRUE(file.size(path) > 0)) {
      return()
    }
    draw_screen(lines, stderr())
    pause <- pause_after(start)
  }
}
