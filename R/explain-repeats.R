# What repeats a call, and how often. Pure.
#
# A "repeater" is a loop, or a call such as sapply() or a grouped mutate(). It
# has its `kind`, `name`, `line`, `code` and `row` in the syntax tree; the
# `call` that it is, or that stands in it; its `width`, the turns of its longest
# pass; and a lower bound of its `turns`, which may be `about` all of them. In a
# stack that runs through several files, it has its `file` too.

largest <- function(x) if (all(is.na(x))) NA_real_ else max(x, na.rm = TRUE)

# The operands of one call, or of one of their roles.
operands_of <- function(evidence, call, role) {
  rows <- which(evidence$operands$call == call)
  table_rows(evidence$operands, rows[evidence$operands$role[rows] %in% role])
}

call_path <- function(evidence, call) {
  key <- as.character(call)
  if (!exists(key, evidence$paths, inherits = FALSE)) {
    row <- c(evidence$syntax$rows, NA)[call]
    assign(key, if (!is.na(row)) code_path(evidence$syntax, row),
           evidence$paths)
  }
  evidence$paths[[key]]
}

# The call itself, with the input of its pipe as its first argument.
whole_call <- function(path) {
  n <- length(path$rows)
  piped <- n > 1L && path$heads[n - 1L] %in% pipe_operators &&
    path$positions[n] == 2L
  unpiped(path$code[[n - piped]])
}

# The repeaters of a stack, outermost first, and its `calls`. Each of those has
# so many repeaters `outside` it.
stack_repeaters <- function(evidence, stack) {
  frames <- evidence$frames
  rows <- which(frames$stack == stack)
  rows <- rows[frames$kind[rows] == "r"]
  calls <- replace(frames$call[rows], is.na(frames$line[rows]), NA)
  starts <- which(!is.na(calls) & !duplicated(calls))
  ends <- following(starts, length(rows))
  found <- list()
  outside <- integer(length(starts))
  for (at in seq_along(starts)) {
    call <- calls[starts[at]]
    path <- call_path(evidence, call)
    below <- rows[starts[at] + seq_len(ends[at] - starts[at])]
    found <- c(found, lapply(path$loops, loop_repeater, evidence, call, path))
    found <- found[!duplicated(vapply(found, `[[`, 0L, "row"))]
    outside[at] <- length(found)
    inner <- if (at < length(starts)) call_path(evidence,
                                                calls[starts[at + 1L]])
    if (!is.null(path) && (at == length(starts) ||
                             calls_back(path, inner, frames, below))) {
      found <- c(found, call_repeater(evidence, call, path))
    }
  }
  for (at in seq_along(found)[-1L]) found[[at]]$about <- FALSE
  files <- evidence$calls$file
  if (length(unique(files[calls[starts]])) > 1L) {
    found <- lapply(found, function(one) c(one, list(file = files[one$call])))
  }
  list(repeaters = found, calls = calls[starts], outside = outside)
}

# An argument that is evaluated on the way, such as an earlier stage of a pipe,
# is on the stack too, but is not repeated.
calls_back <- function(path, inner, frames, below) {
  names <- frames$name[below]
  if (head_of(whole_call(path)) == "[") {
    at <- match(utils::tail(path$rows, 1L), inner$rows)
    return(!isTRUE(inner$positions[at + 1L] != 3L))
  }
  any(names %in% c("FUN", ".f", "<Anonymous>", "eval_tidy") |
        startsWith(names, "mask$eval_all") | is.na(frames$package[below]),
      na.rm = TRUE)
}

loop_repeater <- function(at, evidence, call, path) {
  row <- path$rows[at]
  operands <- evidence$operands
  looks <- table_rows(operands, which(operands$role == "loop" &
                                        operands$row +
                                          operands$position == row))
  code <- path$code[[at]]
  ends_early <- !evidence$complete ||
    any(c("break", "return", "stop") %in% all.names(code))
  reached <- largest(looks$rows)
  width <- largest(c(reached, if (!ends_early) looks$length))
  list(kind = "loop", name = path$heads[at], row = row, code = code,
       line = evidence$syntax$tree$line[row], call = call, width = width,
       turns = max(sum(looks$step), width - 1, na.rm = TRUE),
       about = isTRUE(sum(looks$step) <= reached))
}

repeater_kind <- function(evidence, call, code) {
  name <- head_of(code)
  if (name == "[" && any(c("by", "keyby") %in% names(code))) {
    "by"
  } else if (!is.null(defined_function(evidence$syntax, name, "Vectorize"))) {
    "apply"
  } else {
    unname(repeater_kinds[name])
  }
}

# The looks at the function below a call that does its repeating.
own_drivers <- function(evidence, call, name, kind) {
  drivers <- operands_of(evidence, call, "driver")
  table_rows(drivers, switch(kind,
    by = drivers$name == "[.data.table",
    groups = startsWith(drivers$name, "mask$"),
    split = drivers$name %in% if (name == "do") "do.grouped_df" else
      c("lapply", "mapply", "map_", "map2_"),
    callback = logical(nrow(drivers)),
    if (name %in% map_functions) {
      endsWith(drivers$name, "_")
    } else if (name %in% names(repeater_kinds)) {
      drivers$position == 1
    } else {
      drivers$name == "mapply"
    }
  ))
}

call_repeater <- function(evidence, call, path) {
  code <- whole_call(path)
  kind <- repeater_kind(evidence, call, code)
  if (is.na(kind)) {
    return(NULL)
  }
  drivers <- own_drivers(evidence, call, head_of(code), kind)
  width <- largest(drivers$length)
  said <- all.names(path$code[[statement_start(path)]])
  is_ungrouped <- kind == "groups" & is.na(width) &
    !any(c("group_by", "rowwise") %in% said)
  if (isTRUE(width < 2) || is_ungrouped) {
    return(NULL)
  }
  data <- operands_of(evidence, call, "argument")
  by_row <- first_known(data$class[match(1, data$position)] == "rowwise_df",
                        "rowwise" %in% said)
  if (kind == "groups" && by_row) kind <- "rows"
  row <- utils::tail(path$rows, 1L)
  list(list(
    kind = kind, name = head_of(code), row = row, code = code, call = call,
    line = evidence$syntax$tree$line[row], width = width,
    turns = max(0, sum(drivers$step)[kind == "apply"], width[evidence$complete],
                na.rm = TRUE),
    about = all(kind != "split", !is.na(width), evidence$complete,
                sum(operands_of(evidence, call, "call")$changed) <= 1)
  ))
}

# Where on its path the statement begins that a call is part of.
statement_start <- function(path) {
  n <- length(path$rows)
  blocks <-
    which(path$heads[-n] %in% c("{", "function", "papi.explain", loops) |
                    (path$heads[-n] == "if" & path$positions[-1L] > 1L))
  max(0L, blocks) + 1L
}

least_turns <- 20

# A few groups or elements within a loop do not explain its many turns.
main_repeater <- function(repeaters) {
  is_wide <- vapply(repeaters, function(one) {
    one$kind == "loop" || !isTRUE(one$width < least_turns)
  }, NA)
  at <- c(rev(which(is_wide)), rev(seq_along(repeaters)))[1L]
  if (!is.na(at)) repeaters[[at]]
}

# For each look at a call: was it seen to be new?
renewals <- function(evidence, call) {
  looks <- operands_of(evidence, call, c("call", "variable"))
  if (!length(call_path(evidence, call)$loops)) {
    looks <- table_rows(looks, looks$role == "call")
  }
  unique(looks$record) %in% looks$record[looks$changed == 1]
}

# A lower bound of how often a call ran.
times_seen <- function(renewed) 1 + sum(renewed)

# Is it over before the next look? Only the first looks are close together, as
# many as SITE_LOOKS_TO_THIN in src/rstack/operands.c says.
is_brief <- function(renewed) {
  first <- renewed[seq_len(min(length(renewed), 48L))]
  times_seen(first) > length(first) / 2
}
