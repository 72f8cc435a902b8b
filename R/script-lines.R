# The lines of a script in its profile.
#
# R reads the script as it reads the console: each statement is a source of its
# own, without a name, whose lines count from 1. It gets a name once it has run,
# and until then the time of a sample tells which statement it is.

statement_name <- function(number) sprintf("<statement %d>", number)

keep_script_lines <- function() {
  options(keep.source = TRUE)
  # R compiles a loop at the top level, and keeps the lines inside it only if it
  # is told of one for the loop itself.
  tracer <- bquote(if (is.null(srcref)) srcref <- .(first_srcref)(e))
  suppressMessages(trace("compile", tracer, print = FALSE,
                         where = asNamespace("compiler")))
}

first_srcref <- function(code) {
  srcfile <- statement_source(code)
  if (identical(srcfile$filename, "")) srcref(srcfile, c(1L, 1L, 1L, 1L))
}

# The parts of one statement share their source, so the first one will do.
statement_source <- function(code) {
  pending <- if (any(c("{", "function") %in% all.names(code))) list(code)
  while (length(pending <- Filter(is.call, pending))) {
    for (part in pending) {
      srcref <- if (identical(part[[1L]], quote(`function`))) part[4L][[1L]]
      srcfile <- attr(part, "srcfile") %||% attr(srcref, "srcfile")
      if (!is.null(srcfile)) {
        return(srcfile)
      }
    }
    pending <- unlist(lapply(pending, as.list), FALSE, FALSE)
  }
}

name_srcfile <- function(srcfile, number) {
  if (identical(srcfile$filename, "")) {
    srcfile$filename <- statement_name(number)
  }
}

# `statements` has the first `line` of each, and the `time` at which it ended.
place_profile <- function(profile, statements, file, lines) {
  replaced <- c("", file, statement_name(seq_len(nrow(statements))))
  without_statements <- function(text) {
    if (!is.null(text)) table_rows(text, !text$file %in% replaced)
  }
  profile[c("samples", "frames")] <- place_stacks(profile, statements, file)
  if (!is.null(profile$allocations)) {
    profile$allocations[c("samples", "frames")] <-
      place_stacks(profile$allocations, statements, file)
    profile$allocations$text <- without_statements(profile$allocations$text)
    profile$allocations <- merge_equal_stacks(profile$allocations)
  }
  profile$text <- bind_tables(list(
    new_table(line = seq_along(lines), file = file,
              text = printable_utf8(as.vector(lines)))[names(profile$text)],
    without_statements(profile$text)
  ))
  merge_equal_stacks(profile)
}

# Gives `samples` and `frames`, in which each stack begins at a line of `file`.
place_stacks <- function(x, statements, file) {
  samples <- x$samples
  running <- pmin(findInterval(samples$time, statements$time, left.open = TRUE),
                  nrow(statements) - 1L) + 1L
  stack <- group_rows(list(samples$stack, running))
  first <- !duplicated(stack)
  # A copy of each stack for each statement, below a new frame.
  copied <- samples$stack[first]
  sizes <- tabulate(x$frames$stack, max(0L, copied))[copied]
  rows <- sequence(sizes + 1L, match(copied, x$frames$stack) - 1L)
  own <- rep(seq_along(sizes), sizes + 1L)
  added <- is_outermost(own)
  frames <- table_rows(x$frames, replace(rows, added, NA))
  frames$stack <- own
  frames$file[added] <- ""
  frames$line[added] <- 1L
  if (!is.null(frames[["kind"]])) frames$kind[added] <- "r"

  unnamed <- frames$file %in% ""
  number <- match(frames$file, statement_name(seq_len(nrow(statements))))
  number[unnamed] <- running[first][own[unnamed]]
  inside <- unnamed | !is.na(number)
  line <- statements$line[number] + frames$line - 1L
  line[which(line > following(statements$line, NA)[number])] <- NA
  frames$line[inside] <- line[inside]
  frames$file[inside] <- ifelse(is.na(line[inside]), NA, file)

  # A block at the top level has a frame for its line already.
  placed <- !is.na(frames$line)
  spare <- added & (!placed | following(unnamed & placed & is.na(frames$name)))
  spare <- spare | (frames$name %in% top_level & previous(added & !spare))
  samples$stack <- stack
  list(samples = samples, frames = table_rows(frames, !spare))
}
