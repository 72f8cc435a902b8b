test_that("names are taken as people type them", {
  typed <- c(
    " papi_tot_ins " = "PAPI_TOT_INS", "TOT_INS" = "PAPI_TOT_INS",
    "instructions" = "PAPI_TOT_INS", "cycles:u" = "PAPI_TOT_CYC",
    "Branch-Misses" = "PAPI_BR_MSP", "l1-dcm\r\n" = "PAPI_L1_DCM",
    "page-faults" = "perf::PAGE-FAULTS", "page faults" = "perf::PAGE-FAULTS",
    "PERF :: page_faults" = "perf::PAGE-FAULTS",
    "perf::PERF_COUNT_SW_TASK_CLOCK" = "perf::TASK-CLOCK",
    "cs" = "perf::CONTEXT-SWITCHES",
    "faults:U=1:k=0" = "perf::PAGE-FAULTS:u=1:k=0",
    "SKL::l1d:REPLACEMENT" = "skl::L1D:REPLACEMENT"
  )
  expect_identical(check_events(names(typed), repeats = TRUE), unname(typed))
})

test_that("making a name canonical twice changes nothing", {
  withr::local_seed(1)
  parts <- c("PAPI_", "perf", "::", ":", "tot_ins", "cs", "u", "=1", "-", " x")
  for (i in 1:300) {
    typed <- paste(sample(parts, sample(4, 1), TRUE), collapse = "")
    once <- check_events(typed)
    expect_identical(check_events(once), once, label = typed)
  }
})

test_that("an unknown name suggests the nearest", {
  error <- expect_error(system.epc(stop("ran"), "PAPI_L1_DMC"),
                        class = "papi_error_unknown_event")
  expect_s3_class(error, "papi_error")
  expect_error(papi.avail("pagefault"), "perf::PAGE-FAULTS")
  expect_error(papi.avail("instrucions"), "instructions")
  expect_error(papi.avail("faults,cs"), "as a vector")
})

test_that("absurd names are refused with a short message", {
  for (name in c(strrep("x", 10000), strrep("y", 250), "\xff\xfe", "caf\u00e9",
                 "%s%n", "(", "a\nb")) {
    error <- expect_error(papi.eventset(name),
                          class = "papi_error_unknown_event")
    expect_lt(nchar(conditionMessage(error)), 250)
  }
  expect_error(system.event(NULL, c("faults", "page-faults")), "more than once",
               class = "papi_error_argument")
  expect_error(papi.avail(rep("cs", 10001)), class = "papi_error_argument")
})

test_that("qualifiers reach PAPI, but not those that would read a false 0", {
  skip_without_papi()
  if (!"papi" %in% working_sources()) skip("PAPI does not know this CPU")
  x <- system.event(touch_pages(1000), "perf::page-faults:u=1")
  expect_near(x[[1]], 1000, 5)
  expect_error(system.event(NULL, "cs:u=1"), "always read 0",
               class = "papi_error_unavailable")
  for (qualifier in c("period=10", "freq=1000", "cpu=0")) {
    expect_false(papi.avail(paste0("faults:", qualifier)))
  }
})

test_that("the labels for a build without PAPI are PAPI's own", {
  skip_without_papi()
  own <- builtin_presets()
  expect_true(all(own$event %in% presets()$event))
  expect_identical(nrow(own), 108L)
  labelled <- own$desc != own$event
  expect_identical(own$desc[labelled], event_labels(own$event[labelled]))
})
