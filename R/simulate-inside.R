# The worker's side. It runs under callgrind, loads packages, and forks for each
# call, so that every call starts from the same state and leaves nothing behind.

call_files <- function(directory) {
  names <- c("packages", "job", "out", "error", "conditions", "outcome")
  structure(as.list(file.path(directory, "call", names)), names = names)
}

write_bytes <- function(bytes, path, mode = "wb") {
  connection <- file(path, mode)
  on.exit(close(connection))
  writeBin(bytes, connection)
}

# What is loaded and translated once here need not be in every fork.
rehearse <- function() {
  eapply(topenv(), force)
  check_events("instructions")
  compiler::cmpfun(function(x) for (i in x) if (i > 0) x[i] <- sum(x[[i]] + 1))
}

# The commands and their answers are in command_worker().
serve_simulations <- function(directory) {
  .Call(C_simulate_follow_parent)
  rehearse()
  files <- call_files(directory)
  repeat {
    switch(.Call(C_simulate_await, files$out, files$error),
      load = load_packages(readRDS(files$packages)),
      run = serve_call(files),
      unforked = stop_papi("unavailable", "The system refused a new process. ",
                           "Is it short of memory, or at ulimit -u?"),
      end = break
    )
  }
}

serve_call <- function(files) {
  on.exit(.Call(C_simulate_end_child))
  outcome <- run_job(files, function(job) apply_settings(job$settings))
  close_connections()
  if (isNamespaceLoaded("grDevices")) grDevices::graphics.off()
  unfinished <- paste0(files$outcome, ".part")
  write_bytes(outcome, unfinished)
  file.rename(unfinished, files$outcome)
}

# So that what the code wrote reaches its files. closeAllConnections() would
# collect garbage first, which takes a second once the models are on.
close_connections <- function() {
  sink(type = "message")
  for (i in seq_len(sink.number())) sink()
  for (number in setdiff(getAllConnections(), 0:2)) {
    try(close(getConnection(number)), silent = TRUE)
  }
}

# Returns the serialized `value` and `visible`, or `error`.
run_job <- function(files, prepare) {
  frames <- list()
  pass_on <- function(condition) {
    if (inherits(condition, "error") ||
      (inherits(condition, "warning") && getOption("warn") >= 2L)) {
      return()
    }
    written <- file.size(c(files$out, files$error))
    bytes <- serialize_with(list(condition, written), frames)
    record <- c(writeBin(length(bytes), raw()), bytes)
    write_bytes(record, files$conditions, "ab")
    if (inherits(condition, "message")) tryInvokeRestart("muffleMessage")
    if (inherits(condition, "warning")) tryInvokeRestart("muffleWarning")
  }
  outcome <- tryCatch(
    {
      job <- readRDS(files$job)
      prepare(job)
      parcel <- unpack_code(job$bytes, job$n_frames)
      frames <- parcel$frames
      rm(job)
      withCallingHandlers(
        withVisible(eval(parcel$code, parcel$env)),
        condition = pass_on
      )
    },
    error = function(error) list(error = error)
  )
  serialize_with(outcome, frames)
}
