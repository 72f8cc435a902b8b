# Splitting items into few groups that pass a test. Pure: `fits` takes the
# positions of a group and says whether they can be together.

# Gives `groups`, a list of positions, and `unfit`, those that fail even alone.
partition_items <- function(n, fits, budget = 300L) {
  alone <- vapply(seq_len(n), fits, NA)
  items <- which(alone)
  if (length(items) < 2L || fits(items)) {
    return(list(groups = list(items)[length(items) > 0L],
                unfit = which(!alone)))
  }
  clash <- pair_clashes(n, items, fits)
  # Pairs are cheap to rule a group out with, but cannot prove one.
  joins <- function(group, item) {
    !any(clash[group, item]) &&
      (length(group) == 1L || fits(sort(c(group, item))))
  }
  items <- items[order(-rowSums(clash)[items])]
  groups <- fewer_groups(items, first_fit(items, joins), joins, budget)
  groups <- lapply(groups, sort)
  list(groups = groups[order(vapply(groups, min, 0L))], unfit = which(!alone))
}

# A group that fits proves all of its pairs, so blocks are tried before them.
pair_clashes <- function(n, items, fits) {
  clash <- matrix(FALSE, n, n)
  blocks <- split(items, (seq_along(items) - 1L) %/% 3L)
  try_between <- function(left, right) {
    if (fits(c(left, right))) {
      return()
    }
    if (length(left) > 1L) {
      for (one in left) try_between(one, right)
    } else if (length(right) > 1L) {
      for (one in right) try_between(left, one)
    } else {
      clash[left, right] <<- clash[right, left] <<- TRUE
    }
  }
  for (at in seq_along(blocks)) {
    block <- blocks[[at]]
    for (later in blocks[-seq_len(at)]) try_between(block, later)
    for (one in block[-1L]) try_between(block[block < one], one)
  }
  clash
}

first_fit <- function(items, joins) {
  groups <- list()
  for (item in items) {
    at <- Position(function(group) joins(group, item), groups,
                   nomatch = length(groups) + 1L)
    groups[[at]] <- c(groups[at][[1L]], item)
  }
  groups
}

# Backtracks in search of fewer groups than `best`, for up to `budget` tests.
# Longer lists would use that up before their first leaf.
fewer_groups <- function(items, best, joins, budget) {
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
  if (length(items) <= 30L) place(list(), items)
  best
}
