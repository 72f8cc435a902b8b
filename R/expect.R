# Expectations of counts, for testthat.

#' Performance tests that do not flake
#'
#' Expectations for testthat. `expect_counts()` fails if `expr` exceeds a
#' budget. `expect_counts_stable()` fails if it has become costlier than its
#' recorded baseline, and `papi.accept()` makes the new counts the baseline.
#'
#' `expr` is evaluated four to seven times, each from the same fixed random
#' seed: twice to warm up, and then counted. The least count stands. Events are
#' counted on this machine if it can, and otherwise by [papi.simulate()], from
#' where assignments do not come back. With `options(pbdPAPI.source =
#' "simulated")` they are simulated everywhere. [Comparing and
#' gating][pbdPAPI-comparing] tells how to keep such a test steady.
#'
#' @section Memory:
#' Beside the events, a gate takes `"peak-memory"`: the most bytes that `expr`
#' has alive at once in R's own process, beyond those at its start, rounded up
#' to a megabyte. That is R's data and native memory, as [papi.memory()] finds
#' them in the second of two more runs. Garbage does not count.
#'
#' @section Skips and warnings:
#' A test that has not failed is skipped, with the reason, if:
#' * an event can be neither counted nor simulated, or its count is scaled;
#' * part of the work was not counted: that of a cluster's workers, of child
#'   processes under simulation or for a measure of memory, or of other threads
#'   with `threads = "main"`;
#' * the first warm-up changed its input and did far more work than the second;
#' * a counter reads 0 instructions, cycles or branches.
#'
#' It warns if two different expressions use one `name`.
#'
#' @section Baselines:
#' The first run records `tests/testthat/_counts/NAME.csv`, to be committed.
#' On CI a missing baseline fails the test, which shows the lines that the file
#' lacks. Under `R CMD check` elsewhere, as on CRAN, it is a skip. CI is known
#' by the variable `CI`, or by those of Jenkins, Azure Pipelines, TeamCity,
#' Bamboo, GoCD and CodeBuild; `CI=false` overrules them.
#'
#' A baseline holds for one source, one value of `threads` and one platform:
#' architecture, R version and operating system, and for hardware events other
#' than instructions the CPU too. For another, the test adds a baseline to the
#' file and skips once, or on CI fails.
#'
#' A count outside the tolerance is written to `NAME.new.csv`. A rise fails, and
#' shows both counts and the percentage. A fall passes with a message, so that
#' you can lock the gain in.
#'
#' @param expr An expression that does the work, such as `fit(x)`. A variable,
#'   a string or a function that is not called is refused.
#' @param max Named numeric vector: the most that each [event][papi.events] may
#'   count.
#' @param name String of letters, digits, spaces, `.`, `_` and `-` that names
#'   the baseline. For `papi.accept()`, any number of names, or `NULL` for all.
#' @param events Character vector of [event names][papi.events].
#' @param tolerance Number from 0 to below 1: the share by which a count may
#'   rise, so 0.02 for 2%.
#' @inheritParams system.epc
#' @param path String: the folder of the tests, or `NULL` to find it from the
#'   package's folder or from the folder of the tests.
#' @return The expectations give the [tidy counts][papi_output], and
#'   `papi.accept()` the names that it accepted, all invisibly.
#' @examples
#' if (requireNamespace("testthat", quietly = TRUE)) {
#'   testthat::test_that("sum() needs no memory", {
#'     x <- runif(1e5)
#'     expect_counts(sum(x), max = c("page-faults" = 100))
#'   })
#'
#'   tests <- tempfile()
#'   dir.create(tests)
#'   test <- quote(testthat::test_that("sum() is stable", {
#'     pbdPAPI::expect_counts_stable(sum(1:9), "sum", "page-faults")
#'   }))
#'   writeLines(deparse(test), file.path(tests, "test-sum.R"))
#'   # On CI, a test with no baseline fails instead of recording one.
#'   withr::with_envvar(c(CI = "false"),
#'                      testthat::test_dir(tests, reporter = "summary"))
#'   papi.accept(path = tests)
#' }
#' @order 1
#' @export
expect_counts <- function(expr, max = c(PAPI_TOT_INS = 1e6),
                          threads = c("all", "main")) {
  origin <- gate_origin(missing(expr), environment())
  if (!is.numeric(max) || is.null(names(max)) || !isTRUE(all(max >= 0))) {
    stop_argument("max", "named budgets, such as c(PAPI_TOT_INS = 1e6)", max)
  }
  events <- check_some_events(names(max), "names(max)")
  if (length(events) != length(max)) {
    stop_papi("argument", "Each name in `max` must be that of one event.")
  }
  counts <- gate_counts(origin, events, new_scope(threads))
  over <- which(counts$count > max)
  conclude_gate(counts, if (length(over)) {
    c(paste0("`", origin$label, "` is over its budget."), sprintf(
      "%s: %s, budget %s (%s) [%s]", counts$event, format_count(counts$count),
      format_count(max), format_change(counts$count / max - 1),
      provenance(counts)
    )[over])
  })
}

#' @rdname expect_counts
#' @export
expect_counts_stable <- function(expr, name, events = "PAPI_TOT_INS",
                                 tolerance = 0.02, threads = c("all", "main")) {
  origin <- gate_origin(missing(expr), environment())
  files <- baseline_files(if (!missing(name)) name, testthat::test_path())
  events <- check_some_events(events)
  if (!is_number(tolerance) || tolerance < 0 || tolerance >= 1) {
    stop_argument("tolerance", "a share below 1, such as 0.02 for 2%",
                  tolerance)
  }
  scope <- new_scope(threads)
  known <- read_baseline(files$baseline)
  claim_baseline(files$baseline, origin$label)
  counts <- gate_counts(origin, events, scope)
  now <- baseline_rows_of(counts, scope)
  old <- known$count[match_baseline(now, known)]
  lacking <- table_rows(now, is.na(old))
  refused <- nrow(lacking) > 0L && is_on_ci()
  unchecked <- if (!refused) record_missing(lacking, known, files)
  risen <- which(now$count > old * (1 + tolerance))
  fallen <- which(now$count < old * (1 - tolerance))
  proposed <- c(risen, fallen, if (refused) which(is.na(old)))
  propose_baseline(table_rows(now, proposed), files)
  changes <- sprintf(
    "%s: old %s, new %s (%s) [%s]", now$event, format_count(old),
    format_count(now$count), format_change(now$count / old - 1), now$source
  )
  accept <- paste0("papi.accept(", quoted(name), ")")
  if (length(fallen) && !length(risen)) {
    inform_papi("`", origin$label, "` has become cheaper.\n",
                paste0(changes[fallen], "\n", collapse = ""),
                "Keep the gain with pbdPAPI::", accept, ".")
  }
  conclude_gate(counts, c(
    if (length(risen)) {
      c(paste0("`", origin$label, "` rose by more than ",
               format_percent(tolerance), " over its baseline."),
        changes[risen],
        paste0("If that is intended, run pbdPAPI::", accept, "."))
    },
    if (refused) {
      c(paste0("`", origin$label, "` has no baseline for this platform, so ",
               "nothing was compared. Commit this in ", files$baseline, ":"),
        csv_lines(lacking)[if (nrow(known)) -1L else TRUE])
    }
  ), unchecked)
}

gate_origin <- function(absent, frame) {
  need_package("testthat", "A performance test")
  if (absent) stop_papi("argument", "`expr` is missing. Give code to count.")
  origin <- repeatable(quote(expr), frame)
  label <- shorten(code_labels(list(origin$code)))
  if (does_no_work(origin$code)) {
    stop_papi(
      "argument", "`", label, "` runs nothing that could be counted again: it ",
      "is a value, a function, or an argument that R evaluates only once. ",
      "Write the call itself, such as fit(x), or pass an argument on as it is."
    )
  }
  if (returns_early(origin$code)) {
    stop_papi("argument", "return() in `", label, "` would leave the test ",
              "before its verdict. Put that code in a function, and call it.")
  }
  c(origin, label = label)
}

# Functions that only hand on the value of an argument.
transparent_calls <- c("{", "(", "force", "identity", "invisible", "try",
                       "suppressMessages", "suppressWarnings")

does_no_work <- function(code) {
  if (calls(code, transparent_calls)) {
    all(vapply(as.list(code)[-1L], does_no_work, NA))
  } else {
    !is.call(code) || calls(code, c("function", "~"))
  }
}

returns_early <- function(code) {
  is.call(code) && "return" %in% all.names(code) &&
    !calls(code, c("function", "local", "quote")) &&
    (calls(code, "return") || any(vapply(as.list(code), returns_early, NA)))
}

# A failure in what was counted outweighs a gap, and a gap is never a pass.
conclude_gate <- function(counts, failure, unchecked = NULL) {
  gaps <- c(note_texts(c(gap_notes(counts), attr(counts, "left_out"))),
            unchecked)
  if (is.null(failure) && length(gaps)) {
    testthat::skip(paste(gaps, collapse = " "))
  }
  lines <- c(failure, note_texts(attr(counts, "caveat")))
  testthat::expect(is.null(failure), paste(lines, collapse = "\n"))
  invisible(plain_table(counts))
}

# Counts that are steady enough to test.

# Counts in the order of `events`: on this machine, else simulated, else NA with
# a reason. The notes in the attributes `left_out` and `caveat` qualify them.
gate_counts <- function(origin, events, scope) {
  of_memory <- tolower(events) == "peak-memory"
  events[of_memory] <- "peak-memory"
  parts <- list(
    if (any(of_memory)) memory_gate_counts(origin, events[of_memory]),
    if (!all(of_memory)) counter_gate_counts(origin, events[!of_memory], scope)
  )
  counts <- bind_tables(parts)
  structure(table_rows(counts, match(events, counts$event)),
            left_out = join_notes(lapply(parts, attr, "left_out")),
            caveat = attr(parts[[2L]], "caveat"))
}

memory_gate_counts <- function(origin, event) {
  tryCatch({
    peak <- keeping_seed(added_peak(origin))
    structure(new_counts(event, peak$bytes, "r"),
              left_out = if (peak$has_others) note("peak_without_others"))
  }, papi_error_unavailable = function(error) {
    new_counts(event, NA, NA, NA, NA, sub("[.]$", "", conditionMessage(error)))
  })
}

counter_gate_counts <- function(origin, events, scope) {
  resolved <- resolve_events(events, scope)
  require_resolved(table_rows(resolved, resolved$status == "unknown"))
  here <- table_rows(resolved, !is.na(resolved$source))
  absent <- table_rows(resolved, is.na(resolved$source))
  parts <- list(
    if (nrow(here)) native_gate_counts(origin, here, scope),
    if (nrow(absent)) simulated_gate_counts(origin, absent, scope)
  )
  counts <- bind_tables(parts)
  structure(
    counts,
    left_out = distinct_notes(join_notes(lapply(parts, attr, "left_out"))),
    caveat = unique(join_notes(lapply(parts, attr, "caveat")))
  )
}

native_gate_counts <- function(origin, resolved, scope) {
  least_counts(open_groups(require_resolved(resolved), scope), origin, 3L)
}

simulated_gate_counts <- function(origin, absent, scope) {
  gaps <- function(rows, why) {
    new_counts(absent$event[rows], NA, NA, NA, NA, paste0(
      absent$reason[rows], ", and it cannot be simulated: ",
      sub("[.]$", "", why)
    ))
  }
  obstacles <- vapply(absent$event, function(event) {
    attr(papi.simulate.avail(event), "reason") %||% ""
  }, "")
  able <- !nzchar(obstacles)
  if (!any(able)) {
    return(gaps(!able, obstacles))
  }
  events <- absent$event[able]
  code <- as.call(list(least_counts_of, origin$code, events, scope))
  counts <- tryCatch(
    simulate_code(code, origin$env, events),
    papi_error_unavailable = function(error) gaps(able, conditionMessage(error))
  )
  structure(bind_tables(list(counts, gaps(!able, obstacles[!able]))),
            left_out = attr(counts, "left_out"),
            caveat = attr(counts, "caveat"))
}

# Runs in the simulation, where all events fit and planning would be slow.
least_counts_of <- function(code, events, scope) {
  resolved <- new_table(event = events, source = "simulated", reason = NA)
  origin <- list(code = substitute(code), env = parent.frame())
  least_counts(list(open_plan(new_plan(resolved, scope))), origin, 2L)
}

# Whatever disturbs a run only adds to its counts. Closes the sets.
least_counts <- function(sets, origin, times) {
  force(sets)
  on.exit(close_sets(sets))
  origin$label <- code_labels(list(origin$code))
  runs <- keeping_seed(steady_runs(sets, with_compiled_loops(origin), times))
  counts <- bind_tables(lapply(runs, `[[`, "counts"))
  scaled <- counts$method %in% "scaled"
  if (any(scaled)) {
    counts[scaled, c("count", "method", "reason")] <-
      list(NA, NA, "it had a counter for only part of the time")
  }
  seconds <- vapply(runs, `[[`, 0, "proc_time")
  dead <- is_dead_count(counts, rep(seconds, each = nrow(runs[[1L]]$counts)))
  if (any(dead)) {
    counts[dead, c("count", "method", "reason")] <- list(NA, NA, paste(
      "its counter read exactly 0, which is not plausible (papi.validate()",
      "tests the counters)"
    ))
  }
  least <- order(counts$count)
  left_out <- lapply(runs, function(run) {
    notes_with(run$notes, c(left_out_codes, "workers_left_out", "forks_only"))
  })
  structure(
    table_rows(counts, least[!duplicated(counts$event[least])]),
    left_out = c(if (all(lengths(left_out) > 0L)) left_out[[1L]],
                 attr(runs, "notes")),
    caveat = if (all(vapply(runs, `[[`, NA, "gc"))) note("always_collected")
  )
}

steady_runs <- function(sets, origin, times) {
  reseed <- function() {
    set.seed(1L, "Mersenne-Twister", "Inversion", "Rejection")
  }
  count <- function(number) {
    reseed()
    count_interleaved(sets, list(origin), 1L, FALSE, TRUE)[[1L]][[1L]]
  }
  warm <- lapply(seq_len(warm_up_runs), function(number) {
    reseed()
    warm_up(origin)[c("seconds", "changes", "loaded")]
  })
  runs <- lapply(seq_len(times), count)
  # An emptied heap may have room for a whole run.
  for (attempt in 1:2) {
    if (!all(vapply(runs, `[[`, NA, "gc"))) break
    collect_garbage()
    runs <- c(runs, list(count()))
  }
  # A change that happens every time, as to a tally, takes no work away.
  if (length(changed_once(warm[[1L]], warm[[2L]])) &&
        is_one_off(warm[[1L]], warm[[2L]]$seconds)) {
    attr(runs, "notes") <- note(
      "one_off_work", expression = origin$label, first = warm[[1L]]$seconds,
      later = warm[[2L]]$seconds, remedy = "let it work on a fresh copy"
    )
  }
  runs
}
