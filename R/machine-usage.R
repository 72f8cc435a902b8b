# What the kernel tells of this process besides events: its peak memory, its
# workers, and how long R's thread has stood ready without a CPU.

starved_seconds <- function() .Call(C_machine_starved)

begin_usage <- function() {
  list(resident = .Call(C_machine_resident), starved = starved_seconds())
}

# `peak_memory` in bytes and `starved_time` in seconds since begin_usage(), or
# NA. Under simulation they would be those of the simulator.
#
# The kernel keeps one peak for the life of a process. That is the peak of this
# stretch if it rose, or if either end came within 1% of it. If not, all that is
# known is the `earlier_peak`, which was not exceeded.
usage_since <- function(begun) {
  if (in_simulation()) {
    return(list(peak_memory = NA_real_, starved_time = NA_real_))
  }
  starved <- starved_seconds() - begun$starved
  resident <- .Call(C_machine_resident)
  peak <- resident[2L]
  reached <- isTRUE(peak > begun$resident[2L] ||
                      max(resident[1L], begun$resident[1L]) >= 0.99 * peak)
  list(peak_memory = if (reached) peak else NA_real_, starved_time = starved,
       earlier_peak = if (!reached && !is.na(peak)) peak)
}

# For a run in which R waited, as it does for the results of workers.
workers_note <- function(run) {
  waited <- run$real_time - run$proc_time
  if (isTRUE(waited > max(0.005, 0.05 * run$real_time)) && has_workers()) {
    note("workers_left_out")
  }
}

# Each worker of a socket cluster has a connection that this R accepted. Those
# of a forked cluster are children, and are counted as such.
has_workers <- function() {
  if (!isNamespaceLoaded("parallel")) {
    return(FALSE)
  }
  open <- connection_table()
  accepted <- open$class == "sockconn" & startsWith(open$description, "<-")
  any(accepted) && sum(accepted) > count_forks()
}

# Other children, such as the simulator, have a command line of their own.
count_forks <- function() {
  children <- child_processes(Sys.getpid())
  command_of <- function(process) {
    read_lines(file.path("/proc", process, "cmdline"))
  }
  sum(vapply(lapply(children, command_of), identical, NA, command_of("self")))
}
