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
  parts <- merge_equal_stacks(list(samples = samples, frames = frames))
  parts$text <- rprof_text(frames, file)
  assemble_profile(
    parts, new_counts("Rprof-time", NA, "Rprof", NA, NA), "timer",
    period = if (all(periods == periods[1L])) periods[1L] else NA,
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
  text_table(frames$file, frames$line, "costly", function(path) {
    beside <- if (!startsWith(path, "/")) file.path(dirname(file), path)
    places <- c(beside, path)
    place <- places[is_source_file(places)][1L]
    lines <- if (isTRUE(file.mtime(place) <= file.mtime(file))) {
      tryCatch(text_lines(read_text(place)), papi_error = function(error) NULL)
    }
    if (length(lines) >= max(frames$line[frames$file %in% path])) lines
  })
}

quoted_frame <- function(name) paste0("\"", name, "\" ")

# R writes `2#5 "inner" 1#9 "outer" 1#12 `: each name follows the place that its
# function has reached. Gives `stack`, `name`, `file` and `line`, outermost
# first, under a frame for the top level. R escapes nothing.
parse_stacks <- function(texts, files) {
  texts <- printable_utf8(texts)
  pieces <- strsplit(paste0(texts, quoted_frame(top_level), recycle0 = TRUE),
                     "\" ", fixed = TRUE)
  distinct <- unique(as.character(unlist(pieces)))
  broken <- distinct[!opens_name(distinct) | has_open_quote(distinct)]
  if (length(broken)) {
    mended <- vapply(pieces, function(one) any(one %in% broken), NA)
    pieces[mended] <- lapply(pieces[mended], rejoin_names)
  }
  stack <- rep(seq_along(texts), lengths(pieces))
  outward <- order(stack, -seq_along(stack))
  pieces <- as.character(unlist(pieces))[outward]
  distinct <- unique(pieces)
  placed <- grepl("^[0-9]+#[0-9]+ ", distinct)
  file <- line <- rep(NA_integer_, length(distinct))
  file[placed] <- as.integer(sub("#.*", "", distinct[placed]))
  line[placed] <- as.integer(gsub("^[0-9]+#| .*", "", distinct[placed]))
  file[file %in% 0L] <- NA
  line[is.na(files[file])] <- NA
  name <- sub("^([0-9]+#[0-9]+ )?\"", "", distinct)
  at <- match(pieces, distinct)
  new_table(stack = stack, name = name[at], file = files[file[at]],
            line = line[at])
}

opens_name <- function(pieces) grepl("^([0-9]+#[0-9]+ )?\"", pieces)

# A piece has lost its closing mark, so a whole one has an odd number.
has_open_quote <- function(pieces) {
  nchar(gsub("[^\"]", "", pieces)) %% 2L == 0L
}

# A piece belongs to the one before if no name can start with it, or if the two
# close each other's quotation.
rejoin_names <- function(pieces) {
  opens <- opens_name(pieces)
  pieces <- join_pieces(pieces, opens)
  open <- has_open_quote(pieces)
  closes <- logical(length(pieces))
  ends <- which(open)
  for (pair in seq_len(length(ends) %/% 2L)) {
    within <- (ends[2L * pair - 1L] + 1L):ends[2L * pair]
    closes[within] <- !any(grepl("^[0-9]+#", pieces[within])) &&
      !identical(pieces[within[1L] - 1L], pieces[ends[2L * pair]])
  }
  join_pieces(pieces, !closes)
}

join_pieces <- function(pieces, starts) {
  unname(vapply(split(pieces, cumsum(starts)), paste, "", collapse = "\" "))
}
