# Making, joining and matching plain data frames.

# A data frame from equally long columns, without data.frame()'s cost.
new_table <- function(...) as_table(list(...))

# The same from a list of columns.
as_table <- function(columns) {
  table <- .Call(C_tables_frame, columns)
  if (!is.null(table)) {
    return(table)
  }
  columns <- c(columns)
  n <- length(columns[[1L]])
  for (at in seq_along(columns)) {
    column <- columns[[at]]
    if (length(column) != n || !is.null(attributes(column))) {
      columns[[at]] <- rep_len(unname(column), n)
    }
  }
  attributes(columns) <- list(names = names(columns), class = "data.frame",
                              row.names = .set_row_names(n))
  columns
}

table_rows <- function(table, rows) {
  as_table(lapply(unclass(table), `[`, rows))
}

bind_tables <- function(tables) {
  tables <- tables[!vapply(tables, is.null, NA)]
  columns <- lapply(names(tables[[1L]]), function(name) {
    unlist(lapply(tables, .subset2, name), use.names = FALSE)
  })
  names(columns) <- names(tables[[1L]])
  as_table(columns)
}

bind_columns <- function(...) as_table(c(...))

# Binds tables whose columns may differ. What one lacks is NA.
stack_tables <- function(tables, names = NULL) {
  names <- names %||% unique(unlist(lapply(tables, names), use.names = FALSE))
  sizes <- table_sizes(tables)
  columns <- lapply(names, function(name) {
    parts <- lapply(tables, .subset2, name)
    absent <- lengths(parts) == 0L & sizes > 0L
    parts[absent] <- lapply(sizes[absent], rep, x = NA)
    classed <- which(vapply(parts, is.object, NA))
    parts[classed] <- lapply(parts[classed], function(column) {
      if (is.factor(column)) as.character(column) else column
    })
    unlist(parts, use.names = FALSE)
  })
  names(columns) <- names
  as_table(columns)
}

table_sizes <- function(tables) lengths(lapply(tables, .subset2, 1L), FALSE)

plain_table <- function(x) {
  attributes(x) <- list(names = names(x), class = "data.frame",
                        row.names = attr(x, "row.names"))
  x
}

# Numbers the distinct rows of a table, or of any list of equally long columns,
# in the order of their first appearance.
group_rows <- function(table) .Call(C_tables_groups, table)

# Like match(), for the rows of two tables with the same columns.
match_rows <- function(x, table) {
  group <- group_rows(.mapply(c, list(x, table), list(use.names = FALSE)))
  own <- seq_along(group) <= length(x[[1L]])
  match(group[own], group[!own])
}

# Sums for the groups 1 to n.
sum_by <- function(x, group, n) {
  .Call(C_tables_sums, as.double(x), as.integer(group), n)
}
