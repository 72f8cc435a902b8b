# Printing and plotting a papi_output.

field_units <- c(
  real_time = "s", proc_time = "s", gc_time = "s", starved_time = "s",
  peak_memory = "bytes", ref = "cycles", core = "cycles",
  mflops = "million/s", mflips = "million/s"
)

# A table of `label`, `value`, `unit`, `event` and `origin` for printing.
output_rows <- function(x, digits) {
  counts <- attr(x, "counts")
  events <- attr(x, "events")[seq_along(x)]
  value <- vapply(unclass(x), function(value) {
    text <- if (is.numeric(value)) format_number(value, digits) else value
    paste(text, collapse = " ")
  }, "")
  unit <- ifelse(names(x) %in% names(field_units), field_units[names(x)],
                 event_units(events))
  at <- match(events, counts$event)
  origin <- ifelse(is.na(at), "", provenance(counts)[at])
  formulas <- attr(x, "formulas")
  for (row in which(is.na(at[seq_along(formulas)]) & !is.na(formulas))) {
    used <- counts$event %in% all.vars(str2lang(formulas[row]))
    origin[row] <- joint_provenance(table_rows(counts, used))
  }
  new_table(
    label = names(x), value = value, unit = ifelse(value == "NA", "", unit),
    event = ifelse(is.na(events) | events == names(x), "", events),
    origin = ifelse(value == "NA" | !nzchar(origin), "",
                    paste0("[", origin, "]"))
  )
}

#' @export
result_notes.papi_output <- function(x) {
  timeless <- "real_time" %in% names(x) && is.na(x[["real_time"]])
  c(kept_notes(x), gap_notes(attr(x, "counts")), if (timeless) note("timeless"))
}

#' @rdname papi_output
#' @export
print.papi_output <- function(x, digits = 5, ...) {
  check_whole(digits, "digits", 1, 22)
  rows <- output_rows(x, digits)
  lines <- table_lines(rows, right = 2L)
  excess <- max(nchar(lines), 0L) - 80L
  if (excess > 0L) {
    rows$label <- shorten(rows$label, max(24L, max(nchar(rows$label)) - excess))
    lines <- table_lines(rows, right = 2L)
  }
  writeLines(c(lines, note_lines(result_notes(x))))
  invisible(x)
}

# A value without a formula may rest on any of the counts.
rests_on_inexact <- function(formula, counts) {
  used <- if (is.na(formula)) counts$event else all.vars(str2lang(formula))
  any(counts$method[counts$event %in% used] %in% c("estimated", "scaled"))
}

# The first two values that are neither counts nor times.
ratios_title <- function(x, rows) {
  derived <- is.na(attr(x, "events")) & rows$value != "NA" &
    !field_units[rows$label] %in% c("s", "bytes")
  rough <- vapply(attr(x, "formulas")[seq_along(x)] %||% rep(NA, length(x)),
                  rests_on_inexact, NA, attr(x, "counts")) &
    vapply(x, is.numeric, NA)
  texts <- paste0(rows$label, ": ", ifelse(rough, "about ", ""), rows$value)
  toString(utils::head(texts[derived], 2L))
}

#' @rdname papi_output
#' @export
plot.papi_output <- function(x, ...) {
  rows <- output_rows(x, 3L)
  counts <- attr(x, "counts")
  counted <- attr(x, "events")[!is.na(attr(x, "events"))]
  if (inherits(x, "papi_cache") || length(counted) == 0L) {
    numeric <- vapply(x, is.numeric, NA)
    bar_chart(unlist(.subset(x, numeric)), names(x)[numeric],
              paste(rows$value, rows$unit, rows$origin)[numeric], ...)
    return(invisible(x))
  }
  counts <- table_rows(counts, counts$event %in% counted)
  # Nanoseconds and counts do not share a scale: among counts, a time gets its
  # figure and no bar.
  timed <- is_time(counts$event)
  barless <- timed & !all(timed)
  texts <- paste0(
    trimws(paste(format_number(counts$count), event_units(counts$event))),
    sub(" []", "", paste0(" [", provenance(counts), "]"), fixed = TRUE),
    ifelse(barless, " (a time: no bar)", "")
  )
  do.call(bar_chart, c(
    list(replace(counts$count, barless, 0), counts$event, texts),
    utils::modifyList(list(main = ratios_title(x, rows)), list(...))
  ))
  invisible(x)
}
