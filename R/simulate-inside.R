# The worker's side. It runs under callgrind, loads packages, and forks for each
# call, so that every call starts from the same state and leaves nothing behind.

# What is loaded and translated once here need not be in every fork.
rehearse <- function(directory) {
  eapply(topenv(), force)
  compiler::cmpfun(function(x) for (i in x) if (i > 0) x[i] <- sum(x[[i]] + 1))
  # The models stay off until the fork.
  result <- system.event(NULL, "PAPI_TOT_INS", gcFirst = FALSE)
  file <- file.path(directory, "rehearsal")
  end_call(serialize_with(list(result, new.env())), file)
  unserialize_with(readRDS(file)$freight)
}

# The commands and their answers are in command_worker().
serve_simulations <- function(directory) {
  .Call(C_simulate_become_worker)
  rehearse(directory)
  files <- call_files(directory)
  repeat {
    tidy_heap()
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
  end_call(run_job(files), files$outcome)
}

end_call <- function(outcome, file) {
  force(outcome)
  close_connections()
  if (length(baseenv()$.Devices) > 1L) grDevices::graphics.off()
  save_whole(outcome, file)
}

# So that what the code wrote reaches its files. closeAllConnections() would
# collect garbage first, which takes a second once the models are on.
close_connections <- function() {
  open <- getAllConnections()[-(1:3)]
  if (length(open) > 0L) sink(type = "message")
  for (i in seq_len(sink.number())) sink()
  close_numbered(open)
}

# Returns the `freight` of the `value` and `visible`, or of the `error`, and
# whether a pointer in it is `stranded`.
run_job <- function(files) {
  received$files <- files
  pass_on <- function(condition) {
    if (inherits(condition, "error") ||
      (inherits(condition, "warning") && getOption("warn") >= 2L)) {
      return()
    }
    packed <- serialize_with(condition, received_frames())
    send_record(list(condition = packed$freight))
    if (inherits(condition, "message")) tryInvokeRestart("muffleMessage")
    if (inherits(condition, "warning")) tryInvokeRestart("muffleWarning")
  }
  outcome <- tryCatch(
    {
      job <- readRDS(files$job)
      apply_settings(job$settings)
      parcel <- leniently(unpack_parcel(job$parcel))[c("code", "env")]
      rm(job)
      withCallingHandlers(
        withVisible(eval(parcel$code, parcel$env)),
        condition = pass_on
      )
    },
    error = function(error) list(error = error)
  )
  outcome$counted <- .Call(C_simulate_has_counted)
  serialize_with(outcome, received_frames())[c("freight", "stranded")]
}
