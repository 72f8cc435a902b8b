cost_names <- c(
  "Ir", "Dr", "Dw", "I1mr", "D1mr", "D1mw", "ILmr", "DLmr", "DLmw", "Bc", "Bcm",
  "Bi", "Bim",
  "ILdmr", "DLdmr", "DLdmw"
)

read_dump_text <- function(text) {
  path <- withr::local_tempfile()
  writeBin(if (is.raw(text)) text else charToRaw(text), path)
  .Call(C_simulate_read_dump, path)
}

as_text <- function(lines) paste0(lines, "\n", collapse = "")

# One part of a file, using every way that the format has to write a thing.
random_part <- function(n_lines) {
  columns <- c("Ir", sample(c(cost_names[-1L], "sysTime"), sample(0:13, 1L)))
  n_positions <- sample(2L, 1L)
  position <- function() {
    forms <- c("0x%x", "%d", "+%d", "-%d", "+0x%x")
    text <- sprintf(sample(forms, n_positions, TRUE), sample(9999L, 1L))
    paste(replace(text, runif(n_positions) < 0.1, "*"), collapse = " ")
  }
  costs <- function() floor(runif(sample(length(columns), 1L))^8 * 2^38)
  numbers <- function(x) paste(sprintf("%.0f", x), collapse = " ")
  sums <- structure(numeric(length(columns)), names = columns)
  taken <- 0
  body <- lapply(seq_len(n_lines), function(i) {
    own <- costs()
    sums[seq_along(own)] <<- sums[seq_along(own)] + own
    jumps <- sample(1000L, 1L)
    extra <- sample(c("call", "taken", "jump", "names", "none"), 1L)
    taken <<- taken + jumps * (extra == "taken")
    c(paste(position(), numbers(own)), switch(extra,
      call = c(
        "cob=(2) /a b/lib.so", "cfn=(3) f(int) 12", "calls=4 0x10",
        paste(position(), numbers(costs()))
      ),
      taken = c(sprintf("jcnd=%d/1001 0x10", jumps), position()),
      jump = c("jump=7 0x10", position()),
      names = c("", "# 1 2", "ob=(1)", "fl=(1) 12.c", "fn=(9) 0x0000001")
    ))
  })
  totals <- structure(sums[cost_names], names = cost_names)
  list(
    lines = c(
      paste("thread:", sample(3L, 1L)),
      c("positions: instr", "positions: instr line")[n_positions],
      paste("events:", paste(columns, collapse = " ")), "ob=(1) /bin/R",
      unlist(body), paste("totals:", numbers(sums))
    ),
    totals = c(replace(totals, is.na(totals), 0), taken = taken)
  )
}

random_dump <- function(n_parts = sample(3L, 1L), n_lines = sample(30L, 1L)) {
  parts <- replicate(n_parts, random_part(n_lines), simplify = FALSE)
  lines <- unlist(lapply(parts, `[[`, "lines"))
  list(
    text = as_text(c("# callgrind format", "version: 1", lines)),
    totals = Reduce(`+`, lapply(parts, `[[`, "totals"))
  )
}

test_that("any well-formed file gives the totals it was made from", {
  withr::local_seed(1)
  for (i in 1:60) {
    dump <- random_dump()
    expect_identical(read_dump_text(dump$text), dump$totals)
  }
})

test_that("lines may straddle the reader's buffer", {
  withr::local_seed(2)
  dump <- random_dump(1L, 100L)
  part <- sub("^# callgrind format\n", "", dump$text)
  long <- paste0(dump$text, strrep(part, 199L))
  expect_gt(nchar(long), 2^19)
  expect_identical(read_dump_text(long), 200 * dump$totals)
})

test_that("a file cut short anywhere is refused as truncated", {
  withr::local_seed(3)
  text <- random_dump(1L, 6L)$text
  for_each_cut <- vapply(seq_len(nchar(text)) - 1L, function(kept) {
    read_dump_text(substr(text, 1L, kept))
  }, "")
  expect_match(for_each_cut, "truncated")
})

test_that("damage gives a refusal or the same costs, never other costs", {
  withr::local_seed(4)
  dump <- random_dump(1L, 10L)
  bytes <- charToRaw(dump$text)
  body <- regexpr("ob=(1)", dump$text, fixed = TRUE):length(bytes)
  results <- replicate(300L, simplify = FALSE, {
    read_dump_text(replace(bytes, sample(body, 1L), as.raw(sample(0:255, 1L))))
  })
  accepted <- Filter(is.numeric, results)
  expect_lt(length(accepted), 200L)
  expect_identical(
    unique(lapply(accepted, `[`, cost_names)), list(dump$totals[cost_names])
  )
})

test_that("foreign and inconsistent files are refused with the cause", {
  refusal <- function(...) read_dump_text(as_text(c("# callgrind format", ...)))
  expect_match(read_dump_text("event,count\n"), "line 1: it is not callgrind's")
  expect_match(read_dump_text(strrep("x", 2^19)), "too long")
  expect_match(refusal("events: Cycles"), "events are not callgrind's")
  expect_match(refusal("1 2"), "before the list of events")
  expect_match(refusal("events: Ir", "1 2", "totals: 3"), "line 4.*not the sum")
  expect_match(refusal("events: Ir", "1 2 3"), "count is malformed")
  expect_match(refusal("events: Ir", paste(1, strrep(9, 20))), "malformed")
  expect_match(refusal("events: Ir", "ob=(7)"), "never named")
  expect_match(refusal("events: Ir", "calls=1 2", "fn=f"), "lacks its position")
  expect_match(.Call(C_simulate_read_dump, tempfile()), "cannot be opened")
})
