# How to start an R in which the `simulated` source counts.

# As in src/simulate/simulated_events.h.
model_bits <- c(caches = 1L, predictor = 2L, jumps = 4L, addresses = 8L,
                write_backs = 16L)
# Write-backs change the order of eviction, so they are modelled only on demand.
all_models <- sum(model_bits) - model_bits[["write_backs"]]

# The models that canonical events need. Others need none.
models_for <- function(events) {
  known <- .Call(C_simulate_events)
  Reduce(bitwOr, known$models[known$event %in% events], 0L)
}

callgrind_options <- function(models, cache) {
  on <- function(model) {
    if (bitwAnd(models, model_bits[[model]]) > 0L) "yes" else "no"
  }
  c(
    "--command-line-only=yes", "--tool=callgrind", "--quiet", "--vgdb=no",
    "--read-inline-info=no", "--instr-atstart=no", "--sigill-diagnostics=yes",
    # Paths go through the environment, as R's launcher splits its arguments.
    "--log-file=%q{PBDPAPI_SIMULATION_LOG}",
    "--callgrind-out-file=%q{PBDPAPI_SIMULATION_DUMPS}.%p",
    "--combine-dumps=yes", "--separate-threads=yes", "--separate-recs=1",
    # Every instruction must be filed under its own address.
    "--skip-plt=no", "--compress-pos=no", "--dump-line=no",
    paste0("--cache-sim=", on("caches")),
    if (on("write_backs") == "yes") "--simulate-wb=yes",
    paste0("--branch-sim=", on("predictor")),
    paste0("--collect-jumps=", on("jumps")),
    paste0("--dump-instr=", on("addresses")),
    # Any of these turns the model of the caches on, whatever --cache-sim says.
    if (on("caches") == "yes") {
      paste0(c("--I1=", "--D1=", "--LL="), cache_options(cache))
    }
  )
}

dump_directory <- function(directory) {
  file.path(directory, "dumps")
}

# Returns the `command`, its first `args` (R's own follow) and the variables to
# add to its `env`. Creates `directory`, which the caller must remove.
simulation_command <- function(directory, models = all_models,
                               cache = standard_cache) {
  dir.create(dump_directory(directory), recursive = TRUE, showWarnings = FALSE)
  directory <- normalizePath(directory)
  options <- paste(callgrind_options(models, cache), collapse = " ")
  list(
    command = file.path(R.home("bin"), "R"),
    args = c("-d", "valgrind", paste0("--debugger-args=", options)),
    env = c(
      PBDPAPI_SIMULATION_MODELS = as.character(models),
      PBDPAPI_SIMULATION_DUMPS = file.path(dump_directory(directory), "counts"),
      PBDPAPI_SIMULATION_LOG = file.path(directory, "valgrind.log"),
      PBDPAPI_SIMULATION_CACHE = paste(cache_options(cache), collapse = ","),
      PBDPAPI_SIMULATION_NOTE = describe_cache(cache),
      # Code that runs outside the model cannot bind a function on first use.
      LD_BIND_NOW = "1",
      # Valgrind waits for these servers, even if it cannot reach them.
      DEBUGINFOD_URLS = "",
      # Idle threads of these pools spin, for a different time in each run.
      OPENBLAS_NUM_THREADS = "1", OMP_NUM_THREADS = "1", MKL_NUM_THREADS = "1",
      BLIS_NUM_THREADS = "1",
      # Code can still ask for threads, which must then sleep while they wait.
      OMP_WAIT_POLICY = "passive", GOMP_SPINCOUNT = "0", KMP_BLOCKTIME = "0",
      OPENBLAS_THREAD_TIMEOUT = "4"
    )
  )
}
