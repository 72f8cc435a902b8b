# How much memory this process can have.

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

# In bytes, by their kinds.
memory_bounds <- function() {
  total <- proc_values(read_lines("/proc/meminfo"), "MemTotal")
  c(machine = min(1024 * as.double(sub(" .*", "", total)), 2^44),
    cgroup = min(memory_limits(), Inf), ulimit = address_limit())
}
