# How much memory this process can have.

# In bytes, of this process's control groups and of those above them.
memory_limits <- function(...) {
  folders <- cgroup_folders("self", "memory", ...)
  files <- paste0(rep(folders, each = 2L), recycle0 = TRUE,
                  c("memory.max", "memory.limit_in_bytes"))
  as.double(grep("^[0-9]+$", unlist(lapply(files, read_lines)), value = TRUE))
}

# In bytes, by their kinds.
memory_bounds <- function() {
  total <- proc_values(read_lines("/proc/meminfo", 1L), "MemTotal")
  c(machine = min(1024 * as.double(sub(" .*", "", total)), 2^44),
    cgroup = min(memory_limits(), Inf), ulimit = address_limit())
}
