# What the package finds out about this R before its first profile, by running
# code of its own.

# Can R's stack be read? The reader looks for R's hidden variables, and must
# then give a known stack: compiled code that runs an argument which is not.
stack_is_readable <- function(from_outside = FALSE) {
  remember("readable", test_reader()) &&
    .Call(C_reader_search_collector, quote(gc(FALSE, full = FALSE)),
          from_outside)
}

reader_probes <- lapply(list(
  search = function(uncompiled) .Call(C_reader_search, uncompiled),
  forcing = function(lazy) -lazy,
  reading = function() list(0, .Call(C_reader_stack))
), compiler::cmpfun)

test_reader <- function() {
  probes <- list2env(reader_probes, parent = topenv())
  found <- eval(envir = probes, quote(identity(search(
    as.call(list(.Call, C_reader_search_on))
  ))))
  if (!found) {
    return(FALSE)
  }
  uncompiled <- quote(function() forcing(length(records <<- reading())))
  probes$unknown <- eval(uncompiled, probes)
  probes$records <- NULL
  probes$unknown()
  frames <- recorded_stack(probes$records[[2L]])
  identical(rev(paste(frames$name, frames$call))[1:3],
            c("reading .Call", "forcing reading", "probes$unknown forcing"))
}

# The `name` and `call` of each frame in the records from C_reader_stack.
recorded_stack <- function(records) {
  if (!is.null(records)) {
    frames <- split_records(records, "frame")$fields
    at <- match(split_records(records, "stack")$items$frame, frames$id)
    lapply(.subset(frames, c("name", "call")), function(ids) {
      records$text$strings[match(ids[at], records$text$numbers)]
    })
  }
}

# Which of R's native functions make up its evaluator, copy, or work on vectors.
#
# Most have no name in an installed R. So a little R code of each kind is run,
# both as byte code and as it is written, and the native stack is taken where
# that code leaves a mark or allocates a large vector.

probe_evaluation <- function(x) {
  mark <- function(...) .Call(C_symbols_mark)
  lazily <- function(value) value
  .Call(C_symbols_mark)
  value <- is.null((lazily(mark())))
  if (is.null(mark()) && value) switch("a", a = mark())
  for (turn in 1L) mark()
  while (is.null(mark())) break
  repeat if (is.null(mark())) break
  `marked<-` <- function(x, value) mark()
  marked(value) <- NULL
  lapply(1L, mark)
  vapply(1L, function(x) is.null(mark()), NA)
  mapply(mark, 1L)
  do.call(mark, list())
  withVisible(eval(quote(mark())))
  generic <- function(x) UseMethod("generic")
  list2env(envir = environment(), list(
    generic.first = function(x) NextMethod(), generic.default = mark
  ))
  generic(structure(1L, class = "first"))
  return(mark())
}

probe_vectors <- function(x, at = seq_along(x), square = matrix(x, ncol = 2L)) {
  list(x + 1, x - 1, x * 2, x / 2, x^2, -x, x > 1, x == 1, x & TRUE, x | TRUE,
       !x, sqrt(x), exp(x), log(x), log(x, 2), floor(x), x[at], square[, 1L],
       sin(x))
  x[at] <- 1L
  square[, 1L] <- x[1L]
  x[[length(x) + 1L]] <- 0
  # These two allocate nothing, but force a promise.
  here <- environment()
  delayedAssign("first", .Call(C_symbols_mark))
  delayedAssign("second", .Call(C_symbols_mark))
  list(here[["first"]], here$second)
}

probe_copying <- function(x) x[1L] <- 0

probe_enlarging <- function(x) x[length(x) + 1L] <- 0

probe_enlarging_too <- function(x) x[[length(x) + 1L]] <- 0

probes <- lapply(
  list(evaluation = probe_evaluation, vectors = probe_vectors,
       copying = probe_copying, enlarging = probe_enlarging,
       enlarging_too = probe_enlarging_too),
  compiler::cmpfun
)

# The starts of the functions in R's object file: `evaluators`, `vectors` and
# `copying`. NULL if native stacks cannot be read on this system.
r_landmarks <- function() remember("landmarks", find_landmarks())

find_landmarks <- function() {
  # Even as logicals, it exceeds PROBE_BYTES in src/entry/symbols.c.
  x <- rep(1, 2600)
  calls <- lapply(probes, function(probe) as.call(list(probe, x)))
  calls$as_written <- call("eval", call("quote", body(probe_evaluation)),
                           new.env(parent = topenv()))
  found <- .Call(C_symbols_probe, calls)
  if (length(found[[1L]]$starts) == 0L) {
    return(NULL)
  }
  names(found) <- names(calls)
  starts <- lapply(found, function(probe) unique(probe$starts))
  evaluators <- union(starts$evaluation, starts$as_written)
  allocating <- lapply(found, `[[`, "allocating")
  # Where the compiler has inlined the enlarging, the two differ.
  copying <- c(allocating$copying,
               intersect(allocating$enlarging, allocating$enlarging_too))
  list(evaluators = evaluators, vectors = setdiff(starts$vectors, evaluators),
       copying = setdiff(copying, c(evaluators, NA)))
}

# The same for sampler_settings(), each with its flag.
landmark_settings <- function() {
  found <- r_landmarks()[c("evaluators", "copying", "vectors")]
  flags <- 2L^(match(c("evaluates", "copies", "on_vectors"),
                     recorded_names("flag")) - 1L)
  list(landmarks = unlist(found, use.names = FALSE),
       landmark_flags = rep(as.integer(flags),
                            c(lengths(found), 0L, 0L, 0L)[1:3]))
}
