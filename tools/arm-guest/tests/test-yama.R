# Each boot has another ptrace_scope. At 1 a process may read its descendants,
# and above that an ordinary user may read none.

test_that("Yama's scope decides what may be read, and never hides a worker", {
  scope <- as.integer(readLines("/proc/sys/kernel/yama/ptrace_scope"))
  expect_identical(scope, as.integer(Sys.getenv("YAMA")))
  work <- function() repeat sum(sqrt(1:1e4))
  outcome <- function(pid) {
    tryCatch(summary(papi.attach(pid, 0.3), "line")$name[1L],
             papi_error_unavailable = function(error) error$cause)
  }
  child <- parallel::mcparallel(work())
  from_parent <- outcome(child$pid)
  from_sibling <-
    parallel::mccollect(parallel::mcparallel(outcome(child$pid)))[[1L]]
  tools::pskill(child$pid, tools::SIGKILL)
  suppressWarnings(parallel::mccollect(child))
  expect_identical(c(from_parent, from_sibling),
                   ifelse(scope < 2:1, "work", "yama"))

  x <- papi.explain(parallel::mclapply(c(0.3, 0.1), Sys.sleep, mc.cores = 2L))
  expect_gt(x$workers[["gain"]], 0.05)
})
