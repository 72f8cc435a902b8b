# papi.memory(): is it right, and what does it cost beside the code alone?
# Arguments choose among the parts: sizes, programs, cost and scale.
here <-
  dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
parts <- commandArgs(TRUE)
if (length(parts) == 0L) parts <- c("sizes", "programs", "cost", "scale")
rpapi <- system.file("exec", "rpapi", package = "pbdPAPI")
options(width = 120L)

in_fresh_r <- function(code) {
  callr::r(function(code) eval(code, globalenv()), list(code))
}

read_programs <- function(file) {
  lines <- readLines(file)
  starts <- grep("^== ", lines)
  words <- strsplit(lines[starts], " ")
  Map(function(words, from, to) {
    list(name = words[2L], needs = words[-(1:3)], lines = lines[from:to])
  }, words, starts + 1L, c(starts[-1L] - 1L, length(lines)))
}

memory_of <- function(lines) {
  script <- tempfile(fileext = ".R")
  saved <- tempfile(fileext = ".json")
  writeLines(lines, script)
  system2(rpapi, c("memory", "-o", saved, script), stdout = FALSE,
          stderr = FALSE)
  pbdPAPI::papi.load(saved)
}

if ("sizes" %in% parts) {
  x <- memory_of(c(
    "large <- lapply(1:10, function(i) runif(1e6))",
    "medium <- lapply(1:5000, function(i) runif(1000))",
    "small <- lapply(1:5e5, function(i) list(i + 0.5, c(i, i)))",
    "strings <- paste0('name', 1:1e6)",
    "both <- list(lapply(1:3e5, function(i) list(i + 0.5)),",
    "             lapply(1:3e5, function(i) runif(10)))",
    "mixed <- vector('list', 4e5); for (i in 1:2e5) {",
    "  mixed[[2 * i]] <- c(i, i, i, i) + 0.5",
    "  mixed[[2 * i - 1]] <- runif(16) }",
    paste("Rcpp::cppFunction('void leak(int n, int size) {",
          "while (n--) memset(new char[size], 1, size); }',",
          "includes = '#pragma GCC optimize(0)')"),
    "leak(10, 8e6)", "leak(1e6, 100)"
  ))
  lines <- summary(x, "line")
  known <- c(80000608, 40280048, 92000048, 72000048, 36000048, 55200048, 16e6,
             35.2e6, 8e7, 1e8)
  at <- c(1:6, 8:9, 11:12)
  print(data.frame(
    line = c("large vectors", "vectors of 8 kB", "small lists", "strings",
             "one variable, line 1",
             "one variable, line 2", "one loop, line 1", "one loop, line 2",
             "native, 8 MB each",
             "native, 100 B each"),
    ratio_to_known = round(lines$kept[match(at, lines$line)] / known, 3L)
  ))
  print(in_fresh_r(quote({
    makers <- alist(
      frame = data.frame(a = runif(1e6), b = sample(letters, 1e6, TRUE)),
      strings = paste0("k", 1:3e5),
      nested = lapply(1:1e5, function(i) list(a = i, b = "x")),
      shared = rep(list(runif(1e6)), 10),
      model = lm(y ~ x, data.frame(x = runif(1e5), y = runif(1e5))),
      table = list2env(setNames(as.list(runif(1e5)), paste0("e", 1:1e5))),
      closure = local({
        kept <- runif(1e6)
        function() kept
      }), sparse = Matrix::rsparsematrix(1e4, 1e4, 0.01)
    )
    round(vapply(makers, function(maker) {
      x <- pbdPAPI::papi.memory(made <<- eval(maker, globalenv()))
      rows <- summary(x, "variable")
      rows$bytes[rows$name == "made" &
                   rows$when == "end"] / as.double(lobstr::obj_size(made))
    }, 0), 3L)
  })))
}

if ("programs" %in% parts) {
  rows <- lapply(read_programs(file.path(here, "memory-programs.txt")),
                 function(program) {
    marked <- grep("#!", program$lines, fixed = TRUE)
    row <- data.frame(program = program$name, healthy = length(marked) == 0L,
                      line = NA,
                      variable = NA, findings = "(not installed)")
    if (all(nzchar(vapply(program$needs,
                          function(one) system.file(package = one), "")))) {
      x <- memory_of(program$lines)
      lines <- summary(x, "line")
      row$findings <- toString(x$findings$code)
      if (!row$healthy) {
        row$line <- lines$line[1L] %in% marked
        row$variable <- summary(x, "variable")$name[1L] ==
          sub(".*#! ", "", program$lines[marked[1L]])
      }
    }
    row
  })
  rows <- do.call(rbind, rows)
  print(rows)
  cat("Line and variable:", sum(rows$line & rows$variable, na.rm = TRUE), "of",
      sum(!rows$healthy),
      "\nHealthy with a finding:", sum(rows$healthy & nzchar(rows$findings)),
      "of", sum(rows$healthy), "\n")
}

# The CPU seconds and the peak of a fresh R, with the making of the result. The
# first use in a session, which loads the package's code, is not timed.
cost_of <- function(code, measured) {
  if (measured) code <- bquote(pbdPAPI::papi.memory(.(code), gcFirst = FALSE))
  in_fresh_r(bquote({
    pbdPAPI::papi.memory(NULL)
    times <- system.time(.(code))
    status <- grep("^VmHWM", readLines("/proc/self/status"), value = TRUE)
    c(seconds = sum(times[1:2]),
      peak = 1024 * as.double(gsub("\\D", "", status)))
  }))
}

compare_costs <- function(workloads, rounds = 3L) {
  t(vapply(workloads, function(code) {
    runs <- replicate(rounds, c(cost_of(code, FALSE), cost_of(code, TRUE)))
    least <- apply(runs, 1L, min)
    round(c(alone_s = least[[1L]], time = least[[3L]] / least[[1L]],
            alone_mb = least[[2L]] / 1e6, peak = least[[4L]] / least[[2L]]), 2L)
  }, double(4L)))
}

if ("cost" %in% parts) {
  print(compare_costs(alist(
    large_vectors = for (i in 1:60) x <- runif(2e6) * 2,
    medium_vectors = for (i in 1:2e5) x <- runif(1000) * 2,
    small_churn = for (i in 1:50) x <- lapply(1:1e5, function(j) c(j, j)),
    small_live = x <- lapply(1:3e6, function(i) list(i, i + 0.5)),
    strings = x <- paste0("name", 1:4e6)
  )))
}

if ("scale" %in% parts) {
  print(compare_costs(alist(
    million = x <- lapply(1:1e6, function(i) i + 0.5),
    ten_million = x <- lapply(1:1e7, function(i) i + 0.5)
  )))
}
