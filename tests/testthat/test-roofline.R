skip_without_roofline <- function() {
  skip_without_simulation(c("PAPI_FP_OPS", traffic_events))
}

small_cache <- list(ll = c(size = 2^20))

# Known ceilings for every number of threads, which also saves measuring them.
local_ceilings <- function(frame = parent.frame()) {
  for (threads in seq_len(max(cpu_topology()[["ncpus"]], 2L, na.rm = TRUE))) {
    measured_ceilings[[as.character(threads)]] <- known_ceilings(threads)
  }
  withr::defer(rm(list = ls(measured_ceilings), envir = measured_ceilings),
               frame)
}

known_ceilings <- function(threads) {
  list(threads = threads, peak = 1e11 * threads, bandwidth = 5e10,
       instructions = "SSE2", notes = NULL)
}

local_roofline_kernels <- function(frame = parent.frame()) {
  library <- fixture_library("roofline_kernels")
  dyn.load(library)
  withr::defer(dyn.unload(library), frame)
}

# Each argument is c(flops, bytes, seconds, threads).
roofline_of <- function(...) {
  rows <- list(...)
  new_roofline(
    names(rows),
    lapply(rows, function(row) {
      list(real_time = row[3L], threads = as.integer(row[4L]))
    }),
    lapply(rows, function(row) {
      list(flops = new_counts("PAPI_FP_OPS", row[1L], "simulated"),
           bytes = row[2L])
    }),
    lapply(1:2, known_ceilings)
  )
}

mixed_roofline <- function() {
  roofline_of(
    stream = c(1e8, 1e9, 0.04, 1), dense = c(1e10, 1e8, 0.1, 2),
    slow = c(1e6, 1e6, 1, 1), cached = c(1e8, 1e9, 0.01, 1),
    single = c(3e10, 1e8, 0.2, 1), integers = c(0, 1e6, 0.01, 1),
    unknown = c(1e6, NA, 0.01, 1), brief = c(1, 3000, 5e-6, 1),
    resident = c(1e6, 0, 0.01, 1)
  )
}

test_that("the roof is the lower ceiling, and what is not known is NA", {
  x <- mixed_roofline()
  expect_equal(x$intensity[1:2], c(0.1, 100))
  expect_equal(x$flops_per_second[1:2], c(2.5e9, 1e11))
  expect_equal(x$roof, c(5e9, 2e11, 5e10, 5e9, 1e11, 0, NA, 5e10 / 3000, NA))
  expect_identical(x$bound, c("memory", "arithmetic", "memory", "memory",
                              "arithmetic", NA, NA, "memory", NA))
  expect_no_match(capture_output(print(x)), "Inf|NaN")
  expect_snapshot(print(x))
})

test_that("notes name the points that the roof does not explain", {
  x <- mixed_roofline()
  notes <- papi.notes(x)
  named <- lapply(notes$values, `[[`, "expressions")
  expect_identical(split(unlist(named), rep(notes$code, lengths(named))), list(
    above_roof = c("cached", "single"), far_below_roof = "slow",
    no_flops = "integers", too_short = "brief"
  ))
  expect_length(codes_of(x[1:2, ]), 0L)
  expect_output(print(x[c("flops", "roof")]), "flops +roof")
  expect_output(print(x[0L, ]), "0 rows")
})

test_that("a roofline is a table that can be saved, loaded and compared", {
  x <- mixed_roofline()
  expect_tidy_counts(x)
  table <- as.data.frame(x)
  expect_identical(class(table), "data.frame")
  expect_identical(table$count, x$flops)
  csv <- papi.load(papi.save(x, withr::local_tempfile(fileext = ".csv")))
  expect_equal(csv[c("expression", "bytes", "roof", "bound")],
               table[c("expression", "bytes", "roof", "bound")])
  change <- papi.compare(x[1L, ], roofline_of(stream = c(5e7, 1e8, 0.01, 1)))
  expect_identical(c(change$before, change$after), c(1e8, 5e7))
  skip_if_not_installed("jsonlite")
  file <- withr::local_tempfile(fileext = ".json")
  expect_identical(papi.load(papi.save(x, file)), x)
})

test_that("the chart has each point, and a roof for each number of threads", {
  x <- mixed_roofline()[c(1:2, 6:7), ]
  lines <- plotted_shapes(plot(x))$points
  expect_equal(lines[[3L]], data.frame(x = c(0.1, 100), y = c(2.5, 100)))
  for (threads in 1:2) {
    roof <- lines[[threads]]
    expect_equal(roof$x[2L], 2 * threads)
    expect_equal(roof$y, pmin(100 * threads, 50 * roof$x))
  }
  text <- plotted_text(plot(x, main = "Mine", xlim = c(0.01, 1000)))
  expect_true(all(c("Mine", "stream", "dense") %in% text))
  expect_match(text, "not shown: integers and unknown", all = FALSE)
  expect_error(plot(x[3:4, ]), class = "papi_error_state")
})

test_that("operations and bytes are those of known workloads", {
  skip_without_roofline()
  local_ceilings()
  local_roofline_kernels()
  withr::local_seed(1L)
  small <- runif(2e5)
  m <- matrix(runif(4e4), 200L)
  seed <- .Random.seed
  x <- papi.roofline(
    sum = sum(small), product = m %*% m,
    again = for (i in 1:10) sum(small), random = sum(runif(1e4)),
    threads = .Call("add_on_two_threads", 1000000L),
    set_up = sum(made), setup = made <- runif(1e5 * (1 + runif(1L)))
  )
  expect_identical(.Random.seed, seed)
  expect_near(x$flops[-4L] / c(2e5, 2 * 200^3, 2e6, 2e6, length(made)),
              1, 0.02)
  # Data that fit in the cache are read once, however often they are used.
  expect_near(x$bytes[c(1L, 3L, 6L)] / (8 * c(2e5, 2e5, length(made))),
              1, 0.03)
  expect_identical(x$bound[1:2], c("memory", "arithmetic"))
  expect_identical(x$flops_per_second, x$flops / x$real_time)
  expect_note(x, "modelled_traffic")
})

test_that("bytes include the lines that are written back", {
  skip_without_roofline()
  local_roofline_kernels()
  n <- 5e5
  v <- rep(1, n)
  counters <- roofline_counters()
  traffic <- function(code) {
    counts <- simulated_traffic(
      list(code = code, env = environment()),
      list(in_children = FALSE, real_time = 1), counters, NULL,
      cache_geometry(small_cache)
    )
    64 * counts$count[-1L] / n
  }
  # What is in the cache at the end has not been written back.
  held <- 2^20 / n
  expect_near(traffic(quote(.Call("negate_by_product", v, -1))),
              c(8, 8 - held), 0.1)
  expect_near(traffic(quote(v * 2)), c(16, 8 - held / 2), 0.1)
})

test_that("work that the simulation cannot see is NA, not a smaller count", {
  skip_without_roofline()
  local_ceilings()
  withr::local_options(pbdPAPI.source = c("os", "simulated"))
  v <- runif(1e5)
  connection <- withr::local_connection(rawConnection(raw(8L)))
  x <- papi.roofline(
    forked = parallel::mccollect(parallel::mcparallel(
      for (i in 1:200) sum(v)
    )),
    stranded = seek(connection, 0)
  )
  expect_true(all(is.na(c(x$flops, x$bytes, x$roof, x$bound))))
  expect_true(all(x$real_time > 0))
  expect_note(x, "roofline_gap", "forked")
  expect_note(x, "roofline_gap", "stranded")
})

test_that("counters serve unless the simulation shows that they missed work", {
  chosen <- function(counted, simulated, method = "counted") {
    choice <- choose_flops(
      list(flops = new_counts("PAPI_FP_OPS", counted, "papi", method),
           notes = note("caveat", limit = "No x87.")),
      new_counts("PAPI_FP_OPS", simulated, "simulated"), "f()"
    )
    c(choice$flops$source, note_codes(choice$notes))
  }
  expect_identical(chosen(1020, 1000), "papi")
  expect_identical(chosen(1020, NA), c("papi", "caveat"))
  expect_identical(chosen(3, 1000), c("simulated", "counter_differs"))
  expect_identical(chosen(1020, 1000, "scaled"), "simulated")
  expect_identical(chosen(NA, 1000), "simulated")
})

test_that("counters alone give a rate, and nothing at all gives an error", {
  rooflines <- function(env) {
    in_fresh_r(env = env, vars = list(ceilings = known_ceilings(1L)), {
      assign("1", ceilings, pbdPAPI:::measured_ceilings)
      Sys.setenv(PATH = "")
      runs <- 0
      x <- tryCatch(papi.roofline(pages = {
        runs <- runs + 1
        touch_pages(2000L)
      }), papi_error = identity)
      list(x = x, runs = runs, counted = try(system.flops(touch_pages(2000L))))
    })
  }
  refused <- rooflines(no_pmu())
  expect_s3_class(refused$x, "papi_error_unavailable")
  expect_identical(refused$runs, 0)

  # The stand-in counts page faults for operations.
  found <- rooflines(papi_standin())
  expect_true(found$x$source %in% c("papi", "perf"))
  expect_near(found$x$flops / found$counted$flpops, 1, 0.05)
  expect_identical(c(found$x$bytes, found$x$roof), c(NA_real_, NA_real_))
  expect_note(found$x, "roofline_gap", "bytes")
})

test_that("threads are counted on an idle and on a busy machine", {
  skip_without_two_cpus()
  runs <- function(process, unstarved) {
    threads_used(list(process = process, unstarved = unstarved))
  }
  expect_identical(runs(c(2, 1.02, 0.99), 1), 1L)
  expect_identical(runs(0.01, 1), 1L)
  expect_identical(runs(c(1.7, 1.9, 1), 1), 2L)
  local_roofline_kernels()
  timing <- function(code) {
    cold_timing(list(code = code, env = globalenv(), label = "f"), list)
  }
  # CPU times, unlike the elapsed one, do not depend on other work.
  both <- replicate(5L, unlist(cold_run(list(
    code = quote(.Call("add_on_two_threads", 30000000L)), env = globalenv()
  ), list)))
  expect_near(median(both["process", ] / both["own", ]), 2, 0.5)
  asleep <- timing(quote(Sys.sleep(0.02)))
  expect_identical(asleep$threads, 1L)
  expect_gte(asleep$real_time, 0.019)
  expect_identical(note_codes(asleep$notes), "off_cpu")
})

test_that("each kernel does the operations and moves the bytes it claims", {
  skip_without_roofline()
  events <- c("PAPI_FP_OPS", traffic_events)
  ratios <- papi.simulate(events = events, cache = small_cache, {
    ratio <- function(kernel, bytes, events, unit, extra = 0) {
      x <- system.event(
        done <- .Call(pbdPAPI:::C_roofline_ceiling, kernel, 1L, bytes, 0),
        events, threads = "all", gcFirst = FALSE
      )
      (unit * sum(as.data.frame(x)$count) - extra) /
        (done[["trials"]] * done[["work"]])
    }
    kernels <- seq_along(.Call(pbdPAPI:::C_roofline_kernels))
    # Filling the arrays moves them twice.
    c(vapply(kernels, ratio, 0, 0, events[1L], 1),
      vapply(kernels, ratio, 0, 6e6, events[-1L], 64, 1.2e7))
  })
  # The cache holds back a few write-backs.
  expect_near(ratios, 1, rep(c(0.001, 0.04), each = length(ratios) / 2))
})

test_that("every kernel of this processor runs, on several threads", {
  for (kernel in seq_along(.Call(C_roofline_kernels))) {
    one <- .Call(C_roofline_ceiling, kernel, 1L, 0, 0)
    two <- .Call(C_roofline_ceiling, kernel, 2L, 0, 0)
    expect_identical(two[["work"]], 2 * one[["work"]])
    triad <- .Call(C_roofline_ceiling, kernel, 2L, 24 * 4096, 0)
    expect_identical(triad[["work"]], 32 * 4096)
    expect_gt(min(one[["seconds"]], triad[["seconds"]]), 0)
  }
})

test_that("ceilings are remembered, and measured again on request", {
  local_ceilings()
  expect_identical(ceilings_for(1L), known_ceilings(1L))
  fresh <- ceilings_for(1L, remeasure = TRUE)
  expect_identical(fresh$instructions, .Call(C_roofline_kernels)[1L])
  expect_true(fresh$peak > 1e6 && fresh$bandwidth > 1e6 && fresh$peak != 1e11)
  busy <- "busy_ceilings" %in% note_codes(fresh$notes)
  expect_identical(measured_ceilings[["1"]], if (!busy) fresh)
})

test_that("ceilings of threads that lack CPUs are noted, and not remembered", {
  skip_without_two_cpus()
  found <- in_fresh_r(vars = list(alone = known_ceilings(1L)), {
    parallel::mcaffinity(1L)
    alone$bandwidth <- 1e15
    assign("1", alone, pbdPAPI:::measured_ceilings)
    c(pbdPAPI:::ceilings_for(2L), kept = pbdPAPI:::measured_ceilings[["2"]])
  })
  expect_true("busy_ceilings" %in% note_codes(found$notes))
  expect_identical(found$bandwidth, 1e15)
  expect_named(found, names(known_ceilings(2L)))
})

test_that("a ceiling can be interrupted, and leaves no thread behind", {
  found <- in_fresh_r({
    threads <- function() length(list.files("/proc/self/task"))
    before <- threads()
    system(paste("(sleep 0.5; kill -INT", Sys.getpid(), ")"), wait = FALSE)
    outcome <- tryCatch(.Call(pbdPAPI:::C_roofline_ceiling, 1L, 2L, 1e7, 600),
                        interrupt = function(condition) "interrupted")
    Sys.sleep(0.1)
    list(outcome, threads() - before)
  })
  expect_identical(found, list("interrupted", 0L))
})

test_that("the triad outgrows all caches, within the memory that is free", {
  expect_identical(triad_bytes(2^25, Inf), 12 * 2^25)
  expect_identical(triad_bytes(2^20, Inf), 2^28)
  expect_identical(triad_bytes(2^27, Inf), 2^30)
  expect_identical(triad_bytes(2^29, Inf), 2^31)
  expect_identical(triad_bytes(2^29, 1e8), 1e8)

  root <- withr::local_tempdir()
  put <- function(path, text) {
    path <- file.path(root, path)
    dir.create(dirname(path), showWarnings = FALSE, recursive = TRUE)
    writeLines(text, path)
  }
  expect_identical(last_level_bytes(4L, root), 2^25)
  for (cpu in 0:3) {
    index <- paste0("cpu", cpu, "/cache/index", 0:1)
    put(file.path(index[1L], "size"), "32K")
    put(file.path(index[2L], "size"), "16384K")
    put(file.path(index[2L], "shared_cpu_list"), if (cpu < 2L) "0-1" else "2-3")
  }
  expect_identical(vapply(c(1L, 4L), last_level_bytes, 0, root), c(2^24, 2^25))

  put("job/memory.max", "2000")
  put("job/step/memory.max", "max")
  put("memory/old/memory.limit_in_bytes", "3000")
  expect_identical(memory_limits(root, "0::/job/step"), 2000)
  expect_identical(memory_limits(root, c("3:cpu:/job", "4:memory:/old")), 3000)
  expect_identical(memory_limits(root, character()), numeric())
})

test_that("mistakes are refused, and the code's own errors pass through", {
  refused <- function(call) expect_error(call, class = "papi_error_argument")
  refused(papi.roofline())
  refused(papi.roofline(stop("ran"), threads = "all"))
  refused(papi.roofline(stop("ran"), remeasure = NA))
  skip_without_roofline()
  refused(papi.roofline(sum))
  expect_error(papi.roofline(stop("mine")), "mine")
})
