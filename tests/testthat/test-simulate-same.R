# Simulated code behaves as it does natively, or is refused by name.

test_that("programs give the same when simulated, or are refused by name", {
  skip_without_simulation()
  for (package in c("data.table", "glue", "R6", "Rcpp", "rpart")) {
    skip_if_not_installed(package)
  }
  session <- normalizePath(test_path("fixtures", "simulate-programs.R"))
  found <- in_fresh_r(vars = list(session = session), {
    source(session)
    simulate <- function(code) suppressMessages(papi.simulate(code))
    simulated <- run_programs(quote(simulate))
    native <- run_programs(quote(identity))
    same <- mapply(identical, simulated, native)
    add_column(simulated$table_value)
    # Nothing from here on needs the classes, which take time to install.
    rm(list = ls(all.names = TRUE, pattern = "^[.]__[CT]__"))

    cell <- new_cell()
    holder <- list(cell = cell, size = 2)
    log <- list(file = file(tempfile(), "w"))
    connection <- log$file
    outcome <- function(code) tryCatch(simulate(code), condition = identity)
    list(
      differing = list(simulated[!same], native[!same]),
      failed = Filter(function(one) inherits(one, "error"), native),
      returned_table = names(simulated$table_value),
      returned_routine = simulate(total)(1:2),
      pointer = outcome(try(read_cell(cell), silent = TRUE)),
      held_pointer = outcome(read_cell(holder$cell)),
      unused_pointer = outcome(holder$size),
      unread_pointer = outcome(if (FALSE) cell else "fine"),
      connection = outcome(writeLines("lost", connection)),
      held_connection = outcome({
        own <- lapply(1:4, function(i) file(tempfile(), "w"))
        writeLines("misdirected", log$file)
      }),
      returned_pointer = outcome(list(new_cell()))
    )
  })
  expect_identical(found$differing[[1L]], found$differing[[2L]])
  expect_length(found$differing[[1L]], 0L)
  expect_identical(names(found$failed), character())
  expect_identical(found$returned_table, c("a", "b"))
  expect_identical(found$returned_routine, 3)
  expect_identical(found$unread_pointer, "fine")

  blamed <- c(pointer = "`cell`", held_pointer = "`holder`",
              connection = "`connection`", held_connection = "`log`")
  for (case in names(blamed)) {
    expect_s3_class(found[[case]], "papi_error_argument")
    expect_match(conditionMessage(found[[case]]), blamed[[case]])
  }
  expect_s3_class(found$unused_pointer, "papi_warning")
  expect_match(conditionMessage(found$unused_pointer), "`holder`")
  expect_s3_class(found$returned_pointer, "papi_warning")
})

test_that("asking for a variable is not counted", {
  skip_without_simulation()
  list_1 <- as.list(seq_len(1e4))
  count <- papi.simulate(
    simulated_counts(get(paste0("list_", 1)), "PAPI_TOT_INS")
  )
  expect_lt(count, 1e5) # to unserialize it takes millions
})

test_that("a simulation that counts nothing says so", {
  skip_without_simulation()
  expect_message(papi.simulate(sum(1:3)), "papi.stat\\(sum\\(1:3\\)\\)",
                 class = "papi_message")
  expect_no_message(papi.simulate(papi.avail("PAPI_TOT_INS")))
})

test_that("a library that was replaced since it was loaded is not simulated", {
  skip_without_simulation()
  skip_unless_x86()
  library <- file.path(withr::local_tempdir(), "replaced.so")
  file.copy(fixture_library("simulated_kernels"), library)
  dyn.load(library)
  withr::defer(dyn.unload(library))
  unlink(library)
  file.copy(fixture_library("simulated_kernels"), library)
  expect_error(papi.simulate(.C("known_loop", 1L)), "replaced.so was replaced",
               class = "papi_error")
})

test_that("an unknown instruction is unavailable, and a trap is a crash", {
  skip_without_simulation()
  local_simulated_kernels()
  printed <- capture.output(type = "message", error <- expect_error(
    papi.simulate(.C("wide_instruction"), events = "PAPI_TOT_INS"),
    "in wide_instruction", class = "papi_error_unknown_instruction"
  ))
  expect_s3_class(error, "papi_error_unavailable")
  expect_false(any(grepl("illegal", printed)))
  error <- expect_error(papi.simulate(.C("trap")), class = "papi_error_state")
  expect_false(inherits(error, "papi_error_unavailable"))
})

test_that("a verdict on memory needs more misses than refill the caches", {
  skip_without_simulation()
  judge <- function(n) {
    x <- seq_len(n) / 7
    papi.simulate(system.cpuormem(sum(x)))
  }
  for (n in c(1e3, 2e5)) {
    little <- judge(n)
    expect_identical(little$`Program Characterization`, NA_character_)
    expect_note(little, "cold_caches")
  }
  expect_identical(judge(3e6)$`Program Characterization`, "memory bound")
})
