# The other side is played by this process, with a workspace of its own.
carry <- function(code, env = parent.frame()) {
  packed <- pack_code(substitute(code), env)
  on.exit(rm(list = ls(received), envir = received))
  workspace <- new.env()
  parcel <- unpack_parcel(packed$parcel, workspace)
  for (name in packed$parcel$attached) detach(name, character.only = TRUE)
  c(parcel, list(workspace = workspace, packed = packed))
}

# The other variables are promises.
arrived_in <- function(env) settled_names(env)

value_of <- function(parcel) eval(parcel$code, parcel$env)

local_globals <- function(..., .frame = parent.frame()) {
  names <- names(list2env(list(...), new.env()))
  list2env(list(...), globalenv())
  withr::defer(rm(list = names, envir = globalenv()), .frame)
}

test_that("only the locals that the code reaches are carried", {
  unused <- numeric(1e6)
  offset <- 2
  shift <- function(x) x + offset
  parcel <- carry(do.call("shift", list(1)))
  expect_setequal(arrived_in(parcel$env), c("offset", "shift"))
  expect_identical(value_of(parcel), 3)
  bytes <- parcel$packed$parcel$freight$bytes
  expect_lt(length(bytes), object.size(unused) / 10)
})

test_that("named functions arrive compiled", {
  skip_if(compiler::enableJIT(-1L) == 0L, "the JIT compiler is off")
  never_called <- as.function(alist(x = , x + 1))
  expect_output(print(value_of(carry(never_called))), "<bytecode")
})

test_that("closures share the copied frame, and the original is untouched", {
  count <- 0
  tools <- list(bump = function() count <<- count + 1)
  parcel <- carry(c(tools$bump(), tools$bump(), count))
  expect_identical(value_of(parcel), c(1, 2, 2))
  expect_identical(count, 0)
})

test_that("globals are found through closures, objects and formulas", {
  local_globals(
    carry_a = 1, carry_b = 2, carry_c = 3, carry_unused = 4,
    print.carry_thing = local(function(x, ...) carry_c, globalenv())
  )
  object <- new.env()
  object$method <- function(x = carry_a) x
  model <- list(list(y ~ carry_b))
  carried <- arrived_in(carry(list(object, model))$workspace)
  expect_setequal(
    grep("carry_", carried, value = TRUE),
    c("carry_a", "carry_b", "carry_c", "print.carry_thing")
  )
})

test_that("a call finds a function behind a variable of the same name", {
  twice <- function(x) 2 * x
  inner <- function() {
    twice <- 21
    carry(twice(twice))
  }
  expect_identical(value_of(inner()), 42)
})

test_that("arguments are evaluated on the other side, and only once", {
  runs <- 0
  work <- function() runs <<- runs + 1
  inner <- function(lazy, forced, absent, default = lazy + 10) {
    force(forced)
    carry(if (TRUE) list(lazy, forced, default, runs) else absent)
  }
  outer <- function(passed) inner(passed, quote(a + b))
  parcel <- outer(work())
  expect_identical(value_of(parcel), list(1, quote(a + b), 11, 1))
  expect_identical(runs, 0)
})

test_that("dots keep their names, expressions and frames", {
  inner <- function(...) {
    carry(list(list(...), substitute(list(...))[[2L]], ..2))
  }
  outer <- function(...) {
    x <- "outer"
    inner(toupper(x), ..., last = 3)
  }
  x <- "top"
  expect_identical(
    value_of(outer(b = x)),
    list(list("OUTER", b = "top", last = 3), quote(toupper(x)), "top")
  )
  expect_identical(value_of((function(...) carry(list(...)))()), list())
})

test_that("arguments can be repeated on the other side, or are refused", {
  twice <- function(...) {
    origins <- lapply(dot_origins(environment()), resolved_origin)
    unname(lapply(rep(origins, 2L), run_origin))
  }
  runs <- 0
  work <- function() runs <<- runs + 1
  inner <- function(expr, ...) carry(twice(expr, ...))
  outer <- function(passed, ...) inner(passed, ...)
  expect_identical(value_of(outer(work(), -work())), list(1, -2, 3, -4))
  expect_identical(value_of(outer(quote(work()))), list(1, 2))
  whole <- function(expr, frame = environment()) {
    force(frame)
    carry(if (is.environment(frame)) twice(expr))
  }
  expect_identical(value_of(whole(work())), list(1, 2))
  replaced <- function(expr) carry(if (is.numeric(expr <- 5)) twice(expr))
  expect_identical(value_of(replaced(work())), list(5, 5))

  used <- function(passed, ...) {
    list(passed, ...)
    inner(passed, ...)
  }
  expect_identical(value_of(used(runs, 7)), list(0, 7, 0, 7))
  for (parcel in alist(used(work()), used(1, work()))) {
    expect_error(value_of(eval(parcel)), "Cannot repeat `work\\(\\)`",
                 class = "papi_error_argument")
  }
})

test_that("a frame used as a value, cycles, depth and odd names survive", {
  here <- environment()
  hidden <- 5
  expect_identical(value_of(carry(here[[paste0("hid", "den")]])), 5)

  deep <- Reduce(function(inner, i) list(inner), 1:1000, list(here))
  `a b` <- NULL # nolint: object_name_linter.
  parcel <- carry(list(length(deep), `a b`, "", NA_character_, "\xff"))
  expect_identical(value_of(parcel), list(1L, NULL, "", NA_character_, "\xff"))
})

test_that("packages are found through functions and classes", {
  finder <- tools::file_ext
  table <- structure(list(), class = "bibentry")
  packed <- carry(list(finder, table))$packed
  expect_true(all(c("tools", "utils") %in% packed$namespaces))
})

test_that("progress appears for long runs only, and is wiped", {
  shown <- function(style, seconds) {
    progress <- new_progress(style)
    capture.output(type = "message", {
      for (second in seconds) progress$show(second)
      progress$clear()
    })
  }
  expect_match(shown("terminal", 3.2), "^\rSimulating: 3 s\r +\r$")
  expect_length(shown("terminal", 1), 0L)
  expect_identical(shown("log", 1:45),
                   paste("Simulating:", c(10, 20, 40), "s"))
  withr::local_options(pbdPAPI.progress = FALSE)
  expect_length(shown(progress_style(), 1:45), 0L)
})
