table <- data.frame(
  region = c("caf\u00e9; \"x\", y", "=1+1"), event = "PAPI_TOT_INS",
  count = c(1234567, NA), source = "papi", share = c(0.25, 1),
  reason = c(NA, "lost")
)

load_lines <- function(lines, ..., end = "\n", encoding = "UTF-8") {
  file <- withr::local_tempfile()
  text <- paste0(lines, end, collapse = "")
  writeBin(iconv(text, "UTF-8", encoding, toRaw = TRUE)[[1L]], file)
  papi.load(file, ...)
}

test_that("a CSV that a spreadsheet saved again gives the same table", {
  german <- c(
    "Counts of my events;;;;;;", ";;;;;;",
    "Region; Event ;COUNT;source;share;reason;",
    "\"caf\u00e9; \"\"x\"\", y\";PAPI_TOT_INS;1.234.567;papi;0,25;;", "",
    "'=1+1;PAPI_TOT_INS;NA;papi;100%;lost;", ";;;;;;"
  )
  expect_identical(load_lines(german), table)
  expect_identical(load_lines(c("sep=;", german), end = "\r"), table)
  marked <- replace(german[-(1:2)], 1L, paste0("\ufeff", german[3L]))
  expect_identical(load_lines(marked, end = "\r\n"), table)
  skip_if_not_installed("stringi")
  expect_identical(load_lines(german, encoding = "CP1252"), table)
  tabs <- sub("\u00e9\t", "\u00e9;", chartr(";", "\t", marked))
  expect_identical(load_lines(tabs, encoding = "UTF-16LE"), table)
})

test_that("a number that can be read in two ways is not guessed", {
  lines <- c("event;count", "PAPI_TOT_INS;1,234")
  expect_error(load_lines(lines), "dec = ", class = "papi_error_file")
  expect_identical(load_lines(lines, dec = ".")$count, 1234)
  expect_identical(load_lines(lines, dec = ",")$count, 1.234)
  expect_identical(load_lines(c("event,count", "PAPI_TOT_INS,1.234"))$count,
                   1.234)
  expect_warning(load_lines(c("event,count", "PAPI_TOT_INS,1.23457E+11")),
                 "rounded")
})

test_that("a broken CSV is refused with its row", {
  header <- "event,count,source"
  broken <- list(
    "row 2 has \"many\"" = "a,many,os", "row 3 lacks" = c("a,1,os", "b,2"),
    "row 3 lacks" = c("a,1,os", ",2,"), "without a name" = "a,1,234,os",
    "not closed" = "a,1,\"os", "mixes" = c("a,0.5,os", "b,\"0,5\",os")
  )
  for (at in seq_along(broken)) {
    expect_error(load_lines(c(header, broken[[at]])), names(broken)[at],
                 class = "papi_error_file")
  }
  expect_error(load_lines("a,b"), "header", class = "papi_error_file")
  expect_error(load_lines("event,count,Count"), "two columns")
})

test_that("what is no result file is refused", {
  file <- withr::local_tempfile()
  expect_error(papi.load(file), "no such file", class = "papi_error_file")
  file.create(file)
  expect_error(papi.load(file), "empty", class = "papi_error_file")
  expect_error(papi.load(1), class = "papi_error_argument")
  skip_if_not_installed("stringi")
  saveRDS(1:10, file)
  expect_error(papi.load(file), class = "papi_error_file")
})

test_that("a newer, damaged or foreign JSON file is refused", {
  skip_if_not_installed("jsonlite")
  saved <- readLines(papi.save(table, withr::local_tempfile(fileext = ".json")),
                     encoding = "UTF-8")
  edited <- function(old, new) load_lines(sub(old, new, saved, fixed = TRUE))
  expect_error(load_lines(sub("\"version\": \\d+", "\"version\": 99", saved)),
               "version 99.*Update pbdPAPI", class = "papi_error_file")
  expect_error(load_lines(saved[1:20]), "cut short", class = "papi_error_file")
  for (values in c("[1]", "[\"many\", 2]", "[[1], 2]")) {
    expect_error(edited("[1234567, null]", values), "damaged",
                 class = "papi_error_file")
  }
  expect_error(load_lines("{\"a\": 1}"), "neither", class = "papi_error_file")
  expect_error(load_lines("[1, 2]"), "neither", class = "papi_error_file")
  expect_error(edited("{\"double\": [1234567, null]}",
                      "{\"code\": \"stop()\"}"),
               "code in the place of data", class = "papi_error_file")
})

test_that("the regions of a C program are read with their known counts", {
  skip_if_not_installed("jsonlite")
  # Written by PAPI 7.0 for 1,000 pages in "outer" and 3 x 500 in "inner".
  regions <- papi.load(test_path("fixtures", "papi-7-regions.json"))
  faults <- regions[regions$event == "perf::PAGE-FAULTS", ]
  expect_identical(faults$region, c("outer", "inner"))
  expect_identical(faults$count, c(2501, 1500))
  expect_identical(faults$calls, c(1, 3))
  expect_identical(unique(regions$event),
                   c("perf::PAGE-FAULTS", "perf::TASK-CLOCK"))

  on.exit(papi.regions(reset = TRUE))
  papi.regions(reset = TRUE)
  for (call in 1:3) papi.region("inner", touch_pages(500L))
  changes <- papi.compare(regions, papi.regions())
  expect_near(changes$change[changes$region == "inner" &
                               changes$event == "perf::PAGE-FAULTS"], 0, 0.05)
})

test_that("PAPI 6's layout, and levels that do not add up, are read", {
  skip_if_not_installed("jsonlite")
  old <- load_lines('{"threads": [{"id": "7", "regions": [{"a": {
    "region_count": "2", "cycles": "9",
    "PAPI_TOT_INS": {"total": "50", "read_1": "20"}}}]}]}')
  expect_identical(as.list(old[c("thread", "region", "calls", "count")]),
                   list(thread = 7, region = "a", calls = 2, count = 50))
  level <- load_lines('{"event_definitions": {"heat": {"type": "instant"}},
    "threads": {"0": {"regions": {"0": {"name": "a", "heat": "40"},
                                  "1": {"name": "a", "heat": "45"}}}}}')
  expect_identical(level$count, 45)
})

test_that("a folder of PAPI's files gives what each file gives alone", {
  skip_if_not_installed("jsonlite")
  folder <- withr::local_tempdir()
  lines <- readLines(test_path("fixtures", "papi-7-regions.json"))
  files <- file.path(folder, sprintf("rank_%06d.json", 0:2))
  for (rank in 0:2) {
    writeLines(gsub("(\"[0-9]{3,})\"", paste0("\\1", rank, "\""), lines),
               files[rank + 1L])
  }
  alone <- do.call(rbind, lapply(files, papi.load))
  expect_gt(length(unique(alone$count)), nrow(alone) / 3)
  expect_equal(as.data.frame(papi.load(folder))[names(alone)], alone)
})
