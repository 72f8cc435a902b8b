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
      as.data.frame(system.event(work(n), event, FALSE))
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
      }, "instructions")
    })
    expect_near(x[[1]], 7000, 100)
    threads <- papi.threads(x)
    expect_identical(sum(threads$count), x[[1]])
    expect_near(sort(threads$count, TRUE)[1:3], c(3000, 3000, 1000), 50)
    expect_identical(threads$thread[1], threads$pid[1])
  }
  expect_error(papi.threads(system.event(NULL, "cs", FALSE, threads = "main")),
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
    expect_printed(found$x, "without some children]")
  }
})

test_that("system.epc breaks its counts down by thread", {
  x <- in_fresh_r(env = standin(), {
    pool_start(1)
    system.epc(pool_touch(4000), "instructions")
  })
  threads <- papi.threads(x)
  expect_near(sort(threads$count[threads$event == "PAPI_TOT_INS"], TRUE)[1:2],
              c(4000, 0), 100)
})

test_that("system() commands and running children are counted", {
  sources <- setdiff(working_sources(), "papi")
  found <- in_fresh_r(vars = list(sources = sources), {
    cluster <- parallel::makeForkCluster(1)
    # Long enough to dwarf its exit, which only the resource usage includes.
    command <- "(i=0; while [ $i -lt 400000 ]; do i=$((i + 1)); done); true"
    lapply(sources, function(source) {
      options(pbdPAPI.source = source)
      ratios <- replicate(3L, {
        clock <- system.event(time <- system.time(system(command), FALSE),
                              "task-clock", FALSE)
        stopifnot(sum(time[4:5]) > 0.05)
        clock[[1]] / 1e9 / sum(time[4:5])
      })
      faults <- system.event(
        parallel::clusterEvalQ(cluster, touch_pages(50000)), "faults"
      )
      # A hypervisor can only add to the task clock.
      c(min(ratios), faults[[1]])
    })
  })
  for (one in found) {
    expect_near(one[1], 1, 0.2)
    expect_near(one[2], 51500, 1500)
  }
})

test_that("every verb counts a thread's work by default", {
  found <- on_modelled_cpu("Zen 3", {
    pool_start(1)
    work <- function(...) pool_touch(4000)
    first <- function(x, event) {
      counts <- as.data.frame(x)
      counts$count[counts$event == event][1L]
    }
    options(pbdPAPI.events = "faults")
    papi.region("work", work())
    c(
      epc = system.epc(work(), "faults", FALSE)$evt,
      flops = system.flops(work(), FALSE)$flpops / 271,
      cache = first(system.cache(work()), "PAPI_L2_DCM") / 12,
      cpuormem = first(system.cpuormem(work()), "PAPI_TOT_INS") / 1000,
      utilization = system.utilization(work(), FALSE)$ins / 1000,
      mark = papi.mark(work(), iterations = 2)$PAPI_TOT_INS / 1000,
      cachebench = first(cachebench(work(), nreps = 1), "PAPI_L2_DCM") / 12,
      flopsbench = first(flopsbench(work, data = list(1)), "PAPI_FP_OPS") / 271,
      gate = expect_counts(work(), c(faults = 1e4))$count,
      region = papi.regions()$total
    )
  })
  expect_near(found, 4000, 100)
})

test_that("kept counters follow the threads and children that come and go", {
  for (env in each_standin()) {
    found <- in_fresh_r(env = env, vars = list(stop = tempfile()), {
      count <- function(code) {
        system.event(code, "instructions", FALSE, burnin = FALSE)
      }
      count(NULL)
      runs <- list(count(touch_in_new_thread(3000)), count(touch_pages(1000)))
      pool_start(2)
      runs <- c(runs, list(count(pool_touch(1000)), count(pool_touch(500))))
      pool_touch(1, exit = TRUE)
      pool_start(2)
      runs <- c(runs, list(count(pool_touch(2000))))
      # This job inherits the open counters, and is then no child any more.
      system(paste("for i in $(seq 3000); do [ -e", stop, "] && break;",
                   "sleep 0.01; done >/dev/null 2>&1"), wait = FALSE)
      runs <- c(runs, list(count(Sys.sleep(0.2))))
      file.create(stop)
      runs
    })
    expect_near(unlist(found), c(3000, 1000, 2000, 1000, 4000, 0), 60)
    expect_near(papi.threads(found[[5]])$count, c(0, 2000, 2000), 60)
  }
})

test_that("papi.mark() charges a pool's work to the code that asked for it", {
  x <- in_fresh_r({
    pool_start(8)
    list(
      mixed = papi.mark(c(), pool_touch(10), touch_pages(1), check = FALSE,
                        events = "faults", iterations = 100),
      prepared = papi.mark(touch_pages(1), setup_each = pool_touch(10),
                           events = "faults", iterations = 100)
    )
  })
  expect_identical(x$mixed[["perf::PAGE-FAULTS"]], c(0, 80, 1))
  samples <- as.data.frame(x$prepared, samples = TRUE)
  expect_lt(max(samples$count), 80)
})

test_that("a source that cannot follow threads says so beside its count", {
  skip_without_papi()
  if (!"papi" %in% working_sources()) skip("PAPI does not know this CPU")
  found <- in_fresh_r(env = kernel_events_standin(hw_errno = 2L), {
    count <- function() system.event(touch_in_new_thread(30000), "faults")
    list(chosen = count(), papi = {
      options(pbdPAPI.source = "papi")
      count()
    })
  })
  expect_near(found$chosen[[1]], 30000, 100)
  expect_printed(found$papi, "papi, R's thread only]")
  expect_note(found$papi, "other_threads")
})

test_that("work that one thread's count leaves out is pointed out", {
  found <- in_fresh_r({
    main <- function(code) system.epc(code, "faults", threads = "main")
    list(main(touch_in_new_thread(50000)),
         main(parallel::mclapply(c(0.05, 0.05), spin, mc.cores = 2)),
         main(spin(0.3)), system.epc(touch_in_new_thread(50000), "faults"))
  })
  left_out <- vapply(found, function(x) "other_threads" %in% codes_of(x), NA)
  expect_identical(left_out, c(TRUE, TRUE, FALSE, FALSE))
  expect_printed(found[[1]], "R's thread only]")
  expect_identical(papi.compare(found[[1]], found[[4]])$change[1], NA_real_)
  expect_near(papi.compare(found[[3]], found[[4]])$difference[1], 50000, 500)
  set <- papi.eventset("faults")
  papi.start(set)
  touch_in_new_thread(50000)
  expect_message(count <- papi.stop(set), class = "papi_message")
  expect_lt(count, 1000)
})

test_that("200 threads x 6 events leave R its descriptors, or fail cleanly", {
  for (env in each_standin()) {
    found <- in_fresh_r(env = env, {
      events <- c("TOT_INS", "BR_INS", "BR_MSP", "L1_DCM", "faults",
                  "minor-faults")
      low <- function() sum(as.integer(list.files("/proc/self/fd")) < 300L)
      limit <- function() system("ulimit -n", intern = TRUE)
      count <- function(code) {
        tryCatch(system.event(code, events), error = identity)
      }
      raised <- cap_descriptors(4096)
      limit_descriptors(300)
      pool_start(200)
      pool_touch(1)
      before <- low()
      counted <- count(pool_touch(40))
      count(meanwhile <- list(low() - before, limit()))
      cap_descriptors(300)
      list(raised = raised, counted = counted, meanwhile = meanwhile,
           refused = count(pool_touch(40)), leaked = low() - before)
    })
    if (!found$raised) skip("the hard limit on descriptors is below 4096")
    expect_near(unlist(found$counted), 8000, 200)
    expect_identical(found$meanwhile, list(0L, "300"))
    expect_s3_class(found$refused, "papi_error_unavailable")
    expect_match(conditionMessage(found$refused), "ulimit -n")
    expect_identical(found$leaked, 0L)
  }
})

test_that("a threaded OpenBLAS product agrees with system.time", {
  blas <- skip_without_openblas()
  preload <- trimws(paste(Sys.getenv("LD_PRELOAD"), blas))
  env <- c(LD_PRELOAD = preload, OPENBLAS_NUM_THREADS = 2)
  ratios <- in_fresh_r(env = env, {
    m <- matrix(runif(2.25e6), 1500)
    replicate(5L, {
      x <- papi.stat(time <- system.time(m %*% m, FALSE), gcFirst = FALSE)
      c(x$proc_time, x[["task-clock"]] / 1e9) / sum(time[1:2])
    })
  })
  expect_near(median(ratios[1L, ]), 1, 0.05)
  # A hypervisor can only add to the task clock.
  expect_near(min(ratios[2L, ]), 1, 0.1)
})
