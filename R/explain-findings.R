# The patterns that the explainer looks for in its evidence. Pure. Each rule
# gives NULL, or the seconds at stake and the values that word its finding.

least_share <- 0.15
least_stake <- 0.05
least_samples <- 5L

# A table of the three findings about the code that matter most, and then of one
# about the machine.
all_findings <- function(evidence) {
  samples <- evidence$samples
  total <- sum(samples$seconds)
  # A busy machine is not to hide what is wrong with the code.
  working <- total - seconds_in(samples, "starved")
  least <- max(least_stake, least_share * working)
  by_place <- split(seq_len(nrow(samples)), samples$place)
  hot <- Filter(function(rows) sum(samples$seconds[rows]) >= least / 10,
                by_place)
  found <- Reduce(c, init = list(), lapply(hot, function(rows) {
    line_findings(evidence, seq_len(nrow(samples)) %in% rows)
  }))
  found <- c(merge_findings(found), collector_finding(evidence, found, working))
  found <- Filter(function(one) one$seconds >= least, found)
  found <- utils::head(found[order(-vapply(found, `[[`, 0, "seconds"))], 3L)
  found <- c(found, starved_finding(samples, total))
  bind_tables(c(list(no_findings), lapply(found, worded_finding, total)))
}

no_findings <- data.frame(
  code = character(), file = character(), line = integer(), share = double(),
  evidence = character(), advice = character(), seconds = double(),
  name = character()
)

worded_finding <- function(one, total) {
  words <- do.call(finding_wordings[[one$code]], one$values)
  more <- if (length(one$other_lines)) also_at_text(one$other_lines)
  new_table(
    code = one$code, file = one$at$file, line = one$at$line,
    share = one$seconds / total, evidence = paste0(words[[1L]], more),
    advice = words[[2L]], seconds = one$seconds, name = one$at$name
  )
}

# `samples` are those at its place, and `...` the values for its wording.
candidate <- function(code, samples, seconds, ...) {
  at <- lapply(samples[c("file", "line", "name", "loop", "place")], `[`,
               which.max(samples$seconds))
  list(list(code = code, at = at, seconds = seconds, values = list(...)))
}

seconds_in <- function(samples, causes) {
  sum(samples$seconds[samples$cause %in% causes])
}

# The value of `column` with the most seconds, among `rows`.
commonest <- function(samples, column, rows = TRUE) {
  rows <- which(rep_len(rows, nrow(samples)) & !is.na(samples[[column]]))
  values <- samples[[column]][rows]
  sums <- sum_by(samples$seconds[rows], match(values, values), length(values))
  values[which.max(sums)][1L]
}

# A pattern with a remedy of its own rules out the general ones.
line_findings <- function(evidence, rows) {
  samples <- table_rows(evidence$samples, rows)
  marks <- table_rows(evidence$marks, evidence$marks$place == samples$place[1L])
  running <- table_rows(samples, !samples$cause %in% c("waiting", "starved") &
                          !samples$compiling)
  if (nrow(running) < least_samples) {
    return(waiting_finding(samples, evidence$beside))
  }
  special <- c(growth_finding(running, marks) %||% copy_finding(running, marks),
               frame_finding(running, marks))
  c(
    special %||% interpreter_finding(running, marks) %||%
      allocation_finding(running, marks),
    blas_finding(running), native_finding(running, evidence$text),
    waiting_finding(samples, evidence$beside),
    if (!length(special)) counter_finding(running, evidence$metrics(rows))
  )
}

# Allocating and filling memory goes at least this fast, in bytes a second. Time
# beyond that is not the allocations' doing.
slowest_fill <- 5e7

growth_finding <- function(samples, marks) {
  trend <- commonest(samples, "trend")
  marks <- table_rows(marks, marks$trend %in% trend)
  moving <- samples$trend %in% trend & samples$cause != "interpreter"
  seconds <- min(sum(samples$seconds[moving]), sum(marks$bytes) / slowest_fill)
  if (!is.na(trend) && seconds >= 0.15 * sum(samples$seconds)) {
    candidate(if (trend > 0L) "growing_object" else "shrinking_object", samples,
              seconds, least = min(marks$size), most = max(marks$size),
              bytes = sum(marks$bytes), text = samples$text[1L])
  }
}

copy_finding <- function(samples, marks) {
  copying <- seconds_in(samples, "copy")
  large <- table_rows(marks, marks$size >= 1e4)
  large$seconds <- large$bytes
  size <- commonest(large, "size")
  times <- sum(large$bytes[large$size %in% size]) / size
  # Fresh pages are part of the price of a copy.
  seconds <- min(copying + seconds_in(samples, "memory"),
                 sum(large$bytes) / slowest_fill)
  others <- sum(samples$seconds) - seconds_in(samples, "memory")
  if (isTRUE(times >= 10) && copying > 0.3 * others) {
    candidate("repeated_copy", samples, seconds, size = size, times = times,
              copying = copying)
  }
}

# One call on a large table is mostly vectorised work. Many calls show as the
# interpreter's time, or as many allocations.
frame_finding <- function(samples, marks) {
  inside <- table_rows(samples, !is.na(samples$method))
  seconds <- sum(inside$seconds)
  if (nrow(inside) < least_samples) {
    return(NULL)
  }
  marks <- table_rows(marks, !is.na(marks$method))
  interpreted <- seconds_in(inside, "interpreter") >= 0.25 * seconds
  looped <- sum(inside$seconds[inside$looped]) >= 0.5 * seconds
  # The loops of a package are out of sight.
  in_package <- is.na(inside$line[1L]) ||
    isFALSE(commonest(inside, "in_base"))
  many <- if (looped) interpreted || sum(marks$bytes / marks$size) >= 1000 else
    interpreted && in_package
  if (many && seconds >= 0.5 * sum(samples$seconds)) {
    candidate("data_frame_in_loop", inside, seconds,
              method = commonest(inside, "method"), inside = seconds,
              interpreter = seconds_in(inside, "interpreter") / seconds)
  }
}

interpreter_finding <- function(samples, marks) {
  total <- sum(samples$seconds)
  interpreted <- samples$cause == "interpreter"
  interpreter <- sum(samples$seconds[interpreted])
  # Single values are allocated and collected too, and leave few marks.
  small <- sum(marks$bytes[marks$size >= 4096]) / slowest_fill < total
  seconds <- interpreter + if (small) seconds_in(samples, "memory") else 0
  if (seconds < 0.5 * total || interpreter < 0.15 * total) {
    return(NULL)
  }
  mostly <- function(rows) {
    sum(samples$seconds[interpreted & rows]) >= 0.5 * interpreter
  }
  leaf <- commonest(samples, "leaf", interpreted)
  share <- interpreter / total
  if (mostly(samples$recursive)) {
    candidate("recursion", samples, seconds, name = commonest(samples, "name"),
              interpreter = share)
  } else if (mostly(samples$looped & samples$depth <= 3L)) {
    called <- commonest(samples, "called", interpreted)
    in_library <- mostly(samples$called %in% setdiff(called,
                                                   c(NA, apply_functions)))
    candidate("scalar_loop", samples, seconds, interpreter = share,
              inside = if (in_library) called else NA, vectorised = in_library)
  } else if (mostly(samples$leaf == leaf & is_out_of_sight(samples))) {
    candidate("scalar_loop", samples, seconds, interpreter = share,
              inside = leaf, vectorised = FALSE)
  } else if (mostly(samples$looped)) {
    candidate("call_overhead", samples, seconds, interpreter = share,
              callee = commonest(samples, "called"))
  }
}

# Only a loop keeps the interpreter in one function for long, so that needs no
# text to show it.
is_out_of_sight <- function(samples) samples$depth > 0L | is.na(samples$text)

allocation_finding <- function(samples, marks) {
  allocating <- samples$cause == "memory" & samples$looped &
    samples$leaf != "gc"
  seconds <- sum(samples$seconds[allocating])
  collecting <- sum(samples$seconds[samples$gc])
  if (seconds < 0.6 * sum(samples$seconds)) {
    return(NULL)
  }
  if (collecting >= 0.3 * sum(samples$seconds)) {
    candidate("garbage_collection", samples, seconds, collecting = collecting,
              here = collecting, bytes = sum(marks$bytes), called = FALSE)
  } else {
    candidate("repeated_allocation", samples, seconds, allocating = seconds,
              bytes = sum(marks$bytes))
  }
}

# The reference BLAS does its work in the very routine that was called. Others
# hand it on to kernels, even if they export nothing that tells who they are.
blas_finding <- function(samples) {
  in_blas <- samples$cause == "blas" & samples$is_plain &
    grepl("^i?[sdcz][a-z0-9]{2,5}_$", samples$routine)
  if (any(in_blas)) {
    candidate("reference_blas", samples, sum(samples$seconds[in_blas]),
              routine = commonest(samples, "native", in_blas),
              library = commonest(samples, "object", in_blas))
  }
}

# Time in an installed package's native code is what a good program looks like.
native_finding <- function(samples, text) {
  own <- samples$cause == "compiled" & !is.na(samples$native) &
    !is_system_library(samples$object) &
    (is_users_source(samples$native_file, text) | samples$is_own)
  native <- commonest(samples, "native", own)
  if (is.na(native)) {
    return(NULL)
  }
  inside <- own & samples$native %in% native
  line <- commonest(samples, "native_line", inside)
  on_line <- inside & samples$native_line %in% line
  file <- commonest(samples, "native_file", on_line)
  candidate("compiled_hot_spot", samples, sum(samples$seconds[own]),
            native = native, library = commonest(samples, "object", inside),
            inside = sum(samples$seconds[inside]), file = file, line = line,
            text = trimws(source_text(list(text = text), file, line)),
            on_line = sum(samples$seconds[on_line]))
}

# To wait for workers that are busy is what parallel code should do.
waiting_finding <- function(samples, beside) {
  waits <- samples$cause == "waiting"
  seconds <- sum(samples$seconds[waits])
  leaf <- commonest(samples, "leaf", waits)
  outside <- leaf %in% c("Sys.sleep", "system", "system2")
  if (any(waits) && (outside || sum(beside) < 0.5 * seconds)) {
    candidate("waiting", samples, seconds, waited = seconds, inside = leaf)
  }
}

counter_finding <- function(samples, metrics) {
  seconds <- sum(samples$seconds)
  if (isTRUE(is_memory_bound(metrics))) {
    candidate("cache_misses", samples, seconds,
              figures = note_texts(memory_evidence(metrics)))
  } else if (isTRUE(metrics["branch_mpki"] >= 10)) {
    candidate("branch_misses", samples, seconds,
              misses = metrics[["branch_mpki"]])
  }
}

# The lines of one loop, or of one recursive function, are one finding.
merge_findings <- function(findings) {
  findings <- findings[order(-vapply(findings, `[[`, 0, "seconds"))]
  keys <- lapply(findings, function(one) {
    whole <- one$code %in% c("scalar_loop", "recursion", "data_frame_in_loop")
    c(one$code, if (whole) one$at[c("file", "name", "loop")] else one$at$place)
  })
  lapply(unname(split(findings, match(keys, keys))), function(group) {
    first <- group[[1L]]
    first$seconds <- sum(vapply(group, `[[`, 0, "seconds"))
    first$other_lines <- sort(unlist(lapply(group[-1L], function(one) {
      one$at$line
    })))
    first
  })
}

# R enlarges its heap by a few full collections, however good the code is.
settling_seconds <- 0.25

# Collections fall on the lines that allocate, as often as those do.
collector_finding <- function(evidence, findings, working) {
  told <- vapply(findings, function(one) one$at$place, 0)
  samples <- evidence$samples
  collecting <- table_rows(samples, samples$gc & samples$cause != "starved")
  untold <- table_rows(collecting, !collecting$place %in% told)
  called <- commonest(untold, "leaf") %in% "gc"
  least <- max(0.3 * working, if (!called) settling_seconds)
  if (sum(untold$seconds) < least || nrow(untold) == 0L) {
    return(NULL)
  }
  place <- commonest(untold, "place")
  here <- table_rows(untold, untold$place == place)
  candidate("garbage_collection", here, sum(untold$seconds),
            collecting = sum(collecting$seconds), here = sum(here$seconds),
            bytes = sum(evidence$marks$bytes[evidence$marks$place == place]),
            called = commonest(here, "leaf") %in% "gc")
}

starved_finding <- function(samples, total) {
  seconds <- seconds_in(samples, "starved")
  if (seconds >= max(least_stake, 0.3 * total)) {
    nowhere <- list(file = NA_character_, line = NA_integer_,
                    name = NA_character_)
    list(list(code = "starved", at = nowhere, seconds = seconds,
              values = list(waited = seconds)))
  }
}
