# The other side is played by this process, with a workspace of its own.
carry <- function(code, env = parent.frame()) {
  packed <- pack_code(substitute(code), env)
  workspace <- new.env()
  parcel <- unpack_code(packed$bytes, length(packed$frames), workspace)
  c(parcel, list(workspace = workspace, packed = packed))
}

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
  expect_setequal(ls(parcel$env), c("offset", "shift"))
  expect_identical(value_of(parcel), 3)
  expect_lt(length(parcel$packed$bytes), object.size(unused) / 10)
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
  carried <- ls(carry(list(object, model))$workspace)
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
    unname(lapply(rep(repeatable_dots(environment()), 2L), run_origin))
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

test_that("attached data goes into the workspace", {
  withr::local_environment(list2env(list(carry_column = 1:3)), name = "data")
  expect_identical(carry(sum(carry_column))$workspace$carry_column, 1:3)
})

test_that("packages are found through functions and classes", {
  finder <- tools::file_ext
  table <- structure(list(), class = "bibentry")
  packed <- carry(list(finder, table))$packed
  expect_true("tools" %in% packed$namespaces)
  expect_true("utils" %in% namespaces_with_methods(packed$classes))
})

test_that("conditions and output are relayed in order", {
  directory <- withr::local_tempdir()
  files <- call_files(directory)
  dir.create(dirname(files$job))
  file.create(files$out, files$error)
  packed <- pack_code(bquote({
    cat("one\n", file = .(files$out), append = TRUE)
    message("two")
    cat("three\n", file = .(files$out), append = TRUE)
    invisible(4)
  }), new.env(parent = baseenv()))
  saveRDS(list(bytes = packed$bytes, n_frames = 1L), files$job)
  outcome <- unserialize(run_job(files, identity))
  expect_identical(outcome, list(value = 4, visible = FALSE))

  relay <- new_relay(files, packed$frames)
  printed <- capture.output(withCallingHandlers(relay(), message = function(m) {
    cat(conditionMessage(m))
    invokeRestart("muffleMessage")
  }))
  expect_identical(printed, c("one", "two", "three"))
  expect_silent(relay())
})

test_that("progress appears for long runs only, and is wiped", {
  shown <- function(enabled, seconds) {
    progress <- new_progress(enabled)
    capture.output(type = "message", {
      progress$show(seconds)
      progress$clear()
    })
  }
  expect_match(shown(TRUE, 3.2), "^\rSimulating: 3 s\r +\r$")
  expect_length(shown(TRUE, 1), 0L)
  expect_length(shown(FALSE, 3), 0L)
})
