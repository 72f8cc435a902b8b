# The examples of fixtures/remedies.txt, by remedy: the size `n`, and the lines
# of its `setup` and of the `slow` and the `fast` code. bench/remedies.R uses it
# too.
remedy_examples <- function(file = test_path("fixtures", "remedies.txt")) {
  lines <- readLines(file)
  parts <- split(lines, cumsum(startsWith(lines, "## ")))[-1L]
  heads <- strsplit(vapply(parts, `[`, "", 1L), " ", fixed = TRUE)
  examples <- Map(function(part, head) {
    section <- replace(cumsum(part == "--"), c(1L, which(part == "--")), NA)
    code <- split(part, factor(section, 0:2))
    list(n = as.double(head[3L]), setup = code[[1L]], slow = code[[2L]],
         fast = code[[3L]])
  }, parts, heads)
  structure(examples, names = vapply(heads, `[`, "", 2L, USE.NAMES = FALSE))
}
