#' Profiles
#'
#' What [papi.profile()] returns, and how to look at it.
#'
#' A profile is a list of plain data:
#' * `event`, `source`, and `total`: the event's count over the whole run. Times
#'   are kept in nanoseconds, and printed in ms or s;
#' * `explained`: the share of `total` that the samples account for. The rest
#'   came after the last sample, or from sampling itself;
#' * `method`: `"overflow"` or `"timer"`;
#' * `period`: the last period, in events or, for the timer, in nanoseconds;
#' * `complete`: did the code run to its end?
#' * `samples`, in order of time: the `stack`, `count` and `event` of each, its
#'   `thread` (1 is R's), and its `time` in seconds since the start, if known;
#' * `frames`: each `stack`, outermost frame first, as the `name` of a function
#'   and the `file` and `line` that it has reached. Its `kind` is `"r"` or
#'   `"native"`, and a native frame's `object` is the path of its library. An R
#'   frame has its function's `package`, and the row of the `call` it is at;
#' * `calls`: the table of those calls, which `summary()` adds up;
#' * `about`: the `code` that was measured, the `date` and the `machine`;
#' * `threads`: the `name` of each `thread`;
#' * `processes`: those of the job, to whose row a sample's `process` refers;
#' * `text`: the `file`, `line` and `text` of the code that cost something;
#' * `counts`: `total` as a [table of counts][papi_output];
#' * `notes`: what to know before trusting it.
#'
#' Besides functions, a stack may hold `<GC>` (garbage collection),
#' `<top level>` (code outside any function) and `<deep stack>` (the outermost
#' of over 4,000 frames). The frames of this package are left out, and so
#' are those below R's calls of its byte-code compiler (`compiler:::tryCmpfun`).
#'
#' Native functions that share a name, with each other or with an R function,
#' are shown with their library or file, as in `step (solver.c)`.
#'
#' @param x,object A `papi_profile`.
#' @param by String: one row for each `"function"`, `"call"`, `"line"`,
#'   `"object"` (a library, or `<R code>`), `"thread"` or `"process"`?
#' @param package String, with `by = "call"`: list the calls in the R code of
#'   this package instead of yours. Their lines are those of each function as R
#'   prints it, and are `NA` unless that function is installed here, unchanged.
#' @param thread Whole numbers: the threads to show, by default all.
#' @param headers Flag: list the lines in the headers of libraries, such as the
#'   C++ standard library and Rcpp? By default their events go to the native
#'   line that uses them.
#' @param lines Flag: give each line of a function a box of its own?
#' @param n Whole number: the most rows to print.
#' @param row.names,optional Not used.
#' @param ... For `plot()`, passed to [graphics::title()]; else not used.
#' @return `summary()` gives a data frame, by falling `self`:
#'   * `name`: a function, `file:line`, a library or a thread;
#'   * `self`: the events in the function itself. For a line, those in which it
#'     was the innermost line known, so including its garbage collection and
#'     the functions it calls that have no source;
#'   * `total`: the events with it anywhere on the stack;
#'   * `self_share`, `total_share`: the same as shares of all sampled events;
#'   * for lines, their `file`, `line` and `text`; for objects, and for
#'     functions if any is native, their `kind` and `object`; for threads, the
#'     number of the `thread`.
#'
#'   By call it has `self` to `total_share`, after the `file`, `line`, `column`
#'   and `text` of the call, the `name` of its function as written (such as
#'   `case_when`, `[<-` or `%*%`), and the function, chunk or Shiny output that
#'   it stands `within`. `self` is the events in which it was the innermost
#'   running call of your code. Those of no call are in a row `<no source>`.
#'
#'   By process it has the `pid`, the `role` (`"main"`, `"worker"` or
#'   `"command"`), the program's `name`, the seconds that it was `busy` and
#'   `idle`, its `peak_memory` in bytes, and its events as `self`.
#'
#'   `as.data.frame()` has a row for each distinct stack: `stack` (its functions
#'   joined by `;`), the innermost function's `name`, the innermost `file` and
#'   `line`, `samples`, the [tidy counts][papi_output], whose `method` is
#'   `"sampled"` unless they are exact. If any frame is native, it also has the
#'   innermost function's `kind` and `object`.
#'
#'   `plot()` draws a flame graph: each function stands on its caller, and is as
#'   wide as its events. R functions are warm; native ones are blue and italic.
#'   In a graph of more than 40 levels, a function that calls itself is one box.
#' @seealso [papi.profvis()] and [papi.write.profile()] for other tools.
#' @examples
#' p <- papi.profile(for (i in 1:5) sort(runif(5e5)))
#' head(summary(p))
#' p$total
#' head(as.data.frame(p))
#' @name papi_profile
#' @order 1
NULL

profile_of <- function(x) {
  if (inherits(x, "papi_result") &&
        inherits(.subset2(x, "profile"), "papi_profile")) {
    x <- x$profile
  }
  if (!inherits(x, "papi_profile")) {
    stop_argument("x", "a profile from papi.profile()", x)
  }
  check_current(x)
}

# A result with all of its files, as far as they are here and unchanged.
with_source <- function(x, source) {
  if (check_source(source) == "costly") {
    return(x)
  }
  if (inherits(x, "papi_profile")) {
    x$text <- whole_text(x$text)
  } else if (inherits(x, c("papi_explanation", "papi_memory", "papi_script")) &&
               !is.null(x$profile)) {
    x$profile$text <- whole_text(x$profile$text)
  }
  x
}

stack_counts <- function(x) {
  sum_by(x$samples$count, x$samples$stack, max(0L, x$frames$stack))
}

innermost <- function(frames) table_rows(frames, is_innermost(frames$stack))

of_threads <- function(x, thread) {
  check_current(x)
  if (is.null(thread)) {
    return(x)
  }
  known <- sort(union(x$threads$thread, x$samples$thread))
  if (!is.numeric(thread) || length(thread) == 0L || !all(thread %in% known)) {
    stop_argument("thread", enumerate(known, "or"), thread)
  }
  x$samples <- table_rows(x$samples, x$samples$thread %in% thread)
  merge_equal_stacks(x)
}

#' @rdname papi_profile
#' @export
summary.papi_profile <- function(object,
                                 by = "function", ..., thread = NULL,
                                 headers = FALSE, package = NULL) {
  local_lenience()
  by <- check_view(by,
                   c("function", "line", "object", "thread", "call", "process"))
  check_package(object, by, package)
  if (by == "process") {
    return(process_summary(check_current(object)))
  }
  x <- of_threads(object, thread)
  headers <- check_flag(headers, "headers")
  table <- if (by == "thread") {
    thread_summary(x)
  } else if (by == "call") {
    call_summary(x, package)
  } else {
    frame_summary(x, by, headers)
  }
  table_rows(table, order(-table$self, -table$total))
}

summary_table <- function(x, name, self, total, details) {
  whole <- sum(x$samples$count)
  as_table(c(
    list(name = name, self = self, total = total, self_share = self / whole,
         total_share = total / whole),
    details
  ))
}

frame_summary <- function(x, by, headers) {
  counts <- stack_counts(x)
  frames <- labelled_frames(x, by, headers)
  rows <- table_rows(frames, !duplicated(frames$label))
  row <- match(frames$label, rows$label)
  sums <- function(kept) {
    sum_by(counts[frames$stack[kept]], row[kept], nrow(rows))
  }
  summary_table(
    x, rows$label, self = sums(is_innermost(frames$stack)),
    total = sums(!duplicated(as.double(frames$stack) * nrow(rows) + row)),
    details = if (by == "line") {
      list(file = rows$file, line = rows$line,
           text = trimws(source_text(x, rows$file, rows$line)))
    } else if (by == "object" || has_native_frames(x)) {
      rows[c("kind", "object")]
    }
  )
}

# Of several views, as match.arg() would take them, the first.
check_view <- function(by, views) {
  check_choice(if (is.character(by) && all(by %in% views)) by[1L] else by, "by",
               views)
}

check_package <- function(profile, by, package) {
  if (is.null(package)) {
    return()
  }
  if (by != "call") {
    stop_papi("argument", "`package` goes with `by = \"call\"`.")
  }
  met <- sort(setdiff(profile$calls$package, NA))
  if (!check_string(package, "package") %in% met) {
    stop_papi(
      "argument", "No sample is in the R code of ", quoted(package), ". ",
      if (length(met)) paste0("Choose from ", enumerate(met, "or", 20L), ".")
    )
  }
}

# For each stack, the innermost call that is the user's, or else the `package`'s
# unless that has called the user's code back.
blamed_calls <- function(x, package = NULL) {
  frames <- x$frames
  is_users <- !is.na(x$calls$file)
  wanted <- if (is.null(package)) is_users else x$calls$package %in% package
  call <- frames$call[last_rows(frames$stack, (is_users | wanted)[frames$call])]
  replace(call, !wanted[call] %in% TRUE, NA)
}

# The columns that describe those rows of a profile's calls. A row that is NA
# has the events of no call.
call_columns <- function(calls, rows, package = NULL) {
  calls <- table_rows(calls, rows)
  printed <- which(!is.na(calls$key))
  calls$text[printed] <- paste0(calls$name[printed], "(...)", recycle0 = TRUE)
  places <- if (length(printed)) {
    printed_places(package, calls$key[printed], calls$node[printed])
  }
  for (name in setdiff(names(places), "at")) {
    calls[[name]][printed[places$at]] <- places[[name]]
  }
  calls$name[is.na(rows)] <- no_source
  calls[c("file", "line", "column", "text", "name", "within")]
}

call_summary <- function(x, package) {
  counts <- stack_counts(x)
  blamed <- blamed_calls(x, package)
  wanted <- which(if (is.null(package)) !is.na(x$calls$file) else
    x$calls$package %in% package)
  running <- table_rows(x$frames[c("stack", "call")], x$frames$call %in% wanted)
  if (is.null(package)) {
    running <- bind_tables(list(running, new_table(stack = which(is.na(blamed)),
                                                   call = NA_integer_)))
  }
  running <- table_rows(running, !duplicated(group_rows(running)))
  rows <- unique(running$call)
  self <- which(blamed %in% rows)
  columns <- call_columns(x$calls, rows, package)
  costs <- summary_table(
    x, columns$name,
    sum_by(counts[self], match(blamed[self], rows), length(rows)),
    sum_by(counts[running$stack], match(running$call, rows), length(rows)), NULL
  )
  bind_columns(columns, costs[-1L])
}

process_summary <- function(x) {
  table <- x$processes[setdiff(names(x$processes), c("start", "end"))]
  table$self <- sum_by(x$samples$count, x$samples$process,
                       max(nrow(table),
                           x$samples$process))[seq_len(nrow(table))]
  table_rows(table, order(-table$busy))
}

thread_summary <- function(x) {
  thread <- sort(unique(x$samples$thread))
  counts <- sum_by(x$samples$count, match(x$samples$thread, thread),
                   length(thread))
  summary_table(x, thread_labels(x, thread), counts, counts,
                list(thread = thread))
}

joined_stacks <- function(labels, stack, separator = ";") {
  unname(vapply(split(labels, stack), paste, "", collapse = separator))
}

#' @rdname papi_profile
#' @export
as.data.frame.papi_profile <- function(x, row.names = NULL, optional = FALSE,
                                       ...) {
  local_lenience()
  functions <- labelled_frames(x, "function")
  last <- innermost(functions)
  place <- innermost(labelled_frames(x, "line"))
  table <- new_table(
    stack = joined_stacks(functions$label, functions$stack),
    name = last$label, file = place$file, line = place$line,
    samples = tabulate(x$samples$stack[!continues_sample(x)], nrow(place)),
    event = x$event, count = stack_counts(x), source = x$source,
    method = "sampled", share = x$counts$share, reason = NA_character_
  )
  origin <- c("kind", "object")
  if (has_native_frames(x)) table[origin] <- last[origin]
  # Stacks may differ only in their calls.
  amounts <- c("samples", "count")
  group <- group_rows(table[setdiff(names(table), amounts)])
  sums <- lapply(table[amounts], sum_by, group, max(0L, group))
  table <- table_rows(table, !duplicated(group))
  table[amounts] <- list(as.integer(sums$samples), sums$count)
  table
}
