# Numbers and words for people.

`%||%` <- function(x, y) if (is.null(x)) y else x

format_count <- function(x) {
  formatC(as.double(x), format = "f", digits = 0L, big.mark = digit_separator())
}

digit_separator <- function() if (getOption("OutDec") == ",") " " else ","

# Whole numbers in full, others to `digits` significant digits.
format_number <- function(x, digits = 5L) {
  vapply(x, function(value) {
    if (is.na(value) || value == round(value)) {
      return(trimws(format_count(value)))
    }
    format(value, digits = digits, big.mark = digit_separator(),
           scientific = abs(value) < 1e-7)
  }, "", USE.NAMES = FALSE)
}

format_percent <- function(share, digits = 3L) {
  ifelse(is.na(share), "NA", paste0(format_number(100 * share, digits), "%"))
}

quoted <- function(x) encodeString(x, quote = "\"")

shorten <- function(x, width = 60L) {
  x <- printable_utf8(x)
  ifelse(nchar(x) > width, paste0(substr(x, 1L, width - 3L), "..."), x)
}

# Texts that would be shortened to the same keep the place where they differ.
shorten_apart <- function(x, width) {
  whole <- unique(x)
  short <- shorten(whole, width)
  for (alike in unique(short[duplicated(short)])) {
    at <- which(short == alike)
    ends <- shorten(range(whole[at]), Inf)
    lengths <- seq_len(min(nchar(ends)))
    shared <- sum(substring(ends[1L], 1L, lengths) ==
                    substring(ends[2L], 1L, lengths))
    short[at] <- shorten(paste0(
      substr(alike, 1L, width %/% 4L), "...",
      substring(shorten(whole[at], Inf), shared - width %/% 5L + 1L)
    ), width)
  }
  short[match(x, whole)]
}

enumerate <- function(x, last = "and", most = 8L) {
  n <- length(x)
  if (n > most) x <- c(x[seq_len(most - 1L)], paste(n - most + 1L, "more"))
  n <- length(x)
  if (n < 2L) {
    return(paste(x, collapse = ""))
  }
  paste(paste(x[-n], collapse = ", "), last, x[n])
}

format_change <- function(share) {
  text <- paste0(ifelse(!is.na(share) & share > 0, "+", ""),
                 format_percent(share))
  # Only a fall to nothing is -100%.
  text[text == "-100%" & share > -1] <- "< -99.9%"
  replace(text, is.infinite(share), "from 0")
}

# The factor to the unit that suits each time, under that unit's name.
time_unit <- function(seconds) {
  c(s = 1, ms = 1e3, us = 1e6, ns = 1e9)[
    1L + (seconds < 1) + (seconds < 1e-3) + (seconds < 1e-6)
  ]
}

format_bytes <- function(bytes) {
  rounded <- signif(bytes, 3L)
  power <- (rounded >= 1e3) + (rounded >= 1e6) + (rounded >= 1e9) +
    (rounded >= 1e12)
  ifelse(is.na(bytes), "NA", paste(format_number(rounded / 1000^power, 3L),
                                   c("B", "kB", "MB", "GB", "TB")[power + 1L]))
}

format_seconds <- function(seconds) {
  unit <- time_unit(seconds)
  ifelse(is.na(seconds), "NA",
         paste(format_number(signif(seconds * unit, 3L), 3L), names(unit)))
}
