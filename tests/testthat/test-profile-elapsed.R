seconds_in <- function(profile, names) {
  table <- summary(profile)
  table$total[match(names, table$name)] / 1e9
}

test_that("each kind of wait has its full time, and none is cut short", {
  in_c <- native_function("c_wait")
  asleep <- function() Sys.sleep(0.15)
  child <- function() system("sleep 0.15")
  reader <- function() {
    connection <- pipe("sleep 0.15; echo done")
    on.exit(close(connection))
    readLines(connection)
  }
  forked <- function() {
    parallel::mccollect(parallel::mcparallel(Sys.sleep(0.15)))
  }
  often <- function() for (i in 1:150) Sys.sleep(0.001)
  barrier <- native_function("c_wait_at_barrier")
  locked <- native_function("c_wait_for_mutex")
  calls <- c("asleep", "child", "reader", "forked", "often", "in_c", "barrier",
             "locked")
  starved <- starved_seconds()
  took <- double()
  timed <- function(call) {
    start <- Sys.time()
    value <- call
    took <<- c(took, as.double(Sys.time()) - as.double(start))
    value
  }
  p <- papi.profile(event = "elapsed", gcFirst = FALSE, threads = "main", {
    timed(asleep())
    spin(0.02)
    timed(child())
    read <- timed(reader())
    timed(forked())
    timed(often())
    cut_short <- timed(in_c(50L))
    timed(barrier(150L))
    timed(locked(150L))
  })
  expect_identical(list(read, cut_short), list("done", 0L))
  expect_gte(min(took), 0.15)
  # On a busy machine, time without a CPU goes to the next sample, and the
  # watcher comes late by as much.
  expect_near(seconds_in(p, calls), took, 0.04 + starved_seconds() - starved)
  expect_identical(p$explained, 1)
  expect_identical(c(p$event, p$source), c("elapsed", "os"))
})

test_that("a sleep that is interrupted keeps its time and its place", {
  stuck <- function() Sys.sleep(60)
  system(paste("(sleep 0.4; kill -INT", Sys.getpid(), ") &"))
  tryCatch(papi.profile(stuck(), "elapsed", gcFirst = FALSE),
           interrupt = identity)
  p <- papi.last.profile()
  expect_false(p$complete)
  expect_gt(share_of(p, "stuck"), 0.8)
})

test_that("waits are seen in a library that is loaded meanwhile", {
  path <- withr::local_tempfile(fileext = ".so")
  file.copy(native_library("native_c.c"), path)
  withr::defer(dyn.unload(path))
  late <- function(library) .Call(getNativeSymbolInfo("c_wait", library), 50L)
  p <- papi.profile({
    library <- dyn.load(path)
    late(library)
  }, "elapsed", gcFirst = FALSE)
  expect_gte(seconds_in(p, "late"), 0.14)
})

test_that("each kind of work gets its cause, and the causes add up", {
  x <- runif(2e5)
  square <- matrix(x[1:90000], 300L)
  texts <- paste(seq_len(5000L) * 7919)
  fibonacci <- compiler::cmpfun(function(n) {
    if (n < 2) n else fibonacci(n - 1) + fibonacci(n - 2)
  })
  in_c <- native_function("c_work")
  work <- lapply(list(
    interpreter = function() for (i in 1:1e5) i * 2,
    interpreter = function() fibonacci(18),
    builtin = function() gsub("[0-4]+", "", texts, perl = TRUE),
    builtin = function() x^x,
    builtin = function() stats::qgamma(x[1:2000], 2),
    copy = function() x[1L] <- 0,
    blas = function() square %*% square,
    compiled = function() in_c(1e6),
    memory = function() gc(FALSE)
  ), compiler::cmpfun)
  repeatedly <- compiler::cmpfun(function(f) {
    end <- proc.time()[[1L]] + 0.25
    while (proc.time()[[1L]] < end) for (i in 1:2) f()
  })
  for (at in seq_along(work)) {
    p <- profile_causes(repeatedly(work[[at]]))$profile
    expect_identical(sum(p$samples$count), p$total)
    # Collections fall where they may, and a loaded machine starves R.
    aside <- setdiff(c("starved", "memory"), names(work)[at])
    samples <- p$samples[!p$samples$cause %in% aside, ]
    shares <- tapply(samples$count, samples$cause, sum) / sum(samples$count)
    # Each cause has 85% or more, so 25 samples give under half once in 50,000.
    expect_gt(shares[names(work)[at]], 0.5)
  }
})

test_that("enlarging a vector is copying, although R's function has no name", {
  grow <- compiler::cmpfun(function() {
    x <- numeric(2e5)
    for (i in 1:600) {
      x[length(x) + 1e4] <- 1
      if (length(x) > 3e5) x <- y
    }
  })
  y <- numeric(2e5)
  samples <- profile_causes(grow())$profile$samples
  times <- tapply(samples$count, samples$cause, sum)
  expect_gt(times[["copy"]],
            sum(times[c("builtin", "interpreter")], na.rm = TRUE))
})

test_that("time without a CPU is told from sleep", {
  cpu <- parallel::mcaffinity()
  withr::defer(parallel::mcaffinity(cpu))
  parallel::mcaffinity(cpu[1L])
  rival <- parallel::mcparallel(spin(0.4))
  samples <- profile_causes(spin(0.2))$profile$samples
  parallel::mccollect(rival)
  expect_gt(sum(samples$count[samples$cause == "starved"]), 0.1e9)
  expect_lt(sum(samples$count[samples$cause == "waiting"]), 0.02e9)
  samples <- profile_causes(Sys.sleep(0.2))$profile$samples
  expect_near(sum(samples$count[samples$cause == "waiting"]), 0.2e9, 0.02e9)
})

test_that("causes need no perf, and samples carry events and memory", {
  found <- in_fresh_r(env = standin(errno = 1L), {
    package <- asNamespace("pbdPAPI")
    events <- c("perf::PAGE-FAULTS", "bytes-allocated")
    plan <- package$strict_plan(events, package$new_scope("main"))
    package$profile_begin("elapsed", threads = "main", causes = TRUE,
                          plan = plan)
    spin(0.02)
    touch_pages(20000L)
    held <- rep(1, 1e7)
    spin(0.05)
    p <- package$profile_end()
    list(advances = colSums(p$advances),
         growth = diff(range(p$resident, na.rm = TRUE)),
         faulting = with(p$profile$samples, sum(count[cause == "memory"]) /
                           sum(count)))
  })
  expect_near(found$advances[["bytes-allocated"]], 8e7, 1e6)
  expect_gte(found$advances[["perf::PAGE-FAULTS"]], 20000)
  expect_gt(found$growth, 7e7)
  expect_gt(found$faulting, 0.02)
})

test_that("allocations have their stacks, in a table that stays small", {
  large <- compiler::cmpfun(function() numeric(5e6))
  small <- compiler::cmpfun(function() for (i in 1:2e5) numeric(69))
  p <- profile_causes(c(length(large()), small()), "bytes-allocated")
  samples <- p$allocations
  caller <- with(p$frames[!is.na(p$frames$name), ],
                 name[match(samples$stack, stack)])
  expect_identical(sum(samples$count), p$run$counts$count)
  expect_identical(samples$count[caller == "large"], 4e7 + 48)
  expect_near(sum(samples$count[caller == "small"]), 2e5 * 600, 1e7)
  expect_lt(nrow(samples), 200 + 1000 * p$profile$total / 1e9)

  p <- papi.profile(c(length(large()), small()), "bytes-allocated",
                    gcFirst = FALSE)
  expect_near(share_of(p, c("large", "small")), c(0.25, 0.75), 0.03)
})

test_that("a long run doubles its period, so that its samples stay few", {
  session <- new_profile_session("elapsed")
  session$settings$most_samples <- 8
  frame <- promise_frame(quote(for (i in 1:40) c(spin(0.01), Sys.sleep(0.005))),
                         environment())
  p <- run_profile(session, frame, FALSE)$profile
  expect_lt(nrow(p$samples), 60L)
  expect_gt(p$period, 3e7)
  expect_identical(p$explained, 1)
})

test_that("varied stacks double the period, and equal ones do not", {
  one <- function(depth, way) if (depth == 0) spin(0.002) else way(depth - 1)
  other <- function(depth, way) one(depth, way)
  varied <- function(depth) {
    if (runif(1L) < 0.5) one(depth, varied) else other(depth, varied)
  }
  period_of <- function(code) {
    session <- new_profile_session("elapsed", 4e6)
    session$settings$most_frames <- 4000
    p <- run_profile(session, promise_frame(code, parent.frame()), FALSE)
    expect_identical(p$profile$explained, 1)
    p$profile$period
  }
  withr::local_seed(1L)
  expect_gt(period_of(quote(for (i in 1:400) varied(100))), 3e7)
  expect_lt(period_of(quote(Reduce(`+`, 1:3e6, 0))), 2e7)
})
