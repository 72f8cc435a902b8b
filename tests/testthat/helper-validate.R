skip_without_kernels <- function() {
  if (!"instructions" %in% .Call(C_workload_names)) {
    testthat::skip("no assembly kernels")
  }
}
