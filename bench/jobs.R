# Workers, attaching and killed runs: how right they are, and what they cost.
# Usage: Rscript bench/jobs.R [kinds] [cost] [many] [attach] [kills]

library(pbdPAPI)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
folder <- normalizePath(dirname(script))
source(file.path(folder, "harness.R"))
source(file.path(folder, "..", "tests", "testthat", "helper-jobs.R"))
parts <- commandArgs(TRUE)
wanted <- function(part) length(parts) == 0L || part %in% parts
rpapi <- system.file("exec", "rpapi", package = "pbdPAPI")
rscript <- file.path(R.home("bin"), "Rscript")
setwd(tempdir())

start_target <- function(lines) {
  writeLines(lines, "target.R")
  target <- processx::process$new(rscript, "target.R", stdout = "|")
  target$poll_io(6e4)
  target
}

if (wanted("kinds")) {
  for (kind in names(job_kinds)) {
    x <- explain_job(kind, c(3, 1))
    busy <- busiest_workers(x)
    cat(sprintf("%-9s line %d first, busy %.2f : 1, %s\n", kind,
                summary(x, "line")$line[1L], busy[1L] / busy[2L],
                toString(x$findings$code)))
  }
}

if (wanted("cost")) {
  fits <- function(n) for (i in seq_len(n)) lm(mpg ~ wt + factor(cyl), mtcars)
  jobs <- list(
    forks = function(n) parallel::mclapply(c(n, n), fits, mc.cores = 2L),
    sockets = function(n) {
      cl <- parallel::makeCluster(2L)
      parallel::parLapply(cl, c(n, n), fits)
      parallel::stopCluster(cl)
    }
  )
  for (n in c(3000L, 9000L)) {
    for (name in names(jobs)) {
      job <- jobs[[name]]
      compare(sprintf("papi.explain of %s, %d fits / alone", name, n),
              function() seconds_of(papi.explain(job(n))),
              function() seconds_of(job(n)), 1.05, if (n < 5000L) 5L else 3L)
    }
  }
}

if (wanted("many")) {
  for (n in c(20, 200, 500, 5000)) {
    at_once <- n <= 200
    ended <- NULL
    x <- papi.explain({
      parallel::mclapply(rep(at_once, n), Sys.sleep, mc.preschedule = FALSE,
                         mc.cores = if (at_once) n else 2L)
      ended <- Sys.time()
    })
    cat(sprintf("%4d forks: %4d found; analysed in %s, to %.1f MB\n", n,
                sum(summary(x, "process")$role == "worker"),
                format_seconds(as.double(Sys.time()) - as.double(ended)),
                object.size(x) / 1e6))
  }
}

call_heavy <- c(
  "one <- function(x) x + 1", "two <- function(x) one(x) * one(x)",
  "light <- function() for (i in 1:2000) one(i)",
  "heavy <- function() for (i in 1:2000) two(i)",
  "work <- function(n) for (i in seq_len(n)) {", "  light()", "  heavy()", "}"
)

# The share of a second in which the target was off its CPU. Its own speed
# drifts by more than a watcher costs.
off_cpu <- function(pid) {
  ran <- function() {
    scan(file.path("/proc", pid, "schedstat"), n = 1L, quiet = TRUE)
  }
  Sys.sleep(1)
  before <- ran()
  seconds <- seconds_of(Sys.sleep(4))
  seconds / ((ran() - before) / 1e9)
}

if (wanted("attach")) {
  target <- start_target(c(call_heavy, "cat('ready\\n'); work(1e9)"))
  pid <- target$get_pid()
  watched <- function(command, ...) {
    watcher <- processx::process$new(command, c(...))
    on.exit(watcher$wait())
    off_cpu(pid)
  }
  slowed <- replicate(3L, c(
    alone = off_cpu(pid),
    rpapi = watched(rpapi, "explain", "--pid", pid, "--duration", 5),
    xrprof = watched("xrprof", "-p", pid, "-F", 100, "-d", 5.5)
  ))
  print(round(apply(slowed, 1L, median) / median(slowed["alone", ]), 4L))
  shares <- function(x) {
    with(summary(x, "line"), tapply(share, factor(line, 1:4), sum))
  }
  source(exprs = parse(text = call_heavy, keep.source = TRUE))
  print(round(100 * rbind(attached = shares(papi.attach(pid, 20)),
                          within = shares(papi.explain(work(1e4)))), 1L))
  compare("rpapi dump / Rscript",
          function() seconds_of(system2(rpapi, c("dump", pid), FALSE)),
          function() seconds_of(system2(rscript, c("-e", "0"), FALSE)), 2, 9L)
  target$kill()
}

if (wanted("kills")) {
  set.seed(1L)
  lines <- c(call_heavy, "cat('ready\\n')",
             "repeat {work(20); Sys.sleep(0.03)}")
  writeLines(lines, "killed.R")
  lost <- vapply(1:100, function(round) {
    run <- processx::process$new(rpapi,
                                 c("explain", "-o", "x.json", "killed.R"),
                                 stdout = "|")
    run$poll_io(6e4)
    lasted <- seconds_of(Sys.sleep(runif(1L, 0.2, 0.5)))
    run$signal(tools::SIGKILL)
    run$wait()
    lasted - papi.load("x.json.recording")$seconds
  }, 0)
  cat("100 killed scripts lost at most", format_seconds(max(lost, 0)), "\n")
  target <- start_target(lines)
  stopped <- vapply(1:100, function(round) {
    watcher <- parallel::mcparallel(papi.attach(target$get_pid(), 10))
    Sys.sleep(runif(1L, 0.15, 0.3))
    tools::pskill(watcher$pid, tools::SIGKILL)
    suppressWarnings(parallel::mccollect(watcher))
    Sys.sleep(0.01)
    any(grepl("^State:\\s+[tT]",
              readLines(file.path("/proc", target$get_pid(), "status"))))
  }, NA)
  cat("100 killed watchers left", sum(stopped), "targets stopped; alive:",
      target$is_alive(), "\n")
  target$kill()
}
