test_that("without hardware it reports what there is, and why not more", {
  for (env in list(no_pmu(), standin(errno = 1))) {
    x <- in_fresh_r(papi.stat(touch_in_new_thread(20000)), env)
    expect_near(x[["page-faults"]], 20000, 100)
    expect_equal(x$cpus_used, x$proc_time / x$real_time)
    expect_null(x$ipc)
    expect_note(x, "not_available", "instructions", "no PMU|seccomp")
  }
})

test_that("it fills the counters, and prints ratios beside counts", {
  x <- in_fresh_r(papi.stat(touch_pages(5000)), standin(counters = 3))
  counts <- as.data.frame(x)
  expect_identical(grep("^PAPI", counts$event, value = TRUE),
                   c("PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_BR_MSP"))
  expect_identical(x$ipc, x$PAPI_TOT_INS / x$PAPI_TOT_CYC)
  lines <- capture.output(print(x))
  expect_match(lines, "^PAPI_TOT_INS .* per cycle$", all = FALSE)
  expect_note(x, "not_available", "L1 misses", no_room)
  expect_lte(max(nchar(lines)), 80)
  expect_output(print(x["ipc"]), "ipc .* per cycle")
})

test_that("chosen events are counted or NA, with the ratios they allow", {
  x <- in_fresh_r(env = standin(), {
    papi.stat(touch_pages(5000), c("branches", "branch-misses", "CSR_FAL"))
  })
  expect_equal(x$branch_miss_rate, 1, tolerance = 0.01)
  expect_identical(x$PAPI_CSR_FAL, NA_real_)
  expect_printed(x, "% of branches")
  expect_error(papi.stat(stop("ran"), "nonesuch"),
               class = "papi_error_unknown_event")
  expect_error(papi.stat(stop("ran"), gcfirst = FALSE), "gcfirst",
               class = "papi_error_argument")
})

test_that("it says what its times leave out, and outlasts a descriptor limit", {
  found <- in_fresh_r(env = standin(), {
    collect <- function(i) for (k in 1:4) gc()
    forked <- papi.stat(parallel::mclapply(1:2, collect, mc.cores = 2))
    pool_start(128)
    cap_descriptors(300)
    list(forked, papi.stat(pool_touch(100), threads = "all"))
  })
  expect_note(found[[1]], "gc_without_children")
  expect_near(found[[2]][["faults"]], 13000, 500)
  expect_note(found[[2]], "not_available", "ulimit")
  run <- list(counts = new_counts("perf::TASK-CLOCK", 1e9, "perf"),
              proc_time = 0.1)
  expect_identical(note_codes(clock_note(run)), "clock_excess")
  expect_null(clock_note(modifyList(run, list(proc_time = 0.95))))
})

test_that("a reading is given only where the numbers support it", {
  collecting <- papi.stat(for (i in 1:5) gc())
  expect_gt(collecting$gc_time, 0.5 * collecting$proc_time)
  is_starved <- isTRUE(collecting$starved_time > 0.5 * collecting$real_time)
  expect_match(attr(collecting, "reading"),
               paste0("Garbage collection", if (is_starved) "|Starved"))
  expect_printed(papi.stat(Sys.sleep(0.3), threads = "main"), "waiting")
  expect_null(attr(papi.stat(), "reading"))
  expect_identical(papi.stat()$gc_time, 0)

  reading <- function(..., instructions = 1e9, method = "counted") {
    stat_reading(list(
      counts = new_counts("PAPI_TOT_INS", instructions, "papi", method),
      real_time = 1, gc_time = 0, notes = NULL
    ), c(cpus_used = 1, ...))
  }
  expect_match(reading(ipc = 0.4, l3_mpki = 9), "Memory bound")
  expect_match(reading(ipc = 1, branch_mpki = 20), "branches")
  expect_match(reading(ipc = 3), "fewer instructions")
  expect_null(reading(ipc = 3, method = "estimated"))
  expect_null(reading(ipc = 1.2, l3_mpki = 0.1))
  expect_null(reading(ipc = 0.4, l3_mpki = 9, instructions = 1000))
})

test_that("a counter that reads 0 through real work is called implausible", {
  counts <- new_counts(c("PAPI_TOT_CYC", "PAPI_BR_INS"), c(1e9, 0), "papi")
  expect_identical(dead_counter_note(counts),
                   note("dead_counter", events = "PAPI_BR_INS"))
  counts$count[1] <- 100
  expect_null(dead_counter_note(counts))
})
