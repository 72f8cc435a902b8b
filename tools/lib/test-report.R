# Usage: Rscript test-report.R RESULTS SKIP_RULES DEPENDENCIES
#
# Reports what the workers saved, and ends with the closing line.

arguments <- commandArgs(trailingOnly = TRUE)
rules <- new.env()
rules$dependencies <- readLines(arguments[3L])
sys.source(arguments[2L], rules)

read_outcomes <- function(claim) {
  saved <- file.path(claim, "outcomes.rds")
  outcomes <- if (file.exists(saved)) readRDS(saved)
  if (is.null(outcomes)) {
    outcomes <- data.frame(
      test = "(the whole file)", outcome = "failed",
      detail = "R crashed or timed out, or the file has no test."
    )
  }
  cbind(file = basename(claim), outcomes)
}

print_tests <- function(heading, rows) {
  cat(sprintf("\n%s %s: %s\n  %s\n", heading, rows$file, rows$test,
              gsub("\n", "\n  ", rows$detail, fixed = TRUE)), sep = "")
}

claims <- list.dirs(arguments[1L], recursive = FALSE)
if (length(claims) == 0L) stop("No test file was run.", call. = FALSE)
outcomes <- do.call(rbind, lapply(claims, read_outcomes))

for (reason in unique(outcomes$detail[outcomes$outcome == "skipped"])) {
  rows <- outcomes$outcome == "skipped" & outcomes$detail == reason
  objection <- rules$objection_to_skip(reason)
  if (is.null(objection)) {
    cat(sprintf("Skipped %d: %s\n", sum(rows), reason))
  } else {
    outcomes$outcome[rows] <- "failed"
    outcomes$detail[rows] <- sprintf("Skipped (%s), but %s.", reason, objection)
  }
}

failed <- outcomes[outcomes$outcome == "failed", ]
print_tests("FAILED", failed)
cat(sprintf(
  "%d passed, %d failed, %d skipped\n", sum(outcomes$outcome == "passed"),
  nrow(failed), sum(outcomes$outcome == "skipped")
))
quit(status = as.integer(nrow(failed) > 0L))
