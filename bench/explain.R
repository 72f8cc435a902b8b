# What papi.explain() and papi.profile() cost, beside Rprof() and profvis.
# Arguments choose among the parts: short, long, deep and hour.

library(pbdPAPI)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))
parts <- commandArgs(TRUE)
if (length(parts) == 0L) parts <- c("short", "long", "deep")

cars <- mtcars[rep(1:32, 50L), ]
workloads <- lapply(FUN = compiler::cmpfun, list(
  "model fits" = function(n) for (i in 1:n) summary(lm(mpg ~ wt, cars)),
  "small vectors" = function(n) for (i in 1:(1000 * n)) x <- numeric(30)
))
tools <- list(
  # How far its ratio is from 1 tells how good the others are.
  nothing = force,
  explain = function(code) papi.explain(code),
  native = function(code) papi.profile(code, native = TRUE, gcFirst = FALSE),
  Rprof = function(code) {
    file <- tempfile()
    Rprof(file, interval = 0.01, line.profiling = TRUE, gc.profiling = TRUE)
    force(code)
    Rprof(NULL)
    summaryRprof(file, lines = "both")
  },
  profvis = function(code) profvis::profvis(force(code))
)

# A thread that the tool starts is to find a free CPU, as on an idle machine.
all_cpus <- parallel::mcaffinity()
only_r_pinned <- function(measured, code) {
  own <- parallel::mcaffinity()
  parallel::mcaffinity(all_cpus)
  measured({
    parallel::mcaffinity(own)
    code
  })
}

# A shared machine drifts by more than these cost.
beside_alone <- function(label, measured, work, seconds, limit) {
  work(500L)
  n <- ceiling(seconds * 4000 / cpu_timer(function() work(4000L))())
  compare_at_once(label,
                  cpu_timer(function() only_r_pinned(measured, work(n))),
                  cpu_timer(function() work(n)), limit,
                  if (seconds == 1) 11L else 5L,
                  function() for (i in 1:2) measured(work(300L)))
}

for (seconds in c(short = 1, long = 10)[intersect(c("short", "long"), parts)]) {
  limits <- if (seconds == 1) c(explain = 1.04) else
    c(explain = 1.02, native = 1.01)
  for (name in names(workloads)) {
    for (tool in names(tools)) {
      beside_alone(sprintf("%s, %g s of %s", tool, seconds, name),
                   tools[[tool]], workloads[[name]], seconds, limits[tool])
    }
  }
}

# No two stacks are alike: each of 150 calls is to any of 40 functions.
deep_code <- function() {
  names <- paste0("f", 1:40)
  c(sprintf(paste("%s <- function(d) if (d == 0) sum(sort(runif(2000))) else",
                  "switch(sample.int(40, 1), %s)"),
            names, toString(paste0(names, "(d - 1)"))),
    "mb <- function(field) 1024 / 1e6 * as.double(gsub('[^0-9]', '',",
    "  grep(field, readLines('/proc/self/status'), value = TRUE)))",
    "work <- function(seconds) { end <- Sys.time() + seconds",
    "  while (Sys.time() < end) f1(150) }")
}

if ("deep" %in% parts) {
  for (seconds in c(60, 282)) {
    file <- tempfile(fileext = ".R")
    writeLines(c(
      deep_code(), sprintf("x <- pbdPAPI::papi.explain({ work(%g)", seconds),
      "  peak <- mb('VmHWM'); end <- proc.time()[[3]] })",
      "cat(x$seconds, proc.time()[[3]] - end, mb('VmHWM') - peak)"
    ), file)
    took <- scan(text = system2("Rscript", file, TRUE), quiet = TRUE)
    cat(sprintf("Analysing %.0f s of deep stacks: %.2f s (%.2f%%), %.0f MB\n",
                took[1L], took[2L], 100 * took[2L] / took[1L], took[3L]))
  }
}

if ("hour" %in% parts) {
  file <- tempfile(fileext = ".R")
  saved <- tempfile(fileext = ".json")
  writeLines(c(
    deep_code(), "for (minute in seq(5, 60, 5)) { work(300)",
    "  cat(minute, 'min: resident', round(mb('VmRSS')), 'MB, recording',",
    sprintf("      file.size('%s.recording') / 1e6, 'MB\\n') }", saved)
  ), file)
  system2(system.file("exec", "rpapi", package = "pbdPAPI"),
          c("explain", "-o", saved, file), stderr = FALSE)
  print(papi.load(saved))
}
