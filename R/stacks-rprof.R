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
  files <- printable_utf8(sub("^#File [0-9]+: ", "", lines[is_file],
                              useBytes = TRUE))
  texts <- sample_texts(lines, is_file, file_size)
  count <- spread_advance(advance)[seq_along(texts)]
  kept <- which(count > 0)
  distinct <- unique(c(texts[1L], texts[kept]))
  frames <- parse_stacks(printable_utf8(distinct), files)
  frames <- hide_own_frames(frames, which(
    nchar(distinct, "bytes") >= longest_sample & !is.na(distinct)
  ))
  merge_stacks(frames, match(texts[kept], distinct), count[kept])
}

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
