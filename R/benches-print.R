matrix_lines <- function(labels, values, digits) {
  columns <- lapply(colnames(values), function(name) {
    c(name, format_number(values[, name], digits))
  })
  labels <- c("", shorten(labels, 24L))
  # Columns that do not fit go on in a block below.
  widths <- 2L + vapply(columns, function(column) max(nchar(column)), 0L)
  room <- 80L - max(nchar(labels))
  per_block <- if (sum(widths) <= room) length(widths) else room %/% max(widths)
  blocks <- split(columns, (seq_along(columns) - 1L) %/% max(per_block, 1L))
  unlist(lapply(blocks, function(block) {
    table_lines(c(list(labels), block), right = 1L + seq_along(block))
  }), use.names = FALSE)
}

sources_line <- function(counts) {
  paste("Source:", paste(setdiff(provenance(counts), ""), collapse = "; "))
}

chart_colours <- function(n) grDevices::hcl.colors(n, "Dark 3")

#' @rdname cachebench
#' @export
print.cachebench <- function(x, digits = 5, ...) {
  check_whole(digits, "digits", 1, 22)
  writeLines(c(
    x[["type"]],
    matrix_lines(rownames(x[["summarystats"]]), x[["summarystats"]], digits),
    sources_line(attr(x, "counts")), note_lines(attr(x, "notes"))
  ))
  invisible(x)
}

#' @rdname cachebench
#' @export
plot.cachebench <- function(x, ...) {
  samples <- unclass(x)[rownames(x[["summarystats"]])]
  shown <- colnames(samples[[1L]])[!is.na(colSums(samples[[1L]]))]
  old <- graphics::par(mfrow = c(max(length(shown), 1L), 1L), las = 1L,
                       mar = c(4, 11, 2, 2))
  on.exit(graphics::par(old))
  for (column in shown) {
    values <- rev(lapply(samples, function(one) one[, column]))
    do.call(graphics::boxplot, utils::modifyList(list(
      x = values, names = shorten(names(values), 22L), horizontal = TRUE,
      main = column, col = rev(chart_colours(length(values))),
      ylim = c(0, max(unlist(values), na.rm = TRUE)),
      xlab = sources_line(attr(x, "counts"))
    ), list(...)))
  }
  invisible(x)
}

#' @rdname cachebench
#' @export
as.data.frame.cachebench <- function(x, row.names = NULL, optional = FALSE,
                                     ...) {
  attr(x, "counts")
}

#' @rdname flopsbench
#' @export
as.data.frame.flopsbench <- as.data.frame.cachebench

#' @rdname flopsbench
#' @export
print.flopsbench <- function(x, digits = 5, ...) {
  check_whole(digits, "digits", 1, 22)
  labels <- rep(names(x), vapply(x, nrow, 0L))
  writeLines(c(
    matrix_lines(labels, do.call(rbind, unname(unclass(x))), digits),
    sources_line(attr(x, "counts")),
    note_lines(grep("vectorised", attr(x, "notes"), value = TRUE,
                    invert = TRUE))
  ))
  invisible(x)
}

#' @rdname flopsbench
#' @export
plot.flopsbench <- function(x, ...) {
  column <- function(name) do.call(cbind, lapply(x, function(one) one[, name]))
  timed <- !all(is.na(column("mflops")))
  order <- order(x[[1L]][, "n"])
  values <- if (timed) column("mflops") else column("flpops") / 1e6
  settings <- utils::modifyList(list(
    x = x[[1L]][order, "n"], y = values[order, , drop = FALSE], type = "b",
    lty = 1L, pch = 19L, col = chart_colours(length(x)),
    xlab = "Size of the input",
    ylim = c(0, max(values, 1e-6, na.rm = TRUE)),
    ylab = if (timed) "MFLOP/s" else "Million floating-point operations",
    sub = sources_line(attr(x, "counts"))
  ), list(...))
  do.call(graphics::matplot, settings)
  graphics::legend("topleft", shorten(names(x), 30L), col = settings$col,
                   lty = settings$lty, pch = settings$pch, bty = "n")
  invisible(x)
}
