# How often the guilty call is blamed, how well calls of 3 : 1 are told apart,
# and how the cost grows with the code.
# Usage: Rscript bench/calls.R [programs | forms | sizes]

library(pbdPAPI)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
folder <- normalizePath(dirname(script))
tests <- file.path(folder, "..", "tests", "testthat")
wanted <- function(part) part %in% c(commandArgs(TRUE), part)[1L]
setwd(tempdir())

blames_rightly <- function(lines) {
  writeLines(lines, "program.R")
  system2(system.file("exec", "rpapi", package = "pbdPAPI"),
          c("explain", "-o", "program.json", "program.R"), FALSE, FALSE)
  top <- summary(papi.load("program.json"), by = "call")[1L, ]
  guilty <- grep("# guilty: ", lines)
  right <- top$line %in% guilty &&
    top$name == sub(".*# guilty: ", "", lines[guilty])
  cat(sprintf("%-5s %-40.40s %3.0f%% %s\n", if (right) "right" else "WRONG",
              substring(lines[1L], 4L), 100 * top$share, top$name))
  right
}

if (wanted("programs")) {
  lines <- readLines(file.path(folder, "call-programs.txt"))
  programs <- split(lines, cumsum(startsWith(lines, "## ")))[-1L]
  right <- vapply(programs, blames_rightly, NA)
  cat("The guilty line and call:", sum(right), "of", length(right), "\n")
}

result_of <- function(lines) {
  writeLines(c(lines, "saveRDS(result, 'result.rds')"), "program.R")
  stopifnot(system2("Rscript", "program.R", stdout = FALSE) == 0L)
  readRDS("result.rds")
}

if (wanted("forms")) {
  forms <- new.env()
  sys.source(file.path(tests, "helper-forms.R"), forms)
  file.copy(file.path(tests, "fixtures", "workloads.c"), ".")
  system2("R", c("CMD", "SHLIB", "workloads.c"), stdout = FALSE)
  lines <- forms$forms_script(
    readLines(file.path(tests, "fixtures", "call-forms.txt")),
    normalizePath("workloads.so"), "spin", 0.2, "x <- pbdPAPI::papi.explain({",
    c("})", "result <- summary(x, by = 'call')")
  )
  calls <- result_of(lines)
  ratios <- forms$form_ratios(lines, calls, calls$seconds - calls$starved)
  cat(sprintf("%5.2f : 1  %s\n", ratios, names(ratios)), sep = "")
}

# Each piece of work takes 0.2 ms, and is sampled every 0.1 ms of CPU time.
work <- "for (i in seq_len(turns)) i"
definitions <- sprintf(
  "definitions <- paste0('f', 1:n, ' <- function() %s + ', 1:n)", work
)
sizes <- list(
  functions = c(
    definitions, "writeLines(definitions, 'all.R')",
    "source('all.R')",
    "job <- function() for (at in 1:n) get(paste0('f', at))()"
  ),
  files = c(
    "dir.create(folder <- tempfile())",
    "files <- file.path(folder, paste0(1:n, '.R'))",
    definitions, "Map(writeLines, definitions, files)",
    "for (file in files) source(file)",
    "job <- function() for (at in 1:n) get(paste0('f', at))()"
  ),
  stacks = c(
    sprintf("a <- b <- function(d) if (d == 0) %s else", work),
    "  if (runif(1) < 0.5) a(d - 1) else b(d - 1)",
    "job <- function() for (at in 1:n) a(150)"
  )
)

at_size <- function(kind, n) {
  result_of(c(
    sprintf("n <- %d; turns <- 2e4; compiler::enableJIT(0)", n), sizes[[kind]],
    "cpu <- function() sum(proc.time()[1:2])",
    "p <- pbdPAPI::papi.profile({ job(); end <- cpu() }, 'task-clock', 5e5)",
    "peak <- grep('VmHWM', readLines('/proc/self/status'), value = TRUE)",
    "result <- c(after = cpu() - end,",
    "  mb = as.numeric(gsub('\\\\D', '', peak)) / 1e3,",
    "  explained = p$explained, stacks = max(p$frames$stack),",
    "  lines = nrow(summary(p, 'line')))"
  ))
}

for (kind in if (wanted("sizes")) names(sizes)) {
  cat("\n", kind, "\n", sep = "")
  print(round(rbind(`2,000` = at_size(kind, 2000L),
                    `20,000` = at_size(kind, 20000L)), 3L))
}
