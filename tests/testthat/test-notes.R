every_result <- function() {
  c(results_of_every_kind(), hardware_results(),
    list(script = script_result(), profile = profile_result(),
         trace = trace_result()))
}

test_that("every result is of the family, with coded notes and tidy counts", {
  results <- every_result()
  for (x in c(results, list(hw.info(), summary(results$ranks)))) {
    expect_s3_class(x, "papi_result")
    notes <- papi.notes(x)
    expect_named(notes, c("code", "text", "values"))
    expect_true(all(notes$code %in% names(note_tables)))
  }
  uncounted <- c("summary", "comparison", "validation")
  for (x in results[!names(results) %in% uncounted]) expect_tidy_counts(x)
})

test_that("a note has its values, and programs still find its text", {
  x <- system.event(function() 1, "page-faults", gcFirst = FALSE)
  expect_identical(codes_of(x), "uncalled")
  expect_identical(attr(x, "notes"), papi.notes(x)$text)
  attr(x, "notes") <- "My own."
  expect_identical(papi.notes(x)[1:2],
                   data.frame(code = "other", text = "My own."))

  x <- papi.stat(NULL, c("page-faults", "PAPI_FXU_IDL"), gcFirst = FALSE)
  values <- papi.notes(x)$values[codes_of(x) == "not_counted"]
  expect_identical(values[[1L]]$events, "PAPI_FXU_IDL")
  expect_error(papi.notes(1), class = "papi_error_argument")
})

test_that("system.epc() keeps the notes of its run beside those of its plan", {
  plain <- system.epc(NULL, "page-faults", gcFirst = FALSE)
  x <- system.epc(function() 1, "page-faults", gcFirst = FALSE)
  expect_setequal(setdiff(codes_of(x), "no_cycles"),
                  setdiff(c(codes_of(plain), "uncalled"), "no_cycles"))
  expect_identical(class(x), c("papi_output", "papi_epc", "papi_result"))
})

test_that("a printout says each note once, and an option silences them", {
  said <- function(x) sum(startsWith(utils::capture.output(x), "Note: "))
  shared <- note("simulated", caches = "small")
  x <- script_result()
  x$total <- with_notes(x$total, c(shared, shared))
  x$regions <- with_notes(x$regions, c(shared, note("uncalled")))
  expect_identical(codes_of(x), c("simulated", "uncalled"))
  expect_identical(said(x), 2L)
  withr::local_options(pbdPAPI.notes = FALSE)
  expect_identical(said(x), 0L)
  expect_length(codes_of(x), 2L)
})

test_that("notes that differ only in a figure are said once", {
  notes <- c(note("other_threads", share = 0.2), note("scaled", events = "a"),
             note("other_threads", share = 0.3), note("scaled", events = "b"))
  expect_identical(distinct_notes(notes), notes[-3L])
})

test_that("a gate is not passed on a partial count, however that is worded", {
  skip_if_not_installed("callr")
  outcome <- in_fresh_r({
    for (table in unique(pbdPAPI:::note_tables)) {
      wordings <- asNamespace("pbdPAPI")[[table]]
      wordings[] <- list(function(...) "Reworded.")
      utils::assignInNamespace(table, wordings, "pbdPAPI")
    }
    elsewhere <- function() {
      parallel::mccollect(parallel::mcparallel(spin(0.05)))
    }
    tryCatch(expect_counts(elsewhere(), c("page-faults" = 1e6), "main"),
             skip = conditionMessage)
  })
  expect_match(outcome, "Reworded.", fixed = TRUE)
})

test_that("every code is in the help page", {
  page <- paste(tools::Rd_db("pbdPAPI")[["papi.notes.Rd"]], collapse = "")
  skip_if(!nzchar(page), "installed without help pages")
  listed <- vapply(names(note_tables), function(code) {
    grepl(paste0("{", code, "}"), page, fixed = TRUE)
  }, NA)
  expect_identical(names(note_tables)[!listed], character())
  expect_identical(anyDuplicated(names(note_tables)), 0L)
})

test_that("an event's traits hold under qualifiers, and for unlisted events", {
  events <- c("perf::TASK-CLOCK:u=1", "perf::CONTEXT-SWITCHES", "PAPI_TOT_INS",
              "skl::SWITCHES_FAULTS:ANY", "rapl:::PACKAGE_ENERGY:PACKAGE0",
              "skx_unc_imc0::UNC_M_CAS_COUNT:RD:cpu=0",
              "perf_event:::perf::PAGE-FAULTS")
  holds <- function(trait) which(event_trait(events, trait))
  expect_identical(which(is_time(events)), 1L)
  expect_identical(holds("hardware"), c(3L, 4L, 6L))
  expect_identical(holds("deterministic"), 3L)
  expect_identical(holds("sampled"), c(1L, 3L, 4L, 7L))
  expect_identical(holds("per_thread"), c(1:4, 7L))
})

test_that("only functions that take counters make a script measure itself", {
  verbs <- c(measuring_verbs, probing_verbs, region_verbs)
  expect_identical(setdiff(verbs, getNamespaceExports("pbdPAPI")), character())
  expect_true(measures_itself("x <- pbdPAPI::system.epc(f(), 'cycles')"))
  expect_false(measures_itself(c("hw.info()", "papi.notes(x)",
                                 "# papi.stat()")))
})

test_that("the arguments that people guess work", {
  expect_near(system.epc(touch_pages(500L), events = "faults")$evt, 500, 20)
  expect_error(system.epc(NULL, "faults", events = "faults"),
               class = "papi_error_argument")
  expect_error(system.epc(NULL, "faults", gc_first = FALSE),
               class = "papi_error_argument")
  expect_identical(papi.profile(NULL, events = "faults", gcFirst = FALSE)$event,
                   "perf::PAGE-FAULTS")
})

test_that("papi.stat() counts what does not fit by rerunning or multiplexing", {
  events <- c("PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_BR_INS", "PAPI_BR_MSP")
  found <- in_fresh_r({
    options(pbdPAPI.source = "perf")
    lapply(c(once = "once", rerun = "rerun", multiplex = "multiplex"),
           function(fit) {
             runs <- 0
             x <- papi.stat({
               runs <- runs + 1
               touch_pages(2000L)
             }, events, fit = fit, threads = "main")
             list(runs = runs, x = x)
           })
  }, standin(counters = 2L), list(events = events))
  counted <- function(fit) sum(!is.na(as.data.frame(found[[fit]]$x)$count))
  expect_identical(vapply(found, `[[`, 0, "runs"),
                   c(once = 1, rerun = 2, multiplex = 1))
  expect_identical(vapply(names(found), counted, 0L),
                   c(once = 2L, rerun = 4L, multiplex = 4L))
  expect_true("rerun" %in% codes_of(found$rerun$x))
})
