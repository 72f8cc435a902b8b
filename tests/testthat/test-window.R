faults <- function(...) system.event(..., "page-faults", gcFirst = FALSE)[[1]]

test_that("the code runs once, in the caller's frame", {
  n <- 0
  frame <- NULL
  system.epc({
    n <- n + 1
    frame <- environment()
  }, "faults", gcFirst = FALSE)
  expect_identical(n, 1)
  expect_identical(frame, environment())
})

test_that("every way out passes through and leaves nothing counting", {
  custom <- structure(class = c("custom", "condition"), list(message = "hi"))
  expect_error(faults(stop("mine")), "^mine$", class = "simpleError")
  expect_false(is_nested())
  expect_warning(faults(warning("careful")), "careful")
  expect_identical(tryCatch(faults(signalCondition(custom)), custom = identity),
                   custom)
  expect_false(is_nested())
  leaves <- function() {
    faults(return("early"))
    "late"
  }
  expect_identical(leaves(), "early")
  expect_false(is_nested())
  expect_identical(tryCatch(faults({
    tools::pskill(Sys.getpid(), tools::SIGINT)
    Sys.sleep(5)
  }), interrupt = function(condition) "interrupted"), "interrupted")
  expect_false(is_nested())
  expect_near(faults(touch_pages(500)), 500, 5)
})

test_that("quoted code is run, but a call that code returns is not", {
  pages <- 700
  code <- quote(touch_pages(pages))
  several <- expression(touch_pages(pages), touch_pages(pages))
  wrapper <- function(x) faults(x)
  expect_near(faults(quote(touch_pages(pages))), 700, 10)
  expect_near(faults(expression(touch_pages(pages))), 700, 10)
  expect_near(faults(code), 700, 10)
  expect_near(faults(several), 1400, 10)
  expect_near(wrapper(code), 700, 10)
  expect_near(wrapper(touch_pages(pages)), 700, 10)
  stored <- list(a = code)
  expect_near(faults(stored$a), 700, 10)
  expect_near(sapply(stored, function(one) faults(one)), 700, 10)
  expect_near(lapply(stored, system.event, "faults")$a[[1]], 700, 10)
  expect_note(system.event(str2lang("a + b"), "faults"), "returned_code")
  ran <- FALSE
  delayedAssign("lazy", str2lang("ran <- TRUE"))
  faults(parse(text = "ran <- TRUE"))
  wrapper(parse(text = "ran <- TRUE"))
  faults(identity(quote(ran <- TRUE)))
  faults(lazy)
  faults(parse(text = "ran <- TRUE")[[1]])
  expect_false(ran)
})

test_that("a function that was not called is pointed out", {
  expect_note(system.event(touch_pages, "faults", FALSE), "uncalled")
  expect_length(codes_of(system.event(Negate(is.na), "faults", FALSE)), 0L)
})

test_that("nested measurements are both right", {
  for (source in working_sources()) {
    withr::local_options(pbdPAPI.source = source)
    for (event in c("page-faults", "minor-faults")) {
      nested <- function() {
        outer <- faults({
          touch_pages(1000)
          inner <- system.epc(touch_pages(2000), event, gcFirst = FALSE)
          touch_pages(4000)
        })
        c(outer, inner$evt)
      }
      replicate(3, nested())
      expect_near(nested(), c(7000, 2000), c(100, 5))
    }
  }
})

test_that("an inner measurement that does not fit is refused harmlessly", {
  found <- in_fresh_r(env = papi_standin(counters = 2), {
    nested <- function(events) {
      outer <- system.event({
        touch_pages(10000)
        inner <- tryCatch(
          unlist(system.event(touch_pages(5000), events, FALSE,
                              threads = "main")),
          papi_error_conflict = conditionMessage
        )
        touch_pages(10000)
      }, "TOT_INS", threads = "main")
      list(outer = outer[[1]], inner = inner)
    }
    # Planning a first request touches pages, which the stand-in counts.
    requests <- list(c("BR_INS", "BR_MSP"), c("BR_INS", "TOT_INS"))
    lapply(requests, nested)
    lapply(requests, nested)
  })
  expect_near(found[[1]]$outer, 20000, 400)
  expect_match(found[[1]]$inner, "already running")
  expect_near(found[[2]]$outer, 25000, 400)
  expect_near(found[[2]]$inner, 5000, 10)
})

test_that("forks neither stop the parent's counters nor share them", {
  for (source in working_sources()) {
    found <- in_fresh_r(vars = list(source = source), {
      options(pbdPAPI.source = source)
      faults <- function(code, ...) {
        system.event(code, "faults", FALSE, ...)[[1]]
      }
      in_child <- function(i) {
        refused <- tryCatch(papi.stop(set), error = function(e) class(e)[1])
        papi.start(set)
        touch_pages(20000)
        own <- papi.stop(set)
        close(set)
        gc()
        list(refused, own, faults(touch_pages(3000 * i)))
      }
      loadNamespace("parallel")
      set <- papi.eventset("page-faults")
      papi.start(set)
      outer <- faults(threads = "main", {
        inner <- parallel::mclapply(1:2, in_child, mc.cores = 2)
        touch_pages(30000)
      })
      list(parent = c(outer, suppressMessages(papi.stop(set))), inner = inner)
    })
    expect_near(found$parent, 32500, 2500)
    for (i in 1:2) {
      expect_identical(found$inner[[i]][[1]], "papi_error_state")
      expect_near(found$inner[[i]][[2]], 20000, 200)
      expect_near(found$inner[[i]][[3]], 3000 * i, 30)
    }
  }
})

test_that("a fork may name events in another order than its parent did", {
  found <- in_fresh_r({
    count <- function(events) {
      x <- system.event(touch_pages(5000), events, gcFirst = FALSE)
      x[["faults"]]
    }
    forked <- function(code) {
      parallel::mccollect(parallel::mcparallel(code))[[1]]
    }
    count(c("task-clock", "faults"))
    set <- papi.eventset(c("task-clock", "faults"))
    papi.start(set)
    children <- list(
      forked(count(c("faults", "task-clock"))), forked(count("faults")),
      forked(c(count(c("major-faults", "faults")), forked(count("faults"))))
    )
    before <- papi.read(set)
    touch_pages(20000)
    list(children = unlist(children), parent = papi.read(set) - before)
  })
  expect_near(found$children, rep(5000, 4), 50)
  expect_near(found$parent[["perf::PAGE-FAULTS"]], 20000, 200)
})

test_that("measuring survives gctorture", {
  set <- papi.eventset("page-faults")
  system.epc(NULL, "faults", FALSE)
  gctorture(TRUE)
  x <- system.epc(touch_pages(100), "faults", FALSE)
  papi.start(set)
  touch_pages(100)
  read <- papi.read(set)
  stopped <- papi.stop(set)
  failure <- .Call(C_set_stop, set)
  names <- .Call(C_source_names)
  other <- .Call(C_set_open, .Call(C_set_plan, set))
  gctorture(FALSE)
  expect_near(c(x$evt, read, stopped), 120, 20)
  expect_identical(failure$detail, "stopped")
  expect_true(names[["os"]])
  expect_identical(.Call(C_set_state, other), "stopped")
})

# Under gctorture any allocation costs a collection: milliseconds of CPU time.
test_that("the window allocates no R memory", {
  skip_if(Sys.getenv("R_COVR") == "true", "covr's counters allocate")
  withr::local_options(pbdPAPI.source = "os")
  system.epc(NULL, "task-clock", FALSE, FALSE)
  gctorture(TRUE)
  empty <- system.epc(NULL, "task-clock", FALSE, FALSE)
  allocating <- system.epc(numeric(1), "task-clock", FALSE, FALSE)
  gctorture(FALSE)
  expect_lt(empty$evt, allocating$evt / 20)
})

test_that("100,000 measurements leak neither descriptors nor memory", {
  growth <- in_fresh_r({
    usage <- function() {
      gc()
      c(length(list.files("/proc/self/fd")),
        scan("/proc/self/statm", quiet = TRUE)[2])
    }
    work <- function(n) {
      for (i in seq_len(n)) system.epc(NULL, "faults", FALSE, i %% 10 == 0)
      for (i in seq_len(n / 100)) close(papi.eventset(c("faults", "cs")))
    }
    work(50000)
    before <- usage()
    work(100000)
    usage() - before
  }, env = c(ASAN_OPTIONS = paste0(Sys.getenv("ASAN_OPTIONS"),
                                   ":quarantine_size_mb=0")))
  expect_identical(growth[1], 0)
  expect_lt(growth[2], 500) # pages
})

test_that("loading opens nothing, and unloading leaves nothing", {
  found <- in_fresh_r({
    counters <- function() {
      links <- Sys.readlink(list.files("/proc/self/fd", full.names = TRUE))
      sum(grepl("perf_event", links))
    }
    at_load <- counters()
    set <- papi.eventset("faults")
    papi.start(set)
    system.epc(NULL, "cs")
    unloadNamespace("pbdPAPI")
    unloaded <- counters()
    gc()
    parallel::mccollect(parallel::mcparallel(1))
    library(pbdPAPI)
    list(counters = c(at_load, unloaded),
         old = tryCatch(papi.read(set), error = identity),
         new = system.epc(touch_pages(800), "faults")$evt)
  })
  expect_identical(found$counters, c(0L, 0L))
  expect_s3_class(found$old, "papi_error_state")
  expect_near(found$new, 800, 5)
})

test_that("code that unloads the package at each of its runs is measured", {
  x <- in_fresh_r(papi.mark(unloadNamespace("pbdPAPI"), iterations = 2))
  expect_identical(x$iterations, 2L)
})

test_that("a user's error has the call that the user wrote", {
  for (call in expression(
    system.epc(stop("mine"), "faults", gcFirst = FALSE),
    papi.explain(stop("mine")), papi.trace(stop("mine"), gcFirst = FALSE),
    papi.profile(stop("mine"), gcFirst = FALSE)
  )) {
    error <- tryCatch(eval(call), error = identity)
    expect_identical(deparse(conditionCall(error)), deparse(call))
  }
})
