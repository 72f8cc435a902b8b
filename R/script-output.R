# Where the result of a script goes: to the terminal, a file or a folder.

cli_complain <- function(error) {
  cli_write(paste("rpapi:", conditionMessage(error)), stderr())
  FALSE
}

cli_refuse <- function(error) {
  cli_complain(error)
  quit("no", 2L, FALSE)
}

# A reader such as `head` may stop reading when it likes. That is the only
# failure to write that R makes an error of.
cli_write <- function(lines, stream = stdout()) {
  force(lines)
  try(silent = TRUE, {
    writeLines(lines, stream)
    flush(stream)
  })
}

printed_lines <- function(x) utils::capture.output(print(x))

is_result_file <- function(path) {
  grepl("[.](json|csv)$", path, ignore.case = TRUE) & !dir.exists(path)
}

is_page <- function(path) grepl("[.]html?$", path, ignore.case = TRUE)

# Only what has a profile can be a page.
check_output_file <- function(file, profiled = FALSE) {
  if (profiled && is_page(file)) {
    check_report_packages()
  } else if (if (is.null(profile_format(file))) !is_result_file(file) else
               !profiled) {
    endings <- enumerate(c(".json", ".csv",
                           if (profiled) c(".html", ".pb.gz", ".trace.json")),
                         "or")
    stop_argument("-o", paste("a file that ends in", endings), file)
  }
  check_writable(path.expand(file))
}

# The `file` that -o means for this process, and whether it is `quiet`. The path
# is absolute, since the script may change its directory.
output_target <- function(output, place, profiled = FALSE) {
  if (!nzchar(output)) {
    return(NULL)
  }
  output <- path.expand(output)
  per_rank <- endsWith(output, "/") || dir.exists(output) ||
    !grepl("[.]([[:alpha:]]{1,4}|folded|collapsed)$", basename(output))
  if (per_rank) {
    dir.create(output, showWarnings = FALSE, recursive = TRUE)
    output <- file.path(output, rank_file_name(place$rank))
  } else if (isTRUE(place$ranks > 1L) || isTRUE(place$rank > 0L)) {
    stop_papi("argument", "Every rank would write ", quoted(output), ". Give ",
              "-o a folder, for one file per rank.")
  }
  check_output_file(output, profiled)
  list(file = file.path(normalizePath(dirname(output)), basename(output)),
       quiet = isTRUE(place$rank > 0L), place = if (per_rank) place)
}

# Gives FALSE if the result could not be saved. The file comes first: the
# terminal may be gone.
cli_report <- function(result, target, stream = stderr()) {
  failure <- if (!is.null(target)) {
    tryCatch(save_to_target(result, target), error = identity)
  }
  unsaved <- inherits(failure, "error")
  if (unsaved || !isTRUE(target$quiet)) {
    options(width = 80L)
    cli_write(one_line(c("", printed_lines(result))), stream)
  }
  if (unsaved) cli_complain(failure) else TRUE
}

save_to_target <- function(result, target) {
  if (is_page(target$file)) {
    papi.report(result, target$file, open = FALSE)
  } else if (!is.null(profile_format(target$file))) {
    papi.write.profile(result, target$file)
  } else if (is.null(target$place)) {
    papi.save(result, target$file)
  } else {
    papi.save(result, claim_rank_file(target$file, target$place))
  }
}
