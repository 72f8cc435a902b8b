# A worker that exists before the measurement, and faults when it is asked to.
# `spare` descriptors are free while it is counted.
count_with_spare <- function(source, spares) {
  in_fresh_r(vars = list(source = source, spares = spares), {
    options(pbdPAPI.source = source)
    cluster <- parallel::makeForkCluster(1L)
    task <- function() parallel::clusterEvalQ(cluster, touch_pages(5000L))
    count <- function(code) {
      system.event(code, "page-faults", gcFirst = FALSE, threads = "all")
    }
    count(task())
    used <- as.integer(list.files("/proc/self/fd"))
    used <- used[file.exists(paste0("/proc/self/fd/", used))]
    free <- setdiff(0:200, used)
    limited <- function(spare, before) {
      on.exit(limit_descriptors(1000L))
      if (before) limit_descriptors(free[spare + 1L])
      tryCatch(count({
        task()
        limit_descriptors(free[spare + 1L])
      })[[1L]], papi_error_unavailable = function(error) NA)
    }
    counts <- list(before = vapply(spares, limited, 0, TRUE),
                   meanwhile = vapply(spares, limited, 0, FALSE))
    parallel::stopCluster(cluster)
    counts
  })
}

test_that("near the descriptor limit, a child is counted whole or not at all", {
  for (source in working_sources()) {
    if (misses_threads(source, new_scope("all"))) next
    for (counts in count_with_spare(source, c(0:6, 40L))) {
      expect_false(is.na(counts[8L]))
      expect_near(counts[!is.na(counts)], 5500, 500)
    }
  }
})

test_that("CPU time that leaves out a child is not given", {
  found <- in_fresh_r({
    cluster <- parallel::makeForkCluster(1L)
    papi.stat(NULL)
    x <- papi.stat({
      parallel::clusterEvalQ(cluster, spin(0.2))
      limit_descriptors(0L)
    })
    limit_descriptors(1000L)
    parallel::stopCluster(cluster)
    x
  })
  expect_identical(found$proc_time, NA_real_)
  expect_printed(found, "page-faults|PAGE-FAULTS")
})

# What the programs that R runs have open, but for streams and R's own pipes.
inherited_files <- function() {
  command <- "for fd in /proc/$$/fd/*; do echo ${fd##*/} $(readlink $fd); done"
  connection <- pipe(command)
  on.exit(close(connection))
  files <- c(readLines(connection), system(command, intern = TRUE))
  unique(grep("^([3-9]|[0-9]{2,}) (?!pipe|/dev/null)", files, value = TRUE,
              perl = TRUE))
}

test_that("programs that measured code runs inherit no counter", {
  environment(inherited_files) <- baseenv()
  for (env in c(list(character()), each_standin())) {
    leaked <- in_fresh_r(env = env, vars = list(files = inherited_files), {
      before <- files()
      seen <- NULL
      look <- function() seen <<- c(seen, files())
      pool_start(2L)
      for (threads in c("main", "all", "main")) {
        papi.stat(look(), threads = threads)
        system.event(papi.region("a", look()), "page-faults", threads = threads)
      }
      papi.trace(look())
      look()
      setdiff(seen, before)
    })
    expect_identical(leaked, character())
  }
})

test_that("programs that a script runs inherit what they do under Rscript", {
  file <- withr::local_tempfile(lines = c(
    "x <- pbdPAPI::papi.region('a', system('ls /proc/self/fd'))",
    "writeLines(readLines(pipe('ls /proc/self/fd')))"
  ))
  alone <- withr::local_tempfile(lines = sub("pbdPAPI::papi.region", "c",
                                             readLines(file)))
  expect_identical(rpapi("stat", file)$stdout,
                   run_command(rscript_path(), alone)$stdout)
})

test_that("programs that simulated code runs inherit no file of the worker", {
  skip_without_simulation()
  environment(inherited_files) <- baseenv()
  files <- suppressMessages(
    papi.simulate(inherited_files(), events = "PAPI_TOT_INS")
  )
  expect_identical(setdiff(files, inherited_files()), character())
})

test_that("counters that have expired give their descriptors back", {
  open <- in_fresh_r({
    cache <- asNamespace("pbdPAPI")$plan_cache
    vapply(1:5, function(turn) {
      papi.stat(NULL, gcFirst = FALSE)
      cache$entries[[1L]]$expiry <- 0
      gc(FALSE)
      c(length(cache$entries), length(dir("/proc/self/fd")))
    }, integer(2L))
  })
  expect_identical(open[, 5L], open[, 1L])
})
