# The ceilings of papi.roofline() beside OpenBLAS's dgemm and a STREAM triad.
# Usage: Rscript bench/roofline.R
library(pbdPAPI)
script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))
internal <- asNamespace("pbdPAPI")

peer <- build_peer("peer_ceilings",
                   c("-O3", "-march=native", "-fopenmp", "-ldl"))
openblas <- Sys.glob(c("/usr/lib/*/openblas-pthread/libopenblas.so.0",
                       "/usr/lib64/libopenblasp.so.0"))[1L]
if (is.na(openblas)) stop("This benchmark needs a threaded OpenBLAS.")
# These would hold OpenBLAS to the kernels of an older processor.
Sys.unsetenv(c("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"))

peer_rate <- function(threads, ..., blas_threads = 1L) {
  variables <- paste0(c("OMP", "OPENBLAS"), "_NUM_THREADS=",
                      c(threads, blas_threads))
  as.numeric(system2(peer, c(...), stdout = TRUE, env = variables))
}

show_row <- function(label, ours, peer, judged = TRUE) {
  verdict <- if (abs(ours / peer - 1) <= 0.15) "within" else "NOT WITHIN"
  cat(sprintf("  %-42s %10.1f %10.1f %6.3fx  %s\n", label, ours / 1e9,
              peer / 1e9, ours / peer,
              if (judged) paste(verdict, "15%") else ""))
}

# A ceiling is held against the best that dgemm does at any size. A large
# product also has to pack its blocks and share them out.
orders <- c(64L, 96L, 192L, 960L)
cpus <- length(parallel::mcaffinity())
for (threads in unique(c(1L, min(cpus, 2L), cpus))) {
  rounds <- replicate(3L, {
    seconds <- seconds_of(ours <- internal$ceilings_for(threads, TRUE))
    c(vapply(orders, function(n) peer_rate(threads, "dgemm", openblas, n), 0),
      large = peer_rate(1L, "dgemm", openblas, 1920L, blas_threads = threads),
      triad = peer_rate(threads, "triad"), peak = ours$peak,
      bandwidth = ours$bandwidth, seconds = seconds, noted = length(ours$notes))
  })
  best <- apply(rounds, 1L, max)
  fastest <- which.max(best[seq_along(orders)])
  cat("threads: ", threads, ", measured in ", format_seconds(best[["seconds"]]),
      if (best[["noted"]]) " with a note. Is the machine idle?", "\n", sep = "")
  show_row(paste0("peak / best dgemm (n = ", orders[fastest], "), GFLOP/s"),
           best[["peak"]], best[[fastest]])
  show_row("peak / one dgemm of n = 1920, GFLOP/s", best[["peak"]],
           best[["large"]], judged = FALSE)
  # Both count the read that comes before a write; STREAM's own 24 B do not.
  show_row("bandwidth / triad at 32 B an element, GB/s", best[["bandwidth"]],
           32 * best[["triad"]])
}
