#' Describe the CPU
#'
#' @param x A result of `hw.info()`.
#' @param ... Not used.
#' @return A list of class `papi_hardware`, with `NA` for what is not known:
#'   * `vendor`, `model` and `codename` (the microarchitecture);
#'   * `clockrate`: the reference clock in MHz, as measured here;
#'   * `ncpus` (logical CPUs), `cores` and `sockets`;
#'   * `caches`: a data frame of the first CPU's caches: `level`, `type`,
#'     `size` and `line` (bytes), and `ways`;
#'   * `hypervisor`: its name, `"unknown"`, or `NA` if none is seen.
#'
#'   `as.data.frame()` gives all but `caches` as one row.
#' @examples
#' hw.info()
#' @export
hw.info <- function() {
  new_result(
    c(cpu_identity(cpuinfo()), list(clockrate = reference_hz() / 1e6),
      as.list(cpu_topology()),
      list(caches = cpu_caches(), hypervisor = hypervisor())),
    "papi_hardware"
  )
}

#' @rdname hw.info
#' @export
print.papi_hardware <- function(x, ...) {
  fields <- vapply(x[names(x) != "caches"], function(value) paste(value), "")
  fields[["clockrate"]] <- paste(format_number(x$clockrate), "MHz")
  caches <- x$caches
  writeLines(table_lines(list(
    c(names(fields), sprintf("L%d %s", caches$level, caches$type)),
    c(fields, sprintf("%s KiB, %d ways, %d-byte lines",
                      format_number(caches$size / 1024), caches$ways,
                      caches$line))
  )))
  invisible(x)
}

#' @rdname hw.info
#' @inheritParams papi_output
#' @export
as.data.frame.papi_hardware <- function(x, row.names = NULL, optional = FALSE,
                                        ...) {
  as_table(unclass(x)[names(x) != "caches"])
}
