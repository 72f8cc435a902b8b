test_that("an assembly loop has its known counts, nested or not", {
  skip_without_simulation()
  local_simulated_kernels()
  n <- 4000000L
  expected <- n * c(
    PAPI_TOT_INS = 9, PAPI_LD_INS = 1, PAPI_SR_INS = 2, PAPI_LST_INS = 3,
    PAPI_BR_CN = 2, PAPI_BR_TKN = 1, PAPI_BR_NTK = 1, PAPI_BR_UCN = 1,
    PAPI_BR_INS = 3, PAPI_BR_PRC = 2, PAPI_L1_DCA = 3, PAPI_L1_DCH = 3
  )
  events <- names(expected)
  counts <- papi.simulate({
    set <- papi.eventset(events)
    papi.start(set)
    papi.read(set)
    before <- papi.read(set)
    between_reads <- papi.read(set) - before
    loop <- simulated_counts(.C("known_loop", n), events)
    list(
      loop = loop, between_reads = between_reads,
      enclosing = papi.stop(set) - before,
      empty = simulated_counts(NULL, events)
    )
  })
  expect_near(counts$loop / expected, 1, 0.001)
  expect_true(all(counts$enclosing > counts$loop))
  expect_lt(counts$empty[["PAPI_TOT_INS"]], 2000)
  # Parsing one reading takes millions of instructions.
  expect_lt(counts$between_reads[["PAPI_TOT_INS"]], 50000)
})

test_that("each kind of arithmetic has its known operations", {
  skip_without_simulation("PAPI_FP_OPS")
  local_simulated_kernels()
  has_fma <- any(grepl("^flags.* avx2 ", readLines("/proc/cpuinfo")))
  per_turn <- rbind(
    sse_loop = c(9, 4, 5, 5, 0, 2, 1, 1, 6),
    x87_loop = c(2, 2, 0, 2, 0, 0, 0, 0, 0),
    avx_loop = if (has_fma) c(22, 14, 8, 4, 2, 3, 2, 1, 20)
  )
  events <- c(
    "PAPI_FP_OPS", "PAPI_DP_OPS", "PAPI_SP_OPS", "PAPI_FP_INS", "PAPI_FMA_INS",
    "PAPI_VEC_INS", "PAPI_VEC_DP", "PAPI_VEC_SP", "sim::VECTOR_FP_OPS"
  )
  counts <- papi.simulate(sapply(rownames(per_turn), function(kernel) {
    simulated_counts(.C(kernel, 100000L), events)
  }))
  expect_lt(max(abs(t(counts) - 100000 * per_turn)), 100)
})

test_that("R's arithmetic and its BLAS have their known FLOPs", {
  skip_without_simulation("PAPI_FP_OPS")
  m <- matrix(seq_len(40000) / 7, 200)
  v <- seq_len(1e5) / 7
  flops <- papi.simulate(list(
    product = system.flops(m %*% m, gcFirst = FALSE),
    vector = system.flops(v * v + v, gcFirst = FALSE)
  ))
  expect_equal(flops$product$flpops, 2 * 200^3, tolerance = 0.02)
  expect_equal(flops$vector$flpops, 2e5, tolerance = 0.001)
  expect_identical(flops$product$mflops, NA_real_)
})

test_that("OpenBLAS has the same FLOPs, in vector instructions", {
  skip_without_simulation("PAPI_FP_OPS")
  preload <- trimws(paste(Sys.getenv("LD_PRELOAD"), skip_without_openblas()))
  counts <- in_fresh_r(env = c(LD_PRELOAD = preload), {
    m <- matrix(seq_len(40000) / 7, 200)
    as.data.frame(papi.simulate(system.event(
      m %*% m, c("PAPI_FP_OPS", "sim::VECTOR_FP_OPS"), gcFirst = FALSE
    )))$count
  })
  expect_near(counts / (2 * 200^3), 1, 0.02)
})

test_that("code that a wrapper passes on is counted in every iteration", {
  skip_without_simulation("PAPI_FP_OPS")
  v <- seq_len(1e4) / 7
  mark <- function(expr, ...) {
    papi.simulate(papi.mark(
      expr, ..., events = "PAPI_FP_OPS", iterations = 3, check = FALSE
    ))
  }
  expect_near(mark(v * v, v * v + v)$PAPI_FP_OPS / c(1e4, 2e4), 1, 0.01)
})

test_that("rows miss the cache more than columns", {
  skip_without_simulation()
  m <- matrix(seq_len(1e6) / 7, 1000)
  # Copying each row out would add the allocator's misses to both counts.
  sums <- function(step, stride) {
    for (first in 1L + step * 0:99) {
      total <- 0
      for (i in 0:999) total <- total + m[first + i * stride]
    }
  }
  misses <- papi.simulate(c(
    simulated_counts(sums(1L, 1000L), "PAPI_L1_DCM"),
    simulated_counts(sums(1000L, 1L), "PAPI_L1_DCM")
  ))
  expect_gt(misses[[1L]], 0.9 * 100 * 1000)
  expect_gt(misses[[1L]], 3 * misses[[2L]])
})

test_that("separate calls count the same", {
  skip_without_simulation()
  x <- 1e4:1 / 7
  counts <- replicate(5L, {
    papi.simulate(simulated_counts(sort(x), "PAPI_TOT_INS", burnin = FALSE))
  })
  expect_near(counts / counts[[1L]], 1, 0.001)
})

test_that("a garbage collection before the code is not charged to it", {
  skip_without_simulation()
  v <- seq_len(1e4) / 7
  counts <- papi.simulate(c(
    collected = system.event(v * v, "PAPI_TOT_INS")[[1L]],
    plain = system.event(v * v, "PAPI_TOT_INS", gcFirst = FALSE)[[1L]]
  ))
  expect_near(counts[["collected"]] / counts[["plain"]], 1, 0.1)
})

test_that("the caches have the geometry that was asked for, and say so", {
  skip_without_simulation()
  local_simulated_kernels()
  events <- c("PAPI_L1_DCM", "PAPI_L3_DCM")
  walk <- function(kib) {
    passes <- as.integer(2^18 / kib)
    reads <- passes * kib * 16
    simulated_counts(.C("walk", kib * 1024L, passes), events) / reads
  }
  standard <- papi.simulate(c(walk(64L), walk(4096L)[2L]))
  expect_equal(unname(standard), c(1, 0, 0), tolerance = 0.03)

  changed <- papi.simulate(
    list(
      shares = c(walk(64L), walk(4096L)[2L]), geometry = simulated_cache(),
      result = system.event(NULL, events, gcFirst = FALSE),
      left_off = tryCatch(papi.eventset("PAPI_BR_CN"), error = identity)
    ),
    events = events, cache = list(L1D = 2^17, ll = c(ways = 4, size = 2^20))
  )
  expect_equal(unname(changed$shares), c(0, 0, 1), tolerance = 0.02)
  expect_identical(unname(changed$geometry["ll", ]), c(2^20, 4, 64))
  expect_note(changed$result, "simulated",
              caches = "128 KiB 8-way.* 1 MiB 4-way")
  expect_s3_class(changed$left_off, "papi_error_unavailable")
  expect_match(conditionMessage(changed$left_off), "`events`")
})

test_that("cycles follow the cost model, and nothing passes for native", {
  skip_without_simulation()
  events <- c(
    "PAPI_TOT_CYC", "PAPI_TOT_INS", "PAPI_L1_TCM", "PAPI_L3_TCM", "PAPI_BR_MSP"
  )
  lacking <- c("PAPI_L2_DCM", "PAPI_TLB_DM", "page-faults", "task-clock")
  found <- papi.simulate(list(
    table = as.data.frame(
      system.event(numeric(1e6), events, gcFirst = FALSE, burnin = FALSE)
    ),
    epc = system.epc(numeric(1e5), "PAPI_TOT_INS", gcFirst = FALSE),
    available = papi.avail(lacking),
    refusal = tryCatch(system.event(NULL, "PAPI_L2_DCM"), error = identity)
  ))
  table <- found$table
  # The rest is for mispredicted indirect branches, which no preset counts.
  rest <- table$count[1L] - sum(table$count[-1L] * c(1, 10, 100, 10))
  expect_true(rest >= 0 && rest %% 10 == 0 && rest < 0.01 * table$count[1L])
  expect_identical(unique(table$source), "simulated")
  expect_identical(table$method == "estimated", events == "PAPI_TOT_CYC")
  expect_equal(found$epc$epc, found$epc$evt / found$epc$core)
  expect_identical(c(found$epc$real_time, found$epc$proc_time), c(NA_real_, NA))
  expect_false(any(found$available))
  expect_s3_class(found$refusal, "papi_error_unavailable")
  expect_match(conditionMessage(found$refusal), "no middle cache level")
})

test_that("threads count when asked for, and children count for themselves", {
  skip_without_simulation()
  local_simulated_kernels()
  n <- 2000000L
  count <- function(expr, ...) simulated_counts(expr, "PAPI_TOT_INS", ...)
  counts <- papi.simulate({
    threaded <- function(threads) {
      count(.C("known_loop_in_thread", n), threads = threads)
    }
    parent <- count(threads = "all", {
      child <- parallel::mccollect(parallel::mcparallel(
        count(.C("known_loop", 5L * n))
      ))
    })
    list(
      left_out = system.event(.C("known_loop_in_thread", n), "PAPI_TOT_INS",
                              gcFirst = FALSE, threads = "main"),
      alone = system.event(NULL, "PAPI_TOT_INS", gcFirst = FALSE),
      main = threaded("main"), all = threaded("all"), parent = parent,
      child = child[[1L]]
    )
  })
  expect_note(counts$left_out, "other_threads")
  expect_false("other_threads" %in% codes_of(counts$alone))
  expect_lt(counts$main, 0.01 * 9 * n)
  expect_near(counts$all / (9 * n), 1, 0.01)
  expect_near(counts$child / (45 * n), 1, 0.001)
  expect_lt(counts$parent, 45 * n)
})

test_that("FLOPs of code that is gone are NA, and its instructions are not", {
  skip_without_simulation("PAPI_FP_OPS")
  library <- local_simulated_kernels()
  counts <- papi.simulate(simulated_counts(
    {
      .C("x87_loop", 100000L)
      dyn.unload(library)
    },
    c("PAPI_FP_OPS", "PAPI_TOT_INS")
  ))
  expect_identical(counts[["PAPI_FP_OPS"]], NA_real_)
  expect_gt(counts[["PAPI_TOT_INS"]], 700000)
})

test_that("totals agree with callgrind_annotate", {
  skip_without_simulation()
  skip_if(Sys.which("callgrind_annotate") == "", "no callgrind_annotate")
  events <- c(
    Ir = "PAPI_TOT_INS", Dr = "PAPI_LD_INS", Dw = "PAPI_SR_INS",
    I1mr = "PAPI_L1_ICM", D1mr = "PAPI_L1_LDM", D1mw = "PAPI_L1_STM",
    ILmr = "PAPI_L3_ICM", DLmr = "PAPI_L3_LDM", DLmw = "PAPI_L3_STM",
    Bc = "PAPI_BR_CN", Bcm = "PAPI_BR_MSP"
  )
  dump <- withr::local_tempfile()
  withr::local_envvar(PBDPAPI_KEEP_DUMPS = "yes")
  counts <- papi.simulate({
    counts <- simulated_counts(sort(runif(1e4)), unname(events), burnin = FALSE)
    kept <- Sys.glob(paste0(Sys.getenv("PBDPAPI_SIMULATION_DUMPS"), ".*.*"))
    file.copy(max(kept), dump)
    counts
  })
  # Callgrind keeps its summary apart from the costs that it lists, and the two
  # differ at the edges of a window. Without it, the tool adds up the costs.
  lines <- readLines(dump)
  writeLines(lines[!startsWith(lines, "summary:")], dump)
  report <- system2("callgrind_annotate", c("--auto=no", shQuote(dump)),
    stdout = TRUE, stderr = FALSE
  )
  totals <- grep("PROGRAM TOTALS", report, value = TRUE)
  numbers <- gsub("\\([^)]*\\)|,|PROGRAM.*", "", totals)
  annotated <- scan(text = numbers, quiet = TRUE)[seq_along(events)]
  expect_gt(counts[["PAPI_TOT_INS"]], 1e6)
  expect_identical(unname(counts), annotated)
})
