#' Hand a profile to other tools
#'
#' `papi.write.profile()` writes a profile for another viewer.
#' `papi.profvis()` opens it in profvis, labelled in the profile's own unit.
#'
#' | `format` | by default for | read by |
#' |---|---|---|
#' | `"pprof"` | `.pb.gz` | `go tool pprof`, speedscope and others |
#' | `"trace"` | `.trace.json` | Perfetto, and the tools of Chrome and Firefox |
#' | `"folded"` | `.folded`, `.collapsed` | flame graph tools |
#' | `"rprof"` | any other name | [summaryRprof()] and its like |
#'
#' pprof's samples have the labels `pid`, `thread` and, for an explanation,
#' `cause`. An explanation also has the values `own_time`, which is each
#' worker's time in full, and `allocated`, by line and innermost function. A
#' trace has a track for each thread, and shows when each function ran.
#'
#' Folded stacks carry exact counts. Rprof's format knows only samples of equal
#' weight, so the profile is cut into at most 100,000 of those, and the header's
#' `sample.interval` holds the events in each. Readers take that for
#' microseconds: for CPU time it is, and for any other event a "second" stands
#' for a million events. They also split names at spaces and `#`, so those are
#' written as `_`.
#'
#' All formats and profvis show native frames and every thread. In profvis,
#' native frames are blue, C files are listed beside the R ones, and threads
#' follow one another.
#'
#' @param x A [papi_profile], or an explanation or a script that has one.
#' @param file String: the path to write. An existing file is replaced.
#' @param format String: one of those above.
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
  profile <- profile_of(x)
  local_lenience()
  format <- check_choice(format %||%
                           profile_format(check_string(file, "file")) %||%
                           "rprof",
                         "format", c("rprof", names(profile_endings)))
  if (format == "pprof") {
    bytes <- pprof_bytes(x)
    return(write_atomically(file, function(path) {
      connection <- gzfile(path, "wb")
      on.exit(close(connection))
      writeBin(bytes, connection)
    }))
  }
  lines <- switch(format, folded = folded_lines, trace = trace_lines,
                  rprof_lines)
  write_text(enc2utf8(lines(profile)), file)
}

profile_endings <- c(pprof = "[.]pb[.]gz$", trace = "[.]trace[.]json$",
                     folded = "[.](folded|collapsed)$")

# NULL for a name that is of none.
profile_format <- function(file) {
  Find(function(format) grepl(profile_endings[[format]], file, TRUE),
       names(profile_endings))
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

#' @rdname papi.write.profile
#' @export
papi.profvis <- function(x, ...) {
  x <- profile_of(x)
  local_lenience()
  need_package("profvis", "papi.profvis()")
  # Its graph has one time line, on which threads would alternate.
  x$samples <- table_rows(x$samples, order(x$samples$thread))
  slices <- equal_slices(x, 1e4)
  if (length(slices$stack) == 0L) {
    stop_papi("argument", "`x` has no samples to show. Profile a longer run.")
  }
  # profvis makes the widget; its reader would lose the source text kept in `x`.
  seed <- tempfile(fileext = ".out")
  on.exit(unlink(seed), add = TRUE)
  writeLines(c("sample.interval=1000", "\"f\" ", "\"f\" "), seed)
  widget <- profvis::profvis(prof_input = seed, ...)
  x$frames$name <- function_labels(x$frames)
  x$frames <- without_header_lines(x$frames)
  files <- intersect(x$text$file, x$frames$file)
  widget$x$message$prof <- profvis_rows(x, slices$stack, files)
  widget$x$message$interval <- slices$size / if (is_time(x$event)) 1e6 else 1
  widget$x$message$prof_output <- NULL
  widget$x$message$files <- lapply(files, function(file) {
    kept <- table_rows(x$text, x$text$file == file)
    lines <- replace(character(max(kept$line)), kept$line, kept$text)
    list(filename = file, normpath = file,
         content = paste(lines, collapse = "\n"))
  })
  widget$x$message$highlight$native <- native_pattern(x$frames)
  widget$jsHooks$render <- list(list(
    code = relabel_script,
    data = list(unit = if (!is_time(x$event)) x$event)
  ))
  widget
}

# profvis gives a class to the frames whose labels match a pattern.
native_pattern <- function(frames) {
  labels <- unique(frames$name[frames$kind == "native" & !is.na(frames$name)])
  if (length(labels)) {
    literal <- gsub("([][(){}.*+?^$|\\\\])", "\\\\\\1", labels)
    paste0("^(", paste(literal, collapse = "|"), ")$")
  }
}

# One row for each frame of each slice. profvis places a function at the line
# that calls it, and shows the innermost line as a frame of its own.
profvis_rows <- function(x, stack, files) {
  frames <- table_rows(x$frames, x$frames$stack %in% stack)
  caller <- seq_along(frames$stack) - 1L
  caller[is_outermost(frames$stack)] <- NA
  calls <- new_table(stack = frames$stack, label = frames$name,
                     file = frames$file[caller], line = frames$line[caller])
  ends <- innermost(frames)
  ends <- new_table(
    stack = ends$stack, label = trimws(source_text(x, ends$file, ends$line)),
    file = ends$file, line = ends$line
  )
  rows <- bind_tables(list(calls, ends))
  at <- source_text(x, rows$file, rows$line)
  rows$label[is.na(rows$label)] <- trimws(at[is.na(rows$label)])
  rows$file[is.na(at)] <- NA
  rows$line[is.na(at)] <- NA
  rows <- table_rows(rows, !is.na(rows$label))
  of_stack <- split(seq_len(nrow(rows)),
                    factor(rows$stack, seq_len(max(stack))))[stack]
  depths <- lengths(of_stack)
  rows <- table_rows(rows, unlist(lapply(of_stack, rev)))
  new_table(
    time = rep(seq_along(stack), depths),
    depth = sequence(depths, from = depths, by = -1L), label = rows$label,
    filenum = match(rows$file, files), linenum = rows$line, memalloc = 0,
    meminc = 0, filename = rows$file
  )
}

# Hides memory, which is not sampled, and marks native frames. For events other
# than time, rewrites profvis's own labels whenever it draws them, but never the
# user's code.
relabel_script <- r"--(function(el, x, data) {
  var style = document.createElement("style");
  style.textContent = [".table-memory", ".treetable-memory", ".hide-memory"]
    .map(function(name) { return "#" + el.id + " " + name; }).join(",") +
    "{display: none !important}" +
    "#" + el.id + " .cell.native:not(.active) .rect {fill: #bdf}" +
    "#" + el.id + " .cell.native text {font-style: italic}";
  document.head.appendChild(style);
  function each(selector, change) {
    el.querySelectorAll(selector).forEach(change);
  }
  function replace(node, pattern, text) {
    var changed =
      node.textContent.replace(pattern, function() { return text; });
    if (changed !== node.textContent) node.textContent = changed;
  }
  function relabel() {
    each("td.infobox-title", function(title) {
      if (title.textContent === "Memory")
        title.parentNode.style.display = "none";
      if (!data.unit || !/otal time$/.test(title.textContent)) return;
      replace(title, / time$/, "");
      replace(title.nextSibling, /ms$/, " " + data.unit);
    });
    if (!data.unit) return;
    each("th.time", function(node) {
      replace(node, /^Time.*/, "Events");
    });
    each(".info-label", function(node) {
      replace(node, /ms$/, " " + data.unit);
    });
    each("[title*='otal time'], [title*='execution time']", function(node) {
      node.title = data.unit;
    });
  }
  relabel();
  new MutationObserver(relabel).observe(el, {childList: true, subtree: true});
})--"
