# Most of these calls count nothing, and would say so.
withr::local_options(pbdPAPI.notes = FALSE)

worker_ids <- function() {
  vapply(own_workers(), function(worker) worker$process$get_pid(), 1L)
}

# A killed process may wait a moment to be reaped.
ends_soon <- function(pid) {
  for (i in 1:200) {
    status <- read_lines(file.path("/proc", pid, "stat"))
    if (all(grepl(") Z ", status, fixed = TRUE))) {
      return(TRUE)
    }
    Sys.sleep(0.05)
  }
  FALSE
}

test_that("bad arguments are refused before anything runs", {
  skip_without_simulation()
  refused <- function(...) {
    expect_error(papi.simulate(stop("ran"), ...), class = "papi_error_argument")
  }
  expect_error(papi.simulate(), class = "papi_error_argument")
  for (timeout in list(0, NA, "1", 1:2, NULL)) refused(timeout = timeout)
  for (events in list(NA, 1, NA_character_)) refused(events = events)
  caches <- list(
    "big", NA, NULL, 32768, list(l2 = 2^20), list(l1d = 40000), list(l1d = "a"),
    list(l1d = c(line = 16)), list(ll = c(sets = 4)), list(ll = 2^40),
    list(ll = NA_real_), list(ll = 1:4), list(ll = 2^20, LL = 2^21)
  )
  for (cache in caches) refused(cache = cache)
  expect_error(
    papi.simulate(stop("ran"), events = "PAPI_TOT_INZ"),
    class = "papi_error_unknown_event"
  )
  expect_error(
    papi.simulate(stop("ran"), events = "PAPI_TLB_DM"), "PAPI_TLB_DM",
    class = "papi_error_unavailable"
  )
})

test_that("the host's caches are read, with odd sets turned into ways", {
  root <- withr::local_tempdir()
  describe <- function(index, ...) {
    directory <- file.path(root, paste0("index", index))
    dir.create(directory)
    fields <- c(
      "level", "type", "size", "ways_of_associativity",
      "coherency_line_size"
    )
    Map(writeLines, c(...), file.path(directory, fields))
  }
  expect_error(host_cache(cpu_caches(root)), class = "papi_error_unavailable")
  describe(0, 1, "Data", "48K", 12, 64)
  describe(1, 1, "Instruction", "32K", 8, 64)
  expect_error(host_cache(cpu_caches(root)), class = "papi_error_unavailable")
  describe(2, 2, "Unified", "2048K", 16, 64)
  describe(3, 3, "Unified", "36M", 12, 64)
  expect_identical(
    cache_options(host_cache(cpu_caches(root))),
    c("32768,8,64", "49152,12,64", "37748736,18,64")
  )
})

test_that("only the models that the code needs are turned on", {
  skip_if_not_installed("rlang")
  models <- function(code) {
    code <- substitute(code)
    bits <- models_for_code(code, pack_code(code, parent.frame())$names)
    names(model_bits)[bitwAnd(bits, model_bits) > 0L]
  }
  expect_identical(models(system.flops(1)), "addresses")
  expect_identical(models(pbdPAPI::system.cache(1)), "caches")
  expect_identical(models(system.event(1, "instructions")), character())
  expect_identical(
    models(system.event(events = c("br_cn", "L1_DCM"), 1)),
    c("caches", "predictor")
  )
  expect_identical(models(system.epc(1, "TOT_INS")), c("caches", "predictor"))

  inner <- function() system.event(1, "PAPI_BR_TKN")
  everything <- setdiff(names(model_bits), "write_backs")
  expect_identical(models(system.flops(inner())), everything)
  expect_identical(models(system.event(inner(), "TOT_INS")), everything)
  expect_identical(models(system.event(1, everything)), everything)
  expect_identical(models(inner()), everything)
})

test_that("without Valgrind the error says how to install it", {
  withr::local_envvar(PATH = withr::local_tempdir())
  expect_false(papi.simulate.avail())
  error <- expect_error(papi.simulate(1), class = "papi_error_unavailable")
  unbuilt <- .Call(C_simulate_obstacle, FALSE)
  skip_if(!is.null(unbuilt), unbuilt)
  expect_match(conditionMessage(error), "apt-get install valgrind")
  expect_match(simulation_advice("PAPI_TOT_INS", "f()"), "install valgrind")
})

test_that("advice shows the call, only for events that can be simulated", {
  skip_without_simulation()
  expect_match(
    simulation_advice("PAPI_L1_DCM", "system.cache(f())"),
    "papi.simulate(system.cache(f()))",
    fixed = TRUE
  )
  expect_match(
    simulation_advice("PAPI_TOT_INS", 'f("", c("TOT_INS", "page-faults"))'),
    "instead, leave out perf::PAGE-FAULTS from:"
  )
  expect_match(
    simulation_advice("PAPI_TOT_INS", "papi.add(set, events)"),
    "makes and uses the event set"
  )
  expect_identical(simulation_advice("PAPI_TLB_DM", "f()"), character())
  expect_identical(
    papi.simulate(simulation_advice("PAPI_L1_DCM", "f()")), character()
  )
})

test_that("the code sees this session, and leaves it alone", {
  skip_without_simulation()
  papi.simulate(NULL)
  directory <- withr::local_tempdir(pattern = "a b'$")
  withr::local_dir(directory)
  withr::local_options(digits = 3)
  withr::local_envvar(PBDPAPI_TEST_VARIABLE = "set later")
  withr::local_seed(7)
  seed <- .Random.seed
  x <- 1
  wrapper <- function(argument) papi.simulate(argument)
  seen <- wrapper(list(
    x <- x + 1, in_simulation(), getwd(), format(pi), runif(1),
    Sys.getenv("PBDPAPI_TEST_VARIABLE"), papi.simulate(x), .packages()
  ))
  expect_identical(.Random.seed, seed)
  expect_identical(x, 1)
  expect_identical(
    seen[1:7], list(2, TRUE, getwd(), "3.14", runif(1), "set later", 2)
  )
  expect_true(all(.packages() %in% seen[[8L]]))
  expect_invisible(papi.simulate(invisible(1)))
  expect_identical(environment(papi.simulate(y ~ x)), environment())
})

test_that("Valgrind is given no server to ask for debugging information", {
  launch <- simulation_command(withr::local_tempdir())
  expect_identical(launch$env[["DEBUGINFOD_URLS"]], "")
})

test_that("a warm worker keeps nothing from the last call", {
  skip_without_simulation()
  papi.simulate({
    assign("left_behind", 1, globalenv())
    options(left_behind = 1)
  })
  before <- worker_ids()
  left <- papi.simulate(list(exists("left_behind"), getOption("left_behind")))
  expect_identical(left, list(FALSE, NULL))
  expect_identical(worker_ids(), before)
})

test_that("files that the code leaves open are complete", {
  skip_without_simulation()
  path <- withr::local_tempfile()
  papi.simulate({
    sink(gzfile(path, "w"))
    cat("written\n")
  })
  expect_identical(readLines(path), "written")
})

test_that("what the code writes under tempdir() is here afterwards", {
  skip_without_simulation()
  path <- papi.simulate({
    writeLines("kept", tempfile("written-"))
    list.files(tempdir(), "^written-", full.names = TRUE)
  })
  expect_identical(readLines(path), "kept")
  expect_identical(readLines(file.path(tempdir(), basename(path))), "kept")
})

test_that("a fastmap mends its own pointer, so nothing is said of it", {
  skip_if_not_installed("fastmap")
  skip_without_simulation()
  map <- fastmap::fastmap()
  map$set("a", 1)
  expect_identical(expect_no_warning(papi.simulate(map$get("a"))), 1)
})

test_that("output and conditions arrive in order, with their classes", {
  skip_without_simulation()
  classed <- function(kind) {
    structure(list(message = kind), class = c("mine", kind, "condition"))
  }
  log <- capture.output(error <- tryCatch(
    withCallingHandlers(
      papi.simulate({
        cat("first\n")
        message(classed("message"))
        print(2)
        warning(classed("warning"))
        signalCondition(classed("news"))
        try(stop("handled there"), silent = TRUE)
        stop(classed("error"))
      }),
      mine = function(condition) {
        cat(class(condition)[2L], "\n", sep = "")
        tryInvokeRestart("muffleMessage")
        tryInvokeRestart("muffleWarning")
      }
    ),
    error = identity
  ))
  expect_identical(
    log, c("first", "message", "[1] 2", "warning", "news", "error")
  )
  expect_identical(error, classed("error"))
})

test_that("a crash, a time-out and an interrupt each end the worker", {
  skip_without_simulation()
  started <- withr::local_tempfile()
  expect_ended <- function(attempt) {
    papi.simulate(NULL)
    worker <- own_workers()[[1L]]
    force(attempt)
    expect_false(worker$process$is_alive())
    expect_false(dir.exists(worker$directory))
  }
  expect_ended(expect_error(
    papi.simulate(tools::pskill(Sys.getpid(), tools::SIGTERM) && Sys.sleep(60)),
    "ended by signal 15",
    class = "papi_error_state"
  ))
  expect_ended(expect_error(
    papi.simulate(Sys.sleep(60), timeout = 0.5), "timeout",
    class = "papi_error_state"
  ))
  me <- Sys.getpid()
  expect_ended(expect_identical(
    tryCatch(
      papi.simulate({
        writeLines(as.character(Sys.getpid()), started)
        tools::pskill(me, tools::SIGINT)
        Sys.sleep(60)
      }),
      interrupt = function(condition) "interrupted"
    ),
    "interrupted"
  ))
  expect_true(ends_soon(readLines(started)))
})

test_that("no fork or program outlives an R that is terminated", {
  skip_without_simulation()
  skip_if_not_installed("callr")
  folder <- withr::local_tempdir()
  session <- callr::r_bg(args = list(folder), function(folder) {
    pbdPAPI::papi.simulate(parallel::mclapply(1:2, mc.cores = 2, function(i) {
      file.create(file.path(folder, Sys.getpid()))
      system(paste0("touch ", shQuote(folder), "/$$; exec sleep 100"))
    }))
  })
  withr::defer(session$kill_tree())
  while (length(list.files(folder)) < 4L && session$is_alive()) Sys.sleep(0.05)
  session$signal(tools::SIGTERM)
  expect_identical(unname(vapply(list.files(folder), ends_soon, NA)),
                   rep(TRUE, 4L))
})

test_that("mclapply() still reaps its children after a simulation", {
  skip_without_simulation()
  withr::local_envvar(PROCESSX_NOTIFY_OLD_SIGCHLD = NA)
  left <- in_fresh_r({
    fork <- function() {
      parallel::mclapply(1:2, function(i) Sys.getpid(), mc.cores = 2)
    }
    fork()
    papi.simulate(NULL)
    children <- file.path("/proc", unlist(fork()))
    for (i in 1:100) if (any(dir.exists(children))) Sys.sleep(0.05)
    dir.exists(children)
  })
  expect_identical(left, c(FALSE, FALSE))
})

test_that("unloading the package ends its workers", {
  skip_without_simulation()
  alive <- in_fresh_r({
    papi.simulate(NULL)
    process <- asNamespace("pbdPAPI")$own_workers()[[1L]]$process
    before <- process$is_alive()
    unloadNamespace("pbdPAPI")
    c(before, process$is_alive())
  })
  expect_identical(alive, c(TRUE, FALSE))
})

test_that("a package loaded from source works, and nothing outlives R", {
  skip_without_simulation()
  skip_if_not_installed("pkgload")
  root <- withr::local_tempdir()
  write <- function(path, ...) {
    path <- file.path(root, path)
    dir.create(dirname(path), showWarnings = FALSE)
    writeLines(c(...), path)
  }
  write("DESCRIPTION", "Package: fromsource", "Version: 1.0")
  write("NAMESPACE", "useDynLib(fromsource, c_answer)")
  write("R/hidden.R", "hidden <- function() .C(c_answer, 0L)[[1]]")
  write("src/fromsource.c", "void c_answer(int *x) { *x = 42; }")
  write(
    "run.R", "library(pbdPAPI)",
    "pkgload::load_all(compile = FALSE, quiet = TRUE)",
    "found <- papi.simulate(c(hidden(), .C(c_answer, 0L)[[1]]))",
    "worker <- pbdPAPI:::own_workers()[[1]]",
    "cat(found, worker$process$get_pid(), worker$directory, sep = '\\n')"
  )
  paths <- paste(c(library_of("pbdPAPI"), .libPaths()), collapse = ":")
  run <- function(directory, program, ...) {
    processx::run(file.path(R.home("bin"), program), c(...),
      wd = directory, env = c("current", R_LIBS = paths, R_TESTS = "")
    )$stdout
  }
  run(file.path(root, "src"), "R", "CMD", "SHLIB", "fromsource.c")
  printed <- strsplit(run(root, "Rscript", "run.R"), "\n")[[1L]]
  expect_identical(printed[1:2], c("42", "42"))
  expect_true(ends_soon(printed[[3L]]))
  expect_false(dir.exists(printed[[4L]]))
})
