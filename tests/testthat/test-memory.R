# Runs `lines` as a file, so that their numbers are known.
memory_of <- function(..., env = new.env(parent = globalenv())) {
  file <- withr::local_tempfile(lines = c(...), fileext = ".R")
  papi.memory(source(file, local = env))
}

by_line <- function(x, column, lines) {
  table <- summary(x, "line")
  table[[column]][match(lines, table$line)]
}

variable_of <- function(x, name, when = "end") {
  table <- summary(x, "variable")
  table[table$name == name & table$when == when, ]
}

expect_ratio <- function(actual, known, within) {
  expect_near(actual / known, rep_len(1, length(actual / known)), within)
}

test_that("what is held is told from what is allocated", {
  # In a heap as small as a fresh R's, there is time for dozens of censuses.
  x <- in_fresh_r({
    writeLines(con = file <- tempfile(fileext = ".R"), c(
      "keep <- list()", "for (i in 1:32) {",
      "  total <- c(sum(numeric(1e6)), Sys.sleep(0.06))",
      "  keep[[i]] <- numeric(2.5e5)", "}"
    ))
    papi.memory(source(file))
  })
  expect_ratio(by_line(x, "kept", 4L), 64e6, 0.02)
  expect_lt(by_line(x, "kept", 3L), 1e5)
  expect_ratio(by_line(x, "bytes", 3L), 256e6, 0.1)
  expect_equal(sum(x$parts$bytes), x$peak_memory, tolerance = 1e-6)
  expect_identical(x$findings[c("code", "line")],
                   data.frame(code = "growing_memory", line = 4L))
  expect_identical(summary(x, "call")$name[1L], "numeric")
  expect_printed(x, "grew by")
  expect_true(any(grepl(":4$", plotted_text(plot(x)))))
  expect_tidy_counts(as.data.frame(x))
})

test_that("small objects and strings count, and sizes are those of lobstr", {
  skip_if_not_installed("lobstr")
  found <- in_fresh_r({
    x <- papi.memory({
      lists <- lapply(1:2e5, function(i) list(i + 0.5, c(i, i)))
      strings <- paste0("name", 1:3e5)
      medium <- lapply(1:1000, function(i) runif(1000))
      shared <- rep(list(runif(1e6)), 10)
    })
    names <- c("lists", "strings", "medium", "shared")
    list(x = x, names = names,
         sizes = as.double(lobstr::obj_sizes(lists, strings, medium, shared)))
  })
  sizes <- vapply(found$names, function(name) variable_of(found$x, name)$bytes,
                  0)
  expect_ratio(sizes, found$sizes, 0.02)
  lines <- summary(found$x, "line")
  at <- vapply(paste(found$names, "<-"), grep, 0L, lines$text)
  expect_ratio(lines$kept[at], found$sizes, 0.1)
  expect_identical(nrow(found$x$findings), 0L)
})

test_that("many small variables are placed together", {
  x <- memory_of("for (i in 1:1000) assign(paste0('v', i), numeric(1e4))",
                 env = environment())
  # At worst there is a sample in each megabyte.
  expect_ratio(by_line(x, "kept", 1L), 8e7, 0.1)
})

test_that("free pages that were never touched do not become native memory", {
  x <- in_fresh_r({
    # After a large block is freed, the C library puts such ones in its heap.
    invisible(c(length(raw(3.2e7)), gc()))
    pins <- lapply(1:3, function(i) {
      list(readBin(raw(3L), "raw", 2e7), runif(2e4), runif(2e4))
    })
    papi.memory(kept <- lapply(1:1000, function(i) numeric(1e4)))
  })
  expect_lt(sum(x$parts$bytes[x$parts$part %in% c("native", "unexplained")]),
            1e7)
  expect_ratio(summary(x, "line")$kept[1L], 8e7, 0.02)
})

test_that("compiled code's memory counts, under the pointer that holds it", {
  script <- local_script(
    paste0("dyn.load(", deparse(fixture_library("holding")), ")"),
    "index <- .Call('held')", "x <- .Call('lost')", "x <- .Call('freed')",
    "x <- .Call('threaded')", "x <- .Call('mapped')"
  )
  saved <- withr::local_tempfile(fileext = ".json")
  expect_identical(rpapi("memory", "-o", saved, script)$status, 0L)
  x <- papi.load(saved)
  expect_ratio(by_line(x, "kept", c(3:4, 6L)), c(2e7, 3e7, 1e7), 0.1)
  expect_lt(by_line(x, "kept", 5L), 1e6)
  # What the allocator keeps need not be in memory, and is taken off this.
  expect_ratio(by_line(x, "kept", 7L), 8e7, 0.3)
  expect_ratio(variable_of(x, "index")$bytes, 2e7, 0.1)
})

test_that("a heap that another thread shrinks meanwhile is no crash", {
  found <- in_fresh_r(env = c(MALLOC_ARENA_MAX = "1"),
                      vars = list(library = fixture_library("holding")), {
    dyn.load(library)
    x <- papi.memory({
      chain <- .Call("start_churning", .Call("held"))
      size <- 1e6
      for (i in 1:12) held <- numeric(size <- 1.3 * size)
    })
    table <- summary(x, "variable")
    c(.Call("shrinkings") > 10, table$bytes[table$name == "chain"][1L] / 2e7)
  })
  expect_near(found, c(1, 1), 0.1)
})

test_that("a captured variable is found by its path, and a used one is not", {
  fitting <- function(last, made = "lapply(1:3, make)") {
    memory_of("make <- function(i) {", "  scratch <- numeric(2e6)",
              "  d <- data.frame(x = 1:9, y = sin(1:9))", last, "}",
              paste("made <-", made), env = globalenv())
  }
  withr::defer(rm("make", "made", envir = globalenv()))
  x <- fitting("  lm(y ~ x, d)")
  expect_identical(variable_of(x, "made")$via,
                   "made[[i]]$terms > environment > scratch")
  expect_identical(x$findings[c("code", "line", "name")],
                   data.frame(code = "captured_environment", line = 2L,
                              name = "made"))
  handed_on <- fitting("  lm(y ~ x, d)", paste(
    "(function(fits) { force(fits); sum(numeric(1e7)); gc(); fits })",
    "(lapply(1:3, make))"
  ))$findings
  expect_identical(handed_on$name[handed_on$code == "captured_environment"],
                   "made")
  as_data <- fitting("  (function(f, data) f)(y ~ x, scratch)")
  expect_match(as_data$findings$advice, "Do not remove")
  expect_identical(nrow(fitting("  function(at) scratch[at]")$findings), 0L)
})

test_that("a variable is dead only if nothing can use it or shares it", {
  codes <- function(third, last) {
    in_fresh_r(vars = list(lines = c(
      "work <- function() {", "  raw <- numeric(6e6)", third,
      "  more <- numeric(8e6)",
      "  for (i in 1:20) sum(more)", last, "}", "work()"
    )), {
      writeLines(lines, file <- tempfile(fileext = ".R"))
      found <- papi.memory(source(file))$findings
      paste(found$code, found$name, found$line)
    })
  }
  expect_identical(codes("  total <- sum(raw)", "  total"),
                   "dead_variable raw 3")
  expect_length(codes("  both <- list(raw)", "  length(both)"), 0L)
  use <- function(...) {
    lines <- c("raw <- read()", "n <- nrow(raw)", ...)
    tokens <- scoped_tokens(source_of("a.R", lines), "a.R")
    last_use(tokens, "raw", list(line = 4L, column = 1L), TRUE)
  }
  expect_identical(use("1", "fit(d$raw, raw = 1)"), 2L)
  expect_identical(use("f <- function(raw) raw", "fit()"), 2L)
  expect_identical(use("1", "fit()", "print(raw)"), NA_integer_)
  expect_identical(use("f <- function() raw", "fit()"), NA_integer_)
  expect_identical(use("for (i in 1:2) { g(raw)", "fit() }"), NA_integer_)
  expect_identical(use("1", "fit()", "save.image()"), NA_integer_)
  expect_identical(use("1", "fit()", "glue('{raw}')"), NA_integer_)
})

test_that("a large intermediate is found, and a large result is not one", {
  x <- memory_of("total <- sum(numeric(2.2e7))", "small <- 1")
  expect_identical(x$findings$code, "large_intermediate")
  expect_ratio(by_line(x, "held", 1L), 176e6, 0.02)
  expect_identical(nrow(memory_of("all <- numeric(2.2e7)")$findings), 0L)
})

test_that("looking changes nothing, and a result holds no value", {
  guarded <- new.env()
  touched <- 0
  delayedAssign("lazy", touched <- touched + 1, assign.env = guarded)
  makeActiveBinding("active", function() touched <<- touched + 1, guarded)
  guarded$compact <- 1:1e9
  guarded$secret <- rep(paste0("hunter", 2), 1e6)
  set.seed(1L)
  before <- list(.Random.seed, options())
  x <- papi.memory(kept <- numeric(1e6))
  expect_identical(touched, 0)
  expect_identical(list(.Random.seed, options()), before)
  expect_ratio(variable_of(x, "guarded")$bytes[1L], 8e6, 0.02)
  expect_length(grepRaw("hunter2", serialize(x, NULL)), 0L)
  expect_identical(papi.last.memory(), x)
  expect_identical(without_keys(c("a > K3y$terms", "a > environment > X1$B"),
                                "B"),
                   c("a[[i]]$terms", "a > environment > X1$B"))
  expect_identical(without_keys(c("by$jane.doe", "p$plot_env", "x$my"), "my"),
                   c("by[[i]]", "p$plot_env", "x$my"))
  copied <- system.event(kept[1L] <- 1, "bytes-allocated")
  expect_lt(as.data.frame(copied)$count, 1e6)
})

test_that("an error goes on, and leaves the variables of its calls", {
  failing <- function() {
    work <- numeric(3e6)
    stop("no luck")
  }
  expect_error(papi.memory(failing()), "no luck")
  x <- papi.last.memory()
  expect_identical(x$ending, "failed")
  expect_identical(variable_of(x, "work")$within, "failing")
})

test_that("bad arguments are refused before the code runs", {
  expect_error(papi.memory(stop("ran"), gcFirst = NA),
               class = "papi_error_argument")
  expect_error(papi.memory(stop("ran"), 1), class = "papi_error_argument")
  expect_error(papi.memory(papi.memory(stop("ran"))),
               class = "papi_error_state")
  expect_error(summary(papi.last.memory(), "cause"),
               class = "papi_error_argument")
})

test_that("a script that is killed, or refused memory, has its answer", {
  script <- local_script(
    "keep <- list()", "for (i in 1:1000) {", "  keep[[i]] <- numeric(2e6)",
    "  if (i == commandArgs(TRUE)) tools::pskill(Sys.getpid(), 9L)", "}"
  )
  saved <- withr::local_tempfile(fileext = ".json")
  rpapi("memory", "-o", saved, script, "10")
  x <- papi.load(saved)
  expect_identical(x$ending, "killed")
  expect_identical(summary(x)$line[1L], 4L)
  expect_identical(summary(x, "variable")$name[1L], "keep")
  run <- run_command("sh", c("-c", "ulimit -v 500000; exec \"$@\"", "sh",
                             rpapi_path(), "memory",
                             "-o", saved, script, "0"),
                     c(OPENBLAS_NUM_THREADS = "1"))
  expect_identical(run$status, 1L)
  expect_match(run$stderr,
               "A request for 16 MB was refused, in numeric(2e6) at script.R:4",
               fixed = TRUE)
  x <- papi.load(saved)
  expect_identical(x[c("limit", "limit_kind")],
                   list(limit = 512e6, limit_kind = "ulimit"))
  expect_ratio(variable_of(x, "keep")$bytes, by_line(x, "kept", 4L), 0.02)
})

test_that("workers count, and what forks share counts once", {
  x <- in_fresh_r(papi.memory({
    shared <- numeric(1e7)
    parallel::mclapply(1:2, mc.cores = 2L, function(i) {
      own <- numeric(5e6)
      file.create(file.path(tempdir(), paste0("ready", i)))
      while (length(list.files(tempdir(), "^ready")) < 2L) Sys.sleep(0.01)
      Sys.sleep(0.1)
      sum(own) + sum(shared)
    })
  }))
  expect_identical(x$workers, 2L)
  expect_ratio(sort(summary(x)$held, TRUE)[1:2], 8e7, 0.02)
  expect_ratio(x$parts$bytes[x$parts$part == "live"], 1.65e8, 0.1)
})

test_that("a result can be saved, compared and reported", {
  before <- memory_of("a <- numeric(4e6)", "b <- numeric(1e6)")
  after <- memory_of("a <- numeric(1e6)", "b <- numeric(1e6)")
  file <- withr::local_tempfile(fileext = ".json")
  expect_identical(papi.load(papi.save(before, file)), before)
  changes <- papi.compare(file, after)
  kept <- changes[changes$event == "bytes-kept" & changes$part == "line", ]
  expect_equal(kept$change[kept$text %in% "b <- numeric(1e6)"], 0,
               tolerance = 0.02)
  expect_printed(changes, "peak-memory")
  page <- papi.report(before, withr::local_tempfile(fileext = ".html"),
                      open = FALSE)
  expect_match(readLines(page), "id=\"variables\"", all = FALSE)
})

test_that("peak memory can be a budget", {
  work <- function() sum(runif(2.5e6))
  expect_failure(expect_counts(work(), max = c("peak-memory" = 1e7,
                                               "page-faults" = 1e9)),
                 "peak-memory")
  # The larger the crowd, the less of the code runs between two censuses.
  for (n in c(1, 1e6, 5e6)) {
    peak <- in_fresh_r(vars = list(n = n), {
      crowd <- as.list(runif(n))[sample(n)]
      expect_counts(sum(runif(2.5e6)), max = c("peak-memory" = 1e9))$count
    })
    expect_near(peak, 2.1e7, 1.5e6)
  }
})

test_that("an explanation names the call at its peak, and tells of pressure", {
  x <- in_fresh_r(papi.explain({
    large <- runif(2e7)
    for (i in 1:3) sum(large)
  }))
  expect_match(headline_lines(x)[2L], "at its peak (in runif(", fixed = TRUE)
  expect_false("memory_pressure" %in% codes_of(x))
  x$peak_memory <- 0.9 * min(memory_bounds())
  expect_true("memory_pressure" %in% codes_of(with_memory_note(x)))
})

test_that("a saved result prints on one screen", {
  x <- papi.load(test_path("fixtures", "format-3", "memory.json"))
  expect_snapshot(print(x))
})
