# What the benchmarks share: timing an operation and its peer in turns.

bench_folder <- function() {
  dirname(sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE)))
}

seconds_of <- function(code) {
  start <- Sys.time()
  code
  as.double(Sys.time()) - as.double(start)
}

# A function that runs `code` n times in a compiled loop, and gives the seconds
# that one run took.
timer <- function(code, n) {
  loop <- compiler::cmpfun(eval(
    bquote(function() for (i in seq_len(.(n))) .(substitute(code))),
    parent.frame()
  ))
  function() seconds_of(loop()) / n
}

# Builds a C peer against the same libpapi, and gives the program's path.
build_peer <- function(name, flags = NULL) {
  program <- file.path(tempdir(), name)
  prefix <- Sys.getenv("PAPI_DIR")
  if (nzchar(prefix)) {
    flags <- c(flags, paste0(c("-I", "-L", "-Wl,-rpath,"), shQuote(
      file.path(prefix, c("include", "lib", "lib"))
    )))
  }
  source <- file.path(bench_folder(), paste0(name, ".c"))
  stopifnot(system2("cc", c("-O2", shQuote(source), "-o", program, flags,
                            "-lpapi")) == 0L)
  program
}

# A function that runs a C peer, and gives the seconds that it prints.
peer_timer <- function(program, ...) {
  arguments <- c(...)
  function() {
    printed <- system2(program, arguments, stdout = TRUE)
    if (!is.null(attr(printed, "status"))) {
      stop(basename(program), " could not count. If this PAPI does not know ",
           "the CPU, set PAPI_DIR to a newer one.", call. = FALSE)
    }
    as.double(printed)
  }
}

# The functions `start`, `read` and `stop` of least_wrapper.c, and their `set`.
least_wrapper <- function(events) {
  routines <- dyn.load(build_peer("least_wrapper", c(
    "-shared", "-fPIC", paste0("-I", shQuote(R.home("include")))
  )))
  wrap <- function(name) {
    address <- getNativeSymbolInfo(paste0("least_", name), routines)$address
    compiler::cmpfun(eval(bquote(function(set) .Call(.(address), set))))
  }
  list2env(list(set = wrap("open")(events), start = wrap("start"),
                read = wrap("read"), stop = wrap("stop")), parent = globalenv())
}

# `ours` and `peer` are functions that give a cost. They take turns, so that the
# machine's drift hits both alike; the ratio is the median over the rounds. One
# above `limit` is marked, so that a cost which has risen stands out.
compare <- function(label, ours, peer, limit = NA, rounds = 15L) {
  ours()
  peer()
  costs <- vapply(seq_len(rounds), function(round) {
    if (round %% 2L) c(ours(), peer()) else rev(c(peer(), ours()))
  }, c(0, 0))
  ratio <- stats::median(costs[1L, ] / costs[2L, ])
  verdict <- if (is.na(limit)) "" else
    sprintf("%s %gx", if (ratio <= limit) "within" else "OVER", limit)
  cat(sprintf("%-44s %10s %10s %6.3fx  %s\n", label,
              format_seconds(stats::median(costs[1L, ])),
              format_seconds(stats::median(costs[2L, ])), ratio, verdict))
  invisible(ratio)
}

# The CPU time of R's thread, which is the elapsed time on an idle machine.
cpu_timer <- function(run) {
  now <- function() scan("/proc/thread-self/schedstat", quiet = TRUE)[1L] / 1e9
  function() {
    gc()
    start <- now()
    run()
    now() - start
  }
}

# A shared machine's speed drifts by more from one second to the next than
# profiling costs. So here both run at once, in forks on one CPU, in the
# scheduler's turns. Each first runs `warm`, to set up PAPI and copy its heap.
compare_at_once <- function(label, ours, peer, limit, rounds, warm) {
  cpu <- utils::tail(parallel::mcaffinity(), 1L)
  costs <- list()
  cost_of <- function(side) {
    function() {
      if (is.null(costs[[side]])) {
        jobs <- lapply(list(ours, peer), function(run) {
          parallel::mcparallel(mc.affinity = cpu, {
            warm()
            run()
          })
        })
        costs[c("ours", "peer")] <<- parallel::mccollect(jobs)
      }
      on.exit(costs[[side]] <<- NULL)
      costs[[side]]
    }
  }
  compare(label, cost_of("ours"), cost_of("peer"), limit, rounds)
}

format_seconds <- asNamespace("pbdPAPI")$format_seconds
