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
