test_that("rpapi validate -o saves the machine, the checks and perf's counts", {
  skip_if_not_installed("jsonlite")
  file <- withr::local_tempfile(fileext = ".json")
  output <- suppressWarnings(system2(
    system.file("exec", "rpapi", package = "pbdPAPI"),
    c("validate", "-e", "page-faults,PAPI_CSR_FAL", "-o", file), stdout = TRUE
  ))
  report <- papi.load(file)
  expect_s3_class(report, "papi_validation")
  expect_validated(report[1L, ], 1000, 10)
  expect_identical(report$verdict[2L], "unavailable")
  expect_identical(attr(output, "status"), if (report$verdict[1L] == "fail") 1L)
  machine <- attr(report, "machine")
  expect_identical(machine$cpu$model, hw.info()$model)
  expect_match(machine$kernel, Sys.info()[["release"]], fixed = TRUE)
  expect_identical(machine$system$PAPI, this_machine()$PAPI)
  expect_identical(machine$counters, system.ncounters())
  expect_identical(attr(report, "perf_stat")$expected, 50000)
  expect_printed(report, "perf stat")
})

test_that("a missing or failing perf is a reason, not a count", {
  folder <- withr::local_tempdir()
  file.symlink(Sys.which(c("which", "touch")), folder)
  withr::local_envvar(PATH = folder)
  expect_identical(perf_comparison("perf::PAGE-FAULTS")$reason,
                   "perf is not installed")
  writeLines(c("#!/bin/sh", "exit 1"), file.path(folder, "perf"))
  Sys.chmod(file.path(folder, "perf"), "755")
  failed <- perf_comparison("perf::PAGE-FAULTS")
  expect_identical(failed$perf, NA_real_)
  expect_identical(failed$reason, "perf stat gave no count")
  expect_near(failed$count, 50000, 50)
})

test_that("the events that stand in for a FLOP preset are validated", {
  checked <- function(cpu) {
    checks <- on_modelled_cpu(cpu, pbdPAPI:::validation_checks())
    vapply(checks, `[[`, "", "event")
  }
  expect_identical(
    intersect(checked("Emerald Rapids"), vendor_natives),
    intel_fp(c("SCALAR", "128B_PACKED_DOUBLE", "4_FLOPS"))
  )
  expect_identical(intersect(checked("Neoverse V1"), vendor_natives),
                   "FP_FIXED_OPS_SPEC")
})
