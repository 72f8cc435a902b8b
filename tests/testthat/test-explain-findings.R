found_in <- function(...) explanation_of(...)$findings$code

rising <- seq(8e4, 8e6, length.out = 200L)

# The job with other code on its line 3, which is in a loop.
with_line <- function(code) replace(job_lines, 3L, code)

test_that("the interpreter is blamed by what it is doing", {
  expect_identical(found_in(c("interpreter: work job.R:3" = 1)), "scalar_loop")
  expect_identical(
    found_in(c("interpreter: work job.R:6; sapply; FUN" = 1),
             lines = replace(job_lines, 6L, "sapply(x, function(v) v + 1)")),
    "scalar_loop"
  )
  expect_identical(
    found_in(c("interpreter: fib job.R:6; fib job.R:6; fib job.R:6" = 1)),
    "recursion"
  )
  model <- "y <- lm(a ~ b, d[i, ])"
  expect_identical(found_in(c("interpreter: work job.R:3; lm; terms" = 1),
                            lines = with_line(model)), "call_overhead")
  # One call of a model is no loop, and neither is a vectorised step in one.
  expect_length(found_in(c("interpreter: work job.R:6; lm; terms" = 1),
                         lines = replace(job_lines, 6L, model)), 0L)
  expect_length(found_in(c("builtin: work job.R:3; sort" = 0.8,
                           "interpreter: work job.R:3" = 0.2),
                         lines = with_line("y <- sort(x[[i]])")), 0L)
})

test_that("a function of which nothing is known gets no advice", {
  expect_length(found_in(c("interpreter: work job.R:3; odd; inner" = 1),
                         lines = with_line("y <- odd(i)")), 0L)
  expect_length(found_in(c("interpreter: work job.R:3; library; f" = 1),
                         lines = with_line("library(stats)")), 0L)
})

test_that("a rule that fails costs only its own finding, and says so", {
  stacks <- c("interpreter: work job.R:3" = 0.6,
              "builtin: work job.R:6; sort" = 0.4)
  expect_false("calls_unjudged" %in% codes_of(explanation_of(stacks)))
  package <- asNamespace("pbdPAPI")
  replace_rules <- function(rules) {
    unlockBinding("remedy_for", package)
    assign("remedy_for", rules, package)
    lockBinding("remedy_for", package)
  }
  rules <- package$remedy_for
  withr::defer(replace_rules(rules))
  replace_rules(function(x) if (x$at$line == 6L) stop("fault") else rules(x))
  x <- explanation_of(stacks)
  expect_identical(x$findings$code, "scalar_loop")
  expect_note(x, "calls_unjudged")
  expect_printed(x, "take 40% of the time have no advice")
})

test_that("the seconds of loading several packages add up", {
  loaded_in <- function(seconds) {
    found_in(c("interpreter: work job.R:3; library; f" = seconds / 2,
               "interpreter: work job.R:6; library; f" = seconds / 2),
             lines = replace(job_lines, c(3L, 6L), "library(stats)"))
  }
  expect_length(loaded_in(1.5), 0L)
  expect_identical(loaded_in(3), "loading_packages")
})

test_that("a share must be enough at its lower bound", {
  of_all <- function(seconds) {
    found_in(c("interpreter: work job.R:3" = 0.18,
               "builtin: work job.R:6; sort" = 0.82) * seconds)
  }
  expect_length(of_all(1), 0L)
  expect_identical(of_all(10), "scalar_loop")
})

test_that("the lines of one loop are one finding, at the costliest", {
  x <- explanation_of(c("interpreter: work job.R:3" = 0.12,
                        "interpreter: work job.R:4" = 0.18,
                        "builtin: work job.R:6; sort" = 0.7))
  expect_equal(x$findings[c("code", "file", "line", "share")], data.frame(
    code = "scalar_loop", file = "job.R", line = 4L, share = 0.3
  ))
})

test_that("without lines, functions stand in", {
  x <- explanation_of(c("interpreter: fit; smooth" = 0.9,
                        "builtin: fit; order" = 0.1), allocating = "fit")
  lines <- summary(x, by = "line")
  expect_identical(lines$name, c("smooth", "fit"))
  expect_identical(lines$line, c(NA_integer_, NA_integer_))
  expect_identical(x$verdict, "nothing")
})

test_that("only the sizes tell growth from copying, and from plain work", {
  joining <- c("builtin: work job.R:3; c" = 1)
  copying <- c("copy: work job.R:3; c" = 1)
  steady <- rep(4e6, 200L)
  expect_identical(found_in(joining, rising), "growing_object")
  expect_identical(found_in(joining, rep(rising[1:40 * 5L], 5L)),
                   "growing_object")
  expect_identical(found_in(copying, steady, lines = with_line("y[i] <- 0")),
                   "repeated_copy")
  expect_length(found_in(copying, steady, lines = with_line("table(y)")), 0L)
  expect_length(found_in(joining, steady), 0L)
  expect_length(found_in(joining, withr::with_seed(1L, sample(rising))), 0L)
  expect_length(found_in(copying, 8e8, lines = with_line("y[i] <- 0")), 0L)
  expect_identical(found_in(joining, rev(rising),
                            lines = with_line("y <- y[-1]")),
                   "shrinking_object")
  # A sweep over sizes of input does work in proportion to each.
  expect_length(found_in(joining, rising, lines = with_line("y <- c(x, i)")),
                0L)
  # A few kilobytes that grow cannot account for a second.
  expect_length(found_in(joining, rising / 1000), 0L)
})

test_that("data-frame methods count only when they are called often", {
  inside <- function(cause, line) {
    stats::setNames(1, paste0(cause, ": work job.R:", line, "; [.data.frame"))
  }
  found <- function(...) {
    found_in(inside(...), lines = replace(job_lines, c(3L, 6L), "d[i, ]"))
  }
  expect_identical(found("interpreter", 3L), "data_frame_in_loop")
  expect_length(found("interpreter", 6L), 0L)
  expect_length(found("builtin", 3L), 0L)
})

test_that("a collection is charged to the line that filled the heap", {
  spent <- c("copy: work job.R:3" = 0.5, "memory: work job.R:4; <GC>" = 0.5)
  x <- explanation_of(spent, rep(4e6, 200L))
  expect_equal(summary(x)[c("line", "seconds")],
               data.frame(line = 3L, seconds = 1))
  expect_equal(summary(x$profile, by = "line")[c("line", "self")],
               data.frame(line = 3L, self = 1e9))
  functions <- summary(x$profile, by = "function")
  expect_identical(functions$self[functions$name == "<GC>"], 5e8)
  expect_equal(summary(explanation_of(spent))$seconds, c(0.5, 0.5))
  expect_identical(found_in(c("memory: work job.R:3" = 1), rep(8e7, 12L)),
                   "repeated_allocation")
})

test_that("collections are a finding only where they can be spared", {
  expect_length(found_in(c("builtin: work job.R:6; rowsum" = 2,
                           "memory: work job.R:6; rowsum; <GC>" = 1.5)), 0L)
  by_hand <- c("memory: work job.R:3; gc; <GC>" = 0.15)
  expect_identical(found_in(by_hand), "garbage_collection")
})

test_that("native code is a finding only where the user can act on it", {
  calling <- function(cause, native) {
    stats::setNames(1, paste0(cause, ": work job.R:6; f; ", native))
  }
  expect_identical(found_in(calling("blas", "dgemm_ @/l/plain.so")),
                   "reference_blas")
  expect_length(found_in(calling("blas", "dgemm_ @/l/libblas.so.3")), 0L)
  expect_length(found_in(calling("blas",
                                 "dgemm_ @/l/plain.so; k @/l/plain.so")),
                0L)
  expect_identical(found_in(calling("compiled", "mix @/own/mix.so")),
                   "compiled_hot_spot")
  packaged <- calling("compiled", "mix /s/mix.c:4 @/installed/p/libs/p.so")
  expect_length(found_in(packaged), 0L)
  source <- new_table(file = "/s/mix.c", line = 4L, text = "x /= 3;")
  x <- explanation_of(packaged, c_text = source)
  expect_identical(x$findings$code, "compiled_hot_spot")
  expect_match(x$findings$evidence, "mix.c:4", fixed = TRUE)
  expect_identical(summary(x)$native, "mix")
})

test_that("waiting for busy workers is no finding, and starving is", {
  waiting <- c("waiting: work job.R:6; mclapply; selectChildren" = 1)
  expect_identical(found_in(waiting), "waiting")
  expect_length(found_in(waiting, beside = 1.9), 0L)
  crowded <- c("starved: work job.R:3" = 9, "interpreter: work job.R:3" = 1)
  findings <- explanation_of(crowded)$findings
  expect_identical(findings$code, c("scalar_loop", "starved"))
  expect_identical(findings$line, c(3L, NA))
})

test_that("counters add caches and branches", {
  counted <- function(...) {
    found_in(c("builtin: work job.R:6" = 1),
             events = c(PAPI_TOT_INS = 1e9, ...))
  }
  expect_identical(counted(PAPI_TOT_CYC = 4e9, PAPI_L3_TCM = 1e7),
                   "cache_misses")
  expect_length(counted(PAPI_TOT_CYC = 4e8, PAPI_L3_TCM = 1e7), 0L)
  expect_identical(counted(PAPI_BR_MSP = 3e7), "branch_misses")
})

test_that("an explanation of too few samples says so", {
  expect_note(explanation_of(c("builtin: work job.R:6" = 0.3)), "few_samples")
  expect_length(codes_of(explanation_of(c("builtin: work job.R:6" = 1))), 0L)
})

test_that("what is said to run below a call ran there together", {
  x <- explanation_of(c("blas: work job.R:6; dgemm_ @/l/libblas.so.3" = 0.4,
                        "builtin: work job.R:6; mad" = 0.6))
  expect_identical(unlist(summary(x)[c("callee", "native")]),
                   c(callee = "mad", native = NA))
})

test_that("a call is marked in its line, wherever it stands", {
  line <- paste0("  total <- ", strrep("a + ", 30L), "slow(x, y) + 1")
  marked <- marked_line(line, 132L, "slow(x, y)", 50L)
  span <- regexpr("\\^+", marked[2L])
  expect_identical(regmatches(marked[1L], span), "slow(x, y)")
  expect_lte(nchar(marked[1L]), 50L)
  expect_null(marked_line("  y <- slow(x) %>%", 8L, "slow(x)", 50L))
  expect_identical(brief_call("case_when(bp > 150 ~ 1, bp > 125 ~ 2)", 30L),
                   "case_when(bp > 150 ~ 1, ...)")
  expect_identical(brief_call("f(x)", 30L), "f(x)")
})

test_that("what takes little time gets no finding, however it is written", {
  x <- explanation_of(c("builtin: work job.R:3; c" = 0.1,
                        "builtin: work job.R:6; sort" = 0.9), rising)
  expect_identical(x$verdict, "nothing")
  x <- explanation_of(c("interpreter: work job.R:3" = 0.08))
  expect_identical(x$verdict, "too_short")
  expect_identical(nrow(x$findings), 0L)
})

mixed_explanation <- function() {
  explanation_of(c(
    "builtin: work job.R:3; c" = 0.8, "memory: work job.R:3; c; <GC>" = 0.2,
    "interpreter: work job.R:4" = 0.5,
    "blas: work job.R:6; solve; dtrsm_ @/l/plain.so" = 0.6,
    "waiting: work job.R:7; Sys.sleep" = 0.4
  ), rising, beside = 0.1)
}

test_that("the tables add up, and findings come by their time", {
  x <- mixed_explanation()
  expect_identical(x$findings$code,
                   c("growing_object", "waiting"))
  lines <- summary(x, by = "line")
  expect_identical(names(lines)[1:16], c(
    "file", "line", "text", "seconds", "share", "cause", explanation_causes,
    "bytes"
  ))
  expect_equal(lines$seconds, c(1, 0.6, 0.5, 0.4))
  expect_identical(lines$cause, c("copy", "blas", "interpreter", "waiting"))
  expect_equal(lines$bytes, c(sum(rising), 0, 0, 0))
  causes <- summary(x, by = "cause")
  expect_named(causes, c("cause", "seconds", "share"))
  expect_equal(causes$seconds, c(0.8, 0.6, 0.5, 0.4, 0.2, 0, 0, 0, 0))
  expect_identical(summary(x, by = "function")$name,
                   c("c", "solve", "work", "Sys.sleep"))
  expect_tidy_counts(x)
  tidy <- as.data.frame(x)
  expect_equal(c(tapply(tidy$count, tidy$event, sum)),
               c("bytes-allocated" = sum(rising), elapsed = 2.5e9))
})

test_that("it prints on one screen, and plots its lines", {
  x <- mixed_explanation()
  printed <- utils::capture.output(x)
  expect_lte(length(printed), 35L)
  expect_lte(max(nchar(printed)), 80L)
  expect_snapshot(x)
  expect_snapshot(explanation_of(c("builtin: work job.R:6; sort" = 1)))
  expect_snapshot(explanation_of(c("builtin: work job.R:6; sort" = 0.02)))
  bars <- do.call(rbind, utils::head(plotted_shapes(plot(x))$rects, 4L))
  expect_equal(sum(bars$x1 - bars$x0), 2.5)
  expect_true(all(c("blas", "waiting") %in% plotted_text(plot(x))))
})

test_that("a plain summary of groups must be much of the run", {
  samples <- new_table(time = 1:200, seconds = 0.005, cause = "interpreter")
  is_told <- function(id, seconds) {
    part <- list(id = id, seconds = seconds, x = list(samples = samples))
    is_worth_telling(list(part), samples)
  }
  expect_false(is_told("grouped", 0.25))
  expect_true(is_told("grouped", 0.4))
  expect_true(is_told("grouped_elementwise", 0.25))
})

test_that("a loop is a recurrence only if no running sum can replace it", {
  carried <- function(body) carried_variable(substitute(body))
  expect_identical(carried({
    p <- x + z[i]
    if (u[i] < (x * x - p * p) / 2) x <- p
  }), "x")
  expect_identical(carried({
    last <- chain[i - 1]
    chain[i] <- if (u[i] < f(last)) last + z[i] else last
  }), "chain")
  expect_identical(carried(s <- a * x[i] + (1 - a) * s), "s")
  expect_identical(carried(y[i] <- 0.5 * y[i - 1] + e[i]), "y")
  expect_identical(carried(r <- (a * r + 1) %% m), "r")
  expect_identical(carried(x <- r * x * (1 - x)), "x")
  vectorisable <- alist(
    total <- total + x[i] * x[i] - x[i] / 3,
    y[i] <- y[i - 1] + e[i],
    x[i] <- x[i] * sqrt(x[i]),
    y[i] <- x[i] * x[i] - x[i - 1],
    counts[g[i]] <- counts[g[i]] + 1,
    if (x[i] > best) best <- x[i],
    if (x[i] == x[i - 1]) run <- run + 1 else run <- 1,
    run <- if (x[i] > 0) run + 1 else 0,
    total <- total + if (x[i] > 0) x[i] else 0,
    {
      peak <- max(peak, x[i])
      worst <- min(worst, x[i] / peak)
    },
    {
      if (x[i] > 0) d <- x[i] else d <- 1
      d <- d * d
    },
    m[, i] <- f(), NULL, f()[1] <- 2
  )
  expect_identical(Filter(function(body) !is.null(carried_variable(body)),
                          vectorisable), list())
})

test_that("a package that is needed, or a compiler, is nothing to mend", {
  lines <- replace(job_lines, 3L, "library(base)")
  loading <- c("interpreter: work job.R:3; library; f" = 3)
  expect_identical(found_in(loading, lines = lines), "loading_packages")
  expect_length(found_in(c(loading, "builtin: work job.R:6; sum" = 0.1),
                         lines = lines), 0L)
  expect_length(found_in(
    c("waiting: work job.R:6; sourceCpp; system" = 3), beside = 3,
    lines = replace(job_lines, 6L, "sourceCpp(x)")
  ), 0L)
})

test_that("groups of single rows and plain ranges are told by their code", {
  by <- str2expression("1:nrow(d); seq_len(.N); .I; 1:3; id; list(nrow(d), g)")
  expect_identical(vapply(by, numbers_rows, NA), seq_along(by) <= 3L)
  ranges <- alist(seq(a, b), seq(a, b, "day"), seq(to = b, a, by = 1), seq(a),
                  seq(a, b, "month"), seq(a, b, k), seq(a, b, length.out = 3),
                  seq(a, ...))
  expect_identical(vapply(ranges, steps_by_one, NA), seq_along(ranges) <= 3L)
})
