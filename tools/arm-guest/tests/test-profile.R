test_that("a cycle profile splits two known loops 75 to 25", {
  long <- compiler::cmpfun(function() for (i in 1:600) .Call(loop_routine))
  short <- compiler::cmpfun(function() for (i in 1:200) .Call(loop_routine))
  p <- papi.profile(c(long(), short()), gcFirst = FALSE)
  table <- summary(p)
  shares <- table$total_share[match(c("long", "short"), table$name)]
  report("profile, long loop, per 10,000", 1e4 * shares[1L])
  report("profile, short loop, per 10,000", 1e4 * shares[2L])
  expect_identical(c(p$event, p$method), c("PAPI_TOT_CYC", "overflow"))
  expect_lt(max(abs(shares - c(0.75, 0.25))), 0.02)
})

native <- dyn.load("native_c.so")

in_native <- function(name) {
  routine <- getNativeSymbolInfo(name, native)$address
  compiler::cmpfun(function(x) .Call(routine, x))
}

shares_of <- function(profile, names) {
  table <- summary(profile)
  table$total_share[match(names, table$name)]
}

test_that("cycles land on lines of C, also below a call back into R", {
  work <- in_native("c_work")
  through_c <- in_native("c_call_back")
  callback <- compiler::cmpfun(function() work(3e7))
  p <- papi.profile(through_c(callback), period = 2e6, native = TRUE,
                    gcFirst = FALSE)
  shares <- shares_of(p, c("heavy", "light"))
  report("native profile, heavy loop, per 10,000", 1e4 * shares[1L])
  report("native profile, light loop, per 10,000", 1e4 * shares[2L])
  expect_lt(max(abs(shares - c(0.75, 0.25))), 0.02)
  stack <- p$frames$stack[match("heavy", p$frames$name)]
  frames <- p$frames[p$frames$stack == stack & !is.na(p$frames$name), ]
  expect_identical(frames$name, c("through_c", "c_call_back", "call_function",
                                  "<Anonymous>", "work", "c_work", "heavy"))
  expect_identical(basename(frames$file[7L]), "native_c.c")
})

test_that("threads have their cycles, and wrong tables do no harm", {
  in_threads <- in_native("c_threads")
  p <- papi.profile(in_threads(3e7), period = 2e6, native = TRUE,
                    gcFirst = FALSE)
  expect_lt(max(abs(shares_of(p, c("heavy", "light")) - c(0.75, 0.25))), 0.03)
  expect_gt(shares_of(p, "in_threads"), 0.95)
  astray <- in_native("c_astray")
  p <- papi.profile(astray(3e7), period = 1e6, native = TRUE, gcFirst = FALSE)
  expect_gt(shares_of(p, "far_astray"), 0.2)
  expect_gt(shares_of(p, "<unwinding failed>"), 0.6)
})

test_that("elapsed time has its waits and its causes", {
  wait <- in_native("c_wait")
  package <- asNamespace("pbdPAPI")
  largest <- function(expr) {
    session <- package$new_profile_session("elapsed", threads = "main",
                                           causes = TRUE)
    samples <- package$run_profile(session, environment(),
                                   FALSE)$profile$samples
    names(which.max(tapply(samples$count, samples$cause, sum)))
  }
  x <- rep(1.5, 1e5)
  square <- matrix(1, 300L, 300L)
  work <- lapply(list(
    waiting = function() stopifnot(wait(100L) == 0L),
    interpreter = function() for (i in 1:1e6) i * 2,
    builtin = function() for (i in 1:10) x^x,
    copy = function() for (i in 1:100) (function() x[1L] <- 0)(),
    blas = function() square %*% square
  ), compiler::cmpfun)
  expect_identical(unname(vapply(work, function(f) largest(f()), "")),
                   names(work))
})

test_that("the reader agrees with sys.calls(), and finds each call's line", {
  expect_identical(misread_programs(8L, seed = 3L), list())
})
