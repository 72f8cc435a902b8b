# Usage: Rscript coverage.R PACKAGE UNCOVERED_FILE FILTER

arguments <- commandArgs(trailingOnly = TRUE)
run_tests <- bquote({
  Sys.setenv(PBDPAPI_COVERED_LIBRARY = dirname(find.package("pbdPAPI")))
  system2(.(file.path(arguments[1L], "tools", "coverage")),
          shQuote(.(arguments[3L])))
})
coverage <- covr::package_coverage(
  arguments[1L], type = "none", code = deparse(run_tests)
)

lines <- covr::tally_coverage(coverage)
print_shares <- function(group) {
  share <- tapply(lines$value > 0, group, mean)
  cat(sprintf("%-36s %5.1f%% of %d lines\n", names(share), 100 * share,
              table(group)), sep = "")
}
print_shares(lines$filename)
print_shares(ifelse(startsWith(lines$filename, "R/"), "all R", "all C"))

missed <- lines[lines$value == 0, ]
writeLines(sprintf("%s:%d", missed$filename, missed$line), arguments[2L])
cat("Lines that never ran are listed in", arguments[2L], "\n")
