# On Zen 3, every preset used here is a single native event, so the stand-in
# makes each read the number of pages touched.
zen3 <- function(...) {
  skip_without_papi()
  skip_unless_x86()
  standin(..., cpu_model = "amd64_fam19h_zen3")
}

test_that("the rate verbs keep their fields and formulas", {
  found <- in_fresh_r(env = zen3(), list(
    flops = system.flops(touch_pages(2000)), empty = system.flops(),
    flips = system.flips(touch_pages(2000)), info = hw.info(),
    use = system.utilization(touch_pages(2000))
  ))
  flops <- found$flops
  expect_named(flops, c("real_time", "proc_time", "flpops", "mflops"))
  expect_s3_class(flops, c("papi_output", "papi_flops", "papi_result"),
                  exact = TRUE)
  expect_identical(attr(flops, "call"),
                   quote(system.flops(expr = touch_pages(2000))))
  expect_near(c(flops$flpops, found$flips$flpins, found$use$ins), 2000, 5)
  expect_equal(flops$mflops, flops$flpops / flops$proc_time / 1e6)
  expect_identical(found$empty$mflops, 0)
  expect_named(found$flips, c("real_time", "proc_time", "flpins", "mflips"))
  use <- found$use
  expect_named(use, c("real_time", "proc_time", "ins", "ipc", "utilization"))
  expect_equal(use$ipc, use$ins / as.data.frame(use)$count[2])
  cycles <- found$info$clockrate * 1e6 * use$real_time * found$info$ncpus
  expect_equal(use$utilization, use$ins / cycles)
})

test_that("system.cache names and derives its counts", {
  found <- in_fresh_r(env = zen3(), {
    cache <- function(...) system.cache(touch_pages(1000), ..., gcFirst = FALSE)
    list(cache(), cache("M", "Dat"), cache("hits", "l2.all"),
         cache("hit", "L2.r"), cache("read", "instr"), cache(events = "all"))
  })
  expect_s3_class(found[[1]], c("papi_output", "papi_cache", "papi_result"),
                  exact = TRUE)
  expect_named(found[[1]], paste0("L", 1:3, " cache misses"))
  expect_near(unlist(found[[2]])[1:2], 1000, 5)
  expect_named(found[[2]], paste0("L", 1:3, " data cache misses"))
  expect_named(found[[3]], c("L2 instruction cache hits", "L2 data cache hits"))
  expect_equal(unlist(found[[4]]), c("L2 cache hit ratio" = 2 / 3),
               tolerance = 0.01)
  expect_near(found[[5]]$`L2 instruction cache reads`, 1000, 5)
  expect_length(found[[6]], 6)
  expect_error(system.cache(stop("ran"), events = "l1"),
               class = "papi_error_argument")
  expect_error(system.cache(stop("ran"), "write"),
               class = "papi_error_argument")
})

test_that("with nothing countable, each verb is an error before the code", {
  errors <- in_fresh_r(env = no_pmu(), lapply(
    list(system.flops, system.flips, system.cache, system.idle, cachebench,
         system.utilization, system.cpuormem),
    function(verb) tryCatch(verb(stop("ran")), error = identity)
  ))
  for (error in errors) {
    expect_s3_class(error, "papi_error_unavailable")
    expect_match(conditionMessage(error), "no PMU")
  }
})

test_that("system.idle reports the units that a CPU has", {
  skip_without_papi()
  skip_unless_x86()
  x <- in_fresh_r(system.idle(touch_pages(1000), "numeric"),
                  standin(cpu_model = "amd64_fam10h_istanbul"))
  expect_near(x$PAPI_FPU_IDL, 1000, 5)
  expect_identical(x$PAPI_FXU_IDL, NA_real_)
})

test_that("cpuormem follows its documented rule", {
  expect_true(is_memory_bound(c(l3_mpki = 3, ipc = 0.5)))
  expect_false(is_memory_bound(c(l3_mpki = 3, ipc = 2)))
  expect_false(is_memory_bound(c(l3_mpki = 1, l1d_mpki = 90, ipc = 0.5)))
  expect_true(is_memory_bound(c(l3_mpki = NA, l1d_mpki = 90)))
  expect_identical(is_memory_bound(c(ipc = 1)), NA)
  found <- in_fresh_r(env = standin(), {
    list(system.cpuormem(touch_pages(1000)), system.cpuormem())
  })
  expect_identical(found[[1]][[length(found[[1]])]], "memory bound")
  expect_identical(found[[2]]$`Program Characterization`, NA_character_)
  expect_note(found[[1]], "memory_evidence")
})

test_that("cachebench runs in the caller's frame, exactly nreps times", {
  found <- in_fresh_r(env = zen3(), (function() {
    i <- "mine"
    runs <- 0
    pages <- 2000
    x <- cachebench(small = {
      runs <- runs + 1
      touch_pages(1000)
    }, touch_pages(pages), events = "data", nreps = 3)
    list(x = x, i = i, runs = runs)
  })())
  x <- found$x
  expect_identical(found[c("i", "runs")], list(i = "mine", runs = 3))
  expect_named(x, c("small", "touch_pages(pages)", "summarystats", "type"))
  expect_identical(dim(x$small), c(3L, 3L))
  expect_identical(colnames(x$summarystats),
                   c("nreps", "Avg.L1", "Avg.L2", "Avg.L3"))
  expect_near(x$summarystats[, "Avg.L1"], c(1000, 2000), 5)
  expect_identical(x$type, "Data cache misses")
  expect_identical(nrow(as.data.frame(x)), 12L)
  expect_output(print(x), "small +3 +1,00")
  expect_error(cachebench(1, gcFirst = FALSE), class = "papi_error_argument")
  expect_error(cachebench(), class = "papi_error_argument")
  expect_error(cachebench(1, nreps = 0), class = "papi_error_argument")
})

test_that("flopsbench applies each function to each input", {
  x <- in_fresh_r(env = zen3(), {
    once <- compiler::cmpfun(function(m) touch_pages(length(m)))
    flopsbench(once, twice = compiler::cmpfun(function(m) once(c(m, m))),
               data = list(matrix(0L, 20, 50), integer(500)))
  })
  expect_named(x, c("once", "twice"))
  expect_identical(colnames(x$once),
                   c("real_time", "proc_time", "flpops", "mflops", "n"))
  expect_identical(unname(x$once[, "n"]), c(1000, 500))
  expect_near(x$twice[, "flpops"], c(2000, 1000), 20)
  expect_printed(x, "twice .* 2,0")
  expect_true("MFLOP/s" %in% plotted_text(plot(x)))
  expect_equal(plotted_shapes(plot(x))$points[1:2], lapply(x, function(one) {
    data.frame(x = c(500, 1000), y = rev(one[, "mflops"]))
  }), ignore_attr = TRUE)
  expect_error(flopsbench(1, data = list(1)), class = "papi_error_argument")
  expect_error(flopsbench(sum), class = "papi_error_argument")
})
