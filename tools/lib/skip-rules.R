# Which skips are fair on this machine. Each rule asks the machine, never the
# package: a package that wrongly found nothing would skip its own tests.
# test-report.R defines `dependencies`, the lines of tools/dependencies.txt.

succeeds <- function(command) {
  system(command, ignore.stdout = TRUE, ignore.stderr = TRUE) == 0L
}

has_command <- function(name) nzchar(Sys.which(name))

has_header <- function(name) {
  config <- function(what) {
    system2(file.path(R.home("bin"), "R"), c("CMD", "config", what),
            stdout = TRUE)
  }
  succeeds(paste0("echo '#include <", name, ">' | ", config("CC"), " ",
                  config("CPPFLAGS"), " -E -"))
}

perf_counts <- function(event) {
  succeeds(paste0("perf stat -x, -e ", event, ":u true 2>&1 | grep '^[1-9]'"))
}

is_x86 <- function() Sys.info()[["machine"]] == "x86_64"

paranoid_level <- function() {
  as.integer(readLines("/proc/sys/kernel/perf_event_paranoid"))
}

papi_is_wanted <- function() {
  prefix <- Sys.getenv("PAPI_DIR")
  if (nzchar(prefix)) prefix != "no" else has_header("papi.h")
}

can_simulate <- function() {
  has_command("valgrind") && has_header("valgrind/callgrind.h") &&
    !grepl("libasan", Sys.getenv("LD_PRELOAD"), fixed = TRUE)
}

# The tools install the R packages that they list, so the absence of one is a
# fault, unless the user chose it or there is no MPI to build pbdMPI with.
should_be_installed <- function(package) {
  listed <- sub("^[a-z-]+ +r:([^ ]+) .*", "\\1", dependencies) # nolint
  excused <- c(strsplit(Sys.getenv("PBDPAPI_WITHOUT"), " +")[[1L]],
               if (!has_command("mpicc")) "pbdMPI")
  package %in% setdiff(listed, excused)
}

# For a pattern of reasons: could the test have run? `name` is what the
# pattern's first group matched.
could_run <- list(
  "^built without PAPI$" = function(name) papi_is_wanted(),
  "^built without libdw$" = function(name) has_header("elfutils/libdwfl.h"),
  "^PAPI is disabled by perf_event_paranoid$" = function(name) {
    paranoid_level() <= 2L
  },
  "^PAPI does not know this CPU$" = function(name) {
    succeeds("papi_command_line perf::PAGE-FAULTS | grep 'Successfully added'")
  },
  "^the hard limit on descriptors is below ([0-9]+)$" = function(name) {
    succeeds(paste("ulimit -S -n", name))
  },
  "^perf_event_open is not permitted$" = function(name) {
    perf_counts("page-faults")
  },
  "^perf does not work$" = function(name) perf_counts("page-faults"),
  "^no PMU$" = function(name) perf_counts("instructions"),
  "^not x86-64$|on x86-64 only" = function(name) is_x86(),
  "^no assembly kernels$|Linux on x86-64 or arm64" = function(name) {
    Sys.info()[["machine"]] %in% c("x86_64", "aarch64")
  },
  "^CPUs 0 and 1 are not both usable$" = function(name) {
    succeeds("taskset -c 0 true && taskset -c 1 true")
  },
  "^no threaded OpenBLAS$" = function(name) {
    length(Sys.glob("/usr/lib/*/openblas-pthread")) > 0L
  },
  "^covr's counters allocate$" = function(name) Sys.getenv("R_COVR") != "true",
  "^R was built without Rprofmem" = function(name) capabilities("profmem"),
  "^the kernel keeps no scheduler statistics$" = function(name) {
    succeeds("grep '[1-9]' /proc/thread-self/schedstat")
  },
  "^the built package has no tools/$" = function(name) TRUE,
  "^the docs have no table for this version of PAPI$" = function(name) {
    succeeds("papi_version | grep ' 7[.][02][.]'")
  },
  "^Yama restricts tracing$" = function(name) {
    !succeeds("grep '[1-3]' /proc/sys/kernel/yama/ptrace_scope")
  },
  "^no Open MPI$" = function(name) has_command("mpirun"),
  "Capstone" = function(name) has_header("capstone/capstone.h"),
  "[Vv]algrind|^built without simulation$" = function(name) can_simulate(),
  "^no (callgrind_annotate|chromium|firefox-esr|mpirun|pandoc)$" = has_command,
  "^no (go|javac|localedef|/usr/bin/python3-config)$" = has_command,
  "^under the sanitizers$" = function(name) {
    !grepl("libasan", Sys.getenv("LD_PRELOAD"), fixed = TRUE)
  },
  "^[{]?([[:alnum:].]+)[}]? (?:cannot be loaded|is not installed)" =
    function(name) {
      nzchar(system.file(package = name)) || should_be_installed(name)
    }
)

# NULL if a test may skip for this reason here, or else why not.
objection_to_skip <- function(reason) {
  for (pattern in names(could_run)) {
    found <- regmatches(reason, regexec(pattern, reason, perl = TRUE))[[1L]]
    if (length(found) > 0L) {
      return(if (could_run[[pattern]](found[2L])) "it should run here")
    }
  }
  "tools/lib/skip-rules.R has no rule for that reason"
}
