check_for <- function(event, position = 1L) {
  Filter(function(check) check$event == event, validation_checks())[[position]]
}

judged <- function(event, counts, ..., position = 1L) {
  measured <- list(counts = counts, source = "papi", cpu_time = 1e-3)
  judge(check_for(event, position), utils::modifyList(measured, list(...)))
}

test_that("taken branches pass, warn and fail at the stated limits", {
  verdict <- function(count) judged("PAPI_BR_TKN", count)$verdict
  expect_identical(vapply(c(495000, 500000, 505000), verdict, ""),
                   rep("pass", 3L))
  expect_identical(vapply(c(990000, 1010000), verdict, ""), rep("warn", 2L))
  expect_identical(vapply(c(0, 494999, 505001, 989999, 1010001), verdict, ""),
                   rep("fail", 5L))
  expect_match(judged("PAPI_BR_TKN", 1e6)$note, "counts all taken branches")
  expect_match(judged("PAPI_BR_TKN", c(0, 0))$note, "reads 0")
})

test_that("a row sums up its runs", {
  row <- judged("PAPI_TOT_INS", c(2e6, 2.01e6, 2.02e6))
  expect_equal(
    as.list(row[c("expected", "mean", "low", "high", "error")]),
    list(expected = 2e6, mean = 2.01e6, low = 2e6, high = 2.02e6, error = 0.5)
  )
})

test_that("a right count fails if its control or its clock is wrong", {
  expect_identical(judged("PAPI_BR_MSP", 1e5, control_counts = 9)$verdict,
                   "pass")
  wrong <- judged("PAPI_BR_MSP", 1e5, control_counts = 1e5)
  expect_identical(wrong$verdict, "fail")
  expect_match(wrong$note, "regular pattern reads 100,000")
  expect_identical(judged("PAPI_L1_DCM", 2e5, control_counts = 2e5)$verdict,
                   "fail")
  expect_match(judged("PAPI_TOT_CYC", 2e6)$note, "2.00 GHz")
  expect_identical(judged("PAPI_TOT_CYC", 2e6, cpu_time = 1)$verdict, "fail")
})

test_that("reference cycles are compared with CPU time", {
  cycles <- 0.002 * reference_hz()
  verdict <- function(time) {
    judged("PAPI_REF_CYC", cycles, cpu_time = time)$verdict
  }
  expect_identical(verdict(NA_real_), "unavailable")
  if (!is.na(cycles)) {
    expect_identical(c(verdict(0.002), verdict(0.004)), c("pass", "fail"))
  }
})

test_that("an FMA that counts as one operation is a warning", {
  expect_identical(judged("PAPI_DP_OPS", 8e5, position = 3L)$verdict, "warn")
})

test_that("the walk is sized from the cache", {
  caches <- data.frame(level = c(1L, 1L, 2L), size = c(32, 48, 2048) * 1024,
                       type = c("instruction", "data", "unified"), line = 64L)
  check <- cache_checks(level_one_cache(caches))[[1L]]
  expect_identical(check$workload$lines * 64, 512 * 1024)
  expect_identical(check$control$workload$lines * 64, 8 * 1024)
  expect_match(level_one_cache(caches[0L, ])$remark, "64 KiB is assumed")
})

test_that("a kernel that this processor lacks is a reason, not an error", {
  event <- list(source = "papi")
  expect_match(check_obstacle(check_for("PAPI_TOT_INS"), event, "spin"),
               "x86-64 and arm64 only")
  expect_match(
    check_obstacle(check_for("PAPI_FP_OPS", 3L), event, "instructions"),
    "no FMA instructions"
  )
})

test_that("software events are checked through every source that counts them", {
  for (source in working_sources()) {
    withr::local_options(pbdPAPI.source = source)
    result <- papi.validate(c("minor-faults", "page-faults"), runs = 5)
    expect_identical(result$event, c("perf::MINOR-FAULTS", "perf::PAGE-FAULTS"))
    expect_validated(result, 1000, 10)
    expect_identical(result$source, c(source, source))
  }
})

test_that("the kernels for switches and CPU time do what they claim", {
  result <- papi.validate(c("context-switches", "task-clock"), runs = 20)
  # A loaded machine adds to some runs, so the verdict is not asserted.
  expect_lte(result$low[1L], 22)
  expect_gte(result$high[1L], 19)
  expect_near(result$low[2L], 3e6, 1e5)
})

test_that("with no PMU, taken branches are unavailable and the rest goes on", {
  result <- in_fresh_r(papi.validate(runs = 5), no_pmu())
  expect_s3_class(result, c("papi_validation", "papi_result", "data.frame"),
                  exact = TRUE)
  expect_named(result, c("event", "expected", "mean", "low", "high", "error",
                         "verdict", "source", "note", "workload", "tolerance",
                         "method"))
  taken <- result[result$event == "PAPI_BR_TKN", ]
  expect_identical(taken$verdict, "unavailable")
  expect_identical(taken$mean, NA_real_)
  expect_match(taken$note, "no PMU")
  expect_validated(result[result$event == "perf::PAGE-FAULTS", ], 1000, 10)
})

test_that("the stand-in's counters are caught lying", {
  skip_without_papi()
  # Not every CPU has a preset for taken branches; Skylake has.
  skip_unless_x86()
  result <- in_fresh_r(
    papi.validate(c("PAPI_BR_TKN", "PAPI_TOT_INS"), runs = 3),
    standin(counters = 2, cpu_model = "skl")
  )
  expect_identical(result$verdict, c("fail", "fail"))
  expect_identical(result$source, c("papi", "papi"))
  expect_identical(attr(result, "branches")$event, unname(branch_kinds))
})

test_that("an event without a known workload says so", {
  result <- papi.validate("major-faults")
  expect_identical(result$verdict, "unavailable")
  expect_match(result$note, "no workload with a known count")
})

test_that("bad arguments are refused", {
  for (runs in list(0, 1.5, NA, "3", 1:2, 1e6)) {
    expect_error(papi.validate(runs = runs), class = "papi_error_argument")
  }
  for (events in list(NA, 1, character(), c("cs", "context-switches"))) {
    expect_error(papi.validate(events), class = "papi_error_argument")
  }
  expect_error(papi.validate("PAPI_BR_TKNN"),
               class = "papi_error_unknown_event")
})

test_that("progress is reported only when slow", {
  expect_silent(slow_progress(5L, patience = 60)(1L, "PAPI_TOT_INS"))
  expect_message(slow_progress(5L, patience = 0)(2L, "PAPI_TOT_INS"),
                 "PAPI_TOT_INS \\(2 of 5\\)")
})

test_that("a result prints in 80 columns", {
  branches <- bind_tables(list(
    judged("PAPI_BR_INS", 2.5e6), judged("PAPI_BR_CN", 2e6),
    judged("PAPI_BR_TKN", 1e6),
    unavailable_row(check_for("PAPI_BR_NTK"), "there is no such counter")
  ))
  result <- new_result(branches, "papi_validation", branches = branches)
  lines <- capture.output(print(result))
  expect_match(lines[1L], "2 pass, 1 warn, 0 fail, 1 unavailable")
  expect_match(lines, "^mean +2,500,000 +2,000,000 +1,000,000 +unavailable$",
               all = FALSE)
  expect_note(result, "check_unavailable", "PAPI_BR_NTK", "no such counter")
  expect_lte(max(nchar(lines)), 80L)
  expect_output(print(result[c("event", "verdict")]), "3 +PAPI_BR_TKN +warn")
})
