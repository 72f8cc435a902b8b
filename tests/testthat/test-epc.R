test_that("20,000 fresh pages read 20,000 faults through each source", {
  for (source in working_sources()) {
    withr::local_options(pbdPAPI.source = source)
    x <- system.epc(touch_pages(20000), "page-faults")
    expect_near(x$evt, 20000, 20)
    expect_identical(as.data.frame(x)$source[1], source)
    expect_identical(system.epc(NULL, "page-faults")$evt, 0)
    expect_identical(system.epc(event = "page-faults")$epc, 0)
  }
})

test_that("the times are those of the expression", {
  runs <- replicate(7L, unlist(system.epc(gcFirst = FALSE, {
    spin(0.02)
    Sys.sleep(0.03)
  }, "task-clock")))
  # A hypervisor can only add to these, so the least of each is the truest.
  least <- apply(runs, 1L, min)
  expect_near(c(least[["proc_time"]], least[["evt"]] / 1e9), 0.021, 0.002)
  expect_gte(least[["real_time"]], 0.049)
})

test_that("the real libpapi gives each of the six fields its right name", {
  x <- in_fresh_r(env = papi_standin(), system.epc({
    touch_pages(5000)
    spin(0.1)
    Sys.sleep(0.3)
  }, "PAPI_L1_DCM"))
  expect_named(x, c("real_time", "proc_time", "ref", "core", "evt", "epc"))
  expect_near(x$evt, 5000, 10)
  expect_gte(x$real_time, x$proc_time + 0.29)
  expect_gte(x$proc_time, 0.1)
  # The stand-in's cycles are nanoseconds on a CPU, with any that were stolen.
  expect_gte(x$core / 1e9, 0.9 * x$proc_time)
  expect_lte(x$core / 1e9, x$real_time - 0.29)
  expect_near(x$ref / x$proc_time / hw.info()$clockrate / 1e6, 1, 0.01)
  expect_identical(x$epc, x$evt / x$core)
  counts <- as.data.frame(x)
  expect_identical(counts$event, c("PAPI_L1_DCM", "PAPI_TOT_CYC",
                                   "PAPI_REF_CYC"))
  expect_identical(counts$source, c("papi", "papi", "os"))
  expect_identical(counts$method, c("counted", "counted", "estimated"))
  expect_note(x, "ref_derived")
})

test_that("a reference-cycle counter is used where there is one", {
  skip_without_papi()
  skip_unless_x86()
  x <- in_fresh_r(system.epc(spin(0.05), "instructions"),
                  standin(ref = 1, cpu_model = "skl"))
  expect_identical(as.data.frame(x)$method, rep("counted", 3))
  expect_equal(x$ref, x$core, tolerance = 0.05)
  expect_length(codes_of(x), 0)
})

test_that("the event may itself be a cycle event", {
  x <- in_fresh_r(system.epc(spin(0.02), "cycles"), standin())
  expect_identical(x$evt, x$core)
  expect_identical(x$epc, 1)
})

test_that("events without a cycle give no epc, and say so", {
  skip_without_papi()
  skip_unless_x86()
  x <- in_fresh_r(system.epc(touch_pages(500), "instructions"),
                  standin(zero = "0x3c", cpu_model = "skl"))
  expect_identical(c(x$core, x$epc), c(0, NA))
  expect_setequal(codes_of(x), c("ref_derived", "no_cycles"))
})

test_that("with one counter, the event has it and core is NA", {
  x <- in_fresh_r(system.epc(touch_pages(900), "instructions"),
                  standin(counters = 1))
  expect_near(x$evt, 900, 5)
  expect_identical(x$core, NA_real_)
  expect_note(x, "not_counted", "PAPI_TOT_CYC", no_room)
})

test_that("without a PMU, core is NA, and hardware events name the cause", {
  found <- in_fresh_r(env = no_pmu(), list(
    x = system.epc(touch_pages(1000), "page-faults"),
    error = tryCatch(system.epc(stop("ran"), "PAPI_L1_DCM"), error = identity),
    avail = papi.avail("PAPI_L1_DCM"), table = papi.avail(),
    counters = system.ncounters()
  ))
  expect_identical(found$x$core, NA_real_)
  expect_identical(found$x$epc, found$x$evt / found$x$ref)
  expect_identical(attr(found$x, "per"), "ref")
  expect_note(found$x, "per_ref")
  expect_s3_class(found$error, "papi_error_unavailable")
  expect_match(conditionMessage(found$error), "no PMU")
  expect_false(found$avail)
  expect_named(found$table, c("event", "avail", "desc"))
  expect_gte(nrow(found$table), 108)
  expect_false(any(found$table$avail))
  expect_identical(found$counters, 0L)
})

test_that("a CPU unknown to libpfm is served by perf", {
  x <- in_fresh_r(system.epc(touch_pages(3000), "PAPI_TOT_INS"),
                  standin())
  expect_near(x$evt, 3000, 5)
  expect_identical(as.data.frame(x)$source[1:2], c("perf", "perf"))
  expect_identical(x$epc, x$evt / x$core)
})

test_that("burn-in takes the window's cost off counts, never below 0", {
  found <- in_fresh_r(env = standin(usage_pages = 300), {
    options(pbdPAPI.source = "os")
    list(
      raw = system.epc(touch_pages(1000), "faults", burnin = FALSE),
      burnt = system.epc(touch_pages(1000), "faults"),
      cheaper = system.epc(Sys.setenv(STANDIN_USAGE_PAGES = "0"), "faults")
    )
  })
  expect_near(c(found$raw$evt, found$burnt$evt), c(1300, 1000), 20)
  expect_identical(found$burnt$epc, found$burnt$evt / found$burnt$ref)
  expect_identical(c(found$cheaper$evt, found$cheaper$epc), c(0, 0))
})

test_that("gcFirst collects once, and burn-in adds no collection", {
  collections <- in_fresh_r({
    n <- 0
    suppressMessages(trace("gc", quote(n <<- n + 1), print = FALSE))
    system.epc(NULL, "faults")
    first <- n
    system.epc(NULL, "faults", gcFirst = FALSE)
    c(first, n)
  })
  expect_identical(collections, c(1, 1))
})

test_that("context switches are counted, as root and not", {
  # A busy machine adds switches, so the kernel's own totals are the bounds.
  # They are by thread, and testthat has one that wakes now and then.
  switches <- function() {
    lines <- unlist(lapply(Sys.glob("/proc/self/task/*/status"), readLines))
    sum(as.numeric(gsub("\\D", "", grep("ctxt_switches", lines, value = TRUE))))
  }
  before <- switches()
  x <- system.event(nap(100), "context-switches", gcFirst = FALSE)
  expect_lte(x[[1]], switches() - before)
  expect_gte(x[[1]], 80)
})

test_that("counts above 2^31 are exact doubles", {
  x <- system.event(spin(2.2), "task-clock", gcFirst = FALSE)
  expect_gt(x[[1]], 2^31)
  expect_output(print(x), "[0-9],[0-9]{3},[0-9]{3},[0-9]{3}  ns")
})

test_that("bad arguments are refused before the code runs", {
  bad <- list(NA, NA_character_, "", "  ", character(), 1, list("cs"), NULL,
              c("cs", "faults"), sum)
  for (event in bad) {
    expect_error(system.epc(stop("ran"), event), class = "papi_error_argument")
  }
  expect_error(system.epc(stop("ran")), class = "papi_error_argument")
  for (flag in list(NA, "yes", c(TRUE, TRUE), NULL, 2)) {
    expect_error(system.epc(stop("ran"), "cs", gcFirst = flag), "gcFirst",
                 class = "papi_error_argument")
    expect_error(system.epc(stop("ran"), "cs", burnin = flag), "burnin",
                 class = "papi_error_argument")
  }
  expect_error(system.epc(stop("ran"), "cs", threads = "some"),
               class = "papi_error_argument")
  withr::local_options(pbdPAPI.source = "magic")
  expect_error(system.epc(stop("ran"), "cs"), "pbdPAPI.source",
               class = "papi_error_argument")
})
