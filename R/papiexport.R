#' Write objects as R source
#'
#' Writes objects as [dump()] does, so that [source()] restores them.
#'
#' @param ... The objects: their bare names, their names as strings, or
#'   `name = value`.
#' @param file String: the file to write. With `NULL`, the console.
#' @return The names of the objects, invisibly.
#' @examples
#' faults <- system.event(numeric(1e6), "page-faults")
#' file <- tempfile(fileext = ".R")
#' papiexport(faults, file = file)
#' source(file, local = TRUE)
#' unlink(file)
#' @export
papiexport <- function(..., file = NULL) {
  written <- as.list(substitute(list(...)))[-1L]
  if (length(written) == 0L) {
    stop_papi("argument", "Give papiexport() the objects to write.")
  }
  labels <- code_labels(written)
  named <- nzchar(names(written) %||% character(length(written)))
  objects <- list()
  for (at in seq_along(written)) {
    origin <- origin_of(as.name(paste0("..", at)), environment())
    is_name <- is.symbol(origin$code) || (is_string(origin$code) && !named[at])
    if (is_name && !named[at]) labels[at] <- as.character(origin$code)
    objects[labels[at]] <- list(
      if (is_name) find_object(as.character(origin$code), origin$env) else
        ...elt(at)
    )
  }
  if (any(vapply(objects, inherits, NA, "papi_eventset"))) {
    stop_papi("argument", "An event set cannot be written. Export ",
              "as.data.frame(set) instead.")
  }
  write <- function(path) {
    dump(names(objects), path, envir = list2env(objects))
  }
  if (is.null(file) || identical(file, "")) {
    write("")
  } else {
    write_atomically(file, write)
  }
  invisible(names(objects))
}

find_object <- function(name, env) {
  if (!nzchar(name) || !exists(name, env)) {
    stop_papi("argument", "There is no object named ", quoted(name), ".")
  }
  get(name, env)
}
