# The code of a script's statements in a table of counts. One that cost next to
# nothing may hold a key, so its text gives way to a stub, <cheap 3fa2b1>,
# by which it can still be found in another result.

# What a statement that does nothing stays well below, by an event's frequency.
# Switches and migrations come in far smaller numbers than faults.
least_cost <- function(events) {
  least <- c(time = 2e6, bytes = 1e6, cycle = 2e6, miss = 1e5, rare = 250)
  ifelse(event_trait(events, "sampled"),
         least[event_trait(events, "frequency")], 25)
}

# A statement is costly if it has 1% of some event, or half an even share.
with_costly_code <- function(statements) {
  count <- replace(statements$count, is.na(statements$count), 0)
  share <- min(0.01, 0.5 / length(unique(statements$statement)))
  total <- stats::ave(count, statements$event, FUN = sum)
  costly <- count >= pmax(least_cost(statements$event), share * total)
  cheap <- !statements$statement %in% statements$statement[costly] |
    sets_constant(without_strings(statements$code))
  statements$code[cheap] <- code_stubs(statements$code[cheap])
  # The cost of a block is not that of its heading or its first statements.
  heads <- grepl("{", without_strings(statements$code), fixed = TRUE)
  statements$code[heads] <- hide_strings(statements$code[heads])
  cut <- cut_comments(statements$code)
  commented <- which(cut != statements$code)
  statements$code[commented] <- paste(cut[commented], "...")
  statements
}

without_strings <- function(code) {
  gsub("([\"'])(?:\\\\.|(?!\\1).)*+\\1?|#.*", "\"\"", code, perl = TRUE)
}

# Such a statement is costly only if a garbage collection falls into it.
sets_constant <- function(code) {
  grepl("^[\\w.$]+\\s*(<<?-|=)\\s*(\"\"|-?[0-9][\\w.]*)$", code, perl = TRUE)
}

digest_modulus <- 16777213
digest_weights <- Reduce(function(weight, at) (weight * 257) %% digest_modulus,
                         1:255, 1, accumulate = TRUE)

text_digest <- function(lines) {
  bytes <- as.integer(unlist(lapply(lines, charToRaw)))
  sum(bytes * rep_len(digest_weights, length(bytes))) %% digest_modulus
}

# No string and no constant goes into a stub, or guesses could be tried on it.
code_stubs <- function(code) {
  texts <- unique(code[!is.na(code) & !is_stub(code)])
  shapes <- without_strings(printable_utf8(texts))
  constant <- sets_constant(shapes)
  shapes[constant] <- sub("[-<= ].*", "=", shapes[constant])
  digests <- vapply(shapes, text_digest, 0)
  at <- match(code, texts)
  replace(code, !is.na(at),
          sprintf("<cheap %06x>", as.integer(digests))[at[!is.na(at)]])
}

is_stub <- function(code) grepl("^<cheap [0-9a-f]{6}>$", code)

has_stubs <- function(table) {
  !is.null(table[["statement"]]) && any(is_stub(table[["code"]]))
}

# The `statement`, `code` and `stub` of each statement in a table.
named_statements <- function(table) {
  rows <- table_rows(table[c("statement", "code")], !is.na(table$statement))
  rows <- table_rows(rows, !duplicated(group_rows(rows)))
  rows$stub <- code_stubs(rows$code)
  table_rows(rows, order(rows$statement))
}

# Gives each stub the text that its statement has among the `known` ones, as it
# may in another run or rank.
with_known_code <- function(table, known = named_statements(table)) {
  if (!has_stubs(table)) {
    return(table)
  }
  known <- table_rows(known, !is_stub(known$code))
  at <- match_rows(table[c("statement", "code")], known[c("statement", "stub")])
  table$code[!is.na(at)] <- known$code[at[!is.na(at)]]
  table
}

# The same, for a statement that is cheap here and costly in the `other` version
# of a script. Those that share a stub are paired in order, once those with the
# same text are set aside, and only if both sides have equally many.
with_code_of <- function(table, other) {
  if (!has_stubs(table) || is.null(other[["statement"]]) ||
        is.null(other[["code"]])) {
    return(table)
  }
  sides <- lapply(list(table, other), named_statements)
  open <- Map(function(side, facing) {
    side <- table_rows(side, is_stub(side$code) | !side$code %in% facing$code)
    number <- function(f) stats::ave(side$statement, side$stub, FUN = f)
    cbind(side, nth = number(seq_along), of = number(length))
  }, sides, rev(sides))
  keys <- c("stub", "nth", "of")
  twin <- match_rows(open[[1L]][keys], open[[2L]][keys])
  open[[1L]]$code <- open[[2L]]$code[twin]
  with_known_code(table, table_rows(open[[1L]], !is.na(twin)))
}

# Any argument of a script may be a key. So only the names of options stay, and
# the values that are files or plain numbers, unless their name tells of a key.
without_secrets <- function(args) {
  args <- printable_utf8(args)
  option <- "^(--[A-Za-z][A-Za-z_.-]*|-[A-Za-z])"
  is_option <- grepl(paste0(option, "$"), args)
  is_named <- grepl(paste0(option, "=|^[A-Za-z_.]+=[^=]"), args)
  prefix <- ifelse(is_named, sub("=.*", "=", args), "")
  value <- substring(args, nchar(prefix) + 1L)
  name <- ifelse(is_named, prefix, previous(ifelse(is_option, args, ""), ""))
  is_number <- grepl("^-?[0-9.]+(e[0-9]+)?$", value) &
    hide_digits(value) == value
  is_plain <- (is_number | suppressWarnings(file.exists(value))) &
    !grepl("pass|pw|pin|secret|token|key|auth", name, ignore.case = TRUE)
  ifelse(is_option | is_plain, args, paste0(prefix, "***"))
}
