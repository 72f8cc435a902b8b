# Splitting items into few groups that pass a test. Pure: `fits` takes the
# positions of a group and says whether they can be together. A test may cost
# half a millisecond, so the number of tests grows about linearly.

# Up to this many items, all pairs are tried and the search backtracks.
few_items <- 24L

# Gives `groups`, a list of positions, and `unfit`, those that fail even alone.
partition_items <- function(n, fits) {
  alone <- vapply(seq_len(n), fits, NA)
  items <- which(alone)
  if (length(items) < 2L || fits(items)) {
    return(list(groups = list(items)[length(items) > 0L],
                unfit = which(!alone)))
  }
  clash <- pair_clashes(n, items, fits)
  # A pair can rule a group out, but cannot prove it.
  joins <- function(group, item) {
    !any(clash[group, item]) && fits(sort(c(group, item)))
  }
  items <- items[order(-rowSums(clash)[items])]
  groups <- if (length(items) <= few_items) {
    fewer_groups(items, first_fit(items, joins), joins)
  } else {
    dissolve_last(first_fit(items, joins, patience = 2L), joins)
  }
  groups <- lapply(groups, sort)
  list(groups = groups[order(vapply(groups, min, 0L))], unfit = which(!alone))
}

# In a long list, each item's neighbours are a sample of how constrained it is.
pair_clashes <- function(n, items, fits) {
  clash <- matrix(FALSE, n, n)
  reach <- if (length(items) <= few_items) few_items else 2L
  for (at in seq_along(items)) {
    for (other in utils::head(items[-seq_len(at)], reach)) {
      clash[items[at], other] <- !fits(c(items[at], other))
    }
  }
  clash | t(clash)
}

# A group that is as large as any counts as full after `patience` refusals.
first_fit <- function(items, joins, patience = Inf) {
  groups <- list()
  refusals <- integer(length(items))
  for (item in items) {
    sizes <- lengths(groups)
    open <- which(refusals[seq_along(groups)] < patience |
                    sizes < max(sizes, 0L))
    at <- Find(function(at) joins(groups[[at]], item), open,
               nomatch = length(groups) + 1L)
    refused <- open[open < at]
    refusals[refused] <- refusals[refused] + 1L
    groups[[at]] <- c(groups[at][[1L]], item)
  }
  groups
}

# Items that take no counter fit even in a full group.
dissolve_last <- function(groups, joins) {
  while (length(groups) > 1L) {
    rest <- groups[-length(groups)]
    for (item in groups[[length(groups)]]) {
      at <- Position(function(group) joins(group, item), rest)
      if (is.na(at)) {
        return(groups)
      }
      rest[[at]] <- c(rest[[at]], item)
    }
    groups <- rest
  }
  groups
}

# Backtracks in search of fewer groups than `best`, for up to `budget` tests.
fewer_groups <- function(items, best, joins, budget = 400L) {
  place <- function(groups, left) {
    if (length(left) == 0L) {
      best <<- groups
      return()
    }
    for (at in seq_along(groups)) {
      if (budget <= 0L || length(groups) >= length(best)) {
        return()
      }
      budget <<- budget - 1L
      if (joins(groups[[at]], left[1L])) {
        place(replace(groups, at, list(c(groups[[at]], left[1L]))), left[-1L])
      }
    }
    if (length(groups) + 1L < length(best)) {
      place(c(groups, left[1L]), left[-1L])
    }
  }
  place(list(), items)
  best
}
