skip_without_simulation <- function(events = NULL) {
  available <- papi.simulate.avail(events)
  testthat::skip_if_not(available, attr(available, "reason"))
}

# Builds and loads the workloads of known length, for the calling test.
local_simulated_kernels <- function(frame = parent.frame()) {
  # nolint start: object_usage_linter. These are in other helper files.
  skip_unless_x86()
  library <- fixture_library("simulated_kernels")
  # nolint end
  dyn.load(library)
  withr::defer(dyn.unload(library), frame)
  invisible(library)
}

# The counts of an expression as a plain named vector.
simulated_counts <- function(expr, events, ...) {
  table <- as.data.frame(system.event(expr, events, gcFirst = FALSE, ...))
  structure(table$count, names = table$event)
}
