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
    middle <- stats::median(x)
    c(middle, order_bounds(block_medians(x), middle, level), all(x == x[1L]))
  }, numeric(4L))
  new_table(median = bounds[1L, ], lower = bounds[2L, ], upper = bounds[3L, ],
            constant = bounds[4L, ] == 1)
}

block_medians <- function(x) {
  n <- min(length(x), interval_blocks)
  vapply(split(x, ceiling(seq_along(x) * n / length(x))), stats::median, 0)
}

# The median lies below the k-th of n samples with binomial probability.
order_bounds <- function(x, middle, level) {
  n <- length(x)
  k <- sum(stats::pbinom(seq_len(n) - 1L, n, 0.5) <= (1 - level) / 2)
  if (k > 0L) range(sort(x)[c(k, n + 1L - k)], middle) else c(NA, NA)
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

# A drift of the machine hits samples that were taken in turns alike, so the
# ratios of their blocks can tell what ratio_bounds() calls noise. They would
# also tell the small effect of an expression's place in the turn, and therefore
# stand only for a difference of over a tenth. `new` and `old` list the samples.
with_paired_bounds <- function(ratios, new, old, level) {
  for (at in which(ratios$verdict == "noise" & lengths(new) == lengths(old))) {
    blocks <- block_medians(new[[at]]) / block_medians(old[[at]])
    bounds <- if (all(is.finite(blocks))) {
      order_bounds(blocks, ratios$ratio[at], level)
    }
    if (isTRUE(bounds[1L] > 1.1) || isTRUE(bounds[2L] < 1 / 1.1)) {
      ratios[at, c("lower", "upper")] <- bounds
      ratios$verdict[at] <- if (bounds[1L] > 1) "more" else "less"
    }
  }
  ratios
}

verdict_notes <- function(verdicts) {
  c(if ("noise" %in% verdicts) note("verdict_noise"),
    if ("unknown" %in% verdicts) note("verdict_unknown"))
}
