# Writing results to files.

format_version <- 3L

#' Save and load results
#'
#' `papi.save()` writes any result of this package. The file appears whole or
#' not at all. `papi.load()` reads it, and never evaluates anything in it.
#'
#' @section Formats:
#' * `.json` is lossless: `papi.load()` gives the object that was saved. Reading
#'   it needs the package jsonlite.
#' * `.csv` is the tidy table, `as.data.frame(x)`. It can still be read after a
#'   spreadsheet has saved it again.
#' * `papi.load()` also reads a result that [saveRDS()] wrote, and the files of
#'   PAPI's region API, of `perf stat` and of [Rprof()], and the `.recording` of
#'   [a killed script][pbdPAPI-running].
#'
#' Only `papi.load()` upgrades the results of earlier versions, so use it
#' rather than [readRDS()].
#'
#' [File formats][pbdPAPI-formats] describes each of them.
#'
#' @param x A result of this package, or a data frame.
#' @param file String: a path. For `papi.save()` it ends in `.json` or `.csv`.
#'   `papi.load()` goes by the content, and merges a folder that has one file
#'   for each rank.
#' @param source String: a profile or an explanation holds only the `"costly"`
#'   code. `"all"` adds the rest of each of its files that is here, unchanged.
#' @param dec `NULL`, `"."` or `","`: the decimal mark of a CSV file. It is
#'   needed only if the file leaves open what `1,234` means.
#' @param machine Flag: add the attribute `saved_on`, a list that describes the
#'   machine and the versions with which a JSON file was saved? `papi.save()`
#'   writes it back, and [papi.compare()] points out differences in it.
#' @return `papi.save()` gives the path, invisibly. `papi.load()` gives the
#'   saved object for its own JSON and for `.rds`, a [papi_profile] for an Rprof
#'   file, a [papi_ranks] table or one explanation for a folder,
#'   and otherwise a data frame of
#'   [tidy counts][papi_output].
#' @examples
#' x <- system.event(numeric(1e6), "page-faults")
#' file <- tempfile(fileext = ".csv")
#' papi.save(x, file)
#' papi.load(file)
#'
#' if (requireNamespace("jsonlite", quietly = TRUE)) {
#'   file <- papi.save(x, tempfile(fileext = ".json"))
#'   identical(papi.load(file), x)
#' }
#' @order 1
#' @export
papi.save <- function(x, file, source = "costly") {
  if (missing(x) || missing(file)) {
    stop_papi("argument", "Give papi.save() a result and a file name.")
  }
  force(x)
  local_lenience()
  if (inherits(x, "papi_eventset")) {
    stop_papi("argument", "An event set holds open counters, which cannot be ",
              "saved. Save its counts: papi.save(as.data.frame(set), file).")
  }
  check_current(x)
  if (!is_result(x)) stop_argument("x", "a result or a data frame", x)
  lines <- switch(tolower(tools::file_ext(check_string(file, "file"))),
    json = result_json(with_source(x, source)),
    csv = csv_lines(flat_table(x) %||% stop_papi(
      "argument", "This result has no table. Save it as .json."
    )),
    stop_argument("file", "a path that ends in .json or .csv", file)
  )
  write_text(lines, file)
}

# as.data.frame(x) with a plain vector in each column, or NULL if it has none.
flat_table <- function(x) {
  table <- tryCatch(as.data.frame(x), error = function(error) NULL)
  if (!is.data.frame(x) && !is.null(table[["reason"]]) && is_unfinished(x)) {
    table <- limit_counts(table, TRUE, unfinished_label)
  }
  if (length(table)) {
    table[] <- lapply(table, function(column) {
      if (is.list(column) || is.array(column)) {
        vapply(if (is.null(dim(column))) column else asplit(column, 1L),
               toString, "")
      } else {
        column
      }
    })
    table
  }
}

result_json <- function(x) {
  saved_on <- attr(x, "saved_on") %||%
    c(this_machine(), time = format(Sys.time(), "%FT%TZ", tz = "UTC"))
  attr(x, "saved_on") <- NULL
  table <- flat_table(x)
  json_object(c(
    format = json_values("pbdPAPI"), version = json_values(format_version),
    kind = json_values(class(x)[1L]), saved_on = json_record(saved_on, 1L),
    table = if (is.null(table)) "null" else json_rows(table, 1L),
    object = encode_node(x, 1L)
  ), 0L)
}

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
  objects <- vector("list", length(written))
  for (at in seq_along(written)) {
    origin <- origin_of(as.name(paste0("..", at)), environment())
    is_name <- is.symbol(origin$code) || (is_string(origin$code) && !named[at])
    if (is_name && !named[at]) labels[at] <- as.character(origin$code)
    objects[at] <- list(
      if (is_name) find_object(as.character(origin$code), origin$env) else
        ...elt(at)
    )
  }
  names(objects) <- labels
  objects <- objects[!duplicated(labels, fromLast = TRUE)]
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

# A table has no notes and no status, so its counts bear this mark.
unfinished_label <- "of an unfinished run"

# Such a run is cheap for the wrong reason.
is_unfinished <- function(x) {
  codes <- c("unfinished", "script_failed", "script_killed", "exit_status")
  if (any(codes %in% note_codes(kept_notes(x)))) {
    TRUE
  } else if (inherits(x, "papi_script")) {
    if (is.na(x$status)) !all(x$statements$finished) else x$status != 0L
  } else if (is_profile_like(x)) {
    !(x[["profile"]] %||% x)$complete
  } else {
    is.data.frame(x) && has_limit(x, unfinished_label)
  }
}
