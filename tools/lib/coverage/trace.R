# Runs inside covr, which has traced the package in this process.
#
# covr would trace it again in each of the tests' hundreds of processes, which
# takes seconds natively and minutes under Valgrind. So its traced code is
# installed once, with counters that only note which of them were reached.

# covr's `covr:::count(key)` becomes an entry in the environment `.reached`.
with_light_counters <- function(code) {
  if (identical(code, quote(.Call(C_simulate_end_child)))) {
    return(call("{", quote(.save_reached()), code))
  }
  if (is.call(code) && identical(code[[1L]], quote(covr:::count))) {
    return(call("[[<-", quote(.reached), code[[2L]], TRUE))
  }
  for (i in seq_along(code)) {
    if (is.call(code[[i]])) code[[i]] <- with_light_counters(code[[i]])
  }
  code
}

# The code of a last R file for the package, which swaps the traced bodies in.
swapping_code <- function(bodies_file, reached_folder) {
  bquote({
    .reached <- new.env(size = 20011L)
    .save_reached <- function(...) {
      if (dir.exists(.(reached_folder))) {
        writeLines(names(.reached), tempfile("keys", .(reached_folder)))
      }
    }
    local({
      bodies <- readRDS(.(bodies_file))
      for (name in names(bodies)) {
        traced <- get(name, topenv())
        # By value, since some functions are sent away from the namespace.
        body(traced, environment(traced)) <- do.call(
          substitute, list(bodies[[name]], list(.reached = .reached))
        )
        assign(name, traced, topenv())
      }
    })
    .onLoad <- function(...) reg.finalizer(.reached, .save_reached, TRUE)
  })
}

# The sources are built in place, so covr's objects and their gcov notes stay.
install_traced <- function(package, library, reached_folder) {
  functions <- Filter(is.function, as.list(asNamespace("pbdPAPI"), TRUE))
  stopifnot(is.null(functions$.onLoad))
  bodies <- lapply(functions, function(one) {
    with_light_counters(body(utils::removeSource(one)))
  })
  bodies_file <- tempfile()
  saveRDS(bodies, bodies_file)
  last_file <- file.path(package, "R", "zzz.R")
  on.exit(unlink(last_file))
  writeLines(deparse(swapping_code(bodies_file, reached_folder)), last_file)
  status <- system2(file.path(R.home("bin"), "R"), c(
    "CMD", "INSTALL", "--no-docs", "-l", shQuote(c(library, package))
  ))
  stopifnot(status == 0L)
}

run_traced_tests <- function(package, filter) {
  library <- tempfile("library")
  reached_folder <- tempfile("reached")
  dir.create(library)
  Sys.setenv(R_TESTS = "", PBDPAPI_COVERED_LIBRARY = library)
  install_traced(package, library, reached_folder)
  dir.create(reached_folder)
  system2(file.path(package, "tools", "coverage"), shQuote(filter))
  files <- list.files(reached_folder, full.names = TRUE)
  count <- utils::getFromNamespace("count", "covr")
  for (key in unique(unlist(lapply(files, readLines)))) count(key)
}
