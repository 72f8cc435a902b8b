#' The counts of regions
#'
#' Gives what the [regions][papi.region] of this process have counted. Regions
#' that are still open are counted up to now, with a note.
#'
#' @param reset Flag: start again from 0 afterwards? Open regions stay open.
#' @param x A result of `papi.regions()`.
#' @param event String: the event to plot; by default the first.
#' @param steps Flag: give a row for each call that was kept as a time step? The
#'   other calls of a region then share one row, whose `step` is `NA`.
#' @param row.names,optional Not used.
#' @param ... For `plot()`, passed to [graphics::barplot()]; else not used.
#' @return A data frame of class `papi_regions`, with a row for each region and
#'   event, in the order of the tree:
#'   * `region`, `parent` (`NA` at the top), `path` (the names from the top,
#'     joined by `/`) and `depth`. A name used under two parents has two rows; a
#'     region entered again inside itself has one, in which every entry is a
#'     call and the work is counted once.
#'   * `calls`, and the elapsed `seconds`.
#'   * `event`; its `total`; and `self`, the part outside inner regions.
#'   * `source`, `method`, `reason` and `share`, as [for other
#'     results][papi_output].
#'
#'   `as.data.frame()` adds `count`, which is the total.
#' @examples
#' for (i in 1:3) papi.region("fill", numeric(i * 1e6), steps = TRUE)
#' regions <- papi.regions(reset = TRUE)
#' regions
#' as.data.frame(regions, steps = TRUE)
#' plot(regions, "page-faults")
#' @order 1
#' @export
papi.regions <- function(reset = FALSE) {
  books <- .Call(C_regions_report, check_flag(reset, "reset")) %||% no_books()
  nodes <- books$nodes
  nodes$path <- region_paths(nodes)
  events <- table_rows(books$plan$run$counts, seq_along(books$plan$event))
  shown <- tree_order(nodes$parent)
  shown <- shown[nodes$calls[shown] > 0]
  table <- region_rows(nodes, shown, nodes$total[, shown, drop = FALSE], events)
  self <- as.vector(nodes$self[seq_len(nrow(events)), shown])
  table$self <- replace(self, is.na(self) | is.na(table$total), NA)
  table$calls <- rep(nodes$calls[shown], each = nrow(events))
  steps <- region_rows(nodes, books$steps$node, books$steps$total, events)
  steps$step <- rep(books$steps$step, each = nrow(events))
  table <- table[c("region", "parent", "path", "depth", "calls", "seconds",
                   "event", "total", "self", "source", "method", "reason")]
  new_result(with_count_columns(table), "papi_regions", region_notes(books),
             steps = if (nrow(steps)) steps, n_regions = length(shown))
}

no_books <- function() {
  none <- matrix(0, 1L, 0L)
  list(
    plan = list(run = list(counts = new_counts(character(), NA, NA))),
    nodes = list(name = character(), parent = double(), depth = double(),
                 calls = double(), total = none, self = none),
    steps = list(node = double(), step = double(), total = none),
    others_share = 0, had_workers = FALSE, waited = FALSE
  )
}

# A "/" within a name is escaped, so that no two regions share a path.
region_paths <- function(nodes) {
  paths <- gsub("([/\\\\])", "\\\\\\1", shorten(nodes$name, Inf))
  for (level in split(seq_along(paths), as.integer(nodes$depth))[-1L]) {
    paths[level] <- paste0(paths[nodes$parent[level]], "/", paths[level])
  }
  paths
}

# Each node followed by its descendants. Parents come before their children.
tree_order <- function(parent) {
  n <- length(parent)
  parent[is.na(parent)] <- n + 1L
  size <- rep(1, n + 1L)
  for (at in rev(seq_len(n))) size[parent[at]] <- size[parent[at]] + size[at]
  place <- double(n)
  free <- rep(1, n + 1L)
  for (at in seq_len(n)) {
    place[at] <- free[parent[at]]
    free[at] <- place[at] + 1
    free[parent[at]] <- place[at] + size[at]
  }
  order(place)
}

# A row for each event and each of the nodes `at`. `sums` has a column for each
# of those: the counts, how often each was scaled, and the seconds.
region_rows <- function(nodes, at, sums, events) {
  n <- nrow(events)
  at <- rep(at, each = n)
  counts <- part_counts(events, as.vector(sums[seq_len(n), ]),
                        as.vector(sums[n + seq_len(n), ]) > 0)
  seconds <- rep(sums[2L * n + 1L, ], each = n)
  new_table(
    region = nodes$name[at], parent = nodes$name[nodes$parent[at]],
    path = nodes$path[at], depth = as.integer(nodes$depth[at]),
    seconds = replace(seconds, is.na(seconds), NA), event = counts$event,
    total = counts$count, source = counts$source, method = counts$method,
    reason = counts$reason
  )
}

region_notes <- function(books) {
  unended <- unique(books$nodes$name[books$nodes$unended > 0])
  ignored <- books$plan$ignored
  c(
    if (length(books$nodes$name)) books$plan$run$notes,
    if (NROW(ignored)) uncounted_notes(ignored$event, ignored$reason),
    if (length(books$open)) note("regions_open", regions = unique(books$open)),
    if (length(unended)) note("regions_unended", regions = unended),
    if (books$had_workers || (books$waited && has_workers())) {
      note("workers_left_out")
    },
    others_note(books$others_share, "options(pbdPAPI.threads = \"all\")")
  )
}

#' @rdname papi.regions
#' @export
as.data.frame.papi_regions <- function(x, row.names = NULL, optional = FALSE,
                                       ..., steps = FALSE) {
  table <- plain_table(x)
  if (check_flag(steps, "steps")) {
    return(with_count_columns(step_table(table, attr(x, "steps"))))
  }
  table$count <- table[["total"]]
  table[order(names(table) == "share")]
}

# The kept steps of the rows of `table`, and whatever they leave of its totals.
step_table <- function(table, steps) {
  columns <- c("region", "parent", "path", "step", "event", "count", "source",
               "method", "reason")
  table$step <- rep(NA_real_, nrow(table))
  table$count <- table$total
  if (is.null(steps)) {
    return(table[columns])
  }
  row <- match(paste(steps$event, steps$path), paste(table$event, table$path))
  steps <- table_rows(steps, !is.na(row))
  steps$count <- steps$total
  row <- row[!is.na(row)]
  stepped <- sort(unique(row))
  table$count[stepped] <- table$count[stepped] - rowsum(steps$count, row)[, 1L]
  rest <- setdiff(seq_len(nrow(table)),
                  stepped[table$count[stepped] %in% c(0, NA)])
  both <- bind_tables(list(steps[columns], table_rows(table[columns], rest)))
  table_rows(both, order(c(row, rest)))
}
