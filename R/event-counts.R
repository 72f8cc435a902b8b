# The table of counts that every result holds.

new_counts <- function(event, count, source, method = "counted", share = 1,
                       reason = NA_character_) {
  new_table(
    event = event, count = as.double(count), source = as.character(source),
    method = as.character(method), share = as.double(share),
    reason = as.character(reason)
  )
}

# Says in the `reason` of some counts what they cover, if that is not all.
limit_counts <- function(counts, rows, label) {
  rows <- intersect(seq_along(counts$event)[rows], which(!is.na(counts$method)))
  if (is.null(label)) {
    return(counts)
  }
  before <- counts$reason[rows]
  counts$reason[rows] <- ifelse(
    is.na(before), label,
    ifelse(grepl(label, before, fixed = TRUE), before,
           paste0(before, ", ", label))
  )
  counts
}

one_thread_label <- "R's thread only"

# What each count covers, or NA for all that its event's name says.
limits_of <- function(counts) {
  limits <- event_trait(counts$event, "covers")
  stated <- which(!is.na(counts[["method"]]) & !is.na(counts[["reason"]]))
  replace(limits, stated, counts[["reason"]][stated])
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
  missed <- left_out_note(trouble, counts)
  run$counts <- limit_noted(counts, missed)
  run$notes <- c(
    run$notes, scaled_note(counts, scaled), missed,
    if (length(c(scaled, gaps)) && .Call(C_machine_is_hybrid)) {
      note("core_types")
    }
  )
  run[names(run) == "trouble"] <- list(NULL)
  run
}

scaled_note <- function(counts, rows) {
  if (length(rows)) note("scaled", events = counts$event[rows])
}

# `share` is 0 unless other threads did enough work to mention.
others_note <- function(share, setting) {
  if (share > 0) note("other_threads", share = share, setting = setting)
}

left_out_codes <- c("other_threads", "children_refused", "children_unsimulated")

# Counts that could not follow threads bear their label from the start.
stay_on_thread <- function(counts) has_limit(counts, one_thread_label)

has_limit <- function(counts, label) {
  any(grepl(label, counts[["reason"]], fixed = TRUE))
}

left_out_note <- function(trouble, counts = NULL) {
  c(others_note(trouble$others_share,
                if (!stay_on_thread(counts)) "threads = \"all\""),
    if (trouble$refused) note("children_refused"),
    if (trouble$children && "simulated" %in% counts$source) {
      note("children_unsimulated")
    },
    if (trouble$children && "r" %in% counts$source) note("forks_only"))
}

# For counts that are read without a look at the time of children.
forks_note <- function(plan) {
  if ("r" %in% plan$source && plan$all_threads) note("forks_only")
}

# Marks the counts that `notes` say have missed work.
limit_noted <- function(counts, notes) {
  of_threads <- event_trait(counts$event, "per_thread")
  limits <- list(
    other_threads = list(of_threads & !stay_on_thread(counts),
                         one_thread_label),
    workers_left_out = list(of_threads, "without the workers"),
    children_refused = list(counts$source %in% c("papi", "perf"),
                            "without some children"),
    children_unsimulated = list(counts$source %in% "simulated",
                                "without children"),
    forks_only = list(counts$source %in% "r", "R and new forks only")
  )
  for (limit in limits[names(limits) %in% note_codes(notes)]) {
    counts <- limit_counts(counts, limit[[1L]], limit[[2L]])
  }
  counts
}

# One note for each reason why counts are missing.
gap_notes <- function(counts) {
  gaps <- which(is.na(counts$count) & !is.na(counts$reason))
  if (length(gaps)) uncounted_notes(counts$event[gaps], counts$reason[gaps])
}

uncounted_notes <- function(events, reasons) {
  groups <- split(events, factor(reasons, unique(reasons)))
  notes_for("not_counted", events = lapply(groups, unique),
            reason = names(groups))
}

# Completes a table whose rows are parts of the counts in `whole`. The share of
# a scaled part is not known.
with_count_columns <- function(table, whole = NULL) {
  local_lenience()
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

# What C makes the counts by thread from: one thread's `table` of those `rows`
# of `counts`, and the reason for a `gap`.
blank_threads <- function(counts, rows) {
  if (length(rows)) {
    list(
      table = bind_columns(
        new_table(pid = rep(0L, length(rows)), thread = 0L, name = ""),
        table_rows(counts, rows)
      ),
      rows = rows, gap = "this thread could not be counted on its own"
    )
  }
}

# Counts for parts of a run, with the rows of `events` repeated for each part.
# A scaled 0 cannot be told from never having had a counter.
part_counts <- function(events, count, scaled) {
  counts <- table_rows(events[c("event", "source", "method", "reason")],
                       rep_len(seq_len(nrow(events)), length(count)))
  gaps <- is.na(count) | count < 0 | (scaled & count == 0)
  counts$count <- replace(count, gaps, NA)
  counts$method <- replace(replace(counts$method, scaled, "scaled"), gaps, NA)
  counts$reason[gaps] <-
    "the counter was taken by another measurement or could not be read"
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
provenance <- function(counts, limits = limits_of(counts)) {
  how <- ifelse(counts$method %in% "estimated", ", estimated", "")
  scaled <- counts$method %in% "scaled"
  how[scaled] <- ifelse(
    is.na(counts$share[scaled]), ", scaled",
    paste0(", scaled from ", format_percent(counts$share[scaled], 2L))
  )
  ifelse(is.na(counts$count), "",
         paste0(counts$source, how, limits_suffix(limits)))
}

limits_suffix <- function(limits) {
  ifelse(is.na(limits), "", paste0(", ", limits))
}

# The distinct limits of some counts.
joint_limits <- function(counts) {
  limits <- limits_of(counts)
  unique(unlist(strsplit(limits[!is.na(limits)], ", ", fixed = TRUE)))
}

# The same for a value that rests on several counts. "papi, scaled" covers
# "papi".
joint_provenance <- function(counts) {
  counts <- table_rows(counts, !is.na(counts$count))
  inexact <- counts$method %in% inexact_methods
  covered <- !inexact & counts$source %in% counts$source[inexact]
  plain <- unique(provenance(counts, NA)[!covered])
  toString(c(paste(plain, collapse = "; "), joint_limits(counts)))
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
  how <- c(intersect(c("estimated", "scaled"), counts$method),
           if (!is.null(counts[["reason"]])) joint_limits(counts))
  paste0(with_unit(counts$event[1L]),
         if (length(sources)) paste0(" [", toString(c(sources, how)), "]"))
}

# Each row's source, with its method unless that was plain counting, and its
# limits.
marked_sources <- function(counts) {
  inexact <- which(counts[["method"]] %in% inexact_methods)
  marked <- replace(
    counts$source, inexact,
    paste0(counts$source[inexact], ", ", counts[["method"]][inexact])
  )
  ifelse(is.na(marked), marked,
         paste0(marked, limits_suffix(limits_of(counts))))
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
  limits <- limits_of(counts)
  limited <- vapply(split(counts$event, limits), function(events) {
    enumerate(unique(events))
  }, "")
  paste0("Source: ", enumerate(unique(counts$source)), ".",
         inexact_text(counts$event, counts$method),
         paste(sprintf(" %s: %s.", limited, names(limited)), collapse = ""))
}
