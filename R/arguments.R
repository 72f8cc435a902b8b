# Argument checks. Each gives the value in its plain form, or raises an error.

describe_value <- function(x) {
  if (is.null(x) || (is.atomic(x) && length(x) == 1L && !is.object(x))) {
    shorten(deparse(x, nlines = 1L))
  } else {
    sprintf("a %s of length %d", class(x)[1L], length(x))
  }
}

stop_argument <- function(name, wanted, x) {
  stop_papi(
    "argument", "`", name, "` must be ", wanted, ", not ", describe_value(x),
    "."
  )
}

check_flag <- function(x, name) {
  if (is.logical(x) && length(x) == 1L && !is.na(x)) {
    return(x)
  }
  if (!is_number(x) || !x %in% 0:1) stop_argument(name, "TRUE or FALSE", x)
  x == 1
}

is_string <- function(x) is.character(x) && length(x) == 1L && !is.na(x)

is_number <- function(x) is.numeric(x) && length(x) == 1L && is.finite(x)

check_string <- function(x, name) {
  if (!is_string(x) || !nzchar(x)) {
    stop_argument(name, "a single, non-empty string", x)
  }
  x
}

check_whole <- function(x, name, min = 1, max = .Machine$integer.max) {
  if (!is_number(x) || x != round(x) || x < min || x > max) {
    range <- paste(format_count(c(min, max)), collapse = " to ")
    stop_argument(name, paste("a whole number from", range), x)
  }
  x
}

# Like match.arg(), but in any case. All of the choices mean the first.
check_choice <- function(x, name, choices) {
  if (length(x) > 1L && is.character(x) && setequal(x, choices)) {
    return(x[1L])
  }
  at <- if (is_string(x) && validEnc(x)) pmatch(tolower(trimws(x)), choices)
  if (is.null(at) || is.na(at)) {
    stop_argument(name, enumerate(quoted(choices), "or", Inf), x)
  }
  choices[at]
}

check_no_dots <- function(...) {
  if (...length() > 0L) {
    given <- setdiff(...names(), c("", NA))
    problem <- if (length(given)) {
      paste("Unknown argument", enumerate(paste0("`", given, "`")))
    } else {
      "Too many unnamed arguments"
    }
    stop_papi("argument", problem, ". Those after `...` need their full names.")
  }
}

# The value of an argument that has two names.
either_argument <- function(value, other_value, name, other_name) {
  if (!is.null(value) && !is.null(other_value)) stop_both(name, other_name)
  value %||% other_value
}

stop_both <- function(name, other_name) {
  stop_papi("argument", "`", other_name, "` is another name for `", name,
            "`. Give only one of them.")
}

need_package <- function(package, purpose) {
  if (!requireNamespace(package, quietly = TRUE)) {
    stop_papi(
      "unavailable", purpose, " needs the package ", package,
      ". Install it with install.packages(\"", package, "\")."
    )
  }
}
