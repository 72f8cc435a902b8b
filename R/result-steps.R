# The time steps of regions.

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
