# Pure passes that make one stack of R's frames and the native ones.
# stacks-causes.R describes the table `natives`.

unwinding_failed <- "<unwinding failed>"

# Leaves the native frames that are worth showing, outermost first, each with
# its `run`. Those of R's evaluator go, and with them the helpers that it calls
# in stacks that are `interpreting`, and all that ran already in the stack
# `first`, where sampling began.
fold_evaluator <- function(natives, interpreting, first = 0L) {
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
  natives <- table_rows(natives, gap | (shown & !launching & !evaluates &
                                          owner != "ours"))
  table_rows(natives, !was_running(natives, first))
}

was_running <- function(natives, first) {
  outer <- natives$stack == first & natives$run > 0L
  depth <- frame_depths(natives$stack)
  same <- natives$address == natives$address[outer][depth] &
    natives$object == natives$object[outer][depth] & natives$run > 0L
  natives$stack == first | leads(same %in% TRUE, is_outermost(natives$stack))
}

# `places` has the `object` and `address` of frames, and a row with `name`,
# `file` and `line` for each function there. A frame of R's own that has no name
# goes, as the R function that called it says more.
name_natives <- function(natives, places, paths) {
  keys <- c("object", "address")
  first <- match_rows(natives[keys], places[keys])
  counts <- tabulate(match_rows(places[keys], places[keys]))[first]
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
    new_table(stack = natives$stack, run = natives$run, name = name,
              file = places$file[at], line = places$line[at], object = object,
              named = named, foreign = natives$owner %in% c("other", "base")),
    named | natives$owner != "r"
  )
}

foreign_calls <- c(".Call", ".External", ".External2", ".C", ".Fortran",
                   ".Call.graphics", ".External.graphics")

# After which of the R functions `names` does each of `n` runs of native frames
# belong, if they all called back into R? R's profiler shows a call of native
# code, except for a .Call() in byte code: that is in one of the `callers`, and
# best in one that is `known` to call these very routines. Gives the `depths`,
# and whether they are `sure`.
place_callbacks <- function(names, n, callers, known = character(), from = 1L,
                            to = length(names)) {
  depths <- seq_along(names)
  shown <- names %in% foreign_calls
  # Native code mostly calls a function by its value, not by a name.
  score <- 4L * (names %in% known) + 2L * (names %in% c(callers, known)) +
    following(names == "<Anonymous>")
  score[following(shown)] <- 0L
  score[shown] <- 8L
  score[depths < from | depths > to] <- 0L
  ranked <- order(-score)[seq_len(min(n, sum(score > 0L)))]
  least <- min(score[ranked], 8L)
  list(depths = sort(c(ranked, rep(length(names), n - length(ranked)))),
       sure = length(ranked) == n && sum(score >= least) == n)
}

# A stack for each row of `pairs`, which names a stack `r` of `frames` and a
# stack `native` of `natives`, or 0. A stack of a `worker` thread has no R frame
# of its own. The first pair is where sampling began. `callers` has, by the name
# of each R function that uses .Call(), the routines that it names. Gives the
# `frames`, and the pairs whose order is `guessed`.
join_stacks <- function(pairs, frames, natives, callers = list()) {
  r_rows <- rows_of_stacks(frames$stack, pairs$r)
  r <- table_rows(frames, r_rows$row)
  r$stack <- r_rows$at
  depth <- frame_depths(r$stack)
  collecting <- r$name == "<GC>"
  last <- tabulate(r$stack[!collecting], nrow(pairs))

  native_rows <- rows_of_stacks(natives$stack, pairs$native)
  natives <- table_rows(natives, native_rows$row)
  natives$stack <- native_rows$at
  after <- last[natives$stack]
  back <- natives$run > 0L & natives$name != unwinding_failed &
    !pairs$worker[natives$stack]
  direct <- table_rows(natives, natives$run == 0L & natives$foreign)
  direct <- table_rows(direct, is_outermost(direct$stack))
  direct$caller <-
    r$name[match(direct$stack, r$stack) + last[direct$stack] - 1L]
  placed <-
    place_runs(table_rows(natives, back), r, pairs, callers, last, direct)
  after[back] <- placed$after
  gap <- which(natives$name == unwinding_failed & !is_innermost(natives$stack))
  after[gap] <- after[gap + 1L]

  r$kind <- rep_len("r", nrow(r))
  r$object <- rep_len(NA_character_, nrow(r))
  r$named <- rep_len(TRUE, nrow(r))
  natives$kind <- rep_len("native", nrow(natives))
  joined <- bind_tables(list(r, natives))
  rows <- order(joined$stack, c(depth, after + 0.5))
  rows <- rows[!rows %in% which(collecting & pairs$worker[r$stack])]
  list(frames = table_rows(joined, rows), guessed = placed$guessed)
}

# The `row`s of each of the stacks `wanted`, and `at` which of those each is.
rows_of_stacks <- function(stack, wanted) {
  first <- match(wanted, stack)
  counts <- tabulate(match(stack, stack), length(stack))[first]
  counts[is.na(first)] <- 0L
  list(row = rep(first, counts) + sequence(counts) - 1L,
       at = rep(seq_along(wanted), counts))
}

# `direct` has the routines that the innermost R frame, their `caller`, is in.
place_runs <- function(natives, r, pairs, callers, last, direct) {
  starts <- is_outermost(natives$stack) | natives$run != previous(natives$run)
  stacks <- unique(natives$stack)
  routines <- split(natives$name[starts], natives$stack[starts])
  cases <- new_table(r = pairs$r[stacks], busy = stacks %in% direct$stack,
                     routines = match(routines, routines))
  case <- group_rows(cases)
  first_row <- match(stacks, r$stack)
  outer <- r$name[r$stack == 1L]
  placed <- lapply(match(unique(case), case), function(at) {
    names <- r$name[first_row[at] + seq_len(last[stacks[at]]) - 1L]
    shared <- sum(cumprod((names[seq_along(outer)] == outer) %in% TRUE))
    known <- known_callers(routines[[at]], callers, direct)
    place_callbacks(names, length(routines[[at]]), names(callers), known,
                    shared + 1L, length(names) - cases$busy[at])
  })[case]
  depths <- as.integer(unlist(lapply(placed, `[[`, "depths")))
  list(after = depths[cumsum(starts)],
       guessed = stacks[!vapply(placed, `[[`, NA, "sure")])
}

# The R functions that were sampled right above one of the `routines`, or that
# name it, perhaps with a prefix such as "C_".
known_callers <- function(routines, callers, direct) {
  naming <- vapply(callers, function(words) {
    any(outer(words, routines, endsWith))
  }, NA)
  setdiff(c(names(callers)[naming], direct$caller[direct$name %in% routines]),
          c("<Anonymous>", "FUN"))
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
  names <- sub("( \\[clone [^]]*\\])+$", "", names)
  names <- sub("[.](constprop|isra|part|cold|lto_priv|localalias)\\b.*$", "",
               names)
  names <- gsub("(anonymous namespace)::", "", names, fixed = TRUE)
  names <- sub("(?<!operator)(\\((?:[^()]++|(?1))*\\))( const| volatile| &+)*$",
               "", names, perl = TRUE)
  typed <- which(endsWith(names, ">") & !grepl("operator[ <>-]", names))
  names[typed] <- sub("^(?:(?:[^<> ]++|(<(?:[^<>]++|(?1))*>))+ )+", "",
                      names[typed], perl = TRUE)
  names
}
