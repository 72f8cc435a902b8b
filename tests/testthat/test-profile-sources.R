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
  parse_chunk(c("p <- profile_faults({", "  model$run() # later",
                "  steps$first()", "  format.later()", "})"), env)
  expect_near(faults_at(p, c("(3000L)", "(1000L)", "(2000L)", "# later")),
              c(3000, 1000, 2000, 3000), 100)
})

test_that("a source that cannot be told gets no text, and not another's", {
  skip_without_perf()
  env <- environment()
  parse_chunk(toucher("hidden", 3000L), env)
  parse_chunk(c("p <- profile_faults({", "  NULL # innocent",
                "  lapply(1, function(i) get('hidden')())", "})"), env)
  expect_near(share_of(p, "lapply") * p$total, 3000, 200)
  expect_identical(faults_at(p, "# innocent"), 0)
})

test_that("sources that come and go within the run are said to be mixed", {
  skip_without_perf()
  made <- function(pages) parse_chunk(toucher("gone", pages), new.env())
  p <- profile_faults(c(made(1000L)(), made(2000L)()))
  expect_note(p, "sources_mixed", "<text>")
  parse_chunk(toucher("kept", 1000L), environment())
  expect_false("sources_mixed" %in% codes_of(profile_faults(kept())))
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

test_that("samples outlive the temporary folder, and a child that quits", {
  skip_without_perf()
  shares <- in_fresh_r({
    first <- function() touch_pages(6000L)
    second <- function() touch_pages(2000L)
    p <- papi.profile(event = "page-faults", period = 20, {
      first()
      parallel::mccollect(parallel::mcparallel(quit("no")))
      unlink(tempdir(), recursive = TRUE)
      second()
    })
    with(summary(p), total[match(c("first", "second"), name)])
  })
  expect_near(shares, c(6000, 2000), 200)
})

test_that("unloading the package never crashes a measurement, or R after it", {
  endings <- in_fresh_r({
    path <- getLoadedDLLs()[["pbdPAPI"]][["path"]]
    ending <- function(verb, unload, ...) {
      library(pbdPAPI)
      result <- tryCatch(error = identity, get(verb)({
        unload()
        Sys.sleep(0.03)
        spin(0.03)
        touch_in_new_thread(10L)
      }, ..., gcFirst = FALSE))
      unloadNamespace("pbdPAPI")
      gc()
      parallel::mccollect(parallel::mcparallel(1))
      class(result)[1L]
    }
    gently <- function() unloadNamespace("pbdPAPI")
    by_force <- function() {
      library.dynam.unload("pbdPAPI", dirname(dirname(path)))
    }
    suppressWarnings(vapply(list(by_force, gently), function(unload) {
      c(ending("papi.trace", unload, "task-clock"),
        ending("papi.profile", unload, "task-clock"),
        ending("papi.profile", unload, "elapsed", threads = "all"))
    }, character(3L)))
  })
  expect_identical(c(endings), c(rep("papi_error_state", 3L), "papi_trace",
                                 "papi_profile", "papi_profile"))
})

test_that("unloading by pkgload, or again and again, ends in good order", {
  skip_if_not_installed("pkgload")
  endings <- in_fresh_r({
    ending <- function(code) {
      library(pbdPAPI)
      class(tryCatch(code, error = identity))[1L]
    }
    c(ending(papi.trace(pkgload::unload("pbdPAPI"), gcFirst = FALSE)),
      ending(papi.profile(pkgload::unload("pbdPAPI"), gcFirst = FALSE)),
      ending(papi.mark(unloadNamespace("pbdPAPI"), iterations = 2L)))
  })
  expect_identical(endings, c("papi_error_state", "papi_error_state",
                              "papi_mark"))
})
