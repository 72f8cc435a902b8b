# Wraps a measurement, and the comparisons of it, that the machine can disturb
# for the reason `why`. A miss repeats `code`, and the report counts the repeat.
# The third miss fails the test, and so does an error at once. Variables that
# `code` assigns stay inside it.
noisy <- function(why, code) {
  stopifnot(is.character(why), nzchar(why))
  code <- substitute(code)
  caller <- parent.frame()
  for (attempt in 1:2) {
    miss <- tryCatch({
      eval(code, new.env(parent = caller))
      NULL
    }, expectation_failure = identity)
    if (is.null(miss)) return(invisible())
    retry <- simpleMessage(sprintf("Noisy (%s): %s\n", why,
                                   conditionMessage(miss)))
    class(retry) <- c("test_retry", class(retry))
    message(retry)
  }
  invisible(eval(code, new.env(parent = caller)))
}
