# Compiled code for profiles to look into. tools/stress-profiler and the ARM
# guest use this file too.

skip_without_libdw <- function() {
  if (!can_name_addresses()) testthat::skip("built without libdw")
}

native_source <- function(file) testthat::test_path("fixtures", file)

# Compiles a file once, as R compiles a package's code, and gives the library.
native_library <- function(file, source = native_source(file)) {
  folder <- file.path(tempdir(), "native")
  library <- file.path(folder, sub("[.].*", ".so", file))
  if (!file.exists(library)) {
    dir.create(folder, showWarnings = FALSE)
    file.copy(source, folder)
    writeLines(c("PKG_CFLAGS = -g -pthread", "PKG_FCFLAGS = -g", "PKG_FFLAGS = -g",
                 "PKG_CXXFLAGS = -g -pthread $(SHLIB_OPENMP_CXXFLAGS)",
                 "PKG_LIBS = -pthread -ldl $(SHLIB_OPENMP_CXXFLAGS)"),
               file.path(folder, "Makevars"))
    withr::local_dir(folder)
    said <- system2(file.path(R.home("bin"), "R"), c("CMD", "SHLIB", file),
                    stdout = TRUE, stderr = TRUE)
    if (!file.exists(library)) stop(paste(said, collapse = "\n"))
  }
  library
}

# A byte-compiled function that calls a routine of such a file.
native_function <- function(name, file = "native_c.c") {
  routine <- getNativeSymbolInfo(name, load_once(native_library(file)))
  compiler::cmpfun(function(x) .Call(routine$address, x))
}

load_once <- function(library) {
  getLoadedDLLs()[[sub("[.]so$", "", basename(library))]] %||% dyn.load(library)
}

# The share of a profile's samples that are at the line which has that comment.
share_at <- function(profile, comment, file) {
  line <- grep(comment, readLines(native_source(file)), fixed = TRUE)
  frames <- profile$frames
  share_in(profile, basename(frames$file) %in% file & frames$line %in% line)
}

share_in <- function(profile, frames) {
  stacks <- profile$frames$stack[frames]
  with(profile$samples, sum(count[stack %in% stacks]) / sum(count))
}

# The names of the frames of the stack that has the most.
heaviest_stack <- function(profile) {
  counts <- tapply(profile$samples$count, profile$samples$stack, sum)
  profile$frames$name[profile$frames$stack == names(which.max(counts))]
}

# A profile as papi.explain() takes it.
profile_causes <- function(expr, events = "perf::TASK-CLOCK") {
  plan <- strict_plan(events, new_scope())
  session <- new_profile_session("elapsed", causes = TRUE, plan = plan)
  run_profile(session, environment(), FALSE)
}

# Profiles all that is hard to unwind, at up to 10 kHz, for about `seconds` in
# each of three ways. Gives the profiles.
stress_profiler <- function(seconds, cpp, fortran) {
  routine <- getNativeSymbolInfo("cpp_stress", dyn.load(cpp))
  recurse <- function(n) if (n > 0L) recurse(n - 1L) else sum(runif(1e4))
  square <- matrix(runif(250^2), 250L)
  turn <- function() {
    stopifnot(.Call(routine, fortran))
    recurse(400L)
    tryCatch(stop("expected"), error = identity)
    solve(square %*% square)
    stats::optim(c(1, 1), function(x) sum((x - 3)^2), method = "BFGS")
  }
  work <- function() {
    end <- Sys.time() + seconds
    while (Sys.time() < end) turn()
  }
  suppressMessages(list(
    time = papi.profile(work(), "task-clock", 1e5, native = TRUE, threads = "all"),
    faults = papi.profile(work(), "page-faults", 2, native = TRUE, threads = "all"),
    elapsed = papi.profile(work(), "elapsed", native = TRUE, threads = "all")
  ))
}
