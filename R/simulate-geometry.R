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
