# R puts a header of 48 bytes before a vector's data.
vector_bytes <- function(n) 8 * n + 48

bytes_of <- function(code, ...) {
  system.event(code, "bytes-allocated", gcFirst = FALSE, ...)[[1L]]
}

test_that("allocations are counted to the byte, and nothing else is", {
  x <- stats::runif(1e5)
  sum(x)
  expect_identical(bytes_of(x + 1), vector_bytes(1e5))
  expect_identical(bytes_of(sum(x)), 0)
  expect_identical(bytes_of(NULL), 0)
  # R gets the pages for small objects, and buffers for text, from malloc() too.
  small <- compiler::cmpfun(function() {
    kept <- NULL
    for (i in 1:2e5) kept <- list(i, if (i %% 1000L > 0L) kept)
  })
  expect_identical(bytes_of(small()), 0)
})

test_that("they agree with bench::bench_memory()", {
  skip_if_not_installed("bench")
  skip_if_not(capabilities("profmem"), "R was built without Rprofmem()")
  frame <- data.frame(a = 1:1000, b = sqrt(1:1000))
  for (work in list(
    function() sort(frame$b, decreasing = TRUE),
    function() for (i in 1:100) frame[i, "a"] <- 0L,
    function() stats::lm(b ~ a, frame), function() strrep("x", 1:500)
  )) {
    for (run in 1:3) work()
    theirs <- as.numeric(bench::bench_memory(work())$mem_alloc)
    expect_near(bytes_of(work()), theirs, 0.02 * theirs)
  }
})

test_that("the event has any spelling, and no option excludes its source", {
  withr::local_options(pbdPAPI.source = "os")
  x <- system.event(numeric(1e4), c(" Bytes_Allocated", "faults"), FALSE)
  expect_identical(as.data.frame(x)[1L, 1:3], data.frame(
    event = "bytes-allocated", count = vector_bytes(1e4), source = "r"
  ))
  expect_true(papi.events("^bytes-allocated")$avail)
})

test_that("it nests, and works in sets, regions, traces and gates", {
  set <- papi.eventset("bytes-allocated")
  on.exit(close(set))
  papi.start(set)
  inner <- bytes_of(numeric(1e6))
  numeric(1e6)
  expect_identical(inner, vector_bytes(1e6))
  expect_near(papi.stop(set)[[1L]], 2 * vector_bytes(1e6), 1e5)

  papi.regions(reset = TRUE)
  withr::with_options(list(pbdPAPI.events = "bytes-allocated"), {
    papi.region("fill", numeric(1e6))
    expect_identical(papi.regions(reset = TRUE)$total, vector_bytes(1e6))
  })
  trace <- papi.trace(numeric(1e6), "bytes-allocated", gcFirst = FALSE)
  expect_identical(sum(trace$count), vector_bytes(1e6))
  budget <- function(bytes) c("bytes-allocated" = bytes)
  expect_success(expect_counts(numeric(1e4), budget(vector_bytes(1e4))))
  expect_failure(expect_counts(numeric(1e4), budget(vector_bytes(1e4) - 1)))
})

test_that("forked children are counted with all threads, and only then", {
  in_child <- function() {
    parallel::mccollect(parallel::mcparallel(length(numeric(1e7))))
  }
  in_child()
  expect_lt(bytes_of(in_child(), threads = "main"), 1e6)
  expect_near(bytes_of(in_child()), vector_bytes(1e7), 1e6)
  own <- parallel::mccollect(parallel::mcparallel(
    bytes_of(numeric(1e4), threads = "all")
  ))
  expect_identical(own[[1L]], vector_bytes(1e4))
})

test_that("the bytes of another program are not passed off as counted", {
  rscript <- file.path(R.home("bin"), "Rscript")
  x <- system.event(system2(rscript, "-e 'x <- numeric(1e7)'"),
                    "bytes-allocated", gcFirst = FALSE)
  expect_lt(x[[1L]], 1e6)
  expect_output(print(x), "[r, R and new forks only]", fixed = TRUE)
  expect_note(x, "forks_only")
  own <- system.event(numeric(1e4), "bytes-allocated", gcFirst = FALSE)
  expect_output(print(own), "[r, vectors over 128 B]", fixed = TRUE)
})

test_that("an R that allocates elsewhere is refused, and never reads 0", {
  preload <- paste(Sys.getenv("LD_PRELOAD"),
                   fixture_library("standin_allocator"))
  found <- in_fresh_r(env = c(LD_PRELOAD = trimws(preload)), list(
    error = tryCatch(system.event(stop("ran"), "bytes-allocated"),
                     error = identity),
    mark = papi.mark(numeric(1e4), iterations = 1)
  ))
  expect_s3_class(found$error, "papi_error_unavailable")
  expect_match(conditionMessage(found$error), "trial")
  expect_note(found$mark, "not_counted", "bytes-allocated")
})

test_that("papi.stat() gives its own peak or a bound, and resets none", {
  # In a used process, the vectors may fit into freed memory that is resident.
  found <- in_fresh_r({
    fill <- function(n) {
      length(numeric(n))
      gc()
    }
    base <- papi.stat(kept <- numeric(3e6))$peak_memory
    outer <- papi.stat({
      fill(2.5e7)
      inner <- papi.stat(fill(1e7))
    })
    kernel <- grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)
    list(base = base, inner = inner, outer = outer$peak_memory,
         kernel = 1024 * as.numeric(gsub("[^0-9]", "", kernel)))
  })
  expect_near(found$outer - found$base, 2e8, 2.5e7)
  expect_identical(found$inner$peak_memory, NA_real_)
  expect_near(c(attr(found$inner, "earlier_peak"), found$kernel), found$outer,
              2e6)
  expect_printed(found$inner,
                 "peak_memory <= [0-9]+ MB .this R. .an earlier peak")
})

test_that("papi.stat() tells starved from waiting", {
  skip_if(is.na(starved_seconds()), "the kernel keeps no scheduler statistics")
  reading <- function(starved_time) {
    run <- list(real_time = 1, gc_time = 0, starved_time = starved_time)
    time_reading(run, c(cpus_used = 0.3))
  }
  expect_snapshot(writeLines(c(reading(0.65), reading(0.01), reading(NA))))
  crowded <- in_fresh_r({
    parallel::mcaffinity(parallel::mcaffinity()[1L])
    rival <- parallel::mcparallel(spin(20))
    x <- lapply(c(rep(0.001, 20L), 0.2), function(seconds) {
      papi.stat(spin(seconds), threads = "main", gcFirst = FALSE)
    })
    tools::pskill(rival$pid)
    x
  })
  expect_gt(crowded[[21L]]$starved_time, 0.1)
  for (x in crowded) {
    expect_lte(x$starved_time + x$proc_time, x$real_time + 2e-4)
  }
})
