job_lines <- c(
  "work <- function(x) {", "  for (i in seq_along(x)) {", "    y <- first(i)",
  "    z <- second(i)", "  }", "  last(x)", "}"
)

# An explanation of job.R from evidence that is written by hand. `spent` has
# seconds, named "cause: stack", which become samples of 10 ms. `sizes` are the
# allocations of the stack `allocating`, spread over the run.
explanation_of <- function(spent, sizes = double(),
                           allocating = "work job.R:3; c",
                           beside = 0, events = double(), c_text = NULL) {
  parts <- do.call(rbind, strsplit(names(spent), ": ", fixed = TRUE))
  at <- rep(seq_along(spent), round(spent * 100))
  text <- new_table(file = rep("job.R", 7L), line = 1:7, text = job_lines)
  profile <- profile_of(
    stats::setNames(rep(1e7, length(at)), parts[at, 2L]), "elapsed",
    method = "timer", period = 1e7, text = bind_tables(list(text, c_text)),
    columns = list(cause = parts[at, 1L], time = seq_along(at) / 100,
                   resident = 1e8)
  )
  totals <- c("bytes-allocated" = sum(sizes), events)
  profile$run <- list(counts = new_counts(names(totals), totals, "perf"))
  profile$advances <- t(replicate(length(at), totals / length(at), "array"))
  dim(profile$advances) <- c(length(at), length(totals))
  colnames(profile$advances) <- names(totals)
  profile$beside <- c(threads = 0, children = beside * 1e9)
  profile$allocations <- list(
    samples = new_table(time = seq_along(sizes) / length(sizes) * sum(spent),
                        stack = 1L, weight = sizes, size = sizes),
    frames = frames_of(allocating)
  )
  new_explanation(profile, 1.2e8, "/installed")
}

# Of a machine that others are using too, only the code's own findings.
own_findings <- function(x) x$findings[x$findings$code != "starved", ]

main_cause <- function(row) {
  causes <- setdiff(explanation_causes, "starved")
  causes[which.max(row[causes])]
}
