# The table of counts that every result holds.

new_counts <- function(event, count, source, method = "counted", share = 1,
                       reason = NA_character_) {
  new_table(
    event = event, count = as.double(count), source = as.character(source),
    method = as.character(method), share = as.double(share),
    reason = as.character(reason)
  )
}

# The counts of such a table as a list.
named_counts <- function(counts, names = counts$event) {
  values <- as.list(counts$count)
  names(values) <- names
  values
}

gap_reasons <- c(
  unscheduled = "it was never scheduled on a counter, or too briefly",
  lost = "its counter was taken away, could not be read, or ran backwards"
)

# Writes into a run what C found irregular about it.
explain_trouble <- function(run) {
  trouble <- run$trouble
  counts <- run$counts
  rows <- seq_along(trouble$kind)
  scaled <- rows[trouble$kind == "scaled"]
  gaps <- rows[trouble$kind %in% names(gap_reasons)]
  counts$share[rows] <- trouble$share
  counts$method[scaled] <- "scaled"
  counts$method[gaps] <- NA
  counts$reason[gaps] <- gap_reasons[trouble$kind[gaps]]
  run$counts <- counts
  run$notes <- c(
    run$notes, scaled_note(counts, scaled), left_out_note(trouble),
    if (length(c(scaled, gaps)) && .Call(C_machine_is_hybrid)) {
      note("core_types")
    }
  )
  run["trouble"] <- list(NULL)
  run
}

scaled_note <- function(counts, rows) {
  if (length(rows)) note("scaled", events = counts$event[rows])
}

# `share` is 0 unless other threads did enough work to mention.
others_note <- function(share, setting) {
  if (share > 0) note("other_threads", share = share, setting = setting)
}

left_out_codes <- c("other_threads", "children_refused")

left_out_note <- function(trouble) {
  c(others_note(trouble$others_share, "threads = \"all\""),
    if (trouble$refused > 0L) note("children_refused"))
}

# One note for each reason why counts are missing.
gap_notes <- function(counts) {
  gaps <- which(is.na(counts$count) & !is.na(counts$reason))
  uncounted_notes(counts$event[gaps], counts$reason[gaps])
}

uncounted_notes <- function(events, reasons) {
  groups <- split(events, factor(reasons, unique(reasons)))
  notes_for("not_counted", events = lapply(groups, unique),
            reason = names(groups))
}

# Completes a table whose rows are parts of the counts in `whole`. The share of
# a scaled part is not known.
with_count_columns <- function(table, whole = NULL) {
  at <- match(table[["event"]], whole$event)
  exact <- table[["method"]] %in% c("counted", "estimated")
  columns <- list(share = ifelse(exact, 1, NA_real_),
                  reason = as.character(whole$reason)[at])
  for (name in setdiff(names(columns), names(table))) {
    table[[name]] <- rep_len(columns[[name]], nrow(table))
  }
  table$share <- as.double(table$share)
  table
}

# The latest counts of a set by thread, or NULL if no source follows threads.
# Events of a socket or a device belong to no thread.
thread_counts <- function(set) {
  threads <- .Call(C_set_threads, set)
  plan <- .Call(C_set_plan, set)
  if (is_failure(threads) || length(threads$thread) == 0L) {
    return(NULL)
  }
  each <- function(x) rep(x, each = length(plan$event))
  table <- new_table(
    pid = each(threads$pid), thread = each(threads$thread),
    name = each(threads$name), event = plan$event, count = threads$count,
    source = plan$source,
    method = ifelse(threads$share %in% 1, "counted", "scaled"),
    share = threads$share
  )
  table$method[is.na(table$count)] <- NA
  table$reason <- ifelse(is.na(table$count), gap_reasons[["lost"]],
                         NA_character_)
  table_rows(table,
             !table$source %in% c("os", "r") &
               event_trait(table$event, "per_thread"))
}

# Counts for parts of a run, with the rows of `events` repeated for each part.
# A scaled 0 cannot be told from never having had a counter.
part_counts <- function(events, count, scaled) {
  counts <- table_rows(events[c("event", "source", "method")],
                       rep_len(seq_len(nrow(events)), length(count)))
  gaps <- is.na(count) | count < 0 | (scaled & count == 0)
  counts$count <- replace(count, gaps, NA)
  counts$method <- replace(replace(counts$method, scaled, "scaled"), gaps, NA)
  counts$reason <- c(
    NA, "the counter was taken by another measurement or could not be read"
  )[1L + gaps]
  counts
}

# A run (see window.R) from what C's read or stop gave.
stopped_run <- function(set, value) {
  run <- .Call(C_set_plan, set)$run
  if (is.double(value)) value <- list(count = value)
  run$counts$count <- unname(value$count)
  if (is.null(value$trouble)) {
    return(run)
  }
  run$trouble <- value$trouble
  explain_trouble(run)
}

# Where counts came from, and how exact they are, in words.

# Where each count came from, in a few words.
provenance <- function(counts) {
  how <- ifelse(counts$method %in% "estimated", ", estimated", "")
  scaled <- counts$method %in% "scaled"
  how[scaled] <- ifelse(
    is.na(counts$share[scaled]), ", scaled",
    paste0(", scaled from ", format_percent(counts$share[scaled], 2L))
  )
  ifelse(is.na(counts$count), "", paste0(counts$source, how))
}

# The same for a value that rests on several counts. "papi, scaled" covers
# "papi".
joint_provenance <- function(counts) {
  counts <- table_rows(counts, !is.na(counts$count))
  inexact <- counts$method %in% inexact_methods
  covered <- !inexact & counts$source %in% counts$source[inexact]
  paste(unique(provenance(counts)[!covered]), collapse = "; ")
}

# The `source` and `method` in what provenance() gave, which is all that a
# comparison keeps of them.
read_provenance <- function(origins) {
  words <- strsplit(as.character(origins), ",? ")
  new_table(source = vapply(words, `[`, "", 1L),
            method = vapply(words, `[`, "", 2L))
}

# An event's name, its unit and where its counts came from.
event_heading <- function(counts) {
  sources <- unique(counts$source[!is.na(counts$source)])
  how <- intersect(c("estimated", "scaled"), counts$method)
  paste0(with_unit(counts$event[1L]),
         if (length(sources)) paste0(" [", toString(c(sources, how)), "]"))
}

# Each row's source, with its method unless that was plain counting.
marked_sources <- function(counts) {
  inexact <- which(counts[["method"]] %in% inexact_methods)
  replace(counts$source, inexact,
          paste0(counts$source[inexact], ", ", counts[["method"]][inexact]))
}

inexact_methods <- c(Estimated = "estimated", Scaled = "scaled",
                     Sampled = "sampled")

# Sentences that name the events whose `methods` are inexact.
inexact_text <- function(events, methods) {
  named <- vapply(inexact_methods, function(method) {
    enumerate(unique(events[methods %in% method]))
  }, "")
  sentences <- paste0(" ", names(named), ": ", named, ".")
  paste(sentences[nzchar(named)], collapse = "")
}

sources_line <- function(counts) {
  counts <- table_rows(counts, !is.na(counts$count))
  paste0("Source: ", enumerate(unique(counts$source)), ".",
         inexact_text(counts$event, counts$method))
}
