# Passes: pure functions from the stacks of a profile to simpler ones.

# The user's code never runs below these; what does is many frames deep.
compiler_entries <- paste0(
  "compiler:::", c("tryCmpfun", "tryCompile", "checkCompilerOptions")
)

# Hidden frames lose their name. They keep a line of the user's, since code that
# is passed to a function runs in that function's frame.
hide_own_frames <- function(frames, truncated) {
  name <- sub("^pbdPAPI:::?", "", frames$name)
  depth <- sequence(rle(frames$stack)$lengths)
  whole <- !frames$stack %in% truncated
  agrees <- name == name[frames$stack == 1L][depth]
  outer <- depth == 1L | (whole & leads(agrees %in% TRUE, depth == 1L))
  follows <- function(x) c(FALSE, x)[seq_along(x)]
  window <- name == "run_measured"
  after_window <- follows(window)
  own <- name %in% names(topenv())
  # From here on, a function may share its name with one of the package's.
  entered <- after_window | follows(name == "at_top_level")
  # What starts the code: the window, or whatever evaluates a script.
  starter <- leads(
    (outer | own | name %in% c("eval", "withVisible")) & !entered,
    depth == 1L
  )
  verb <- name %in% getNamespaceExports(topenv()) & !outer
  region <- verb & name == "papi.region"
  working <- (verb & !region) | follows(name %in% compiler_entries) |
    name == "enter_otherwise"
  inside <- region | leads(!after_window | verb, working, depth == 1L)
  hidden <- outer | starter | (inside & name != "<GC>")
  innermost_outer <- outer & !c(outer[-1L] & depth[-1L] > 1L, FALSE)
  windowed <- frames$stack %in% frames$stack[window & starter]
  unplaced <- is_own_file(frames$file) | (outer & !innermost_outer) |
    (starter & windowed & !window)
  frames$file[unplaced] <- NA
  frames$line[unplaced] <- NA
  frames$name[hidden] <- NA
  frames$name[depth == 1L & !whole] <- too_deep
  shown <- !is.na(frames$name) | !is.na(frames$line)
  empty <- depth == 1L & !frames$stack %in% frames$stack[shown]
  frames$name[empty] <- top_level
  table_rows(frames, shown | empty)
}

# Has `holds` been true ever since the latest `start`, with no `reset` between?
leads <- function(holds, start, reset = FALSE) {
  latest <- function(x) cummax(seq_along(x) * x)
  latest(start) > latest(!holds | (reset & !start))
}

# The package has lines of its own only if it was installed with its source.
is_own_file <- function(file) {
  own <- utils::getSrcDirectory(is_own_file)
  !is.na(file) & dirname(file) %in% own
}

# Stacks that differed only in hidden frames become one, numbered as they come.
merge_stacks <- function(frames, stack, count) {
  codes <- paste(match(frames$name, unique(frames$name)),
                 match(frames$file, unique(frames$file)), frames$line)
  keys <- vapply(split(codes, frames$stack), paste, "", collapse = ";")
  stack <- match(keys, keys)[stack]
  used <- unique(stack)
  frames$stack <- match(frames$stack, used)
  list(
    samples = new_table(stack = match(stack, used), count = count),
    frames = table_rows(frames, order(frames$stack, na.last = NA))
  )
}
