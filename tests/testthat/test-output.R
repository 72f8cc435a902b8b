test_that("presets are named by description, and indexed by any name", {
  x <- in_fresh_r(env = standin(), {
    system.event(touch_pages(1234), c("L1_DCM", "task-clock", "instructions"))
  })
  expect_s3_class(x, "papi_output")
  expect_named(x, c("Level 1 data cache misses", "perf::TASK-CLOCK",
                    "Instructions completed"))
  expect_near(x$PAPI_L1_DCM, 1234, 5)
  expect_identical(x[["l1_dcm"]], x$`Level 1 data cache misses`)
  expect_identical(x$Level, x[[1]])
  expect_null(x$nothing)
  part <- x[c("tot_ins", "task-clock")]
  expect_s3_class(part, "papi_output")
  expect_identical(part, x[3:2])
  expect_identical(as.data.frame(part)$event,
                   c("PAPI_TOT_INS", "perf::TASK-CLOCK"))
  expect_identical(as.data.frame(part)$count, unname(unlist(part)))
  expect_identical(x[], x)
  expect_length(x[0], 0)
  expect_error(x["cycles"], class = "papi_error_argument")
  expect_output(print(x[1]), "^Level 1 data cache misses  1,23.  PAPI_L1_DCM")
})

test_that("assignments do not shift counts to other events", {
  x <- system.event(touch_pages(200), c("faults", "task-clock"), FALSE)
  clock <- x[[2]]
  x[[1]] <- NULL
  expect_null(x[["faults"]])
  expect_identical(x[["task-clock"]], clock)
  x$`task-clock` <- 1
  x["extra"] <- 2
  expect_identical(capture.output(x),
                   c("perf::TASK-CLOCK  1", "extra             2"))
  expect_error(x[[9]], class = "papi_error_argument")
})

test_that("printing keeps to 80 columns and to `digits`", {
  x <- system.epc(spin(0.01), "faults", gcFirst = FALSE)
  x$real_time <- 1.23456789
  lines <- capture.output(print(x, digits = 3))
  expect_match(lines[1], " 1.23  s$")
  expect_lte(max(nchar(lines)), 80)
  expect_error(print(x, digits = NA), class = "papi_error_argument")
  expect_identical(format_number(c(2^53, NA, 1234.5678, 1e-9)),
                   c("9,007,199,254,740,992", "NA", "1,234.6", "1e-09"))
})

test_that("papiexport writes source that restores the objects", {
  result <- system.event(touch_pages(10), "faults", gcFirst = FALSE)
  other <- 1:3
  file <- withr::local_tempfile()
  papiexport(result, "other", sum = 1 + 2, file = file)
  restored <- new.env()
  source(file, restored)
  expect_identical(mget(c("result", "other", "sum"), restored),
                   list(result = result, other = other, sum = 3))
  expect_output(papiexport(other), "other <-\n1:3")
  expect_error(papiexport(nonesuch), class = "papi_error_argument")
  expect_error(papiexport(), class = "papi_error_argument")
  expect_error(papiexport(other, file = file.path(file, "x", "y")),
               class = "papi_error_file")
})

test_that("a ratio names the least exact origin of its counts once", {
  counts <- new_counts(c("a", "b", "c"), 1, c("simulated", "simulated", "os"),
                       c("counted", "estimated", "counted"))
  expect_identical(joint_provenance(counts), "simulated, estimated; os")
})

test_that("long labels that begin alike are still told apart", {
  long <- paste0(strrep("x", 40), c("alpha", "beta", "alpha"), strrep("y", 40))
  short <- shorten_apart(c(long, "z"), 20L)
  expect_identical(match(short, short), c(1L, 2L, 1L, 4L))
  expect_match(short[2L], "xbeta")
  expect_lte(max(nchar(short)), 20L)
})

test_that("a unit is chosen after rounding, and by the size alone", {
  expect_identical(
    format_seconds(c(0, 1e-6, 1e-3, 0.9997, -0.0123, 4321, NA, Inf)),
    c("0 ns", "1 us", "1 ms", "1 s", "-12.3 ms", "4,320 s", "NA", "Inf s")
  )
  expect_identical(format_bytes(c(999, 999.7, -2.5e6, 3e15, NA)),
                   c("999 B", "1 kB", "-2.5 MB", "3,000 TB", "NA"))
})

test_that("numbers and paragraphs read as R's own functions give them", {
  withr::local_seed(1L)
  x <- c(NA, Inf, 0, 99.9996, 999.95, 1e15, 1234567.5, 9.9999e-8, 100.001,
         sign(stats::rnorm(300L)) * 10^stats::runif(300L, -10, 9))
  for (mark in c(".", ",")) {
    withr::local_options(OutDec = mark)
    expect_identical(format_number(x, 3L), vapply(x, function(one) {
      format(one, digits = 3L, big.mark = digit_separator(),
             scientific = isTRUE(one != 0 && abs(one) < 1e-7))
    }, ""))
  }
  pieces <- c("word", "end.", "\u00e9", " ", " ", " ", "\n", "\t")
  for (size in rep(0:40, 5L)) {
    text <- paste(sample(pieces[seq_len(sample(2:8, 1L))], size, TRUE),
                  collapse = sample(c("", " "), 1L))
    expect_identical(wrap_lines(text, "Note: "),
                     strwrap(text, 74L, initial = "Note: ", prefix = "      "))
  }
})
