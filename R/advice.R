# What to try where events cannot be counted.

# Sentences on simulating `events` with the call `call_text`, if that helps.
simulation_advice <- function(events, call_text) {
  character()
}

# The text of the outermost call into the package that is still running with
# none of the user's code in between.
user_call_text <- function() {
  package <- topenv()
  parents <- sys.parents()
  frame <- sys.nframe()
  found <- frame
  while (frame > 0L) {
    home <- topenv(environment(sys.function(frame)) %||% baseenv())
    if (identical(home, package)) {
      found <- frame
    } else if (!identical(home, .BaseNamespaceEnv)) {
      break
    }
    frame <- min(parents[frame], frame - 1L)
  }
  call <- sys.call(found)
  name <- if (is.function(call[[1L]])) "" else deparse(call[[1L]], nlines = 1L)
  text <- deparse(call, width.cutoff = 200L, nlines = 2L)
  if (!nzchar(name)) {
    "..."
  } else if (length(text) == 1L && nchar(text) <= 120L) {
    text
  } else {
    paste0(name, "(...)")
  }
}
