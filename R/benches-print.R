# Printing and plotting the results of cachebench() and flopsbench().

# A column's numbers all get the decimals that its smallest one needs.
matrix_lines <- function(labels, values, digits) {
  columns <- lapply(colnames(values), function(name) {
    c(name, format(values[, name], digits = digits, scientific = FALSE,
                   big.mark = digit_separator(), trim = TRUE))
  })
  names(columns) <- colnames(values)
  block_lines(list(c("", shorten_apart(labels, 24L))), columns)
}

#' @rdname cachebench
#' @export
print.cachebench <- function(x, digits = 5, ...) {
  check_whole(digits, "digits", 1, 22)
  writeLines(c(
    x[["type"]],
    matrix_lines(rownames(x[["summarystats"]]), x[["summarystats"]], digits),
    wrap_lines(sources_line(attr(x, "counts"))), note_lines(kept_notes(x))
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
      x = values, horizontal = TRUE, xaxt = "n",
      names = shorten_apart(names(values), 22L),
      main = column, col = rev(chart_colours(length(values))),
      ylim = axis_range(unlist(values)),
      xlab = sources_line(attr(x, "counts"))
    ), list(...)))
    number_axis(1L)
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
    wrap_lines(sources_line(attr(x, "counts"))),
    note_lines(notes_without(kept_notes(x), "vectorised"))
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
    ylim = with_headroom(axis_range(values), length(x)),
    ylab = if (timed) "MFLOP/s" else "Million floating-point operations",
    sub = sources_line(attr(x, "counts"))
  ), list(...))
  do.call(graphics::matplot, settings)
  graphics::legend("topleft", shorten_apart(names(x), 30L),
                   col = settings$col, lty = settings$lty, pch = settings$pch,
                   bty = "n")
  invisible(x)
}
