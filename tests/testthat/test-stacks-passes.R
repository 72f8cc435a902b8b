# What is seen of the stacks `...`, when sampling began at `start`. A frame is a
# name and whose call it runs: "f:user". Names tell whose function it is.
seen_of <- function(..., start = "top:user main:user papi.profile:ours") {
  words <- strsplit(c(start, ...), " ")
  distinct <- unique(unlist(words))
  name <- sub(":[a-z0-9]*$", "", distinct)
  ours <- name %in% c("papi.profile", "papi.stat", window_functions,
                      "<Anonymous>")
  kinds <- c(top = "top", cut = "cut", "<GC>" = "collector", C = "native")
  frames <- new_table(
    name = name, kind = first_known(kinds[name], "function"),
    runs = gsub("^.*:|[0-9]", "", distinct),
    package = ifelse(ours, "pbdPAPI", ifelse(grepl("ply$|:::", name), "base",
                                             NA))
  )
  stacks <- new_table(stack = rep(seq_along(words), lengths(words)),
                      frame = match(unlist(words), distinct))
  seen <- users_frames(stacks, frames)
  texts <- paste0(ifelse(seen$named, name[stacks$frame], ""),
                  ifelse(seen$placed & frames$runs[stacks$frame] == "user", "@",
                         ""))
  trimws(gsub(" +", " ", joined_stacks(texts, stacks$stack, " ")))[-1L]
}

within_verb <- function(...) {
  paste("top:user main:user papi.profile:ours2", c(...))
}

test_that("frames that were there before sampling are hidden", {
  expect_identical(
    seen_of(within_verb("measured_code:user f:user", "lapply:other",
                        "measured_code:user main:user2")),
    c("@ f@", "", "@ main@")
  )
})

test_that("the insides of verbs and of the compiler are hidden", {
  expect_identical(seen_of(within_verb(paste("measured_code:user f:user", c(
    "papi.stat:ours lapply:other C:other",
    "papi.stat:ours lapply:other measured_code:other sapply:other C:other",
    "papi.stat:ours lapply:other run_turns:ours g:user",
    "compiler:::tryCmpfun:other lapply:other <GC>:other"
  )))), paste("@ f@", c("", "sapply C", "g@", "compiler:::tryCmpfun <GC>")) |>
    trimws())
})

test_that("of stacks that R itself began, only the package's hooks go", {
  expect_identical(
    seen_of("top:user2 measure:user", "top:user2 <Anonymous>:ours lapply:other",
            "top:user2 papi.stat:ours", "cut:other f:user"),
    c("@ measure@", "", "@", "cut f@")
  )
})

test_that("time asleep goes to the stacks that were seen asleep in it", {
  samples <- new_table(
    kind = c("asleep", "asleep", "running", "asleep", "running", "running",
             "rest"),
    time = c(0.3, 0.4, 0.41, 0.5, 0.51, 0.52, 2), thread = 1L, process = 1L,
    size = c(0.3, 0.1, 0, 0.004, 0, 0, 0), waiting = c(0, 0, 4e8, 0, 3e6, 2e6,
                                                       1e9)
  )
  shared <- share_waits(samples)$waiting
  expect_identical(sum(shared), sum(samples$waiting))
  expect_near(shared, c(3e8, 1e8, 0, 5e6, 0, 0, 1e9), 10)
})

test_that("equal stacks are merged, and further columns pass through", {
  frames <- frames_of(c("unused", "f; g", "f", "f; g", "f; g @w.so"))
  frames$stack <- c(3L, 50L, 9L, 7L, 8L)[frames$stack]
  frames$inlined <- frames$kind == "native"
  samples <- new_table(stack = c(9L, 7L, 8L, 50L), count = 1:4 + 0,
                       cause = letters[1:4])
  p <- assemble_profile(
    merge_equal_stacks(list(samples = samples, frames = frames)),
    new_counts("x", 10, "perf"), "timer"
  )
  expect_identical(p$samples$stack, c(1L, 2L, 3L, 2L))
  expect_identical(p$samples$cause, letters[1:4])
  expect_named(p$samples,
               c("stack", "count", "cause", "event", "thread", "time",
                 "process"))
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
