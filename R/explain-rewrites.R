# New code for a call, where that gives the same value. Each function gives NULL
# if it cannot be sure of that.

# `is_plain` says that the first argument is a matrix of doubles with no class.
row_rewrite <- function(code, is_plain = TRUE) {
  parts <- parts_of(code)
  given <- names(parts) %||% character(length(parts))
  side <- unname(c(`1` = "row", `1L` = "row", `2` = "col",
                   `2L` = "col")[deparse1(argument_of(code, 2L))])
  applied <- deparse1(argument_of(code, 3L))
  what <- unname(c(sum = "Sums", mean = "Means")[applied])
  if (all(head_of(code) == "apply", isTRUE(is_plain), !is.na(c(side, what)),
          given == ifelse(seq_along(given) > 3L, "na.rm", ""))) {
    as.call(c(as.name(paste0(side, what)), unname(parts[1L]), parts[-(1:3)]))
  }
}

fixed_rewrite <- function(code, is_plain = TRUE) {
  name <- head_of(code)
  n <- c(grepl = 2L, grep = 2L, sub = 3L, gsub = 3L)[name]
  if (!isTRUE(length(code) == n + 1L) || !is.null(names(code))) {
    return(NULL)
  }
  texts <- parts_of(code)[seq_len(n - 1L)]
  if (all(vapply(texts, is_string, NA)) &&
        grepl("^[^][\\\\.|(){}^$*+?]+$", texts[[1L]]) &&
        !any(grepl("\\", unlist(texts), fixed = TRUE))) {
    as.call(c(as.list(code), fixed = TRUE))
  }
}
