growing <- c(
  "grow <- function(n) {", "  v <- NULL", "  for (i in seq_len(n)) {",
  "    v <- c(v, i / 2)", "  }", "  length(v)", "}"
)

# Stops at a set CPU time, so that a fast machine has enough to explain too.
for_a_while <- function(step, seconds = 0.3) {
  until <- proc.time()[[1L]] + seconds
  while (proc.time()[[1L]] < until) step()
}

sourced <- function(lines, keep.source = TRUE, env = parent.frame()) {
  file <- withr::local_tempfile(lines = lines, .local_envir = env)
  source(file, local = env, keep.source = keep.source)
}

expect_guilty <- function(x, code, line) {
  expect_identical(own_findings(x)$code[1L], code)
  expect_identical(own_findings(x)$line[1L], line)
  expect_identical(summary(x, by = "line")$line[1L], line)
}

test_that("growth, copies and scalar loops are found on their lines", {
  sourced(c(
    growing, "change <- function(v) {", "  v[1] <- 0", "  v", "}",
    "add <- function(n, s = 0) {", "  for (i in seq_len(n)) {",
    "    s <- s + i * 2 - i / 3 + i * 0.5 * i", "  }", "}"
  ))
  x <- papi.explain(for_a_while(function() grow(15000L)))
  expect_guilty(x, "growing_object", 4L)
  expect_near(summary(x)$bytes[1L] / x$bytes, 1, 0.05)

  v <- stats::runif(1e6)
  x <- papi.explain(for_a_while(function() for (i in 1:20) change(v)))
  expect_guilty(x, "repeated_copy", 9L)

  add <- compiler::cmpfun(add)
  x <- papi.explain(for_a_while(function() add(1e6, stats::runif(1L))))
  expect_guilty(x, "scalar_loop", 14L)
  expect_identical(main_cause(summary(x)[1L, ]), "interpreter")
})

test_that("the causes sum to the time, and the bytes are exact", {
  sourced(c("job <- function() {", "  x <- numeric(1e7)", "  Sys.sleep(0.3)",
            "}"))
  job <- compiler::cmpfun(job)
  took <- system.time(x <- papi.explain(job()), FALSE)[["elapsed"]]
  causes <- summary(x, by = "cause")
  expect_equal(sum(causes$seconds), x$seconds)
  expect_lte(x$seconds, took + 0.002)
  expect_near(causes$seconds[causes$cause == "waiting"], 0.3, 0.05)
  expect_true(3L %in% x$findings$line[x$findings$code == "waiting"])
  expect_near(x$bytes, 8e7, 1e5)
  lines <- summary(x, by = "line")
  expect_near(lines$bytes[lines$line %in% 2L], 8e7, 1e5)
  expect_gt(x$peak_memory, 8e7)

  skip_if_not_installed("jsonlite")
  file <- papi.save(x, withr::local_tempfile(fileext = ".json"))
  expect_identical(papi.load(file), x)
})

test_that("the code runs once, in the caller's frame, and is left as it was", {
  sourced(growing, keep.source = FALSE)
  original <- grow
  runs <- 0
  x <- papi.explain({
    runs <- runs + 1
    n <- grow(10L)
  })
  expect_identical(c(runs, n), c(1, 10))
  expect_true(identical(grow, original, ignore.srcref = FALSE))
  expect_identical(papi.explain()$verdict, "too_short")
  expect_error(papi.explain(1, "cycles"), class = "papi_error_argument")
})

test_that("a burst of allocations is not charged to the lines after it", {
  sourced(c("job <- function() {", "  for (i in 1:14000) v <- numeric(i)",
            "  a <- numeric(36e4)", "  b <- numeric(36e4)", "  NULL", "}"))
  job <- compiler::cmpfun(job)
  lines <- summary(papi.explain(job()), by = "line")
  expect_identical(lines$bytes[match(3:4, lines$line)], rep(2880048, 2L))
})

test_that("bytes that the samples cannot measure print as a true bound", {
  x <- papi.explain(source(local = TRUE, local_script(
    "for (turn in 1:200) {",
    "  for (i in 1:2500) numeric(104)",
    "  for (i in 1:1e5) if (i == 4000L) numeric(17)",
    "}"
  )))
  lines <- summary(x, "line")
  small <- format_sampled_bytes(lines$bytes[grepl("4000", lines$text)],
                                x$bytes_step)
  expect_match(small, "^<[0-9]+ [kM]B$")
  expect_gt(as.double(gsub("[^0-9]", "", small)) *
              if (endsWith(small, "MB")) 1e6 else 1e3, 200 * 184)
  expect_identical(format_sampled_bytes(c(1.01e7, 6e8, 6.543e9, 6.543e10), 4e7),
                   c("<200 MB", "~600 MB", "6.5 GB", "65.4 GB"))
  expect_identical(format_sampled_bytes(c(0, 8123456), 0), c("0 B", "8.12 MB"))
})

test_that("an error or an interrupt keeps what was learned", {
  sourced(growing, keep.source = FALSE)
  expect_error(papi.explain({
    for_a_while(function() grow(15000L))
    stop("halfway")
  }), "halfway")
  expect_note(papi.last.explanation(), "unfinished")
  expect_identical(summary(papi.last.explanation(), "call")$name[1L], "c")

  tryCatch(papi.explain({
    Sys.sleep(0.2)
    tools::pskill(Sys.getpid(), tools::SIGINT)
    Sys.sleep(20)
  }), interrupt = identity)
  expect_identical(own_findings(papi.last.explanation())$code, "waiting")
})

test_that("an interrupt that comes as the code ends loses no result", {
  took <- in_fresh_r({
    nap_and_signal <- function(seconds) {
      Sys.sleep(seconds)
      tools::pskill(Sys.getpid(), tools::SIGINT)
    }
    interrupted <- function(code) {
      tryCatch(c(code, Sys.sleep(10)), interrupt = identity)
    }
    interrupted(papi.profile(nap_and_signal(0.2), "elapsed"))
    profiled <- papi.last.profile()$total / 1e9
    interrupted(papi.explain(nap_and_signal(0.2)))
    interrupted(papi.memory(nap_and_signal(0.2)))
    c(profiled, papi.last.explanation()$seconds, papi.last.memory()$seconds)
  })
  expect_length(took, 3L)
  expect_gte(min(took), 0.19)
})

explained_in <- function(env) {
  in_fresh_r({
    grow <- eval(parse(text = growing, keep.source = TRUE))
    papi.explain(grow(20000L))
  }, env, list(growing = growing))
}

test_that("it works where perf is blocked", {
  x <- explained_in(standin(errno = 1L))
  expect_guilty(x, "growing_object", 4L)
  expect_length(x$metrics, 0L)
})

test_that("with counters, it reads them too", {
  x <- explained_in(standin())
  expect_guilty(x, "growing_object", 4L)
  count <- function(event) x$counts$count[x$counts$event == event]
  expect_equal(x$metrics[["ipc"]],
               count("PAPI_TOT_INS") / count("PAPI_TOT_CYC"), tolerance = 0.1)
})

test_that("the peak is that of the call which raised it", {
  expect_identical(peak_row(c(10, 10, 50, 90, 100, 100.5), 100.5), 4L)
  expect_identical(peak_row(c(10, 40, 70, 99, 120), 100), 4L)
  expect_identical(peak_row(c(10, 10, 10, 100, 100), 100), 4L)
  expect_identical(peak_row(c(10, 20), 100), NA_integer_)
})

test_that("growth is a copy in the samples too, and a deep loop is a loop", {
  x <- in_fresh_r(papi.explain({
    v <- NULL
    for (i in 1:25000) v <- c(v, i)
  }))
  copied <- x$profile$samples$count[x$profile$samples$cause == "copy"]
  expect_gt(sum(copied), 0)
  expect_equal(sum(copied) / 1e9,
               sum(x$costs$seconds[x$costs$cause %in% "copy"]))
  x <- in_fresh_r({
    deep <- function(n, s = 0) {
      if (n > 0) return(1 + deep(n - 1))
      for (i in 1:3e7) s <- s + i
      s
    }
    papi.explain(deep(50))
  })
  expect_identical(setdiff(x$findings$code, "starved"), "scalar_loop")
})
