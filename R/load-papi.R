# The JSON that PAPI's region API (PAPI_hl_region_begin) writes.

# A tidy table with a row for each thread, region and event. PAPI 7 lists each
# call of a region, and PAPI 6 their sum.
papi_region_table <- function(document, file) {
  threads <- document[["threads"]]
  definitions <- document[["event_definitions"]]
  calls <- unlist(Map(function(thread, id) {
    regions <- thread[["regions"]]
    if (is.null(names(regions))) {
      regions <- lapply(regions, function(one) c(name = names(one), one[[1L]]))
    }
    lapply(regions, region_call, thread = thread[["id"]] %||% id)
  }, threads, names(threads) %||% seq_along(threads)), recursive = FALSE)
  if (length(calls) == 0L) stop_reading(file, "PAPI recorded no region in it.")
  table <- bind_tables(calls)
  instant <- table$event %in% names(Filter(function(definition) {
    identical(definition[["type"]], "instant")
  }, definitions))
  sum_region_calls(table, instant)
}

region_call <- function(region, thread) {
  if (!is_string(region[["name"]])) stop("a region has no name")
  # `cycles` is the time-stamp counter: a time, and not the event PAPI_TOT_CYC.
  events <- region[!names(region) %in% c(
    "name", "parent_region_id", "region_count", "cycles", "real_time_nsec"
  )]
  new_table(
    event = names(events), count = vapply(events, region_value, 0),
    thread = as.numeric(thread), region = region[["name"]],
    calls = region_value(region[["region_count"]] %||% 1),
    seconds = region_value(region[["real_time_nsec"]] %||% NA) / 1e9
  )
}

# After PAPI_hl_read() a value is an object, with the readings on the way.
region_value <- function(value) {
  if (is.list(value)) value <- value[["region_value"]] %||% value[["total"]]
  number <- suppressWarnings(as.numeric(value))
  if (length(number) != 1L || is.na(number) != is.na(value)) {
    stop("a region has ", describe_value(value), " for a count")
  }
  number
}

# Readings of a level, such as a temperature, do not add up: the last is kept.
sum_region_calls <- function(table, instant) {
  group <- group_rows(table[c("thread", "region", "event")])
  total <- function(values) as.vector(rowsum(values, group))
  first <- !duplicated(group)
  last <- length(group) + 1L - match(group[first], rev(group))
  count <- ifelse(instant[first], table$count[last], total(table$count))
  lost <- !instant[first] & total(as.numeric(table$count < 0)) > 0
  cbind(
    new_table(thread = table$thread[first], region = table$region[first],
              calls = total(table$calls), seconds = total(table$seconds)),
    new_counts(table$event[first], replace(count, lost, NA), "papi",
               method = NA, share = NA,
               reason = ifelse(lost, gap_reasons[["lost"]], NA))
  )
}
