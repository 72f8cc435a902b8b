test_that("the R function has not become costlier", {
  skip_if_not_installed("pbdPAPI")
  x <- runif(500)
  pbdPAPI::expect_counts_stable(sum_squares(x), "sum-squares")
})
