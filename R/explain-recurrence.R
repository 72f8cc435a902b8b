# Does each turn of a loop need what the last one computed? Pure.
#
# A value's "stems" are the variables whose values at the turn's start it is
# computed from. That of an earlier element, as in x[i - 1], is "x[]".

# A variable that the loop's `body` computes from its own last value, other than
# as cumsum() or its like would. NULL if there is none.
carried_variable <- function(body) {
  follow_turn(body, list(stems = list()), character())$carried[1L]
}

# Takes the `turn` past `code`, which runs under tests with the stems `tested`.
follow_turn <- function(code, turn, tested) {
  head <- head_of(code)
  if (head == "{") {
    for (part in parts_of(code)) turn <- follow_turn(part, turn, tested)
  } else if (head == "if") {
    tested <- union(tested, stems_of(code[[2L]], turn))
    either <- lapply(parts_of(code)[2:3], follow_turn, turn, tested)
    set <- unique(unlist(lapply(either, function(one) names(one$stems))))
    turn$stems[set] <- lapply(set, function(name) {
      unique(unlist(lapply(either, function(one) one$stems[[name]] %||% name)))
    })
    turn$carried <- unique(unlist(lapply(either, `[[`, "carried")))
  } else if (head %in% assignments && !is.na(root_variable(code[[2L]]))) {
    turn <- follow_assignment(code[[2L]], code[[3L]], turn, tested)
  }
  turn
}

follow_assignment <- function(target, value, turn, tested) {
  name <- root_variable(target)
  own <- if (is.name(target)) name else paste0(name, "[]")
  stems <- stems_of(value, turn)
  if (own %in% stems && (own %in% tested || !accumulates(value, own, turn))) {
    turn$carried <- union(turn$carried, name)
  }
  if (is.name(target)) turn$stems[[name]] <- union(stems, tested)
  turn
}

stems_of <- function(code, turn) {
  earlier <- Filter(function(one) {
    index <- argument_of(one, 2L)
    head_of(index) == "-" && length(index) == 3L && is.numeric(index[[3L]])
  }, calls_to(code, c("[", "[[")))
  unique(c(
    character(), sprintf("%s[]", vapply(earlier, root_variable, "")),
    unlist(lapply(variables_in(code), function(name) {
      turn$stems[[name]] %||% name
    }))
  ))
}

# Does `own` enter `value` once, and through one kind of operation, as it does a
# running sum, product or maximum?
accumulates <- function(value, own, turn, operation = NULL) {
  head <- head_of(value)
  if (head %in% c("", "[", "[[")) {
    return(TRUE)
  }
  parts <- parts_of(value)
  enters <- vapply(parts, function(part) own %in% stems_of(part, turn), NA)
  if (head %in% c("if", "ifelse")) {
    is_simple <- !enters[1L]
  } else {
    operation <- union(operation, if (head != "(") chartr("-/", "+*", head))
    is_simple <- sum(enters) == 1L && length(operation) <= 1L
  }
  is_simple && all(vapply(parts[enters], accumulates, NA, own, turn, operation))
}
