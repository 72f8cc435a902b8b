# The measured program behaves as it does alone.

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

test_that("nothing of the user's is swapped, forced or dispatched on", {
  seen <- in_fresh_r({
    touched <- character()
    delayedAssign("lazy", touched <- c(touched, "promise"))
    makeActiveBinding("active", function() touched <<- c(touched, "binding"),
                      globalenv())
    length.trap <- names.trap <- function(x) touched <<- c(touched, "method")
    trap <- structure(list(function() 1), class = "trap")
    fit <- lm(mpg ~ wt, mtcars)
    plain <- function(x) if (x) c(lazy, active, trap) else Sys.sleep(0.05)
    state <- function() list(serialize(plain, NULL), options())
    before <- state()
    x <- papi.explain({
      inside <- state()
      summary(fit)
      plain(FALSE)
    })
    list(touched, identical(before, inside))
  })
  expect_identical(seen, list(character(), TRUE))
})

test_that("connections whose pointers R has freed are not touched", {
  lines <- c(
    "invisible(loadNamespace('parallel'))",
    "junk <- lapply(1:120, function(i) {",
    "  tryCatch(file(tempfile(), 'r'), warning = identity)",
    "  as.pairlist(logical(2e4))",
    "})",
    "rm(junk); for (i in 1:4) gc()",
    "zeros <- lapply(1:20000, function(i) raw(7000L))"
  )
  spoiled <- in_fresh_r(vars = list(lines = lines), {
    papi.profile(NULL)
    eval(parse(text = lines))
    system.epc(Sys.sleep(0.05), "page-faults", gcFirst = FALSE)
    papi.profile(Sys.sleep(0.05), gcFirst = FALSE)
    pbdPAPI:::close_spare_connections()
    c(sum(!vapply(zeros, identical, NA, raw(7000L))),
      length(getAllConnections()) < 120L)
  })
  expect_identical(spoiled, c(0L, 1L))
})

test_that("a file that cannot be opened keeps no connection", {
  before <- getAllConnections()
  absent <- file.path(tempfile(), "absent")
  expect_error(write_text("a", "/proc/self/absent"), class = "papi_error_file")
  expect_error(or_damaged(absent, readRDS(absent)), class = "papi_error_file")
  expect_null(sketch_csv_file(absent, 1))
  expect_identical(setdiff(getAllConnections(), before), integer())
})

test_that("no verb keeps its caller's variables alive", {
  kept <- in_fresh_r(Filter(x = alist(
    papi.profile(spin(0.02)), papi.explain(spin(0.02)), papi.memory(1),
    papi.stat(1), papi.mark(1, iterations = 2), papi.trace(1),
    papi.region("a", 1), system.epc(1, "page-faults"),
    try(papi.profile(stop("expected")), silent = TRUE)
  ), function(call) {
    alive <- TRUE
    caller <- as.function(list(bquote({
      held <- new.env(parent = emptyenv())
      reg.finalizer(held, dies)
      .(call)
      NULL
    })))
    dies <- function(held) alive <<- FALSE
    caller()
    gc()
    alive
  }))
  expect_identical(kept, list())
})

test_that("the option `encoding` changes nothing that is read", {
  found <- in_fresh_r({
    asset <- dir(system.file("report", package = "pbdPAPI"))[1L]
    before <- pbdPAPI:::asset_html(asset)
    options(encoding = "UTF-16LE", warn = 2L)
    papi.stat(1)
    c(pbdPAPI:::proc_status("self", "Pid") == Sys.getpid(),
      identical(before, pbdPAPI:::asset_html(asset)))
  })
  expect_identical(found, c(TRUE, TRUE))
})

test_that("a note repeats no string of the code", {
  key <- "a-secret"
  x <- eval(bquote(papi.stat(nchar(.(key)))))
  expect_false(any(grepl(key, unlist(papi.notes(x)), fixed = TRUE)))
})

test_that("code of hundreds of terms is placed", {
  long <- eval(str2lang(paste("function(x)", strrep("x + ", 400L),
                              "length(Sys.sleep(0.15))")))
  expect_identical(summary(papi.explain(long(1)), "call")$name[1L], "Sys.sleep")
})

test_that("no period makes a wait fail, and fflush(NULL) ends", {
  polling <- native_function("c_poll")
  for (event in c("task-clock", "elapsed")) {
    suppressMessages(papi.profile(failed <- polling(300L), event, 2e4))
    expect_identical(failed, 0L)
  }
})

test_that("the signals of a library that loads meanwhile stay its own", {
  found <- in_fresh_r(vars = list(library = native_library("native_c.c")), {
    p <- papi.profile(event = "task-clock", {
      dyn.load(library)
      .Call("c_take_signals", 0L)
      spin(0.2)
    })
    list(p$explained, .Call("c_take_signals", 1L), papi.notes(p)$code)
  })
  expect_gt(found[[1L]], 0.8)
  expect_identical(found[[2L]], 3L)
  expect_false("displaced" %in% found[[3L]])
})

test_that("a library's handler gets each fault of its own, and stays", {
  found <- in_fresh_r(vars = list(library = native_library("native_c.c")), {
    dyn.load(library)
    suppressMessages(papi.profile(n <- .Call("c_handle_faults", 50000L),
                                  "task-clock", period = 5e4))
    n
  })
  expect_identical(found, 50000L)
})

test_that("a program cannot see the sampler's signal, or be killed by it", {
  found <- in_fresh_r(vars = list(library = native_library("native_c.c")), {
    dyn.load(library)
    p <- papi.profile(seen <- .Call("c_seek_signals", 0L), "task-clock")
    c(seen, p$explained > 0.8, nrow(p$samples) > 10L)
  })
  expect_identical(found, c(0L, 1L, 1L))
})

test_that("a thread that blocks signals and has little stack is sampled", {
  skip_if(grepl("libasan", Sys.getenv("LD_PRELOAD")), "under the sanitizers")
  found <- in_fresh_r(vars = list(library = native_library("native_c.c")), {
    dyn.load(library)
    cramped <- function() .Call("c_cramped_thread", 0L)
    p <- papi.profile(event = "task-clock", {
      failed <- cramped()
      spin(0.4)
    })
    c(failed, with(summary(p), total[name == "cramped"]) / 1e9)
  })
  expect_near(found, c(0, 0.2), 0.04)
})

# A runtime that is loaded during a profile, and works on threads of its own.
expect_runtime_survives <- function(library, env = character()) {
  found <- in_fresh_r(env = env, vars = list(library = library), {
    p <- suppressMessages(papi.profile(event = "task-clock", period = 5e5, {
      dyn.load(library, local = FALSE)
      first <- .C("work", 0L)[[1L]]
    }))
    papi.explain(second <- .C("work", 0L)[[1L]])
    c(first, second, .C("work", 0L)[[1L]], p$explained > 0.7)
  })
  expect_identical(found, c(42L, 42L, 42L, 1L))
}

test_that("Go, the JVM and Python run as they do alone", {
  skip_if(grepl("libasan", Sys.getenv("LD_PRELOAD")), "under the sanitizers")
  for (command in c("go", "javac", "/usr/bin/python3-config")) {
    if (!nzchar(Sys.which(command))) skip(paste("no", command))
  }
  folder <- withr::local_tempdir()
  file.copy(list.files(test_path("fixtures", "runtimes"), full.names = TRUE),
            folder)
  withr::with_dir(folder, expect_identical(system("sh build.sh"), 0L))
  expect_runtime_survives(file.path(folder, "go.so"))
  expect_runtime_survives(file.path(folder, "java.so"), c(CLASSPATH = folder))
  expect_runtime_survives(file.path(folder, "python.so"))
})

test_that("children hold no descriptor or signal of the sampler's", {
  held <- function() {
    c(system("ls /proc/self/fd", intern = TRUE),
      parallel::mccollect(parallel::mcparallel(c(
        grep("memfd|schedstat|syscall", Sys.readlink(dir("/proc/self/fd",
                                                         full.names = TRUE))),
        grep("^SigCgt", readLines("/proc/self/status"), value = TRUE)
      )))[[1L]])
  }
  papi.explain(NULL)
  before <- held()
  papi.profile(inside <- held(), "elapsed", threads = "main")
  expect_identical(inside, before)
  papi.explain(inside <- system("ls /proc/self/fd", intern = TRUE))
  expect_identical(inside, before[seq_along(inside)])
})

test_that("a profile in a forked worker has only its own code", {
  in_worker <- function() {
    parallel::mccollect(parallel::mcparallel(
      summary(papi.profile(spin(0.1), "task-clock", gcFirst = FALSE))$name
    ))[[1L]]
  }
  papi.explain(names <- in_worker())
  expect_identical(setdiff(names, c("<GC>", top_level)), "spin")
})

test_that("strict options raise nothing, and the sampler reserves little", {
  found <- in_fresh_r({
    size <- function() {
      status <- readLines("/proc/self/status")
      as.numeric(gsub("\\D", "", grep("VmSize", status, value = TRUE)))
    }
    trimws(" R reserves 64 MB for the first Perl pattern of a session ")
    before <- size()
    old <- options(check.bounds = TRUE, warn = 2, warnPartialMatchDollar = TRUE,
                   warnPartialMatchArgs = TRUE, warnPartialMatchAttr = TRUE)
    x <- papi.explain({
      reserved <- size() - before
      for (i in 1:20) sort(runif(1e5))
      Sys.sleep(0.1)
    })
    p <- papi.profile(spin(0.1),
                      native = asNamespace("pbdPAPI")$can_name_addresses())
    capture.output(x, p, summary(x, "call", package = "base"), as.data.frame(p))
    options(old)
    reserved
  })
  expect_lt(found, 5e4)
})

test_that("the peak of memory is not that of the analysis", {
  found <- in_fresh_r({
    down <- function(n) if (n == 0) spin(0.001) else down(n - 1)
    x <- papi.explain({
      for (n in 1:300) down(n)
      peak <- grep("VmHWM", readLines("/proc/self/status"), value = TRUE)
    })
    x$peak_memory / (1024 * as.numeric(gsub("\\D", "", peak)))
  })
  expect_near(found, 1, 0.02)
})
