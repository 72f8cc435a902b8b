# What an R process is doing at this moment, as lines of text.

process_list_lines <- function() {
  pids <- r_processes()
  if (length(pids) == 0L) {
    return("You have no other R process on this machine.")
  }
  describe <- function(pid) {
    arguments <- proc_strings(pid, "cmdline")
    # Other arguments may be keys.
    running <- c(script_in(arguments),
                 if (any(grepl("workRSOCK|mirai::", arguments))) "a worker",
                 if ("-e" %in% arguments) "an expression", "a session")[1L]
    c(pid, proc_status(pid, "PPid"),
      sub(".*[(](.*)[)]", "\\1", proc_status(pid, "State")),
      format_bytes(1024 * as.double(sub(" .*", "", proc_status(pid, "VmRSS")))),
      shorten_middle(printable_utf8(running), 40L))
  }
  cells <- cbind(c("pid", "parent", "state", "memory", "running"),
                 vapply(pids, describe, character(5L)))
  table_lines(lapply(1:5, function(row) one_line(cells[row, ])),
              right = c(1:2, 4L))
}

dump_lines <- function(pid) {
  target <- open_target(pid, whole_stack = TRUE)
  watch_target(target, 0)
  waits <- vapply(target$met, wait_text, "")
  .Call(C_attach_census, census_reads / 10)
  recording <- target_recording(target)
  if (nrow(recording$samples) == 0L) stop_refused(pid, "gone")
  # With two looks or fewer, no string of the code is shown.
  causes <- stack_causes(recording$natives, max(0L, recording$natives$stack))
  samples <- cbind(recording$samples, looks = 1)
  shown <- shown_stacks(stack_tables(list(no_start, samples)), recording,
                        shown_natives(recording, causes), target$origin)
  variables <- recorded_variables(recording)
  processes <- recording$processes
  lines <- lapply(order(samples$process), function(at) {
    pid <- processes$pid[samples$process[at]]
    c("", paste0(
      if (pid == target$pid) "Process " else "Worker ", pid, " ",
      if (samples$waiting[at] > 0) waits[target$met == pid] else "is running",
      ", with ", format_bytes(samples$resident[at]), " in memory."
    ), stack_lines(table_rows(shown$frames,
                              shown$frames$stack == shown$stack[at]),
                   shown$calls),
    variable_lines(table_rows(variables, variables$pid == pid)))
  })
  commands <- table_rows(processes, processes$kind == "command")
  one_line(c(
    unlist(lines)[-1L],
    if (nrow(commands)) {
      c("", paste0("Command ", commands$pid, ": ", commands$name))
    },
    if (target$unread > 0L) {
      note_lines(note("workers_unread", workers = target$unread))
    }
  ))
}

# Innermost first. The middle of a deep stack is left out.
stack_lines <- function(frames, calls, most = 60L) {
  frames <- table_rows(frames, rev(seq_len(nrow(frames))))
  native <- frames$kind == "native"
  name <- ifelse(native, frames$name,
                 call_labels(first_known(frames$name, top_level)))
  place <- first_known(line_labels(frames, path_ends), basename(frames$object),
                       frames$package, "")
  text <- ifelse(is_users_frame(frames), calls$text[frames$call], "")
  lines <- table_lines(list(paste(" ", shorten(name, 34L)), shorten(place, 24L),
                            shorten(first_known(text, ""), 60L)))
  if (length(lines) > most) {
    lines <- c(utils::head(lines, most - 20L),
               paste("  ...", length(lines) - most, "more frames"),
               utils::tail(lines, 20L))
  }
  lines
}

variable_lines <- function(variables, most = 8L) {
  least <- ifelse(variables$is_packages, 1e7, 5e5)
  rows <- table_rows(variables,
                     utils::head(which(variables$bytes >= least), most))
  if (nrow(rows)) {
    c("", table_lines(right = c(1L, 4L), list(
      c("size", paste0("  ", ifelse(rows$is_whole, "", "over "),
                       format_bytes(rows$bytes))),
      c("variable", shorten(rows$name, 24L)), c("type", rows$type),
      c("length", ifelse(is.na(rows$length), "", format_count(rows$length))),
      c("in", shorten(first_known(rows$within, "the workspace"), 24L))
    )))
  }
}

# The numbers of system calls on x86-64 and on arm64.
waiting_calls <- list(
  "reads" = list(c(0, 17, 19, 45, 47), c(63, 65, 67, 207, 212)),
  "writes to" = list(c(1, 18, 20, 44, 46, 74), c(64, 66, 68, 82, 206, 211)),
  "waits for a connection on" = list(c(42, 43, 288), c(202, 203, 242)),
  "waits for a lock on" = list(c(72, 73), c(25, 32)),
  "waits for a child process" = list(c(61, 247), c(95, 260)),
  "waits for a lock or a thread" = list(202, 98),
  "waits for a timer" = list(c(35, 230), c(101, 115)),
  "waits for a file to open" = list(c(2, 257), 56),
  "waits for input or a timer" = list(c(7, 23, 232, 270, 271, 281),
                                      c(22, 72, 73))
)

wait_text <- function(pid) {
  if (grepl("^[Tt]", proc_status(pid, "State"))) {
    return("is stopped")
  }
  words <- strsplit(c(read_lines(proc_path(pid, "syscall")), "")[1L], " ")[[1L]]
  numbers <- suppressWarnings(as.double(words[1:2]))
  kind <- Position(function(call) {
    numbers[1L] %in% call[[1L + (R.version$arch != "x86_64")]]
  }, waiting_calls)
  if (is.na(kind)) {
    return("waits")
  }
  file <- if (kind <= 4L) {
    sub("^(pipe|socket):.*", "a \\1",
        Sys.readlink(proc_path(pid, file.path("fd", numbers[2L]))))
  }
  paste(c(names(waiting_calls)[kind], shorten(file)), collapse = " ")
}
