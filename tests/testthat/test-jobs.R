# Explanations of jobs with workers.

test_that("each kind of worker gives its hot line, and its share of the work", {
  withr::local_dir(withr::local_tempdir())
  for (kind in setdiff(names(job_kinds), "mirai")) {
    skip_if_not_installed(job_kinds[[kind]][["package"]])
    x <- explain_job(kind, c(0.9, 0.3))
    took <- sort(scan("took", quiet = TRUE), decreasing = TRUE)
    lines <- summary(x, "line")
    lines <- lines[lines$line %in% 2:3, ]
    expect_identical(lines$line[1L], 3L, label = kind)
    expect_near(sum(lines$others), sum(took), 0.2)
    expect_near(seconds_in_tasks(x), took, 0.15)
    # A worker's start is busy too, and may be slow. A task's ends are known to
    # a sample, which is 8 ms of CPU and several times that on a busy machine.
    expect_true(all(busiest_workers(x) > took - 0.1), label = kind)
    expect_equal(sum(summary(x, "cause")$seconds), x$seconds)
  }
})

test_that("workers from before are read, or sample themselves if asked", {
  skip_unless_readable()
  found <- in_fresh_r(vars = list(lines = task_lines), {
    source(textConnection(lines), keep.source = TRUE)
    cl <- parallel::makeCluster(2L, master = "127.0.0.1")
    job <- quote(parallel::parLapply(cl, c(0.6, 0.2), task))
    before <- Sys.getenv()
    all <- list(papi.explain(job), papi.explain(job, cluster = cl))
    parallel::stopCluster(cl)
    list(all = all, is_same = identical(Sys.getenv(), before))
  })
  expect_true(found$is_same)
  for (x in found$all) {
    expect_identical(summary(x, "line")$line[1L], 3L)
    expect_near(busiest_workers(x), c(0.6, 0.2), 0.12)
    expect_true("imbalance" %in% x$findings$code)
    expect_near(x$workers[c("workers", "used", "gain")], c(2, 0.67, 0.2), 0.15)
  }
  expect_identical(is.na(vapply(found$all, `[[`, 0, "bytes")), c(TRUE, FALSE))
  expect_error(papi.explain(stop("ran"), cluster = 2),
               class = "papi_error_argument")
})

test_that("a worker that outlives the job is left as it would be alone", {
  states <- in_fresh_r({
    state <- function() {
      Sys.sleep(0.3)
      list(sort(loadedNamespaces()), sort(names(getLoadedDLLs())),
           ls(globalenv(), all.names = TRUE),
           length(dir("/proc/self/task")),
           grep("memfd|^/proc|[.]so",
                Sys.readlink(dir("/proc/self/fd", full.names = TRUE)),
                value = TRUE))
    }
    start <- function() parallel::makeCluster(1L, master = "127.0.0.1")
    alone <- start()
    papi.explain(followed <- start())
    lapply(list(alone, followed), function(cl) {
      on.exit(parallel::stopCluster(cl))
      parallel::clusterCall(cl, state)
    })
  })
  expect_identical(states[[2L]], states[[1L]])
})

test_that("what a future is given is placed where it was written", {
  skip_if_not_installed("future")
  script <- local_script("future::plan('multicore', workers = 2)",
                         "future::value(future::future({",
                         "  Sys.sleep(0.4)", "}))")
  file <- withr::local_tempfile(fileext = ".json")
  rpapi("explain", "-o", file, script)
  expect_near(with(summary(papi.load(file), "line"), others[line %in% 4L]), 0.4,
              0.1)
})

test_that("a worker that only waits for its own is no member of the team", {
  x <- papi.explain(parallel::mccollect(parallel::mcparallel(
    parallel::mclapply(c(0.3, 0.3), function(s) Sys.sleep(s), mc.cores = 2L)
  )))
  expect_identical(x$workers[["workers"]], 2)
  expect_printed(x, "in the main process, .* in the largest worker")
})

test_that("another R's top level is not taken for a function that never ran", {
  script <- local_script(
    "never <- function() Sys.sleep(0.1 + 0.2)",
    "system2(file.path(R.home('bin'), 'Rscript'),",
    "        c('-e', shQuote('Sys.sleep(0.1 + 0.2)')))"
  )
  file <- withr::local_tempfile(fileext = ".json")
  rpapi("explain", "-o", file, script)
  lines <- summary(papi.load(file), "line")
  expect_identical(setdiff(lines$line[lines$others > 0], NA), 3L)
})

test_that("a profile has the events of forks, and none of them is lost", {
  skip_without_perf()
  p <- papi.profile(gcFirst = FALSE, event = "page-faults", {
    parallel::mclapply(1:30, function(i) touch_pages(2000L), mc.cores = 2L,
                       mc.preschedule = FALSE)
  })
  expect_identical(sum(summary(p, "process")$role == "worker"), 30L)
  expect_near(with(summary(p), total[name == "touch_pages"]), 60000, 3000)
})

test_that("a command is named with its time, and other threads by their call", {
  skip_if_not_installed("processx")
  earlier <- processx::process$new("perl", stdout = "|", c(
    "-e", "1 until (times)[0] > 0.2; $| = 1; print qq(ready\\n); sleep 100"
  ))
  withr::defer(earlier$kill())
  earlier$poll_io(6e4)
  x <- papi.explain(system("sleep 0.3"))
  expect_printed(x, "Commands: sleep [23]")
  expect_lt(x$others_seconds, 0.1)
  expect_identical(summary(x, "process")$role, c("main", "command")[
    order(-x$profile$processes$busy)
  ])
  cramped <- native_function("c_cramped_thread")
  x <- papi.explain(cramped(0L))
  expect_near(sum(summary(x, "call")$others), 0.2, 0.04)
  expect_near(with(summary(x, "cause"), seconds[cause == "compiled"]), 0.2,
              0.05)
})

test_that("the bytes and the object that are sent to workers are named", {
  x <- in_fresh_r({
    table <- runif(1e7)
    papi.explain({
      cl <- parallel::makeCluster(2L, master = "127.0.0.1")
      for (i in 1:2) parallel::clusterExport(cl, "table")
      parallel::stopCluster(cl)
    })
  })
  expect_match(with(x$findings, evidence[code == "data_transfer"]),
               "sends 320 MB .*`table` has 80 MB")
})

test_that("each pattern of idle workers gets its own finding, and no other", {
  code_for <- function(..., cpus = 4, messages = 4, sent = 0) {
    pool <- utils::modifyList(list(
      stack = 1L, seconds = 2, workers = 4L, started = 0L, busy = 7.8,
      longest = 2,
      cpu = 7.8, starved = 0, covered = 2, starting = 0, transfer = 0,
      threads = 1
    ), list(...))
    job <- list(cpus = cpus, sent = sent, received = 0, messages = messages,
                largest = function(call) NULL)
    facts <- new_table(call = 1L, file = "a.R", line = 1L, name = "f")
    toString(worker_findings(as_table(pool), job, facts, 2)$code)
  }
  expect_identical(code_for(), "")
  expect_identical(code_for(busy = 3, cpu = 3), "imbalance")
  expect_identical(code_for(busy = 3, cpu = 2, cpus = 1), "")
  expect_identical(code_for(threads = 4, starved = 5, cpu = 2.8),
                   "oversubscribed")
  idle <- list(busy = 0.2, cpu = 0.2, longest = 0.05, covered = 0.2)
  expect_identical(do.call(code_for, c(idle, messages = 5000)), "tiny_tasks")
  expect_identical(do.call(code_for, c(idle, transfer = 1.5, sent = 1e9)),
                   "data_transfer")
  expect_identical(do.call(code_for, c(idle, starting = 1.8)), "")
})

test_that("the CPUs are those that the control groups allow", {
  root <- made_up_root(list("job/cpu.max" = "50000 100000",
                            "job/step/cpu.max" = "max 100000",
                            "old/cpu.cfs_quota_us" = "-1",
                            "old/cpu.cfs_period_us" = "100000"))
  expect_identical(allowed_cpus(folders = file.path(root,
                                                    c("job", "job/step"))), 0.5)
  expect_equal(allowed_cpus(folders = file.path(root, "old")),
               length(parallel::mcaffinity()))
})

test_that("the ranks of a job fold into one explanation", {
  script <- local_script(
    task_lines, "task(0.9 / 3^as.integer(Sys.getenv('OMPI_COMM_WORLD_RANK')))"
  )
  folder <- withr::local_tempdir()
  mpirun(2L, rpapi_path(), "explain", "-o", folder, script)
  x <- papi.load(folder)
  expect_identical(summary(x, "line")$line[1L], 4L)
  expect_equal(sum(summary(x, "cause")$seconds), x$seconds)
  # The tasks go by the clock. A rank's start is busy too, and may be slow.
  expect_near(with(summary(x, "line"), sum(seconds[line %in% 4L])), 0.6, 0.1)
  expect_true(all(summary(x, "process")$busy > c(0.85, 0.28)))
  expect_true("imbalance" %in% x$findings$code)
  expect_note(x, "ranks_folded")
  expect_identical(papi.load(papi.save(x, file.path(folder, "all.json"))), x)
})
