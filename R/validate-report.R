# What `rpapi validate -o FILE` saves: all that a maintainer needs to know of a
# machine that they cannot reach.

# papi.validate(), with the attributes `machine` and `perf_stat`.
validation_report <- function(events = NULL) {
  result <- papi.validate(events)
  attr(result, "machine") <- machine_report()
  attr(result, "perf_stat") <- perf_comparison(result$event)
  result
}

# Plain lists and tables, which any later version can load.
machine_report <- function() {
  first_line <- function(path) read_lines(path)[1L]
  facts <- counter_facts()
  identity <- grep(
    "^(vendor_id|cpu family|model|stepping|microcode|CPU [a-z]+)\\s*:",
    cpuinfo(), value = TRUE
  )
  metrics <- papi.metrics()
  list(
    system = this_machine(), cpu = c(hw.info()),
    cpuinfo = unique(gsub("\\s+", " ", identity)),
    kernel = paste(Sys.info()[c("release", "version")], collapse = " "),
    pmus = list.files("/sys/bus/event_source/devices"),
    libpfm_pmus = as.character(.Call(C_catalogue_pmus)),
    nmi_watchdog = first_line("/proc/sys/kernel/nmi_watchdog"),
    smt = first_line("/sys/devices/system/cpu/smt/active"),
    access = facts, counters = system.ncounters(),
    causes = if (in_simulation()) cause() else machine_causes(facts),
    components = components(),
    presets = table_rows(presets(), nzchar(presets()$derivation)),
    metrics = table_rows(metrics[c("metric", "formula")], metrics$avail)
  )
}

# The kernels of the checks, made so long that perf's own part is small: perf's
# name for the event, the rounds, and the count of one round.
perf_checks <- function() {
  new_table(
    event = c("PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_BR_INS", "PAPI_BR_MSP",
              "PAPI_L1_DCM", "perf::PAGE-FAULTS"),
    perf_event = c("instructions", "cycles", "branches", "branch-misses",
                   "L1-dcache-load-misses", "page-faults"),
    rounds = c(2e8, 2e6, 5e7, 2e7, 2e7, 5e4),
    per_round = c(2, 100, 5, 0.5, 1, 1)
  )
}

# A table of `event`, `workload`, `expected`, and the `count` that the package
# took while perf stat took `perf`. `reason` says why either is NA.
perf_comparison <- function(events) {
  wanted <- table_rows(perf_checks(), perf_checks()$event %in% events)
  checks <- validation_checks()
  checks <- checks[match(wanted$event, vapply(checks, `[[`, "", "event"))]
  resolved <- resolve_events(wanted$event)
  rows <- lapply(seq_along(checks), function(at) {
    check <- checks[[at]]
    check$workload$rounds <- as.integer(wanted$rounds[at])
    event <- table_rows(resolved, at)
    obstacle <- check_obstacle(check, event) %||% if (in_simulation()) {
      "perf stat cannot watch a simulation"
    } else if (!nzchar(Sys.which("perf"))) {
      "perf is not installed"
    }
    if (is.null(obstacle)) {
      count_beside_perf(event, wanted$perf_event[at], check$workload)
    } else {
      list(count = NA_real_, perf = NA_real_, reason = obstacle)
    }
  })
  column <- function(name, type) vapply(rows, `[[`, type, name)
  new_table(
    event = wanted$event,
    workload = vapply(checks, function(check) check$workload$label, ""),
    expected = wanted$rounds * wanted$per_round, count = column("count", 0),
    perf = column("perf", 0), reason = column("reason", "")
  )
}

count_beside_perf <- function(event, perf_event, workload) {
  set <- open_plan(new_plan(event, new_scope()))
  on.exit(close_sets(list(set)))
  full <- workload_runner(set, workload)
  least <- workload_runner(set, replace(workload, "rounds", 1L))
  for (warm_up in 1:3) least()
  # Waiting for perf, and the pages that forking it makes R touch again.
  idle <- under_perf_stat(perf_event, least)
  watched <- under_perf_stat(perf_event, full)
  counts <- watched$value$counts
  perf <- watched$count - idle$count
  list(count = counts$count, perf = perf,
       reason = if (is.na(perf)) "perf stat gave no count" else counts$reason)
}

# The `value` of work(), and perf's `count` for this thread meanwhile, or NA.
under_perf_stat <- function(perf_event, work) {
  files <- tempfile(c("report", "ready"))
  on.exit(unlink(files))
  # perf counts until its command ends, which is when the pipe closes.
  watcher <- pipe(paste(
    "exec >/dev/null 2>&1; LC_ALL=C perf stat -x, -o", shQuote(files[1L]), "-e",
    paste0(perf_event, ":u"), "-t", Sys.getpid(),
    "-- sh -c 'sleep 0.1; touch \"$0\"; cat'", shQuote(files[2L]), "; touch",
    shQuote(files[2L])
  ), "w")
  value <- tryCatch({
    for (attempt in 1:600) if (!file.exists(files[2L])) Sys.sleep(0.05)
    work()
  }, finally = close(watcher))
  count <- tryCatch(papi.load(files[1L])$count,
                    papi_error = function(error) NA_real_)
  list(value = value, count = count)
}
