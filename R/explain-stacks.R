# What the explainer needs to know of each stack of a profile. Pure.

apply_functions <- c(
  "lapply", "sapply", "vapply", "mapply", "Map", "apply", "tapply", "rapply",
  "Reduce", "Filter", "replicate", "by", "outer", "map", "map2", "pmap", "walk",
  "map_", "map2_", "pmap_", paste0("map_", c("dbl", "int", "chr", "lgl", "dfr"))
)

# R's profiler names the method that dispatch chose, but not for rbind().
is_frame_method <- function(name) {
  name %in% c("data.frame", "tibble", "data.table") |
    (name %in% c("rbind", "cbind") & name == previous(name, "")) |
    grepl("[.](data[.]frame|tbl_df|data[.]table)$", name, perl = TRUE)
}

# To list them takes milliseconds, so it is done at installation.
base_names <- names(baseenv())

is_base_function <- function(name) {
  name %in% c(base_names, "FUN", "<Anonymous>", top_level, too_deep)
}

# `text` is from with_loops(). Gives a row for each stack:
#   file, line, name   the user's innermost line, and the function it is in.
#                      Without lines, `name` stands in for them
#   called, depth      the function that the line calls, and how many frames
#                      lie below the line
#   callee             the innermost of those outside base R, or else `called`
#   leaf               the innermost R function
#   method             the outermost data-frame method below the line
#   native, object, native_file, native_line   see hot_native()
#   libraries          the paths of all native code on it, as one string
#   loop               the first line of the outermost loop around the line
#   gc, compiling, looped, recursive           flags
stack_facts <- function(frames, text) {
  n <- max(0L, frames$stack)
  row <- seq_len(nrow(frames))
  last_row <- function(holds) {
    rows <- rev(which(holds))
    rows[match(seq_len(n), frames$stack[rows])]
  }
  first_row <- function(holds) {
    which(holds)[match(seq_len(n), frames$stack[which(holds)])]
  }
  count <- function(holds) tabulate(frames$stack[which(holds)], n)
  in_r <- frames$kind == "r"
  name <- sub("^[[:alnum:].]+:::?", "", frames$name, perl = TRUE)
  is_function <- in_r & !is.na(name) & !name %in% c("<GC>", top_level, too_deep)
  is_special <- is_function & !is_base_function(name)
  place <- last_row(in_r & !is.na(frames$line))
  anchor <- first_known(place, last_row(is_special),
                        first_row(is_function), first_row(row > 0L))
  below <- row > anchor[frames$stack]
  owner <- last_row(is_function & !below)
  called <- first_row(is_function & below)
  callee <- first_known(last_row(is_special & below), called)
  native <- hot_native(frames, text, last_row)
  loops <- text$loop[match_rows(frames[c("file", "line")],
                                text[c("file", "line")])]
  on_stack <- table_rows(frames[c("stack", "object")],
                         !duplicated(group_rows(frames[c("stack", "object")])))
  new_table(
    file = frames$file[place], line = frames$line[place],
    name = first_known(frames$name[owner], top_level),
    called = frames$name[called], callee = frames$name[callee],
    depth = count(is_function & below),
    leaf = first_known(frames$name[last_row(is_function)], top_level),
    method = name[first_row(is_function & below & is_frame_method(name))],
    native = frames$name[native], object = frames$object[native],
    native_file = frames$file[native], native_line = frames$line[native],
    libraries = vapply(split(on_stack$object, on_stack$stack), toString, ""),
    gc = count(name == "<GC>") > 0L,
    compiling = count(frames$name %in% compiler_entries) > 0L,
    loop = loops[place],
    looped = count(in_r & (name %in% apply_functions | !is.na(loops))) > 0L,
    recursive = count(is_special & name == name[owner][frames$stack]) > 2L
  )
}

first_known <- function(...) {
  Reduce(function(known, other) ifelse(is.na(known), other, known), list(...))
}

# The native frame that tells most: the innermost in the user's own source, or
# else with a name, and outside the C library if there is such a one.
hot_native <- function(frames, text, last_row) {
  native <- frames$kind == "native" & !is.na(frames$name)
  # Only what runs below the innermost R function is at work.
  last_r <- last_row(frames$kind == "r" & !frames$name %in% "<GC>")
  native <- native & seq_along(native) > first_known(last_r, 0L)[frames$stack]
  named <- native & (frames[["named"]] %||% TRUE)
  first_known(
    last_row(named & is_users_source(frames$file, text)),
    last_row(named & !is_system_library(frames$object)),
    last_row(named), last_row(native)
  )
}

# Headers of libraries have their text too.
is_users_source <- function(file, text) {
  file %in% text$file & !grepl("/include/", file, fixed = TRUE)
}

is_system_library <- function(object) {
  for_distinct(new_table(path = as.character(object)), function(objects) {
    object_owners(replace(objects$path, is.na(objects$path), "")) == "system"
  })
}

# Adds to each line the first line of the outermost `loop` around it, or NA.
# Text can so rule a finding out, but never raises one.
with_loops <- function(text) {
  text$loop <- rep(NA_integer_, nrow(text))
  for (rows in split(seq_len(nrow(text)), match(text$file, text$file))) {
    at <- text$line[rows]
    lines <- replace(character(max(at)), at, text$text[rows])
    text$loop[rows] <- loop_starts(lines)[at]
  }
  text
}

loop_starts <- function(lines) {
  old <- options(keep.parse.data = TRUE)
  on.exit(options(old))
  tokens <- tryCatch(
    suppressWarnings(utils::getParseData(parse(text = lines,
                                               keep.source = TRUE))),
    error = function(error) NULL
  )
  starts <- rep(NA_integer_, length(lines))
  is_loop <- tokens$id %in%
    tokens$parent[tokens$token %in% c("FOR", "WHILE", "REPEAT")]
  for (at in rev(which(is_loop))) {
    starts[tokens$line1[at]:tokens$line2[at]] <- tokens$line1[at]
  }
  starts
}
