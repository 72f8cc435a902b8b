# A roofline as text and as a table.

roofline_columns <- c(
  "expression", "flops", "bytes", "intensity", "real_time", "flops_per_second",
  "roof", "bound", "threads", "peak", "bandwidth", "instructions", "event",
  "source", "method", "reason"
)

# Selecting columns keeps the class.
is_whole_roofline <- function(x) {
  nrow(x) > 0L && all(roofline_columns %in% names(x)) && !anyNA(x$expression)
}

#' @rdname papi.roofline
#' @param x A `papi_roofline`.
#' @param row.names,optional Ignored.
#' @export
as.data.frame.papi_roofline <- function(x, row.names = NULL, optional = FALSE,
                                        ...) {
  table <- plain_table(x)
  if (!all(roofline_columns %in% names(x))) {
    return(table)
  }
  table$count <- table$flops
  table <- with_count_columns(table)
  # papi.compare() takes any column before `event` for a key.
  table[union(c("expression", names(formals(new_counts))), names(table))]
}

#' @export
result_notes.papi_roofline <- function(x) {
  if (!is_whole_roofline(x)) {
    return(kept_notes(x))
  }
  note_on <- function(code, rows, ...) {
    rows <- which(rows)
    if (length(rows)) note(code, expressions = x$expression[rows], ...)
  }
  short <- x$real_time < 5e-5 & x$flops > 0
  reached <- x$flops_per_second / x$roof
  above <- reached > 1
  c(note_on("no_flops", x$flops == 0), note_on("too_short", short),
    note_on("above_roof", above & x$bound == "memory", bound = "memory"),
    note_on("above_roof", above & x$bound != "memory", bound = "arithmetic"),
    note_on("far_below_roof", reached < 0.25 & !short),
    kept_notes(x))
}

three_digits <- function(x) format_number(signif(x, 3L), 3L)

# A row for each number of threads, or more if results were bound together.
roofline_ceilings <- function(x) {
  table <- plain_table(x)[c("threads", "peak", "bandwidth", "instructions")]
  table <- table_rows(table, !duplicated(group_rows(table)))
  table <- table_rows(table, order(table$threads))
  table$label <- paste(table$threads,
                       ifelse(table$threads == 1L, "thread", "threads"))
  table
}

roofline_sources <- function(x) {
  sources <- unique(marked_sources(x)[!is.na(x$flops)])
  c(if (length(sources)) paste("FLOPs:", enumerate(sources)),
    if (!all(is.na(x$bytes))) "bytes: simulated",
    "time: native, from cold caches")
}

#' @export
print.papi_roofline <- function(x, ...) {
  if (!is_whole_roofline(x)) {
    print(plain_table(x))
    return(invisible(x))
  }
  tops <- roofline_ceilings(x)
  reached <- ifelse(x$roof > 0, x$flops_per_second / x$roof, NA)
  columns <- Filter(length, list(
    "FLOP/byte" = three_digits(x$intensity),
    "GFLOP/s" = three_digits(x$flops_per_second / 1e9),
    roof = three_digits(x$roof / 1e9),
    reached = format_percent(reached, 2L), bound = paste(x$bound),
    threads = if (nrow(tops) > 1L) paste(x$threads),
    time = format_seconds(x$real_time), bytes = format_bytes(x$bytes)
  ))
  writeLines(c(
    block_lines(key_columns(unclass(x)["expression"], 16L),
                Map(c, names(columns), columns), "bound"),
    "",
    wrap_lines(paste0(
      "Ceilings for ", tops$label, ": ", three_digits(tops$peak / 1e9),
      " GFLOP/s (", tops$instructions, ") and ",
      three_digits(tops$bandwidth / 1e9), " GB/s, which meet at ",
      three_digits(tops$peak / tops$bandwidth), " FLOP/byte."
    )),
    wrap_lines(paste0("Source of ",
                      paste(roofline_sources(x), collapse = "; "), ".")),
    note_lines(result_notes(x))
  ))
  invisible(x)
}
