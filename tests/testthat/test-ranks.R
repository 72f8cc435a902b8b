local_rank_files <- function(counts, env = parent.frame()) {
  folder <- withr::local_tempdir(.local_envir = env)
  for (rank in seq_along(counts) - 1L) {
    papi.save(data.frame(region = "a", step = 1:2, event = "E",
                         count = counts[[rank + 1L]], source = "perf"),
              file.path(folder, paste0("rank-", rank, ".csv")))
  }
  folder
}

local_cluster <- function(env = parent.frame()) {
  withr::local_envvar(R_LIBS = paste(.libPaths(), collapse = ":"), R_TESTS = "")
  cl <- parallel::makeCluster(2L, master = "127.0.0.1")
  withr::defer(envir = env, for (at in 1:2) {
    try(parallel::stopCluster(cl[at]), TRUE)
    try(close(cl[[at]]$con), TRUE)
  })
  parallel::clusterCall(cl, source, local_script())
  cl
}

in_workspace <- function(fun) {
  environment(fun) <- globalenv()
  fun
}

test_that("the summary adds up steps and gives the imbalance", {
  x <- papi.load(local_rank_files(list(c(1, 1), c(2, 2), c(5, 7), c(1, NA))))
  expect_equal(x$rank, rep(0:3, each = 2L))
  expect_equal(
    unlist(summary(x)[c("ranks", "min", "mean", "max", "imbalance",
                        "max_rank")], use.names = FALSE),
    c(3, 2, 6, 12, 2, 2)
  )
  expect_output(print(x), "2 +a +2 +E +7 +perf")
})

test_that("a bad rank file is a marked gap, and a twin an error", {
  folder <- local_rank_files(list(1, 2))
  writeLines("{\"format\": ", file.path(folder, "rank-2.json"))
  writeLines("not a result", file.path(folder, "notes.txt"))
  expect_warning(x <- papi.load(folder), class = "papi_warning")
  expect_note(x, "file_unread", "rank-2.json")
  expect_equal(x$count, c(1, 1, 2, 2, NA))
  expect_note(x, "ranks_missing", "^2$")
  file.copy(file.path(folder, "rank-1.csv"), file.path(folder, "rank_01.csv"))
  expect_error(papi.load(folder), "same rank", class = "papi_error_file")
  expect_error(papi.load(withr::local_tempdir()), class = "papi_error_file")
})

test_that("what an earlier job left in a folder is not merged", {
  skip_if_not_installed("jsonlite")
  folder <- withr::local_tempdir()
  total <- papi.stat(NULL, "page-faults")
  save_rank <- function(rank, ranks, job, age) {
    place <- list(host = "a", rank = rank, ranks = ranks, job = job)
    file <- file.path(folder, rank_file_name(rank))
    papi.save(new_script("a.R", 0L, total, place = place), file)
    Sys.setFileTime(file, Sys.time() - age)
  }
  for (rank in 0:2) save_rank(rank, 3L, "old", 100)
  save_rank(0L, 2L, "new", 10)
  expect_warning(x <- papi.load(folder), class = "papi_warning")
  expect_note(x, "earlier_job", "rank-000001")
  expect_identical(x$rank, 0:1)
  expect_identical(is.na(x$count), c(FALSE, TRUE))
})

test_that("each launcher's rank names a file", {
  skip_if_not_installed("jsonlite")
  file <- local_script("touch_pages(as.integer(commandArgs(TRUE)))",
                       "setwd(tempdir())")
  withr::local_dir(withr::local_tempdir())
  first <- rpapi("stat", "-o", "out", file, 5000,
                 env = c(PMI_RANK = "0", PMI_SIZE = "3"))
  slurm <- c(SLURM_PROCID = "2", SLURM_STEP_NUM_TASKS = "3")
  third <- rpapi("stat", "-o", "out", file, 9000, env = slurm)
  expect_match(first$stderr, "rank 0 of 3")
  expect_identical(third$stderr, "")
  expect_warning(x <- papi.load("out"), text_of("no_file", ranks = 1L),
                 fixed = TRUE)
  rows <- faults_of(x[x$line %in% 2, ])
  expect_equal(rows$rank, c(0, 2))
  expect_near(rows$count, c(5000, 9000), 50)
  expect_equal(x$reason[x$rank == 1L], "no file was written")
  expect_match(rpapi("stat", "-o", "x.json", file, env = slurm)$stderr,
               "Every rank")
})

test_that("four MPI ranks each count their own pages", {
  skip_if_not_installed("jsonlite")
  # skip_if_not_installed() would load it, and so start MPI in this process.
  skip_if(!nzchar(system.file(package = "pbdMPI")), "pbdMPI is not installed")
  folder <- withr::local_tempdir()
  file <- local_script(
    "library(pbdPAPI)", "rank <- pbdMPI::comm.rank()",
    "touch <- function() touch_pages(5000L * (rank + 1L))",
    "touch <- compiler::cmpfun(touch)",
    "for (i in 1:2) papi.region('work', touch(), steps = TRUE)",
    "if (rank == 3L) papi.region('extra', touch())",
    "bad <- try(papi.gather(if (rank != 1L) papi.regions()), silent = TRUE)",
    "rooted <- papi.gather(root = 2L)",
    "x <- list(all = papi.gather(), bad = bad, rooted = rooted)",
    "saveRDS(x, file.path(commandArgs(TRUE), rank))", "pbdMPI::finalize()"
  )
  run <- mpirun(4L, rpapi_path(), "stat", "-o", folder, file, folder)
  expect_identical(run$status, 0L, info = run$stderr)
  seen <- lapply(file.path(folder, 0:3), readRDS)
  expect_identical(seen[[1L]]$all, seen[[4L]]$all)
  expect_identical(seen[[3L]]$rooted, seen[[3L]]$all)
  expect_null(seen[[1L]]$rooted)
  expect_match(seen[[1L]]$bad, "Rank 1 had nothing to gather")
  truth <- rep(5000 * 1:4, each = 2L)
  for (x in list(seen[[1L]]$all, papi.load(folder))) {
    work <- faults_of(x[x$region %in% "work", ])
    expect_equal(work$rank, rep(0:3, each = 2L))
    expect_equal(work$step, rep(1:2, 4L))
    expect_equal(unique(work$host), Sys.info()[["nodename"]])
    expect_near(work$count, truth, truth / 100)
    expect_near(summary(work)$imbalance, 1.6, 0.02)
    expect_equal(unique(x$rank[x$region %in% "extra"]), 3L)
  }
})

test_that("a cluster's workers each count their own pages", {
  cl <- local_cluster()
  pages <- c(40000L, 80000L)
  touch <- in_workspace(function(n) touch_pages(n))
  x <- papi.cluster(cl, done <- parallel::clusterApply(cl, pages, touch))
  expect_length(done, 2L)
  expect_equal(faults_of(x)$rank, 1:2)
  expect_near(faults_of(x)$count, pages, pages / 100)

  expect_error(papi.cluster(cl, stop("ran"), "nonsense"), "On worker 1",
               class = "papi_error_unknown_event")
  expect_error(papi.cluster(cl, stop("mine")), "^mine$")
  expect_equal(parallel::clusterEvalQ(cl, pbdPAPI:::is_nested()),
               list(FALSE, FALSE))
  expect_error(papi.cluster(2, NULL), class = "papi_error_argument")
})

test_that("a dead worker does not cost the counts of the others", {
  work <- in_workspace(function(n) if (n == 0L) quit("no") else touch_pages(n))
  cl <- local_cluster()
  error <- expect_error(
    papi.cluster(cl, parallel::clusterApply(cl, c(0L, 40000L), work), "faults"),
    "Worker 1 died", class = "papi_error_state"
  )
  expect_identical(error$counts$count[1L], NA_real_)
  expect_near(error$counts$count[2L], 40000, 400)
  expect_equal(parallel::clusterEvalQ(cl[2L], 42), list(42))
  expect_error(papi.cluster(cl, stop("ran")), "Worker 1 does not answer")
  cl <- cl[2L]
  expect_warning(
    x <- papi.cluster(cl, try(parallel::clusterCall(cl, work, 0L), TRUE)),
    "died"
  )
  expect_match(x$reason, "died")
})

test_that("the summary keeps inputs apart, and says what its counts lack", {
  folder <- withr::local_tempdir()
  for (rank in 0:1) {
    papi.save(data.frame(expression = "f", n = c(1, 2), event = "E",
                         count = c(1e9, 3e9) * (rank + 1), source = "perf",
                         method = c("counted", "scaled")[rank + 1L]),
              file.path(folder, paste0("rank-", rank, ".csv")))
  }
  writeLines("cut short", file.path(folder, "rank-2.csv"))
  x <- summary(suppressWarnings(papi.load(folder)))
  expect_identical(x$max, c(2e9, 6e9))
  expect_printed(x, "E \\[perf; perf, scaled\\].*f, n 2 2 3,000,000,000")
  expect_note(x, "ranks_missing", "^2$")
  expect_output(print(x[c("n", "max")]), "max")
  skip_if_not_installed("jsonlite")
  expect_identical(papi.load(papi.save(x, file.path(folder, "x.json"))), x)
})

test_that("a cluster's refusals give advice that can be followed", {
  cl <- local_cluster()
  expect_error(papi.cluster(cl[c(1L, 1L)], stop()), "worker twice")
  withr::local_options(pbdPAPI.source = "os")
  error <- expect_error(papi.cluster(cl, stop(), "PAPI_TOT_INS"), "On worker 1",
                        class = "papi_error_unavailable")
  expect_false(grepl("papi.simulate", conditionMessage(error), fixed = TRUE))
})
