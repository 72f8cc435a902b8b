# Defines, with source lines, functions that touch 30,000 pages (line 2), 10,000
# (line 5) and none (line 8), and gives the path of their file.
define_profiled <- function(env = parent.frame()) {
  file <- file.path(tempdir(), "profiled.R")
  writeLines(c(
    "big <- function() {", "  touch_pages(30000L)", "}",
    "small <- function() {", "  touch_pages(10000L)", "}",
    "burn <- function() {", "  spin(0.25)", "}",
    "all_three <- function() {", "  big()", "  burn()", "  small()", "}"
  ), file)
  source(file, local = env, keep.source = TRUE)
  # The compiler's own page faults are no part of the known counts.
  for (name in c("big", "small", "burn", "all_three")) {
    env[[name]] <- compiler::cmpfun(env[[name]])
  }
  file
}

share_of <- function(profile, names, by = "function") {
  table <- summary(profile, by)
  table$total_share[match(names, table$name)]
}
