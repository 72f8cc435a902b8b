# Collecting the counts of a cluster's workers, or of MPI's ranks.

#' Count on the workers of a cluster
#'
#' Counts on every worker of a `parallel` cluster while `expr` runs here, on the
#' master. Clusters of parallelly are such clusters too, and so are the workers
#' of a `multisession` or `cluster` plan of future. The workers need this
#' package, and must be idle before and after `expr`.
#'
#' Counts include receiving tasks and sending results.
#' [Many processes][pbdPAPI-parallel] has the other ways to count parallel code.
#'
#' @section If a worker dies:
#' * Before the call: that is a `papi_error_state`, and `expr` does not run.
#' * While `expr` runs: the worker gets `NA` counts, with a warning.
#' * If its death makes `expr` fail, the error is a `papi_error_state` whose
#'   `counts` holds the table, and whose `parent` is the original error.
#'
#' @param cl A cluster, as from [parallel::makeCluster()], or `future::plan()`.
#' @param expr The code to evaluate, once, in the caller's frame. Assign inside
#'   it to keep its value.
#' @param events Character vector of [event names][papi.events], which every
#'   worker must be able to count. By default CPU time, page faults and, where a
#'   worker can count them, instructions and cycles.
#' @param ... Must be empty; the arguments after it need their full names.
#' @param threads String: count all threads and child processes of each worker
#'   (`"all"`), or only its main thread (`"main"`)?
#' @return A [papi_ranks] table. `rank` is the worker's position in `cl`.
#' @examples
#' cl <- parallel::makeCluster(2)
#' counts <- papi.cluster(
#'   cl, sums <- parallel::clusterApply(cl, c(1e6, 4e6), function(n) {
#'     sum(runif(n))
#'   })
#' )
#' parallel::stopCluster(cl)
#' counts
#' summary(counts)
#' @export
papi.cluster <- function(cl, expr, events = NULL, ...,
                         threads = c("all", "main")) {
  check_no_dots(...)
  cl <- check_cluster(if (!missing(cl)) cl, "cl")
  if (!is.null(events)) events <- check_some_events(events)
  request <- list(id = basename(tempfile("cluster")), events = events,
                  scope = new_scope(threads),
                  source = getOption("pbdPAPI.source"))
  frame <- code_frame(expr)
  workers <- list()
  counts <- NULL
  collect <- function() {
    counts <<- counts %||% collect_workers(cl, workers, request)
  }
  on.exit(collect())
  for (at in seq_along(cl)) {
    # An interrupt may come after the worker has started, and before it says so.
    workers <- c(workers, list(list(host = NA_character_)))
    workers[[at]] <- ask_or_stop(cl, at, "worker_begin", request)
  }
  withCallingHandlers(frame$expr, error = function(error) {
    if (length(attr(collect(), "lost"))) stop_lost_workers(counts, error)
  })
  lost <- attr(collect(), "lost")
  if (length(lost)) warn_papi(lost_workers_text(lost))
  attr(counts, "lost") <- NULL
  counts
}

collect_workers <- function(cl, workers, request) {
  if (length(workers) == 0L) {
    return(NULL)
  }
  replies <- lapply(seq_along(workers), function(at) {
    ask_worker(cl[at], "worker_end", request)
  })
  lost <- which(!vapply(replies, inherits, NA, "papi_output"))
  parts <- lapply(seq_along(workers), function(at) {
    if (at %in% lost) {
      rank_gap(at, workers[[at]]$host, "the worker died or did not answer",
               workers[[at]]$events)
    } else {
      rank_part(replies[[at]], at, workers[[at]]$host)
    }
  })
  structure(new_ranks(parts), lost = lost)
}

lost_workers_text <- function(lost) {
  paste0(if (length(lost) > 1L) "Workers " else "Worker ", enumerate(lost),
         " died or did not answer. The other workers' counts were kept.")
}

stop_lost_workers <- function(counts, error) {
  lost <- attr(counts, "lost")
  attr(counts, "lost") <- NULL
  stop_papi(
    "state", lost_workers_text(lost), " They are in this error's `counts`. ",
    "The code failed with: ", conditionMessage(error), "\n",
    paste(rank_lines(counts, 8L), collapse = "\n"),
    data = list(counts = counts, parent = error)
  )
}

worker_sets <- new.env(parent = emptyenv())

worker_begin <- function(request) {
  if (!is.null(request$source)) {
    local_options(list(pbdPAPI.source = request$source))
  }
  plan <- if (is.null(request$events)) basic_plan(request$scope) else
    strict_plan(request$events, request$scope)
  reply <- list(host = Sys.info()[["nodename"]], events = plan$event)
  force(worker_end) # loading it later would be counted
  worker_sets[[request$id]] <- set <- new_eventset(plan)
  checked(.Call(C_set_start, set), plan$event)
  reply
}

worker_end <- function(request) {
  set <- worker_sets[[request$id]]
  value <- .Call(C_set_stop, set)
  on.exit(.Call(C_set_close, set))
  rm(list = request$id, envir = worker_sets)
  run <- stopped_run(set, checked(value))
  counts_output(run, run$counts$event)
}

#' Gather the counts of MPI ranks
#'
#' Collects a result from every rank of a pbdMPI program into one table. Every
#' rank of `comm` must call it. If `x` fails on one rank, all ranks raise the
#' error, so that none is left waiting. [Many processes][pbdPAPI-parallel] has
#' a whole program.
#'
#' @param x This rank's result: its [regions][papi.regions], by time step where
#'   steps were kept, or any other result with counts.
#' @param root `NULL` to give the table to every rank, or the number of the one
#'   rank that is to get it.
#' @param comm Whole number: a pbdMPI communicator; `NULL` is its default one.
#' @return A [papi_ranks] table; `NULL`, invisibly, on ranks other than `root`.
#' @examples
#' # A program for: mpirun -np 4 Rscript program.R
#' program <- quote({
#'   library(pbdPAPI)
#'   for (step in 1:10) {
#'     papi.region("solve", solve(diag(100 + 50 * pbdMPI::comm.rank())),
#'                 steps = TRUE)
#'   }
#'   pbdMPI::comm.print(summary(papi.gather()))
#'   pbdMPI::finalize()
#' })
#' if (nzchar(Sys.getenv("OMPI_COMM_WORLD_RANK"))) eval(program)
#' @export
papi.gather <- function(x = papi.regions(), root = NULL, comm = NULL) {
  # Before MPI's start-up could be counted into an open region.
  part <- tryCatch(rank_part(x, NA), error = identity)
  need_package("pbdMPI", "papi.gather()")
  if (pbdMPI::is.finalized()) {
    stop_papi("state", "MPI has ended. Call papi.gather() before finalize().")
  }
  comm <- check_whole(comm %||% mpi_default_comm(), "comm", 0)
  rank <- pbdMPI::comm.rank(comm)
  if (!is.null(root)) check_whole(root, "root", 0, pbdMPI::comm.size(comm) - 1)
  failed <- inherits(part, "error")
  if (pbdMPI::allreduce(as.integer(failed), op = "sum", comm = comm) > 0L) {
    errors <- pbdMPI::allgather(list(if (failed) conditionMessage(part)),
                                comm = comm, unlist = FALSE)
    if (failed) stop(part)
    culprits <- which(lengths(lapply(errors, unlist)) > 0L)
    stop_papi("state", rank_list(culprits - 1L), " had nothing to gather: ",
              unlist(errors[[culprits[1L]]]))
  }
  part$rank <- rank
  if (is.null(root)) {
    return(new_ranks(pbdMPI::allgather(part, comm = comm, unlist = FALSE)))
  }
  parts <- pbdMPI::gather(part, rank.dest = as.integer(root), comm = comm,
                          unlist = FALSE)
  if (rank == root) new_ranks(parts) else invisible()
}

mpi_default_comm <- function() {
  eval(formals(pbdMPI::comm.rank)$comm, asNamespace("pbdMPI"))
}
