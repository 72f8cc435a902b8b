# Usage: Rscript .ci/lint.R FILE...

# The tests see these and their helpers, so lintr must see them too.
library(pbdPAPI)
library(testthat)
helpers <- attach(NULL, name = "test helpers")
patterns <- c("tests/testthat/helper*.R", "tools/*/tests/helper*.R")
for (file in Sys.glob(patterns)) {
  for (statement in parse(file)) {
    if (identical(statement[[1L]], quote(`<-`)) && is.name(statement[[2L]])) {
      assign(as.character(statement[[2L]]), function(...) NULL, helpers)
    }
  }
}

n_found <- 0L
for (file in commandArgs(trailingOnly = TRUE)) {
  for (lint in lintr::lint(file)) {
    n_found <- n_found + 1L
    cat(sprintf(
      "%s:%d:%d: [%s] %s\n", file, lint$line_number, lint$column_number,
      lint$linter, lint$message
    ))
  }
}
quit(status = as.integer(n_found > 0L))
