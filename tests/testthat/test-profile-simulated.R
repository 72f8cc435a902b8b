test_that("simulated cache misses go to the line that strides", {
  skip_without_simulation()
  file <- withr::local_tempfile(fileext = ".R", lines = c(
    "by_row <- function(m) for (i in 1:1000) sum(m[i, ])",
    "in_cache <- function(v) mean(v)"
  ))
  result <- papi.simulate(events = "PAPI_L1_DCM", {
    compiler::enableJIT(0L) # compiling under the simulator is slow
    source(file, local = TRUE, keep.source = TRUE)
    m <- matrix(1, 1000, 1000)
    # R walks this without storing it, and with no garbage collection, whose
    # misses would fall in one run and not in another.
    v <- seq_len(1e7)
    both <- function() c(by_row(m), in_cache(v))
    both()
    list(
      profile = papi.profile(both(), "PAPI_L1_DCM", gcFirst = FALSE),
      strided = system.event(by_row(m), "PAPI_L1_DCM", gcFirst = FALSE)[[1L]],
      cached = system.event(in_cache(v), "PAPI_L1_DCM", gcFirst = FALSE)[[1L]]
    )
  })
  p <- result$profile
  expect_identical(c(p$source, p$method), c("simulated", "timer"))
  expect_near(share_of(p, paste0(basename(file), ":1"), "line"),
              result$strided / (result$strided + result$cached), 0.1)
})
