# The files that Rprof() writes, as profiles.

rprof_header <- paste0(
  "^[ \"]*((memory|GC|line) profiling: )*sample[.]interval=",
  "(?<interval>[0-9]+)[ \",;\t]*$"
)

# With append = TRUE a file has several recordings, each with its own interval
# and its own numbers for source files. `whole` is whether its last line ended.
rprof_profile <- function(lines, whole, file) {
  doubled <- grepl("\"\"[^\"]|^[ \"]*#File", lines, perl = TRUE)
  lines[doubled] <- unwrap_cells(lines[doubled])
  lines <- sub("[ ,;\t]++(*SKIP)$", "", lines, perl = TRUE)
  headers <- captures(lines, rprof_header)
  recording <- cumsum(headers$matched)
  periods <- 1000 * as.numeric(headers$interval[headers$matched])
  if (any(periods == 0)) stop_reading(file, "its interval is 0.")
  sources <- captures(lines, "^#File (?<number>[0-9]{1,9}):(?: (?<path>.*))?$")
  parts <- captures(lines, paste0(
    "^(?::(?<small>[0-9]+):(?<large>[0-9]+):(?<nodes>[0-9]+):",
    "(?<copies>[0-9]+):)?(?<stack>(?:[0-9]+#[0-9]+ )?\".*\"",
    "(?: [0-9]+#[0-9]+)?|[0-9]+#[0-9]+|)$"
  ))
  rest <- nzchar(lines) & !headers$matched & !sources$matched & recording > 0L
  sampled <- rest & parts$matched
  if (!whole && is_cut_sample(parts$stack[sampled])) {
    sampled[length(lines)] <- FALSE
  }
  if (!any(sampled)) {
    stop_reading(file, "Rprof() took no sample. Profile more work, or lower ",
                 "its `interval`.")
  }
  at <- which(sampled)
  stack <- group_rows(list(recording[at], parts$stack[at]))
  first <- at[!duplicated(stack)]
  frames <- rprof_frames(parts$stack[first], recording[first],
                         table_rows(c(sources, list(recording = recording)),
                                    sources$matched))
  samples <- new_table(stack = stack, count = periods[recording[at]])
  if (any(nzchar(parts$nodes[at]))) {
    memory <- lapply(parts[c("small", "large", "nodes", "copies")],
                     function(text) as.numeric(text[at]))
    samples$heap <- 8 * (memory$small + memory$large) + memory$nodes
    samples$duplications <- memory$copies
  }
  ignored <- which(rest & !sampled)
  assemble_profile(
    samples = samples, frames = frames, method = "timer",
    counts = new_counts("perf::TASK-CLOCK", NA, "Rprof", NA, NA),
    period = if (all(periods == periods[1L])) periods[1L] else NA,
    text = rprof_text(frames, file),
    notes = c(note("rprof_file"),
              if (length(ignored)) note("lines_ignored", lines = ignored))
  )
}

# A sample that was cut between two frames lacks the outermost one.
is_cut_sample <- function(stacks) {
  outermost <- sub("^.* ", "", stacks)
  last <- length(stacks)
  last > 1L && !outermost[last] %in% outermost[-last]
}

rprof_frames <- function(stacks, recording, sources) {
  texts <- ifelse(nzchar(stacks), paste0(stacks, " "), "")
  paths <- split(sources, factor(sources$recording, unique(recording)))
  bind_tables(Map(function(own, sources) {
    files <- sources$path[match(seq_len(nrow(sources)),
                                as.integer(sources$number))]
    files[files %in% ""] <- "<console>"
    frames <- parse_stacks(texts[own], files)
    frames$stack <- own[frames$stack]
    frames
  }, split(seq_along(texts), recording), paths))
}

# The lines of those source files that have not changed since.
rprof_text <- function(frames, file) {
  paths <- unique(frames$file[!is.na(frames$file)])
  texts <- lapply(paths, function(path) {
    beside <- if (!startsWith(path, "/")) file.path(dirname(file), path)
    places <- c(beside, path)
    facts <- file.info(places, extra_cols = FALSE)
    usable <- which(!facts$isdir & facts$size > 0 & facts$size < 1e7)[1L]
    lines <- if (isTRUE(facts$mtime[usable] <= file.mtime(file))) {
      tryCatch(text_lines(read_text(places[usable])),
               papi_error = function(error) NULL)
    }
    sampled <- frames$line[frames$file %in% path]
    if (length(lines) >= max(sampled)) {
      new_table(file = rep(path, length(lines)), line = seq_along(lines),
                text = lines)
    }
  })
  if (any(lengths(texts) > 0L)) bind_tables(texts)
}
