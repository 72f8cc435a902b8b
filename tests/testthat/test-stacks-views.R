self_of <- function(...) {
  table <- summary(...)
  stats::setNames(table$self / 1e7, table$name)
}

test_that("functions and files of one name stay apart", {
  p <- mixed_profile()
  expect_identical(self_of(p), c(
    "step (a/util.c)" = 90, "step (b/util.c)" = 30, loss = 30, solve = 20,
    "libm.so+0x1f" = 20, "<GC>" = 10, fit = 0, "solve (solver.so)" = 0
  ))
  lines <- summary(p, "line")
  expect_identical(lines$file[1:2], c("/a/util.c", "/b/util.c"))
  expect_identical(lines$text[1:2], c("*x += 1;", "*x *= 2;"))
  expect_identical(lines$self[1:2], c(110e7, 30e7))
  twins <- profile_of(c("f @/a/x.so" = 3e7, "f @/b/x.so" = 2e7,
                        "g g.c:1 @/a/x.so" = 1e7, "g @/a/x.so" = 0.5e7))
  expect_identical(self_of(twins),
                   c("f (a/x.so)" = 3, "f (b/x.so)" = 2, g = 1.5))
})

test_that("a library's header lines go to the native line that uses them", {
  stl <- "sort /usr/include/c++/12/algo.h:9 @w.so"
  rcpp <- "at /home/a/R/x86_64-linux-gnu-library/4.2/Rcpp/include/V.h:5 @w.so"
  counts <- c(4e7, 3e7, 2e7, 1e7)
  names(counts) <- c(
    paste0("f a.R:1; work w.cpp:2 @w.so; ", c(stl, rcpp)),
    paste0("f a.R:1; ", stl),
    "work w.cpp:2 @w.so; own /pkg/inst/include/own.h:3 @w.so"
  )
  p <- profile_of(counts)
  expect_identical(self_of(p, "line"),
                   c("w.cpp:2" = 7, "algo.h:9" = 2, "own.h:3" = 1, "a.R:1" = 0))
  expect_identical(self_of(p, "line", headers = TRUE)[1:2],
                   c("algo.h:9" = 6, "V.h:5" = 3))
})

test_that("templates are shortened, and operators are not", {
  kept <- c("<GC>", "[<-.data.frame", "a::operator<<", "operator<=>", "f<a>",
            "f<b>")
  expect_identical(
    brief_names(c("std::map<int, less<int> >::at<2>", "operator()<a>", kept)),
    c("std::map<>::at<>", "operator()<>", kept)
  )
})

test_that("the rows that share a sample's time among causes count once", {
  p <- profile_of(c(f = 3, f = 1, g = 4), "elapsed", columns = list(
    time = c(1, 1, 2), cause = c("copy", "starved", "copy")
  ))
  expect_identical(as.data.frame(p)$samples, c(1L, 1L))
  expect_printed(p, "2 samples by")
})

test_that("objects and threads are summed, and threads can be chosen", {
  p <- mixed_profile()
  expect_identical(self_of(p, "object"),
                   c(solver.so = 120, "<R code>" = 60, libm.so = 20))
  expect_identical(summary(p, "object")$total_share, c(0.85, 1, 0.1))
  expect_identical(self_of(p, "thread"),
                   c("R's thread" = 160, "thread 2 (worker)" = 40))
  expect_identical(self_of(p, "object", thread = 2),
                   c(solver.so = 40, "<R code>" = 0))
  expect_error(summary(p, thread = 3), "1 or 2", class = "papi_error_argument")
  expect_identical(summary(p, c("function", "line")), summary(p))
})

test_that("summaries and boxes agree with a count made stack by stack", {
  withr::local_seed(1L)
  p <- random_profile(500L, 80L, 30L, functions = 7L)
  stacks <- split(p$frames$name, p$frames$stack)[p$samples$stack]
  count_if <- function(holds) sum(p$samples$count[vapply(stacks, holds, NA)])
  table <- summary(p)
  for (row in seq_len(nrow(table))) {
    name <- table$name[row]
    expect_equal(table$self[row], count_if(function(s) s[length(s)] == name))
    expect_equal(table$total[row], count_if(function(s) name %in% s))
  }
  boxes <- flame_boxes(p)
  path <- boxes$label
  for (row in which(boxes$parent > 0L)) {
    path[row] <- paste(path[boxes$parent[row]], path[row])
  }
  joined <- paste0(vapply(stacks, paste, "", collapse = " "), " ")
  expect_equal(boxes$right - boxes$left, vapply(path, function(start) {
    sum(p$samples$count[startsWith(joined, paste0(start, " "))])
  }, 0, USE.NAMES = FALSE))
  inner <- table_rows(boxes, boxes$parent > 0L)
  expect_true(all(inner$left >= boxes$left[inner$parent] &
                    inner$right <= boxes$right[inner$parent]))
  boxes <- table_rows(boxes, order(boxes$left))
  for (level in split(boxes, boxes$depth)) {
    expect_true(all(level$right <= following(level$left, Inf)))
  }
  expect_lte(nrow(flame_boxes(p, most = 50L)), 50L)
})

test_that("printouts show each kind of profile", {
  expect_snapshot(print(mixed_profile()))
  counts <- c("f a.R:1; work w.c:2 @w.so" = 1e7, "f a.R:2" = 250)
  expect_snapshot(print(profile_of(counts, "PAPI_TOT_INS")))
  expect_snapshot(print(profile_of(c("f; g" = 2e7, f = 2e7), "perf::TASK-CLOCK",
                                   NA, "timer", period = 2e7)))
})

test_that("long labels keep what tells them apart", {
  long <- strrep("long", 20L)
  stacks <- sprintf("%s %s.c:%d @%s.so", long, long, 11:12, c("a", "b"))
  shown <- capture.output(profile_of(stats::setNames(c(2, 1), stacks)))
  expect_lte(max(nchar(shown)), 80L)
  for (end in c(".c:11", ".c:12", "(a.so)", "(b.so)")) {
    expect_match(shown, end, fixed = TRUE, all = FALSE)
  }
})

test_that("amounts are shown in the units that people read", {
  expect_identical(format_amount(c(4e4, 1.234e7, 999.7e6, 2.5e9, NA), "ns"),
                   c("0.04 ms", "12.3 ms", "1 s", "2.5 s", "NA"))
  expect_identical(format_amount(c(12, 47.9e6), "bytes"), c("12 B", "47.9 MB"))
  expect_identical(format_amounts(c(25e9, 1e8), "ns"), c("25.0 s", "0.1 s"))
})

test_that("a flame graph shows lines, kinds and true widths", {
  p <- mixed_profile()
  text <- plotted_text(plot(p))
  expect_true(all(c("fit  fit.R:2", "fit.R:7", "native") %in% text))
  expect_match(text, "Share of 2 s in 200 samples", all = FALSE)
  boxes <- plotted_shapes(plot(p))$rects[[1L]]
  expect_equal(with(boxes, (x1 - x0)[y0 == 3]), c(0.55, 0.15, 0.15, 0.05))
  boxes <- plotted_shapes(plot(p, lines = FALSE))$rects[[1L]]
  expect_equal(with(boxes, (x1 - x0)[y0 == 1]), c(0.85, 0.15))
  colours <- grDevices::col2rgb(flame_colours(c("f", "f"), c("r", "native")))
  expect_identical(unname(colours["blue", ] > colours["red", ]), c(FALSE, TRUE))
})

test_that("deep recursion is folded, so that its leaves can be read", {
  deep <- stats::setNames(1, paste0(strrep("walk; ", 500L), "leaf"))
  text <- plotted_text(plot(profile_of(deep)))
  expect_identical(sum(text %in% c("walk", "leaf")), 2L)
})

test_that("other tools get the native frames", {
  p <- mixed_profile()
  p$frames$name[p$frames$name %in% "libm.so+0x1f"] <- "f(int, {lambda#1})"
  file <- withr::local_tempfile()
  expect_true("fit;solve (solver.so);step (b/util.c) 300000000" %in%
                readLines(papi.write.profile(p, file, "folded")))
  read <- summaryRprof(papi.write.profile(p, file))$by.self
  expect_equal(read[c("\"step_(a/util.c)\"", "\"f(int,_{lambda_1})\""), 1L],
               c(0.9, 0.2))
  expect_equal(summaryRprof(file, lines = "show")$by.line["fit.R#5", 1L], 0.3)

  skip_if_not_installed("profvis")
  message <- papi.profvis(p)$x$message
  labels <- unique(message$prof$label)
  expect_setequal(
    grep(message$highlight$native, labels, value = TRUE, perl = TRUE),
    c("solve (solver.so)", "step (a/util.c)", "step (b/util.c)",
      "f(int, {lambda#1})")
  )
  expect_equal(sum(message$prof$label == "step (b/util.c)") * message$interval,
               300)
  expect_identical(message$files[[2L]]$content,
                   "\n\n  step(x);\n  call_loss(x);")
})

test_that("views take an empty profile", {
  new <- profile_of(c("f a.R:1; g" = 30, "f a.R:2" = 10))
  empty <- empty_profile()
  file <- withr::local_tempfile()
  for (by in c("function", "line", "object", "thread", "call")) {
    expect_identical(summary(empty, by), summary(new, by)[0L, ],
                     ignore_attr = "row.names")
  }
  expect_output(print(empty), "Too few samples")
  expect_true("No samples" %in% plotted_text(plot(empty)))
  expect_identical(nrow(as.data.frame(empty)), 0L)
  expect_length(readLines(papi.write.profile(empty, file)), 1L)
})
