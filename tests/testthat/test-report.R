report_of <- function(x, env = parent.frame()) {
  for (package in c("htmltools", "jsonlite")) {
    skip_if_not_installed(package)
  }
  papi.report(x, withr::local_tempfile(fileext = ".html", .local_envir = env),
              open = FALSE)
}

# The tests share one browser, which starts when it is first needed.
this_file <- environment()
shown <- function(x) {
  if (is.null(this_file$chromium)) {
    this_file$chromium <- local_browser(this_file)
  }
  open_page(this_file$chromium, report_of(x, parent.frame()))
}

status <- function(page) page_each(page, "#flame-status")

# The width of each box in the flame graph, in percent, by its text.
box_widths <- function(page) {
  stats::setNames(page_each(page, ".box", "parseFloat(e.style.width)"),
                  page_each(page, ".box"))
}

test_that("bad arguments are refused, and nothing is written", {
  file <- withr::local_tempfile()
  expect_error(papi.report(1, file), "a profile", class = "papi_error_argument")
  expect_error(papi.report(), class = "papi_error_argument")
  expect_error(papi.report(new_script("job.R"), file), "profile = TRUE",
               class = "papi_error_argument")
  expect_error(papi.report(mixed_profile(), file, open = "yes"), "`open`")
  expect_false(file.exists(file))
  report_of(mixed_profile())
  expect_error(papi.report(mixed_profile(), file.path(file, "a.html")),
               class = "papi_error_file")
})

test_that("the page opens in the viewer, or else in the browser", {
  file <- report_of(mixed_profile())
  seen <- NULL
  see <- function(path) seen <<- path
  withr::local_options(viewer = NULL, browser = see)
  withr::with_options(list(knitr.in.progress = TRUE),
                      papi.report(mixed_profile(), file))
  expect_null(seen)
  expect_invisible(papi.report(mixed_profile(), file, open = TRUE))
  expect_identical(seen, normalizePath(file))
  withr::local_options(viewer = see, browser = stop)
  papi.report(mixed_profile(), file, open = TRUE)
  expect_identical(dirname(seen), tempdir())
  expect_identical(readLines(seen), readLines(file))
})

test_that("the page shows the lines, their source and their costs", {
  page <- shown(new_script("/job/fit.R", profile = mixed_profile()))
  expect_identical(page_each(page, "h1"), "Profile of fit.R")
  expect_identical(page_each(page, "#lines a"),
                   c("a/util.c:2", "b/util.c:2", "fit.R:5", "fit.R:3"))
  expect_identical(page_each(page, "#source td.code")[1:4], c(
    "static void step(double *x) {", "  *x += 1;", "fit <- function(x) {",
    "  x <- .Call(C_solve, x, loss)"
  ))
  bars <- page_each(page, "#source [open] .fill", "e.offsetWidth")
  expect_near(bars / bars[1L], c(110, 30, 30, 30) / 110, 0.01)
  expect_identical(page_each(page, "#threads td.code"),
                   c("R's thread", "thread 2 (worker)"))
  expect_length(page_troubles(page), 0L)
})

test_that("the flame graph is walked, zoomed and searched by keyboard", {
  page <- shown(mixed_profile())
  expect_equal(box_widths(page)[c("fit  fit.R:2", "fit  fit.R:3")], c(85, 15),
               ignore_attr = TRUE)
  expect_identical(unique(page_each(page, ".box.native",
                                    "getComputedStyle(e).fontStyle")), "italic")
  tab_to(page, "#flame")
  press_keys(page, rep("ArrowDown", 3L), "ArrowRight")
  expect_identical(status(page), paste(
    "solve (solver.so) at solve.c:4, native, in solver.so: 300 ms (15.0%)"
  ))
  press_keys(page, "Enter")
  expect_equal(box_widths(page)[["loss  fit.R:5"]], 100)
  expect_length(box_widths(page), 5L)
  press_keys(page, "Escape")
  expect_equal(box_widths(page)[["loss  fit.R:5"]], 15)
  press_keys(page, "s")
  expect_identical(page_each(page, "[open] tr:focus td.code"),
                   "  call_loss(x);")

  tab_to(page, "#flame")
  press_keys(page, "/", "S", "o", "l")
  expect_identical(page_each(page, "#flame-matches"),
                   "Matches have 2 s (100.0%)")
  press_keys(page, "v", "e", "r", "Enter", "Enter")
  expect_identical(page_each(page, "#flame-matches"),
                   "Matches have 1.7 s (85.0%)")
  expect_match(status(page), "solve.c:4")
  press_keys(page, "(")
  expect_identical(page_each(page, "#flame-matches"), "No box matches")
  press_keys(page, "Tab", " ")
  expect_equal(box_widths(page)[["fit"]], 100)
  expect_length(page_troubles(page), 0L)
})

test_that("a click zooms in", {
  page <- shown(mixed_profile())
  at <- page_value(page, "{
    const box = [...document.querySelectorAll('.box')].pop();
    box.scrollIntoView();
    const place = box.getBoundingClientRect();
    [place.x + 5, place.y + 5]
  }")
  for (type in c("mousePressed", "mouseReleased")) {
    devtools(page, "Input.dispatchMouseEvent", type = type, x = at[1L],
             y = at[2L], button = "left", clickCount = 1L)
  }
  expect_equal(box_widths(page)[["libm.so+0x1f"]], 100)
})

hostile <- c(
  "</script><script>document.title='run'</script>", "<!--<script>",
  "\"><img src=x onerror=\"document.title='run'\">", "&lt;b&gt; \\u003c ${x}",
  "__proto__", "\u00e9\u4e2d\u2028</style></td></table>"
)

test_that("code and names stay text", {
  n <- length(hostile)
  p <- assemble_profile(list(
    samples = new_table(stack = seq_len(n), count = 1, thread = 1:n + 1L),
    frames = new_table(stack = seq_len(n), name = hostile, file = hostile,
                       line = 1L, kind = "native", object = hostile),
    text = source_of(hostile[1L], c(hostile, "bad \xff\001")),
    threads = new_table(thread = seq_len(n) + 1L, name = hostile)
  ), new_counts(hostile[3L], n, hostile[1L]), "timer",
  notes = text_notes(hostile))
  page <- shown(new_script("<i>.R", profile = p))
  expect_identical(page_each(page, "#functions td.code"), brief_names(hostile))
  expect_identical(page_each(page, "#source summary code"), hostile)
  expect_identical(page_each(page, "#source td.code")[1:7],
                   c(hostile, "bad <ff>\ufffd"))
  tab_to(page, "#flame")
  press_keys(page, "ArrowDown", rep("ArrowLeft", n))
  named <- vapply(seq_len(n), function(step) {
    on.exit(press_keys(page, "ArrowRight"))
    page_each(page, "#flame-status code")
  }, "")
  expect_setequal(named, hostile)
  expect_identical(page_value(page, "document.title"), "Profile of <i>.R")
  expect_length(page_each(page, "img, i, main script, header script"), 0L)
  expect_length(page_troubles(page), 0L)
})

test_that("profiles of no samples, or of one, make a page", {
  one <- profile_of(c(f = 5))
  page <- shown(one)
  expect_equal(box_widths(page), c(all = 100, f = 100))
  expect_length(page_troubles(page), 0L)
  page <- shown(empty_profile())
  expect_match(page_each(page, ".note"), "Too few samples")
  expect_length(page_troubles(page), 0L)
})

test_that("a page of 100,000 samples holds and draws a bounded part", {
  withr::local_seed(1L)
  p <- random_profile(1e5, 3000L, 90L)
  expect_gt(nrow(flame_boxes(p, TRUE)), most_boxes)
  page <- shown(p)
  expect_lte(page_value(page, "report.trees.lines.boxes.left.length"),
             most_boxes)
  tab_to(page, "#flame")
  press_keys(page, rep("ArrowDown", 50L))
  expect_match(page_each(page, ".box.current", "e.style.top"), "^1000px$")
  expect_lt(length(box_widths(page)), 2000L)
  press_keys(page, "/", "f", "7")
  expect_match(page_each(page, "#flame-matches"), "at least")
  expect_length(page_troubles(page), 0L)
})

test_that("of a long file, the lines near its costs are listed", {
  p <- profile_of(c("f a.R:3" = 1, "f a.R:900" = 1, "g gone.c:7 @g.so" = 5),
                  text = source_of("a.R", paste("line", 1:1000)))
  listing <- source_listing(p, costly_lines(p, NULL))
  expect_identical(listing$line, c(1:7, 896:904, 7L))
  expect_identical(listing$text[16:17], c("line 904", NA))
})

test_that("memory is drawn with its peak, and read by keyboard", {
  bytes <- replace(rep(5, 1e5), 4321L, 9)
  points <- outline(seq_along(bytes), bytes)
  expect_lte(nrow(points), 1002L)
  expect_identical(points$time[points$bytes == 9], 4321L)

  page <- shown(profile_of(c(f = 1e6, g = 2e6, f = 5e6), "bytes-allocated",
                           columns = list(time = c(0.5, 1, 2))))
  tab_to(page, "svg")
  expect_identical(page_each(page, "figcaption"),
                   "Allocated so far: 8 MB at 2 s")
  press_keys(page, "ArrowLeft")
  expect_identical(page_each(page, "figcaption"),
                   "Allocated so far: 3 MB at 1 s")
  expect_length(page_troubles(page), 0L)
})

test_that("an explanation shows its findings, and each line's causes", {
  x <- explanation_of(
    c("builtin: work job.R:3; c" = 0.6, "memory: work job.R:3; c" = 0.3,
      "compiled: work job.R:6; last; hot w.c:1 @w.so" = 0.6,
      "waiting: nap" = 0.5),
    sizes = seq(8e4, 8e6, length.out = 200L), c_text = source_of("w.c", "s++;")
  )
  x$findings$advice[1L] <- hostile[3L]
  page <- shown(x)
  expect_identical(page_each(page, "header p"), headline_lines(x))
  expect_identical(page_each(page, "#findings h3")[c(1L, 3L)], c(
    "growing object at job.R:3: 900 ms, 45.0% of the time",
    "waiting at nap(): 500 ms, 25.0% of the time"
  ))
  expect_match(page_each(page, "#findings li")[1L], hostile[3L], fixed = TRUE)
  tab_to(page, "#findings a")
  press_keys(page, "Enter")
  expect_identical(
    page_each(page, "tr:focus td"),
    c("900 ms", "45.0%", "", "67% copy, 33% memory", "808 MB", "", "3",
      job_lines[3L])
  )
  widths <- page_each(page, "tr:focus .fill", "e.offsetWidth")
  expect_near(widths[1L] / widths[2L], 2, 0.05)
  expect_match(page_each(page, "#source details")[2L],
               "w.c 30.0%; also counted.*600 ms30.0%100% compiled.*s[+][+];")
  expect_identical(page_each(page, "figcaption b"),
                   c("Resident memory: ", "Allocated so far: "))
  expect_length(page_troubles(page), 0L)
})

test_that("causes differ without their colours, and have their names", {
  spent <- rep(0.01, length(explanation_causes))
  names(spent) <- paste0(explanation_causes, ": f")
  page <- shown(explanation_of(spent))
  expect_match(page_each(page, "#findings p"), "too short")
  expect_setequal(page_each(page, "#causes td:has(.swatch)"),
                  explanation_causes)
  looks <- page_each(page, "#causes .swatch", paste(
    "getComputedStyle(e).backgroundImage + getComputedStyle(e).boxShadow"
  ))
  shapes <- gsub("rgba?\\([^)]*\\)", "", looks)
  expect_length(unique(shapes), length(explanation_causes))
})
