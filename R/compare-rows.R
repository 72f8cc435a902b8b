# Rows of tables as keys. A table here is any list of equally long columns.

# Numbers the distinct rows of a table, in the order of their first appearance.
group_rows <- function(table) {
  Reduce(function(group, column) {
    pair <- group + length(group) * (match(column, column) - 1)
    match(pair, unique(pair))
  }, table, rep(1L, length(table[[1L]])))
}

# Like match(), for the rows of two tables with the same columns.
match_rows <- function(x, table) {
  group <- group_rows(Map(c, x, table))
  own <- seq_along(group) <= length(x[[1L]])
  match(group[own], group[!own])
}
