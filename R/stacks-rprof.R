# From what R's profiler writes to tables of stacks. All of it is pure.

too_deep <- "<deep stack>"

# R 4.2 leaves out the outer frames of a sample that has grown to this size.
longest_sample <- 9950L

is_truncated <- function(texts) {
  nchar(texts, "bytes") >= longest_sample | texts == quoted_frame(too_deep)
}

quoted_frame <- function(name) paste0("\"", name, "\" ")

# R writes `2#5 "inner" 1#9 "outer" 1#12 `: each name follows the place that its
# function has reached. Gives `stack`, `name`, `file` and `line`, outermost
# first, under a frame for the top level. R escapes nothing, so it helps to give
# the `known` names that hold a quotation mark.
parse_stacks <- function(texts, files, known = character()) {
  texts <- printable_utf8(texts)
  known <- printable_utf8(known)
  for (name in known[order(-nchar(known))]) {
    texts <- gsub(quoted_frame(name), quoted_frame(chartr("\"", "\001", name)),
                  texts, fixed = TRUE)
  }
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
  name <- chartr("\001", "\"", sub("^([0-9]+#[0-9]+ )?\"", "", distinct))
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

# The names in lines such as "#File 2: model.R", by their numbers.
parse_files <- function(lines) {
  lines <- printable_utf8(lines)
  files <- character()
  files[as.integer(gsub("^#File |:.*", "", lines))] <-
    sub("^#File [0-9]+: ?", "", lines)
  files
}
