skip_if_not_installed("jsonlite")

through <- function(x, ending = ".json", ...) {
  papi.load(papi.save(x, withr::local_tempfile(fileext = ending)), ...)
}

random_text <- function(n) {
  pieces <- c("a", "Z", " ", "\"", "'", "\\", "\n", "\t", "\001", ",", ";", "=",
              "-", "@", "NA", "1", "\u00e9", "\u4e2d", "\U0001F600", "{",
              "null")
  vapply(seq_len(n), function(at) {
    paste(sample(pieces, sample(4L, 1L), TRUE), collapse = "")
  }, "")
}

random_doubles <- function(n) {
  sample(c(
    2^53, 2^53 - 1, NA, NaN, Inf, -Inf, 0, 0.1, 5e-324, .Machine$double.xmax,
    stats::rnorm(n) * 10^sample(-300:300, n, TRUE), round(stats::runif(n), 6L),
    round(stats::runif(n) * 2^53)
  ), n)
}

random_data <- function(depth = 0L) {
  n <- sample(0:4, 1L)
  x <- switch(sample(if (depth < 3L) 10L else 8L, 1L),
    random_doubles(n), sample(c(NA, -3:3, .Machine$integer.max), n),
    sample(c(NA, TRUE, FALSE), n, TRUE),
    sample(c(random_text(4L), NA, "", rawToChar(as.raw(c(97, 255)))), n),
    as.raw(sample(0:255, n)), factor(random_text(n)),
    matrix(random_doubles(2L * n), n, 2L, dimnames = list(NULL, c("a", "b"))),
    data.frame(a = random_doubles(n), b = random_text(n))[sample(n), ],
    c(replicate(n, random_data(depth + 1L), FALSE), list(NULL)),
    structure(list(), inner = random_data(depth + 1L))
  )
  if (stats::runif(1L) < 0.3) names(x) <- random_text(length(x))
  x
}

test_that("every kind of result comes back identical", {
  withr::local_seed(1L)
  for (trial in 1:3) {
    label <- paste0("x", random_text(1L), "x")
    for (x in results_of_every_kind(label, sample(100L, 1L))) {
      expect_identical(through(x), x)
      table <- as.data.frame(x)
      if (any(c("event", "measure") %in% names(table))) {
        kept <- intersect(c("expression", "region", "event", "count",
                            "measure", "median"), names(table))
        expect_equal(through(x, ".csv")[kept], table[kept], tolerance = 1e-15,
                     ignore_attr = TRUE)
      }
    }
  }
})

test_that("so do the kinds that need hardware events", {
  for (x in hardware_results()) expect_identical(through(x), x)
})

test_that("so does flopsbench, whatever its names and inputs", {
  withr::local_seed(4L)
  results <- flopsbench_results(paste0("x", random_text(3L), "x"),
                                sample(100L, 3L))
  for (x in results) {
    expect_identical(through(x), x)
    expect_equal(through(x, ".csv"), as.data.frame(x))
    expect_identical(unique(papi.compare(x, x)$difference), 0)
  }
})

test_that("so do the descriptions of the machine", {
  utils::capture.output(diagnosis <- papi.diagnose())
  for (x in list(diagnosis, hw.info())) {
    expect_identical(through(x), x)
    file <- papi.save(x, withr::local_tempfile(fileext = ".csv"))
    expect_named(utils::read.csv(file), names(as.data.frame(x)))
  }
})

test_that("so does a script, whose parts are never added up", {
  skip_if_not_installed("processx")
  x <- script_result()
  expect_identical(through(x), x)
  expect_equal(through(x, ".csv"), as.data.frame(x))
  expect_identical(unique(papi.compare(x, x)$difference), 0)
  expect_identical(papi.compare(x, x$total)$difference, 0)
  expect_identical(papi.compare(x$regions, x)$difference, 0)
})

test_that("so does a profile", {
  x <- profile_result()
  expect_identical(through(x), x)
  expect_equal(through(x, ".csv"), as.data.frame(x))
  expect_near(sum(papi.compare(x, x)$before), 5000, 1000)
})

test_that("so does a trace", {
  x <- trace_result()
  expect_identical(through(x), x)
  expect_equal(through(x, ".csv"), plain_table(x))
  expect_equal(papi.compare(x, x)$before, sum(as.data.frame(x)$count))
})

test_that("any plain data comes back identical", {
  withr::local_seed(2L)
  for (trial in 1:20) {
    x <- structure(replicate(10L, random_data(), FALSE), class = "papi_result")
    expect_true(identical(through(x), x))
  }
  doubles <- data.frame(count = random_doubles(5000L))
  expect_true(identical(through(doubles), doubles))
})

test_that("a call is kept, and never evaluated", {
  witness <- withr::local_tempfile()
  for (call in list(
    call("file.create", witness), quote(x),
    str2lang("function(a, b = 1) a[, b]"),
    call("f", a = 0.1 + 0.2, quote(m[, 1]), -1L)
  )) {
    x <- structure(data.frame(a = 1), call = call)
    expect_identical(through(x), x)
  }
  expect_false(file.exists(witness))
  x <- structure(data.frame(a = 1), call = as.call(list(sum, globalenv())))
  expect_identical(attr(through(x), "call"),
                   quote(`<function>`(`<environment>`)))
})

test_that("values that do.call() put into a call are in no result", {
  keys <- list(c("secret", "key"), "secret", 987654321, list(key = "secret"))
  results <- in_fresh_r(env = papi_standin(), vars = list(keys = keys), c(
    lapply(keys, function(key) do.call("system.cache", list(key))),
    lapply(keys, function(key) do.call("papi.stat", list(key, "PAPI_CSR_FAL"))),
    list(do.call(system.cache, list(call("length", keys))),
         do.call(papi.mark, c(keys, check = FALSE, iterations = 2L)),
         do.call(papi.mark, list(call("length", keys), iterations = 2L)))
  ))
  expect_identical(attr(results[[1L]], "call"),
                   quote(system.cache(expr = `<character>`)))
  for (x in results) {
    text <- c(deparse(x), result_json(x))
    expect_identical(grep("secret|987654321", text, value = TRUE), character())
  }
})

format_fixtures <- function(version) {
  files <- list.files(test_path("fixtures", paste0("format-", version)),
                      full.names = TRUE)
  stats::setNames(files, sub("[.]json$", "", basename(files)))
}

stored_object <- function(file) decode_node(jsonlite::read_json(file)$object)

test_that("files of format 1 open whole, as results of today", {
  files <- format_fixtures(1L)
  expect_true(all(names(results_of_every_kind()) %in% names(files)))
  for (file in files) {
    document <- jsonlite::read_json(file)
    x <- papi.load(file)
    expect_s3_class(x, "papi_result")
    expect_identical(setdiff(class(x), "papi_result"),
                     class(decode_node(document$object)))
    expect_false("other" %in% papi.notes(x)$code)
    expect_identical(through(x), x)
    saved <- jsonlite::fromJSON(file)$table
    kept <- names(saved)[!vapply(saved, function(one) all(is.na(one)), NA)]
    expect_equal(flat_table(x)[kept], saved[kept], ignore_attr = TRUE)
    if ("count" %in% names(saved)) expect_tidy_counts(x)
  }
  regions <- as.data.frame(papi.load(files[["regions"]]))
  expect_identical(unique(regions$path), c("work", "work/inner"))
  expect_identical(papi.notes(papi.load(files[["stat"]]))$code, "not_counted")
})

test_that("files of format 2 open whole, and their profiles have no calls", {
  holds <- function(new, old) {
    if (!is.list(old) || is.null(names(old))) {
      return(identical(new, old))
    }
    all(mapply(holds, unclass(new)[names(old)], unclass(old)))
  }
  files <- format_fixtures(2L)
  for (file in files) {
    x <- papi.load(file)
    expect_true(holds(x, stored_object(file)))
    expect_output(print(x))
    expect_identical(through(x), x)
  }
  for (file in files[c("explanation", "profile")]) {
    expect_identical(unique(summary(papi.load(file), "call")$name),
                     "<no source>")
    expect_error(summary(stored_object(file)), "papi.load",
                 class = "papi_error_argument")
  }
})

test_that("files of format 3 are read, and written again as they are", {
  files <- format_fixtures(3L)
  expect_identical(setdiff(names(format_fixtures(1L)), names(files)),
                   character())
  for (file in files) {
    x <- papi.load(file, machine = TRUE)
    expect_output(print(x))
    again <- papi.save(x, withr::local_tempfile(fileext = ".json"))
    pinned <- c("version", "saved_on", "object")
    expect_identical(jsonlite::read_json(again)[pinned],
                     jsonlite::read_json(file)[pinned])
  }
  explanation <- papi.load(files[["explanation"]])
  expect_identical(explanation$findings$code, c("growing_object", "waiting"))
  expect_identical(summary(explanation, "call")$text, c("first(i)", "last(x)"))
  expect_identical(summary(papi.load(files[["profile"]]))$self, c(30, 10))
})

through_rds <- function(x, ...) {
  file <- withr::local_tempfile()
  saveRDS(x, file, ...)
  papi.load(file)
}

test_that("an .rds of any format opens as its JSON does", {
  for (file in unlist(lapply(1:3, format_fixtures))) {
    expect_identical(through_rds(stored_object(file)), papi.load(file))
  }
})

test_that("an .rds gives back any plain data, however it is packed", {
  withr::local_seed(5L)
  latin <- iconv("caf\u00e9", "UTF-8", "latin1")
  for (compress in list(FALSE, "gzip", "bzip2", "xz")) {
    for (version in 2:3) {
      compact <- list(1:9, 9:2, as.double(3:7), as.character(c(1.5, 2)),
                      as.character(1:5), sort(c(3, 1, 2)), c(a = 1i), latin,
                      structure(1:100, unit = "x"), 2^31:(2^31 + 3),
                      withr::with_options(c(scipen = 9), as.character(1e5)))
      x <- structure(c(replicate(10L, random_data(), FALSE), compact),
                     class = "papi_result")
      expect_true(identical(
        through_rds(x, compress = compress, version = version), x
      ))
    }
  }
  for (x in results_of_every_kind()) expect_identical(through_rds(x), x)
})

test_that("a call in an .rds is kept without its source references", {
  text <- "f({ m[, 1] }, g = function(a, b = 2) { a }, NULL)"
  counts <- function(...) {
    structure(data.frame(event = "e"), call = parse(text = text, ...)[[1L]])
  }
  expect_true(identical(through_rds(counts(keep.source = TRUE)),
                        counts(keep.source = FALSE)))
})

test_that("nothing in an .rds is run, and no package is loaded for it", {
  witness <- withr::local_tempfile()
  lazy <- new.env(parent = baseenv())
  delayedAssign("x", file.create(witness), assign.env = lazy)
  for (value in list(lazy, sum, function() 1, globalenv(), asNamespace("stats"),
                     methods::getClass("numeric"), call("f", lazy))) {
    for (x in list(structure(list(value), class = "papi_result"),
                   structure(list(), a = value, class = "papi_result"))) {
      expect_error(through_rds(x), "not plain data", class = "papi_error_file")
    }
  }
  expect_error(through_rds(structure(list(quote(f())), class = "papi_result")),
               "holds code", class = "papi_error_file")
  # A promise as the whole object, which readRDS() hands to its caller.
  header <- seq_len(14L)
  bytes <- function(x) serialize(x, NULL, version = 2L)
  file <- withr::local_tempfile()
  promise <- as.raw(c(0, 0, 4, 5, 0, 0, 0, 253, 0, 0, 0, 252))
  writeBin(c(bytes(1)[header], promise,
             bytes(call("file.create", witness))[-header]), file)
  expect_error(papi.load(file), "a promise", class = "papi_error_file")
  expect_false(file.exists(witness))
})

test_that("an .rds that is damaged, or of something else, is refused", {
  for (x in list(NULL, 1:3, list(a = 1), data.frame(a = 1))) {
    expect_error(through_rds(x), "no result", class = "papi_error_file")
  }
  x <- stored_object(format_fixtures(2L)[["stat"]])
  expect_error(through_rds(x, ascii = TRUE), "ascii", class = "papi_error_file")
  file <- withr::local_tempfile()
  for (compress in list(FALSE, "gzip", "bzip2", "xz")) {
    saveRDS(x, file, compress = compress)
    whole <- readBin(file, "raw", file.size(file))
    for (share in c(0.02, 0.3, 0.9)) {
      writeBin(utils::head(whole, share * length(whole)), file)
      expect_error(papi.load(file), class = "papi_error_file")
    }
  }
  withr::local_seed(6L)
  whole <- serialize(x, NULL)
  outcomes <- replicate(150L, {
    at <- sample(length(whole), 2L)
    writeBin(replace(whole, at, as.raw(sample(0:255, 2L))), file)
    tryCatch(class(papi.load(file))[1L], papi_error_file = function(e) "error")
  })
  expect_gt(sum(outcomes == "error"), 50L)
})

test_that("a result of format 1 that was not upgraded says how to do so", {
  files <- format_fixtures(1L)
  for (old in lapply(files, stored_object)) {
    for (use in list(papi.notes, through, function(x) papi.compare(x, 1))) {
      expect_error(use(old), "papi.load", class = "papi_error_argument")
    }
  }
  for (old in lapply(files[c("stat", "mark", "script")], stored_object)) {
    expect_error(utils::capture.output(old), "papi.load",
                 class = "papi_error_argument")
  }
})

test_that("other tools see the table, the machine and the versions", {
  x <- system.event(touch_pages(10L), "page-faults", gcFirst = FALSE)
  seen <-
    jsonlite::fromJSON(papi.save(x, withr::local_tempfile(fileext = ".JSON")))
  expect_equal(seen$table[1:3], as.data.frame(x)[1:3])
  expect_identical(seen$saved_on$R, as.character(getRversion()))
  expect_identical(attr(through(x, machine = TRUE), "saved_on")$arch,
                   R.version$arch)
})

test_that("text in a CSV is no formula, and comes back as it was", {
  withr::local_seed(3L)
  region <- c("=cmd()", "+1", "-x", "@a", "\t=a", " =a", "'=a", "NA", "007", NA,
              random_text(300L))
  x <- data.frame(region = region, event = "PAPI_TOT_INS", count = 2^53 - 1)
  file <- papi.save(x, withr::local_tempfile(fileext = ".csv"))
  expect_false(any(grepl("^\\s*[-=+@]", utils::read.csv(file)$region)))
  expect_identical(papi.load(file), x)
})

test_that("a write that fails leaves the old file and nothing else", {
  folder <- withr::local_tempdir()
  file <- papi.save(data.frame(a = 1), file.path(folder, "x.json"))
  expect_error(papi.save(structure(data.frame(a = 2), f = sum), file),
               "not plain data", class = "papi_error_argument")
  expect_error(write_atomically(file, function(path) {
    writeLines("half", path)
    stop("the disk is full")
  }), "disk is full", class = "papi_error_file")
  expect_identical(papi.load(file), data.frame(a = 1))
  expect_identical(list.files(folder, all.files = TRUE, no.. = TRUE), "x.json")

  expect_error(papi.save(data.frame(a = 1), file.path(folder, "no", "x.csv")),
               class = "papi_error_file")
  expect_error(papi.save(data.frame(a = 1), file.path(folder, "x.rds")),
               ".json or")
  expect_error(papi.save(1, file), class = "papi_error_argument")
})
