# Prints a library that this user can write to and that plain R searches,
# creating the personal one if there is no other.

libraries <- setdiff(.libPaths(), normalizePath(.Library))
chosen <- libraries[file.access(libraries, 2L) == 0L]
if (length(chosen) == 0L) {
  personal <- strsplit(Sys.getenv("R_LIBS_USER"), ":", fixed = TRUE)[[1L]]
  chosen <- path.expand(personal[1L])
  dir.create(chosen, recursive = TRUE, showWarnings = FALSE)
  if (file.access(chosen, 2L) != 0L) {
    stop("R's personal library ", chosen, " cannot be written. ",
         "Set R_LIBS_USER in ~/.Renviron to a directory that can.",
         call. = FALSE)
  }
}
cat("\n", chosen[1L], "\n", sep = "")
