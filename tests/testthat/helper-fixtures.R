# Compiles a C file of fixtures/ once, and gives the path of the library.
fixture_library <- function(name) {
  folder <- file.path(tempdir(), "fixtures")
  library <- file.path(folder, paste0(name, ".so"))
  if (!file.exists(library)) {
    dir.create(folder, showWarnings = FALSE)
    config <- function(what) {
      system2(file.path(R.home("bin"), "R"), c("CMD", "config", what),
              stdout = TRUE)
    }
    source <- testthat::test_path("fixtures", paste0(name, ".c"))
    status <- system(paste(
      config("CC"), config("--cppflags"), "-O2 -fPIC -shared -pthread",
      shQuote(source), "-o", shQuote(library), "-ldl -lrt"
    ))
    stopifnot(status == 0L)
  }
  library
}

# Defines the workloads of fixtures/workloads.c in `env`. They are compiled and
# have run once, so that a call costs no page beyond those it is asked for.
define_workloads <- function(library, env) {
  dll <- dyn.load(library)
  for (name in c("touch_pages", "spin", "nap", "touch_in_new_thread",
                 "pool_start", "limit_descriptors", "cap_descriptors",
                 "interrupt_in")) {
    assign(name, compiler::cmpfun(local({
      routine <- getNativeSymbolInfo(name, dll)$address
      function(n) .Call(routine, n)
    })), env)
  }
  pool_routine <- getNativeSymbolInfo("pool_touch", dll)$address
  env$pool_touch <- compiler::cmpfun(function(n, exit = FALSE) {
    .Call(pool_routine, n, exit)
  })
  env$touch_pages(1L)
  env$spin(0)
}

if (Sys.info()[["sysname"]] == "Linux") {
  define_workloads(fixture_library("workloads"), environment())
}

# Evaluates `code` in a fresh R that has the package attached and the workloads
# defined. `vars` is a list of variables for it; `env` sets its environment.
in_fresh_r <- function(code, env = character(), vars = list(), timeout = 120) {
  testthat::skip_if_not_installed("callr")
  define <- define_workloads
  environment(define) <- baseenv()
  callr::r(
    function(code, vars, define, library) {
      library("pbdPAPI")
      define(library, globalenv())
      list2env(vars, globalenv())
      eval(code, globalenv())
    },
    list(substitute(code), vars, define, fixture_library("workloads")),
    env = c(callr::rcmd_safe_env(), env), timeout = timeout
  )
}

# A folder with `files`, a list of lines named by their paths in it.
made_up_root <- function(files) {
  root <- tempfile("root")
  for (path in names(files)) {
    dir.create(dirname(file.path(root, path)), FALSE, recursive = TRUE)
    writeLines(files[[path]], file.path(root, path))
  }
  root
}

# This machine's /proc/cpuinfo, but from a vendor of which nothing is known.
nameless_cpu <- function() {
  made_up_root(list("proc/cpuinfo" = sub(
    "^((vendor_id|CPU implementer)\\s*:).*", "\\1 none", cpuinfo()
  )))
}

# The `env` that puts the stand-in PMU under a process. Named arguments are its
# settings, such as counters = 2. `cpu_model` is the CPU that libpfm sees in
# place of this machine's: one of its PMU names, or "unknown", which leaves the
# counting to the perf source.
standin <- function(..., cpu_model = "unknown", root = nameless_cpu()) {
  skip_without_perf()
  settings <- vapply(list(..., root = root), as.character, "")
  names(settings) <- sprintf("STANDIN_%s", toupper(names(settings)))
  preload <- c(Sys.getenv("LD_PRELOAD"), fixture_library("standin_pmu"))
  # "perf" is the kernel's generic PMU, which is no CPU.
  c(LD_PRELOAD = paste(preload[nzchar(preload)], collapse = ":"), settings,
    LIBPFM_FORCE_PMU = if (cpu_model == "unknown") "perf" else cpu_model)
}

# The stand-in as a Skylake, whose presets the real libpapi serves.
papi_standin <- function(...) {
  skip_without_papi()
  skip_unless_x86()
  standin(..., cpu_model = "skl")
}

# The stand-in on the CPU that libpfm finds. PAPI has the kernel's own events,
# such as perf::CYCLES, only then; use no others, which differ between CPUs.
kernel_events_standin <- function(...) {
  skip_without_papi()
  if (!"papi" %in% working_sources()) {
    testthat::skip("PAPI does not know this CPU")
  }
  env <- standin(...)
  env[names(env) != "LIBPFM_FORCE_PMU"]
}

# The stand-in under each source that can count its events in this build.
each_standin <- function(...) {
  c(list(standin(...)),
    tryCatch(list(papi_standin(...)), skip = function(condition) NULL))
}

# Each of these takes one counter of the Skylake.
common_presets <- c("PAPI_TOT_INS", "PAPI_BR_INS", "PAPI_BR_MSP", "PAPI_L1_DCM",
                    "PAPI_L2_ICM")

no_pmu <- function() standin(hw_errno = 2L)

open_descriptors <- function() length(list.files("/proc/self/fd"))

# The sources that can count page faults on this machine.
working_sources <- function() {
  Filter(function(source) {
    withr::with_options(list(pbdPAPI.source = source),
                        papi.avail("page-faults"))
  }, c("papi", "perf", "os"))
}

expect_near <- function(actual, expected, within) {
  testthat::expect(
    length(actual) > 0L && isTRUE(all(abs(actual - expected) <= within)),
    sprintf("%s is not within %s of %s.", toString(actual), toString(within),
            toString(expected))
  )
}

# Matches a printout wherever its lines were wrapped.
expect_printed <- function(x, pattern) {
  text <- gsub(" +", " ", paste(utils::capture.output(x), collapse = " "))
  testthat::expect_match(text, pattern)
}
