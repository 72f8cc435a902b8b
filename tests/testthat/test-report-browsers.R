# What a reader does with the page, in both browsers.

long_job <- function() {
  x <- explanation_of(
    c("builtin: work job.R:3; c" = 1,
      "compiled: work job.R:6; last; hot w.c:1 @mix.so" = 0.6,
      "builtin: work job.R:4; str_detect" = 0.4),
    sizes = seq(8e4, 8e6, length.out = 200L), c_text = source_of("w.c", "s++;")
  )
  x$profile$frames$package[x$profile$frames$name == "str_detect"] <- "stringr"
  x$profile$about <-
    new_table(code = "job.R", date = "2026-01-02 03:04 UTC", machine = "node7")
  x
}

first_with <- function(selector, text = "") {
  sprintf(paste0("[...document.querySelectorAll(%s)]",
                 ".find(e => e.textContent.startsWith(%s))"),
          quoted(selector), quoted(text))
}

scroll_to <- function(page, script) {
  page_value(page, paste0(script, ".scrollIntoView({block: 'center'})"))
}

click_on <- function(page, script) {
  scroll_to(page, script)
  at <- place_of(page, script)
  move_mouse(page, at$left + 4, at$top + 4, held = TRUE)
}

settled <- function(page, script) {
  page_value(page, sprintf(
    "new Promise(done => {
      const look = () => (%s) ? done(true) : setTimeout(look, 20);
      look();
    })",
    script
  ))
}

for (name in c("chromium", "firefox")) test_that(paste("the page holds up in",
                                                       name), {
  for (package in c("processx", "htmltools",
                    "jsonlite")) skip_if_not_installed(package)
  browser <- if (name == "firefox") local_firefox() else local_browser()
  folder <- withr::local_tempdir()
  show <- function(x) {
    open_page(browser, papi.report(x, tempfile("", folder, ".html"), FALSE))
  }
  page <- show(long_job())
  expect_identical(page_each(page, "h1, header div"),
                   c("Explanation of job.R", "2026-01-02 03:04 UTC, on node7"))
  expect_identical(page_each(page, "#source mark"),
                   c("c(y, i)", "second(i)", "last(x)"))
  expect_identical(page_each(page, "#findings p a"), "w.c:1")
  expect_match(page_each(page, ".peak-label"),
               "Peak: 100 MB .* in c[(]y, i[)] at job.R:3")

  # A link leads to the code with its figures, at any width, and Back returns.
  for (width in c(390L, 896L, 1280L)) {
    set_width(page, width)
    click_on(page, first_with("#findings a"))
    settled(page, "document.querySelector(':target')")
    cells <- page_each(page, ":target td", "{
      const at = e.getBoundingClientRect();
      return at.width > 0 && at.right <= innerWidth &&
                         at.bottom <= innerHeight ?
        e.textContent : '';
    }")
    expect_identical(setdiff(c("1,000 ms", "808 MB", "100% copy",
                               job_lines[3L]), cells),
                     character())
    page_value(page, "history.back()")
    expect_true(settled(page, "location.hash === ''"))
  }
  expect_identical(unique(page_each(page, "th",
                                    "getComputedStyle(e).position")), "sticky")

  # The link of a box holds on the way to it, and is its caller's if it has
  # none.
  scroll_to(page, first_with("#flame"))
  box <- place_of(page, first_with(".box", "last"))
  move_mouse(page, rep(box$left + 5, 10L), box$top + 5 * 1:10)
  expect_match(page_each(page, "#flame-status"), "^last, under job.R:6")

  page_value(page,
             "(e => {e.value = 'stringr'; e.dispatchEvent(new Event('input'))})(
    document.getElementById('flame-search'))")
  expect_identical(page_each(page, ".box.match"), "str_detect")

  # The second half of the run has none of line 3.
  scroll_to(page, first_with("#tracks"))
  track <- place_of(page, first_with(".track"))
  move_mouse(page, track$left + track$width * c(0.503, 0.8, 0.997),
             rep(track$top + 5, 3L), TRUE)
  expect_identical(page_each(page, "#lines tr:not([hidden]) td.chosen-time"),
                   c("600 ms", "60.0%", "400 ms", "40.0%"))
  expect_false("c" %in% page_each(page, ".box"))
  click_on(page, first_with("#time-reset"))
  expect_identical(page_each(page, "#lines a")[1L], "job.R:3")

  page <- show(profile_of(c(g = 86, "f a.R:9" = 14),
                          text = source_of("a.R", letters)[9L, ]))
  expect_identical(page_each(page, "#lines td.words"),
                   c("<no source>", "a.R:9"))
  expect_identical(page_each(page, ".gap"), "lines 1 to 8 are left out")

  page <- show(profile_of(structure(1, names = strrep("even; odd; ", 300L))))
  expect_identical(page_each(page, ".box"), c("all", "even", "odd"))

  page <- show(papi.compare(profile_of(c("f; g" = 3e8, "f; h" = 1e8),
                                       "perf::TASK-CLOCK"),
                            profile_of(c("f; h" = 2e8), "perf::TASK-CLOCK")))
  expect_setequal(page_each(page, ".box"),
                  c("-200 ms all", "-200 ms f", "-300 ms g", "+100 ms h"))
  expect_identical(page_each(page, "#changes tbody td")[1:3],
                   c("300 ms", "0 ms", "-300 ms"))
})

test_that("a column never shows a measured time as 0", {
  expect_identical(format_amounts(c(2e10, 4e6, 0), "ns"),
                   c("20.0 s", "<0.1 s", "0.0 s"))
})
