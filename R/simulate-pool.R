# The caller's side of the workers: starting, reusing and ending them.

# Workers differ in their models and caches. The latest used comes first.
worker_pool <- new.env()
max_workers <- 3L

own_workers <- function() {
  worker_pool[[as.character(Sys.getpid())]]
}

set_own_workers <- function(workers) {
  worker_pool[[as.character(Sys.getpid())]] <- workers
}

end_worker <- function(worker) {
  set_own_workers(Filter(function(one) !identical(one, worker), own_workers()))
  worker$process$kill()
  unlink(worker$directory, recursive = TRUE)
}

end_workers <- function() {
  for (worker in own_workers()) end_worker(worker)
}

# Unless processx finds this variable as it loads, it takes the signal with
# which mclapply() learns that a child has ended, and R stalls on its way out.
load_processx <- function() {
  if (is.na(Sys.getenv("PROCESSX_NOTIFY_OLD_SIGCHLD", NA))) {
    undo_on_exit(quote(Sys.unsetenv("PROCESSX_NOTIFY_OLD_SIGCHLD")))
    Sys.setenv(PROCESSX_NOTIFY_OLD_SIGCHLD = "true")
  }
  local_lenience()
  loadNamespace("processx")
}

start_worker <- function(machine, packages) {
  directory <- tempfile("simulation-", tempdir(check = TRUE))
  launch <- simulation_command(directory, machine$models, machine$cache)
  variables <- c(launch$env, TMPDIR = directory, R_TESTS = "")
  serve <- paste0(
    "loadNamespace('pbdPAPI', lib.loc = commandArgs(TRUE)[1])",
    "$serve_simulations(commandArgs(TRUE)[2])"
  )
  process <- keeping_seed(processx::process$new(
    launch$command,
    c(
      launch$args, "--vanilla", "--no-echo", "-e", serve,
      "--args", packages$libraries[["pbdPAPI"]], directory
    ),
    env = c(variables_except(names(variables)), variables),
    stdin = "|", stdout = "|", stderr = file.path(directory, "startup")
  ))
  list2env(list(
    process = process, directory = directory, machine = machine,
    packages = packages[c("attached", "paths")], stamps = character(),
    launched_with = unclass(Sys.getenv()), fixed = names(variables)
  ))
}

variables_except <- function(names) {
  variables <- unclass(Sys.getenv())
  variables[!names(variables) %in% names]
}

is_current <- function(worker, packages) {
  shared <- intersect(names(worker$stamps), names(packages$stamps))
  worker$process$is_alive() && dir.exists(worker$directory) &&
    identical(worker$packages, packages[c("attached", "paths")]) &&
    identical(worker$stamps[shared], packages$stamps[shared])
}

# Unless the models were asked for `exactly`, a warm worker with more will do,
# if those change no count.
can_simulate <- function(worker, machine) {
  has <- worker$machine$models
  if (!machine$exactly && has <= all_models) has <- bitwAnd(has, machine$models)
  has == machine$models && identical(worker$machine$cache, machine$cache)
}

# The worker leaves the pool while it is in use, as a handler of a relayed
# condition may start another simulation.
take_worker <- function(machine, packages) {
  for (worker in own_workers()) {
    if (!is_current(worker, packages)) end_worker(worker)
  }
  workers <- own_workers()
  found <- Position(function(one) can_simulate(one, machine), workers)
  if (is.na(found)) {
    return(start_worker(machine, packages))
  }
  set_own_workers(workers[-found])
  workers[[found]]
}

return_worker <- function(worker) {
  share_temporary_files(worker)
  unlink(file.path(worker$directory, "call"), recursive = TRUE)
  unlink(list.files(dump_directory(worker$directory), full.names = TRUE))
  set_own_workers(c(worker, own_workers()))
  for (spare in own_workers()[-seq_len(max_workers)]) end_worker(spare)
}

# Sends "load" or "run", and calls `meanwhile` until it is done. Returns the
# signal that ended the call's process, or NA if the worker itself has gone.
command_worker <- function(worker, command, meanwhile) {
  process <- worker$process
  try(process$write_input(substr(command, 1L, 1L)), silent = TRUE)
  repeat {
    process$poll_io(100L)
    alive <- process$is_alive()
    answer <- grep("^pbdPAPI finished ", process$read_output_lines(),
      value = TRUE
    )
    if (length(answer) > 0L || !alive) {
      return(as.integer(substring(answer[1L], 18L)))
    }
    meanwhile()
  }
}

worker_log <- function(worker) {
  paths <- file.path(worker$directory, c("valgrind.log", "startup"))
  lines <- unlist(lapply(paths, read_lines))
  lines <- grep("L3 cache found|^[=0-9 ]*$", lines, value = TRUE, invert = TRUE)
  paste(c("", utils::tail(lines, 12L)), collapse = "\n")
}

load_in_worker <- function(worker, packages, meanwhile) {
  new <- setdiff(names(packages$stamps), names(worker$stamps))
  if (length(new) == 0L) {
    return()
  }
  files <- call_files(worker$directory)
  saveRDS(packages, files$packages, compress = FALSE)
  if (is.na(command_worker(worker, "load", meanwhile))) {
    refuse_unknown_instruction(worker)
    stop_papi(
      "unavailable",
      "R and the packages in use could not be started under Valgrind. ",
      "A newer Valgrind, or fewer attached packages, may help.",
      worker_log(worker)
    )
  }
  worker$stamps <- c(worker$stamps, packages$stamps[new])
}

# Also where it only ended a forked child, whose work is then missing. A trap
# raises the same signal, but would end a native run too, so the log decides.
refuse_unknown_instruction <- function(worker) {
  log <- file.path(worker$directory, "valgrind.log")
  lines <- read_lines(log)
  if (!any(grepl("unhandled instruction", lines)) ||
        !any(grepl("(SIGILL)", lines, fixed = TRUE))) {
    return()
  }
  place <- sub(".* at 0x[0-9A-F]+: ", " in ",
               utils::head(grep(" at 0x[0-9A-F]+: ", lines, value = TRUE), 1L))
  classes <- c("unknown_instruction", "unavailable", "state")
  stop(new_condition(paste0("papi_error_", classes), "error", paste0(
    "Cannot simulate an instruction", place, ": Valgrind does not know it. It ",
    "lacks AVX-512 and SVE, among others. Compile that code without ",
    "-march=native, for example with -march=x86-64-v3."
  )))
}

describe_ending <- function(signal) {
  if (is.na(signal)) {
    "was killed"
  } else if (signal == 0L) {
    "exited, as it does on quit(),"
  } else {
    paste("was ended by signal", signal)
  }
}

# Returns the `value`, `visible` and `counted`, or the `error`, of packed code.
run_in_worker <- function(packed, machine, timeout) {
  libraries <- own_shared_objects()
  lost <- lengths(libraries) == 0L
  outcome <- send_job(packed, libraries[!lost], machine, timeout)
  blame_absences(outcome, packed$ledger, names(libraries)[lost])
}

# Any way out of here but with the code's own outcome ends the worker, with all
# that it started.
send_job <- function(packed, libraries, machine, timeout) {
  load_processx()
  progress <- new_progress()
  packages <- session_packages(packed, libraries)
  worker <- take_worker(machine, packages)
  result <- NULL
  on.exit(suspendInterrupts({
    progress$clear()
    if (is.null(result)) end_worker(worker) else return_worker(worker)
  }))
  files <- call_files(worker$directory)
  dir.create(dirname(files$job))
  relay <- new_relay(files, packed$ledger)
  began <- proc.time()[["elapsed"]]
  sent <- NULL
  meanwhile <- function() {
    relay(progress$clear)
    now <- proc.time()[["elapsed"]]
    if (now - began > timeout) {
      stop_papi(
        "state",
        "The simulation was stopped at its `timeout` of ", format(timeout),
        " s. Simulated code is many times slower: give it a smaller input, ",
        "or more time."
      )
    }
    progress$show(now - (sent %||% began), starting = is.null(sent))
  }

  load_in_worker(worker, packages, meanwhile)
  share_temporary_files(worker)
  settings <- session_settings(worker$launched_with, worker$fixed, libraries)
  saveRDS(list(parcel = packed$parcel, settings = settings), files$job,
          compress = FALSE)
  sent <- proc.time()[["elapsed"]]
  signal <- command_worker(worker, "run", meanwhile)
  refuse_unknown_instruction(worker)
  relay(progress$clear)
  if (!file.exists(files$outcome)) {
    return(list(error = new_condition("papi_error_state", "error", paste0(
      "The simulated R ", describe_ending(signal), " before the code had ",
      "finished. The next call starts a new one.", worker_log(worker)
    ))))
  }
  result <- readRDS(files$outcome)
  c(unserialize_with(result$freight, packed$ledger$envs)$value,
    result["stranded"])
}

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
