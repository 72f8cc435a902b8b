# What the kernel tells of this process besides events: its peak memory, and
# how long R's thread has stood ready without a CPU.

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
