# papi.load() of 10,000 rank files, beside reading and parsing them with
# jsonlite, and beside that of 1,000.
# Usage: Rscript bench/merge.R

library(pbdPAPI)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))

program <- tempfile(fileext = ".R")
writeLines("pbdPAPI::papi.region('work', invisible(runif(1e5)))", program)
saved <- papi.save(papi.script(program), tempfile(fileext = ".json"))

# The name of a file says which rank it is of.
job <- function(n, file = saved) {
  folder <- tempfile()
  dir.create(folder)
  names <- sprintf("rank-%06d.%s", seq_len(n) - 1L, tools::file_ext(file))
  stopifnot(file.copy(file, file.path(folder, names)))
  folder
}

# Seconds, and the most that R's heap held above what it held before, in MB.
cost <- function(folder) {
  before <- sum(gc(reset = TRUE)[, 2L])
  seconds <- seconds_of(ranks <- papi.load(folder))
  c(seconds = seconds, heap = sum(gc()[, 6L]) - before,
    table = as.numeric(utils::object.size(ranks)) / 2^20)
}

small <- job(1000L)
large <- job(10000L)
invisible(papi.load(job(10L)))
beside_parser <- function(label, folder, parse = jsonlite::read_json) {
  files <- list.files(folder, full.names = TRUE)
  compare( # nolint: object_usage_linter.
    label, function() seconds_of(papi.load(folder)),
    function() seconds_of(for (file in files) parse(file)),
    3, rounds = 3L
  )
}
beside_parser("papi.load() of 10,000 rank files", large)
beside_parser("  that PAPI wrote", job(10000L, file.path(
  dirname(script), "..", "tests", "testthat", "fixtures", "papi-7-regions.json"
)))
for (step in 1:3) papi.region("step", runif(1e4), steps = TRUE)
saved_regions <- function(ending) {
  papi.save(papi.regions(), tempfile(fileext = ending))
}
beside_parser("  of regions with steps", job(10000L, saved_regions(".json")))
beside_parser("  as CSV, beside read.csv()", job(10000L, saved_regions(".csv")),
                utils::read.csv)
costs <- sapply(c(small, small, large, small), cost)
few <- apply(costs[, -3L], 1L, stats::median)
ratio <- costs[, 3L] / few
cat(sprintf("%-32s %10.1f %10.1f %6.2fx  %s 12x\n",
            paste("10,000 / 1,000 files:", c("seconds", "peak MB", "table MB")),
            costs[, 3L], few, ratio, ifelse(ratio <= 12, "within", "OVER")),
    sep = "")
