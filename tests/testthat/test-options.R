strict <- list(
  check.bounds = TRUE, warn = 2L, warnPartialMatchArgs = TRUE,
  warnPartialMatchAttr = TRUE, warnPartialMatchDollar = TRUE, scipen = -9L,
  OutDec = ","
)

# Gives the errors of the `calls`, which a fresh R evaluates and prints under
# those options. Their code calls work(), which must find the options as set.
strict_errors <- function(calls, env = character()) {
  vars <- list(calls = calls, strict = strict)
  in_fresh_r(env = env, vars = vars, { # nolint: object_usage_linter.
    work <- function() stopifnot(identical(options()[names(strict)], strict))
    grDevices::pdf(NULL)
    work <- compiler::cmpfun(work)
    old <- options(strict)
    errors <- lapply(calls, function(call) {
      tryCatch({
        x <- suppressMessages(eval(call, globalenv()))
        sink(nullfile())
        on.exit(sink())
        print(x)
        if (inherits(x, "papi_result")) papi.notes(x)
        work()
      }, error = function(error) {
        paste(deparse(call)[1L], deparse(error$call)[1L], error$message)
      })
    })
    options(old)
    as.character(unlist(errors))
  })
}

test_that("strict options raise nothing in a verb, and reach its code", {
  presets <- common_presets
  calls <- alist(
    system.event(work(), c("page-faults", "PAPI_TOT_INS")),
    system.event(work(), presets, fit = "rerun"),
    system.event(work(), presets, fit = "multiplex"),
    system.epc(work(), "PAPI_TOT_INS"), system.cache(work()),
    system.utilization(work()), papi.stat(work()),
    papi.stat(work(), presets, fit = "rerun"),
    papi.stat({
      work()
      touch_in_new_thread(10L)
    }),
    papi.memory(work()),
    papi.trace(work(), "page-faults"), cachebench(work(), work()),
    summary(papi.mark(a = work(), b = work(), iterations = 3L)),
    papi.mark(work(), sweep = list(n = 1:2), setup = work(), iterations = 3L),
    papi.mark(for (i in 1:2) work(), iterations = 3L),
    papi.region("a", work(), steps = TRUE), papi.regions(),
    set <- papi.eventset(c("page-faults", "task-clock")),
    papi.add(set, "PAPI_TOT_INS"), papi.start(set), papi.read(set),
    papi.stop(set), as.data.frame(set), papi.remove(set, "task-clock"),
    papi.eventset.env(), papi.avail("PAPI_L1_DCM"), papi.events("L1"),
    papi.metrics(), papi.partition(presets), papi.diagnose(), hw.info(),
    papi.components(), system.ncounters(), papi.validate("faults", runs = 2L),
    papi.compare(papi.stat(work()), papi.stat(work())),
    papi.save(papi.stat(work()), tempfile(fileext = ".json")),
    papiexport(a = work(), b = 2, file = tempfile())
  )
  calls <- lapply(calls, function(call) {
    do.call(substitute, list(call, list(presets = presets)))
  })
  expect_identical(strict_errors(calls, papi_standin(counters = 4L)),
                   character())
})

test_that("strict options raise nothing in a simulation", {
  skip_without_simulation("PAPI_FP_OPS")
  expect_identical(strict_errors(alist(papi.simulate(
    list(system.flops(work()), system.cpuormem(work()), papi.stat(work())),
    cache = list(l1d = c(size = 49152, ways = 12))
  ))), character())
})

test_that("strict options change no file, no table and no view", {
  skip_if_not_installed("jsonlite")
  files <- dir(test_path("fixtures"), "json$", full.names = TRUE,
               recursive = TRUE)
  withr::local_pdf(NULL)
  through <- function(x, ending) {
    file <- withr::local_tempfile(fileext = ending)
    tryCatch(papi.load(papi.save(x, file)), papi_error_file = class)
  }
  tables <- function(file) {
    x <- papi.load(file)
    if (exists(paste0("plot.", class(x)[1L]), asNamespace("pbdPAPI"))) plot(x)
    list(x, as.data.frame(x), through(x, ".json"), through(x, ".csv"),
         tryCatch(as.list(papi.compare(x, x))[c("before", "change")],
                  papi_error_argument = class))
  }
  shown <- function(file) capture.output(print(papi.load(file)))
  for (file in files[!grepl("papi-7", files)]) {
    plain <- list(tables(file), shown(file))
    expect_identical(info = file, list(
      withr::with_options(strict, tables(file)),
      withr::with_options(strict[names(strict) != "OutDec"], shown(file))
    ), plain)
  }
})

test_that("a locale with decimal commas changes no file, and stays", {
  skip_if_not_installed("jsonlite")
  skip_if(!nzchar(Sys.which("localedef")), "no localedef")
  folder <- withr::local_tempdir()
  # Its status tells of the categories that are left out.
  system2("localedef", c("-c", file.path(folder, "comma")), FALSE, FALSE,
          input = c("LC_NUMERIC", "decimal_point \",\"", "thousands_sep \"\"",
                    "grouping -1", "END LC_NUMERIC"))
  saved <- file.path(folder, c("inner.json", "outer.json"))
  script <- local_script(
    "invisible(suppressWarnings(Sys.setlocale('LC_NUMERIC', 'comma')))",
    "x <- pbdPAPI::system.event(spin(0.01), 'task-clock')",
    sprintf("pbdPAPI::papi.save(data.frame(as.data.frame(x), y = 0.25), '%s')",
            saved[1L]),
    "cat(sprintf('%.1f', 0.5))"
  )
  run <- rpapi("stat", "-o", saved[2L], script, env = c(LOCPATH = folder))
  expect_identical(run$stdout, "0,5")
  expect_identical(papi.load(saved[1L])$y, 0.25)
  expect_gt(papi.load(saved[2L])$total$real_time, 0.01)
})
