# R's table of connections. One may outlive the pointer that R keeps to it: that
# of gzcon(), or one whose opening was left from its warning. getConnection()
# then writes to freed memory, so connections are known here by number alone.

# The `number`, `class` and `description` of all but the standard three. A
# collection may close one at any moment.
connection_table <- function() {
  numbers <- getAllConnections()[-(1:3)]
  facts <- lapply(numbers, function(number) {
    tryCatch(summary.connection(number), error = function(closed) NULL)
  })
  known <- lengths(facts) > 0L
  list(number = numbers[known],
       class = vapply(facts[known], `[[`, "", "class"),
       description = vapply(facts[known], `[[`, "", "description"))
}

has_free_connection <- function() {
  !inherits(try(close(rawConnection(raw())), silent = TRUE), "try-error")
}

close_numbered <- function(numbers) {
  for (number in numbers) {
    try(suppressWarnings(close(structure(number, class = "connection"))),
        silent = TRUE)
  }
}

# The value of `code`, or that of `handle` for its first warning or error. The
# warning that a file cannot be opened waits until R has let go of its
# connection.
unless_troubled <- function(code, handle) {
  reason <- NULL
  postpone <- function(warning) {
    if (as.character(conditionCall(warning))[1L] %in% c("file", "gzfile")) {
      reason <<- warning
      tryInvokeRestart("muffleWarning")
    }
  }
  tryCatch(withCallingHandlers(code, warning = postpone),
           error = function(error) handle(reason %||% error), warning = handle)
}
