# Pure passes that tell from native stacks what R's thread was doing.
#
# They take `natives`: a row for each frame, innermost first, with its `stack`,
# `object`, `flags`, `address`, the `start` of its function, the `owner` of its
# object (see object_owners()) and the name that it is `exported` under.

# See frame_flag in src/symbols/unwind.h.
frame_flags <- c(in_r = 1L, evaluates = 2L, calls_pointer = 4L, ours = 8L,
                 gap = 16L)

has_flag <- function(natives, flag) {
  bitwAnd(natives$flags, frame_flags[[flag]]) > 0L
}

# Whose code an object is: the "system"'s, a "blas", that of R's "dispatch", of
# the rest of "base" R, or "other".
object_owners <- function(paths) {
  name <- tolower(basename(paths))
  package <- sub("^.*/([^/]+)/libs/[^/]+$", "\\1", paths)
  owner <- rep("other", length(paths))
  owner[package %in% c("stats", "utils", "tools", "graphics", "grDevices",
                       "grid", "splines", "parallel", "tcltk") |
          basename(dirname(paths)) == "modules" &
            grepl("^(lapack|internet|r_x11|r_de)[.]so$", name)] <- "base"
  owner[name %in% c("libr.so", "r")] <- "base"
  owner[package == "methods"] <- "dispatch"
  owner[grepl("^lib.*(blas|lapack|blis|flame|mkl_|armpl|libsci|sci_)", name) |
          grepl("^lib[st]?atlas", name)] <- "blas"
  owner[grepl(paste0("^(\\[vdso|ld-|lib(c|m|mvec|pthread|dl|rt|gcc_s|",
                     "stdc[+][+])[-.])"), name)] <- "system"
  owner
}

# The same for frames, which may also be in "r" itself, "ours" or a "gap".
frame_owners <- function(natives, paths) {
  owner <- object_owners(paths)[natives$object]
  owner[has_flag(natives, "in_r")] <- "r"
  owner[has_flag(natives, "ours")] <- "ours"
  owner[has_flag(natives, "gap")] <- "gap"
  owner
}

# The evaluator's frames cut a stack into runs. Run 0 is the innermost, and each
# ends with such a frame, except for the outermost.
frame_runs <- function(natives) {
  passed <- cumsum(previous(has_flag(natives, "evaluates")))
  passed - passed[match(natives$stack, natives$stack)]
}

# The row of each stack's outermost frame, among `rows`.
outermost_row <- function(stack, rows, stacks) {
  rows <- rev(which(rows))
  rows[match(stacks, stack[rows])]
}

copying_functions <- c(
  "Rf_duplicate", "Rf_shallow_duplicate", "Rf_copyVector", "Rf_xlengthgets",
  "Rf_lengthgets", "R_duplicate_attr", "R_shallow_duplicate_attr"
)

allocating_functions <- paste0(
  "^(Rf_alloc(Vector3?|Matrix|Array)|R_alloc|R_gc|R_chk_(calloc|realloc|free)|",
  "(__libc_)?(malloc|calloc|realloc|c?free|memalign)|posix_memalign|",
  "operator (new|delete).*)$"
)

# The cause of each of `n` stacks. `landmarks` has the starts of the functions
# of R that are `copying`, and of those that work on `vectors` although the
# evaluator calls them by name. It calls all other primitives through a pointer,
# and its own helpers by name.
stack_causes <- function(natives, n, landmarks) {
  natives <- table_rows(natives, frame_runs(natives) == 0L)
  stacks <- seq_len(n)
  stack <- natives$stack
  owner <- natives$owner
  has <- function(rows) stacks %in% stack[rows]
  is_landmark <- function(starts) owner == "r" & natives$start %in% starts
  evaluates <- has_flag(natives, "evaluates")
  by_pointer <- following(has_flag(natives, "calls_pointer")) &
    !is_innermost(stack)
  called_by_evaluator <- following(evaluates) & !is_innermost(stack)
  # R enters a package through a pointer, and the libraries that it is linked
  # with by name. A thread of a package has no evaluator.
  entry <- outermost_row(stack, owner %in% c("other", "base", "dispatch"),
                         stacks)
  entered <- owner[entry]
  entered[!by_pointer[entry] & has(owner == "r")] <- NA
  distinct <- unique(natives$exported)
  allocates <- natives$exported %in%
    distinct[grepl(allocating_functions, distinct)]

  cause <- rep("unknown", n)
  cause[has(evaluates)] <- "interpreter"
  cause[has(called_by_evaluator & owner != "ours" &
              (by_pointer | is_landmark(landmarks$vectors)))] <- "builtin"
  cause[entered %in% "dispatch"] <- "interpreter"
  cause[entered %in% "base"] <- "builtin"
  cause[entered %in% "other"] <- "compiled"
  cause[has(owner == "blas")] <- "blas"
  cause[has(allocates)] <- "memory"
  cause[has(is_landmark(landmarks$copying) |
              natives$exported %in% copying_functions)] <- "copy"
  cause
}

# Gives each part of a sample's time a row of its own, with its `cause` and the
# `sample` that it came from. `running` is the cause of each sample's time on
# the CPU. Touching the new pages of a copy is a part of copying.
split_by_cause <- function(samples, running) {
  parts <- rbind(samples$count, samples$faulting, samples$starved,
                 samples$waiting)
  causes <- rbind(running, ifelse(running == "copy", "copy", "memory"),
                  rep_len("starved", length(running)),
                  rep_len("waiting", length(running)))
  alike <- causes[1L, ] == causes[2L, ]
  parts[1L, alike] <- parts[1L, alike] + parts[2L, alike]
  parts[2L, alike] <- 0
  kept <- which(parts > 0)
  new_table(sample = col(parts)[kept], count = parts[kept],
            cause = causes[kept])
}
