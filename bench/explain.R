# How often papi.explain() is right, what its advice gains, and what it costs.
# Usage: Rscript bench/explain.R [PATTERN of program names]

library(pbdPAPI)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))
wanted <- c(commandArgs(TRUE), "")[1L]

read_programs <- function(file) {
  lines <- readLines(file)
  parts <- split(lines, cumsum(startsWith(lines, "## ")))[-1L]
  lapply(parts, function(part) {
    label <- trimws(strsplit(substring(part[1L], 4L), "|", fixed = TRUE)[[1L]])
    section <- replace(cumsum(part == "--"), c(1L, which(part == "--")), NA)
    code <- split(part, factor(section, 0:2))
    list(name = label[1L], causes = strsplit(label[2L], " ")[[1L]],
         finding = label[3L], setup = code[[1L]], code = code[[2L]],
         advised = code[[3L]])
  })
}

# Runs the program in a fresh R, as a script with `verb` around its code.
run_program <- function(program, verb, code = program$code, before = NULL) {
  folder <- tempfile()
  dir.create(folder)
  old <- setwd(folder)
  on.exit(setwd(old))
  lines <- c("library(pbdPAPI)", "set.seed(1)", program$setup,
             paste0("result_of_run <- ", verb, "({"), code, "})",
             "saveRDS(result_of_run, 'result.rds')")
  writeLines(lines, "program.R")
  stopifnot(system2("Rscript", "program.R", env = before) == 0L)
  list(value = readRDS("result.rds"), guilty = grep("# guilty$", lines))
}

judge <- function(program) {
  run <- run_program(program, "papi.explain")
  top <- summary(run$value, by = "line")[1L, ]
  codes <- setdiff(run$value$findings$code, "starved")
  slow <- !anyNA(program$causes)
  right <- if (slow) {
    top$line %in% run$guilty && top$cause %in% program$causes
  } else {
    length(codes) == 0L
  }
  named <- !slow || program$finding %in% c("-", codes)
  cat(sprintf("%-5s %-32.32s %5.2f s %-11s %s%s\n",
              if (right) "right" else "WRONG", program$name, run$value$seconds,
              top$cause, toString(codes),
              if (named) "" else paste(" MISSED", program$finding)))
  c(slow = slow, right = right, named = named,
    has_finding = slow && program$finding != "-")
}

programs <- read_programs(file.path(dirname(script), "explain-programs.txt"))
programs <- Filter(function(one) grepl(wanted, one$name), programs)
scores <- as.data.frame(t(vapply(programs, judge, logical(4L))))
with(scores, cat(sprintf(
  "\nLine and cause: %d of %d. Finding: %d of %d. False findings: %d of %d.\n",
  sum(right & slow), sum(slow), sum(named & has_finding), sum(has_finding),
  sum(!right & !slow), sum(!slow)
)))
if (nzchar(wanted)) quit()

cat("\nAfter the advice / before\n")
elapsed <- function(program, ...) {
  function() run_program(program, "system.time", ...)$value[["elapsed"]]
}
for (program in Filter(function(one) length(one$advised) > 0L, programs)) {
  compare(program$finding, elapsed(program, program$advised), elapsed(program),
          1, rounds = 1L)
}
product <- Find(function(one) one$name == "matrix product", programs)
for (blas in Sys.glob("/usr/lib/*/openblas-pthread/libblas.so.3")) {
  compare("reference_blas",
          elapsed(product, before = paste0("LD_PRELOAD=", blas)),
          elapsed(product), 1, rounds = 1L)
}

cat("\nCPU time of the whole call of papi.explain() / the workload alone\n")
cars <- mtcars[rep(1:32, 50L), ]
workloads <- list(
  "models" = function() for (i in 1:1200) summary(lm(mpg ~ wt, cars)),
  "4x the models" = function() for (i in 1:4800) summary(lm(mpg ~ wt, cars)),
  "a scalar loop" = function() for (i in 1:1e8) x <- i * 2 + 1,
  "small vectors" = function() for (i in 1:6e6) x <- numeric(30),
  "a growing vector" = function() {
    v <- NULL
    for (i in 1:45000) v <- c(v, i / 2)
  }
)
for (name in names(workloads)) {
  work <- compiler::cmpfun(workloads[[name]])
  compare_at_once(name, cpu_timer(function() papi.explain(work())),
                  cpu_timer(work), 1.1, 4L,
                  function() papi.explain(workloads$models()))
}
