# Interrupts each call at random moments. For a longer run, set the variable
# PBDPAPI_INTERRUPTS to the number of interrupts for each.
rounds <- as.integer(Sys.getenv("PBDPAPI_INTERRUPTS", "20"))

# Gives what was wrong afterwards. The `check`, or else the call itself, must
# count 300.
after_interrupts <- function(calls, rounds, env = character(), setup = NULL,
                             check = NULL) {
  vars <- list(calls = calls, rounds = rounds, setup = setup, check = check)
  in_fresh_r(env = env, vars = vars, timeout = 120 + 5 * rounds,
             { # nolint: object_usage_linter.
    eval(setup, globalenv())
    state <- function() {
      gc(FALSE)
      list(options = options(), sinks = sink.number(), folder = getwd(),
           connections = getAllConnections(), variables = Sys.getenv(),
           threads = length(dir("/proc/self/task")),
           regions = .Call(pbdPAPI:::C_regions_open))
    }
    run <- function(call) suppressWarnings(suppressMessages(eval(call)))
    unlist(lapply(calls, function(call) {
      for (warm_up in 1:2) {
        began <- Sys.time()
        run(call)
        seconds <- as.double(Sys.time() - began, units = "secs")
      }
      before <- state()
      descriptors <- length(dir("/proc/self/fd"))
      wrong <- lapply(stats::runif(rounds, 0, seconds), function(delay) {
        tryCatch({
          tryCatch({
            interrupt_in(delay)
            run(call)
            Sys.sleep(10)
            stop("the interrupt was lost")
          }, interrupt = function(condition) NULL)
          count <- run(if (is.null(check)) call else check)
          if (!isTRUE(count > 299 && count < 3000)) paste("it counted", count)
        }, error = conditionMessage)
      })
      changed <- !mapply(identical, state(), before)
      leaked <- length(dir("/proc/self/fd")) > descriptors + 8L
      paste0(deparse(call)[1L], ": ", recycle0 = TRUE, unique(c(
        unlist(wrong), names(before)[changed], if (leaked) "descriptors"
      )))
    }), use.names = FALSE)
  })
}

test_that("after an interrupt at any moment, the next measurement works", {
  calls <- alist(
    system.event(touch_pages(300L), "page-faults", gcFirst = FALSE)[[1L]],
    system.event(touch_pages(300L), "PAPI_TOT_INS", gcFirst = FALSE,
                 threads = "main")[[1L]],
    system.event(touch_pages(300L), presets, fit = "rerun",
                 gcFirst = FALSE)[[1L]],
    system.epc(touch_pages(300L), "PAPI_TOT_INS", gcFirst = FALSE)$evt,
    papi.stat(touch_pages(300L), gcFirst = FALSE)[["page-faults"]],
    sum(papi.trace(touch_pages(300L), "page-faults", gcFirst = FALSE)$count),
    min(as.data.frame(samples = TRUE, papi.mark(
      touch_pages(300L), events = "PAPI_TOT_INS", iterations = 3L
    ))$count),
    {
      papi.regions(reset = TRUE)
      papi.region("a", papi.region("b", touch_pages(300L)))
      regions <- papi.regions()
      regions$total[regions$event == "perf::PAGE-FAULTS"][2L]
    }
  )
  setup <- call("<-", quote(presets), common_presets[1:3])
  env <- utils::tail(each_standin(counters = 3L), 1L)[[1L]]
  expect_identical(after_interrupts(calls, rounds, env, setup), character())
})

# R takes an interrupt once in 1,000 evaluations, so a run of them before the
# signal moves it through each step of a short call, its exit handlers too.
test_that("an interrupt at any step leaves no region open and no option set", {
  calls <- alist(
    papi.region("a", papi.region("b", NULL)),
    pbdPAPI:::with_options(list(digits = 3L), NULL),
    pbdPAPI:::leniently(NULL),
    pbdPAPI:::keeping_seed(stats::runif(1L))
  )
  spoiled <- in_fresh_r(vars = list(calls = calls), {
    set.seed(1L)
    delays <- sample.int(1000L, 5000L, replace = TRUE)
    options(warnPartialMatchDollar = TRUE)
    state <- function() {
      list(.Options[c("digits", "warnPartialMatchDollar")], .Random.seed,
           .Call(pbdPAPI:::C_regions_open))
    }
    pid <- Sys.getpid()
    Filter(x = calls, function(call) {
      eval(call)
      before <- state()
      !is.null(Find(x = delays, function(delay) {
        eval(as.call(c(quote(`{`), rep(alist(pid), delay))))
        tryCatch(c(tools::pskill(pid, 2L), eval(call), Sys.sleep(10)),
                 interrupt = identity)
        !identical(state(), before)
      }))
    })
  })
  expect_identical(spoiled, list())
})

test_that("after an interrupt, no sampler runs on, and the next one works", {
  calls <- alist(
    papi.profile(touch_pages(300L), "page-faults", gcFirst = FALSE),
    papi.explain(touch_pages(300L)),
    papi.memory(touch_pages(300L), gcFirst = FALSE)
  )
  check <- quote({
    stopifnot(!.Call(pbdPAPI:::C_profile_is_open))
    papi.profile(touch_pages(300L), "page-faults", gcFirst = FALSE)$total
  })
  expect_identical(after_interrupts(calls, rounds, check = check), character())
})

test_that("after an interrupt, a cluster is in step, and counts no more", {
  # A fork's first full collection copies its heap, in thousands of faults.
  setup <- quote({
    cl <- parallel::makeForkCluster(2L)
    parallel::clusterEvalQ(cl, gc())
  })
  check <- quote({
    sets <- parallel::clusterEvalQ(cl, {
      length(pbdPAPI:::worker_sets) + .Call(pbdPAPI:::C_profile_is_open)
    })
    stopifnot(identical(sets, list(0L, 0L)))
    papi.cluster(cl, parallel::clusterEvalQ(cl, touch_pages(300L)),
                 "page-faults")$count[2L]
  })
  wrong <- function(call, rounds) {
    after_interrupts(list(call), rounds, setup = setup, check = check)
  }
  expect_identical(c(
    wrong(quote(papi.cluster(cl, NULL, "page-faults")), 3L * rounds),
    wrong(quote(papi.explain(touch_pages(1L), cluster = cl)), rounds %/% 4L)
  ), character())
})

test_that("a cluster is in step after a message that was read in part", {
  answers <- in_fresh_r({
    cl <- parallel::makeForkCluster(2L)
    try(silent = TRUE, papi.cluster(cl, events = "page-faults", {
      parallel:::sendCall(cl[[1L]], numeric, list(3e5))
      readBin(cl[[1L]]$con, "raw", 5000L)
      stop("as an interrupt would")
    }))
    parallel::clusterEvalQ(cl, length(pbdPAPI:::worker_sets))
  })
  expect_identical(answers, list(0L, 0L))
})

test_that("a profile tells of a worker whose samples it did not get", {
  x <- in_fresh_r({
    cl <- parallel::makeForkCluster(2L)
    pid <- parallel::clusterEvalQ(cl, Sys.getpid())[[2L]]
    papi.explain(c(tools::pskill(pid, 9L), spin(0.05)), cluster = cl)
  })
  expect_note(x, "workers_lost")
})

test_that("after an interrupt, the next simulation works", {
  skip_without_simulation()
  calls <- alist(300 + (papi.simulate(
    system.event(NULL, "PAPI_TOT_INS", gcFirst = FALSE)
  )[[1L]] %/% 100))
  expect_identical(after_interrupts(calls, rounds %/% 10L), character())
})

test_that("an interrupt of a session's first measurement spoils no later one", {
  counts <- in_fresh_r(vars = list(rounds = rounds), timeout = 120 + rounds, {
    count <- function() {
      x <- papi.stat(papi.region("a", touch_pages(300L)), gcFirst = FALSE)
      system.event(touch_pages(300L), "page-faults", gcFirst = FALSE)[[1L]]
    }
    in_fork <- function(code) parallel::mccollect(parallel::mcparallel(code))
    seconds <- in_fork(system.time(count(), FALSE)[["elapsed"]])[[1L]]
    lapply(stats::runif(rounds, 0, seconds), function(delay) {
      in_fork(suppressWarnings({
        tryCatch(c(interrupt_in(delay), count(), Sys.sleep(10)),
                 interrupt = identity)
        count()
      }))[[1L]]
    })
  })
  expect_identical(Filter(Negate(is.numeric), counts), list())
  expect_near(unlist(counts), 350, 50)
})
