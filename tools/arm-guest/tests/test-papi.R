# A Cortex-A57: libpfm knows it, and the emulator counts instructions and cycles
# (one each per instruction). Its other events open and read 0.

test_that("this is an ordinary user, with no network device", {
  expect_identical(Sys.info()[["effective_user"]], "guest")
  expect_identical(list.files("/sys/class/net"), "lo")
})

test_that("a loop of 2,000,000 instructions is counted within 0.05%", {
  first <- count_loop()
  later <- count_loop()
  report("loop, first measurement", first$evt)
  report("loop, second measurement", later$evt)
  for (result in list(first, later)) {
    expect_lte(abs(result$evt - 2e6), 1000)
    expect_lte(abs(result$core - 2e6), 1000)
    expect_identical(result$epc, result$evt / result$core)
    expect_identical(source_of(result, "PAPI_TOT_INS"), "papi")
    expect_identical(source_of(result, "PAPI_TOT_CYC"), "papi")
  }
})

test_that("without R's call of it, the loop is counted all but exactly", {
  # Now and then a single call takes some 80 instructions more.
  alone <- stats::median(replicate(5L, {
    count_loop()$evt - count_routine(empty_routine)$evt
  }))
  report("loop less an empty routine", alone)
  expect_lte(abs(alone - 2e6), 50)
})

test_that("an empty expression reads at most 50 instructions", {
  empty <- function(burnin) {
    vapply(1:20, function(run) {
      system.epc(NULL, "PAPI_TOT_INS", gcFirst = FALSE, burnin = burnin)$evt
    }, 0)
  }
  window <- stats::median(empty(FALSE))
  report("empty window before burn-in", window)
  expect_lte(window, 3000)
  counts <- c(empty(TRUE), system.epc(NULL, "PAPI_TOT_INS")$evt)
  report("empty window after burn-in, median of 21", stats::median(counts))
  # R polls for interrupts after each 1,000 evaluations, in a window too.
  expect_lte(sum(counts > 50), 1L)
  expect_lte(max(counts), 150)
})

test_that("what gcFirst frees is not charged to the code", {
  v <- seq_len(1e4) / 7
  count <- function(gc_first) {
    system.event(v * v, "PAPI_TOT_INS", gcFirst = gc_first)[[1L]]
  }
  plain <- min(count(FALSE), count(FALSE))
  litter <- lapply(1:20000, function(i) numeric(50))[c(TRUE, FALSE)]
  collected <- count(TRUE)
  report("v * v without gcFirst", plain)
  report("v * v after gcFirst has freed 10,000 vectors", collected)
  expect_equal(collected, plain, tolerance = 0.1)
  expect_length(litter, 10000L)
})

test_that("papi.validate counts known work, and fails what reads 0", {
  result <- suppressMessages(papi.validate(runs = 2))
  print(result)
  counting <- result$event %in% c("PAPI_TOT_INS", "PAPI_TOT_CYC") |
    startsWith(result$event, "perf::")
  # The emulator's host can only add to a run, so the least one is compared.
  known <- result[result$event %in% c("PAPI_TOT_INS", "perf::PAGE-FAULTS"), ]
  expect_lte(max(abs(known$low / known$expected - 1)), 0.01)
  expect_true(all(result$low[counting] > 0))
  silent <- result[!counting & papi.avail(result$event), ]
  expect_gte(nrow(silent), 3L)
  expect_identical(unique(silent$mean), 0)
  expect_identical(unique(silent$verdict), "fail")
})

test_that("every arm64 kernel runs the instructions that it is written with", {
  per_round <- c(instructions = 2, branches = 9, random_branches = 6.5,
                 memory = 10, dependent_adds = 102, scalar = 6, vector = 6,
                 vector_single = 6, fma = 6)
  for (kernel in names(per_round)) {
    count <- system.event(.Call(C_workload_run, kernel, 1e6, raw(), 64L),
                          "PAPI_TOT_INS", gcFirst = FALSE)[[1L]]
    expect_equal(count / 1e6, per_round[[kernel]], tolerance = 0.005)
  }
})

test_that("seven events conflict, and partition and rerun resolve it", {
  events <- c("PAPI_TOT_INS", "PAPI_BR_MSP", "PAPI_L1_DCM", "PAPI_L1_ICM",
              "PAPI_L2_DCM", "PAPI_LD_INS", "PAPI_SR_INS")
  expect_error(system.event(stop("it ran"), events),
               class = "papi_error_conflict")
  groups <- papi.partition(events)
  expect_length(groups, 2L)
  expect_setequal(unlist(groups), events)
  counts <- as.data.frame(
    system.event(.Call(loop_routine), events, gcFirst = FALSE, fit = "rerun")
  )
  expect_identical(counts$event, events)
  expect_false(anyNA(counts$count))
  expect_equal(counts$count[1L], 2e6, tolerance = 0.001)
})

test_that("a measurement nested in another leaves both right", {
  inner <- NULL
  outer <- system.epc({
    .Call(loop_routine)
    inner <- count_loop()
  }, "PAPI_TOT_INS", gcFirst = FALSE)
  expect_lte(abs(inner$evt - 2e6), 1000)
  expect_gt(outer$evt, 4e6)
})

test_that("forked workers are counted with threads = \"all\"", {
  forked <- function(loops) {
    system.event(
      parallel::mclapply(1:2, function(worker) {
        for (i in seq_len(loops)) .Call(loop_routine)
      }, mc.cores = 2L),
      "PAPI_TOT_INS", threads = "all"
    )[[1L]]
  }
  forked(0L)
  expect_equal(forked(100L) - forked(0L), 4e8, tolerance = 0.02)
})

test_that("PAPI counts again after the kernel has evicted its group", {
  rival <- function(on) .Call(getNativeSymbolInfo("rival", routines), on)
  rival(FALSE)
  set <- papi.eventset(c("PAPI_TOT_INS", "perf::TASK-CLOCK"))
  count <- function(evict) {
    papi.start(set)
    rival(evict)
    for (i in 1:50) .Call(loop_routine)
    counts <- suppressWarnings(papi.stop(set))
    rival(FALSE)
    counts
  }
  descriptors <- length(list.files("/proc/self/fd"))
  evicted <- count(TRUE)
  expect_identical(evicted[[1L]], NA_real_)
  expect_gt(evicted[[2L]], 0)
  expect_equal(count(FALSE)[[1L]], 1e8, tolerance = 0.05)
  expect_length(list.files("/proc/self/fd"), descriptors)
  expect_identical(source_of(count_loop(), "PAPI_TOT_INS"), "papi")
})
