# Pure passes over native stacks: to make one stack of them and R's, and to tell
# from them what R's thread was doing.
#
# They take `natives`: a row for each frame, innermost first, with its `stack`,
# `object`, `flags`, `address`, the `start` of its function, how many of R's
# frames are `inner` to it, the `owner` of its object (see object_owners()) and
# the name that it is `exported` under.

unwinding_failed <- "<unwinding failed>"

# Leaves the native frames that are worth showing, outermost first. Those of R's
# evaluator go, and with them the helpers that it calls in stacks that are
# `interpreting`.
fold_evaluator <- function(natives, interpreting) {
  natives$run <- frame_runs(natives)
  natives$calls_pointer <- has_flag(natives, "calls_pointer")
  natives <- table_rows(natives, order(natives$stack, -seq_along(natives$run)))
  evaluates <- has_flag(natives, "evaluates")
  stack <- natives$stack
  owner <- natives$owner
  root <- is_outermost(stack)
  gap <- owner == "gap"
  whole <- !stack %in% stack[gap]
  run <- cumsum(root | evaluates)
  foreign <- owner %in% c("other", "base", "blas")
  within_foreign <- !leads(!foreign, root | evaluates)
  calls_foreign <- rev(!leads(rev(!foreign), rev(is_innermost(run))))
  entry <- foreign & previous(natives$calls_pointer) &
    (root | !previous(within_foreign))
  launching <- whole & (
    leads(owner %in% c("system", "ours"), root) |
      (leads(!evaluates, root) & stack %in% stack[evaluates])
  )
  shown <- ifelse(
    natives$run > 0L,
    within_foreign & (calls_foreign | owner == "system"),
    (within_foreign | !run %in% run[entry]) & !stack %in% interpreting
  )
  table_rows(natives, gap | (shown & !launching & !evaluates & owner != "ours"))
}

# `places` has the `object` and `address` of frames, and a row with `name`,
# `file` and `line` for each function there. A frame of R's own that has no name
# goes, as the R function that called it says more.
name_natives <- function(natives, places, paths) {
  keys <- c("object", "address")
  first <- match_rows(.subset(natives, keys), .subset(places, keys))
  group <- group_rows(.subset(places, keys))
  counts <- tabulate(group)[group[first]]
  counts[natives$owner == "gap"] <- 1L
  natives <- table_rows(natives, rep(seq_along(first), counts))
  at <- rep(first, counts) + sequence(counts) - 1L
  gap <- natives$owner == "gap"
  at[gap] <- NA
  object <- replace(paths[natives$object], gap, NA)
  name <- places$name[at]
  named <- !is.na(name)
  name[!named] <- sprintf("%s+0x%x", basename(object[!named]),
                          natives$start[!named])
  name[gap] <- unwinding_failed
  table_rows(
    new_table(stack = natives$stack, inner = natives$inner, name = name,
              file = places$file[at], line = places$line[at], object = object,
              named = named),
    named | natives$owner != "r"
  )
}

# A stack for each row of `pairs`, which names an `r` stack of `stacks`, a
# `native` one of `natives` or 0, and whether it is a `worker` thread's. The
# native frames are numbered on from R's `n` frames, of which `collector` stands
# for a garbage collection and so comes last.
join_stacks <- function(pairs, stacks, natives, n, collector) {
  r <- rows_of_stacks(stacks$stack, pairs$r)
  frame <- stacks$frame[r$row]
  collecting <- frame %in% collector
  native <- rows_of_stacks(natives$stack, pairs$native)
  gap <- natives$name[native$row] == unwinding_failed & !is_innermost(native$at)
  after <- tabulate(r$at[!collecting], nrow(pairs))[native$at] -
    natives$inner[native$row + gap]
  joined <- new_table(stack = c(r$at, native$at),
                      frame = c(frame, n + native$row))
  rows <- order(joined$stack, c(frame_depths(r$at), pmax.int(after, 1L)))
  elsewhere <- which(collecting)[pairs$worker[r$at[collecting]]]
  table_rows(joined, if (length(elsewhere)) setdiff(rows, elsewhere) else rows)
}

# Another thread cannot ask for R's stack, so each of its samples at `times`
# takes that of a sample of R's thread beside it: the wait that covers it, else
# the one that is `in_native` code, else the nearer. `own` has those samples'
# `time`, and the seconds that they `waited`.
nearest_own_sample <- function(times, own) {
  before <- pmax(findInterval(times, own$time), 1L)
  after <- pmin(before + 1L, nrow(own))
  later <- ifelse(own$in_native[before] == own$in_native[after],
                  own$time[after] - times < times - own$time[before],
                  own$in_native[after])
  covered <- own$waited[after] > 0 &
    (!own$in_native[before] | times >= own$time[after] - own$waited[after])
  ifelse(later | covered, after, before)
}

# "ns::f(std::vector<int>) const [clone .cold]" and "int ns::f<T>(T)" become the
# name alone.
plain_function_name <- function(names) {
  names <- sub("( \\[clone [^]]*\\])+$", "", names, perl = TRUE)
  names <- sub("[.](constprop|isra|part|cold|lto_priv|localalias)\\b.*$", "",
               names, perl = TRUE)
  names <- gsub("(anonymous namespace)::", "", names, fixed = TRUE)
  names <- sub("(?<!operator)(\\((?:[^()]++|(?1))*\\))( const| volatile| &+)*$",
               "", names, perl = TRUE)
  typed <- which(endsWith(names, ">") & !grepl("operator[ <>-]", names))
  names[typed] <- sub("^(?:(?:[^<> ]++|(<(?:[^<>]++|(?1))*>))+ )+", "",
                      names[typed], perl = TRUE)
  names
}

# Whose code an object is: the "system"'s, a "blas", that of R's "dispatch", of
# the rest of "base" R, or "other".
object_owners <- function(paths) {
  name <- tolower(basename(paths))
  folder <- dirname(paths)
  package <- ifelse(basename(folder) == "libs", basename(dirname(folder)), "")
  owner <- rep("other", length(paths))
  owner[package %in% c("stats", "utils", "tools", "graphics", "grDevices",
                       "grid", "splines", "parallel", "tcltk") |
          basename(folder) == "modules" &
            name %in% c("lapack.so", "internet.so", "r_x11.so", "r_de.so")] <-
    "base"
  owner[name %in% c("libr.so", "r")] <- "base"
  owner[package == "methods"] <- "dispatch"
  owner[grepl(blas_libraries, name, perl = TRUE)] <- "blas"
  owner[grepl(system_libraries, name, perl = TRUE)] <- "system"
  owner
}

blas_libraries <-
  "^lib(.*(blas|lapack|blis|flame|mkl_|armpl|libsci|sci_)|[st]?atlas)"
system_libraries <-
  "^(\\[vdso|ld-|lib(c|m|mvec|pthread|dl|rt|gcc_s|stdc[+][+])[-.])"

# The `owners` of frames, which may also be in "r" itself, "ours" or a "gap".
frame_owners <- function(natives, owners) {
  owner <- owners[natives$object]
  owner[has_flag(natives, "in_r")] <- "r"
  owner[has_flag(natives, "ours")] <- "ours"
  owner[has_flag(natives, "gap") | is.na(owner)] <- "gap"
  owner
}

# The evaluator's frames cut a stack into runs. Run 0 is the innermost, and each
# ends with such a frame, except for the outermost.
frame_runs <- function(natives) {
  passed <- cumsum(previous(has_flag(natives, "evaluates")))
  passed - passed[match(natives$stack, natives$stack)]
}

copying_functions <- c(
  "Rf_duplicate", "Rf_shallow_duplicate", "Rf_copyVector", "Rf_xlengthgets",
  "Rf_lengthgets", "R_duplicate_attr", "R_shallow_duplicate_attr"
)

# R turns numbers into text only when that is needed, which may be in a copy.
expanding_functions <- c("ALTSTRING_ELT", "ALTVEC_DATAPTR", "ALTVEC_DATAPTR_RO")

allocating_functions <- paste0(
  "^(Rf_alloc(Vector3?|Matrix|Array)|R_alloc|R_gc|R_chk_(calloc|realloc|free)|",
  "(__libc_)?(malloc|calloc|realloc|c?free|memalign)|posix_memalign|",
  "operator (new|delete).*)$"
)

# The cause of each of `n` stacks. The evaluator calls its own helpers by name,
# and primitives through a pointer, but for those that are flagged `on_vectors`.
stack_causes <- function(natives, n) {
  natives <- table_rows(natives, frame_runs(natives) == 0L)
  stack <- natives$stack
  owner <- natives$owner
  has <- function(rows) tabulate(stack[rows], n) > 0L
  evaluates <- has_flag(natives, "evaluates")
  by_pointer <- following(has_flag(natives, "calls_pointer")) &
    !is_innermost(stack)
  called_by_evaluator <- following(evaluates) & !is_innermost(stack)
  # R enters a package through a pointer, and the libraries that it is linked
  # with by name. A thread of a package has no evaluator.
  entry <- last_rows(stack, owner %in% c("other", "base", "dispatch"), n)
  entered <- owner[entry]
  entered[!by_pointer[entry] & has(owner == "r")] <- NA
  distinct <- unique(natives$exported)
  allocates <- natives$exported %in%
    distinct[grepl(allocating_functions, distinct, perl = TRUE)]

  cause <- rep("unknown", n)
  cause[has(evaluates)] <- "interpreter"
  cause[has((called_by_evaluator & owner != "ours" & by_pointer) |
              has_flag(natives, "on_vectors")) & has(evaluates)] <- "builtin"
  cause[has(has_flag(natives, "uncharted"))] <- "unknown"
  cause[entered %in% "dispatch"] <- "interpreter"
  cause[entered %in% "base"] <- "builtin"
  cause[entered %in% "other"] <- "compiled"
  cause[has(owner == "blas")] <- "blas"
  cause[has(allocates)] <- "memory"
  copies <- has_flag(natives, "copies") |
    natives$exported %in% copying_functions
  telling <- which(copies | natives$exported %in% expanding_functions)
  cause[has(copies)] <- "builtin"
  cause[has(telling[!duplicated(stack[telling]) & copies[telling]])] <- "copy"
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
