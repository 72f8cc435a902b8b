test_that("a set starts, reads, resets and stops", {
  for (source in working_sources()) {
    withr::local_options(pbdPAPI.source = source)
    set <- papi.eventset("faults")
    papi.add(set, c("task-clock", "minor-faults"))
    papi.remove(set, "Task-Clock")
    expect_length(set, 2)
    expect_named(set, c("perf::PAGE-FAULTS", "perf::MINOR-FAULTS"))
    papi.start(set)
    touch_pages(1000)
    first <- papi.read(set)
    touch_pages(1000)
    second <- papi.read(set)
    papi.reset(set)
    touch_pages(500)
    last <- papi.stop(set)
    expect_near(c(first, second, last), rep(c(1000, 2000, 500), each = 2), 20)
    expect_identical(attributes(last), list(names = names(set)))
    expect_identical(papi.values(set), last)
    expect_identical(as.data.frame(set)$source, rep(source, 2))
    expect_output(print(set), "2 events, main thread, stopped")
    papi.start(set = set)
    expect_near(papi.stop(set = set), 0, 10)
    close(set)
  }
})

test_that("sets that overlap in time stop in any order", {
  a <- papi.eventset("page-faults")
  b <- papi.eventset("minor-faults")
  c <- papi.eventset(c("minor-faults", "page-faults"))
  papi.start(a)
  touch_pages(1000)
  papi.start(b)
  touch_pages(2000)
  papi.start(c)
  touch_pages(4000)
  counts <- papi.stop(a)
  close(a)
  touch_pages(8000)
  counts <- c(counts, papi.stop(c))
  close(c)
  touch_pages(16000)
  expect_near(c(counts, papi.stop(b)), c(7000, 12000, 12000, 30000), 100)
})

test_that("a set for all threads starts inside a measurement of one", {
  count <- in_fresh_r(env = papi_standin(), {
    set <- papi.eventset("instructions", threads = "all")
    system.event({
      papi.start(set)
      touch_in_new_thread(5000)
      count <- papi.stop(set)
    }, "instructions")
    count
  })
  expect_near(count, 5000, 100)
})

test_that("PAPI counts hardware and software events in one set", {
  counts <- in_fresh_r(env = kernel_events_standin(), as.data.frame(
    system.event(touch_pages(3000), c("perf::INSTRUCTIONS", "major-faults"))
  ))
  expect_identical(counts$source, c("papi", "papi"))
  expect_near(counts$count, c(3000, 0), 5)
})

test_that("a failed change leaves the set as it was", {
  set <- papi.eventset("faults")
  expect_error(papi.add(set, c("cs", "nonesuch")),
               class = "papi_error_unknown_event")
  expect_error(papi.add(set, "page-faults"), class = "papi_error_argument")
  expect_error(papi.remove(set, "cs"), class = "papi_error_argument")
  expect_named(set, "perf::PAGE-FAULTS")
  found <- in_fresh_r(env = standin(counters = 2), {
    set <- papi.eventset(c("TOT_INS", "BR_INS"))
    error <- tryCatch(papi.add(set, "BR_MSP"), error = identity)
    papi.start(set)
    touch_pages(1000)
    list(counts = papi.stop(set), error = error)
  })
  expect_s3_class(found$error, "papi_error_conflict")
  expect_named(found$counts, c("PAPI_TOT_INS", "PAPI_BR_INS"))
  expect_near(found$counts, 1000, 20)
})

test_that("calls in the wrong state are classed errors", {
  expect_state <- function(code, text) {
    expect_error(code, text, class = "papi_error_state")
  }
  expect_state(papi.start(papi.eventset()), "no events")
  set <- papi.eventset("faults")
  expect_state(papi.stop(set), "not running")
  expect_state(papi.read(set), "not running")
  expect_state(papi.values(set), "not been stopped")
  papi.start(set)
  expect_state(papi.start(set), "already running")
  expect_state(papi.add(set, "cs"), "already running")
  expect_error(papi.start(set, threads = "all"), class = "papi_error_argument")
  copy <- unserialize(serialize(set, NULL))
  close(set)
  close(set)
  for (dead in list(set, copy)) {
    for (verb in list(papi.start, papi.read, papi.reset, papi.stop)) {
      expect_state(verb(dead), "closed")
    }
    expect_state(papi.add(dead, "cs"), "closed")
    expect_output(print(dead), "closed")
  }
  forged <- structure(list(), class = "papi_eventset")
  for (verb in list(papi.read, papi.reset, papi.values, papi.start)) {
    for (other in list(1, forged)) {
      expect_error(verb(other), class = "papi_error_argument")
    }
  }
  for (verb in list(papi.read, papi.reset, papi.stop)) {
    expect_state(verb(), "Nothing was started")
  }
})

test_that("a running set that is garbage-collected frees its counters", {
  gc()
  before <- open_descriptors()
  local(papi.start(papi.eventset(c("faults", "task-clock"))))
  expect_true(is_nested())
  gc()
  expect_false(is_nested())
  expect_identical(open_descriptors(), before)
})

test_that("counting starts and stops by name", {
  expect_error(papi.stop("faults"), class = "papi_error_state")
  papi.start(c("faults", "cs"))
  touch_pages(5000)
  papi.reset()
  touch_pages(20000)
  expect_near(papi.read()[["perf::PAGE-FAULTS"]], 20500, 500)
  expect_error(papi.start("faults"), class = "papi_error_state")
  expect_error(papi.stop("faults"), "still counting",
               class = "papi_error_state")
  x <- papi.stop(c("cs", "faults"))
  expect_s3_class(x, "papi_output")
  expect_named(x, c("perf::CONTEXT-SWITCHES", "perf::PAGE-FAULTS"))
  expect_near(x[[2]], 20500, 500)
  expect_false(is_nested())
})

test_that("lists from the environment are read as people write them", {
  wanted <- c("perf::PAGE-FAULTS", "perf::TASK-CLOCK")
  for (text in c(
    "page-faults,task-clock", " page-faults ; task-clock;", "faults task-clock",
    "\"perf::PAGE-FAULTS=delta\",\r\n'TASK-CLOCK'\n", ",,faults,,task-clock,",
    "faults, page-faults, task-clock = DELTA", "\ufefffaults\u00a0task-clock"
  )) {
    if (!l10n_info()$`UTF-8` && grepl("[^ -~\r\n]", text)) next
    withr::local_envvar(PAPI_EVENTS = text)
    expect_named(expect_silent(papi.eventset.env()), wanted)
  }
  withr::local_envvar(PAPI_EVENTS = " , ")
  expect_named(papi.eventset.env(default = c("faults", "task-clock")), wanted)
  expect_length(papi.eventset.env(), 0)
  expect_identical(split_event_list("a:u=1:k=0,pmu::B:c=[0,2] c=delta"),
                   c("a:u=1:k=0", "pmu::B:c=[0,2]", "c"))
  expect_error(papi.eventset.env(NA), class = "papi_error_argument")
  expect_error(papi.eventset.env(default = 1), class = "papi_error_argument")
})

test_that("what cannot be counted is skipped with one warning", {
  events <- "TOT_INS,TOT_INZ,BR_INS,BR_MSP,CSR_FAL,faults,cs=instant"
  found <- in_fresh_r(env = c(standin(counters = 2), MINE = events), {
    warnings <- 0
    set <- withCallingHandlers(
      papi.eventset.env("MINE"),
      papi_warning = function(w) {
        warnings <<- warnings + 1
        invokeRestart("muffleWarning")
      }
    )
    list(warnings, names(set), papi.ignored(set), papi.notes(set)$code)
  })
  expect_identical(found[[1]], 1)
  expect_identical(found[[2]],
                   c("PAPI_TOT_INS", "PAPI_BR_INS", "perf::PAGE-FAULTS"))
  expect_identical(found[[3]]$event,
                   c("TOT_INZ", "PAPI_BR_MSP", "PAPI_CSR_FAL", "cs=instant"))
  expect_match(found[[3]]$reason[1], "nearest: PAPI_TOT_INS")
  expect_match(found[[3]]$reason[2], "no counter free")
  expect_identical(found[[4]], "skipped_events")
  expect_identical(nrow(papi.ignored(papi.eventset())), 0L)
})
