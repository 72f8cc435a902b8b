# What the explainer needs to know of each stack of a profile. Pure.

# A frame has the name of the method that dispatch chose, but not for rbind().
# `name` is that of each kind of frame, and `of` is from distinct_frames().
is_frame_method <- function(name, of) {
  binding <- of(match(name, c("rbind", "cbind"), 0L))
  (binding > 0L & binding == previous(binding, 0L)) |
    of(grepl("^tibble$|[.]tbl_df$|(^|[.])data[.](frame|table)$", name,
             perl = TRUE))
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
  last_row <- function(holds) last_rows(stack, holds, n)
  first_row <- function(holds) first_rows(stack, holds, n)
  distinct <- distinct_frames(frames)
  kinds <- distinct$kinds
  of <- distinct$of
  in_r <- kinds$kind == "r"
  name <- sub("^[[:alnum:].]+:::?", "", kinds$name, perl = TRUE)
  named <- in_r & !is.na(name) & !name %in% c("<GC>", top_level, too_deep)
  special <- named & !is_base_function(kinds)
  is_function <- of(named)
  place <- last_row(of(is_users_frame(kinds)))
  anchor <- first_known(place, last_row(of(special)), first_row(is_function),
                        first_row(TRUE))
  below <- seq_along(stack) > anchor[stack]
  owner <- last_row(is_function & !below)
  called <- first_row(is_function & below)
  callee <- last_row(of(special & kinds$name %in% familiar))
  callee <- first_known(replace(callee, which(callee <= anchor), NA), called)
  native <- hot_native(distinct, profile$text)
  calls <- profile$calls
  repeats <- !is.na(calls$loop) |
    bare_name(calls$name) %in% c("[", names(repeater_kinds))
  outer <- which(of(is_users_frame(kinds) & repeats[kinds$call]))
  outer <- outer[which(frames$call[outer] != frames$call[place][stack[outer]])]
  outer <- outer[!duplicated(group_rows(list(stack[outer],
                                             frames$call[outer])))]
  method <- first_row(is_function & below & is_frame_method(name, of))
  same <- of(match(name, name))
  new_table(
    call = frames$call[place], file = frames$file[place],
    line = frames$line[place],
    name = first_known(frames$name[owner], top_level),
    called = frames$name[called], callee = frames$name[callee],
    leaf = first_known(frames$name[last_row(is_function)], top_level),
    method = name[same[method]],
    native = frames$name[native$hot], object = frames$object[native$hot],
    native_file = frames$file[native$hot],
    native_line = frames$line[native$hot],
    routine = frames$name[native$last],
    gc = distinct$last(name == "<GC>") > 0L,
    compiling = distinct$last(kinds$name %in% compiler_entries) > 0L,
    activity = stack_activities(of(activity_of(name)), stack, below, n),
    context = sum_by(sqrt(frames$call[outer] + 0.5), stack[outer], n),
    recursive = tabulate(stack[of(special) & same == same[owner][stack]], n) >
      2L
  )
}

# The first of the `activities` that each function stands for.
activity_of <- function(name) {
  distinct <- unique(name)
  kind <- rep(NA_integer_, length(distinct))
  for (at in rev(seq_along(activities))) {
    kind[grepl(activities[[at]], distinct, perl = TRUE)] <- at
  }
  kind[match(name, distinct)]
}

stack_activities <- function(kind, stack, below, n) {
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
hot_native <- function(distinct, text) {
  kinds <- distinct$kinds
  # Only what runs below the innermost R function is at work.
  last_r <- distinct$last(kinds$kind == "r" & !kinds$name %in% "<GC>")
  last_row <- function(holds) {
    rows <- distinct$last(holds)
    replace(rows, rows <= last_r, NA)
  }
  native <- kinds$kind == "native" & !is.na(kinds$name)
  named <- native & (kinds[["named"]] %||% TRUE)
  foreign <- native & !is_system_library(kinds$object)
  list(last = last_row(foreign), hot = first_known(
    last_row(named & is_users_source(kinds$file, text)),
    last_row(named & foreign), last_row(named), last_row(native)
  ))
}

# Headers of libraries have their text too.
is_users_source <- function(file, text) {
  files <- unique(text$file)
  file %in% files[!grepl("/include/", files, fixed = TRUE)]
}

is_system_library <- function(object) {
  grepl(system_libraries, basename(as.character(object)), perl = TRUE)
}
