# A thread that was there before, a new one and two forks touch 100,000 pages.
# What the forks themselves cost is measured with no pages, and taken off.
whole_process <- quote({
  work <- function(n) {
    pool_touch(n)
    touch_in_new_thread(2 * n)
    parallel::mclapply(c(3, 4) * n, touch_pages, mc.cores = 2)
  }
  pool_start(1)
  for (i in 1:3) work(0)
  lapply(sources, function(source) {
    options(pbdPAPI.source = source)
    count <- function(n) {
      as.data.frame(system.event(work(n), event, FALSE, threads = "all"))
    }
    count(0)
    idle <- count(0)$count
    counts <- rbind(count(10000), count(10000))
    transform(counts, count = count - idle)
  })
})

test_that("all threads and children are counted, twice in a row", {
  sources <- c(list(NULL), as.list(setdiff(working_sources(), "papi")))
  found <- in_fresh_r(eval(code), vars = list(
    code = whole_process, sources = sources, event = "page-faults"
  ))
  for (counts in found) expect_near(counts$count, 100000, 2000)
})

test_that("the same holds for presets through PAPI and through perf", {
  found <- in_fresh_r(eval(code), papi_standin(), list(
    code = whole_process, sources = c("papi", "perf"), event = "PAPI_TOT_INS"
  ))
  expect_identical(c(found[[1]]$source[1], found[[2]]$source[1]),
                   c("papi", "perf"))
  for (counts in found) {
    expect_near(counts$count, 100000, 2000)
    expect_identical(counts$method, rep("counted", 2))
  }
})

test_that("a thread that exits loses nothing, and has its own row", {
  for (env in each_standin()) {
    x <- in_fresh_r(env = env, {
      pool_start(2)
      system.event({
        pool_touch(3000, exit = TRUE)
        touch_pages(1000)
      }, "instructions", threads = "all")
    })
    expect_near(x[[1]], 7000, 100)
    threads <- papi.threads(x)
    expect_identical(sum(threads$count), x[[1]])
    expect_near(sort(threads$count, TRUE)[1:3], c(3000, 3000, 1000), 50)
    expect_identical(threads$thread[1], threads$pid[1])
  }
  expect_error(papi.threads(system.event(NULL, "cs", FALSE)),
               class = "papi_error_unavailable")
  expect_error(papi.threads(1), class = "papi_error_argument")
})

test_that("a child that may not be observed is NA, and is pointed out", {
  for (env in each_standin()) {
    found <- in_fresh_r(env = env, {
      cluster <- parallel::makeForkCluster(1)
      child <- parallel::clusterEvalQ(cluster, Sys.getpid())[[1]]
      Sys.setenv(STANDIN_OFF_LIMITS = child)
      x <- system.event(touch_pages(3000), "instructions", threads = "all")
      parallel::stopCluster(cluster)
      list(x = x, child = child)
    })
    threads <- papi.threads(found$x)
    expect_identical(is.na(threads$count), threads$pid == found$child)
    expect_true(anyNA(threads$count))
    expect_near(found$x[[1]], 3000, 100)
    expect_note(found$x, "children_refused")
  }
})

test_that("system.epc breaks its counts down by thread", {
  x <- in_fresh_r(env = standin(), {
    pool_start(1)
    system.epc(pool_touch(4000), "instructions", threads = "all")
  })
  threads <- papi.threads(x)
  expect_near(sort(threads$count[threads$event == "PAPI_TOT_INS"], TRUE)[1:2],
              c(4000, 0), 100)
})

test_that("system() commands and running children are counted", {
  sources <- setdiff(working_sources(), "papi")
  noisy("the task clock includes time stolen by a hypervisor", {
    found <- in_fresh_r(vars = list(sources = sources), {
      cluster <- parallel::makeForkCluster(1)
      command <- "dd if=/dev/zero of=/dev/null bs=1 count=200000 2>/dev/null"
      lapply(sources, function(source) {
        options(pbdPAPI.source = source)
        all <- function(...) system.event(..., threads = "all")
        clock <- all(time <- system.time(system(command), FALSE),
                     "task-clock")
        faults <- all(parallel::clusterEvalQ(cluster, touch_pages(50000)),
                      "faults")
        c(clock[[1]] / 1e9 / sum(time[4:5]), faults[[1]])
      })
    })
    for (one in found) {
      expect_near(one[1], 1, 0.2)
      expect_near(one[2], 51500, 1500)
    }
  })
})

test_that("work in other threads or children is pointed out", {
  left_out <- in_fresh_r(vapply(list(
    system.epc(touch_in_new_thread(50000), "faults"),
    system.epc(parallel::mclapply(c(0.05, 0.05), spin, mc.cores = 2), "faults"),
    system.epc(spin(0.3), "faults")
  ), function(x) "other_threads" %in% papi.notes(x)$code, NA))
  expect_identical(left_out, c(TRUE, TRUE, FALSE))
  set <- papi.eventset("faults")
  papi.start(set)
  touch_in_new_thread(50000)
  expect_message(count <- papi.stop(set), class = "papi_message")
  expect_lt(count, 1000)
})

test_that("256 threads x 6 events count, or fail cleanly at the limit", {
  for (env in each_standin()) {
    found <- in_fresh_r(env = env, {
      events <- c("TOT_INS", "BR_INS", "BR_MSP", "L1_DCM", "faults",
                  "minor-faults")
      count <- function() {
        tryCatch(system.event(pool_touch(40), events, threads = "all"),
                 error = identity)
      }
      raised <- limit_descriptors(4096)
      pool_start(255)
      pool_touch(1)
      counted <- count()
      limit_descriptors(300)
      before <- length(list.files("/proc/self/fd"))
      refused <- count()
      list(raised = raised, counted = counted, refused = refused,
           leaked = length(list.files("/proc/self/fd")) - before)
    })
    if (!found$raised) skip("the hard limit on descriptors is below 4096")
    expect_near(unlist(found$counted), 10200, 200)
    expect_s3_class(found$refused, "papi_error_unavailable")
    expect_match(conditionMessage(found$refused), "ulimit -n")
    expect_identical(found$leaked, 0L)
  }
})

test_that("a threaded OpenBLAS product agrees with system.time", {
  blas <- skip_without_openblas()
  preload <- trimws(paste(Sys.getenv("LD_PRELOAD"), blas))
  env <- c(LD_PRELOAD = preload, OPENBLAS_NUM_THREADS = 2)
  noisy("the task clock includes time stolen by a hypervisor", {
    found <- in_fresh_r(env = env, {
      m <- matrix(runif(4e6), 2000)
      x <- papi.stat(time <- system.time(for (i in 1:2) m %*% m, FALSE))
      list(x = x, cpu = sum(time[1:2]))
    })
    expect_near(found$x$proc_time / found$cpu, 1, 0.05)
    expect_near(found$x[["task-clock"]] / 1e9 / found$cpu, 1.05, 0.1)
  })
})
