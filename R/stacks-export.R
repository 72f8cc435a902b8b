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
#' for a million events. They also split names at spaces and `#`, so those are
#' written as `_`.
#'
#' Both formats and profvis show native frames and every thread. In profvis,
#' native frames are blue, C files are listed beside the R ones, and threads
#' follow one another.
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
  x <- check_profile(x)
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
  stacks <- joined_stacks(without_marks(frames$label, "[;[:cntrl:]]"),
                          frames$stack)
  distinct <- unique(stacks)
  counts <- sum_by(stack_counts(x), match(stacks, distinct), length(distinct))
  sprintf("%s %.0f", distinct, counts)
}

# Replaces what a format would take for its own punctuation.
without_marks <- function(labels, pattern) {
  distinct <- unique(labels)
  gsub(pattern, "_", distinct)[match(labels, distinct)]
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
  frames$name <- function_labels(frames)
  unnamed <- is.na(frames$name)
  root <- is_outermost(frames$stack)
  frames$name[unnamed & root & is_innermost(frames$stack)] <- top_level
  frames$name[unnamed & !root] <- "<expr>"
  files <- unique(frames$file[!is.na(frames$line)])
  entries <- for_distinct(frames[c("name", "file", "line")], function(frame) {
    name <- without_marks(frame$name, "[\" #[:cntrl:]]")
    paste0(
      ifelse(is.na(frame$line), "",
             paste0(match(frame$file, files), "#", frame$line, " ")),
      ifelse(is.na(name), "", paste0("\"", name, "\" "))
    )
  })
  stacks <- joined_stacks(rev(entries), rev(frames$stack), "")
  c(
    sprintf("GC profiling: %ssample.interval=%.0f",
            if (length(files)) "line profiling: " else "",
            slices$size / if (is_time(x$event)) 1000 else 1),
    sprintf("#File %d: %s", seq_along(files),
            without_marks(files, "[[:cntrl:]]")),
    stacks[slices$stack]
  )
}
