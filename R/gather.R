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
