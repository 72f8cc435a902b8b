# The collector of profiles under simulation, where the sampler is set off by
# the steps of the simulator and the counts are callgrind's own.
# The method is in src/sampling/simulated_sampler.h.

# Is a profile to be taken in that way? Refuses what the simulation cannot give.
is_stepped <- function(event, native, all_threads) {
  if (!in_simulation() || event == "bytes-allocated") {
    return(FALSE)
  }
  if (event == "elapsed") {
    stop_papi("unavailable", "Simulated code has no true elapsed time. ",
              "Profile it outside papi.simulate().")
  }
  models <- as.integer(Sys.getenv("PBDPAPI_SIMULATION_MODELS"))
  by_address <- bitwAnd(models, model_bits[["addresses"]]) > 0L
  if (!by_address && (native || all_threads)) {
    stop_papi(
      "unavailable", "This simulation does not count each instruction apart, ",
      "which native frames and other threads need. Leave out the `events` of ",
      "papi.simulate()."
    )
  }
  by_address
}

# Puts what the steps gave in place of the idle sampler's own samples.
stepped_recording <- function(recording, steps) {
  rows <- as_table(steps$rows)
  if (nrow(rows) == 0L) {
    stop_papi("unavailable", "There was no memory left for the profile.")
  }
  rows$kind <- replace(rep_len("running", nrow(rows)), 1L, "start")
  rows$size <- 0
  rows$row <- seq_len(nrow(rows))
  recording$samples <- table_rows(rows, order(rows$time))
  recording$natives <- describe_natives(steps$natives, recording$objects$path)
  # Sums by native line are exact, but each stack's part of them is not.
  recording$overflow <- FALSE
  recording$period <- NA_real_
  recording$notes <- c(note("shared_by_samples"),
                       if (recording$displaced) note("displaced"))
  recording
}
