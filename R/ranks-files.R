# One file for each rank of a job: which rank this is, and their merge.

# The innermost launcher comes first: mpirun often runs inside a Slurm job.
launchers <- list(
  c(rank = "OMPI_COMM_WORLD_RANK", ranks = "OMPI_COMM_WORLD_SIZE"),
  c(rank = "PMI_RANK", ranks = "PMI_SIZE"),
  c(rank = "PMIX_RANK", ranks = "SLURM_STEP_NUM_TASKS"),
  c(rank = "SLURM_PROCID", ranks = "SLURM_STEP_NUM_TASKS")
)

max_ranks <- 1e6

# This process's `host`, `rank`, number of `ranks` and `job`, as far as known.
job_place <- function() {
  number <- function(variable) {
    text <- trimws(Sys.getenv(variable))
    if (grepl("^[0-9]{1,9}$", text)) as.integer(text) else NA_integer_
  }
  known <- Find(function(one) !is.na(number(one[["rank"]])), launchers,
                nomatch = launchers[[1L]])
  job <- Sys.getenv(c("SLURM_JOB_ID", "SLURM_STEP_ID", "PMIX_NAMESPACE"))
  list(host = Sys.info()[["nodename"]], rank = number(known[["rank"]]),
       ranks = number(known[["ranks"]]),
       job = paste(job[nzchar(job)], collapse = "."))
}

rank_file_name <- function(rank) {
  sprintf("rank-%06d.json", if (is.na(rank)) 0L else rank)
}

# PAPI's region API names its files in the same way, with an underscore.
rank_file_pattern <- "^rank[-_ ]?([0-9]{1,9})[.](json|csv)$"

load_directory <- function(path, dec = NULL) {
  names <- list.files(path, rank_file_pattern, ignore.case = TRUE)
  if (length(names) == 0L) {
    stop_reading(path, "this folder has no file named like rank-0.json. ",
                 "rpapi -o writes them; or name one file in the folder.")
  }
  ranks <- as.integer(sub(rank_file_pattern, "\\1", names, ignore.case = TRUE))
  twins <- names[ranks == ranks[anyDuplicated(ranks)][1L]]
  if (anyDuplicated(ranks)) {
    stop_reading(path, enumerate(twins), " are of the same rank. Keep one.")
  }
  parts <- Map(read_rank_file, file.path(path, names), ranks,
               MoreArgs = list(dec = dec), USE.NAMES = FALSE)
  failures <- lapply(parts, `[[`, "failure")
  unread <- lengths(failures) > 0L
  if (all(unread)) stop(failures[[1L]])
  size <- max(0L, unlist(lapply(parts, `[[`, "size")), na.rm = TRUE)
  absent <- setdiff(seq_len(min(size, max_ranks)) - 1L, ranks)
  runs <- unique(unlist(lapply(parts, `[[`, "run")))
  doubts <- c(
    notes_for("file_unread", problem = lapply(utils::head(failures[unread], 3L),
                                              conditionMessage)),
    if (length(absent)) note("no_file", ranks = absent),
    if (length(runs) > 1L) note("mixed_jobs", jobs = length(runs))
  )
  if (length(doubts)) warn_papi(paste(note_texts(doubts), collapse = "\n"))
  new_ranks(c(parts, lapply(absent, rank_gap, NA_character_,
                            "no file was written")), doubts)
}

# One bad file does not cost the counts of the others.
read_rank_file <- function(file, rank, dec) {
  tryCatch({
    x <- load_file(file, dec, machine = TRUE)
    script <- if (inherits(x, "papi_script")) x
    host <- script$host %||% attr(x, "saved_on")$host %||% NA_character_
    part <- or_damaged(file, tryCatch(
      rank_part(x, rank, host),
      papi_error_argument = function(error) {
        stop_reading(file, "it has no columns event, count and source.")
      }
    ))
    c(part, list(size = script$ranks,
                 run = if (length(script)) paste(script$job, script$ranks)))
  }, papi_error_file = function(error) {
    c(rank_gap(rank, NA_character_, "the file could not be read"),
      list(failure = error))
  })
}
