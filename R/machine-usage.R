# What the kernel tells of this process besides events: its peak memory, its
# workers, and how long R's thread has stood ready without a CPU.

# The kernel keeps one peak for a process, so each watch resets it. These are
# the peaks that were wiped so and not exceeded since, for watches further out.
wiped <- list2env(list(resets = 0, by = double(), peak = double()),
                  parent = emptyenv())

resident_peak <- function() {
  kib <- proc_values(read_lines("/proc/self/status"), "VmHWM")[1L]
  1024 * as.numeric(sub(" .*", "", kib))
}

starved_seconds <- function() .Call(C_machine_starved)

begin_usage <- function() {
  peak <- resident_peak()
  wiped$resets <- wiped$resets + 1
  higher <- which(wiped$peak > peak)
  wiped$by <- c(wiped$by[higher], wiped$resets)
  wiped$peak <- c(wiped$peak[higher], peak)
  was_reset <- .Call(C_machine_reset_peak)
  list(reset = wiped$resets, stale_peak = if (!was_reset) peak,
       starved = starved_seconds())
}

# `peak_memory` in bytes and `starved_time` in seconds since begin_usage(), or
# NA. Under simulation they would be those of the simulator.
usage_since <- function(begun) {
  starved <- starved_seconds() - begun$starved
  peak <- max(resident_peak(), wiped$peak[wiped$by > begun$reset])
  if (isTRUE(peak <= begun$stale_peak)) peak <- NA_real_
  if (in_simulation()) peak <- starved <- NA_real_
  list(peak_memory = peak, starved_time = starved)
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
  accepted <- vapply(getAllConnections(), function(number) {
    facts <- summary(getConnection(number))
    facts$class == "sockconn" && startsWith(facts$description, "<-")
  }, NA)
  any(accepted) && sum(accepted) > count_forks()
}

# Other children, such as the simulator, have a command line of their own.
count_forks <- function() {
  children <- unlist(strsplit(read_lines("/proc/thread-self/children"), " "))
  command_of <- function(process) {
    read_lines(file.path("/proc", process, "cmdline"))
  }
  sum(vapply(lapply(children, command_of), identical, NA, command_of("self")))
}
