# Asking the workers of a cluster to run a function of this package.

check_cluster <- function(cl, name) {
  if (inherits(cl, c("future", "FutureStrategyList"))) cl <- plan_workers(cl)
  if (!inherits(cl, "cluster") || length(cl) == 0L) {
    stop_argument(name,
                  "a cluster from parallel::makeCluster() or future::plan()",
                  cl)
  }
  if (anyDuplicated(unclass(cl))) {
    stop_papi("argument", "`", name,
              "` has a worker twice. Give each worker once.")
  }
  cl
}

# The cluster behind the plan of future that is in force. A future knows it,
# either itself or through its backend, as the version of that package has it.
plan_workers <- function(plan) {
  need_package("future", "A plan of workers")
  if (is.list(plan)) plan <- plan[[1L]]
  kind <- function(x) setdiff(class(x), c("FutureStrategy", "tweaked"))[1L]
  if (kind(plan) != kind(future::plan())) {
    stop_papi(
      "argument", "`cl` is a ", kind(plan), " plan, but a ",
      kind(future::plan()), " one is in force. Set the plan first, then call ",
      "papi.cluster(future::plan(), expr): setting one returns the one before."
    )
  }
  probe <- future::future(NULL, globals = FALSE)
  workers <- probe$backend$workers %||% probe$workers
  future::value(probe)
  if (!inherits(workers, "cluster")) {
    stop_papi(
      "argument", "The ", kind(plan), " plan has no cluster of workers. ",
      "papi.stat(expr) counts futures that run in this R or in its children."
    )
  }
  workers
}

ask_or_stop <- function(cl, at, verb, request) {
  reply <- ask_worker(cl[at], verb, request)
  if (is.null(reply)) {
    stop_papi("state", "Worker ", at, " does not answer: it has died, or the ",
              "cluster was stopped. Make a new cluster.")
  }
  if (inherits(reply, "papi_error")) {
    # A simulation on the master would not reach the worker.
    cause <- reply$problem %||% reply$message
    reply$message <- paste0("On worker ", at, ": ", cause)
    stop(reply)
  }
  if (inherits(reply, "error")) {
    stop_papi("unavailable", "Worker ", at, " cannot count: ",
              conditionMessage(reply), ". Install pbdPAPI on its machine.")
  }
  reply
}

# The value or error of a function that the worker runs; NULL from a dead
# worker. Code or a question that was cut short leaves unread results, which are
# skipped.
ask_worker <- function(node, verb, request) {
  tag <- tempfile(verb)
  serve <- function(verb, request, tag, library) {
    value <- tryCatch(
      loadNamespace("pbdPAPI", c(.libPaths(), library))[[verb]](request),
      error = identity
    )
    structure(list(value), pbdPAPI = tag)
  }
  environment(serve) <- baseenv()
  library <- dirname(getNamespaceInfo("pbdPAPI", "path"))
  reply <- tryCatch(
    parallel::clusterCall(node, serve, verb, request, tag, library)[[1L]],
    error = function(error) NULL
  )
  tryCatch({
    while (!identical(attr(reply, "pbdPAPI"), tag)) {
      stopifnot(isOpen(node[[1L]]$con))
      reply <- unserialize(node[[1L]]$con)$value
    }
    reply[[1L]]
  }, error = function(error) {
    try(skip_past(node[[1L]]$con, tag), silent = TRUE)
    NULL
  })
}

# R takes an interrupt in the middle of a message too, whose rest then hides
# where the next begins. This drops all up to the end of the one with `tag`.
skip_past <- function(connection, tag, most = 1e6) {
  patience <- socketTimeout(connection)
  undo_on_exit(call("socketTimeout", connection, patience))
  socketTimeout(connection, 1L)
  last <- raw()
  is_past <- FALSE
  while (socketSelect(list(connection), FALSE, if (is_past) 0 else patience)) {
    bytes <- readBin(connection, "raw", most)
    if (length(bytes) == 0L) break # the worker has died
    last <- c(utils::tail(last, nchar(tag, "bytes")), bytes)
    is_past <- is_past || length(grepRaw(tag, last, fixed = TRUE)) > 0L
  }
}
