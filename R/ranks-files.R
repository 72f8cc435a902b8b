# One file for each rank of a job: which rank this is, and the files' names.

# The innermost launcher comes first: mpirun often runs inside a Slurm job.
launchers <- rbind(
  c(rank = "OMPI_COMM_WORLD_RANK", ranks = "OMPI_COMM_WORLD_SIZE"),
  c(rank = "MV2_COMM_WORLD_RANK", ranks = "MV2_COMM_WORLD_SIZE"),
  c(rank = "PMI_RANK", ranks = "PMI_SIZE"),
  c(rank = "FLUX_TASK_RANK", ranks = "FLUX_JOB_SIZE"),
  c(rank = "PALS_RANKID", ranks = "PMI_SIZE"),
  c(rank = "ALPS_APP_PE", ranks = "PMI_SIZE"),
  c(rank = "PMIX_RANK", ranks = "SLURM_STEP_NUM_TASKS"),
  c(rank = "SLURM_PROCID", ranks = "SLURM_STEP_NUM_TASKS")
)

max_ranks <- 1e6

# This process's `host`, `rank`, number of `ranks` and `job`, as far as known.
job_place <- function() {
  texts <- Sys.getenv(launchers, names = FALSE)
  numbers <- as.integer(replace(texts, !grepl("^\\s*[0-9]{1,9}\\s*$", texts,
                                              perl = TRUE), NA))
  dim(numbers) <- dim(launchers)
  known <- numbers[which.max(!is.na(numbers[, 1L])), ]
  # Not Slurm's step: one job may start its ranks with several calls of srun.
  job <- Sys.getenv(c("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_JOB_ID"))
  if (!any(nzchar(job))) job <- Sys.getenv(c("PMIX_NAMESPACE", "PALS_APID"))
  list(host = Sys.info()[["nodename"]], rank = known[1L], ranks = known[2L],
       job = paste(job[nzchar(job)], collapse = "."))
}

rank_file_name <- function(rank) {
  sprintf("rank-%06d.json", if (is.na(rank)) 0L else rank)
}

# The path at which this process may save, given that of its rank. The file of a
# rank from before this process began is an earlier job's, and is replaced. Any
# other may be that of a process which takes itself for the same rank, as under
# an unknown launcher, so this one gets a name of its own.
claim_rank_file <- function(file, place) {
  age <- as.double(Sys.time()) - as.double(file.mtime(file))
  is_rank <- !is.na(place$rank) && (place$rank > 0L || !is.na(place$ranks))
  if (is_rank && isTRUE(age > proc.time()[["elapsed"]])) unlink(file)
  # The mode "x" fails if the file exists, also between the nodes of a cluster.
  claim <- try(suppressWarnings(close(file(file, "wx"))), silent = TRUE)
  if (!inherits(claim, "try-error")) {
    return(file)
  }
  tempfile(sub("[.]json$", "+", basename(file)), dirname(file), ".json")
}

# PAPI's region API writes rank_000000.json, and version 6 rank_0000.
numbered_rank_file <- "^rank([-_ ]?([0-9]{1,9})[.](json|csv)|_([0-9]{4,9}))$"

# From claim_rank_file(), and from PAPI 6 if it knew no rank.
unnumbered_rank_file <- "^rank(-[0-9]+[+][0-9a-f]+[.]json|_[a-z0-9]{6})$"

# The `name` of each file, and its `rank` if that has one.
rank_files <- function(path) {
  names <- list.files(path, "^rank", ignore.case = TRUE)
  numbered <- grep(numbered_rank_file, names, ignore.case = TRUE, value = TRUE)
  others <- grep(unnumbered_rank_file, setdiff(names, numbered),
                 ignore.case = TRUE, value = TRUE)
  if (length(numbered) + length(others) == 0L) {
    stop_reading(path, "this folder has no file named like rank-0.json. ",
                 "rpapi -o writes them; or name one file in the folder.")
  }
  ranks <- as.integer(sub(numbered_rank_file, "\\2\\4", numbered,
                          ignore.case = TRUE))
  if (anyDuplicated(ranks)) {
    twins <- numbered[ranks == ranks[anyDuplicated(ranks)]]
    stop_reading(path, enumerate(twins), " are of the same rank. Keep one.")
  }
  new_table(name = c(numbered, others),
            rank = c(ranks, rep(NA, length(others))))
}
