# Whole error messages, of causes that are the same on every machine. The
# expected text is in _snaps/messages.md.

test_that("bad arguments are explained", {
  expect_snapshot({
    refusal(system.epc(1))
    refusal(system.event(1, 3))
    refusal(system.event(1, c("faults", "page-faults")))
    refusal(system.event(1, "faults", gcFirst = NA))
    refusal(system.event(1, "faults", threads = "some"))
    refusal(system.cache(1, "write"))
    refusal(papi.stat(1, gcfirst = FALSE))
    refusal(papi.mark(1, times = 10))
    refusal(papi.mark(1, 2))
    refusal(papi.region("a"))
    refusal(papi.trace(1, interval = 0))
    refusal(papi.validate(runs = 0))
    refusal(papi.compare(1, 2))
    refusal(expect_counts(sum, c(faults = 1)))
  })
})

test_that("calls in the wrong order are explained", {
  set <- papi.eventset("faults")
  withr::defer(close(set))
  expect_snapshot({
    refusal(papi.stop())
    refusal(papi.read(set))
    refusal(papi.values(set))
    refusal(papi.start(papi.eventset()))
    refusal(papi.region.end("a"))
  })
})

test_that("files that cannot be read are explained", {
  withr::local_dir(withr::local_tempdir())
  file.create("empty.csv")
  writeLines("a,b", "other.csv")
  writeLines(c("event;count", "cycles;1,234"), "comma.csv")
  writeLines(c("event,count", "cycles,many"), "word.csv")
  expect_snapshot({
    refusal(papi.load("absent.csv"))
    refusal(papi.load("empty.csv"))
    refusal(papi.load("other.csv"))
    refusal(papi.load("comma.csv"))
    refusal(papi.load("word.csv"))
  })
})

test_that("events that do not exist, or do not fit, are explained", {
  errors <- in_fresh_r(env = standin(counters = 2), lapply(
    list("PAPI_TOT_INZ", c("TOT_INS", "BR_INS", "BR_MSP")),
    function(events) tryCatch(system.event(1, events), error = identity)
  ))
  expect_snapshot(for (error in errors) refusal(stop(error)))
})

test_that("each cause of missing counters has its problem and its fix", {
  fine <- list(linux = TRUE, software = "OK", hardware = "OK", paranoid = 2L,
               seccomp = FALSE, hypervisor = NA, papi = "7.0.0",
               papi_disabled = "", papi_presets = 20L)
  explain <- function(...) {
    found <- machine_causes(modifyList(fine, list(...)))
    writeLines(c(found$problem, found$fix))
  }
  expect_snapshot({
    explain(linux = FALSE)
    explain(hardware = "ENOENT")
    explain(hardware = "ENOENT", hypervisor = "KVM")
    explain(hardware = "EACCES")
    explain(hardware = "EACCES", paranoid = 3L)
    explain(hardware = "EPERM", seccomp = TRUE)
    explain(hardware = "ENOSYS")
    explain(hardware = "EBUSY")
    explain(hardware = "EMFILE")
    explain(papi = NA)
    explain(papi_disabled = NA)
    explain(papi_disabled = "libpfm found no PMU")
    explain(papi_presets = 0L)
  })
})
