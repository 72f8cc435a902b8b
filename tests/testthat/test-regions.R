local_regions <- function(..., events = "page-faults", env = parent.frame()) {
  withr::local_options(pbdPAPI.events = events, ..., .local_envir = env)
  papi.regions(reset = TRUE)
  withr::defer(papi.regions(reset = TRUE), env)
  jit <- compiler::enableJIT(0L)
  withr::defer(compiler::enableJIT(jit), env)
}

test_that("nested regions split their counts into total and self", {
  for (source in working_sources()) {
    # In this R, each page that is written to after an earlier test's fork would
    # fault too. The first turn loads what regions need.
    x <- in_fresh_r(vars = list(source = source), {
      options(pbdPAPI.events = "page-faults", pbdPAPI.source = source)
      compiler::enableJIT(0L)
      for (turn in 1:2) {
        papi.regions(reset = TRUE)
        papi.region.begin("outer")
        touch_pages(1000L)
        for (i in 1:3) papi.region("inner", touch_pages(2000L))
        papi.region.end("outer")
        papi.region("inner", touch_pages(500L))
      }
      papi.regions()
    })
    expect_equal(x$path, c("outer", "outer/inner", "inner"))
    expect_equal(x$parent, c(NA, "outer", NA))
    expect_equal(x$calls, c(1, 3, 1))
    expect_near(x$total, c(7000, 6000, 500), 70)
    expect_near(x$self, c(1000, 6000, 500), 70)
    expect_equal(unique(x$source), source)
    expect_equal(as.data.frame(x)$count, x$total)
  }
})

test_that("recursion is counted once, in one row", {
  local_regions()
  descend <- function(n) {
    papi.region("a", papi.region("b", {
      touch_pages(1000L)
      if (n > 1L) descend(n - 1L)
    }))
  }
  descend(5L)
  x <- papi.regions()
  expect_equal(x$calls, c(5, 5))
  expect_near(x$total, 5000, 100)
  expect_near(x$self, c(0, 5000), 100)
})

test_that("the code runs as if the region were not there", {
  local_regions()
  expect_identical(papi.region("a", y <- 3), 3)
  expect_identical(y, 3)
  expect_invisible(papi.region("a", invisible(1)))
  expect_visible(papi.region("a", 1))
  expect_invisible(papi.region.begin("a"))
  expect_invisible(papi.region.end("a"))
  early <- function() {
    papi.region("a", return("early"))
    "late"
  }
  expect_equal(early(), "early")
  expect_false(is_nested())
})

test_that("an error ends the region and those begun inside it", {
  local_regions()
  try(stop("warm"), silent = TRUE)
  failure <- try(papi.region("a", {
    papi.region.begin("b")
    touch_pages(3000L)
    stop("mine")
  }), silent = TRUE)
  touch_pages(3000L)
  expect_match(failure, "mine")
  x <- papi.regions()
  expect_near(x$total, c(3000, 3000), 100)
  expect_note(x, "regions_unended", "^b$")
  expect_false(is_nested())
})

test_that("a mismatched end is an error that loses nothing", {
  local_regions()
  state <- "papi_error_state"
  expect_error(papi.region.end("a"), "no region is open", class = state)
  papi.region.begin("a")
  papi.region.begin("b")
  touch_pages(2000L)
  expect_error(papi.region.end("a"), "\"b\" is still open", class = state)
  expect_error(papi.region.end("c"), "innermost .* \"b\"", class = state)
  expect_error(papi.region("c", papi.region.end("c")), "ends with its",
               class = state)
  papi.region.end("b")
  papi.region.end("a")
  expect_gte(min(papi.regions()$total[1:2]), 2000)
  expect_equal(papi.regions()$calls[1:2], c(1, 1))
})

test_that("open regions are counted so far, and survive a reset", {
  local_regions()
  papi.region("done", NULL)
  papi.regions()
  papi.region.begin("a")
  touch_pages(5000L)
  before <- papi.regions(reset = TRUE)
  touch_pages(1000L)
  papi.region.end("a")
  expect_near(before$total[2L], 5000, 100)
  expect_note(before, "regions_open", "^a$")
  expect_equal(papi.regions()$region, "a")
  expect_near(papi.regions()$total, 1000, 300)
})

test_that("steps are kept on request, and add up to the total", {
  local_regions()
  for (i in 1:4) papi.region("a", touch_pages(i * 1000L), steps = i < 4L)
  papi.region("b", touch_pages(500L))
  withr::with_options(list(pbdPAPI.steps = TRUE), papi.region("c", NULL))
  steps <- as.data.frame(papi.regions(), steps = TRUE)
  expect_equal(steps$step, c(1, 2, 3, NA, NA, 1))
  expect_near(steps$count, c(1000, 2000, 3000, 4000, 500, 0), 40)
  expect_equal(sum(steps$count), sum(papi.regions()$total))
})

test_that("random nesting agrees with a plain model", {
  local_regions()
  withr::local_seed(6)
  open <- paths <- character()
  for (i in 1:3000) {
    if (length(open) == 4L || (length(open) && runif(1L) < 0.4)) {
      papi.region.end(open[length(open)])
      open <- open[-length(open)]
    } else {
      open <- c(open, sample(setdiff(letters[1:7], open), 1L))
      papi.region.begin(open[length(open)])
      paths <- c(paths, paste(open, collapse = "/"))
    }
  }
  for (name in rev(open)) papi.region.end(name)
  x <- papi.regions()
  expect_setequal(x$path, paths)
  expect_equal(x$calls, as.vector(table(paths)[x$path]))
  expect_equal(sum(x$self), sum(x$total[x$depth == 1L]))
  above <- x$path[-nrow(x)]
  expect_true(all(x$depth[-1L] == 1L | startsWith(above, dirname(x$path[-1L]))))
})

test_that("events come from the option, then PAPI_EVENTS, then the default", {
  local_regions(events = NULL)
  counted <- function() {
    papi.region("a", NULL)
    papi.regions(reset = TRUE)$event
  }
  withr::local_envvar(PAPI_EVENTS = NA)
  expect_true(all(c("perf::TASK-CLOCK", "perf::PAGE-FAULTS") %in% counted()))
  withr::local_envvar(PAPI_EVENTS = "minor-faults; nonsense")
  expect_warning(papi.region("a", NULL), class = "papi_warning")
  expect_note(papi.regions(), "not_counted", "NONSENSE")
  expect_equal(counted(), "perf::MINOR-FAULTS")
  options(pbdPAPI.events = "task-clock")
  expect_equal(counted(), "perf::TASK-CLOCK")
  papi.region("a", NULL)
  options(pbdPAPI.events = "page-faults")
  expect_warning(counted(), "reset = TRUE", class = "papi_warning")
  expect_equal(counted(), "perf::PAGE-FAULTS")
})

test_that("a forked child has its own regions", {
  local_regions()
  papi.region("parent", {
    job <- parallel::mcparallel({
      papi.region("child", touch_pages(20000L))
      papi.regions(reset = TRUE)
    })
    child <- parallel::mccollect(job)[[1L]]
    papi.region("after", touch_pages(2000L))
  })
  expect_equal(child$path, "child")
  expect_near(child$total, 20000, 200)
  expect_near(papi.regions()$total[2L], 2000, 100)
  expect_near(papi.regions()$total[1L], 22000 + 5000, 5000)
})

test_that("other threads are counted, or else pointed out", {
  local_regions(pbdPAPI.threads = "main")
  papi.region("a", touch_in_new_thread(30000L))
  expect_note(papi.regions(), "other_threads", "pbdPAPI.threads")
  expect_printed(papi.regions(), "R's thread only]")
  local_regions(pbdPAPI.threads = NULL)
  papi.region("a", touch_in_new_thread(30000L))
  expect_near(papi.regions()$total, 30000, 300)
})

test_that("regions share scarce counters, and never read 0 without one", {
  x <- on_modelled_cpu("Skylake", {
    options(pbdPAPI.events = "PAPI_L1_DCM")
    papi.region("alone", touch_pages(1000L))
    others <- c("PAPI_BR_INS", "PAPI_BR_MSP", "PAPI_L1_ICM", "PAPI_L3_TCM")
    system.event(papi.region("crowded", ran <- TRUE), others)
    system.event(papi.region("shared", touch_pages(2000L)),
                 c(others[-1L], "PAPI_L1_DCM"))
    list(regions = papi.regions(), ran = ran)
  })
  expect_true(x$ran)
  expect_near(x$regions$total[-2L] / per_page$l1_data_misses, c(1000, 2000), 50)
  expect_identical(x$regions$total[2L], NA_real_)
  expect_note(x$regions, "not_counted", "taken by another")
})

test_that("bad input is refused before the code runs", {
  local_regions()
  for (name in list(NULL, NA_character_, "", 1, letters, strrep("a", 1001L))) {
    expect_error(papi.region(name, stop("ran")), class = "papi_error_argument")
    expect_error(papi.region.end(name), class = "papi_error_argument")
  }
  expect_error(papi.region("a"), "region.begin", class = "papi_error_argument")
  expect_error(papi.region.begin("a", NA), class = "papi_error_argument")
  expect_error(papi.region("a", for (i in 1:1000) papi.region.begin(paste(i))),
               "missing", class = "papi_error_state")
})

test_that("regions print as a tree", {
  local_regions()
  expect_output(print(papi.regions()), "No region")
  expect_equal(nrow(as.data.frame(papi.regions(), steps = TRUE)), 0L)
  papi.region("a", papi.region("b", touch_pages(2000L)))
  papi.region("a/b", NULL)
  x <- papi.regions()
  expect_equal(anyDuplicated(x$path), 0L)
  expect_output(print(x), "PAGE-FAULTS \\[.*\na +1 +2,0.*\n  b +1 +2,0")
  expect_output(print(x), "self %")
  expect_false(any(grepl("%", capture.output(head(x, 2L)))))
  expect_output(print(x[c("region", "calls")]), "region calls")
})

test_that("regions say that they left out the workers of a cluster", {
  withr::defer(papi.regions(reset = TRUE))
  noted <- function(...) "workers_left_out" %in% codes_of(papi.regions(...))
  papi.regions(reset = TRUE)
  papi.region("alone", Sys.sleep(0.05))
  expect_false(noted(reset = TRUE))
  cl <- parallel::makeCluster(1L)
  work <- function() parallel::clusterEvalQ(cl, Sys.sleep(0.05))
  papi.region.begin("open")
  work()
  expect_true(noted())
  expect_invisible(papi.region.end("open"))
  expect_true(noted(reset = TRUE))
  papi.region("outer", {
    papi.region("inner", work())
    parallel::stopCluster(cl)
  })
  expect_true(noted(reset = TRUE))
  expect_false(noted())
})
