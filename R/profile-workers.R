# Bringing workers into a profile. Forks go on sampling by themselves, an R that
# starts meanwhile joins through inst/rpapi/follow.R, one that was there before
# is read from outside, and those of a cluster can be asked.

own_library <- function() .subset2(C_profile_start$dll, "path")

own_program <- function(name) file.path(dirname(own_library()), name)

follow_variables <- c("R_TESTS", "PBDPAPI_FOLLOW", "PBDPAPI_FOLLOW_HOOK",
                      "PBDPAPI_FOLLOW_TESTS")

# `job` is from C_profile_start. R reads R_TESTS with source(), which takes 64
# MB of address space.
follow_workers <- function(session, job) {
  path <- sprintf("/proc/%d/fd/%d", Sys.getpid(), as.integer(job[1L]))
  token <- sprintf("%.0f", job[2L])
  # system.file() would take far longer.
  hook <- file.path(.getNamespaceInfo(topenv(), "path"), "rpapi", "follow.R")
  if (!is.finite(address_limit()) && file.exists(hook)) {
    session$variables <- Sys.getenv(follow_variables, NA)
    if (!endsWith(Sys.getenv("R_TESTS"), "follow.R")) {
      Sys.setenv(PBDPAPI_FOLLOW_TESTS = Sys.getenv("R_TESTS"))
    }
    Sys.setenv(
      R_TESTS = hook, PBDPAPI_FOLLOW_HOOK = paste0("R_TESTS=", hook),
      PBDPAPI_FOLLOW = paste(sep = "\n", path, token, R.version.string,
                             R.home(), own_library())
    )
  }
  earlier <- setdiff(session$earlier, session$asked_pids)
  if (length(earlier) && session$settings$timed && is.null(session$build)) {
    session$watched <- as.integer(suppressWarnings(system2(
      own_program("onlooker"), c(path, token, earlier), TRUE, FALSE, "/dev/null"
    )))
  }
}

# What the code has set meanwhile stays.
unfollow_workers <- function(session) {
  before <- session$variables
  session$variables <- NULL
  if (!is.null(before)) {
    if (!endsWith(Sys.getenv("R_TESTS"), "follow.R")) before <- before[-1L]
    Sys.unsetenv(names(before))
    if (!all(is.na(before))) do.call(Sys.setenv,
                                     as.list(before[!is.na(before)]))
  }
}

earlier_workers <- function() {
  if (has_workers() || isNamespaceLoaded("mirai") ||
        length(child_processes(Sys.getpid()))) {
    workers_of(Sys.getpid(), Sys.getenv("R_SESSION_TMPDIR"))
  }
}

# All have loaded the package before any begins, so that they begin together.
start_cluster_sampling <- function(session) {
  ask_all <- function(verb) {
    lapply(seq_along(session$cluster), function(at) {
      reply <- ask_or_stop(session$cluster, at, verb, session$settings)
      c(reply, time = as.double(Sys.time()))
    })
  }
  session$asking <- TRUE
  ask_all("worker_prepare_sampling")
  begun <- do.call(rbind, ask_all("worker_start_sampling"))
  session$asked_pids <- begun[, "pid"]
  session$lags <- as.double(Sys.time()) - begun[, "time"]
}

# After one interrupt, a later call asks the rest. A second leaves them.
stop_cluster_sampling <- function(session) {
  if (isTRUE(session$asking) && session$pid == Sys.getpid()) {
    session$asking <- !isTRUE(session$is_last_try)
    session$is_last_try <- TRUE
    while (length(session$fetched) < length(session$cluster)) {
      node <- session$cluster[length(session$fetched) + 1L]
      reply <- ask_worker(node, "worker_stop_sampling", NULL)
      session$fetched <- c(session$fetched, list(reply))
    }
    session$asking <- FALSE
  }
}

worker_prepare_sampling <- function(settings) {
  .Call(C_profile_close)
  if (!stack_is_readable()) stop("the stack of its R cannot be read")
  if (is.null(settings$memory_limits)) r_landmarks() else
    .Call(C_profile_knows_heap)
  force(worker_stop_sampling) # loading it later would be sampled
  c(pid = Sys.getpid())
}

worker_start_sampling <- function(settings) {
  settings$path <- NULL
  settings$hears_end <- FALSE
  if (!is.null(settings$landmarks)) {
    settings[names(landmark_settings())] <- landmark_settings()
  }
  checked(.Call(C_profile_open, NULL, settings), settings$event)
  checked(.Call(C_profile_start), settings$event)
  c(pid = Sys.getpid())
}

worker_stop_sampling <- function(request) {
  undo_on_exit(quote(.Call(C_profile_close)))
  .Call(C_profile_stop)
  .Call(C_profile_recording)$records
}
