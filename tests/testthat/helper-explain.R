job_lines <- c(
  "work <- function(x) {", "  for (i in seq_along(x)) {", "    y <- c(y, i)",
  "    z <- second(i)", "  }", "  last(x)", "}"
)

# An explanation of job.R from evidence that is written by hand. `spent` has
# seconds, named "cause: stack", which become samples of 10 ms. `sizes` are the
# allocations of the stack `allocating`, spread over the run.
explanation_of <- function(spent, sizes = double(),
                           allocating = "work job.R:3; c",
                           beside = 0, events = double(), c_text = NULL,
                           lines = job_lines) {
  parts <- do.call(rbind, strsplit(names(spent), ": ", fixed = TRUE))
  at <- rep(seq_along(spent), round(spent * 100))
  text <- new_table(file = rep("job.R", 7L), line = 1:7, text = lines)
  frames <- frames_of(c(parts[, 2L], allocating))
  in_job <- frames$file %in% "job.R"
  frames$call <- ifelse(in_job, frames$line, NA_integer_)
  frames$package <- ifelse(frames$name %in% names(baseenv()), "base", NA)
  code <- sub("^ *(. <- )?", "", lines)
  calls <- stack_tables(list(no_calls, new_table(
    file = rep("job.R", 7L), line = 1:7, text = code,
    column = nchar(lines) - nchar(code) + 1L, name = sub("[(].*", "", code),
    within = "work", loop = ifelse(1:7 %in% 2:5, 2L, NA)
  )))
  samples <- new_table(stack = at, count = 1e7, cause = parts[at, 1L],
                       time = seq_along(at) / 100)
  profile <- assemble_profile(
    list(samples = samples, frames = frames[frames$stack <= nrow(parts), ],
         calls = calls, text = bind_tables(list(text, c_text))),
    new_counts("elapsed", 1e7 * length(at), "perf"), "timer", 1e7
  )
  totals <- c("bytes-allocated" = sum(sizes), events)
  new_explanation(list(
    syntax = job_syntax(lines), profile = profile, frames = frames,
    familiar = frames$name,
    run = list(counts = new_counts(names(totals), totals, "perf")),
    advances = matrix(totals / length(at), length(at), length(totals), TRUE,
                      list(NULL, names(totals))),
    allocations = new_table(time = seq_along(sizes) / length(sizes) *
                              sum(spent),
                            stack = nrow(parts) + 1L, count = sizes,
                            size = sizes),
    resident = 1e8, peak_memory = 1.2e8, beside = c(0, beside * 1e9),
    plain_blas = "/l/plain.so", own_libraries = "/own/mix.so"
  ))
}

# The call of each line is its first that is no block and sets no variable.
job_syntax <- function(lines) {
  source <- new_source("job.R", lines)
  tree <- located_calls(list(source))
  sets_part <- following(tree$position == 1L & tree$name == "[")
  line <- replace(tree$line, tree$name %in% c("{", "<-") & !sets_part, NA)
  list(tree = tree, rows = match(seq_along(lines), line),
       parsed = list(source$parsed))
}

# Of a machine that others are using too, only the code's own findings.
own_findings <- function(x) x$findings[x$findings$code != "starved", ]

main_cause <- function(row) {
  causes <- setdiff(explanation_causes, "starved")
  causes[which.max(row[causes])]
}
