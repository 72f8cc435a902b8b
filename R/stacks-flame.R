# The call tree of a profile, and its flame graph.

# A box for each node of the call tree, callers first: the `label`, `kind` and
# `object` of its function, its `depth`, the row of its `parent` (0 for none),
# its `self` count, and the counts `left` and `right` between which it lies.
# With `lines`, each `file` and `line` of a function has a box, and a `place`.
#
# Boxes of less than the share `least` are left out, and at most `most` kept.
# Attributes say whether the tree is `whole`, and whether recursion is `folded`;
# and give the deepest box of each stack as its `leaf`, and whether it `ends`
# there.
flame_boxes <- function(x, lines = FALSE, least = 0, most = Inf) {
  frames <- flame_frames(x, lines)
  counts <- stack_counts(x)
  short <- if (is_too_tall(frames, counts)) without_recursion(frames)
  folded <- isTRUE(nrow(short) < nrow(frames))
  if (folded) frames <- short
  code <- group_rows(frames[c("label", "file", "line")])
  node <- call_paths(frames$stack, code)
  width <- sum_by(counts[frames$stack], node, max(0L, node))
  self <- sum_by(counts[frames$stack] * is_innermost(frames$stack), node,
                 length(width))
  too_small <- if (length(width) > most) -sort(-width)[most + 1L] else 0
  kept <- which(width >= least * sum(counts) & width > too_small)

  first <- match(kept, node)
  boxes <-
    table_rows(frames[c("label", "kind", "object", "file", "line", "package")],
               first)
  places <- table_rows(frames[c("file", "line")], !duplicated(code))
  boxes$place <- line_labels(places, path_ends)[code[first]]
  boxes$depth <- frame_depths(frames$stack)[first]
  boxes$parent <- match(previous(node, 0L)[first], kept)
  boxes$parent[boxes$depth == 1L] <- 0L
  boxes$self <- self[kept]
  leaf <- last_rows(frames$stack, node %in% kept, length(counts))
  structure(side_by_side(boxes, width[kept]), folded = folded,
            leaf = match(node[leaf], kept),
            ends = is_innermost(frames$stack)[leaf],
            whole = length(kept) == sum(width > 0))
}

flame_frames <- function(x, lines) {
  if (lines) {
    frames <- x$frames
    frames$label <- function_labels(frames)
    frames$label[is.na(frames$label)] <- ""
  } else {
    frames <- labelled_frames(x, "function")
    frames$file[] <- NA
    frames$line[] <- NA
  }
  frames
}

most_levels <- 40L
least_visible <- 1 / 2000
folded_remark <- "Recursion is folded into one round."

is_too_tall <- function(frames, counts) {
  tall <- tabulate(frames$stack, length(counts)) > most_levels
  sum(counts[tall]) > least_visible * sum(counts)
}

longest_round <- 8L

# Of functions that call each other round and round, the last round stays.
without_recursion <- function(frames) {
  label <- match(frames$label, frames$label)
  rows <- seq_along(label)
  for (period in rep(seq_len(longest_round), 2L)) {
    later <- rows[seq_along(rows) + period]
    same <- (label[rows] == label[later] &
               frames$stack[rows] == frames$stack[later]) %in% TRUE
    runs <- rle(same)$lengths
    rows <- rows[!same | sequence(runs) > rep(runs - runs %% period, runs)]
  }
  table_rows(frames, rows)
}

# Callees stand on their caller from its left end, by name and line.
side_by_side <- function(boxes, width) {
  rank <- order(boxes$parent, boxes$label, boxes$file, boxes$line,
                method = "radix")
  parent <- boxes$parent[rank]
  before <- cumsum(width[rank]) - width[rank]
  left <- numeric(length(width))
  left[rank] <- before - before[match(parent, parent)]
  for (rows in split(seq_along(left), boxes$depth)[-1L]) {
    left[rows] <- left[rows] + left[boxes$parent[rows]]
  }
  boxes$left <- left
  boxes$right <- left + width
  boxes
}

# The same name has the same colour in every graph.
flame_colours <- function(labels, kind) {
  distinct <- unique(labels)
  hash <- vapply(distinct, function(label) sum(as.integer(charToRaw(label))), 0)
  hash <- hash[match(labels, distinct)]
  colours <- ifelse(
    kind == "native",
    grDevices::hcl(215 + (hash * 37) %% 45, 38, 74 + hash %% 13),
    grDevices::hcl(15 + (hash * 37) %% 65, 65, 72 + hash %% 15)
  )
  replace(colours, labels %in% c("<GC>", ""), "grey85")
}

#' @rdname papi_profile
#' @export
plot.papi_profile <- function(x, ..., lines = TRUE, thread = NULL) {
  local_lenience()
  lines <- check_flag(lines, "lines")
  shown <- of_threads(x, thread)
  local_par(mar = c(4, 1.5, 3, 1.5))
  graphics::plot.new()
  origin <- provenance(x$counts)
  do.call(graphics::title, utils::modifyList(list(
    main = paste0(x$event, if (nzchar(origin)) paste0(" [", origin, "]")),
    xlab = flame_axis_title(shown)
  ), list(...)))
  if (sum(shown$samples$count) == 0) {
    graphics::text(0.5, 0.5, "No samples")
    return(invisible(x))
  }
  boxes <- flame_boxes(shown, lines, least_visible)
  boxes$left <- boxes$left / sum(shown$samples$count)
  boxes$right <- boxes$right / sum(shown$samples$count)
  graphics::plot.window(0:1, c(0, max(boxes$depth, 8L)), xaxs = "i", yaxs = "i")
  graphics::axis(1L, 0:4 / 4, paste0(0:4 * 25L, "%"))
  draw_boxes(boxes)
  flame_key(any(boxes$kind == "native"), attr(boxes, "folded"))
  invisible(x)
}

flame_axis_title <- function(x) {
  unit <- event_units(x$event)
  paste0("Share of ", format_amount(sum(x$samples$count), unit),
         if (!nzchar(unit)) " events", " in ", samples_phrase(x))
}

draw_boxes <- function(boxes) {
  size <- min(0.8, 0.6 / graphics::strheight("M"))
  graphics::rect(boxes$left, boxes$depth - 1, boxes$right, boxes$depth,
                 col = flame_colours(boxes$label, boxes$kind),
                 border = ifelse(size > 0.2 & boxes$right - boxes$left > 0.003,
                                 "white", NA))
  room <- floor((boxes$right - boxes$left) /
                  graphics::strwidth("n", cex = size)) - 1
  named <- room >= 3 & size > 0.3
  if (any(named)) {
    boxes <- table_rows(boxes, named)
    graphics::text(boxes$left, boxes$depth - 0.5,
                   box_texts(boxes, room[named], size), pos = 4L, offset = 0.2,
                   cex = size, font = ifelse(boxes$kind == "native", 3L, 1L))
  }
}

# The fullest of these that fits: name and place, name and line, name.
box_texts <- function(boxes, room, size) {
  name <- gsub("[[:cntrl:]]", " ", without_templates(boxes$label))
  place <- gsub("[[:cntrl:]]", " ", boxes$place)
  margin <- graphics::strwidth("n", cex = size)
  fits <- function(text) {
    graphics::strwidth(text, cex = size) + margin <= boxes$right - boxes$left
  }
  texts <- ifelse(fits(name), name, paste0(substr(name, 1L, room - 1), ".."))
  for (fuller in list(paste0(name, ":", boxes$line),
                      trimws(paste0(name, "  ", place)))) {
    texts <- ifelse(!is.na(place) & fits(fuller), fuller, texts)
  }
  texts
}

flame_key <- function(native, folded) {
  if (native) {
    graphics::legend(
      "bottomright", c("R", "native"), text.font = c(1L, 3L), border = NA,
      fill = flame_colours(c("R", "C"), c("r", "native")), horiz = TRUE,
      bty = "n", cex = 0.8, inset = c(0, 1), xpd = NA
    )
  }
  if (folded) graphics::mtext(folded_remark, adj = 0, cex = 0.7)
}
