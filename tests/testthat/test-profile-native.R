expect_three_to_one <- function(code, file, names) {
  code <- substitute(code)
  caller <- parent.frame()
  # The loops run one after the other, so a sample or two may go astray. Their
  # speeds differ from moment to moment, which the median of five evens out.
  shares <- vapply(1:5, function(run) {
    p <- papi.profile(eval(code, caller), "task-clock", 1e6, native = TRUE,
                      gcFirst = FALSE)
    loops <- c(share_at(p, "heavy loop", file), share_at(p, "light loop", file))
    table <- summary(p)
    expect_near(table$total_share[match(names, table$name)], loops, 0.02)
    c(loops[1L] / loops[2L], sum(loops))
  }, double(2L))
  expect_near(stats::median(shares[1L, ]), 3, 0.3)
  expect_gt(stats::median(shares[2L, ]), 0.9)
}

test_that("work of 3 to 1 is found on its lines, in three languages", {
  skip_without_libdw()
  skip_without_perf()
  in_c <- native_function("c_work")
  expect_three_to_one(in_c(3e7), "native_c.c", c("heavy", "light"))
  in_cpp <- native_function("cpp_work", "native_cpp.cpp")
  expect_three_to_one(in_cpp(3e7), "native_cpp.cpp",
                      c("model::heavy<double>", "model::Solver::light"))
  library <- native_library("native_fortran.f90")
  routine <- getNativeSymbolInfo("fortran_work_", dyn.load(library))
  withr::defer(dyn.unload(library))
  expect_three_to_one(.Fortran(routine$address, 30000000L, 1),
                      "native_fortran.f90", c("heavy", "light"))
})

test_that("the comments of C and Fortran are not kept", {
  kept <- function(ending, line, source = "costly") {
    native_lines(withr::local_tempfile(lines = line, fileext = ending), source)
  }
  line <- "f(\"//\", !a /* key */, '\"'); // key"
  expect_identical(kept(".c", line), "f(\"//\", !a, '\"');")
  expect_identical(kept(".c", line, "all"), line)
  expect_identical(kept(".f90", "s = a // '!' ! key"), "s = a // '!'")
})

test_that("threads are sampled under the R call that they work for", {
  skip_without_libdw()
  skip_without_perf()
  in_threads <- native_function("c_threads")
  expect_three_to_one(in_threads(3e7), "native_c.c", c("heavy", "light"))
  in_openmp <- native_function("cpp_openmp", "native_cpp.cpp")
  in_openmp(1) # its pool exists from here on
  for (source in setdiff(working_sources(), "papi")) {
    withr::local_options(pbdPAPI.source = source)
    p <- papi.profile(c(in_threads(2e7), spin(0.05), in_openmp(6e7)),
                      "task-clock", 4e6, threads = "all", gcFirst = FALSE)
    expect_identical(unique(p$frames$kind), "r")
    expect_gt(p$explained, 0.9)
    others <- p$samples[p$samples$thread > 1L, ]
    calls <- with(p$frames[!is.na(p$frames$name), ],
                  name[match(others$stack, stack)])
    expect_length(unique(others$thread[calls == "in_threads"]), 2L)
    expect_gt(sum(others$count[calls == "in_openmp"]), 0.2 * p$total)
    expect_lt(sum(others$count[calls == "spin"]), 0.05 * p$total)
  }
})

test_that("another thread's page faults are sampled, with perf or without", {
  for (source in setdiff(working_sources(), "papi")) {
    withr::local_options(pbdPAPI.source = source)
    p <- papi.profile(touch_in_new_thread(5000L), "page-faults",
                      threads = "all", gcFirst = FALSE)
    expect_near(with(p$samples, sum(count[thread > 1L])), 5000, 50)
  }
})

test_that("the share of commands, which are not sampled, is stated", {
  p <- papi.profile(system("perl -e '1 for 1..5e6'"), "task-clock",
                    gcFirst = FALSE)
  notes <- papi.notes(p)
  expect_gt(notes$values[notes$code == "children_unsampled"][[1L]]$share, 0.5)
})

test_that("R and native frames stand in their true order", {
  skip_without_libdw()
  through_c <- native_function("c_call_back")
  inlining <- native_function("c_inlined")
  middle <- compiler::cmpfun(function() through_c(function() inlining(6e7)))
  outer <- compiler::cmpfun(function() through_c(function() middle()))
  p <- papi.profile(outer(), native = TRUE, gcFirst = FALSE)
  back <- c("through_c", "c_call_back", "call_function", "<Anonymous>")
  expect_identical(
    unique(heaviest_stack(p)),
    unique(c("outer", back, "middle", "inlining", "c_inlined", "inlined"))
  )
  expect_identical(sum(heaviest_stack(p) == "call_function"), 2L)
  expect_gt(share_at(p, "inlined call", "native_c.c"), 0.8)
  expect_gt(share_at(p, "inlined loop", "native_c.c"), 0.8)
  expect_match(summary(p, "line")$text[1L], "x * 0.997", fixed = TRUE)

  loss <- function(x) c(inlining(1e6), sum((x - 3)^2))
  p <- papi.profile(optim(c(1, 1), loss), native = TRUE, gcFirst = FALSE)
  stack <- heaviest_stack(p)
  expect_false(is.unsorted(match(c("optim", "nmmin", "fn", "inlined"), stack)))
  expect_false(any(c("Rf_eval", "bcEval", "Rf_applyClosure") %in% stack))
})

test_that("a package's callback by name stands under the routine's caller", {
  skip_without_libdw()
  skip_if_not_installed("data.table")
  withr::local_seed(1L)
  env <- list2env(parent = globalenv(), list(
    table = data.table::data.table(group = rep(1:10, 3e4), x = runif(3e5))
  ))
  p <- papi.profile(gcFirst = FALSE, "task-clock", 1e6, native = TRUE, expr = {
    evalq(for (i in 1:10) table[, median(x), by = group], env)
  })
  inner <- with(p$frames, stack[name %in% "gmedian" & kind == "native"])
  frames <- p$frames[p$frames$stack == inner[1L], ]
  frames <- frames[frames$name %in% c("gforce", "gmedian"), ]
  expect_identical(paste(frames$name, frames$kind),
                   paste(rep(c("gforce", "gmedian"), each = 2L),
                         c("r", "native")))
})

test_that("any event that can be sampled lands on a line of C", {
  skip_without_libdw()
  skip_without_perf()
  touching <- native_function("c_touch")
  p <- papi.profile(touching(5000), "page-faults", native = TRUE,
                    gcFirst = FALSE)
  expect_near(share_at(p, "touching loop", "native_c.c") * p$total, 5000, 200)
  share <- in_fresh_r(env = papi_standin(), vars = list(
    library = native_library("native_c.c")
  ), {
    dyn.load(library)
    p <- papi.profile(.Call("c_touch", 5000), "PAPI_L1_DCM", 50, native = TRUE)
    with(summary(p), total_share[name == "touch"])
  })
  expect_gt(share, 0.9)
})

test_that("a library keeps its own names when it is unloaded and replaced", {
  skip_without_libdw()
  path <- withr::local_tempfile(fileext = ".so")
  run <- function(file, routine) {
    file.copy(native_library(file), path)
    .Call(getNativeSymbolInfo(routine, dyn.load(path)), 2e7)
    dyn.unload(path)
    unlink(path)
  }
  lapply(c("native_c.c", "native_cpp.cpp"), native_library)
  p <- papi.profile(c(run("native_c.c", "c_work"),
                      run("native_cpp.cpp", "cpp_work")),
                    "task-clock", 2e6, native = TRUE, gcFirst = FALSE)
  expect_near(share_of(p, c("c_work", "cpp_work")), 0.5, 0.25)
})

test_that("a function without a symbol is an offset, and not its neighbour", {
  skip_without_libdw()
  path <- file.path(withr::local_tempdir(), "bare.so")
  system2("strip", shQuote(c("-o", path, native_library("native_c.c"))))
  routine <- getNativeSymbolInfo("c_work", dyn.load(path))
  withr::defer(dyn.unload(path))
  p <- papi.profile(.Call(routine, 2e7), native = TRUE, gcFirst = FALSE)
  stack <- utils::tail(heaviest_stack(p), 2L)
  expect_identical(stack[1L], "c_work")
  expect_match(stack[2L], "^bare[.]so[+]0x[0-9a-f]+$")
  expect_note(p, "no_symbols", "bare.so")
  offset <- strtoi(sub(".*0x", "", stack[2L]), 16L)
  named <- name_addresses(native_library("native_c.c"), c(0, offset))
  expect_identical(named$name, c(NA, "heavy"))
  expect_identical(name_addresses(native_source("native_c.c"), 1)$name,
                   NA_character_)
})

test_that("missing or wrong tables for unwinding are marked, and do no harm", {
  skip_without_libdw()
  astray <- native_function("c_astray")
  p <- papi.profile(astray(2e8), "task-clock", 1e6, native = TRUE,
                    gcFirst = FALSE)
  expect_gt(share_of(p, unwinding_failed), 0.9)
  expect_gt(share_of(p, "astray"), 0.9)
  loops <- c("without_rules", "far_astray", "from_counter")
  expect_gt(min(share_of(p, loops)), 0)
  expect_note(p, "unwinding_failed")
})

test_that("fast sampling survives all that is hard to unwind", {
  skip_without_libdw()
  skip_without_perf()
  openblas <- Sys.glob("/usr/lib/*/openblas-pthread/libblas.so.3")
  stress <- stress_profiler
  environment(stress) <- globalenv()
  samples <- in_fresh_r(
    env = c(LD_PRELOAD = paste(c(Sys.getenv("LD_PRELOAD"), openblas),
                               collapse = " ")),
    vars = list(stress = stress, cpp = native_library("native_cpp.cpp"),
                fortran = native_library("native_fortran.f90")),
    tapply(vapply(stress(0.04, cpp, fortran), function(p) nrow(p$samples), 0L),
           rep(1:8, each = 3L), sum)
  )
  expect_gt(min(samples), 10L)
})

test_that("native = TRUE is checked first, and says what is missing", {
  for (native in list(NA, "yes", 1:2)) {
    expect_error(papi.profile(stop("ran"), native = native),
                 class = "papi_error_argument")
  }
  expect_error(papi.profile(stop("ran"), threads = "some"),
               class = "papi_error_argument")
  if (!can_name_addresses()) {
    expect_error(papi.profile(stop("ran"), native = TRUE), "libdw",
                 class = "papi_error_unavailable")
  }
})

test_that("the threads of a library that is bound lazily are followed", {
  path <- file.path(withr::local_tempdir(), "lazy.so")
  file.copy(native_library("native_c.c"), path)
  routine <- getNativeSymbolInfo("c_threads", dyn.load(path, now = FALSE))
  withr::defer(dyn.unload(path))
  p <- papi.profile(.Call(routine, 2e7), "task-clock", gcFirst = FALSE)
  expect_gt(with(p$samples, sum(count[thread > 1L]) / sum(count)), 0.8)
})

test_that("a BLAS is told by what it exports and does, not by its path", {
  optimised <- skip_without_openblas()
  plain <- Sys.glob("/usr/lib/*/blas/libblas.so.3")[1L]
  codes_under <- function(library, folder) {
    copy <- file.path(withr::local_tempdir(), folder, "libblas.so.3")
    dir.create(dirname(copy))
    file.copy(library, copy)
    preload <- trimws(paste(Sys.getenv("LD_PRELOAD"), copy))
    in_fresh_r(env = c(LD_PRELOAD = preload, OPENBLAS_NUM_THREADS = "1"), {
      m <- matrix(runif(9e4), 300L)
      end <- proc.time()[[1L]] + 0.3
      papi.explain(while (proc.time()[[1L]] < end) m %*% m)$findings$code
    })
  }
  expect_true("reference_blas" %in% codes_under(plain, "openblas"))
  expect_false("reference_blas" %in% codes_under(optimised, "blas"))
})
