#' Explain an R process that is already running
#'
#' Samples another R process and its workers from outside, 100 times a second,
#' and gives an explanation of that time. The process need not have loaded this
#' package, and may be another version of R or in a container.
#'
#' A process that sleeps is only read. One that runs is stopped for some
#' microseconds at each sample, and goes on unchanged if this R is killed.
#' Allocations and counters cannot be seen from outside.
#'
#' From a shell, `rpapi explain --pid PID` does the same, `rpapi top PID` shows
#' it live, and `rpapi dump PID` prints one moment: see
#' [Running and killed jobs][pbdPAPI-running], which also has the permissions.
#'
#' @param pid Whole number: the id of the process.
#' @param seconds Number: how long to sample, unless the process ends sooner.
#' @param ... Must be empty; the arguments after it need their full names.
#' @param source As in [papi.explain()].
#' @return A [papi_explanation]. Its `variables` are those of 100 kB or more at
#'   the end: the `pid` of each, its `name`, the function or package that it is
#'   `within`, and its `type`, `length` and `bytes`, which are a lower bound
#'   unless it `is_whole`. After an interrupt, [papi.last.explanation()] has
#'   what was sampled. A refusal is an error of class `papi_error_unavailable`,
#'   whose `cause` is `"gone"`, `"not_r"`, `"unknown_r"`, `"another_user"`,
#'   `"yama"`, `"seccomp"` or `"protected"`.
#' @examples
#' job <- parallel::mcparallel(for (i in 1:20) sort(runif(5e5)))
#' try(papi.attach(job$pid, seconds = 0.3))
#' invisible(parallel::mccollect(job))
#' @export
papi.attach <- function(pid, seconds = 10, ..., source = "costly") {
  local_lenience()
  check_no_dots(...)
  if (missing(pid)) stop_papi("argument", "Give papi.attach() a process id.")
  if (!is.numeric(seconds) || length(seconds) != 1L || !isTRUE(seconds > 0)) {
    stop_argument("seconds", "a positive number", seconds)
  }
  target <- open_target(pid, check_source(source))
  x <- NULL
  on.exit(if (is.null(x)) try(explain_target(target), silent = TRUE),
          add = TRUE, after = FALSE)
  watch_target(target, seconds)
  x <- explain_target(target, census = TRUE)
  x
}

# Gives the state of an attachment, which lasts until its caller returns.
open_target <- function(pid, source = "costly", whole_stack = FALSE) {
  pid <- as.integer(check_whole(pid, "pid"))
  if (pid == Sys.getpid()) {
    stop_papi("argument", "That is this R itself. Use papi.explain() here.")
  }
  # That of rpapi, timeout or a shell stands for the R that it runs.
  if (!is_r_process(pid)) pid <- c(workers_of(pid), pid)[1L]
  require_free_sampler()
  settings <- c(sampler_settings("elapsed", NULL),
                list(all_threads = TRUE, whole_stack = whole_stack),
                if (stack_is_readable(from_outside = TRUE)) landmark_settings())
  undo_on_exit(quote(.Call(C_attach_close)), parent.frame())
  file <- .Call(C_attach_open, settings) %||%
    stop_papi("unavailable", "Reading another process needs Linux, and a free ",
              "descriptor.")
  refusal <- add_target(pid)
  if (refusal != "none") stop_refused(pid, refusal)
  list2env(parent = emptyenv(), list(
    pid = pid, path = proc_path("self", file.path("fd", file)),
    met = pid, unread = 0L, searched = -Inf, folder = .Call(C_attach_folder),
    origin = target_origin(pid, source), cpus = allowed_cpus(pid)
  ))
}

add_target <-
  function(pid) recorded_names("refusal")[.Call(C_attach_add, pid) + 1L]

# Its files are read through /proc, as it may see others than this R does.
target_origin <- function(pid, source) {
  file <- script_in(proc_strings(pid, "cmdline"))[1L]
  path <- proc_path(pid,
                    file.path(if (grepl("^/", file)) "root" else "cwd", file))
  lines <- if (!is.na(file)) source_lines(path)
  list(title = if (is.na(file)) paste("process", pid), read = TRUE,
       source = source,
       folders = Sys.readlink(proc_path(pid, "cwd")),
       script = if (length(lines)) {
         list(file = file, lines = lines, code = lines,
              path = normalizePath(path, mustWork = FALSE))
       })
}

# An R that has only just started cannot be read yet, and is tried again.
add_workers <- function(target) {
  now <- as.double(Sys.time())
  widely <- now - target$searched > 1
  if (widely) target$searched <- now
  pids <- setdiff(workers_of(target$pid, if (widely) target$folder), target$met)
  refusals <- vapply(pids, add_target, "")
  target$met <- c(target$met, pids[refusals %in% c("none", "forbidden")])
  target$unread <- target$unread + sum(refusals == "forbidden")
}

# Gives FALSE once the process has ended. A long watch takes fewer samples.
watch_target <- function(target, seconds, goes_on = function() TRUE) {
  end <- as.double(Sys.time()) + seconds
  target$began <- target$began %||% as.double(Sys.time())
  repeat {
    add_workers(target)
    now <- as.double(Sys.time())
    gap <- if (seconds > 0) 1e7 * max(1, (now - target$began) / 300) else 0
    target$state <- .Call(C_attach_watch, gap, 1e9 * min(end - now, 0.1))
    if (!target$state[["is_there"]] || as.double(Sys.time()) >= end ||
          !goes_on()) {
      return(target$state[["is_there"]])
    }
  }
}

target_recording <- function(target) {
  held <- bind_tables(c(list(list(id = integer(), descriptor = integer())),
                        .Call(C_attach_files)))
  unfinished_recording(.Call(C_records_read, target$path), held)
}

census_reads <- 3e6

explain_target <- function(target, census = FALSE, since = -Inf) {
  if (census) .Call(C_attach_census, census_reads)
  recording <- recording_between(target_recording(target), since)
  state <- target$state
  notes <- c(
    note("from_outside"), if (!state[["is_charted"]]) note("another_r"),
    if (state[["was_refused"]]) note("never_stopped"),
    if (!state[["is_there"]]) note("target_ended",
                                   seconds = recording$elapsed / 1e9),
    if (target$unread > 0L) note("workers_unread", workers = target$unread)
  )
  x <- explain_recording(recording,
                         list(origin = target$origin, cpus = target$cpus),
                         notes)
  if (census) {
    variables <- recorded_variables(recording)
    x$variables <- variables[names(variables) != "is_packages"]
  }
  explaining$last <- x
}

# Why the kernel does not let a process be read, and the least that would help.
refusal_cause <-
  function(pid, scope = read_lines("/proc/sys/kernel/yama/ptrace_scope")) {
  ids <- function(pid) strsplit(proc_status(pid, "Uid"), "\\s+")[[1L]][1:3]
  if (!identical(ids(pid), ids("self"))) {
    return(c("another_user", paste0(
      "it belongs to another user. Run this as that user: sudo -u '#",
      ids(pid)[1L],
      "' rpapi ...",
      if (ids("self")[1L] == "0") " In a container, add --cap-add=SYS_PTRACE."
    )))
  }
  # That takes a lesser right, which neither Yama nor seccomp withholds.
  if (!length(read_lines(proc_path(pid, "maps")))) {
    return(c("protected", paste(
      "it has more privileges than this process, or has asked not to be read.",
      "Run this with sudo."
    )))
  }
  if (isTRUE(scope %in% 1:3)) {
    return(c("yama", paste0("Yama's ptrace_scope is ", scope, ", so ", c(
      "only its ancestors may read it. Run this with sudo, or start",
      "only root may read it. Run this with sudo, or start",
      "nobody may read it until the next boot. Start"
    )[as.integer(scope)], " the job with rpapi explain --live.")))
  }
  if (proc_status("self", "Seccomp") %in% "2") {
    return(c("seccomp", paste(
      "a seccomp filter forbids it, as in a container. Start that with",
      "--cap-add=SYS_PTRACE, or the job with rpapi explain --live."
    )))
  }
  c("protected", paste("a security module, such as SELinux, forbids it. Start",
                       "the job with rpapi explain --live."))
}

stop_refused <- function(pid, refusal) {
  why <- if (refusal == "forbidden") refusal_cause(pid) else c(refusal, switch(
    refusal,
    gone = "there is no such process. rpapi dump lists your R processes.",
    not_r = paste0("it is not R, but ", quoted(proc_status(pid, "Name")),
                   ". rpapi dump lists your R processes."),
    unknown_r =
      "its R is still starting, or is one that is not known. Try again.",
    memory = "there is no memory left for it.",
    system = "that needs Linux, on x86-64 or arm64."
  ))
  stop_papi("unavailable", "Cannot read process ", pid, ": ", why[2L],
            data = list(cause = why[1L], pid = pid))
}
