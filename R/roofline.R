# papi.roofline() and its result.

#' How near code comes to what this machine can do
#'
#' Places each expression under a roofline: the most floating-point operations
#' per second that this machine can give to code which does that many operations
#' for each byte of memory traffic. It tells whether memory or arithmetic limits
#' the code, and how much is left to gain. It needs no hardware counters.
#'
#' **Each expression runs more than once**: at least five times in the caller's
#' frame, and two or three times in a [simulation][papi.simulate], where it is
#' tens to hundreds of times slower. Choose inputs that take between a
#' millisecond and a second. Every run starts from the same random seed, and
#' your seed is left as it was.
#'
#' @section Time and caches:
#' The time is that of the fastest native run, after two that let R compile the
#' code. Garbage is collected and the caches are displaced before each run, and
#' the simulation starts with empty caches too. So time and bytes describe the
#' same cold start, and data that fit in the cache are still read once. To see
#' code with its data in the cache, repeat it inside the expression.
#'
#' @section Operations and bytes:
#' Operations are those of all threads. They come from hardware counters that
#' miss no kind of operation and are within a tenth of the simulation. Else they
#' come from the simulation, which has them on x86-64 only, or as a last resort
#' from counters, marked with what those leave out.
#'
#' Bytes always come from the simulation, with this machine's cache sizes:
#' counters of cache misses leave out prefetched lines and write-backs, and
#' those of the memory controller count every program on the socket. They are
#' the cache lines that the last level reads, also in order to overwrite them,
#' and the changed lines that it writes back before the code ends. So `x + y`
#' moves up to 32 bytes for each element. They are an estimate, for these
#' reasons:
#'
#' * The model has the whole last level to itself, and no prefetching. A
#'   virtual machine often shares that cache with others.
#' * The kernel's work, such as clearing fresh pages, takes time but is not
#'   simulated.
#' * The simulated processor has no AVX-512, and BLAS and OpenMP get one thread
#'   there. A library may pick other kernels and blocks than it does natively.
#'
#' A count that cannot be had is `NA` with a note, as is all that follows from
#' it. That includes the counts of code that works in child processes.
#'
#' @section The ceilings:
#' Both are measured here in about two seconds, as the best of many short
#' trials, with as many threads as the expression kept busy. They are remembered
#' until R ends, unless the machine was too busy to measure them.
#'
#' `peak` is the rate of double-precision multiply-adds in the widest vector
#' instructions that the processor has. Code without vector instructions, which
#' includes most of R's own, reaches a small part of it. `bandwidth` is that of
#' the triad `a = b + s * c` on arrays several times the size of the cache, in
#' at most a quarter of the free memory. Like `bytes`, it counts 32 bytes for
#' each element. The STREAM benchmark counts 24, and so reports three quarters
#' of it.
#'
#' @param ... Expressions, with or without names.
#' @param setup An expression that is evaluated first, here and in each
#'   simulation, and is not measured. It is for what cannot travel to the
#'   simulation, such as an external pointer or a connection.
#' @param remeasure Flag: measure the ceilings even if they are remembered?
#' @return A data frame of class `papi_roofline`, with a row for each
#'   `expression`:
#'
#'   | column | meaning |
#'   |---|---|
#'   | `flops` | floating-point operations |
#'   | `bytes` | bytes to and from memory |
#'   | `intensity` | `flops / bytes` |
#'   | `real_time` | seconds |
#'   | `flops_per_second` | `flops / real_time` |
#'   | `roof` | the attainable rate, `min(peak, intensity * bandwidth)` |
#'   | `bound` | `"memory"` or `"arithmetic"`: which of those is the lower |
#'   | `threads` | how many threads the code kept busy |
#'   | `peak`, `bandwidth` | operations and bytes per second for that many |
#'   | `instructions` | the instructions that reached those ceilings |
#'   | `event`, `source`, `method`, `reason` | how `flops` was counted |
#'
#'   `as.data.frame()` gives the same rows as a plain table, with `flops` also
#'   as the `count` of [tidy counts][papi_output]. `plot()` draws the roofs and
#'   the expressions on logarithmic axes.
#' @seealso [papi.explain()] and [papi.profile()] tell where the time goes in
#'   code that is far below its roof.
#' @examples
#' \donttest{
#' if (papi.simulate.avail("PAPI_FP_OPS")) {
#'   v <- runif(1e6)
#'   m <- matrix(runif(4e4), 200)
#'   x <- papi.roofline(sum = sum(v), product = m %*% m)
#'   print(x)
#'   plot(x)
#' }
#' }
#' @order 1
#' @export
papi.roofline <- function(..., setup = NULL, remeasure = FALSE) {
  frame <- environment()
  origins <- roofline_origins(frame)
  remeasure <- check_flag(remeasure, "remeasure")
  if (in_simulation()) {
    stop_papi("state", "A roofline needs real times. Call papi.roofline() ",
              "outside papi.simulate(); it simulates what it needs.")
  }
  counters <- roofline_counters()
  setup <- if (!is.null(substitute(setup))) repeatable(quote(setup), frame)
  keeping_seed({
    if (is.null(globalenv()$.Random.seed)) set.seed(NULL)
    if (!is.null(setup)) {
      setup$seed <- globalenv()$.Random.seed
      run_origin(setup)
    }
    # All are timed first, so that an error in one costs no simulation.
    timings <- lapply(origins, cold_timing, cache_displacer())
    counts <- Map(roofline_counts, origins, timings, list(counters),
                  list(setup))
  })
  threads <- unique(vapply(timings, `[[`, 0L, "threads"))
  new_roofline(names(origins), timings, counts,
               lapply(threads, ceilings_for, remeasure))
}

roofline_origins <- function(frame) {
  origins <- dot_origins(frame)
  if (length(origins) == 0L) {
    stop_papi("argument", "Give papi.roofline() at least one expression.")
  }
  Map(function(origin, label) {
    # A misspelt argument would otherwise be measured.
    if (!is.language(origin$code)) {
      stop_papi("argument", "`", shorten(label), "` is a value, not code to ",
                "measure. Besides expressions, papi.roofline() takes only ",
                "`setup` and `remeasure`.")
    }
    c(resolved_origin(origin), label = label)
  }, origins, names(origins))
}

# `timings` and `counts` have an element for each label, and `ceilings` one for
# each number of threads. Each element has its `notes`.
new_roofline <- function(labels, timings, counts, ceilings) {
  time <- stack_tables(timings, c("real_time", "threads"))
  flops <- bind_tables(lapply(counts, `[[`, "flops"))
  bytes <- vapply(counts, `[[`, 0, "bytes")
  tops <- stack_tables(ceilings,
                       c("threads", "peak", "bandwidth", "instructions"))
  tops <- table_rows(tops, match(time$threads, tops$threads))
  intensity <- ifelse(bytes > 0, flops$count / bytes, NA_real_)
  roof <- pmin(tops$peak, intensity * tops$bandwidth)
  bound <- c("memory", "arithmetic")[1L + (roof == tops$peak)]
  table <- bind_columns(new_table(
    expression = labels, flops = flops$count, bytes = bytes,
    intensity = intensity, real_time = time$real_time,
    flops_per_second = flops$count / time$real_time, roof = roof,
    bound = replace(bound, flops$count %in% 0, NA)
  ), tops, flops[c("event", "source", "method", "reason")])
  new_result(table, "papi_roofline",
             notes_of_runs(c(timings, counts, ceilings)))
}

# The chart of a roofline, in GFLOP/s against FLOP/byte.

#' @rdname papi.roofline
#' @export
plot.papi_roofline <- function(x, ...) {
  local_lenience()
  shown <- if (is_whole_roofline(x)) which(x$intensity > 0)
  if (length(shown) == 0L) {
    stop_papi("state", "There is nothing to plot. It takes all the columns of ",
              "a roofline, and an expression with both operations and bytes.")
  }
  points <- table_rows(plain_table(x), shown)
  rate <- points$flops_per_second / 1e9
  tops <- roofline_ceilings(points)
  ridges <- tops$peak / tops$bandwidth
  xlim <- range(points$intensity / 3, points$intensity * 3, ridges / 10,
                ridges * 10)
  local_par(mar = c(5.5, 5.5, 2.5, 1), las = 1L)
  do.call(graphics::plot.default, utils::modifyList(list(
    x = points$intensity, y = rate, type = "n", log = "xy", xlim = xlim,
    ylim = with_headroom(range(rate / 2, rate, tops$peak / 1e9,
                               xlim[1L] * tops$bandwidth / 1e9),
                         nrow(tops) + 1L, "y"),
    axes = FALSE, frame.plot = TRUE, main = "Roofline", cex.main = 1,
    xlab = "Intensity (FLOP/byte)", ylab = ""
  ), list(...)))
  graphics::grid(lty = 1L, col = "grey92", equilogs = FALSE)
  number_axis(1L)
  number_axis(2L)
  if (!"ylab" %in% ...names()) graphics::title(ylab = "GFLOP/s", line = 4)
  colours <- chart_colours(nrow(tops))
  draw_roofs(tops, colours)
  colours <- colours[match_rows(points[c("peak", "bandwidth")],
                                tops[c("peak", "bandwidth")])]
  graphics::segments(points$intensity, rate, points$intensity,
                     points$roof / 1e9, lty = 3L, col = colours)
  graphics::points(points$intensity, rate, pch = 19L, col = colours)
  label_points(points$intensity, rate, shorten_apart(points$expression, 24L))
  footnote(c(roofline_sources(points), if (length(shown) < nrow(x)) {
    paste("not shown:", enumerate(shorten(x$expression[-shown], 24L)))
  }))
  invisible(x)
}

draw_roofs <- function(tops, colours) {
  ends <- graphics::grconvertX(0:1, "npc")
  for (at in seq_len(nrow(tops))) {
    intensity <- sort(c(ends, tops$peak[at] / tops$bandwidth[at]))
    graphics::lines(intensity,
                    pmin(tops$peak[at], intensity * tops$bandwidth[at]) / 1e9,
                    col = colours[at], lwd = 2)
  }
  graphics::legend(
    "topleft", bty = "n", cex = 0.8, col = colours, lwd = 2,
    legend = paste0(tops$label, ": ", three_digits(tops$bandwidth / 1e9),
                    " GB/s, ", three_digits(tops$peak / 1e9), " GFLOP/s (",
                    tops$instructions, ")")
  )
}

# Each label goes beside its point, and lower if another is in its way.
label_points <- function(x, y, labels, size = 0.8) {
  width <- graphics::strwidth(labels, "inches", cex = size)
  height <- size * graphics::par("csi")
  left <- graphics::grconvertX(x, to = "inches") + 0.08
  flipped <- left + width > graphics::grconvertX(1, "npc", "inches")
  left[flipped] <- (left - width - 0.16)[flipped]
  level <- graphics::grconvertY(y, to = "inches")
  placed <- integer()
  for (at in order(-level)) {
    near <- placed[left[placed] < left[at] + width[at] &
                     left[at] < left[placed] + width[placed]]
    level[at] <- min(level[at], level[near] - 0.8 * height)
    placed <- c(placed, at)
  }
  graphics::text(graphics::grconvertX(left, "inches"),
                 graphics::grconvertY(level, "inches"), labels, adj = 0,
                 cex = size, xpd = NA)
}

# A roofline as text and as a table.

roofline_columns <- c(
  "expression", "flops", "bytes", "intensity", "real_time", "flops_per_second",
  "roof", "bound", "threads", "peak", "bandwidth", "instructions", "event",
  "source", "method", "reason"
)

# Selecting columns keeps the class.
is_whole_roofline <- function(x) {
  nrow(x) > 0L && all(roofline_columns %in% names(x)) && !anyNA(x$expression)
}

#' @rdname papi.roofline
#' @param x A `papi_roofline`.
#' @param row.names,optional Ignored.
#' @export
as.data.frame.papi_roofline <- function(x, row.names = NULL, optional = FALSE,
                                        ...) {
  local_lenience()
  table <- plain_table(x)
  if (!all(roofline_columns %in% names(x))) {
    return(table)
  }
  table$count <- table$flops
  table <- with_count_columns(table)
  # papi.compare() takes any column before `event` for a key.
  table[union(c("expression", names(formals(new_counts))), names(table))]
}

#' @export
result_notes.papi_roofline <- function(x) {
  if (!is_whole_roofline(x)) {
    return(kept_notes(x))
  }
  note_on <- function(code, rows, ...) {
    rows <- which(rows)
    if (length(rows)) note(code, expressions = x$expression[rows], ...)
  }
  short <- x$real_time < 5e-5 & x$flops > 0
  reached <- x$flops_per_second / x$roof
  above <- reached > 1
  c(note_on("no_flops", x$flops == 0), note_on("too_short", short),
    note_on("above_roof", above & x$bound == "memory", bound = "memory"),
    note_on("above_roof", above & x$bound != "memory", bound = "arithmetic"),
    note_on("far_below_roof", reached < 0.25 & !short),
    kept_notes(x))
}

three_digits <- function(x) format_number(signif(x, 3L), 3L)

# A row for each number of threads, or more if results were bound together.
roofline_ceilings <- function(x) {
  table <- plain_table(x)[c("threads", "peak", "bandwidth", "instructions")]
  table <- table_rows(table, !duplicated(group_rows(table)))
  table <- table_rows(table, order(table$threads))
  table$label <- paste(table$threads,
                       ifelse(table$threads == 1L, "thread", "threads"))
  table
}

roofline_sources <- function(x) {
  sources <- unique(marked_sources(x)[!is.na(x$flops)])
  c(if (length(sources)) paste("FLOPs:", enumerate(sources)),
    if (!all(is.na(x$bytes))) "bytes: simulated",
    "time: native, from cold caches")
}

#' @export
print.papi_roofline <- function(x, ...) {
  local_lenience()
  if (!is_whole_roofline(x)) {
    print(plain_table(x))
    return(invisible(x))
  }
  tops <- roofline_ceilings(x)
  reached <- ifelse(x$roof > 0, x$flops_per_second / x$roof, NA)
  columns <- Filter(length, list(
    "FLOP/byte" = three_digits(x$intensity),
    "GFLOP/s" = three_digits(x$flops_per_second / 1e9),
    roof = three_digits(x$roof / 1e9),
    reached = format_percent(reached, 2L), bound = paste(x$bound),
    threads = if (nrow(tops) > 1L) paste(x$threads),
    time = format_seconds(x$real_time), bytes = format_bytes(x$bytes)
  ))
  writeLines(c(
    block_lines(key_columns(unclass(x)["expression"], 16L),
                Map(c, names(columns), columns), "bound"),
    "",
    wrap_lines(paste0(
      "Ceilings for ", tops$label, ": ", three_digits(tops$peak / 1e9),
      " GFLOP/s (", tops$instructions, ") and ",
      three_digits(tops$bandwidth / 1e9), " GB/s, which meet at ",
      three_digits(tops$peak / tops$bandwidth), " FLOP/byte."
    )),
    wrap_lines(paste0("Source of ",
                      paste(roofline_sources(x), collapse = "; "), ".")),
    note_lines(result_notes(x))
  ))
  invisible(x)
}
