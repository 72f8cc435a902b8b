test_that("the C function has not become costlier", {
  skip_if_not_installed("pbdPAPI")
  x <- runif(10000)
  pbdPAPI::expect_counts_stable(sum_squares_in_c(x), "sum-squares-in-c")
})
