# Usage: Rscript test-worker.R TESTS RESULTS FILTER
#
# Runs the test files that no other worker has claimed, largest first, and saves
# one row per test in RESULTS/FILE/outcomes.rds. Every test runs once.

arguments <- commandArgs(trailingOnly = TRUE)

first_of <- function(results, classes) {
  Find(function(result) inherits(result, classes), results)
}

describe_problem <- function(result) {
  line <- if (!is.null(result$srcref)) paste0("line ", result$srcref[1L], ": ")
  paste0(line, paste(format(result), collapse = "\n"))
}

# A warning that no test expected is a failure too. That is how testthat tells
# of a snapshot that it had nothing to compare with.
outcome_of <- function(test) {
  bad <- paste0("expectation_", c("failure", "error", "warning"))
  problems <- Filter(function(result) inherits(result, bad), test$results)
  skip <- first_of(test$results, "expectation_skip")
  row <- function(outcome, detail) {
    data.frame(test = test$test[1L], outcome = outcome, detail = detail)
  }
  if (length(problems) > 0L) {
    details <- vapply(head(problems, 5L), describe_problem, "")
    row("failed", paste(details, collapse = "\n"))
  } else if (!is.null(skip)) {
    row("skipped", sub("^Reason: ", "", conditionMessage(skip)))
  } else if (length(test$results) == 0L) {
    row("failed", "It asserts nothing.")
  } else {
    row("passed", "")
  }
}

# testthat's own list leaves out what happens between tests, such as a skip of
# the whole file.
recorder <- R6::R6Class("recorder",
  inherit = testthat::Reporter,
  public = list(
    tests = list(),
    current = list(),
    add_result = function(context, test, result) {
      self$current <- c(self$current, list(result))
    },
    start_test = function(context, test) self$end_file(),
    end_test = function(context, test) {
      ended <- list(test = test, results = self$current)
      self$tests <- c(self$tests, list(ended))
      self$current <- list()
    },
    end_file = function() {
      if (length(self$current) > 0L) self$end_test(NULL, "(outside any test)")
    }
  )
)

run_file <- function(path, saved) {
  reporter <- recorder$new()
  started <- Sys.time()
  testthat::test_file(path, reporter = reporter, package = "pbdPAPI",
                      load_package = "installed")
  outcomes <- do.call(rbind, lapply(reporter$tests, outcome_of))
  saveRDS(outcomes, saved)
  tally <- table(outcomes$outcome)
  cat(sprintf(
    "%-36s %5.1f s  %s\n", basename(path),
    difftime(Sys.time(), started, units = "secs"),
    paste(tally, names(tally), collapse = ", ")
  ))
}

run_unclaimed <- function(tests, results, filter) {
  paths <- list.files(tests, "^test.*\\.[rR]$", full.names = TRUE)
  paths <- paths[grepl(filter, gsub("^test-?|\\.[rR]$", "", basename(paths)))]
  for (path in paths[order(-file.size(paths))]) {
    claim <- file.path(results, basename(path))
    if (dir.create(claim, showWarnings = FALSE)) {
      run_file(path, file.path(claim, "outcomes.rds"))
    }
  }
}

run_unclaimed(arguments[1L], arguments[2L], arguments[3L])
