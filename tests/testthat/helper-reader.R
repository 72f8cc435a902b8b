# Random programs whose stacks are known. It needs base R alone, since
# tools/check-reader and the emulated guest use it too.

# Ways to make the call CALL. The line that ends in "#" is where it is written.
call_forms <- strsplit(split = "; ", c(
  "CALL #",
  "y <- x + 1; y <- CALL #; y",
  "if (x < 0) CALL else; CALL #",
  "if (x < 0) CALL; for (i in 1:2) if (i == 2); y <- CALL #; y",
  "identity(; CALL #; )",
  "if (x < 0) identity(CALL); force(CALL) #",
  "list(1, exp(x),; CALL #; )[[3]]",
  "lapply(1, function(i); CALL #; )[[1]]",
  "tryCatch({; CALL #; }, finally = x)",
  "eval(quote(; CALL #; ))",
  "local({; CALL #; })",
  "switch('b', a = CALL,; b = CALL #; )",
  "y <- list(1); y[[1]] <-; CALL #; y[[1]]",
  "x |>; NAME() |> #; invisible()",
  "repeat {; return(CALL) #; }",
  "g <- function(a = CALL) a #; g()",
  "CALL -> y #; y",
  "m <- function(x) UseMethod('m'); m.default <- function(x); CALL #; m(x)",
  "rep(list(; CALL #; ), 1)[[1]]",
  "with(list(z = 1),; CALL #; )"
))

# Functions f1, f2 ... of which each calls the next, and the last reads the
# stack.
random_program <- function(depth) {
  unlist(lapply(seq_len(depth), function(at) {
    name <- paste0("f", at + 1L)
    form <- gsub("CALL", paste0(name, "(x)"), sample(call_forms, 1L)[[1L]])
    c(sprintf("f%d <- function(x) {", at), gsub("NAME", name, form), "}")
  }))
}

# Runs `n` programs, each compiled wholly, partly and not at all. Gives the text
# of those for which the reader differs from sys.calls(), or puts a call on
# another line than its own.
misread_programs <- function(n, seed) {
  package <- asNamespace("pbdPAPI")
  stopifnot(package$stack_is_readable())
  jit <- compiler::enableJIT(0L)
  on.exit(compiler::enableJIT(jit))
  file <- tempfile(fileext = ".R")
  on.exit(unlink(file), add = TRUE)
  set.seed(seed)
  Filter(length, lapply(seq_len(n), function(program) {
    depth <- sample(8L, 1L)
    lines <- random_program(depth)
    writeLines(lines, file)
    right <- vapply(c(0, 0.5, 1), function(compiled) {
      env <- new.env(parent = globalenv())
      sys.source(file, env, keep.source = FALSE)
      for (name in names(env)[stats::runif(depth) < compiled]) {
        env[[name]] <- compiler::cmpfun(env[[name]], list(suppressAll = TRUE))
      }
      seen <- NULL
      env[[paste0("f", depth + 1L)]] <- function(x) {
        seen <<- list(calls = sys.calls(),
                      records = .Call(package$C_reader_stack))
        x
      }
      env$f1(1)
      agrees_with(seen, file, grep("#$", lines), package)
    }, NA)
    if (!all(right)) lines
  }))
}

agrees_with <- function(seen, file, lines, package) {
  read <- package$read_records(seen$records)
  read$code$paths <- file
  frames <- package$table_rows(read$frames, read$stacks$frame)
  kinds <- package$frame_kinds(frames, read$code$units, NULL)
  placed <- package$place_frames(kinds, rep(9, nrow(kinds)), read$code,
                                 list(read = TRUE, source = "costly"))
  calls <- package$table_rows(placed$calls, placed$frames$call)
  heads <- lapply(seen$calls, `[[`, 1L)
  named <- vapply(heads, is.symbol, NA)
  functions <- frames$name[frames$kind == "function"]
  # sys.calls() may give a method the name of its generic.
  same <- length(functions) >= length(heads) && all(startsWith(
    utils::tail(functions, length(heads))[named],
    vapply(heads[named], as.character, "")
  ))
  same && identical(calls$line[grepl("^f[0-9]+$", calls$name) &
                                 calls$file %in% normalizePath(file)], lines)
}
