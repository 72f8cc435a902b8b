test_that("the workers of a future plan are counted, or the remedy is named", {
  skip_if_not_installed("future")
  found <- in_fresh_r({
    refusal <- function(cl) tryCatch(papi.cluster(cl, NULL), error = identity)
    sequential <- refusal(future::plan())
    earlier <- refusal(future::plan(future::multisession, workers = 2L))
    work <- function() {
      future::value(lapply(1:2, function(i) {
        future::future(length(strrep("a", 2e8)))
      }))
    }
    counts <- papi.cluster(future::plan(), work(), "page-faults")
    again <- papi.cluster(future::plan("list"), NULL, "page-faults")
    future::plan(future::sequential)
    list(sequential = sequential, earlier = earlier, counts = counts,
         again = again)
  })
  expect_s3_class(found$sequential, "papi_error_argument")
  expect_match(conditionMessage(found$sequential), "papi.stat", fixed = TRUE)
  expect_match(conditionMessage(found$earlier), "Set the plan first")
  expect_identical(found$counts$rank, 1:2)
  # 400 MB, even in huge pages.
  expect_gt(sum(found$counts$count), 150)
  expect_gt(sum(found$counts$count), sum(found$again$count))
})

test_that("a script that used workers says what leaves them out", {
  file <- local_script(
    "cl <- parallel::makeCluster(1L)", "parallel::stopCluster(cl)"
  )
  withr::local_options(pbdPAPI.source = "os")
  expect_note(papi.script(file), "workers_left_out")
  forked <- local_script("cl <- parallel::makeForkCluster(1L)", "invisible()")
  run <- papi.script(forked, stderr = FALSE)
  expect_false("workers_left_out" %in% codes_of(run))
})

test_that("the time of a script includes that of its workers", {
  skip_without_perf()
  file <- local_script(
    "cl <- parallel::makeCluster(1L)",
    "x <- parallel::clusterEvalQ(cl, while (sum(proc.time()[1:2]) < 1) NULL)"
  )
  run <- papi.script(file, events = "task-clock", stderr = FALSE)
  expect_gt(run$total$proc_time, 0.9)
  expect_false("workers_left_out" %in% codes_of(run))
})

test_that("a measurement that waited for workers says how to count them", {
  found <- in_fresh_r({
    cl <- parallel::makeCluster(1L)
    other_child <- pipe("cat", "w")
    task <- quote(parallel::clusterCall(cl, Sys.sleep, 0.1))
    results <- list(papi.stat(eval(task)), system.event(eval(task), "faults"))
    parallel::stopCluster(cl)
    close(other_child)
    c(results, list(papi.stat(Sys.sleep(0.1))))
  })
  expect_note(found[[1L]], "workers_left_out")
  expect_note(found[[2L]], "workers_left_out")
  expect_false("workers_left_out" %in% codes_of(found[[3L]]))
})
