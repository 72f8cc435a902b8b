# The stacks that are left of `...`, when sampling began at "start".
users_stacks <- function(..., truncated = integer(), start = "start") {
  stacks <- paste0("<top level>; ", c(start, ...))
  frames <- users_frames(frames_of(stacks), truncated + 1L)
  texts <- trimws(paste(ifelse(is.na(frames$name), "-", frames$name),
                        ifelse(is.na(frames$line), "", frames$line)))
  joined_stacks(texts, frames$stack, "; ")[-1L]
}

test_that("frames that were there before sampling are hidden", {
  expect_identical(
    users_stacks("main a.R:1; papi.profile a.R:9; measured_code; f a.R:3",
                 "main a.R:1; papi.profile; measured_code a.R:7; main a.R:2",
                 "main a.R:1; papi.profile; measure",
                 start = "main a.R:1; papi.profile; start_sampling"),
    c("f 3", "- 7; main 2", "<top level>")
  )
})

test_that("a function may share its name with one of the package's", {
  expect_identical(
    users_stacks("withVisible; measured_code; measure; eval",
                 "measured_code; papi.region; measure; f"),
    c("measure; eval", "measure; f")
  )
})

test_that("the insides of verbs and of the compiler are hidden", {
  expect_identical(
    users_stacks(
      "measured_code; f; papi.region; enter_otherwise; lapply",
      "measured_code; f; compiler:::tryCmpfun; tryCatch; <GC>",
      "measured_code; f; pbdPAPI::papi.stat; lapply",
      "measured_code; f; papi.stat; lapply; measured_code; g",
      "withCallingHandlers; measured_code; papi.mark; lapply; run_turns; g"
    ),
    c("f", "f; compiler:::tryCmpfun; <GC>", "f", "f; g", "g")
  )
})

test_that("of stacks that R itself began, only the package's hooks go", {
  expect_identical(
    users_stacks("eval; measure; note", "<Anonymous>; statement_ended; paste",
                 "f; stop; failing; hear_failure; paste", "papi.stat; lapply"),
    c("eval; measure; note", "<top level>", "f; stop", "<top level>")
  )
})

test_that("the end of one stack has no bearing on the next", {
  expect_identical(
    users_stacks("measured_code; f; compiler:::tryCmpfun", "g", "measured_code",
                 "start; measure"),
    c("f; compiler:::tryCmpfun", "g", "<top level>", "<top level>")
  )
})

test_that("a stack without its outer frames is marked, and keeps the rest", {
  expect_identical(users_stacks("f; f", truncated = 1L, start = "f; start"),
                   "<deep stack>; f; f")
})

test_that("native frames stay where the user's code called them", {
  expect_identical(
    users_stacks(
      "main @R; start; boot @x.so; measured_code; work w.c:4 @w.so; f",
      "start; measured_code; f; papi.stat; read @libc.so",
      "start; measured_code; f; papi.region; measure @w.so",
      "start; measured_code; f; papi.stat; go @x.so; measured_code; work @w.so",
      "start; measure; ioctl @libc.so"
    ),
    c("work 4; f", "f", "f; measure", "f; work", "<top level>")
  )
})

test_that("equal stacks are merged, and further columns pass through", {
  frames <- frames_of(c("unused", "f; g", "f", "f; g", "f; g @w.so"))
  frames$stack <- c(3L, 50L, 9L, 7L, 8L)[frames$stack]
  frames$inlined <- frames$kind == "native"
  samples <- new_table(stack = c(9L, 7L, 8L, 50L), count = 1:4 + 0,
                       cause = letters[1:4])
  p <- assemble_profile(samples, frames, new_counts("x", 10, "perf"), "timer")
  expect_identical(p$samples$stack, c(1L, 2L, 3L, 2L))
  expect_identical(p$samples$cause, letters[1:4])
  expect_named(p$samples,
               c("stack", "count", "cause", "event", "thread", "time"))
  expect_identical(p$frames$stack, c(1L, 2L, 2L, 3L, 3L))
  expect_identical(p$frames$inlined, c(FALSE, FALSE, FALSE, FALSE, TRUE))
})

test_that("a profile says when its samples are not to be trusted", {
  even <- stats::setNames(rep(1, 100L), rep("f a.R:1", 100L))
  expect_length(codes_of(profile_of(even)), 0L)
  expect_identical(codes_of(profile_of(even[-1L])), "few_samples")
  expect_identical(codes_of(profile_of(c(even, g = 500))), "few_samples")
  expect_identical(codes_of(profile_of(even, total = 200)), "unexplained")
})
