# The peak arithmetic and the memory bandwidth of this machine.

measured_ceilings <- new.env(parent = emptyenv())

# A list of `threads`, `peak`, `bandwidth`, `instructions` and `notes`.
ceilings_for <- function(threads, remeasure = FALSE) {
  key <- as.character(threads)
  ceilings <- if (!remeasure) measured_ceilings[[key]]
  ceilings <- ceilings %||% measure_ceilings(threads)
  busy <- "busy_ceilings" %in% note_codes(ceilings$notes)
  measured_ceilings[[key]] <- if (!busy) ceilings
  ceilings
}

measure_ceilings <- function(threads) {
  cache <- last_level_bytes(threads)
  bytes <- triad_bytes(cache, spare_memory())
  peak <- checked(.Call(C_roofline_ceiling, 1L, threads, 0, 0.6))
  triad <- checked(.Call(C_roofline_ceiling, 1L, threads, bytes, 1))
  rate <- function(best) best[["work"]] / best[["seconds"]]
  share <- min(peak[["cpu_share"]], triad[["cpu_share"]])
  busy <- share < 0.85
  # Threads that lacked CPUs can seem slower than one of them alone.
  alone <- if (busy && threads > 1L) ceilings_for(1L)
  list(
    threads = threads, peak = max(rate(peak), alone$peak),
    bandwidth = max(rate(triad), alone$bandwidth),
    instructions = .Call(C_roofline_kernels)[1L],
    notes = c(
      if (busy) note("busy_ceilings", threads = threads, share = share),
      if (bytes < 4 * cache) note("small_triad", bytes = bytes, cache = cache)
    )
  )
}

# Each of the three arrays is four times the cache, as STREAM asks. Past 1 GiB
# it is enough that they are so together. The least allows for a cache that the
# kernel does not list.
triad_bytes <- function(cache, spare) {
  min(max(min(12 * cache, 2^30), 4 * cache, 2^28), spare)
}

# The most last-level cache that so many threads can have between them.
last_level_bytes <- function(threads, root = "/sys/devices/system/cpu") {
  caches <- cpu_caches(file.path(root, "cpu0", "cache"))
  if (all(is.na(caches$size))) {
    return(2^25)
  }
  last <- which.max(caches$size)
  sharers <- Sys.glob(file.path(root, "cpu[0-9]*", "cache",
                                paste0("index", last - 1L), "shared_cpu_list"))
  instances <- length(unique(unlist(lapply(sharers, read_lines))))
  caches$size[last] * max(1L, min(threads, instances))
}

# A quarter of the memory that is free, on the machine and under the limits of a
# container or a batch job.
spare_memory <- function() {
  size <- function(path, key) {
    1024 * as.numeric(sub(" .*", "", proc_values(read_lines(path), key)))
  }
  free <- c(size("/proc/meminfo", "MemAvailable"),
            memory_limits() - size("/proc/self/status", "VmRSS"))
  if (length(free)) max(min(free) / 4, 2^20) else 2^30
}

# In bytes, of this process's control groups and of those above them.
memory_limits <- function(groups = read_lines("/proc/self/cgroup"),
                          root = "/sys/fs/cgroup") {
  paths <- sub("^[0-9]+:(memory)?:", "",
               grep("^[0-9]+:(memory)?:", groups, value = TRUE))
  folders <- unlist(lapply(strsplit(paths, "/", fixed = TRUE), function(parts) {
    Reduce(file.path, parts, accumulate = TRUE)
  }))
  limits <- unlist(lapply(c(
    file.path(root, folders, "memory.max"),
    file.path(root, "memory", folders, "memory.limit_in_bytes")
  ), read_lines))
  as.numeric(grep("^[0-9]+$", limits, value = TRUE))
}
