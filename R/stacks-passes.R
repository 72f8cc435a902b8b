# Passes: pure functions from the frames of a profile to fewer or plainer ones.

# Leaves the user's frames. Stack 1 must be the one at which sampling began, and
# `truncated` names the stacks that lack their outer frames.
users_frames <- function(frames, truncated = integer()) {
  native <- (frames[["kind"]] %||% character(nrow(frames))) == "native"
  roles <- frame_roles(table_rows(frames, !native), truncated)
  # A native frame is judged by the R frame that called it.
  roles <- table_rows(roles, cumsum(!native))
  frames <- blank_frames(
    frames,
    nameless = ifelse(native, roles$own_natives, roles$hidden),
    placeless = ifelse(native, roles$own_natives,
                       roles$own_place | is_own_file(frames$file))
  )
  drop_blank_frames(mark_truncated(frames, truncated))
}

# The functions in which verbs evaluate the user's code.
window_functions <- c("measured_code", "run_turns")

# For each R frame: is it `hidden`, and are the line that it has reached and the
# native code that it calls none of the user's? A hidden frame may be at a line
# of the user's, since code that is passed to a function runs in its frame.
frame_roles <- function(frames, truncated) {
  name <- sub("^pbdPAPI:::?", "", frames$name, perl = TRUE)
  root <- is_outermost(frames$stack)
  outer <- is_outer(name, frames$stack, truncated)
  launcher <- is_launcher(name, frames$stack, outer)
  working <- is_own_work(name, root, outer)
  window <- name %in% window_functions
  evaluating <- window | name == "papi.region"
  windowed <- frames$stack %in% frames$stack[window & launcher]
  hidden <- outer | launcher | (working & name != "<GC>")
  own <- working | (hidden & name %in% names(topenv()))
  new_table(
    hidden = hidden,
    own_place = following(outer & !root) | (launcher & windowed & !window),
    own_natives = following((outer | launcher) & !root) | (own & !evaluating)
  )
}

# The frames that were there already when sampling began.
is_outer <- function(name, stack, truncated) {
  root <- is_outermost(stack)
  agrees <- name == name[stack == 1L][frame_depths(stack)]
  root | (!stack %in% truncated & leads(agrees %in% TRUE, root))
}

# What starts the code, down to the window. Below that, a function may share its
# name with one of the package's. So it may in a stack that R itself began,
# which has nothing in common with the first.
is_launcher <- function(name, stack, outer) {
  root <- is_outermost(stack)
  entered <- is_called_by(window_functions, name, root)
  known <- outer | name %in% c(names(topenv()), window_functions, "eval",
                               "withVisible", "withCallingHandlers")
  leading <- leads(known & !entered, root)
  launched <- (outer & !root) | name %in% window_functions
  leading & (root | stack %in% stack[leading & launched])
}

# The user's code never runs below these; what does is many frames deep.
compiler_entries <- paste0(
  "compiler:::", c("tryCmpfun", "tryCompile", "checkCompilerOptions")
)

# What R calls, each through a small wrapper, while a script is watched.
script_hooks <- c("statement_ended", "hear_failure", "end_watch")

# Those, the inside of R's compiler, and that of a verb that the code calls,
# down to where the verb runs code of the user's.
is_own_work <- function(name, root, outer) {
  verb <- name %in% getNamespaceExports(topenv()) & !outer
  region <- verb & name == "papi.region"
  hook <- name %in% script_hooks & !outer
  begins <- (verb & !region) | is_called_by(compiler_entries, name, root) |
    name == "enter_otherwise" | hook | (following(hook) & !root)
  entered <- is_called_by(window_functions, name, root)
  region | leads(verb | !entered, begins, root)
}

is_called_by <- function(callers, name, root) {
  previous(name %in% callers) & !root
}

# Has `holds` been true ever since the latest `start`, with no `reset` between?
leads <- function(holds, start, reset = FALSE) {
  latest <- function(x) cummax(seq_along(x) * x)
  latest(start) > latest(!holds | (reset & !start))
}

# The package has lines of its own only if it was installed with its source.
is_own_file <- function(file) {
  distinct <- unique(file[!is.na(file)])
  file %in% distinct[dirname(distinct) %in% utils::getSrcDirectory(is_own_file)]
}

blank_frames <- function(frames, nameless, placeless) {
  frames$name[nameless] <- NA
  frames$file[placeless] <- NA
  frames$line[placeless] <- NA
  frames
}

mark_truncated <- function(frames, truncated) {
  cut <- is_outermost(frames$stack) & frames$stack %in% truncated
  frames$name[cut] <- too_deep
  frames
}

# A stack with nothing left to show is the top level.
drop_blank_frames <- function(frames) {
  shown <- !is.na(frames$name) | !is.na(frames$line)
  empty <- is_outermost(frames$stack) & !frames$stack %in% frames$stack[shown]
  frames$name[empty] <- top_level
  table_rows(frames, shown | empty)
}

# Where the system, a compiler, R and installed packages keep their headers.
library_headers <- paste(
  "^/usr/(local/)?include/", "/include/c[+][+]/", "/lib(64)?/(gcc|clang)/",
  "/R/include/", "(library|[0-9][.][0-9]+|-gnu)/[[:alnum:].]+/include/",
  sep = "|"
)

# A line in a library's header gives way to the native line that uses it, as a
# function of R without source does to its caller.
without_header_lines <- function(frames) {
  files <- unique(frames$file)
  native <- frames$kind == "native" & !is.na(frames$line)
  header <- native & frames$file %in% files[grepl(library_headers, files)]
  if (!any(header)) {
    return(frames)
  }
  used <- leads(frames$kind == "native", native & !header,
                is_outermost(frames$stack))
  blank_frames(frames, nameless = FALSE, placeless = header & used)
}
