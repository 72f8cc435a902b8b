# What each remedy of papi.explain() gains on its example, and whether it is the
# first advice there and the code after it gets none.
# Usage: Rscript bench/remedies.R [PATTERN of remedies]

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
tests <- file.path(dirname(script), "..", "tests", "testthat")
source(file.path(tests, "helper-explain-remedies.R"))
examples <- remedy_examples(file.path(tests, "fixtures", "remedies.txt"))
examples <- examples[grepl(c(commandArgs(TRUE), "")[1L], names(examples))]

# In a fresh R. Time without a CPU is left out.
explained <- function(example, code) {
  files <- tempfile(fileext = c(".R", ".rds"))
  writeLines(c(
    "set.seed(1)", paste("n <-", example$n), example$setup,
    "explained <- pbdPAPI::papi.explain({", code, "})",
    sprintf("saveRDS(explained, %s)", deparse(files[2L]))
  ), files[1L])
  stopifnot(system2("Rscript", files[1L], stdout = FALSE, stderr = FALSE) == 0L)
  x <- readRDS(files[2L])
  causes <- summary(x, by = "cause")
  list(seconds = sum(causes$seconds[causes$cause != "starved"]),
       code = c(setdiff(x$findings$code, "starved"), "-")[1L])
}

remedies <- asNamespace("pbdPAPI")$remedies
cat(sprintf("%-20s %8s %8s %7s  %s\n", "remedy", "before", "after", "gain",
            "first finding before, and after"))
for (id in names(examples)) {
  slow <- explained(examples[[id]], examples[[id]]$slow)
  fast <- explained(examples[[id]], examples[[id]]$fast)
  cat(sprintf("%-20s %6.2f s %6.3f s %6.1fx  %s%s, %s\n", id, slow$seconds,
              fast$seconds, slow$seconds / fast$seconds, slow$code,
              if (slow$code == remedies[[id]]$code) "" else " (MISSED)",
              fast$code))
}
