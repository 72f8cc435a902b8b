# The formats of other viewers, and folders whose files are read at once.

odd_name <- "gr\u00f6\u00dfe \"\u65e5\u672c\"\\"

odd_explanation <- function() {
  x <- explanation_of(c("copy: work job.R:3; first" = 0.3,
                        "blas: work job.R:4; odd" = 0.1,
                        "copy: work job.R:3; first" = 0.2),
                      sizes = rep(1e6, 5L))
  x$profile$frames$name[x$profile$frames$name == "odd"] <- odd_name
  x$profile$processes <- stack_tables(list(no_processes, new_table(
    pid = 4321L, role = "main", start = 0
  )))
  x
}

test_that("pprof reads each value and label of a sample", {
  if (!nzchar(Sys.which("go"))) skip("no go")
  file <- papi.write.profile(odd_explanation(),
                             withr::local_tempfile(fileext = ".pb.gz"))
  pprof <- function(...) {
    as_utf8(run_command("go", c("tool", "pprof", ..., file),
                        c(HOME = tempdir()))$stdout)
  }
  top <- pprof("-top", "-unit=ms")
  expect_match(top, "500ms +83.33% .* first")
  expect_match(top, paste0("100ms 16.67%  ", odd_name), fixed = TRUE)
  expect_match(pprof("-top", "-lines"), "work job.R:4")
  expect_match(pprof("-top", "-sample_index=allocated", "-unit=B"),
               "5000000B +100% .* c\n")
  expect_match(pprof("-tags"), "(?s)blas.*4321.*R's thread", perl = TRUE)
})

test_that("a trace has each function for as long as it ran", {
  skip_if_not_installed("jsonlite")
  file <- withr::local_tempfile(fileext = ".trace.json")
  events <-
    jsonlite::fromJSON(papi.write.profile(odd_explanation(), file))$traceEvents
  events <- events[events$ph == "X" & events$name != "work", ]
  expect_identical(events$name, c("first", odd_name, "first"))
  expect_equal(events$ts, c(0, 3e5, 4e5))
  expect_equal(events$dur, c(3e5, 1e5, 2e5))
  expect_identical(unique(events$pid), 4321L)
})

test_that("rpapi writes those formats, with a track for each worker", {
  skip_if_not_installed("jsonlite")
  script <-
    local_script("parallel::mclapply(c(0.2, 0.2), Sys.sleep, mc.cores = 2)")
  file <- withr::local_tempfile(fileext = ".trace.json")
  rpapi("explain", "-o", file, script)
  expect_length(unique(jsonlite::fromJSON(file)$traceEvents$pid), 3L)
  expect_identical(rpapi("stat", "-o", file, script)$status, 2L)
  for (ending in c(".pb.gz", ".trace.json")) {
    file <- withr::local_tempfile(fileext = ending)
    expect_gt(file.size(papi.write.profile(papi.profile(NULL, gcFirst = FALSE),
                                           file)), 0)
  }
})

test_that("files that are read at once give what they give apart", {
  skip_if_not_installed("jsonlite")
  withr::local_seed(1L)
  regions <- in_fresh_r(lapply(1:4, function(rank) {
    for (step in seq_len(rank)) {
      papi.region(c("a, \"b\"", "=c", "NA", "\u00e9")[step], touch_pages(step),
                  steps = TRUE)
    }
    papi.regions()
  }))
  for (ending in c("csv", "json")) {
    files <- file.path(withr::local_tempdir(),
                       sprintf("rank-%d.%s", 0:3, ending))
    Map(papi.save, regions, files)
    apart <- new_ranks(Map(function(file, rank) {
      replace(read_rank_file(file, NULL), "rank", rank)
    }, files, 0:3, USE.NAMES = FALSE))
    expect_identical(papi.load(dirname(files[1L])), apart)
  }
})
