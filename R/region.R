# Regions: marking them, and their report.

#' Count the phases of a program
#'
#' `papi.region()` counts `expr` under a name. `papi.region.begin()` and
#' `papi.region.end()` do the same for the statements between them.
#' [papi.regions()] gives the counts of all regions so far.
#'
#' Regions nest and recurse, up to 1,000 names and 100,000 calls deep. Memory
#' grows with the number of distinct regions, not of calls, unless `steps` is
#' on. No burn-in is subtracted, so each call adds a few microseconds to its own
#' counts and its parent's.
#'
#' * `papi.region()` ends however `expr` is left, and also ends any region that
#'   was begun inside it.
#' * An end that does not match the innermost open region is a
#'   `papi_error_state`, and changes nothing.
#' * A forked child starts with no regions, and does not disturb those of its
#'   parent. Return `papi.regions()` from the child to keep them.
#' * The workers of a socket cluster are not counted. If R waited in a region
#'   while they were connected, the note `workers_left_out` says so.
#' * If another measurement holds the counters, the code still runs, and its
#'   counts are `NA` with the reason.
#'
#' @section Options:
#' * `pbdPAPI.events`: the [events][papi.events] to count. Without it they come
#'   from the environment variable `PAPI_EVENTS`, or else are CPU time, page
#'   faults and, where they can be counted, instructions and cycles. Events that
#'   cannot be counted are skipped with a warning.
#' * `pbdPAPI.threads`: `"all"` (the default) counts all threads and child
#'   processes, and `"main"` only the calling thread.
#' * `pbdPAPI.steps`: the default of `steps`.
#'
#' The first two are read at the first region, and again after
#' `papi.regions(reset = TRUE)` outside all regions.
#'
#' @param name String of at most 1,000 bytes.
#' @param expr The code to evaluate, once, in the caller's frame.
#' @param steps `TRUE` to keep this call's counts apart too, as one time step.
#'   `NULL` follows `options(pbdPAPI.steps)`, which is off by default.
#' @return `papi.region()` gives the value of `expr`; the others give `NULL`,
#'   invisibly.
#' @examples
#' papi.region.begin("setup")
#' x <- runif(1e6)
#' papi.region.end("setup")
#'
#' for (i in 1:3) {
#'   papi.region("step", {
#'     y <- papi.region("sort", sort(x))
#'     x <- rev(y)
#'   })
#' }
#' papi.regions(reset = TRUE)
#' @export
papi.region <- function(name, expr, steps = NULL) {
  if (missing(expr)) {
    stop_papi("argument", "`expr` is missing. Give the code to count, or mark ",
              "a phase with papi.region.begin() and papi.region.end().")
  }
  token <- .Call(C_region_token)
  # Twice, as undo_on_exit() does at a cost that a region would feel.
  on.exit(if (.Call(C_region_leave, token)) look_for_workers())
  on.exit(.Call(C_region_leave, token), add = TRUE)
  trouble <- .Call(C_region_enter, name, steps, token)
  if (!is.null(trouble)) enter_otherwise(trouble, name, steps, token)
  expr
}

#' @rdname papi.region
#' @export
papi.region.begin <- function(name, steps = NULL) {
  trouble <- .Call(C_region_enter, name, steps, 0)
  if (!is.null(trouble)) enter_otherwise(trouble, name, steps, 0)
}

#' @rdname papi.region
#' @export
papi.region.end <- function(name) {
  outcome <- .Call(C_region_end, name)
  if (is.character(outcome)) stop_region(outcome, name)
  if (outcome) look_for_workers()
}

# A cluster may be gone by the time of the report.
look_for_workers <- function() {
  invisible(.Call(C_regions_had_workers, has_workers()))
}

enter_otherwise <- function(trouble, name, steps, token) {
  if (trouble == "unprepared") {
    .Call(C_regions_use, region_counters())
  } else if (trouble == "changed") {
    .Call(C_regions_accept_option)
    warn_papi("The regions keep the events that they began with. Call ",
              "papi.regions(reset = TRUE) outside all regions to count those ",
              "of options(pbdPAPI.events).")
  } else {
    stop_region(trouble, name, steps)
  }
  trouble <- .Call(C_region_enter, name, steps, token)
  if (!is.null(trouble)) stop_region(trouble, name, steps)
}

stop_region <- function(trouble, name, steps = NULL) {
  switch(trouble,
    name = stop_argument("name", "one string of 1 to 1,000 bytes", name),
    steps = stop_argument(
      if (is.null(steps)) "options(pbdPAPI.steps)" else "steps",
      "TRUE, FALSE or NULL", steps %||% getOption("pbdPAPI.steps")
    ),
    memory = stop_papi("unavailable", "There is no memory left for regions. ",
                       "Free theirs with papi.regions(reset = TRUE)."),
    depth = stop_papi(
      "state", "Cannot begin the region ", quoted(shorten(name)), ": regions ",
      "nest at most 1,000 names and 100,000 calls deep. Is a ",
      "papi.region.end() missing?"
    ),
    stop_papi("state", "Cannot end the region ", quoted(shorten(name)), ": ",
              mismatch_text(trouble, name), " No counts were lost.")
  )
}

mismatch_text <- function(trouble, name) {
  open <- .Call(C_regions_open)
  innermost <- quoted(shorten(open[length(open)]))
  if (trouble == "scoped") {
    "it was entered by papi.region(), and ends with its expression."
  } else if (length(open) == 0L) {
    "no region is open in this process. Call papi.region.begin() first."
  } else if (name %in% open) {
    paste0(innermost, " is still open inside it. End that first.")
  } else {
    paste0("it is not open. The innermost open region is ", innermost, ".")
  }
}

# The events that the user has chosen for regions, as typed.
chosen_region_events <- function() {
  option <- getOption("pbdPAPI.events")
  if (!is.null(option) && (!is.character(option) || anyNA(option))) {
    stop_argument("options(pbdPAPI.events)", "NULL or event names", option)
  }
  items <- split_event_list(option %||% "")
  if (length(items)) items else split_event_list(Sys.getenv("PAPI_EVENTS"))
}

region_counters <- function() {
  items <- chosen_region_events()
  threads <- getOption("pbdPAPI.threads")
  scope <- new_scope(check_choice(threads %||% "all",
                                  "options(pbdPAPI.threads)", c("all", "main")))
  open_plan(if (length(items)) lenient_plan(items, scope) else
    basic_plan(scope))
}

# Printing and plotting regions.

region_labels <- function(x) {
  paste0(strrep("  ", pmin(x$depth - 1L, 10L)),
         shorten(encodeString(x$region), 26L))
}

region_lines <- function(x, most = 50L) {
  blocks <- lapply(unique(x$event), function(event) {
    all <- table_rows(x, x$event == event)
    rows <- table_rows(all, seq_len(min(nrow(all), most)))
    whole <- sum(all$self)
    # The shares of a subset would pass for those of the program.
    share <- if (isTRUE(whole > 0) &&
                   nrow(all) == (attr(x, "n_regions") %||% nrow(all))) {
      c("self %", sprintf("%.1f", 100 * rows$self / whole))
    }
    c("", event_heading(all), table_lines(list(
      c("region", region_labels(rows)), c("calls", format_number(rows$calls)),
      c("total", format_number(rows$total)),
      c("self", format_number(rows$self)), share %||% ""
    ), right = 2:5), more_line(nrow(all) - most, "regions"))
  })
  unlist(blocks)[-1L]
}

#' @export
result_notes.papi_regions <- function(x) {
  c(kept_notes(x), if (is_region_tree(x)) {
    gap_notes(list(event = x$event, count = x$total, reason = x$reason))
  })
}

#' @rdname papi.regions
#' @export
print.papi_regions <- function(x, ...) {
  local_lenience()
  if (!is_region_tree(x)) {
    print(plain_table(x), ...)
    return(invisible(x))
  }
  writeLines(c(
    if (nrow(x)) region_lines(x) else "No region has been counted.",
    note_lines(result_notes(x))
  ))
  invisible(x)
}

#' @rdname papi.regions
#' @export
plot.papi_regions <- function(x, event = NULL, ...) {
  local_lenience()
  if (!is_region_tree(x)) stop_argument("x", "all columns of papi.regions()", x)
  rows <- table_rows(x, x$event == plotted_event(event, x$event))
  heading <- event_heading(rows)
  largest <- utils::head(order(-rows$total), 30L)
  rows <- table_rows(rows, sort(largest))
  parts <- rbind(rev(rows$self), rev(rows$total - rows$self))
  settings <- utils::modifyList(list(
    height = replace(parts, is.na(parts), 0), col = c("steelblue", "grey80"),
    main = heading, legend.text = c("self", "inner regions"),
    args.legend = list(x = "bottomright", bty = "n", border = NA, horiz = TRUE,
                       inset = c(0, -0.08), xpd = TRUE)
  ), list(...))
  do.call(bar_chart, c(list(rows$total, rows$path, format_number(rows$total)),
                       settings))
  invisible(x)
}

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
  local_lenience()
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
  notes <- region_notes(books)
  table <- limit_noted(with_count_columns(table), notes)
  new_result(table, "papi_regions", notes,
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
    if (length(books$nodes$name)) {
      c(books$plan$run$notes, forks_note(books$plan))
    },
    if (NROW(ignored)) uncounted_notes(ignored$event, ignored$reason),
    if (length(books$open)) note("regions_open", regions = unique(books$open)),
    if (length(unended)) note("regions_unended", regions = unended),
    if (books$had_workers || (books$waited && has_workers())) {
      note("workers_left_out")
    },
    others_note(books$others_share, if (!isTRUE(books$plan$all_threads)) {
      "options(pbdPAPI.threads = \"all\")"
    })
  )
}

#' @rdname papi.regions
#' @export
as.data.frame.papi_regions <- function(x, row.names = NULL, optional = FALSE,
                                       ..., steps = FALSE) {
  local_lenience()
  table <- plain_table(x)
  if (check_flag(steps, "steps")) {
    return(with_count_columns(step_table(table, attr(x, "steps"))))
  }
  table$count <- table[["total"]]
  table[order(names(table) == "share")]
}
