# The page faults at each line whose text has `pattern`.
faults_at <- function(profile, patterns) {
  lines <- summary(profile, "line")
  vapply(patterns, function(pattern) {
    sum(lines$total[grepl(pattern, lines$text, fixed = TRUE)])
  }, 0, USE.NAMES = FALSE)
}

toucher <- function(name, pages) {
  c(paste(name, "<- function() {"), sprintf("  touch_pages(%dL)", pages), "}")
}

source_as_utils <- function(folder, lines, env) {
  dir.create(folder, showWarnings = FALSE)
  withr::local_dir(folder)
  writeLines(lines, "utils.R")
  source("utils.R", local = env, keep.source = TRUE)
}

parse_chunk <- function(lines, env) {
  eval(parse(text = lines, keep.source = TRUE), env)
}

profile_faults <- function(expr) {
  papi.profile(expr, "page-faults", 20, gcFirst = FALSE)
}

jit_level <- compiler::enableJIT(0L)
withr::defer(compiler::enableJIT(jit_level))

test_that("files of one name stay apart, whenever they are sourced", {
  skip_without_perf()
  root <- withr::local_tempdir()
  env <- environment()
  load <- function() {
    source_as_utils(file.path(root, "a"), toucher("one", 3000L), env)
    source_as_utils(file.path(root, "b"), toucher("two", 1000L), env)
    source_as_utils(file.path(root, "b"), toucher("edited", 2000L), env)
  }
  for (p in list(profile_faults(c(load(), one(), two(), edited())),
                 profile_faults(c(one(), two(), edited())))) {
    expect_near(faults_at(p, c("(3000L)", "(1000L)", "(2000L)")),
                c(3000, 1000, 2000), 100)
  }
  expect_identical(utils::getSrcFilename(one, full.names = TRUE), "utils.R")
  expect_true("utils.R" %in% profile_faults(two())$frames$file)
})

test_that("a method from an earlier chunk shows its own text", {
  skip_without_perf()
  skip_if_not_installed("R6")
  env <- environment()
  parse_chunk(c("Model <- R6::R6Class(public = list(run = function() {",
                "  touch_pages(3000L)", "}))", "model <- Model$new()"), env)
  parse_chunk(c("steps <- list(first = function() {", "  touch_pages(1000L)",
                "})"), env)
  parse_chunk(toucher("format.later", 2000L), env)
  parse_chunk(c("p <- profile_faults({", "  model$run()",
                "  steps$first()", "  format.later()", "})"), env)
  expect_near(faults_at(p, c("(3000L)", "(1000L)", "(2000L)", "model$run")),
              c(3000, 1000, 2000, 3000), 100)
})

test_that("sources that come and go within the run keep their own text", {
  skip_without_perf()
  made <- function(pages) parse_chunk(toucher("gone", pages), new.env())
  p <- profile_faults(c(made(1000L)(), made(2000L)()))
  expect_near(faults_at(p, c("pages(1000L)", "pages(2000L)")), c(1000, 2000),
              100)
})

test_that("a function's name is one frame, whatever it holds", {
  skip_without_perf()
  names <- c("say \"a\" \"b\"", "a\" \"b", "a\" 1#2 \"b", "two\nlines", "\"")
  for (name in names) {
    assign(name, function() touch_pages(500L))
    p <- eval(bquote(profile_faults(.(call(name)))))
    expect_identical(heaviest_stack(p)[1:2], c(name, "touch_pages"))
  }
})

test_that("the reader agrees with sys.calls(), and finds each call's line", {
  withr::local_preserve_seed()
  expect_identical(misread_programs(40L, seed = 1L), list())
})

# Runs R code in a new R, and gives what it has left in `result`.
result_of_script <- function(lines, console = FALSE) {
  saved <- withr::local_tempfile()
  script <- withr::local_tempfile(fileext = ".R", lines = c(
    lines, sprintf("saveRDS(result, %s)", deparse(saved))
  ))
  run <- if (console) {
    run_command(file.path(R.home("bin"), "R"), c("--interactive", "--no-save"),
                stdin = script)
  } else {
    run_command(rscript_path(), script)
  }
  if (!file.exists(saved)) stop(run$stdout, run$stderr)
  readRDS(saved)
}

test_that("two calls of 3 : 1 are told apart in every form", {
  skip_without_perf()
  for (package in c("data.table", "dplyr", "purrr", "R6")) {
    skip_if_not_installed(package)
  }
  script <- forms_script(
    readLines(test_path("fixtures", "call-forms.txt")),
    fixture_library("workloads"), "touch_pages", 2000,
    "p <- pbdPAPI::papi.profile(event = 'page-faults', period = 20, {",
    c("})", "result <- summary(p, by = 'call')")
  )
  calls <- result_of_script(script)
  ratios <- form_ratios(script, calls, calls$self)
  expect_length(ratios, 19L)
  expect_identical(names(ratios)[!(abs(ratios - 3) <= 0.3) %in% TRUE],
                   character())
  within <- function(text) calls$within[calls$text %in% text]
  expect_identical(within("work(0, scale * unit)"), "area")
  expect_true(all(c("pay", "step", "twice") %in% within(c("work(0, 3 * unit)",
                                                          "work(0, n)"))))
})

slow_lines <- c("slow <- function(n) {", "  x <- n + 1",
                "  c(x, Sys.sleep(0.2))",
                "}")

top_call <- function(calls) as.list(calls[1L, c("line", "column", "text")])

sleep_at <- function(line) {
  list(line = line, column = 8L, text = "Sys.sleep(0.2)")
}

test_that("code without kept source is found in its file", {
  library <- withr::local_tempfile(lines = slow_lines, fileext = ".R")
  explain <- "result <- summary(pbdPAPI::papi.explain(slow(1)), 'call')"
  ways <- list(
    c("", slow_lines), deparse(call("source", library)),
    c(sprintf("path <- paste0(%s)",
              toString(shQuote(strsplit(library, "")[[1L]]))),
      "source(path)")
  )
  found <- lapply(ways, function(way) result_of_script(c(way, explain)))
  expect_identical(lapply(found, top_call), lapply(c(4L, 3L, 3L), sleep_at))
  expect_identical(found[[3L]]$file[1L], normalizePath(library))

  sourced <- withr::local_tempfile(lines = c(
    slow_lines, "n <- 0", "if (n) slow(1)", "n <- 1", "if (n) slow(1)"
  ))
  p <- papi.profile(source(sourced, TRUE, keep.source = FALSE), "elapsed")
  calls <- summary(p, "call")
  expect_identical(top_call(calls), sleep_at(3L))
  expect_identical(calls$line[calls$name == "slow"], 8L)
})

test_that("code that is in no file is shown as typed, or as R prints it", {
  explain <- "result <- summary(pbdPAPI::papi.explain(slow(1)), 'call')"
  typed <- result_of_script(c(slow_lines, explain), console = TRUE)
  expect_identical(c(top_call(typed), typed$file[1L]),
                   c(sleep_at(3L), "<slow>"))
  unread <- result_of_script(c(slow_lines,
                               sub("(1)", "(1), keep.source = FALSE",
                                               explain, fixed = TRUE)))
  expect_identical(unlist(unread[1L, c("file", "text", "within")],
                          use.names = FALSE),
                   c("<slow>", "Sys.sleep(0.2)", "slow"))
})

test_that("a package under load_all() is the user's own code", {
  skip_if_not_installed("pkgload")
  root <- made_up_root(list(DESCRIPTION = c("Package: mine", "Version: 1.0"),
                            NAMESPACE = "export(slow)",
                            "R/slow.R" = slow_lines))
  calls <- result_of_script(c(
    sprintf("pkgload::load_all(%s, quiet = TRUE)", deparse(root)),
    "result <- summary(pbdPAPI::papi.explain(slow(1)), 'call')"
  ))
  expect_identical(top_call(calls), sleep_at(3L))
  expect_identical(basename(calls$file[1L]), "slow.R")
})

test_that("an installed package is looked into, at the lines that R prints", {
  x <- papi.explain(for (i in 1:6) stats::dist(matrix(1, 1500L, 40L)))
  expect_printed(x, "package = \"stats\"")
  for (inside in list(summary(x, "call", package = "stats"),
                      summary(x$profile, "call", package = "stats"))) {
    expect_identical(c(inside$name[1L], inside$within[1L]), c(".Call", "dist"))
    expect_match(deparse(stats::dist, 70L)[inside$line[1L]], ".Call(C_Cdist",
                 fixed = TRUE)
  }
  expect_error(summary(x, "call", package = "mgcv"), "stats",
               class = "papi_error_argument")
  expect_error(summary(x, package = "stats"), class = "papi_error_argument")
})

test_that("a document has its own lines and chunks", {
  lapply(c("jsonlite", "knitr", "rmarkdown"), skip_if_not_installed)
  folder <- withr::local_tempdir()
  chunks <- list(c("n <- 0", "if (n) Sys.sleep(0.3)"),
                 c("n <- 1", "if (n) Sys.sleep(0.3)"), "Sys.sleep(0.1)")
  document <- function(name, opening, closing) {
    opening <- sprintf(opening, c("first", "second, echo = FALSE", ""))
    writeLines(c("Some text.", unlist(Map(c, opening, chunks, closing))),
               file.path(folder, name))
    file.path(folder, name)
  }
  expect_chunks <- function(x, name) {
    calls <- summary(x, "call")
    calls <- calls[calls$name == "Sys.sleep", ]
    expect_identical(paste(basename(calls$file), calls$line, calls$within),
                     paste(name, c("8 second", "11 unnamed-chunk-1")))
    expect_printed(x, "chunk second")
  }
  saved <- file.path(folder, "x.json")
  for (file in c(document("a.Rnw", "<<%s>>=", "@"),
                 document("a.Rmd", "```{r %s}", "```"))) {
    expect_identical(rpapi("explain", "-o", saved, file)$status, 0L)
    expect_chunks(papi.load(saved), basename(file))
  }
  expect_setequal(list.files(folder), c("a.Rmd", "a.Rnw", "x.json"))
  expect_chunks(result_of_script(sprintf(
    "result <- pbdPAPI::papi.explain(rmarkdown::render(%s, run_pandoc = F))",
    deparse(file)
  )), "a.Rmd")
  quarto <- document_chunks(c("```{r}", "#| label: fit", "f()", "```",
                              "```{python}",
                              "g()", "```", "It is `r h(1)`."), FALSE)
  expect_identical(quarto$chunk[c(3L, 6L)], c("fit", "unnamed-chunk-1"))
  expect_identical(quarto$code[c(3L, 6L, 8L)], c("f()", "", "         h(1); "))
})

test_that("Shiny's outputs and reactives are named", {
  skip_if_not_installed("shiny")
  x <- result_of_script(c(
    "server <- function(input, output, session) {",
    "  rows <- shiny::reactive(Sys.sleep(0.3))",
    "  output$size <- shiny::renderText({", "    rows()", "    Sys.sleep(0.15)",
    "  })",
    "}",
    "result <- pbdPAPI::papi.explain(shiny::testServer(server, output$size))"
  ))
  calls <- summary(x, "call")
  calls <- calls[calls$name == "Sys.sleep", ]
  expect_identical(paste(calls$line, calls$within),
                   c("2 rows", "5 output$size"))
  expect_printed(print(x, n = 9), "output[$]size; ")
})

test_that("every call of a text is found where it was written", {
  code <- c("f(a)[1] -> b[g(2)]; \"h\"(\t\u00e9 = `i j`(1)) # k(1)",
            "x |> l(m(), y = _) |>", "  stats::n() %o% (\\(p = q()) -r(p))(1)",
            "if (s()) for (t in u()) { v(); w() } else z$a()")
  calls <- located_calls(list(new_source("a", "NULL"), new_source("b", code)))
  named <- which(grepl("^[f-w]$|^i j$|::n$", calls$name))
  expect_length(named, 13L)
  words <- call_words(calls, named)
  expect_true(all(startsWith(gsub("[\"`]", "", words$text), words$name)))
  expect_identical(calls$line[match(c("l", "stats::n", "w"), calls$name)], 2:4)
})

test_that("a statement stands where it does, whichever others are located", {
  code <- c("a(1); b(", "  2); c(3)", "name", "#line 70 'other.R'",
            "d <- function() {", "  # why", "  e(4) |> f()", "}; 'text", "'",
            "g(5)")
  sources <- list(new_source("a", c("0", "h(6)")), new_source("b", code))
  all <- located_calls(sources)
  expect_identical(all$line[match(c("h", "c"), all$name)], c(2L, 2L))
  expect_false(anyNA(all$line))
  located <- list(h = "h", a = c("a", "b", "c"), c = c("a", "b", "c"),
                  e = c("<-", "function", "{", "f", "e"), g = "g")
  for (name in names(located)) {
    some <- located_calls(sources, all$key[all$name == name])
    known <- !is.na(some$line)
    expect_identical(some$name[known], located[[name]])
    expect_identical(table_rows(some, known), table_rows(all, known))
  }
})

test_that("a result holds only the code that cost something", {
  lapply(c("htmltools", "jsonlite", "profvis"), skip_if_not_installed)
  file <- withr::local_tempfile(fileext = ".R", lines = c(
    "key <- 'hidden-1'", "job <- function(secret) {", "  token <- 'hidden-2'",
    "  for (i in 1:2) {", "    do.call(function(a, b) Sys.sleep(a),",
    "            list(0.1, secret))", "  }", "}"
  ))
  source(file, local = TRUE, keep.source = FALSE)
  shown <- function(x, ...) {
    c(readLines(papi.save(x, withr::local_tempfile(fileext = ".json"), ...)),
      readLines(papi.report(x, withr::local_tempfile(), FALSE, ...)))
  }
  x <- papi.explain({
    source(file, local = TRUE, keep.source = FALSE)
    job(paste0("hidden", "-3"))
  })
  text <- x$profile$text
  expect_true(all(c(2L, 4L, 5L) %in% text$line[basename(text$file) ==
                                                 basename(file)]))
  expect_false(any(grepl("hidden-", shown(x))))
  expect_match(shown(x, source = "all"), "hidden-2", all = FALSE)
  whole <- papi.profile(job(1), "elapsed", source = "all", keep.source = FALSE)
  expect_match(whole$text$text, "hidden-2", all = FALSE)
})

test_that("where the stack cannot be read, Rprof() gives the functions", {
  found <- in_fresh_r({
    assign("readable", FALSE, asNamespace("pbdPAPI")$remembered)
    burn <- function() spin(0.3)
    list(papi.profile(burn()), papi.explain(burn()),
         tryCatch(papi.profile(stop("ran"), "page-faults"), error = class))
  })
  expect_gt(share_of(found[[1L]], "burn"), 0.8)
  expect_note(found[[1L]], "stack_unreadable")
  expect_note(found[[2L]], "stack_unreadable")
  expect_printed(found[[2L]], "100% unknown.*spin")
  expect_identical(found[[3L]][1L], "papi_error_unavailable")
})

test_that("hundreds of functions and deep stacks lose nothing", {
  skip_without_perf()
  env <- environment()
  names <- paste0("f", 1:600)
  code <- paste(names, "<- function() touch_pages(400L)")
  file <- withr::local_tempfile(lines = code)
  down <- function(n, f) if (n == 0L) f() else down(n - 1L, f)
  p <- papi.profile(event = "page-faults", period = 200, {
    source(file, local = TRUE, keep.source = FALSE)
    for (at in 1:600) down(at %% 150L, function() eval(call(names[at]), env))
  }) |> suppressMessages()
  calls <- summary(p, "call")
  expect_gt(length(unique(calls$line[calls$name == "touch_pages"])), 400L)
  expect_gt(p$explained, 0.95)
  withr::local_options(expressions = 50000L)
  down <- compiler::cmpfun(down)
  p <- papi.profile(down(150L, function() touch_pages(2000L)), "page-faults")
  expect_identical(sum(heaviest_stack(p) == "down"), 151L)
})

test_that("primitives that cannot be told apart count as the call around", {
  x <- stats::runif(2e6)
  code <- quote(c(digamma(1), digamma(x), if (FALSE) gamma(1) else gamma(x)))
  calls <- summary(papi.profile(code, "task-clock"), "call")
  expect_identical(intersect(c("digamma", "if", "gamma"), calls$name),
                   c("digamma", "if"))
  expect_identical(calls$text[calls$name == "digamma"], "digamma(x)")
})

# The costliest call of the profile by page faults that a script ends with.
top_call_of <- function(files) {
  withr::local_dir(made_up_root(files))
  in_script <- c(
    "library(pbdPAPI)", "heavy <- function(key = '') length(numeric(1e7))",
    files$main.R, "saveRDS(p, 'p.rds')"
  )
  writeLines(in_script, "main.R")
  run_command(rscript_path(), "main.R")
  profile <- readRDS("p.rds")
  calls <- summary(profile, "call")
  structure(paste0(basename(calls$file[1L]), ":", calls$line[1L], " ",
                   calls$text[1L]), text = c(profile$text$text, calls$text))
}

test_that("a call that is built at run time is not taken for its namesake", {
  skip_without_perf()
  for (built in c("do.call('numeric', list(2e7))",
                  "update(small, length = 1e7)",
                  "eval(parse(text = 'numeric(2e7)'))")) {
    top <- top_call_of(list(main.R = c(
      "small <- list(call = quote(numeric(length = 2)))",
      "p <- papi.profile(event = 'page-faults', {", "  numeric(1)",
      paste(" ", built), "})"
    )))
    expect_identical(c(top), paste("main.R:6", built))
  }
})

test_that("a package's builtin is not taken for one in a later stage", {
  skip_without_perf()
  skip_if_not_installed("dplyr")
  top_of <- function(...) {
    c(top_call_of(list(main.R = c(
      "suppressMessages(library(dplyr))", "d <- tibble(g = 1, w = 1e7)",
      "total <- function(d, e) d %>% summarise(x = {{ e }})",
      "invisible(d %>% total(1) %>% count(x, wt = x))",
      "p <- papi.profile(event = 'task-clock', for (i in 1:3) {", ..., "})"
    ))))
  }
  expect_match(top_of("tibble(g = 1:20000) %>%", "count(g, wt = g) %>%",
                      "summarise(x = sum(n * g))"), "^main.R:9 count[(]")
  expect_identical(top_of("total(d,", "length(1:w + 0))"), "main.R:9 1:w + 0")
})

test_that("one of equal functions is named only on evidence", {
  skip_without_perf()
  skip_if_not_installed("R6")
  go <- "go <- function() numeric(1e7)"
  profile <- "p <- papi.profile(go(), 'page-faults')"
  with_files <- function(reading) {
    c(top_call_of(list(main.R = c(reading, profile), backup.R = go,
                       model.R = c("", go))))
  }
  expect_identical(with_files("source('model.R')"), "model.R:2 numeric(1e7)")
  expect_match(with_files("source(paste0('model.', 'R'))"), "^<go>:")
  expect_match(with_files("source(if (FALSE) 'backup.R' else 'model.R')"),
               "^<go>:")
  expect_match(top_call_of(list(main.R = c(
    sprintf("%s <- R6::R6Class(public = list(go = function() numeric(1e7)))",
            c("A", "B")),
    "b <- B$new()", "p <- papi.profile(b$go(), 'page-faults')"
  ))), "^<b[$]go>:")
})

test_that("strings that were not written in a costly statement are hidden", {
  skip_without_perf()
  kept <- function(...) {
    secret <- "key <- paste0('hun', 'ter')"
    paste(attr(top_call_of(list(main.R = c(secret, ...))), "text"),
          collapse = "\n")
  }
  for (text in list(
    kept("p <- do.call(papi.profile, list(call('heavy', key), 'page-faults'))"),
    kept("f <- eval(bquote(function() heavy(.(key))))",
         "p <- papi.profile(f(), 'page-faults')"),
    kept("f <- function() { key <- 'hunter'; heavy('shown') }",
         "p <- papi.profile(f(), 'page-faults')")
  )) {
    expect_match(text, "[\"'][*]{6}[\"']")
    expect_no_match(text, "hunter")
  }
  expect_match(text, "heavy('shown')", fixed = TRUE)
})

test_that("equal arguments of a compiled call each have their own cost", {
  script <- c(
    "make <- compiler::cmpfun(function() {", "  data.frame(",
    "    a = rep(0.5, 1e6),", "    b = rep(0.5, 1e6),",
    "    c = rev(rep(0.5, 1e6)),", "    d = rev(rep(0.5, 1e6)))", "})",
    "p <- pbdPAPI::papi.profile(for (i in 1:5) make(), 'bytes-allocated')",
    "result <- summary(p, by = 'call')"
  )
  calls <- result_of_script(script)
  own <- calls[calls$text %in% "rep(0.5, 1e6)", ]
  expect_length(unique(own$line), 4L)
  expect_near(own$self, rep(4e7, 4L), 2e6)
})
