# The features of a costly call, which the remedies are chosen by. Pure.

seconds_in <- function(samples, causes) {
  sum(samples$seconds[samples$cause %in% causes])
}

# The value of `column` with the most seconds, among `rows`.
commonest <- function(samples, column, rows = TRUE) {
  values <- .subset2(samples, column)
  rows <- which(rep_len(rows, length(values)) & !is.na(values))
  values <- values[rows]
  sums <- sum_by(samples$seconds[rows], match(values, values), length(values))
  values[which.max(sums)][1L]
}

# `rows` are the samples of one call in one context. Gives an environment in
# which each of the `features` is worked out when it is first asked for. One
# that is not known is NA or NULL.
call_features <- function(evidence, rows, features) {
  # Default arguments are such promises.
  as.function(c(features, list(evidence = NULL, rows = NULL),
                quote(environment())), topenv())(evidence = evidence,
                                                 rows = rows)
}

features <- alist( # nolint: cyclocomp_linter. It is a table.
  # Its time.
  samples = table_rows(evidence$samples, rows),
  at = table_rows(samples, which.max(samples$seconds)),
  seconds = sum(samples$seconds),
  share = function(cause) seconds_in(samples, cause) / seconds,
  share_where = function(holds) sum(samples$seconds[which(holds)]) / seconds,
  doing = function(activity) share_where(samples$activity %in% activity),
  leaf = commonest(samples, "leaf"),
  interpreted = is_interpreted(evidence, at$block),
  marks = table_rows(evidence$marks, evidence$marks$subject == at$subject),
  allocates = makes_vectors(marks, seconds),
  copies = repeated_copies(marks),
  metrics = evidence$metrics(evidence$samples$row[rows]),

  # How it is written.
  path = call_path(evidence, at$call),
  code = if (!is.null(path)) whole_call(path),
  name = if (is.null(path)) bare_name(first_known(at$called, "")) else
    paste0(head_of(if (sets_part) code[[2L]] else code), if (sets_part) "<-"),
  sets_part = head_of(code) %in% assignments && is.call(code[[2L]]),
  statement = if (!is.null(path)) path$code[[statement_start(path)]],
  parent = c(rev(setdiff(utils::head(path$heads, -1L), "(")), "")[1L],
  first = argument_of(code, 1L, c("x", "X")),
  destination = argument_of(code, 2L, c("file", "con", "path")),
  pattern = argument_of(code, 1L + startsWith(name, "str_"), "pattern"),
  target = if (head_of(statement) %in% assignments) statement[[2L]],
  has = function(...) any(c(...) %in% names(code)),
  says = function(...) any(c(...) %in% all.names(statement)),
  applies = applied_function(code),
  # The function that does the work, as sd() does in apply(m, 1, sd).
  fn = if (is_own_repeater && (is.name(applies) || is_string(applies))) {
    as.character(applies)
  } else if (is_own_repeater && head_of(applies) == "::") {
    as.character(applies[[3L]])
  } else {
    name
  },

  # What repeats it, and how often.
  chain = stack_repeaters(evidence, at$chain),
  repeater = main_repeater(chain$repeaters),
  wide = Filter(function(one) one$turns >= least_turns, chain$repeaters),
  # A long loop is the trouble, however deep in a recursion it runs.
  kind = if (at$recursive && !isTRUE(repeater$width >= 1e4)) "recursion" else
    repeater$kind %||% "none",
  is_own_repeater = isTRUE(repeater$call == at$call) && repeater$kind != "loop",
  in_groups = kind %in% c("groups", "rows", "by", "split"),
  # The work of a few large groups is no overhead.
  in_small_groups = in_groups && often && !isTRUE(repeater$width < 300),
  renewed = renewals(evidence, at$call),
  seen = times_seen(renewed),
  looks = length(renewed),
  turns = max(seen, vapply(chain$repeaters, `[[`, 0, "turns")),
  # Without operands, only the interpreter's share tells of many calls.
  many = kind != "none" && if (looks == 0L) interpreted else
    turns >= least_turns &&
      (is_own_repeater || in_groups || seen >= min(5, looks / 4)),
  often = many && (looks == 0L || seconds / turns < 0.005 || is_brief(renewed)),
  each = function(...) often && !in_groups && fn %in% c(...),
  repeats = function(...) any(c(...) %in% all.names(repeater$code)),
  by_rows = repeater$name %in% "apply" && repeater$kind == "apply" &&
    identical(argument_of(repeater$code, 2L, "MARGIN") == 1, TRUE),

  of_rows = by_rows ||
    (!in_groups && head_of(first) == "[" && length(first) == 4L &&
                          is.null(parts_of(first)[[3L]]) &&
                            length(path$loops) < 2L),

  # What it works on.
  arguments = operands_of(evidence, at$call, "argument"),
  scope = if (!is.null(path)) call_scope(evidence, path),
  is_fixed = function(code) {
    !is.null(path) && is_invariant(code, own_scope(evidence, c(
      setdiff(chain$calls, at$call), at$call
    )), evidence$syntax)
  },
  fact = function(code, fact) variable_fact(scope, root_variable(code), fact),
  sizes = function(position) {
    one <- table_rows(arguments, arguments$position %in% position)
    largest(first_known(ifelse(one$type == list_type, one$rows, NA),
                        one$length))
  },
  size = largest(c(sizes(1:3),
                   variable_fact(scope, variables_in(statement), "size"))),
  type = arguments$type[match(1, arguments$position)],
  class = first_known(arguments$class[match(1, arguments$position)],
                      dispatched_class(commonest(samples, "called")),
                      fact(if (sets_part) code[[2L]] else
                             first, "class") %||% NA),
  is_frame = class %in% c("data.frame", "tbl_df", "grouped_df", "data.table",
                          "spec_tbl_df") ||
    share_where(!is.na(samples$method)) >= 0.5,
  single = if (is_own_repeater) {
    repeater$name != "apply"
  } else if (name == "case_when") {
    largest(variable_fact(scope, variables_in(code), "size")) <= 3
  } else {
    sizes(if (name %in% c("cut", "findInterval")) 1 else 1:3) <= 1
  },
  distinct = few_distinct(arguments),
  distinct_turns = if (kind == "apply" && repeater$name != "apply" &&
                         !anyNA(pure_inputs(repeater$code, evidence$syntax))) {
    inputs <- operands_of(evidence, repeater$call, "argument")
    if (length(unique(inputs$position[inputs$length %in%
                                        repeater$width])) == 1L) {
      few_distinct(table_rows(inputs, inputs$length %in% repeater$width))
    }
  },
  same = repeated_input(evidence, chain),
  steady = function(at) {
    many && !is.null(argument_of(code, at)) && is_fixed(argument_of(code, at))
  },
  trend = if (kind != "none" && !is.null(target) &&
                root_variable(target) %in%
                  variables_in(if (sets_part) code[[3L]] else code)) {
    moved <- commonest(samples, "trend")
    explains <- sum(marks$bytes) / slowest_fill >= 0.15 * seconds
    if (moved %in% c(-1, 1) && explains) moved else fact(target, "trend")
  },
  search = if (many && !is.null(scope) &&
                 !isTRUE(repeater$width < least_turns)) {
    data <- lapply(chain$calls, operands_of, evidence = evidence,
                   role = "argument")
    search_in(statement, scope,
              largest(c(size, unlist(lapply(data, `[[`, "rows")))),
              in_groups, if (turns >= 1e4) 10 else least_table)
  },
  searches = function(kind) {
    name %in% searching_functions && identical(search$kind, kind)
  },
  by_name = many && is_by_name(code, scope),
  slice = if (many && !is.null(scope)) slice_kind(statement, scope) else "",
  joined = joined_rows(evidence, path),
  builds_code = !many && name %in% c("cppFunction", "sourceCpp"),
  loads_needed = name %in% c("::", ":::") ||
    name %in% c("library", "require") &&
      as.character(first)[1L] %in% running_packages(evidence),
  is_scanning = share("builtin") >= 0.6,
  is_first_of_few = parent %in% c("[", "head") && {
    outer <- path$code[[length(path$code) - 1L]]
    kept <- argument_of(outer, 2L, "n")
    if (head_of(kept) == ":") kept <- kept[[3L]]
    identical(outer[[2L]], code) && is.numeric(kept) && kept <= 100
  },
  ends_in_vector = {
    last <- argument_of(path$code[[length(path$code) - 1L]], 2L)
    is.name(last) && isTRUE(fact(last, "size") > 1) &&
      fact(last, "rows") %in% c(NA, NaN, fact(last, "size"))
  },
  # The time is in the user's own code, or in small functions of base R.
  takes_vectors = !is_own_repeater &&
    fn %in% setdiff(plain_functions, indexing_functions) &&
    isTRUE(largest(c(sizes(1:3),
                     if (is.name(first)) fact(first, "size"))) > 100),
  is_plain_code = !takes_vectors && (
    fn %in% c(plain_functions, names(repeater_kinds)) ||
      is_own_repeater && !name %in% names(repeater_kinds) ||
      share_where(is.na(samples$called) | samples$leaf == samples$called &
                    samples$called %in% c("FUN", ".f")) >= 0.5 ||
      !is.null(defined_function(evidence$syntax, fn))
  ),
  is_scalar_work = often && !in_groups && kind != "callback" && interpreted &&
    is_plain_code && share_where(!is.na(samples$method)) < 0.5,
  # Where long loops nest, another one may run over whole vectors.
  carried = if (kind == "loop" && length(wide) <= 1L) {
    carried_variable(repeater$code[[length(repeater$code)]])
  }
)

# The reference BLAS does its work in the very routine that was called. Others
# hand it on to kernels, even if they export nothing that tells who they are.
is_reference_blas <- function(samples) {
  samples$cause == "blas" & samples$is_plain &
    grepl("^i?[sdcz][a-z0-9]{2,5}_$", samples$routine)
}

# Time in an installed package's native code is what a good program looks like.
is_own_native <- function(samples, text) {
  samples$cause == "compiled" & !is.na(samples$native) &
    !is_system_library(samples$object) &
    (is_users_source(samples$native_file, text) | samples$is_own)
}

# Those whose code was seen to run, other than while a package was loading.
running_packages <- function(evidence) {
  samples <- evidence$samples
  stacks <- samples$stack[!samples$activity %in% "loading"]
  setdiff(evidence$frames$package[evidence$frames$stack %in% stacks], NA)
}

dispatched_class <- function(method) {
  class <- sub("^[^.]+[.]", "", method)
  ifelse(class %in% c(date_classes, "factor", "data.table"), class, NA)
}

# Allocating and filling memory goes at least this fast, in bytes a second. Time
# beyond that is not the allocations' doing.
slowest_fill <- 5e7

makes_vectors <- function(marks, seconds) {
  sum(marks$bytes[marks$size >= 4096]) / slowest_fill >= seconds
}

# Is a loop or a line busy with small values? One call has too few samples to
# tell. The collector's time says nothing, as it depends on all else that lives.
is_interpreted <- function(evidence, block) {
  samples <- table_rows(.subset(evidence$samples, c("cause", "seconds")),
                        evidence$samples$block == block)
  marks <- table_rows(.subset(evidence$marks, c("bytes", "size")),
                      evidence$marks$block == block)
  seconds <- sum(samples$seconds)
  interpreter <- seconds_in(samples, "interpreter")
  # The more bytes it makes in a second, the longer its vectors are.
  least <- if (makes_vectors(marks, seconds)) 0.6 else
    if (sum(marks$bytes) / slowest_fill >= seconds) 0.4 else 0.15
  interpreter >= max(0.1 * seconds,
                     least * (seconds - seconds_in(samples, "memory")))
}

# The `size` that is allocated most, if that is done many `times`.
repeated_copies <- function(marks) {
  large <- table_rows(marks, marks$size >= 1e4)
  large$seconds <- large$bytes
  size <- commonest(large, "size")
  times <- sum(large$bytes[large$size %in% size]) / size
  if (isTRUE(times >= 10)) list(size = size, times = times)
}

# The `length` of the longest argument and its `distinct` values, if those are
# few, and no other argument is long.
few_distinct <- function(arguments) {
  long <- table_rows(arguments, which(arguments$length > 100))
  at <- which.max(long$distinct)
  if (length(unique(long$position)) == 1L &&
        isTRUE(10 * long$distinct[at] <= long$length[at])) {
    list(length = long$length[at], distinct = long$distinct[at])
  }
}

# For a join or a filter: the rows that the join `made` and those that it was
# `given`, if it made many times more, and they are filtered next.
joined_rows <- function(evidence, path) {
  names <- sub("^.*::", "", evidence$syntax$tree$name[evidence$syntax$rows])
  seen <- function(call) operands_of(evidence, call, c("argument", "variable"))
  for (join in which(names %in% join_functions)) {
    given <- largest(unlist(seen(join)[c("rows", "length")]))
    for (filter in which(names %in% c("filter", "subset", "["))) {
      made <- largest(seen(filter)$rows)
      if (isTRUE(made >= 10 * given) &&
            is_filtered_join(path, call_path(evidence, join),
                             call_path(evidence, filter))) {
        return(list(made = made, given = given, name = names[join]))
      }
    }
  }
}

# Does the one call filter what the other joins, and is `path` part of either?
is_filtered_join <- function(path, joining, filtering) {
  if (is.null(joining) || is.null(filtering)) {
    return(FALSE)
  }
  statement <- joining$code[[statement_start(joining)]]
  result <- if (head_of(statement) %in% assignments) {
    root_variable(statement[[2L]])
  }
  data <- argument_of(whole_call(filtering), 1L)
  any(c(result, head_of(whole_call(joining))) %in% all.names(data)) &&
    (identical(path, joining) || utils::tail(filtering$rows, 1L) %in% path$rows)
}
