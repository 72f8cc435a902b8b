# cachebench() and flopsbench().

#' Compare the cache behaviour of expressions
#'
#' Evaluates each expression `nreps` times in the caller's frame, taking turns,
#' and counts each evaluation as [system.cache()] does.
#'
#' @param ... Expressions, with or without names. For the methods: passed to
#'   [graphics::boxplot()] by `plot()`, else not used.
#' @inheritParams system.cache
#' @param nreps Whole number: how many times to evaluate each expression.
#' @param x A result of `cachebench()`.
#' @inheritParams papi_output
#' @return A list of class `cachebench`: for each expression, under its name or
#'   its text, a matrix with a row for each evaluation and a column for each
#'   count; `summarystats`, a matrix of `nreps` and the means (`Avg.L1` ...)
#'   with a row for each expression; and `type`, a title. `as.data.frame()`
#'   gives the [tidy counts][papi_output] with `expression` and `rep`.
#' @seealso [papi.mark()] compares expressions by any events, and tells a
#'   difference from noise.
#' @examples
#' m <- matrix(runif(1e4), 100)
#' if (papi.avail("PAPI_L1_DCM")) {
#'   x <- cachebench(rows = rowSums(m), columns = colSums(m), events = "data")
#'   print(x)
#'   plot(x)
#' }
#' @order 1
#' @export
cachebench <- function(..., type = "miss", events = "total", nreps = 10,
                       threads = c("all", "main")) {
  check_whole(nreps, "nreps", max = 1e6)
  origins <- lapply(dot_origins(environment()), resolved_origin)
  if (length(origins) == 0L) {
    stop_papi("argument", "Give cachebench() at least one expression.")
  }
  names(origins) <- make.unique(c("summarystats", "type", names(origins)))[-2:0]
  plan <- cache_plan(type, events, new_scope(threads))
  outputs <- bench_outputs(plan, origins, nreps, cache_output)
  samples <- lapply(outputs, output_matrix)
  means <- do.call(rbind, lapply(samples, colMeans))
  levels <- substr(plan$labels, 1L, 2L)
  if (anyDuplicated(levels)) {
    levels <- sub(" ", ".", sub(" cache .*", "", plan$labels))
  }
  colnames(means) <- paste0("Avg.", levels)
  new_bench(
    c(samples, list(summarystats = cbind(nreps = nreps, means),
                    type = plan$title)),
    outputs, "rep", "cachebench"
  )
}

# For each origin, a list of `times` results that `as_output` made.
bench_outputs <- function(plan, origins, times, as_output) {
  sets <- list(open_plan(plan))
  on.exit(close_sets(sets))
  runs <- count_interleaved(sets, origins, times, gcFirst = TRUE, burnin = TRUE)
  lapply(runs, function(repeats) {
    uneven <- if (times > 1L) uneven_note(repeats)
    repeats[[1L]]$notes <- c(repeats[[1L]]$notes, uneven)
    lapply(repeats, as_output, plan = plan)
  })
}

output_matrix <- function(outputs) do.call(rbind, lapply(outputs, unlist))

# `key` names the column that numbers each expression's outputs.
new_bench <- function(fields, outputs, key, class) {
  counts <- bind_tables(Map(function(label, results) {
    cbind(expression = label,
          numbered_counts(lapply(results, attr, "counts"), key))
  }, names(outputs), outputs))
  notes <- join_notes(lapply(do.call(c, unname(outputs)), result_notes))
  new_result(fields, class, distinct_notes(notes), counts = counts)
}

#' Compare the floating-point work of functions
#'
#' Applies each function to each element of `data`, once, and counts each call
#' as [system.flops()] does.
#'
#' @param ... Functions of one argument, with or without names. For the
#'   methods: passed to [graphics::matplot()] by `plot()`, else not used.
#' @param data A list of inputs, such as matrices of growing size.
#' @inheritParams system.epc
#' @param x A result of `flopsbench()`.
#' @inheritParams papi_output
#' @return A list of class `flopsbench`: for each function, a matrix with a row
#'   for each input and the columns `real_time`, `proc_time`, `flpops`, `mflops`
#'   and `n` (rows x columns of the input). `as.data.frame()` gives the [tidy
#'   counts][papi_output] with `expression` and `input`.
#' @examples
#' inputs <- lapply(c(20, 40), function(n) matrix(runif(n^2), n))
#' if (papi.avail("PAPI_FP_OPS")) {
#'   x <- flopsbench(crossprod, solve, data = inputs)
#'   print(x)
#'   plot(x)
#' }
#' @order 1
#' @export
flopsbench <- function(..., data, threads = c("all", "main")) {
  functions <- list(...)
  if (!length(functions) || !all(vapply(functions, is.function, NA))) {
    stop_papi("argument", "Give flopsbench() functions, and their inputs as ",
              "`data = list(...)`.")
  }
  if (missing(data) || !is.list(data) || length(data) == 0L) {
    stop_papi("argument", "`data` must be a list with at least one input.")
  }
  labels <- code_labels(as.list(substitute(list(...)))[-1L])
  caller <- parent.frame()
  origins <- unlist(lapply(functions, function(fun) {
    lapply(data, function(input) {
      list(code = quote(fun(input)),
           env = list2env(list(fun = fun, input = input), parent = caller))
    })
  }), recursive = FALSE, use.names = FALSE)
  outputs <- bench_outputs(flops_plan(new_scope(threads)), origins, 1L,
                           flops_output)
  outputs <- split(lapply(outputs, `[[`, 1L),
                   factor(rep(labels, each = length(data)), labels))
  n <- vapply(data, function(input) as.double(NROW(input)) * NCOL(input), 0)
  new_bench(lapply(outputs, function(one) cbind(output_matrix(one), n = n)),
            outputs, "input", "flopsbench")
}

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
  local_lenience()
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
  local_lenience()
  samples <- unclass(x)[rownames(x[["summarystats"]])]
  shown <- colnames(samples[[1L]])[!is.na(colSums(samples[[1L]]))]
  local_par(mfrow = c(max(length(shown), 1L), 1L), las = 1L,
            mar = c(4, 11, 2, 2))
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
  local_lenience()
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
  local_lenience()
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
