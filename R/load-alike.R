# Reading the files of many ranks at once, where they are alike. Each reader
# gives a part (see rank_part()) for each file, or NULL to have them read apart.

split_table <- function(columns, owner) {
  .mapply(list, lapply(columns, split, factor(owner)), NULL)
}

# A row as papi.save() writes it, whose meaning no other row or file can change.
plain_csv_row <- local({
  cell <- paste0("(?:\"(?:[^\"]++|\"\")*+\"|NA|TRUE|FALSE|",
                 "-?[0-9]++(?:[.][0-9]++)?(?:e-[0-9]++)?)")
  sprintf("^%s(?:,%s)*+$", cell, cell)
})

# The `rows` of such a file, and its header as its `form`.
sketch_csv_file <- function(file, size) {
  text <- unless_troubled(readChar(file, size, useBytes = TRUE),
                          function(trouble) "")
  lines <- strsplit(text, "\n", fixed = TRUE, useBytes = TRUE)
  if (length(unlist(lines)) > 1L && validUTF8(text)) {
    list(form = lines[[1L]][1L], rows = lines[[1L]][-1L])
  }
}

csv_parts <- function(sketches) {
  rows <- lapply(sketches, `[[`, "rows")
  lines <- c(sketches[[1L]]$form, unlist(rows))
  if (!all(grepl(plain_csv_row, lines, perl = TRUE, useBytes = TRUE))) {
    return(NULL)
  }
  lines <- paste0(c("\"file number\"", rep(seq_along(rows), lengths(rows))),
                  ",", lines)
  Encoding(lines) <- "UTF-8"
  table <- tryCatch(
    tidy_counts(parse_csv(list(sep = ",", at = 1L, lines = lines), "", ".")),
    error = function(error) NULL, warning = function(warning) NULL
  )
  if (NROW(table) == sum(lengths(rows))) {
    lapply(split_table(table[-1L], table[[1L]]), function(one) {
      list(rank = NA, host = NA_character_, table = one)
    })
  }
}

# The tables that `nodes` of JSON hold, as one. Each `path` begins with the
# number of its node.
numbered_regions <- function(nodes) {
  columns <- lapply(names(nodes[[1L]]), function(name) {
    cells <- unlist(lapply(nodes, function(node) node[[name]][[1L]]), FALSE)
    cells[lengths(cells) == 0L] <- NA
    as.vector(unlist(cells), names(nodes[[1L]][[name]])[1L])
  })
  names(columns) <- names(nodes[[1L]])
  sizes <- vapply(nodes, function(node) length(node[["path"]][[1L]]), 0L)
  stopifnot(lengths(columns) == sum(sizes))
  columns$path <- paste0(sprintf("%06d", rep(seq_along(nodes), sizes)),
                         columns$path)
  as_table(columns)
}

# For regions with time steps. `model` is the part of a file like these.
stepped_parts <- function(model, sketches) {
  tables <- tryCatch(error = function(error) NULL,
                     warning = function(warning) NULL, {
    table <- with_count_columns(step_table(
      numbered_regions(lapply(sketches, `[[`, "regions")),
      numbered_regions(lapply(sketches, `[[`, "steps"))
    ))
    owner <- substr(table$path, 1L, 6L)
    table$path <- substring(table$path, 7L)
    split_table(table, owner)
  })
  if (length(tables) == length(sketches)) parts_with(model, tables, sketches)
}

parts_with <- function(model, tables, sketches) {
  Map(function(table, sketch) {
    model$table <- table
    model$host <- as.character(sketch$host)
    model
  }, tables, sketches)
}
