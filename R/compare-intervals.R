# Telling a difference between samples from noise. Pure.

interval_blocks <- 10L

# A table of `median`, `lower`, `upper` and `constant` for each group of values,
# numbered from 1. The bounds are NA if there are too few values for `level`.
median_bounds <- function(values, group, level) {
  bounds <- vapply(split(values, group), function(x) {
    x <- x[!is.na(x)]
    n <- min(length(x), interval_blocks)
    blocks <- split(x, ceiling(seq_along(x) * n / length(x)))
    medians <- sort(vapply(blocks, stats::median, 0))
    # The median lies below the k-th of n samples with binomial probability.
    k <- sum(stats::pbinom(seq_len(n) - 1L, n, 0.5) <= (1 - level) / 2)
    middle <- stats::median(x)
    c(middle,
      if (k > 0L) range(medians[c(k, n + 1L - k)], middle) else c(NA, NA),
      all(x == x[1L]))
  }, numeric(4L))
  new_table(median = bounds[1L, ], lower = bounds[2L, ], upper = bounds[3L, ],
            constant = bounds[4L, ] == 1)
}

# The `ratio` of two such tables, with `lower`, `upper` and a `verdict`.
ratio_bounds <- function(new, old) {
  quotient <- function(a, b) replace(a / b, is.nan(a / b), NA)
  verdict <- ifelse(new$lower > old$upper, "more",
                    ifelse(new$upper < old$lower, "less", "noise"))
  verdict[verdict %in% "noise" & new$constant & old$constant] <- "same"
  new_table(
    ratio = quotient(new$median, old$median),
    lower = quotient(new$lower, old$upper),
    upper = quotient(new$upper, old$lower),
    verdict = replace(as.character(verdict), is.na(verdict), "unknown")
  )
}

verdict_notes <- function(verdicts) {
  c(if ("noise" %in% verdicts) note("verdict_noise"),
    if ("unknown" %in% verdicts) note("verdict_unknown"))
}
