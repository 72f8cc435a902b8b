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
  plain <- .Call(C_tables_frame, table)
  taken <- if (!is.null(plain)) {
    .Call(C_tables_rows, plain, seq_along(.subset2(plain, 1L))[rows])
  }
  if (is.null(taken)) as_table(lapply(unclass(table), `[`, rows)) else taken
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

only_columns <- function(table, names) as_table(.subset(table, names))

without_columns <- function(table, names) {
  as_table(.subset(table, !names(table) %in% names))
}

with_unknown <- function(table, rows, names) {
  table <- unclass(table)
  for (name in names) table[[name]][rows] <- NA
  as_table(table)
}

# Binds tables whose columns may differ. What one lacks is NA.
stack_tables <- function(tables, names = NULL) {
  names <- names %||% unique(unlist(lapply(tables, names), use.names = FALSE))
  sizes <- table_sizes(tables)
  columns <- lapply(names, function(name) {
    parts <- lapply(tables, .subset2, name)
    for (at in seq_along(parts)) {
      if (length(parts[[at]]) == 0L && sizes[at] > 0L) {
        parts[[at]] <- rep.int(NA, sizes[at])
      } else if (is.object(parts[[at]]) && is.factor(parts[[at]])) {
        parts[[at]] <- as.character(parts[[at]])
      }
    }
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
  x <- unclass(x)
  group <- group_rows(.mapply(c, list(x, unclass(table)),
                              list(use.names = FALSE)))
  own <- seq_along(group) <= length(x[[1L]])
  match(group[own], group[!own])
}

# Sums for the groups 1 to n.
sum_by <- function(x, group, n) {
  .Call(C_tables_sums, as.double(x), as.integer(group), n)
}

# The largest that is known in each of them, or NA.
most_by <- function(x, group, n) {
  .Call(C_tables_most, as.double(x), as.integer(group), n)
}
