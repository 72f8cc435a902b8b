papi_7_text <- function(name, parent, count, order = seq_along(name)) {
  calls <- sprintf(paste(
    '"%d": {"name": "%s", "parent_region_id": "%d", "real_time_nsec": "%.0f",',
    '"PAPI_TOT_INS": "%.0f"}'
  ), seq_along(name) - 1L, name, parent, count * 1e9, count)
  c('{"threads": {"0": {"regions": {', paste(calls[order], collapse = ","),
    "}}}}")
}

papi_6_text <- function(count) {
  sprintf('{"cpu in mhz": "1", "threads": [{"id": "0", "regions": [
    {"a": {"region_count": "2", "cycles": "9", "PAPI_TOT_INS": "%d"}}]}]}',
          count)
}

test_that("a region within itself counts once, also by way of another", {
  skip_if_not_installed("jsonlite")
  name <- c("even", "odd", "even", "odd", "odd", "even")
  parent <- c(-1L, 0L, 1L, 2L, -1L, 4L)
  count <- c(100, 70, 40, 10, 8, 5)
  for (order in list(1:6, 6:1)) {
    x <- load_text(papi_7_text(name, parent, count, order))
    expect_identical(as.list(x[c("region", "calls", "seconds", "count")]),
                     list(region = c("even", "odd"), calls = c(3, 3),
                          seconds = c(105, 78), count = c(105, 78)))
  }
  expect_error(load_text(papi_7_text(c("a", "b"), 1:0, 1:2)),
               "before its parent", class = "papi_error_file")
})

test_that("PAPI 6's files are ranks, with or without a number", {
  skip_if_not_installed("jsonlite")
  folder <- withr::local_tempdir()
  writeLines(papi_6_text(10L), file.path(folder, "rank_0000"))
  writeLines(papi_6_text(30L), file.path(folder, "rank_0002"))
  x <- papi.load(folder)
  expect_identical(as.list(x)[c("rank", "count")],
                   list(rank = c(0L, 2L), count = c(10, 30)))
  writeLines(papi_6_text(50L), file.path(folder, "rank_aZ3x9Q"))
  x <- papi.load(folder)
  expect_identical(x$count[x$rank == 3L], 50)
  expect_identical(codes_of(x), "ranks_numbered")
})

test_that("blank cells take no memory, and a vast blank table is refused", {
  rows <- rep("PAPI_TOT_CYC,1,papi", 3000L)
  wide <- withr::local_tempfile(
    lines = c(paste0("event,count,source", strrep(",", 16000L)), rows)
  )
  cost <- system.event(x <- papi.load(wide), "bytes-allocated")
  expect_identical(dim(x), c(3000L, 3L))
  expect_lt(cost[["bytes-allocated"]], 300 * file.size(wide))
  named <- paste(c("event,count,source", paste0("v", 1:16000)), collapse = ",")
  expect_error(load_text(named, rows), "hardly any",
               class = "papi_error_file")
})

test_that("each launcher's rank is found, and a step is no other job", {
  known <- unique(c(launchers))
  withr::local_envvar(structure(rep(NA, length(known)), names = known))
  for (variable in c("PALS_RANKID", "MV2_COMM_WORLD_RANK", "ALPS_APP_PE",
                     "FLUX_TASK_RANK")) {
    rank <- structure(c("5", "0"), names = c(variable, "SLURM_PROCID"))
    expect_identical(withr::with_envvar(rank, job_place()$rank), 5L)
  }
  jobs <- vapply(c("0", "1"), function(step) {
    withr::with_envvar(c(SLURM_JOB_ID = "7", SLURM_STEP_ID = step),
                       job_place()$job)
  }, "")
  expect_identical(jobs[[1L]], jobs[[2L]])
})

test_that("processes that take themselves for one rank all keep their file", {
  skip_if_not_installed("jsonlite")
  save_as <- function(place, count, folder) {
    file <- file.path(folder, rank_file_name(place$rank))
    papi.save(data.frame(event = "E", count = count, source = "os"),
              claim_rank_file(file, place))
  }
  for (place in list(list(rank = NA, ranks = NA), list(rank = 1, ranks = 2))) {
    folder <- withr::local_tempdir()
    for (count in 1:3) save_as(place, count, folder)
    expect_setequal(papi.load(folder)$count, 1:3)
  }
  folder <- withr::local_tempdir()
  Sys.setFileTime(save_as(place, 1, folder), Sys.time() - 1e6)
  save_as(place, 2, folder)
  expect_identical(papi.load(folder)$count, 2)
})

test_that("a folder gives what its files give one by one", {
  skip_if_not_installed("jsonlite")
  folder <- withr::local_tempdir()
  script <- script_result()
  on.exit(papi.regions(reset = TRUE), add = TRUE)
  papi.region("caf\u00e9", touch_pages(9L))
  plain <- papi.regions(reset = TRUE)
  papi.region("a", touch_pages(9L), steps = TRUE)
  changed <- function(field, value) replace(script, field, list(value))
  more <- script
  more$statements$count <- more$statements$count + c(2^40, Inf)
  results <- list(
    script, changed("host", "other"), changed("status", 3L), more, plain, plain,
    changed("statements", table_rows(script$statements, 1L)), papi.regions()
  )
  files <- file.path(folder, paste0("rank-", seq_along(results) - 1L, ".json"))
  for (kept in list(seq_along(results), -4L)) {
    unlink(files)
    Map(papi.save, results[kept], files[kept])
    ranks <- seq_along(results)[kept] - 1L
    expect_identical(papi.load(folder),
                     new_ranks(Map(rank_part, results[kept], ranks, lapply(
                       results[kept], function(x) x[["host"]] %||% script$host
                     ))))
  }
})

test_that("so do folders of PAPI 7's, of format 1's and of empty tables", {
  skip_if_not_installed("jsonlite")
  empty <- papi.save(new_counts(character(), 0, "os"),
                     withr::local_tempfile(fileext = ".json"))
  old <- c("script", "stat", "regions", "mark", "trace", "profile")
  for (file in c(test_path("fixtures", "papi-7-regions.json"), empty,
                 test_path("fixtures", "format-1", paste0(old, ".json")))) {
    folder <- withr::local_tempdir()
    file.copy(file, file.path(folder, paste0("rank_00000", 0:1, ".json")))
    parts <- lapply(0:1, replace, x = read_rank_file(file, NULL), list = "rank")
    expect_identical(papi.load(folder), new_ranks(parts))
  }
})
