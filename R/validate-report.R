# A validation as text, as a plot, and as a report of the machine.

verdict_colours <- c(pass = "#009E73", warn = "#E69F00", fail = "#D55E00",
                     unavailable = "grey55")

# A subset of the columns is a plain data frame to the reader.
is_whole_validation <- function(x) {
  nrow(x) > 0L && all(c(
    "event", "expected", "mean", "low", "high", "error", "verdict", "source",
    "note", "workload", "tolerance"
  ) %in% names(x))
}

# The event, with the workload if the event has several.
check_labels <- function(x) {
  several <- x$event %in% x$event[duplicated(x$event)]
  ifelse(several, paste0(x$event, " (", x$workload, ")"),
         with_unit(x$event))
}

measured_lines <- function(x, labels) {
  table_lines(list(
    c("event", labels), c("expected", format_count(x$expected)),
    c("mean", format_count(x$mean)),
    c("error", sprintf("%+.2f%%", round(x$error, 2L) + 0)),
    c("limit", sprintf("%g%%", x$tolerance)), c("verdict", x$verdict),
    c("source", x$source)
  ), right = 2:5)
}

branch_lines <- function(branches) {
  if (all(is.na(branches$mean))) {
    return(character())
  }
  columns <- Map(
    c, names(branch_kinds), format_count(branches$expected),
    ifelse(is.na(branches$mean), "unavailable", format_count(branches$mean))
  )
  c("", table_lines(c(list(c("branches", "expected", "mean")), columns), 2:5))
}

perf_lines <- function(both) {
  if (NROW(both) == 0L) {
    return(character())
  }
  ran <- !is.na(both$perf)
  if (!any(ran)) {
    return(c("", wrap_lines(paste0(
      "Not compared with perf stat: ", both$reason[nrow(both)], "."
    ))))
  }
  c("", table_lines(list(
    c("longer runs", both$event[ran]),
    c("expected", format_count(both$expected[ran])),
    c("pbdPAPI", format_count(both$count[ran])),
    c("perf stat", format_count(both$perf[ran]))
  ), right = 2:4))
}

# One note for each remark, with the checks that share it.
#' @export
result_notes.papi_validation <- function(x) {
  if (!is_whole_validation(x)) {
    return(NULL)
  }
  shared <- function(code, labels, remarks) {
    groups <- split(labels, factor(remarks, setdiff(remarks, "")))
    notes_for(code, checks = lapply(groups, unique), remark = names(groups))
  }
  ran <- x$verdict != "unavailable"
  c(shared("check_remark", check_labels(x)[ran], x$note[ran]),
    shared("check_unavailable", x$event[!ran], x$note[!ran]))
}

#' @rdname papi.validate
#' @param x A result of `papi.validate()`.
#' @param ... For `plot()`, graphical parameters such as `main`.
#' @export
print.papi_validation <- function(x, ...) {
  local_lenience()
  if (!is_whole_validation(x)) {
    return(NextMethod())
  }
  ran <- x$verdict != "unavailable"
  labels <- check_labels(x)
  notes <- note_lines(result_notes(x))
  tally <- table(factor(x$verdict, names(verdict_colours)))
  writeLines(c(
    paste0("Counts against known workloads: ",
           paste(tally, names(tally), collapse = ", ")),
    if (any(ran)) c("", measured_lines(table_rows(x, ran), labels[ran])),
    if ("PAPI_BR_TKN" %in% x$event) branch_lines(attr(x, "branches")),
    perf_lines(attr(x, "perf_stat")),
    if (length(notes)) c("", notes)
  ))
  invisible(x)
}

#' @rdname papi.validate
#' @export
plot.papi_validation <- function(x, ...) {
  local_lenience()
  if (!is_whole_validation(x)) {
    stop_argument("x", "a result of papi.validate(), with all its columns", x)
  }
  whole <- x
  if (any(x$verdict != "unavailable")) x <- x[x$verdict != "unavailable", ]
  # Linear near 0 and logarithmic beyond, so that 0.1% and 100% both show.
  place <- function(percent) asinh(percent / 0.1)
  low <- percent_error(x$low, x$expected)
  high <- percent_error(x$high, x$expected)
  rows <- rev(seq_len(nrow(x)))
  labels <- check_labels(x)
  colours <- verdict_colours[x$verdict]
  ran <- x$verdict != "unavailable"

  width <- max(graphics::strwidth(labels, "inches", cex = 0.75))
  local_par(mai = c(1.05, width + 0.3, 0.6, 0.9))
  do.call(graphics::plot, utils::modifyList(list(
    x = place(range(-100, 100, low, high, na.rm = TRUE)),
    y = c(0.5, nrow(x) + 0.5), type = "n", axes = FALSE, ylab = "", yaxs = "i",
    xlab = "Error (%): mean, range, and tolerance in grey",
    main = "Counts against known workloads"
  ), list(...)))
  limit <- ifelse(ran, place(x$tolerance), NA)
  graphics::rect(-limit, rows - 0.35, limit, rows + 0.35, col = "grey88",
                 border = NA)
  graphics::abline(v = 0, col = "grey55")
  graphics::segments(place(low), rows, place(high), rows, col = colours)
  graphics::points(place(x$error), rows, pch = 19L, col = colours)
  ticks <- c(-10^(2:0), 0, 10^(0:9))
  graphics::axis(1L, place(ticks), format_count(ticks), cex.axis = 0.8)
  graphics::mtext(labels, 2L, 0.5, at = rows, las = 1L, cex = 0.75)
  graphics::mtext(x$verdict, 4L, 0.5, at = rows, las = 1L, cex = 0.75,
                  col = colours)
  graphics::box()
  footnote(paste0(
    if (any(ran)) {
      sources_line(list(event = x$event, count = x$mean, source = x$source,
                        method = x[["method"]]))
    },
    if (nrow(x) < nrow(whole)) {
      paste0(" Unavailable: ", nrow(whole) - nrow(x), " more.")
    }
  ))
  invisible(whole)
}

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
  count <- tryCatch(load_file(files[1L])$count,
                    papi_error = function(error) NA_real_)
  list(value = value, count = count)
}
