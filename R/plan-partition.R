# papi.partition(): groups of events that fit the counters together.

max_partition_events <- 500L

# The rows of a resolved table, as a list of tables that each count together.
partition_resolved <- function(resolved, scope) {
  if (nrow(resolved) > max_partition_events) {
    stop_papi(
      "argument", "At most ", max_partition_events, " events can be grouped ",
      "at once, not ", nrow(resolved), ". Split the list."
    )
  }
  split <- partition_items(nrow(resolved), function(rows) {
    fits(new_table(event = resolved$event[rows],
                   source = resolved$source[rows]), scope)
  })
  # Such an event was countable until another measurement took the counters.
  if (length(split$unfit)) {
    stop_conflict(list(status = "conflict", event = NA),
                  resolved$event[split$unfit[1L]])
  }
  lapply(split$groups, table_rows, table = resolved)
}

# Open, stopped sets that between them count all of a resolved table. The
# caller closes them.
open_groups <- function(resolved, scope) {
  lapply(partition_resolved(resolved, scope), function(group) {
    open_plan(new_plan(group, scope))
  })
}

# The same for canonical `events`: a set for each run, or one that multiplexes.
open_fitting <- function(events, scope, fit) {
  if (fit == "multiplex") {
    list(open_plan(event_plan(events, replace(scope, "multiplex", TRUE))))
  } else {
    open_groups(require_resolved(resolve_events(events, scope)), scope)
  }
}

check_fit <- function(fit) {
  check_choice(fit, "fit", c("once", "rerun", "multiplex"))
}

#' Split events into groups that can be counted together
#'
#' A CPU has few counters, and some events need particular ones. This finds as
#' few groups as it can by trying events on this machine: first in pairs, then
#' as whole groups, placing the most constrained events first. Beyond 24
#' events it tries only a sample of the pairs, to stay quick. Every group that
#' it returns was opened, started and scheduled.
#'
#' @param events Character vector of at most 500 countable [event
#'   names][papi.events].
#' @inheritParams system.epc
#' @return A list of character vectors of canonical names. Events that cannot
#'   be counted at all are in no group: a warning names them, and
#'   [papi.ignored()] gives the reasons.
#' @seealso `system.event(fit = "rerun")` runs code once for each group.
#' @examples
#' papi.partition(c("page-faults", "task-clock", "context-switches"))
#' @export
papi.partition <- function(events, threads = c("all", "main")) {
  local_lenience()
  scope <- new_scope(threads)
  if (missing(events)) check_some_events()
  resolved <- resolve_events(unique(check_events(events, repeats = TRUE)),
                             scope)
  require_resolved(table_rows(resolved, resolved$status != "unavailable"))
  counted <- !is.na(resolved$source)
  groups <- partition_resolved(table_rows(resolved, counted), scope)
  groups <- lapply(groups, `[[`, "event")
  if (!all(counted)) {
    attr(groups, "ignored") <- report_ignored(table_rows(resolved, !counted))
  }
  groups
}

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
  local_lenience()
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
