# Printing a profile, and its flame graph.

profile_heading <- function(x) {
  period <- if (x$method == "overflow" && !is_time(x$event)) {
    format_count(x$period)
  } else {
    paste(format_number(x$period / 1e6, 2L), "ms")
  }
  origin <- provenance(x$counts)
  wrap_lines(c(
    paste0(
      "Profile of ", x$event, ": ", trimws(format_count(x$total)),
      if (is_time(x$event)) " ns", if (nzchar(origin)) paste0(" [", origin, "]")
    ),
    if (nrow(x$samples)) {
      paste0(
        format_count(nrow(x$samples)), " samples by ", x$method,
        " (last period ", period, ") explain ",
        format_percent(x$explained), " of it."
      )
    }
  ))
}

one_decimal_percent <- function(share) {
  paste0(formatC(100 * share, format = "f", digits = 1L), "%")
}

hot_rows <- function(table, title, n) {
  table <- table_rows(table, seq_len(min(n, sum(table$total_share >= 0.0005))))
  columns <- list(
    c("self", format_count(table$self)),
    c("share", one_decimal_percent(table$self_share)),
    c("total", one_decimal_percent(table$total_share)),
    c(title, shorten(encodeString(table$name), 30L))
  )
  if (!is.null(table$text)) {
    used <- max(nchar(table_lines(columns), "width"))
    text <- gsub("[[:cntrl:]]", " ", table$text)
    text <- shorten(ifelse(is.na(text), "", text), max(78L - used, 4L))
    columns <- c(columns, list(c("", text)))
  }
  c("", table_lines(columns, right = 1:3))
}

#' @rdname papi_profile
#' @export
print.papi_profile <- function(x, n = 10, ...) {
  check_whole(n, "n")
  sampled <- nrow(x$samples) > 0L
  has_lines <- !all(is.na(x$frames$line))
  functions <- summary(x, "function")
  collecting <- functions$self_share[functions$name == "<GC>"]
  notes <- note_lines(result_notes(x))
  writeLines(c(
    profile_heading(x),
    if (has_lines) hot_rows(summary(x, "line"), "line", n),
    if (sampled) hot_rows(functions, "function", n),
    if (length(collecting) || length(notes)) "",
    if (length(collecting)) {
      paste0("Garbage collection (<GC>) has ", one_decimal_percent(collecting),
             " of the samples' events.")
    },
    notes
  ))
  invisible(x)
}

#' @export
result_notes.papi_profile <- function(x) {
  lineless <- nrow(x$samples) > 0L && all(is.na(x$frames$line))
  c(kept_notes(x), if (lineless) note("no_lines"))
}

# A table of `label`, `depth`, `left` and `right`: stacks side by side in
# alphabetical order, with a frame that neighbours share drawn once.
flame_boxes <- function(x) {
  frames <- labelled_frames(x, "function")
  code <- match(frames$label, sort(unique(frames$label)))
  paths <- joined_stacks(sprintf("%07d", code), frames$stack)
  rank <- order(paths, method = "radix")
  counts <- stack_counts(x)
  right <- cumsum(counts[rank])[order(rank)]
  depth <- sequence(rle(frames$stack)$lengths)
  node <- numeric(length(counts))
  boxes <- lapply(split(seq_along(depth), depth), function(rows) {
    rows <- rows[order(right[frames$stack[rows]])]
    stack <- frames$stack[rows]
    key <- node[stack] * max(code) + code[rows]
    node[stack] <<- match(key, key)
    first <- !duplicated(key)
    new_table(
      label = frames$label[rows[first]], depth = depth[rows[first]],
      left = (right - counts)[stack[first]],
      right = right[stack[!duplicated(key, fromLast = TRUE)]]
    )
  })
  bind_tables(boxes)
}

# The same name has the same colour in every graph.
flame_colours <- function(labels) {
  distinct <- unique(labels)
  hash <- vapply(distinct, function(label) sum(as.integer(charToRaw(label))), 0)
  colours <- grDevices::hcl(15 + (hash * 37) %% 65, 65, 72 + hash %% 15)
  colours[distinct == "<GC>"] <- "grey80"
  colours[match(labels, distinct)]
}

#' @rdname papi_profile
#' @export
plot.papi_profile <- function(x, ...) {
  old <- graphics::par(mar = c(4, 1.5, 3, 1.5))
  on.exit(graphics::par(old))
  graphics::plot.new()
  do.call(graphics::title, utils::modifyList(list(
    main = paste0(x$event, " [", provenance(x$counts), "]"),
    xlab = paste("Share of", format_count(sum(x$samples$count)),
                 if (is_time(x$event)) "ns" else "events", "in",
                 format_count(nrow(x$samples)), "samples by", x$method)
  ), list(...)))
  if (nrow(x$samples) == 0L) {
    graphics::text(0.5, 0.5, "No samples")
    return(invisible(x))
  }
  boxes <- flame_boxes(x)
  left <- boxes$left / max(boxes$right)
  right <- boxes$right / max(boxes$right)
  graphics::plot.window(0:1, c(0, max(boxes$depth, 8L)), xaxs = "i", yaxs = "i")
  graphics::axis(1L, 0:4 / 4, paste0(0:4 * 25L, "%"))
  size <- min(0.8, 0.6 / graphics::strheight("M"))
  graphics::rect(left, boxes$depth - 1, right, boxes$depth,
                 col = flame_colours(boxes$label),
                 border = if (size > 0.2) "white" else NA)
  room <- floor((right - left) / graphics::strwidth("n", cex = size)) - 1
  named <- room >= 3 & size > 0.3
  if (any(named)) {
    labels <- ifelse(nchar(boxes$label) > room,
                     paste0(substr(boxes$label, 1L, room - 1), ".."),
                     boxes$label)
    graphics::text(left[named], boxes$depth[named] - 0.5, labels[named],
                   pos = 4L, offset = 0.2, cex = size)
  }
  invisible(x)
}
