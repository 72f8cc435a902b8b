# Native stacks from words, innermost first: "name@owner", or a frame of R's by
# its name alone. E is the evaluator, and a * marks a call through a pointer.
natives_of <- function(...) {
  words <- strsplit(c(...), " ")
  word <- unlist(words)
  name <- sub("[*@].*", "", word)
  owner <- ifelse(grepl("@", word), sub(".*@", "", word), "r")
  new_table(
    stack = rep(seq_along(words), lengths(words)), object = 1L,
    flags = 2L * (name == "E") + 4L * endsWith(word, "*"),
    address = match(name, name), start = match(name, name), owner = owner,
    exported = name
  )
}

test_that("the frames inside the evaluator's decide the cause", {
  stacks <- c(
    interpreter = "E", interpreter = "helper E", interpreter = "E f@other E*",
    interpreter = "strcmp@system Rf_findVar E",
    interpreter = "Rf_install f@dispatch do_generic* E*",
    builtin = "do_sort E*", builtin = "exp@system math1* E*",
    builtin = "arithmetic E", builtin = "match@other do_gsub E*",
    builtin = "rnorm@base E*", compiled = "f@other E*",
    compiled = "Rf_mkChar f@other do_dotcode* E*",
    compiled = "f@other start_thread@system", compiled = "f@other cut@gap",
    blas = "dgemm@blas f@other E*", blas = "kernel@blas cut@gap",
    memory = "malloc@system f@other E*",
    memory = "Rf_allocVector3 arithmetic E",
    copy = "memcpy@system Rf_duplicate E", copy = "Rf_allocVector3 enlarge E",
    unknown = "cut@gap", unknown = "helper cut@gap"
  )
  natives <- natives_of(stacks)
  natives$flags <- natives$flags + 32L * (natives$exported == "enlarge") +
    64L * (natives$exported == "arithmetic")
  expect_identical(stack_causes(natives, length(stacks)), names(stacks))
})

test_that("the evaluator and its launchers are folded away", {
  natives <- natives_of(
    "start@ours E* main@other",
    "REAL f@other do_dotcode* E* main@other",
    "helper E g@base vmmin* h@base do_External* E* main@other",
    "f@other run@ours start_thread@system",
    "f@other cut@gap"
  )
  folded <- fold_evaluator(natives, interpreting = 3L)
  expect_identical(unname(split(folded$exported, folded$stack)), list(
    c("f", "REAL"), c("h", "vmmin", "g"), "f", c("cut", "f")
  ))
})

test_that("a native frame stands outside the R frames that it has called", {
  joined <- join_stacks(
    new_table(r = 1L, native = 1L, worker = FALSE),
    new_table(stack = rep(1L, 4L), frame = 1:4),
    new_table(stack = rep(1L, 3L), name = c(unwinding_failed, "optim", "exp"),
              inner = c(0L, 1L, 0L)), 4L, collector = 4L
  )
  expect_identical(joined$frame, c(1L, 2L, 5L, 6L, 3L, 7L, 4L))
})

test_that("a worker's sample takes the stack of the call that it serves", {
  own <- new_table(time = c(0, 1, 2, 3, 6), waited = c(0, 0, 0, 0, 2.5),
                   in_native = c(FALSE, TRUE, TRUE, FALSE, FALSE))
  expect_identical(nearest_own_sample(c(0.1, 1.4, 1.6, 2.9, 3.6, 7), own),
                   c(2L, 2L, 3L, 3L, 5L, 5L))
})

test_that("a C++ function is known by its name alone", {
  expect_identical(plain_function_name(c(
    "ns::f(std::vector<int, A<int> > const&) const [clone .cold]",
    "std::pair<int, long> ns::g<unsigned int>(void (*)(int))",
    "(anonymous namespace)::h(int)", "A::operator()(int) const",
    "operator new(unsigned long)", "work.constprop.0", "work._omp_fn.0",
    "operator()", NA
  )), c("ns::f", "ns::g<unsigned int>", "h", "A::operator()", "operator new",
        "work", "work._omp_fn.0", "operator()", NA))
})

test_that("objects are told apart by their paths", {
  paths <- c(
    system = "/lib/libc.so.6", system = "/lib/libm-2.28.so", system = "[vdso]",
    other = "/lib/libcurl.so.4", blas = "/R/lib/libRblas.so",
    blas = "/lib/libopenblasp-r0.3.21.so", blas = "/opt/libmkl_avx2.so.2",
    base = "/R/library/stats/libs/stats.so", base = "/R/modules/lapack.so",
    dispatch = "/R/library/methods/libs/methods.so",
    other = "/R/library/Matrix/libs/Matrix.so"
  )
  expect_identical(object_owners(paths), names(paths))
})
