# How to start an R in which the `simulated` source counts.

# C knows the bits of the models, so these are set as the package is loaded.
model_bits <- NULL
all_models <- NULL

# Write-backs change the order of eviction, so they are modelled only on demand.
learn_models <- function() {
  model_bits <<- .Call(C_simulate_models)
  all_models <<- sum(model_bits) - model_bits[["write_backs"]]
}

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
      PBDPAPI_FOLLOW = "", # to join a profile would change its counts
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

# The caches of the simulated machine: a matrix with a row for each, and the
# columns `size` (bytes), `ways` and `line` (bytes).

standard_cache <- matrix(
  c(32768, 8, 64, 32768, 8, 64, 8388608, 16, 64),
  nrow = 3L, byrow = TRUE,
  dimnames = list(c("l1i", "l1d", "ll"), c("size", "ways", "line"))
)

cache_geometry <- function(cache) {
  if (is.character(cache) && length(cache) == 1L) {
    if (tolower(cache) %in% "standard") {
      return(standard_cache)
    }
    if (tolower(cache) %in% "host") {
      return(host_cache())
    }
  }
  levels <- tolower(names(cache))
  if (length(levels) == 0L || anyDuplicated(levels) > 0L ||
    !all(levels %in% rownames(standard_cache))) {
    stop_papi(
      "argument",
      "`cache` must be \"standard\", \"host\", or a list with any of l1i, l1d ",
      "and ll, such as list(l1d = c(size = 49152, ways = 12, line = 64))."
    )
  }
  geometry <- standard_cache
  for (i in seq_along(levels)) {
    geometry[levels[[i]], ] <- cache_level(cache[[i]], levels[[i]])
  }
  geometry
}

cache_level <- function(given, level) {
  local_lenience()
  shape <- standard_cache[level, ]
  fields <- names(given)
  if (is.null(fields)) fields <- names(shape)[seq_along(given)]
  well_formed <- is.numeric(given) && length(given) > 0L &&
    all(fields %in% names(shape)) && anyDuplicated(fields) == 0L
  if (well_formed) shape[fields] <- given
  if (!well_formed || !is_possible_cache(shape)) {
    stop_papi(
      "argument",
      "The ", level, " cache must be given as c(size, ways, line), in whole ",
      "numbers. `line` must be a power of two from 32 bytes, `size` at most ",
      "1 GiB, and size / (ways * line) a power of two above 1."
    )
  }
  shape
}

is_possible_cache <- function(shape) {
  is_power_of_two <- function(x, least) x >= least && x == 2^round(log2(x))
  all(is.finite(shape) & shape >= 1 & shape == round(shape)) &&
    shape[["size"]] <= 2^30 && is_power_of_two(shape[["line"]], 32) &&
    is_power_of_two(shape[["size"]] / shape[["ways"]] / shape[["line"]], 2)
}

# Callgrind needs a power of two of sets, so any beyond that become ways.
host_cache <- function(caches = cpu_caches()) {
  level <- caches$level
  caches <- table_rows(caches, c(
    which(level == 1L & caches$type != "data")[1L],
    which(level == 1L & caches$type != "instruction")[1L],
    which(level > 1L & level == max(level, 0L, na.rm = TRUE))[1L]
  ))
  sets <- 2^floor(log2(caches$size / caches$ways / caches$line))
  ways <- round(caches$size / sets / caches$line)
  geometry <- standard_cache
  geometry[] <- c(sets * ways * caches$line, ways, caches$line)
  if (!all(apply(geometry, 1L, is_possible_cache))) {
    stop_papi(
      "unavailable",
      "The kernel does not describe this machine's caches in a form that can ",
      "be simulated. Give their sizes in `cache` instead."
    )
  }
  geometry
}

# One "size,ways,line" for each cache, as callgrind takes them.
cache_options <- function(geometry) {
  sprintf("%.0f,%.0f,%.0f", geometry[, 1L], geometry[, 2L], geometry[, 3L])
}

# The geometry that this process is simulated with, or NULL.
simulated_cache <- function() {
  if (!in_simulation()) {
    return(NULL)
  }
  numbers <- strsplit(Sys.getenv("PBDPAPI_SIMULATION_CACHE"), ",")[[1L]]
  matrix(as.numeric(numbers), 3L,
    byrow = TRUE, dimnames = dimnames(standard_cache)
  )
}

describe_cache <- function(geometry) {
  size <- geometry[, "size"]
  power <- (size %% 2^10 == 0) + (size %% 2^20 == 0)
  paste(
    sprintf(
      "%s %.0f %s %.0f-way %.0f B lines",
      c("L1 instruction", "L1 data", "last level (L3)"), size / 1024^power,
      c("B", "KiB", "MiB")[power + 1L], geometry[, "ways"], geometry[, "line"]
    ),
    collapse = "; "
  )
}
