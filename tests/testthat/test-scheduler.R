# Whatever the kernel's scheduler does, a count is right, or marked as scaled,
# or NA with a reason, and the next measurement works.

misses <- per_page$l1_data_misses

# The first count of a result must be `pages` times `rate`, by this method.
expect_count <- function(x, pages, rate, method = "counted", within = 0.01) {
  counts <- as.data.frame(x)
  testthat::expect_identical(counts$method[1], method)
  expect_near(counts$count[1], pages * rate, within * pages * rate)
}

expect_gap <- function(x) {
  counts <- as.data.frame(x)
  testthat::expect_identical(counts$count[1], NA_real_)
  testthat::expect_true(counts$reason[1] %in% gap_reasons)
}

test_that("PAPI outlives the eviction of its pinned group", {
  skip_without_papi()
  found <- on_modelled_cpu("Skylake", {
    events <- c("PAPI_L1_DCM", "page-faults")
    count <- function(taken, ...) {
      system.event({
        touch_pages(2000)
        rival(taken)
        touch_pages(2000)
      }, events, gcFirst = FALSE, ...)
    }
    descriptors <- function() length(list.files("/proc/self/fd"))
    set <- papi.eventset(events)
    cycle <- function(taken) {
      papi.start(set)
      rival(taken)
      touch_pages(4000)
      suppressWarnings(papi.stop(set))
    }
    before <- descriptors()
    cycles <- lapply(c(4, 4, 0, 0, 4, 0, 0), cycle)
    list(
      cycles = cycles, leaked = descriptors() - before, evicted = count(4),
      refused = tryCatch(count(4), error = identity),
      software = system.event(touch_pages(4000), "page-faults"),
      after = {
        rival(0)
        count(0)
      },
      threads = count(4, threads = "main"),
      nested = {
        rival(0)
        outer <- system.event(events = events, {
          rival(4)
          rival(0)
          inner <- count(0)
        })
        list(outer, inner)
      }
    )
  })
  first <- vapply(found$cycles, `[[`, 0, 1)
  expect_identical(is.na(first), c(TRUE, TRUE, TRUE, FALSE, TRUE, TRUE, FALSE))
  expect_near(first[c(4, 7)], 4000 * misses, 40 * misses)
  expect_identical(found$leaked, 0L)
  expect_gap(found$evicted)
  expect_identical(as.data.frame(found$evicted)$method[2], "counted")
  expect_near(found$evicted[["page-faults"]], 4000, 40)
  expect_s3_class(found$refused, "papi_error")
  expect_count(found$software, 4000, 1)
  expect_count(found$after, 4000, misses)
  expect_identical(as.data.frame(found$after)$source, c("papi", "papi"))
  expect_gap(found$threads)
  expect_gap(found$nested[[1]])
  expect_count(found$nested[[2]], 4000, misses)
})

test_that("a set that finds no room at its start counts once there is", {
  skip_without_papi()
  found <- on_modelled_cpu("Skylake", {
    set <- papi.eventset("PAPI_L1_DCM")
    system.event(NULL, "PAPI_BR_INS", gcFirst = FALSE)
    lapply(c(4, 0), function(taken) {
      rival(taken)
      papi.start(set)
      touch_pages(4000)
      suppressWarnings(papi.stop(set))[[1]]
    })
  })
  expect_identical(found[[1]], NA_real_)
  expect_near(found[[2]], 4000 * misses, 40 * misses)
})

test_that("a group that is not pinned waits for a rival, and is scaled", {
  found <- on_modelled_cpu("Emerald Rapids", {
    count <- function(code) system.event(code, "PAPI_L1_DCM", gcFirst = FALSE)
    list(parts = replicate(7L, simplify = FALSE, {
      as.data.frame(count(for (taken in rep(c(8, 0), 20)) {
        rival(taken)
        touch_pages(250)
      }))
    }), never = {
      rival(8)
      count(touch_pages(1000))
    }, after = {
      rival(0)
      count(touch_pages(1000))
    })
  })
  # Time stands for pages, so a stall skews one run, but not most of seven.
  parts <- do.call(rbind, found$parts)
  expect_identical(unique(parts$method), "scaled")
  expect_near(median(parts$count) / misses, 10000, 2000)
  expect_near(median(parts$share), 0.5, 0.1)
  expect_gap(found$never)
  expect_count(found$after, 1000, misses)
})

test_that("nested measurements of all threads share the counters", {
  events <- c("PAPI_L1_DCM", "PAPI_BR_INS", "PAPI_BR_MSP", "PAPI_L3_TCM")
  rates <- c(40, 200, 7, 5)
  for (source in list(NULL, "perf")) {
    found <- on_modelled_cpu("Skylake", vars = list(s = source, e = events), {
      options(pbdPAPI.source = s)
      count <- function(code, events) unlist(system.event(code, events, FALSE))
      pool_start(1)
      nested <- function(outer, inner) {
        around <- count(events = outer, {
          touch_in_new_thread(10000)
          within <- tryCatch(error = identity, count({
            pool_touch(2000)
            touch_in_new_thread(3000)
          }, inner))
          touch_pages(10000)
        })
        list(outer = around, inner = within)
      }
      outlived <- function() {
        first <- papi.start(papi.eventset(e, "all"))
        second <- papi.start(papi.eventset(e, "all"))
        pool_touch(10000)
        papi.stop(first)
        pool_touch(10000)
        papi.stop(second)
      }
      # Planning touches pages too.
      nested(e, e)
      list(same = nested(e, e), overlapping = nested(e[1:3], e[2:4]),
           too_many = nested(e, "PAPI_L1_ICM"), outlived = outlived())
    })
    expect_near(found$same$outer / rates, 25000, 1000)
    expect_near(found$same$inner / rates, 5000, 50)
    expect_near(found$overlapping$inner / rates[2:4], 5000, 50)
    expect_s3_class(found$too_many$inner, "papi_error_conflict")
    expect_near(found$too_many$outer / rates, 20000, 2000)
    expect_near(found$outlived / rates, 20000, 400)
  }
})

test_that("papi.stat() makes do with what a rival leaves, and takes it back", {
  for (cpu in c("Zen 3", "Emerald Rapids")) {
    found <- on_modelled_cpu(cpu, lapply(c(0, 4, 4, 8, 8, 0, 0), function(n) {
      rival(n)
      as.data.frame(papi.stat(touch_pages(1000), gcFirst = FALSE))
    }))
    for (counts in found) {
      gaps <- is.na(counts$count)
      expect_false(anyNA(counts$reason[gaps]))
      expect_true(all(counts$method[!gaps] == "counted"))
      expect_near(counts$count[counts$event == "perf::PAGE-FAULTS"], 1000, 20)
    }
    expect_false(anyNA(found[[3]]$count))
    expect_lt(nrow(found[[3]]), nrow(found[[1]]))
    expect_identical(found[[6]]$event, found[[1]]$event)
    expect_false(anyNA(found[[6]]$count))
  }
})

test_that("the watchdog's counter is left to it", {
  for (source in list(NULL, "perf")) {
    found <- on_modelled_cpu("Zen 3", watchdog = TRUE,
                             vars = list(s = source), {
      options(pbdPAPI.source = s)
      six <- c("PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_BR_INS", "PAPI_BR_MSP",
               "PAPI_L1_DCM", "PAPI_L2_DCM")
      list(counters = system.ncounters(), groups = papi.partition(six),
           once = tryCatch(system.event(NULL, six), error = identity),
           rerun = system.event(touch_pages(1000), six, fit = "rerun"))
    })
    expect_identical(found$counters, 5L)
    expect_length(found$groups, 2)
    if (!inherits(found$once, "papi_error_conflict")) expect_gap(found$once)
    expect_near(unlist(found$rerun)[-2] / c(1000, 200, 7, 40, 12), 1000, 10)
  }
})

test_that("events that take turns are scaled by the share of this very run", {
  for (source in list(NULL, "perf")) {
    found <- on_modelled_cpu("Skylake", vars = list(s = source), {
      options(pbdPAPI.source = s)
      events <- c("PAPI_L1_DCM", "PAPI_BR_INS", "PAPI_BR_MSP", "PAPI_L3_TCM",
                  "PAPI_L1_ICM", "PAPI_L3_TCA")
      count <- function(code) {
        as.data.frame(system.event(code, events, FALSE, fit = "multiplex"))
      }
      runs <- function(run) do.call(rbind, lapply(1:7, run))
      list(turns = runs(function(i) {
        count(for (turn in 1:60) {
          touch_pages(200)
          tick()
        })
      }), still = runs(function(i) count(touch_pages(1000))))
    })
    # Time stands for pages, so a stall skews one run, but not most of seven.
    pages <- lapply(found, function(runs) {
      apply(matrix(runs$count, 6L), 1L, median) / c(40, 200, 7, 5, 3, 13)
    })
    expect_identical(unique(found$turns$method), "scaled")
    expect_near(pages$turns, 12000, 2400)
    expect_identical(sum(is.na(pages$still)), 2L)
    expect_near(stats::na.omit(pages$still), 1000, 30)
  }
})

test_that("a hybrid CPU gives the same plan on either type of core", {
  found <- on_modelled_cpu("Alder Lake", {
    stat <- function(cpu, code) {
      papi.stat({
        move(cpu)
        code
      }, gcFirst = FALSE, threads = "main")
    }
    move(1)
    planned <- stat(0, touch_pages(1000))
    move(1)
    efficient <- stat(1, touch_pages(1000))
    move(0)
    both <- stat(0, {
      touch_pages(5000)
      move(1)
      touch_pages(5000)
    })
    move(1)
    nested <- system.event(system.flops(touch_pages(1000)), "instructions")
    affinity <- parallel::mcaffinity()
    parallel::mcaffinity(2)
    confined <- stat(1, touch_pages(1000))
    parallel::mcaffinity(1)
    list(planned = planned, efficient = efficient, both = both, nested = nested,
         affinity = affinity, confined = confined,
         freed = stat(0, touch_pages(1000)))
  })
  row <- function(x, event) {
    counts <- as.data.frame(x)
    counts[counts$event == event, ]
  }
  expect_identical(found$affinity, 1:2)
  expect_gt(found$planned$flop_rate, 0)
  expect_count(row(found$efficient, "PAPI_TOT_INS"), 1000, 1000, within = 0.03)
  expect_gap(row(found$efficient, "PAPI_L1_DCM"))
  expect_note(found$efficient, "core_types")
  expect_near(found$both$PAPI_TOT_INS, 1e7, 3e5)
  expect_identical(row(found$both, "PAPI_L1_DCM")$method, "scaled")
  expect_identical(as.data.frame(found$nested)$method, "counted")
  expect_gt(found$confined$ipc, 0)
  expect_count(row(found$freed, "PAPI_L1_DCM"), 1000, misses, within = 0.03)
})
