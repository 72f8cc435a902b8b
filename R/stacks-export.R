#' Hand a profile to other tools
#'
#' `papi.write.profile()` writes a profile as an [Rprof()] file, for
#' [summaryRprof()] and its like, or as folded stacks, for flame graph tools.
#' `papi.profvis()` opens it in profvis, labelled in the profile's own unit.
#'
#' Folded stacks carry exact counts. Rprof's format knows only samples of equal
#' weight, so the profile is cut into at most 100,000 of those, and the header's
#' `sample.interval` holds the events in each. Readers take that for
#' microseconds: for CPU time it is, and for any other event a "second" stands
#' for a million events.
#'
#' @param x A [papi_profile].
#' @param file String: the path to write. An existing file is replaced.
#' @param format String: `"rprof"` or `"folded"`. By default, a file whose name
#'   ends in `.folded` or `.collapsed` gets folded stacks.
#' @param ... Passed to [profvis::profvis()], such as `height` or `split`.
#' @return `papi.write.profile()` returns `file`, invisibly. `papi.profvis()`
#'   returns an HTML widget, which opens when it is printed.
#' @examples
#' p <- papi.profile(for (i in 1:5) sort(runif(5e5)))
#' file <- tempfile(fileext = ".folded")
#' papi.write.profile(p, file)
#' head(readLines(file))
#'
#' if (requireNamespace("profvis", quietly = TRUE)) widget <- papi.profvis(p)
#' @export
papi.write.profile <- function(x, file, format = NULL) {
  check_profile(x)
  folded <- grepl("[.](folded|collapsed)$", check_string(file, "file"), TRUE)
  format <- check_choice(format %||% if (folded) "folded" else "rprof",
                         "format", c("rprof", "folded"))
  lines <- if (format == "folded") folded_lines(x) else rprof_lines(x)
  write_atomically(file, function(path) {
    writeLines(enc2utf8(lines), path, useBytes = TRUE)
  })
}

folded_lines <- function(x) {
  frames <- labelled_frames(x, "function")
  stacks <- joined_stacks(gsub("[;[:cntrl:]]", "_", frames$label), frames$stack)
  distinct <- unique(stacks)
  counts <- sum_by(stack_counts(x), match(stacks, distinct), length(distinct))
  sprintf("%s %.0f", distinct, counts)
}

# Cuts the run into at most `most` slices of `size` events, a round number, and
# gives the `stack` in the middle of each.
equal_slices <- function(x, most) {
  ends <- cumsum(x$samples$count)
  total <- sum(x$samples$count)
  least <- max(total / min(most, max(1000, 5 * length(ends))),
               if (is_time(x$event)) 1000 else 1)
  sizes <- 10^floor(log10(least)) * c(1, 2, 5, 10)
  size <- sizes[sizes >= least][1L]
  middles <- (seq_len(round(total / size)) - 0.5) * size
  sample <- findInterval(middles, ends, left.open = TRUE) + 1L
  list(size = size, stack = x$samples$stack[sample])
}

# A line without a function belongs to the function around it, unless that has
# reached a line of its own; at the root it stays as it is.
rprof_lines <- function(x, slices = equal_slices(x, 1e5)) {
  frames <- x$frames
  unnamed <- is.na(frames$name)
  root <- !duplicated(frames$stack)
  alone <- root & !duplicated(frames$stack, fromLast = TRUE)
  frames$name[unnamed & alone] <- top_level
  frames$name[unnamed & !root] <- "<expr>"
  files <- unique(frames$file[!is.na(frames$file)])
  entries <- paste0(
    ifelse(is.na(frames$line), "",
           paste0(match(frames$file, files), "#", frames$line, " ")),
    ifelse(is.na(frames$name), "",
           paste0("\"", gsub("[\"[:cntrl:]]", "'", frames$name), "\" "))
  )
  stacks <- vapply(split(rev(entries), rev(frames$stack)), paste, "",
                   collapse = "")
  c(
    sprintf("GC profiling: %ssample.interval=%.0f",
            if (length(files)) "line profiling: " else "",
            slices$size / if (is_time(x$event)) 1000 else 1),
    sprintf("#File %d: %s", seq_along(files), files),
    unname(stacks[slices$stack])
  )
}
