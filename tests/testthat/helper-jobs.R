# Parallel jobs whose tasks last 3 : 1, on a known line. bench/jobs.R uses this
# file too.

task_lines <- c(
  "task <- function(seconds) {",
  "  end <- .Internal(Sys.time()) + seconds",
  "  while (.Internal(Sys.time()) < end) for (i in 1:2e4) x <- i + 1",
  "}"
)

# Each has the `package` that it needs, and the code that runs task(s) for each
# `s` of `lengths`.
job_kinds <- list(
  mclapply = c(package = "parallel",
               code = "parallel::mclapply(lengths, task, mc.cores = 2)"),
  socket = c(package = "parallel", code = paste(
    "{cl <- parallel::makeCluster(2, master = '127.0.0.1');",
    "parallel::parLapply(cl, lengths, task); parallel::stopCluster(cl)}"
  )),
  foreach = c(package = "doParallel", code = paste(
    "{library(foreach); doParallel::registerDoParallel(2);",
    "foreach(s = lengths) %dopar% task(s)}"
  )),
  furrr = c(package = "furrr", code = paste(
    "{future::plan('multisession', workers = 2);",
    "furrr::future_map(lengths, task); future::plan('sequential')}"
  )),
  callr = c(package = "callr", code = paste(
    "{jobs <- lapply(lengths, function(s) callr::r_bg(task, list(s)));",
    "for (job in jobs) job$wait()}"
  )),
  system = c(package = "base", code = paste(
    "system(paste0(paste0(R.home('bin'), '/Rscript task.R ', lengths, ' & ',",
    "collapse = ''), 'wait'))"
  )),
  mirai = c(package = "mirai", code = paste(
    "{mirai::daemons(2); mirai::mirai_map(lengths, task)[];",
    "mirai::daemons(0)}"
  ))
)

# Runs it in the working directory. A collection or a busy machine makes a task
# overrun, so each adds the time that it really took to the file "took".
explain_job <- function(kind, lengths) {
  timed <- append(task_lines, after = 3L, paste(
    "  write(.Internal(Sys.time()) - end + seconds,", "'took', append = TRUE)"
  ))
  unlink("took")
  writeLines(c(timed, "task(as.double(commandArgs(TRUE)))"), "task.R")
  writeLines(c(timed, paste("lengths <-", deparse(lengths)),
               job_kinds[[kind]][["code"]]), "job.R")
  system2(system.file("exec", "rpapi", package = "pbdPAPI"),
          c("explain", "-o", "job.json", "job.R"), FALSE, FALSE,
          env = "R_TESTS=")
  papi.load("job.json")
}

busiest_workers <- function(x) {
  processes <- summary(x, "process")
  processes$busy[processes$role == "worker"][1:2]
}

# For each process that ran task(), the longest first.
seconds_in_tasks <- function(x) {
  frames <- x$profile$frames
  samples <- x$profile$samples
  samples <- samples[samples$stack %in% frames$stack[frames$line %in% 2:3], ]
  sort(c(tapply(samples$spent, samples$process, sum)), decreasing = TRUE) / 1e9
}

# Starts Rscript on those lines, and waits until it has said that it is ready.
local_target <- function(..., env = parent.frame()) {
  testthat::skip_if_not_installed("processx")
  file <- file.path(withr::local_tempdir(.local_envir = env), "target.R")
  writeLines(c(...), file)
  target <- processx::process$new(rscript_path(), file, stdout = "|",
                                  env = c("current", R_TESTS = ""))
  withr::defer(target$kill_tree(), env)
  target$poll_io(6e4)
  target$read_output()
  target
}

skip_unless_readable <- function() {
  scope <- read_lines("/proc/sys/kernel/yama/ptrace_scope")
  if (isTRUE(scope != "0") && Sys.info()[["effective_user"]] != "root") {
    testthat::skip("Yama restricts tracing")
  }
}
