# Usage: Rscript report.R SCRATCH UNCOVERED_FILE FILTER
#
# SCRATCH holds a copy of the package and dump_on_kill.o.

arguments <- commandArgs(trailingOnly = TRUE)
package <- file.path(arguments[1L], "pbdPAPI")
least_share <- 0.9

invisible(loadNamespace("covr")) # sets its options
flags <- getOption("covr.flags")
flags[["LDFLAGS"]] <- paste(flags[["LDFLAGS"]], "-Wl,--wrap=kill",
                            file.path(arguments[1L], "dump_on_kill.o"))
options(covr.flags = flags, covr.fix_parallel_mcexit = FALSE)
coverage <- covr::package_coverage(package, type = "none", code = deparse(
  bquote({
    source(.(file.path(package, "tools", "lib", "coverage", "trace.R")))
    run_traced_tests(.(package), .(arguments[3L]))
  })
))

lines <- covr::tally_coverage(coverage)
print_shares <- function(group) {
  share <- tapply(lines$value > 0, group, mean)
  cat(sprintf("%-36s %5.1f%% of %d lines\n", names(share), 100 * share,
              table(group)), sep = "")
  invisible(share)
}
print_shares(lines$filename)
shares <- print_shares(
  ifelse(startsWith(lines$filename, "R/"), "all R", "all C")
)

missed <- lines[lines$value == 0, ]
writeLines(sprintf("%s:%d", missed$filename, missed$line), arguments[2L])
cat("Lines that never ran are listed in", arguments[2L], "\n")
if (length(shares) < 2L || any(shares < least_share)) quit(status = 1L)
