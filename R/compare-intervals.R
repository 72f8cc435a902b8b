# Telling a difference between samples from noise. Pure.

interval_blocks <- 10L

# A table of `median`, `lower`, `upper` and `constant` for each group of values,
# numbered from 1. The bounds are NA if there are too few values for `level`.
# A group is `exact` if the machine does not disturb it, so that values which
# agree leave no doubt.
median_bounds <- function(values, group, level, exact = FALSE) {
  groups <- split(values, group)
  exact <- rep_len(exact, length(groups))
  bounds <- vapply(seq_along(groups), function(at) {
    x <- groups[[at]][!is.na(groups[[at]])]
    if (exact[at] && length(x) > 1L && all(x == x[1L])) {
      return(c(x[1L], x[1L], x[1L], TRUE))
    }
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

repeats_exactly <- function(events) event_units(events) == "bytes"

# The `ratio` of two such tables, with `lower`, `upper` and a `verdict`.
ratio_bounds <- function(new, old) {
  quotient <- function(a, b) replace(a / b, !is.finite(a / b), NA)
  verdict <- ifelse(new$lower > old$upper, "more",
                    ifelse(new$upper < old$lower, "less", "noise"))
  same <- (new$constant & old$constant) | (new$median == 0 & old$median == 0)
  verdict[which(verdict == "noise" & same)] <- "same"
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
