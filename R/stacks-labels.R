# What views call the functions, lines, libraries, threads and counts of a
# profile. Profiles have millions of frames but few distinct ones, so labels are
# made for those.

no_source <- "<no source>"
r_code <- "<R code>"

# The frames that have a function, a line or an object, as their `label`. Every
# stack keeps at least one.
labelled_frames <- function(x, by, headers = FALSE) {
  frames <- x$frames
  if (by == "line" && !headers) frames <- without_header_lines(frames)
  frames$label <- frame_labels(frames, by)
  if (!anyNA(frames$label)) {
    return(frames)
  }
  bare <- !frames$stack %in% frames$stack[!is.na(frames$label)] &
    is_innermost(frames$stack)
  frames$label[bare] <- if (by == "line") no_source else top_level
  table_rows(frames, !is.na(frames$label))
}

frame_labels <- function(frames, by) {
  switch(by,
    "function" = function_labels(frames),
    line = for_distinct(frames[c("file", "line")], line_labels),
    object = for_distinct(frames[c("kind", "object")], object_labels)
  )
}

for_distinct <- function(table, f) {
  group <- group_rows(table)
  f(table_rows(table, !duplicated(group)))[group]
}

function_labels <- function(frames) {
  native <- frames$kind == "native" & !is.na(frames$name)
  labels <- as.character(frames$name)
  labels[native] <- for_distinct(
    table_rows(frames[c("name", "object", "file")], native),
    function(functions) native_labels(functions, unique(labels[!native]))
  )
  labels
}

# A native function is known by its name, object and file. Its label has as much
# of those as tells it from the others, and from the names that are `taken`.
native_labels <- function(functions, taken) {
  name <- functions$name
  owner <- group_rows(functions[c("name", "object")])
  known <- !is.na(functions$file)
  by_file <- known & owner %in% owner[known][duplicated(owner[known])]
  first <- !duplicated(owner)
  by_object <- name %in% c(taken, name[first][duplicated(name[first])])
  object <- path_ends(functions$object)
  object[is.na(object)] <- "native"
  origin <- paste0(ifelse(by_object, object, ""),
                   ifelse(by_object & by_file, ", ", ""),
                   ifelse(by_file, path_ends(functions$file), ""))
  ifelse(nzchar(origin), paste0(name, " (", origin, ")"), name)
}

# The arguments of C++ templates run to hundreds of characters.
without_templates <- function(labels) {
  gsub("(?:(?<=\\w)(?<!operator)|(?<=[])]))(<(?:[^<>]++|(?1))*>)", "<>", labels,
       perl = TRUE)
}

line_labels <- function(places, shortened = file_labels) {
  labels <- paste0(shortened(places$file), ":", places$line, recycle0 = TRUE)
  replace(labels, is.na(places$line), NA)
}

# Of rows with `file`, `line` and the `name` of a function that stands in.
place_labels <- function(rows) {
  ifelse(is.na(rows$line), call_labels(rows$name), line_labels(rows, path_ends))
}

call_labels <- function(name) {
  plain <- make.names(name) == name | grepl("::|[$]", name)
  ifelse(startsWith(name, "<"), name,
         ifelse(plain, paste0(name, "()"), paste0("`", name, "`")))
}

object_labels <- function(frames) {
  labels <- file_labels(frames$object)
  labels[is.na(labels)] <- "<unknown library>"
  replace(labels, frames$kind != "native", r_code)
}

thread_labels <- function(x, thread) {
  name <- x$threads$name[match(thread, x$threads$thread)]
  # A thread that was not given a name has that of the process.
  name[name %in% x$threads$name[x$threads$thread == 1L]] <- NA
  labels <- paste0("thread ", thread,
                   ifelse(is.na(name), "", paste0(" (", name, ")")),
                   recycle0 = TRUE)
  replace(labels, thread == 1L, "R's thread")
}

# Base names, but whole paths for distinct files of one name.
file_labels <- function(file) {
  ends <- path_ends(file)
  clash <- grepl("/", ends, fixed = TRUE)
  replace(ends, clash, file[clash])
}

# The fewest last parts of each path that tell it from the others.
path_ends <- function(path) {
  distinct <- unique(as.character(path[!is.na(path)]))
  parts <- strsplit(distinct, "/", fixed = TRUE)
  ends <- character(length(distinct))
  unclear <- seq_along(distinct)
  for (kept in seq_len(max(0L, lengths(parts)))) {
    ends[unclear] <- vapply(parts[unclear], function(one) {
      paste(utils::tail(one, kept), collapse = "/")
    }, "")
    unclear <- which(ends %in% ends[duplicated(ends)])
  }
  ends[distinct == ""] <- "<console>"
  ends[match(path, distinct)]
}

source_text <- function(x, file, line) {
  wanted <- list(as.character(file), line)
  x$text$text[match_rows(wanted, list(x$text$file, x$text$line))]
}

whole_percent <- function(share) {
  ifelse(share < 0.005, "<1%", sprintf("%.0f%%", 100 * share))
}

one_decimal_percent <- function(share) {
  tiny <- (share > 0 & share < 0.0005) %in% TRUE
  paste0(ifelse(tiny, "<", ""),
         formatC(100 * replace(share, tiny, 0.001), format = "f", digits = 1L),
         "%", recycle0 = TRUE)
}
