# Compiled code for profiles to look into. tools/stress-profiler uses this
# file too.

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
    writeLines(c("PKG_CFLAGS = -g -pthread", "PKG_FFLAGS = -g",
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
  samples <- profile$samples
  sum(samples$count[samples$stack %in% stacks]) / sum(samples$count)
}

# The names of the frames of the stack that has the most.
heaviest_stack <- function(profile) {
  counts <- tapply(profile$samples$count, profile$samples$stack, sum)
  names <- profile$frames$name[profile$frames$stack == names(which.max(counts))]
  names[!is.na(names)]
}

# What papi.explain() samples: the `profile`, and the evidence beside it.
profile_causes <- function(expr, events = "perf::TASK-CLOCK") {
  plan <- strict_plan(events, new_scope("main"))
  session <- new_profile_session("elapsed", threads = "main", causes = TRUE,
                                 plan = plan)
  run_profile(session, environment(), FALSE)
}

# Profiles each kind of work that is hard to unwind for `seconds` of CPU time,
# in each of three ways: at 10 kHz, at every other page fault, and over
# elapsed time. Gives the profiles, named by their kinds.
stress_profiler <- function(seconds, cpp, fortran) {
  routine <- getNativeSymbolInfo("cpp_stress", dyn.load(cpp))
  in_cpp <- function(kind) function() stopifnot(.Call(routine, kind, fortran))
  recurse <- function(n) if (n > 0L) recurse(n - 1L) else stop("expected")
  square <- matrix(runif(1e4), 100L)
  kinds <- list(
    malloc = in_cpp(1L), exceptions = in_cpp(2L), longjmp = in_cpp(3L),
    dlopen = in_cpp(4L), fork = in_cpp(5L), recursion = in_cpp(6L),
    blas = function() solve(square %*% square),
    r = function() {
      tryCatch(recurse(sample(400L, 1L)), error = identity)
      stats::optim(c(1, 1), function(x) sum((x - 3)^2))
    }
  )
  keep_at <- compiler::cmpfun(function(turn) {
    end <- sum(proc.time()[1:2]) + seconds
    while (sum(proc.time()[1:2]) < end) turn()
  })
  profiles <- lapply(kinds, function(turn) {
    Map(function(event, period) {
      suppressMessages(papi.profile(keep_at(turn), event, period, native = TRUE,
                                    threads = "all", gcFirst = FALSE))
    }, c("task-clock", "page-faults", "elapsed"), list(1e5, 2, NULL))
  })
  unlist(profiles, recursive = FALSE)
}
