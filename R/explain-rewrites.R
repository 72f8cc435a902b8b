# New code for a call, where that gives the same value. Each function gives NULL
# if it cannot be sure of that.

# `is_plain` says that the first argument is a matrix of doubles with no class.
row_rewrite <- function(code, is_plain = TRUE) {
  parts <- parts_of(code)
  margin <- argument_of(code, 2L)
  applied <- argument_of(code, 3L)
  more <- parts[-(1:3)]
  if (head_of(code) == "apply" && isTRUE(is_plain) && is.numeric(margin) &&
        margin %in% 1:2 && is.name(applied) &&
        as.character(applied) %in% c("sum", "mean") &&
        (length(more) == 0L || identical(names(more), "na.rm"))) {
    name <- paste0(c("row", "col")[margin],
                   if (applied == "sum") "Sums" else "Means")
    as.call(c(as.name(name), unname(parts[1L]), more))
  }
}

fixed_rewrite <- function(code, is_plain = TRUE) {
  name <- head_of(code)
  pattern <- if (name == "strsplit") argument_of(code, 2L, "split") else
    argument_of(code, 1L, "pattern")
  replacement <- if (name %in% c("sub", "gsub")) argument_of(code, 2L) else ""
  n <- c(grepl = 2L, grep = 2L, sub = 3L, gsub = 3L)[name]
  if (isTRUE(length(code) == n + 1L) && is.null(names(code)) &&
        is_string(pattern) && grepl("^[^][\\\\.|(){}^$*+?]+$", pattern) &&
        is_string(replacement) && !grepl("\\", replacement, fixed = TRUE)) {
    as.call(c(as.list(code), fixed = TRUE))
  }
}
