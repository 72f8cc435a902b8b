# From the file that R's profiler wrote, and the counter's advance at each
# sample, to tables of stacks.

too_deep <- "<deep stack>"

# R 4.2 leaves out the outer frames of a sample that has grown to this size.
# Later versions leave out the sample.
longest_sample <- 9990L

# Gives `samples` (`stack`, `count`) and `frames` (`stack`, `name`, `file`,
# `line`), outermost first. The first sample only tells where sampling began.
read_recording <- function(file, file_size, advance) {
  lines <- if (file.exists(file)) readLines(file, warn = FALSE) else character()
  is_file <- grepl("^#File [0-9]+: ", lines, useBytes = TRUE)
  files <- as_text(sub("^#File [0-9]+: ", "", lines[is_file], useBytes = TRUE))
  texts <- sample_texts(lines, is_file, file_size)
  count <- spread_advance(advance)[seq_along(texts)]
  kept <- which(count > 0)
  distinct <- unique(c(texts[1L], texts[kept]))
  frames <- parse_stacks(as_text(distinct), files)
  frames <- hide_own_frames(frames, which(
    nchar(distinct, "bytes") >= longest_sample & !is.na(distinct)
  ))
  merge_stacks(frames, match(texts[kept], distinct), count[kept])
}

as_text <- function(x) iconv(x, "", "UTF-8", sub = "byte")

# One for each sample taken, or NA where R wrote none.
sample_texts <- function(lines, is_file, file_size) {
  mark <- "^:[0-9]+:[0-9]+:[0-9]+:[0-9]+:"
  begins <- grepl(mark, lines, useBytes = TRUE, perl = TRUE)
  ends <- cumsum(nchar(lines, "bytes") + 1)
  texts <- sub(mark, "", lines[begins], useBytes = TRUE, perl = TRUE)
  # A function's name may hold a line break.
  owner <- cumsum(begins)
  for (at in which(!begins & !is_file & owner > 0L)) {
    texts[owner[at]] <- paste(texts[owner[at]], lines[at])
  }
  if (length(texts) == length(file_size)) {
    return(texts)
  }
  written <- findInterval(file_size, ends[begins])
  c(NA, texts)[1L + written * !duplicated(written)]
}

# A sample without a reading shares the advance of the next that has one.
spread_advance <- function(advance) {
  read <- which(!is.na(advance))
  sharing <- diff(c(0L, read))
  within <- sequence(sharing)
  each <- rep(advance[read] / sharing, sharing)
  c(round(each * within) - round(each * (within - 1L)),
    numeric(length(advance) - length(each)))
}

# R writes `2#5 "inner" 1#9 "outer" 1#12`: each name follows the place that its
# function has reached.
parse_stacks <- function(texts, files) {
  texts[is.na(texts)] <- paste0("\"", too_deep, "\" ")
  texts <- paste0(texts, "\"", top_level, "\" ", recycle0 = TRUE)
  pieces <- strsplit(texts, "\" ", fixed = TRUE)
  stack <- rep(seq_along(texts), lengths(pieces))
  pieces <- as.character(unlist(pieces))
  distinct <- unique(pieces)
  placed <- grepl("^[0-9]+#[0-9]+ ", distinct)
  file <- line <- rep(NA_integer_, length(distinct))
  file[placed] <- as.integer(sub("#.*", "", distinct[placed]))
  line[placed] <- as.integer(gsub("^[0-9]+#| .*", "", distinct[placed]))
  name <- sub("^([0-9]+#[0-9]+ )?\"", "", distinct)
  outward <- order(stack, -seq_along(stack))
  at <- match(pieces, distinct)[outward]
  new_table(stack = stack[outward], name = name[at], file = files[file[at]],
            line = line[at])
}

# The user's code never runs below these; what does is many frames deep.
compiler_entries <- paste0(
  "compiler:::", c("tryCmpfun", "tryCompile", "checkCompilerOptions")
)

# Hidden frames lose their name. They keep a line of the user's, since code that
# is passed to a function runs in that function's frame.
hide_own_frames <- function(frames, truncated) {
  name <- sub("^pbdPAPI:::?", "", frames$name)
  depth <- sequence(rle(frames$stack)$lengths)
  whole <- !frames$stack %in% truncated
  agrees <- name == name[frames$stack == 1L][depth]
  outer <- depth == 1L | (whole & leads(agrees %in% TRUE, depth == 1L))
  follows <- function(x) c(FALSE, x)[seq_along(x)]
  window <- name == "run_measured"
  after_window <- follows(window)
  own <- name %in% names(topenv())
  # From here on, a function may share its name with one of the package's.
  entered <- after_window | follows(name == "at_top_level")
  # What starts the code: the window, or whatever evaluates a script.
  starter <- leads(
    (outer | own | name %in% c("eval", "withVisible")) & !entered,
    depth == 1L
  )
  verb <- name %in% getNamespaceExports(topenv()) & !outer
  region <- verb & name == "papi.region"
  working <- (verb & !region) | follows(name %in% compiler_entries) |
    name == "enter_otherwise"
  inside <- region | leads(!after_window | verb, working, depth == 1L)
  hidden <- outer | starter | (inside & name != "<GC>")
  innermost_outer <- outer & !c(outer[-1L] & depth[-1L] > 1L, FALSE)
  windowed <- frames$stack %in% frames$stack[window & starter]
  unplaced <- is_own_file(frames$file) | (outer & !innermost_outer) |
    (starter & windowed & !window)
  frames$file[unplaced] <- NA
  frames$line[unplaced] <- NA
  frames$name[hidden] <- NA
  frames$name[depth == 1L & !whole] <- too_deep
  shown <- !is.na(frames$name) | !is.na(frames$line)
  empty <- depth == 1L & !frames$stack %in% frames$stack[shown]
  frames$name[empty] <- top_level
  table_rows(frames, shown | empty)
}

# Has `holds` been true ever since the latest `start`, with no `reset` between?
leads <- function(holds, start, reset = FALSE) {
  latest <- function(x) cummax(seq_along(x) * x)
  latest(start) > latest(!holds | (reset & !start))
}

# The package has lines of its own only if it was installed with its source.
is_own_file <- function(file) {
  own <- utils::getSrcDirectory(is_own_file)
  !is.na(file) & dirname(file) %in% own
}

# Stacks that differed only in hidden frames become one, numbered as they come.
merge_stacks <- function(frames, stack, count) {
  codes <- paste(match(frames$name, unique(frames$name)),
                 match(frames$file, unique(frames$file)), frames$line)
  keys <- vapply(split(codes, frames$stack), paste, "", collapse = ";")
  stack <- match(keys, keys)[stack]
  used <- unique(stack)
  frames$stack <- match(frames$stack, used)
  list(
    samples = new_table(stack = match(stack, used), count = count),
    frames = table_rows(frames, order(frames$stack, na.last = NA))
  )
}
