# Usage: Rscript .ci/lint.R FILE...

# Tests and benchmarks see these and their helpers, so lintr must see them too.
library(pbdPAPI)
library(testthat)
helpers <- new.env(parent = asNamespace("pbdPAPI"))
withr::with_envvar(
  c(TESTTHAT = "true"),
  invisible(source_test_helpers("tests/testthat", helpers))
)
for (file in c("bench/harness.R", "tools/arm-guest/tests/helper-guest.R")) {
  for (statement in parse(file)) {
    if (identical(statement[[1L]], quote(`<-`)) && is.name(statement[[2L]])) {
      helpers[[as.character(statement[[2L]])]] <- function(...) NULL
    }
  }
}
attach(helpers, warn.conflicts = FALSE)

# lintr knows the methods of a generic only in the file that defines it.
methods <- parseNamespaceFile(".", ".")$S3methods
defines_method <- function(lint) {
  lint$linter == "object_name_linter" &&
    sub(" .*", "", lint$line) %in% paste0(methods[, 1L], ".", methods[, 2L])
}

n_found <- 0L
for (file in commandArgs(trailingOnly = TRUE)) {
  for (lint in Filter(Negate(defines_method), lintr::lint(file))) {
    n_found <- n_found + 1L
    cat(sprintf(
      "%s:%d:%d: [%s] %s\n", file, lint$line_number, lint$column_number,
      lint$linter, lint$message
    ))
  }
}
quit(status = as.integer(n_found > 0L))
