# What the explainer needs to know of each stack of a profile. Pure.

# A frame has the name of the method that dispatch chose, but not for rbind().
is_frame_method <- function(name) {
  name %in% c("data.frame", "tibble", "data.table") |
    (name %in% c("rbind", "cbind") & name == previous(name, "")) |
    name %in% grep("[.](data[.]frame|tbl_df|data[.]table)$", unique(name),
                   value = TRUE)
}

# Frames of this kind run what they are given, and say nothing themselves.
is_base_function <- function(frames) {
  frames$package %in% "base" | frames$name %in% c("FUN", "<Anonymous>")
}

# Gives a row for each stack of `frames`, whose `calls` and `text` are those of
# the `profile`:
#   call               the user's innermost call
#   file, line, name   its line, and the function that it is in. Without lines,
#                      `name` stands in for them
#   called             the function that it calls
#   callee             the innermost of those that is `familiar` and outside
#                      base R, or else `called`
#   leaf               the innermost R function
#   method             the outermost data-frame method below the call
#   native, object, native_file, native_line   see hot_native()
#   routine            the innermost native function outside the C library
#   activity           what R does below the call: see `activities`
#   context            a number for the loops and applies that it runs in
#   gc, compiling, recursive                   flags
stack_facts <- function(frames, profile, familiar) {
  stack <- frames$stack
  n <- max(0L, stack)
  row <- seq_along(stack)
  last_row <- function(holds) last_rows(stack, holds, n)
  first_row <- function(holds) {
    which(holds)[match(seq_len(n), stack[which(holds)])]
  }
  count <- function(holds) tabulate(stack[which(holds)], n)
  in_r <- frames$kind == "r"
  name <- for_distinct(frames["name"], function(distinct) {
    sub("^[[:alnum:].]+:::?", "", distinct$name, perl = TRUE)
  })
  is_function <- in_r & !is.na(name) & !name %in% c("<GC>", top_level, too_deep)
  is_special <- is_function & !is_base_function(frames)
  place <- last_row(in_r & !is.na(frames$line))
  anchor <- first_known(place, last_row(is_special),
                        first_row(is_function), first_row(row > 0L))
  below <- row > anchor[stack]
  owner <- last_row(is_function & !below)
  called <- first_row(is_function & below)
  callee <- first_known(
    last_row(is_special & below & frames$name %in% familiar), called
  )
  native <- hot_native(frames, profile$text, last_row)
  calls <- profile$calls
  repeats <- !is.na(calls$loop) |
    bare_name(calls$name) %in% c("[", names(repeater_kinds))
  outer <- which(in_r & !is.na(frames$line) & repeats[frames$call] &
                   frames$call != frames$call[place][stack])
  outer <- outer[!duplicated(stack[outer] + n * as.double(frames$call[outer]))]
  new_table(
    call = frames$call[place], file = frames$file[place],
    line = frames$line[place],
    name = first_known(frames$name[owner], top_level),
    called = frames$name[called], callee = frames$name[callee],
    leaf = first_known(frames$name[last_row(is_function)], top_level),
    method = name[first_row(is_function & below & is_frame_method(name))],
    native = frames$name[native$hot], object = frames$object[native$hot],
    native_file = frames$file[native$hot],
    native_line = frames$line[native$hot],
    routine = frames$name[native$last],
    gc = count(name == "<GC>") > 0L,
    compiling = count(frames$name %in% compiler_entries) > 0L,
    activity = stack_activities(name, stack, below, n),
    context = sum_by(sqrt(frames$call[outer] + 0.5), stack[outer], n),
    recursive = count(is_special & name == name[owner][stack]) > 2L
  )
}

stack_activities <- function(name, stack, below, n) {
  distinct <- unique(name)
  kind <- rep(NA_integer_, length(distinct))
  for (at in rev(seq_along(activities))) {
    kind[grepl(activities[[at]], distinct, perl = TRUE)] <- at
  }
  kind <- kind[match(name, distinct)]
  rows <- which(below & !is.na(kind))
  rows <- rows[order(kind[rows])]
  names(activities)[kind[rows]][match(seq_len(n), stack[rows])]
}

# Numbers the lines, and the functions that stand in for lines.
place_groups <- function(costs) {
  group_rows(list(costs$file, costs$line,
                  replace(costs$name, !is.na(costs$line), NA)))
}

# The native frame that tells most, as `hot`: the innermost in the user's own
# source, or else with a name, and outside the C library if there is such a one.
hot_native <- function(frames, text, last_row) {
  native <- frames$kind == "native" & !is.na(frames$name)
  # Only what runs below the innermost R function is at work.
  last_r <- last_row(frames$kind == "r" & !frames$name %in% "<GC>")
  native <- native & seq_along(native) > first_known(last_r, 0L)[frames$stack]
  named <- native & (frames[["named"]] %||% TRUE)
  foreign <- native & !is_system_library(frames$object)
  list(last = last_row(foreign), hot = first_known(
    last_row(named & is_users_source(frames$file, text)),
    last_row(named & foreign), last_row(named), last_row(native)
  ))
}

# Headers of libraries have their text too.
is_users_source <- function(file, text) {
  files <- unique(text$file)
  file %in% files[!grepl("/include/", files, fixed = TRUE)]
}

is_system_library <- function(object) {
  for_distinct(new_table(path = as.character(object)), function(objects) {
    object_owners(replace(objects$path, is.na(objects$path), "")) == "system"
  })
}
