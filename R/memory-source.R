# What the user's code says of a variable: where it is last used, and whether a
# closure needs it. Pure.

# The parser's tokens of one `file` in a table of text; NULL if it is no R code.
# The `scope` of each is the row of the function or local() around it, or 0.
scoped_tokens <- function(text, file) {
  lines <- text$text[text$file %in% file]
  if (is_document(file)) {
    lines <- document_chunks(lines, grepl("[.]rnw$", file, TRUE))$code
  }
  if (length(parse_or_null(lines)) == 0L) {
    return(NULL)
  }
  tokens <- parser_tokens(lines)
  parent <- tokens$parent
  calls_of <- function(names) {
    parent[parent[tokens$token == "SYMBOL_FUNCTION_CALL" &
                    tokens$text %in% names]]
  }
  scopes <- c(parent[tokens$token %in% c("FUNCTION", "'\\\\'")],
              calls_of("local"))
  nearest <- function(rows) {
    at <- parent
    while (length(open <- which(!is.na(at) & !at %in% rows))) {
      at[open] <- parent[at[open]]
    }
    replace(at, is.na(at), 0L)
  }
  tokens$scope <- nearest(scopes)
  tokens$is_deferred <- nearest(c(
    parent[tokens$token == "'~'"],
    calls_of(c(deferring_calls, tokens$text[is_reactive(tokens$text)]))
  )) > 0L
  arrows <- which(tokens$token %in% c("LEFT_ASSIGN", "EQ_ASSIGN") &
                    tokens$text != "<<-")
  targets <- match(parent[arrows], parent)
  tokens$is_defined <- tokens$token == "SYMBOL_FORMALS" |
    (tokens$token == "SYMBOL" & parent %in% targets &
       tabulate(parent, length(parent))[parent] == 1L)
  tokens
}

deferring_calls <-
  c("quote", "bquote", "expression", "delayedAssign", "on.exit",
    "aes", "quo", "later", "future")

# These may use any variable without naming it.
reflecting_calls <- c("get", "get0", "mget", "eval", "evalq", "ls", "objects",
                      "environment", "save.image", "source", "sys.source",
                      "knit",
                      "render", "globalenv", "browser")

mentions_of <- function(tokens, name) {
  is_field <- previous(tokens$token[tokens$terminal], "") %in% c("'$'", "'@'")
  rows <- which(tokens$terminal)[!is_field]
  text <- tokens$text[rows]
  words <- strsplit(ifelse(tokens$token[rows] == "STR_CONST", text, ""),
                    "[^[:alnum:]._]+")
  rows[(startsWith(tokens$token[rows], "SYMBOL") &
          tokens$token[rows] != "SYMBOL_SUB" &
          gsub("`", "", text, fixed = TRUE) == name) |
         seq_along(rows) %in% rep(seq_along(rows),
                                  lengths(words))[unlist(words) == name]]
}

# Those of the `rows` that mean the variable of that `scope`.
meaning <- function(tokens, rows, scope) {
  owners <- unique(tokens$scope[rows[tokens$is_defined[rows]]])
  at <- tokens$scope[rows]
  while (length(open <- which(!at %in% c(owners, scope, 0L)))) {
    at[open] <- tokens$scope[at[open]]
  }
  rows[at == scope]
}

# The line on which the variable is last read, if it cannot be used by the
# `call` that is running in its scope, or after that. Else NA.
last_use <- function(tokens, name, call, is_global) {
  row <- which(tokens$terminal & tokens$line1 == call$line &
                 tokens$col1 >= call$column)[1L]
  scope <- tokens$scope[row]
  if (is.na(row) || (scope == 0L) != is_global) {
    return(NA_integer_)
  }
  around <- integer()
  while (!is.na(row <- tokens$parent[row]) && row != scope) around <-
    c(around, row)
  has <- function(kinds) tokens$parent[tokens$token %in% kinds]
  from <- min(tokens$line1[c(
    around[is.na(tokens$parent[around]) |
             tokens$parent[around] %in% has("'{'")][1L],
    intersect(around, has(c("FOR", "WHILE", "REPEAT")))
  )])
  uses <- meaning(tokens, mentions_of(tokens, name), scope)
  last <- uses[length(uses)]
  reflects <- tokens$text %in% reflecting_calls &
    tokens$token == "SYMBOL_FUNCTION_CALL" & tokens$line1 >= from &
    (is_global | tokens$scope == scope)
  is_dead <- length(uses) > 1L && !any(reflects) && all(
    tokens$scope[uses] == scope & !tokens$is_deferred[uses] &
      tokens$line1[uses] < from
  ) && !all(tokens$is_defined[uses[tokens$line1[uses] == tokens$line1[last]]])
  if (isTRUE(is_dead)) tokens$line1[last] else NA_integer_
}

# The line on which a function defines a variable of that name, if none of the
# closures and formulas that are made there use it. Else NA.
needless_local <- function(tokens, name) {
  rows <- mentions_of(tokens, name)
  defined <- rows[tokens$is_defined[rows] & tokens$scope[rows] != 0L]
  needed <- vapply(tokens$scope[defined], function(scope) {
    uses <- meaning(tokens, rows, scope)
    any(tokens$scope[uses] != scope | tokens$is_deferred[uses])
  }, NA)
  if (any(needed)) NA_integer_ else tokens$line1[defined[1L]]
}

# Is it an argument of a call that has a formula too, as a model's data is?
is_beside_formula <- function(tokens, name) {
  parent <- tokens$parent
  calls <- parent[parent[mentions_of(tokens, name)]]
  any(calls %in% c(
    stats::na.omit(parent[parent[tokens$token == "'~'"]]),
    parent[tokens$token == "SYMBOL_SUB" & tokens$text == "data"]
  ))
}
