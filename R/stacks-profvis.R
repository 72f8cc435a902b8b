# Showing a profile in profvis, which takes every profile for one of time.

#' @rdname papi.write.profile
#' @export
papi.profvis <- function(x, ...) {
  x <- check_profile(x)
  need_package("profvis", "papi.profvis()")
  # Its graph has one time line, on which threads would alternate.
  x$samples <- table_rows(x$samples, order(x$samples$thread))
  slices <- equal_slices(x, 1e4)
  if (length(slices$stack) == 0L) {
    stop_papi("argument", "`x` has no samples to show. Profile a longer run.")
  }
  # profvis makes the widget; its reader would lose the source text kept in `x`.
  seed <- tempfile(fileext = ".out")
  on.exit(unlink(seed))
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
