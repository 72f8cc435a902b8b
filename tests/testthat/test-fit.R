# The fewest groups, from the best split of every subset.
brute_force <- function(n, fits) {
  members <- function(mask) which(bitwAnd(mask, 2^(seq_len(n) - 1)) > 0)
  masks <- seq_len(2^n - 1)
  fitting <- masks[vapply(masks, function(mask) fits(members(mask)), NA)]
  best <- c(0, rep(Inf, length(masks)))
  for (mask in masks) {
    parts <- fitting[bitwAnd(fitting, mask) == fitting]
    best[mask + 1] <- 1 + min(best[mask - parts + 1])
  }
  best[2^n]
}

test_that("partitions are valid and as small as brute force finds", {
  withr::local_seed(20)
  for (case in 1:150) {
    n <- sample(8, 1)
    clash <- matrix(runif(n * n) < runif(1, 0, 0.4), n) & upper.tri(diag(n))
    weight <- sample(3, n, TRUE)
    room <- sample(3:7, 1)
    fits <- function(group) {
      sum(weight[group]) <= room && !any(clash[group, group])
    }
    groups <- partition_items(n, fits)$groups
    expect_identical(sort(unlist(groups)), seq_len(n))
    expect_true(all(vapply(groups, fits, NA)))
    expect_equal(length(groups), brute_force(n, fits))
  }
})

test_that("a long list takes few tests, and free items open no group", {
  tests <- 0
  groups <- partition_items(400, function(group) {
    tests <<- tests + 1
    sum(group <= 360) <= 4
  })$groups
  expect_length(groups, 90)
  expect_identical(sort(unlist(groups)), 1:400)
  expect_lt(tests, 6 * 400)
})

test_that("items that fit nowhere are reported", {
  found <- partition_items(4, function(group) !3 %in% group)
  expect_identical(found, list(groups = list(c(1L, 2L, 4L)), unfit = 3L))
  expect_length(partition_items(2, function(group) FALSE)$groups, 0)
})

test_that("two counters split five presets into three exact groups", {
  five <- common_presets
  found <- in_fresh_r(env = papi_standin(counters = 2), vars = list(e = five), {
    draws <- NULL
    rerun <- function(code) system.event(code, e, fit = "rerun")
    list(
      groups = papi.partition(e),
      error = tryCatch(system.event(stop("ran"), e), error = identity),
      rerun = system.event(touch_pages(4000), e, fit = "rerun"),
      lazy = (function(code) rerun(c(code)))(spin(0.1)),
      seeded = exists(".Random.seed"),
      wrapped = local({
        pages <- 4000
        rerun(touch_pages(pages))
      }),
      draws = {
        set.seed(1)
        rerun(draws <- c(draws, runif(1)))
        c(draws, runif(1))
      }
    )
  })
  expect_length(found$groups, 3)
  expect_setequal(unlist(found$groups), five)
  expect_s3_class(found$error, "papi_error_conflict")
  expect_match(conditionMessage(found$error),
               "PAPI_BR_MSP together with PAPI_TOT_INS.*rerun.*multiplex")
  expect_identical(as.data.frame(found$rerun)$event, five)
  expect_near(unlist(c(found$rerun, found$wrapped)), 4000, 4)
  expect_note(found$lazy, "uneven_runs")
  expect_false(found$seeded)
  expect_identical(found$draws, withr::with_seed(1, runif(2))[c(1, 1, 1, 2)])
})

test_that("uncountable events are reported beside the groups", {
  expect_warning(groups <- papi.partition(c("faults", "CSR_FAL", "cs")),
                 class = "papi_warning")
  expect_identical(groups[[1]],
                   c("perf::PAGE-FAULTS", "perf::CONTEXT-SWITCHES"))
  expect_identical(papi.ignored(groups)$event, "PAPI_CSR_FAL")
  expect_error(papi.partition("nonesuch"), class = "papi_error_unknown_event")
})

test_that("multiplexed counts are marked, and an unproven 0 is NA", {
  found <- in_fresh_r(env = papi_standin(counters = 2), {
    count <- function(pages, n) {
      events <- c("TOT_INS", "BR_INS", "BR_MSP")[seq_len(n)]
      as.data.frame(system.event(touch_pages(pages), events, fit = "multi"))
    }
    count(0, 3)
    list(count(5000, 3), count(5000, 2), count(0, 3))
  })
  expect_near(found[[1]]$count, 5000, 50)
  expect_identical(found[[1]]$method, rep("scaled", 3))
  expect_identical(found[[2]]$method, rep("counted", 2))
  expect_identical(found[[3]]$count, rep(NA_real_, 3))
})

# The stand-in's counters exist on CPU 0 alone, so moving takes them away.
moving <- quote({
  # Or R would compile it at its second call, inside the window.
  on_cpu <- compiler::cmpfun(function(cpu, seconds) {
    parallel::mcaffinity(cpu + 1)
    spin(seconds)
  })
  on_cpu(0, 0)
  part <- system.event({
    on_cpu(0, 0.05)
    on_cpu(1, 0.15)
  }, cycles)
  set <- papi.eventset(cycles)
  papi.start(set)
  spin(0.01)
  list(part = part, set = tryCatch(papi.stop(set), papi_warning = identity),
       never = system.event(spin(0.02), cycles))
})

# A hypervisor can only add to the stand-in's cycles, so the least of several
# runs is the truest.
counts_in <- function(runs, name) {
  do.call(rbind, lapply(runs, function(run) as.data.frame(run[[name]])))
}

for (source in c("perf", "papi")) {
  test_that(paste(source, "scales time off the counter, and never on is NA"), {
    skip_without_two_cpus()
    papi <- source == "papi"
    env <- if (papi) kernel_events_standin(cpu = 0) else standin(cpu = 0)
    vars <- list(code = moving, cycles = if (papi) "perf::CYCLES" else "cycles")
    found <- in_fresh_r(replicate(5L, eval(code), simplify = FALSE), env, vars)
    parts <- counts_in(found, "part")
    expect_identical(unique(c(parts$source, parts$method)), c(source, "scaled"))
    expect_near(median(parts$share), 0.25, 0.02)
    expect_near(min(parts$count), 0.2e9, 0.01e9)
    found <- found[[1L]]
    expect_printed(found$part, "scaled from")
    expect_note(found$part, "scaled")
    expect_identical(found$never[[1]], NA_real_)
    expect_note(found$never, "not_counted", "never scheduled")
    expect_identical(conditionMessage(found$set), papi.notes(found$never)$text)
  })
}

test_that("perf counts both types of core of a hybrid CPU", {
  skip_without_two_cpus()
  found <- in_fresh_r(replicate(5L, eval(code), simplify = FALSE),
                      standin(hybrid = 1),
                      list(code = moving, cycles = "cycles"))
  expect_near(min(counts_in(found, "part")$count), 0.2e9, 0.01e9)
  expect_near(median(counts_in(found, "part")$share), 1, 0.01)
  expect_near(min(counts_in(found, "never")$count), 0.021e9, 0.002e9)
})

test_that("a last group whose items fit elsewhere is dissolved", {
  joins <- function(group, item) item > 4L || length(group) < 2L
  expect_identical(dissolve_last(list(1:2, 3:4, 5:6), joins),
                   list(c(1:2, 5:6), 3:4))
})
