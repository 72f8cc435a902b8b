# Loads the fixture with its lines, and gives a function that finds one of them.
local_simulated_lines <- function(frame = parent.frame()) {
  skip_without_simulation()
  skip_unless_x86()
  skip_without_libdw()
  source <- normalizePath(test_path("fixtures", "simulated_lines.c"))
  folder <- withr::local_tempdir(.local_envir = frame)
  file.copy(source, folder)
  withr::with_dir(folder, system2(
    file.path(R.home("bin"), "R"), c("CMD", "SHLIB", basename(source)),
    env = "PKG_CFLAGS=-g", stdout = FALSE
  ))
  library <- file.path(folder, "simulated_lines.so")
  dyn.load(library)
  withr::defer(dyn.unload(library), frame)
  function(text) paste0(basename(source), ":", grep(text, readLines(source)))
}

source_lines <- function(..., frame = parent.frame()) {
  file <- file.path(withr::local_tempdir(.local_envir = frame), "lines.R")
  writeLines(c(...), file)
  # In the simulation, what the tests define is in the package's namespace.
  defined <- new.env(parent = globalenv())
  source(file, local = defined, keep.source = TRUE)
  list2env(as.list(defined), frame)
}

counts_by <- function(profile, by, column = "self") {
  table <- summary(profile, by = by)
  structure(table[[column]], names = table$name)
}

test_that("native functions and lines have exact counts, on every thread", {
  line <- local_simulated_lines()
  source_lines(
    "loops <- function() {",
    "  .C('run_loops', 2000000L)",
    "  .C('run_in_thread', 3000000L)",
    "  .C('run_in_thread', 1000000L)",
    "}"
  )
  found <- papi.simulate(events = "PAPI_TOT_INS", list(
    main = papi.profile(loops(), "PAPI_TOT_INS", native = TRUE,
                        threads = "main"),
    all = papi.profile(loops(), "PAPI_TOT_INS", native = TRUE),
    plain = system.event(loops(), "PAPI_TOT_INS", threads = "main")[[1L]]
  ))
  p <- found$main
  expect_identical(p$source, "simulated")
  expect_identical(unique(as.data.frame(p)$method), "sampled")
  expect_near(counts_by(p, "line")[c(line("long loop"), line("short loop"))],
              c(1e7, 1e6), 20)
  expect_near(counts_by(p, "function")[["brief"]], 21, 5)
  expect_near(counts_by(p, "function", "total")[c("run_loops", "loops")] / 11e6,
              1, 0.005)
  expect_near(c(sum(p$samples$count), p$total) / found$plain, 1, 0.002)
  expect_note(p, "other_threads")
  expect_note(p, "shared_by_samples")

  lines <- counts_by(found$all, "line", "total")
  expect_near(lines[[line("long loop")]], 3e7, 60)
  expect_near(lines[paste0("lines.R:", 2:4)] / (5.5e6 * c(2, 3, 1)), 1, 0.01)
})

test_that("lines that alternate in one function get their own misses", {
  line <- local_simulated_lines()
  source_lines(
    "alternate <- function() for (i in 1:50) {",
    "  .C('read_bytes', 8000L, 64L)",
    "  .C('read_bytes', 24000L, 0L)",
    "  .C('read_bytes', 4000L, 64L)",
    "}"
  )
  found <- papi.simulate(list(
    plain = papi.profile(alternate(), "PAPI_L1_DCM", gcFirst = FALSE),
    native = papi.profile(alternate(), "PAPI_L1_DCM", native = TRUE,
                          gcFirst = FALSE)
  ))
  for (p in found) {
    shares <- counts_by(p, "line", "total_share")[paste0("lines.R:", 2:4)]
    expect_near(shares, c(2, 0, 1) / 3, 0.05)
  }
  expect_identical(found$plain$method, "timer")
  expect_false("native" %in% found$plain$frames$kind)
  read <- counts_by(found$native, "line")[[line("the read")]]
  expect_near(read / 6e5, 1, 0.01)
})

test_that("a profile counts FLOPs, waits in full, and survives long jumps", {
  skip_without_simulation("PAPI_FP_OPS")
  source_lines(
    "arithmetic <- function(v) for (i in 1:50) {",
    "  a <- v * v * v * v",
    "  b <- rev(v)",
    "  d <- v + v",
    "}"
  )
  v <- seq_len(2000) / 7
  jump <- simpleCondition("out")
  found <- papi.simulate(list(
    flops = papi.profile(arithmetic(v), "PAPI_FP_OPS", gcFirst = FALSE),
    failure = tryCatch(
      papi.profile(gcFirst = FALSE, event = "PAPI_TOT_INS", {
        for (i in 1:300) tryCatch(signalCondition(jump), condition = identity)
        stop(system.time(Sys.sleep(0.2), FALSE)[["elapsed"]])
      }),
      error = conditionMessage
    ),
    partial = papi.last.profile(),
    elapsed = tryCatch(papi.profile(1, "elapsed"), error = identity)
  ))
  expect_near(found$flops$total / 4e5, 1, 0.01)
  expect_near(counts_by(found$flops, "line")[c("lines.R:2", "lines.R:4")] / 4e5,
              c(0.75, 0.25), 0.05)
  expect_gte(as.numeric(found$failure), 0.199)
  expect_false(found$partial$complete)
  expect_gt(found$partial$explained, 0.99)
  expect_s3_class(found$elapsed, "papi_error_unavailable")
})
