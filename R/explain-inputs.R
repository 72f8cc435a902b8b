# What a repeated call works on: the same each time, ever more, or all of a
# table for one key. Pure. The source proposes each pattern, and the operands
# that were seen must bear it out.

# The code that is run anew around a call: its loop, or else its function. It
# has what that `sets`, and the `variables` that were seen in it.
call_scope <- function(evidence, path) {
  at <- max(path$first, path$loops, 1L)
  row <- path$rows[at]
  key <- paste("scope", row)
  if (is.null(evidence$paths[[key]])) {
    code <- path$code[[at]]
    is_function <- path$heads[at] == "function"
    body <- if (is_function) code[[3L]] else code
    operands <- evidence$operands
    end <- row + evidence$syntax$tree$size[row]
    within <- operands$row >= row & operands$row < end
    assign(key, envir = evidence$paths, list(
      code = code, row = row, end = end,
      is_loop = path$heads[at] %in% loops, is_masked = FALSE,
      body = body, sets = assignments_in(body),
      formals = if (is_function) names(code[[2L]]),
      variables = variable_table(
        table_rows(operands, which(within & operands$role == "variable")),
        table_rows(operands, which(within & operands$role == "call"))
      )
    ))
  }
  evidence$paths[[key]]
}

# The same for the last of a stack's `calls` by itself. In an argument of
# mutate() or its like, a name may be a column's, whatever it means elsewhere.
own_scope <- function(evidence, calls) {
  call <- calls[length(calls)]
  path <- call_path(evidence, call)
  scope <- call_scope(evidence, path)
  scope$is_fixed <- function(formal) {
    is_passed_fixed(formal, scope, evidence, calls)
  }
  n <- length(path$rows)
  piped <- previous(path$heads %in% pipe_operators) & path$positions == 2L
  masks <- (path$heads[-n] %in% masking_functions &
              (path$positions[-1L] > 1L | piped[-n])) | path$heads[-n] == "~"
  if (any(masks)) {
    looks <- operands_of(evidence, call, "variable")
    scope$is_masked <- TRUE
    scope$variables <- variable_table(table_rows(looks, looks$type != 0),
                                      operands_of(evidence, call, "call"))
  }
  scope
}

# Samples fall on the slow turns, which may all have one input although the
# others have not. So the caller's code must agree that an argument stays the
# same.
is_passed_fixed <- function(formal, scope, evidence, calls) {
  rows <- evidence$syntax$rows[calls]
  outer <- max(0L, which(rows < scope$row | rows >= scope$end))
  path <- if (outer > 0L) call_path(evidence, calls[outer])
  if (is.null(path)) {
    return(FALSE)
  }
  code <- whole_call(path)
  if (head_of(code) %in% names(repeater_kinds)) {
    return(formal != scope$formals[1L] && grepl(
      "^([lsv]?apply|map(_.*)?|walk|optim.*)$", head_of(code)
    ))
  }
  matched <- tryCatch(
    match.call(as.function(c(as.list(scope$code[[2L]]), NA)), code,
               envir = emptyenv()),
    error = function(error) NULL
  )
  !is.null(matched) &&
    !is.null(defined_function(evidence$syntax, head_of(code))) &&
    is_invariant(matched[[formal]], own_scope(evidence, calls[seq_len(outer)]),
                 evidence$syntax)
}

# For each `name`: its largest `size`, its `type` and `class`, whether it is
# `steady` from call to call, and the `trend` of its size.
variable_table <- function(looks, calls) {
  group <- group_rows(list(looks$name))
  n <- max(0L, group)
  size <- first_known(ifelse(looks$type == list_type, looks$rows, NA),
                      looks$length, 0)
  most <- order(group, -size, looks$type == 0)
  most <- most[!duplicated(group[most])]
  sums <- function(x) sum_by(as.double(x), group, n)
  renewed <- sums(calls$changed[match(looks$record, calls$record)] %in% 1)
  moves <- sums(looks$step != 0)
  trend <- sums(looks$step) / pmax(moves, 1)
  new_table(
    name = looks$name[most], size = size[most], rows = looks$rows[most],
    type = looks$type[most], class = looks$class[most],
    steady = sums(looks$changed) <= renewed / 4,
    trend = sign(trend) * (abs(trend) >= 0.5 & moves >= 5)
  )
}

# As R numbers them.
environment_type <- 4
double_type <- 14
string_type <- 16
list_type <- 19

variable_fact <- function(scope, names, fact) {
  .subset2(scope$variables, fact)[match(names, scope$variables$name)]
}

# Does `code` give the same value at each turn?
is_invariant <- function(code, scope, syntax, depth = 0L) {
  inputs <- pure_inputs(code, syntax)
  sets <- scope$sets
  if (any(is.na(inputs), depth > 4L, inputs %in% sets$modified,
          startsWith(variables_in(code), ".") & scope$is_masked,
          variable_fact(scope, inputs, "type") %in% environment_type)) {
    return(FALSE)
  }
  # A function or a group may be handed anything, so its inputs must be seen.
  unseen <- (scope$is_loop & !scope$is_masked) |
    !inputs %in% c(scope$formals, variables_in(code))
  steady <- first_known(variable_fact(scope, inputs, "steady"), unseen)
  all(steady[!inputs %in% sets$names]) &&
    all(vapply(intersect(inputs, scope$formals), scope$is_fixed, NA)) &&
    all(vapply(intersect(inputs, sets$names), is_set_alike, NA, scope, syntax,
               depth))
}

# Does the scope set that variable once in every turn, and always to the same?
is_set_alike <- function(name, scope, syntax, depth) {
  values <- scope$sets$values[scope$sets$names == name]
  choices <- calls_to(scope$body, "if")
  length(values) == 1L && !is.null(values[[1L]]) && !name %in% c(
    scope$formals, unlist(lapply(choices, function(one) {
      assignments_in(one)$names
    }))
  ) && is_invariant(values[[1L]], scope, syntax, depth + 1L)
}

# The outermost call of a `chain` that is repeated on the same input: its
# `call`, `code` and `repeater`. NULL if there is none.
repeated_input <- function(evidence, chain) {
  for (at in which(chain$outside > 0L)) {
    repeater <- chain$repeaters[[chain$outside[at]]]
    key <- paste("same", chain$calls[at], repeater$row)
    if (!exists(key, evidence$paths, inherits = FALSE)) {
      assign(key, invariant_call(evidence, chain$calls[seq_len(at)], repeater),
             evidence$paths)
    }
    if (!is.null(evidence$paths[[key]])) {
      return(evidence$paths[[key]])
    }
  }
}

invariant_call <- function(evidence, calls, repeater) {
  call <- calls[length(calls)]
  path <- call_path(evidence, call)
  # These cost next to nothing, or make a vector that is to be filled in.
  slight <- words("numeric integer character matrix rep list c $ [[ ::")
  if (is.null(path) || times_seen(renewals(evidence, call)) < 4 ||
        head_of(whole_call(path)) %in% c(frameworks, slight)) {
    return(NULL)
  }
  scope <- own_scope(evidence, calls)
  holds <- function(code) is_invariant(code, scope, evidence$syntax)
  if (holds(whole_call(path)) && !is_benchmark(repeater, scope, holds) &&
        !may_change_unseen(whole_call(path), scope, repeater,
                           evidence$syntax)) {
    code <- if (scope$is_masked) whole_call(path) else widest_call(path, holds)
    list(call = call, code = code, repeater = repeater)
  }
}

# The outermost call around that of the `path` for which that still `holds`.
widest_call <- function(path, holds) {
  code <- whole_call(path)
  for (at in rev(seq_along(path$rows))[-1L]) {
    if (at <= path$first || path$heads[at] %in% setdiff(frameworks, "(") ||
          !holds(path$code[[at]])) {
      break
    }
    code <- path$code[[at]]
  }
  code
}

# A file may be written meanwhile, and a look may miss that a caller changes one
# element of a global variable.
may_change_unseen <- function(code, scope, repeater, syntax) {
  around <- c(all.names(repeater$code), all.names(scope$code))
  changed <- if (!identical(scope$code, repeater$code)) {
    unlist(assignments_in(repeater$code)[c("names", "modified")])
  }
  writes <- any(around %in% setdiff(file_writers, "cat")) ||
    "file" %in% unlist(lapply(calls_to(repeater$code, "cat"), names))
  (any(all.names(code) %in% file_readers) && writes) || "<<-" %in% around ||
    any(changed %in% setdiff(c(pure_inputs(code, syntax), all.vars(scope$code)),
                             c(scope$formals, scope$sets$names)))
}

# A loop whose turns are all alike is there to be timed.
is_benchmark <- function(repeater, scope, holds) {
  code <- repeater$code
  repeater$name == "for" &&
    !as.character(code[[2L]]) %in% all.vars(code[[4L]]) &&
    (!identical(code, scope$code) || holds(code[[4L]]))
}

# The variables that differ from turn to turn as a whole.
varying_names <- function(scope) {
  variables <- scope$variables
  c(scope$sets$names,
    setdiff(variables$name[!variables$steady], scope$sets$modified),
    setdiff(scope$formals, variables$name))
}

least_table <- 200

# The first comparison in a `statement` of a long `table` with one `key`, and
# its `kind`. `size` is that of the data, whose columns may not have been seen.
# `by_group`, those vary too.
search_in <- function(statement, scope, size, by_group, least) {
  found <- scope$variables$name[scope$variables$type != 0]
  varying <- c(varying_names(scope),
               if (by_group) setdiff(variables_in(statement), found))
  is_key <- function(code) {
    names <- intersect(variables_in(code), varying)
    sizes <- first_known(variable_fact(scope, names, "size"), 1)
    length(names) > 0L & all(sizes <= 10) &
      !any(vapply(calls_to(code, "["), function(one) {
        any(vapply(parts_of(one), is.null, NA))
      }, NA))
  }
  is_table <- function(code) {
    names <- variables_in(code)
    sizes <- variable_fact(scope, names, "size")
    is_element <- head_of(code) %in% c("[", "[[") &&
      all(vapply(parts_of(code)[-1L], is.numeric, NA))
    !any(names %in% varying, is_element) &
      isTRUE(largest(replace(sizes, sizes %in% c(0, NA), size)) >= least)
  }
  said <- all.names(statement)
  heads <- names(search_kinds)[search_kinds != "nearest" |
                                 all(c("which.min", "abs") %in% said)]
  found <- Filter(function(one) length(one) > 2L, calls_to(statement, heads))
  for (one in found[order(match(vapply(found, head_of, ""), heads))]) {
    for (sides in list(parts_of(one)[1:2], parts_of(one)[2:1])) {
      if (is_table(sides[[1L]]) && is_key(sides[[2L]])) {
        return(list(kind = search_kinds[[head_of(one)]], table = sides[[1L]],
                    key = sides[[2L]]))
      }
    }
  }
}

# Is one value sought in x[1:i], or in a vector that grows?
searches_so_far <- function(statement, scope) {
  varies <- function(code) any(variables_in(code) %in% varying_names(scope))
  is_so_far <- function(code) {
    index <- if (head_of(code) == "[") argument_of(code, 2L)
    (head_of(index) %in% c(":", "seq_len") && varies(index[[length(index)]]) &&
       !(length(index) > 2L && varies(index[[2L]]))) ||
      (is.name(code) &&
         variable_fact(scope, as.character(code), "trend") %in% 1)
  }
  sought <- calls_to(statement, names(which(search_kinds == "equal")))
  any(vapply(unlist(lapply(sought, parts_of)), is_so_far, NA))
}

# Is `code` an element of a long list or vector, taken or set by its name?
is_by_name <- function(code, scope) {
  if (head_of(code) %in% assignments) code <- code[[2L]]
  if (!head_of(code) %in% c("[", "[[") || !is.name(code[[2L]])) {
    return(FALSE)
  }
  table <- as.character(code[[2L]])
  is_text <- vapply(parts_of(code)[-1L], function(index) {
    head_of(index) %in% text_functions ||
      variable_fact(scope, root_variable(index), "type") %in% string_type
  }, NA)
  any(is_text) && is.na(variable_fact(scope, table, "class")) &&
    isTRUE(variable_fact(scope, table, "size") >= 5 * least_table)
}

# "prefix" for x[1:i] or "window" for x[(i - k):i], if the statement sums one
# up.
slice_kind <- function(statement, scope) {
  varying <- varying_names(scope)
  varies <- function(code) any(variables_in(code) %in% varying)
  for (summary in calls_to(statement, summary_functions)) {
    slice <- argument_of(summary, 1L)
    index <- if (head_of(slice) == "[") argument_of(slice, 2L)
    if (head_of(index) %in% c(":", "seq_len") &&
          varies(index[[length(index)]]) &&
          !varies(slice[[2L]])) {
      return(if (length(index) > 2L && varies(index[[2L]])) "window" else
               "prefix")
    }
  }
  ""
}
