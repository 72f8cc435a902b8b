# Usage: Rscript gate-trials.R PACKAGE_DIR LIBRARY TRIALS
#
# One R session of tools/check-gate. Runs the example's compiled gate once and
# its interpreted gate TRIALS times, and prints "FILE OUTCOME" for each run.
arguments <- commandArgs(trailingOnly = TRUE)
.libPaths(c(arguments[2L], .libPaths()))
library(examplegate)
library(testthat)

outcome_of <- function(result) {
  if (inherits(result, "expectation_success")) {
    "passed"
  } else if (inherits(result, "expectation_failure")) {
    paste("failed", sub(".*[(]([^)]*%)[)].*", "\\1", conditionMessage(result)))
  } else {
    paste("broke:", gsub("\n", " ", conditionMessage(result)))
  }
}

for (gate in c("compiled", rep("interpreted", as.integer(arguments[3L])))) {
  tests <- test_file(
    file.path(arguments[1L], "tests", "testthat", paste0("test-", gate, ".R")),
    reporter = "silent", env = new.env(parent = asNamespace("examplegate"))
  )
  writeLines(paste(gate, vapply(tests[[1L]]$results, outcome_of, "")))
}
