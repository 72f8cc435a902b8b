# The raw samples behind a result of papi.mark().

# The samples of the rows that `x` still has, in their order.
mark_samples <- function(x) {
  if (!has_samples(x)) {
    stop_papi("argument", "This result has lost its samples, because ",
              "its expressions or swept values were changed. Name the ",
              "expressions in papi.mark(), or change as.data.frame(x).")
  }
  samples <- attr(x, "samples")
  row <- match_rows(samples[attr(x, "keys")], mark_keys(x))
  table_rows(samples, order(row, na.last = NA))
}

mark_keys <- function(x) lapply(unclass(x)[attr(x, "keys")], as.vector)

has_samples <- function(x) {
  samples <- attr(x, "samples")
  keys <- attr(x, "keys")
  !is.null(samples) && all(keys %in% names(x)) &&
    !anyNA(match_rows(mark_keys(x), samples[keys]))
}

# The samples as keys, `measure`, `value` and `source`, with time as a measure.
mark_values <- function(x, clocks = "real_time") {
  samples <- mark_samples(x)
  if (nrow(samples) == 0L) stop_papi("argument", "The result has no rows.")
  keys <- samples[attr(x, "keys")]
  once <- samples$event == samples$event[1L]
  timed <- lapply(clocks, function(clock) {
    cbind(table_rows(keys, once), measure = clock,
          value = samples[[clock]][once],
          source = "clock")
  })
  counted <- cbind(keys, measure = samples$event, value = samples$count,
                   source = marked_sources(samples))
  bind_tables(c(Filter(function(one) !all(is.na(one$value)), timed),
                list(counted)))
}

# One row of counts for each group of samples, numbered from 1. Its method and
# share are those of the least exact sample.
median_counts <- function(samples, group) {
  worst <- order(group, is.na(samples$count), samples$method != "scaled",
                 samples$share)
  counts <- table_rows(samples[names(formals(new_counts))],
                       worst[!duplicated(group[worst])])
  counts$count <- group_medians(samples$count, group)
  counts
}

group_medians <- function(values, group) {
  vapply(split(values, group), stats::median, 0, na.rm = TRUE,
         USE.NAMES = FALSE)
}
