diagnosed <- function(env) {
  in_fresh_r(env = env, {
    text <- capture.output(found <- papi.diagnose())
    c(found, list(
      text = paste(text, collapse = " "),
      error = tryCatch(system.event(NULL, "PAPI_L2_DCM"), error = identity),
      faults = as.data.frame(system.event(touch_pages(2000), "faults"))
    ))
  })
}

test_that("each cause is named, in errors too, and page faults still count", {
  cases <- list(
    no_pmu = list(no_pmu(), "no PMU"),
    paranoid = list(standin(errno = 13, paranoid = 3), "paranoid is 3"),
    denied = list(standin(errno = 13, paranoid = 2), "although"),
    seccomp = list(standin(errno = 1), "seccomp")
  )
  for (cause in names(cases)) {
    found <- diagnosed(cases[[cause]][[1]])
    expect_identical(found$causes$cause[1], cause)
    expect_match(found$text, cases[[cause]][[2]])
    expect_s3_class(found$error, "papi_error_unavailable")
    expect_match(conditionMessage(found$error), cases[[cause]][[2]])
    expect_identical(found$counters, 0L)
    expect_near(found$faults$count, 2000, 5)
    if (cause != "no_pmu") expect_identical(found$faults$source, "os")
  }
})

test_that("a CPU unknown to libpfm is named, and a working one has no cause", {
  skip_without_papi()
  found <- diagnosed(standin(cpu_model = "unknown", counters = 4))
  expect_identical(found$causes$cause, "unknown_cpu")
  expect_match(conditionMessage(found$error), "unknown to PAPI's libpfm")
  expect_identical(found$counters, 4L)
  found <- diagnosed(papi_standin(counters = 2))
  expect_identical(nrow(found$causes), 0L)
  expect_identical(found$counters, 2L)
  expect_identical(setdiff(common_presets, found$presets), character())
  # A Skylake has no count of all floating-point operations.
  expect_false("PAPI_FP_OPS" %in% found$presets)
})

test_that("causes follow from the facts", {
  fine <- list(linux = TRUE, software = "OK", hardware = "OK", paranoid = 2L,
               seccomp = FALSE, hypervisor = NA, papi = "7.0.0",
               papi_disabled = "", papi_presets = 20L)
  cause_of <- function(...) machine_causes(modifyList(fine, list(...)))$cause
  expect_length(cause_of(), 0)
  expect_identical(cause_of(papi = NA), "no_papi")
  expect_identical(cause_of(papi_disabled = NA), "papi_broken")
  expect_identical(cause_of(papi_presets = 0L), "no_presets")
  expect_identical(cause_of(papi_disabled = "x"), "papi_disabled")
  expect_identical(cause_of(papi_disabled = "x", paranoid = 3L), "paranoid")
  expect_identical(cause_of(hardware = "EACCES", paranoid = 4L), "paranoid")
  expect_identical(cause_of(hardware = "ENOSYS"), "no_perf")
  expect_identical(cause_of(hardware = "ENOSYS", seccomp = TRUE), "seccomp")
  expect_identical(cause_of(hardware = "EBUSY"), "busy")
  expect_identical(cause_of(hardware = "EMFILE"), "descriptors")
  expect_identical(cause_of(hardware = "ENOENT", papi = NA),
                   c("no_pmu", "no_papi"))
  expect_identical(cause_of(linux = FALSE), "os")
})

test_that("a lack of presets is the cause only where a preset was asked for", {
  causes <- cause("no_presets", "there are no presets", "Get some.")
  failure <- list(status = "unavailable", detail = "it would always read 0")
  reason <- function(event) {
    explain_failure(event, failure, causes, new_scope(),
                    allowed_sources())$reason
  }
  expect_identical(reason("PAPI_CSR_FAL"), "there are no presets")
  expect_identical(reason("perf::CONTEXT-SWITCHES:u=1"), failure$detail)
})

test_that("a restricted choice of sources is named as the cause", {
  error <- in_fresh_r(env = standin(), {
    options(pbdPAPI.source = "OS")
    tryCatch(system.epc(NULL, "instructions"), error = identity)
  })
  expect_match(conditionMessage(error), "pbdPAPI.source")
})

test_that("hw.info describes this machine, and knows other CPUs", {
  info <- hw.info()
  expect_identical(names(info)[1:5],
                   c("vendor", "model", "codename", "clockrate", "ncpus"))
  expect_identical(info$ncpus, parallel::detectCores())
  expect_output(print(info), "clockrate .* MHz")
  x86 <- function(vendor, family, model) {
    cpu_identity(paste(c("vendor_id", "cpu family", "model", "model name"), ":",
                       c(vendor, family, model, "Chip")))
  }
  expect_identical(x86("GenuineIntel", 6, 143), list(
    vendor = "GenuineIntel", model = "Chip", codename = "Sapphire Rapids"
  ))
  zen <- function(family, models) {
    unique(vapply(models, function(model) {
      x86("AuthenticAMD", family, model)$codename
    }, ""))
  }
  expect_identical(zen(23, c(0:0x2f, 0x50:0x5f)), "Zen")
  expect_identical(zen(25, c(0x10:0x1f, 0x60:0xaf)), "Zen 4")
  expect_identical(zen(26, c(0:0x2f, 0x40:0x4f, 0x60:0x7f, 0xd0:0xd7)), "Zen 5")
  expect_identical(zen(26, c(0x50:0x5f, 0x80:0xaf, 0xd8:0xef)), "Zen 6")
  expect_identical(x86("GenuineIntel", 6, 1)$codename, NA_character_)
  expect_identical(
    cpu_identity(c("CPU implementer\t: 0x41", "CPU part\t: 0xd0c")),
    list(vendor = "ARM", model = "0xd0c", codename = "Neoverse N1")
  )
})

test_that("the clock rate is the one that the kernel calibrated", {
  skip_unless_x86()
  skip_without_perf()
  # On x86, Linux derives its BogoMIPS from the time-stamp counter.
  line <- grep("^bogomips", readLines("/proc/cpuinfo"), value = TRUE)[1L]
  expect_equal(hw.info()$clockrate, as.numeric(sub(".*:", "", line)) / 2,
               tolerance = 0.01)
})

test_that("the catalogue is searchable, and true about availability", {
  faults <- papi.events("PAGE.faults")
  expect_true(faults$avail[faults$event == "perf::PAGE-FAULTS"])
  expect_identical(papi.events("^perf::task-clock$")$unit, "ns")
  expect_identical(nrow(papi.events("no such thing")), 0L)
  expect_error(papi.events("("), class = "papi_error_argument")
  expect_error(papi.events(avial = TRUE), class = "papi_error_argument")
  absent <- in_fresh_r(papi.events("level 1 data"), no_pmu())
  expect_false(any(absent$avail))
  expect_match(absent$reason[absent$kind == "preset"], "no PMU")
})

test_that("the catalogue has PAPI's natives, derivations and components", {
  found <- in_fresh_r(env = papi_standin(), {
    list(papi.events("branch|BR_", available = TRUE), papi.components())
  })
  events <- found[[1]]
  expect_true(all(events$avail))
  expect_match(events$derivation[events$event == "PAPI_BR_INS"], "BR")
  expect_gt(sum(events$kind == "native" & events$source == "papi"), 2)
  expect_true(found[[2]]$enabled[found[[2]]$component == "perf_event"])
})
