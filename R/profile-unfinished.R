# Recordings whose sampler cannot be asked how it went: those of a job that was
# killed or is still running, and those that were taken from outside.

# Adds what the sampler would have reported. `held` is from held_files() in C.
unfinished_recording <- function(records, held = NULL) {
  recording <- with_objects(read_records(records), held)
  samples <- recording$samples
  own <- table_rows(recording$processes, 1L)
  c(recording, list(
    threads = character(), overflow = FALSE, displaced = FALSE, cut = FALSE,
    unwound = nrow(recording$natives) > 0L, late = 0, period = NA_real_,
    pooled = 0,
    elapsed = 1e9 * max(0, samples$time[samples$process == 1L]),
    own_cpu = 1e9 * own$own_cpu,
    threads_cpu = 1e9 * max(0, own$cpu - own$own_cpu),
    children_cpu = 0, is_unfinished = TRUE
  ))
}

# `session` has what new_profile_session() would, where it differs from that of
# an explanation.
sampled_from <- function(recording, session, notes = NULL, complete = TRUE) {
  session <- utils::modifyList(list(
    event = "elapsed", causes = TRUE, native = FALSE, all_threads = TRUE,
    stepped = FALSE, settings = list(period = Inf), events = character()
  ), session)
  events <- if (!session$causes) session$event
  counts <- table_rows(new_counts(session$event, NA_real_,
                                  c(session$sources, "os")[1L]),
                       seq_along(events))
  sampled <- profile_from_recording(recording, session,
                                    list(counts = counts, notes = notes),
                                    complete)
  c(sampled, list(is_unfinished = TRUE, run = list(counts = counts),
                  peak_memory =
                    if (isTRUE(session$is_whole)) recording$processes$peak[1L]))
}

explain_recording <- function(recording, session, notes = NULL) {
  explain_sampled(sampled_from(recording, session, notes), session)
}

# The bytes are the sum of the samples.
explain_sampled <- function(sampled, session) {
  marks <- sampled$allocations
  sampled$run$counts <- new_counts(
    "bytes-allocated",
    if (!"bytes-allocated" %in% session$events) NA_real_ else
      sum(marks$count[marks$process == 1L]), "r", "sampled"
  )
  x <- keep_explanation(sampled)
  with_notes(x, notes_without(kept_notes(x), "not_counted"))
}

r_types <- c("2" = "pairlist", "3" = "function", "4" = "environment",
             "5" = "promise",
             "6" = "call", "10" = "logical", "13" = "integer", "14" = "double",
             "15" = "complex", "16" = "character", "17" = "...", "19" = "list",
             "20" = "expression", "22" = "externalptr", "24" = "raw",
             "25" = "S4")

# From a census of each process, the largest first. This package's are left out.
recorded_variables <- function(recording) {
  found <- table_rows(recording$variables,
                      !recording$variables$package %in% "pbdPAPI")
  found <- table_rows(found, order(-found$bytes))
  new_table(
    pid = recording$processes$pid[match(found$census, recording$processes$id)],
    name = found$name,
    within = ifelse(is.na(found$within) | startsWith(found$within, "package:"),
                    first_known(found$within, found$package),
                    call_labels(found$within)),
    type = first_known(unname(r_types[as.character(found$type)]), "other"),
    length = replace(found$length, found$length < 0, NA), bytes = found$bytes,
    is_whole = found$is_whole == 1,
    is_packages = (is.na(found$within) & !is.na(found$package)) |
      startsWith(found$within, "package:") %in% TRUE
  )
}
