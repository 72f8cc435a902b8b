# Finding and reading the files in which running code may have been written.

largest_source <- 2e7

is_path <- function(files) {
  !is.na(files) & nzchar(files) & !startsWith(files, "<")
}

is_source_file <- function(paths) {
  size <- suppressWarnings(file.size(paths))
  !is.na(size) & size > 0 & size <= largest_source & !dir.exists(paths)
}

# The files that `names` stand for in any of `folders`, by their whole paths.
find_files <- function(names, folders) {
  names <- names[is_path(names) & validUTF8(names) &
                   nchar(names, "bytes") < 1e3]
  relative <- names[!grepl("^[/~]", names)]
  paths <- c(setdiff(names, relative),
             file.path(rep(folders, each = length(relative)), relative))
  paths <- paths[suppressWarnings(file.exists(paths))]
  unique(normalizePath(paths))
}

# Like source(), this takes the bytes as they are, unless the option is set.
source_lines <- function(path) {
  lines <- if (is_source_file(path)) {
    read_lines(path, encoding = getOption("encoding"))
  }
  sub("^\xef\xbb\xbf", "", as.character(lines), perl = TRUE, useBytes = TRUE)
}

is_document <- function(path) grepl("[.](rmd|qmd|rnw|rmarkdown)$", path, TRUE)

file_source <- function(path, file = path, lines = source_lines(path)) {
  if (!is_document(path)) {
    return(new_source(file, lines, path = path))
  }
  chunks <- document_chunks(lines, grepl("[.]rnw$", path, TRUE))
  new_source(file, lines, chunks$code, path = path, chunk = chunks$chunk)
}

# The `code` on each line of a document, and the name of its `chunk`, which
# knitr numbers if it has none.
document_chunks <- function(lines, noweb) {
  lines <- printable_utf8(lines)
  opening <- if (noweb) "^\\s*<<()(.*)>>=.*$" else
    "^[\t >]*```+\\s*\\{(\\w+)[ ,]*(.*)\\}\\s*$"
  opens <- which(grepl(opening, lines))
  ends <- c(which(grepl(if (noweb) "^\\s*@\\s*(%.*)?$" else "^[\t >]*```+\\s*$",
                        lines)), opens, length(lines) + 1L)
  code <- inline_code(lines, noweb)
  chunk <- rep(NA_character_, length(lines))
  unnamed <- 0L
  for (open in opens) {
    rows <- open + seq_len(min(ends[ends > open]) - open - 1L)
    name <- chunk_name(sub(opening, "\\2", lines[open]), lines[rows])
    unnamed <- unnamed + is.na(name)
    chunk[rows] <- if (is.na(name)) paste0("unnamed-chunk-", unnamed) else name
    text <- sub("^\\s*<<.*>>\\s*$", "", lines[rows])
    is_r <- tolower(sub(opening, "\\1", lines[open])) %in% c("", "r")
    code[rows] <- if (is_r && !is.null(parse_or_null(text))) text else ""
  }
  list(code = code, chunk = chunk)
}

chunk_name <- function(options, lines) {
  names <- c(
    sub("^#[|]\\s*label\\s*[:=]", "",
        grep("^#[|]\\s*label\\s*[:=]", lines, value = TRUE)),
    if (grepl("\\blabel\\s*=", options)) sub(".*\\blabel\\s*=", "", options),
    if (!grepl("^[^,]*=", options)) options
  )
  names <- gsub("^[\\s\"']+|[\\s\"']*(,.*)?$", "", names, perl = TRUE)
  names[nzchar(names)][1L]
}

# Each piece stays in its columns.
inline_code <- function(lines, noweb) {
  pattern <- if (noweb) "\\\\Sexpr\\{\\K[^}]+\\}" else "`(r|\\{r\\}) \\K[^`]+`"
  code <- character(length(lines))
  for (row in grep(pattern, lines, perl = TRUE)) {
    found <- gregexpr(pattern, lines[row], perl = TRUE)
    text <- lines[row]
    regmatches(text, found, invert = TRUE) <- list(strrep(
      " ", nchar(regmatches(text, found, invert = TRUE)[[1L]])
    ))
    regmatches(text, found) <- list(sub(".$", ";",
                                        regmatches(text, found)[[1L]]))
    if (!is.null(parse_or_null(text))) code[row] <- text
  }
  code
}

most_searched_files <- 50000L

# The files that may define the functions of these `names`, if source() has read
# them without keeping their text: those that the `sources` or the command
# line name where they speak of source(), and once these have all been
# `tried`, those beside them or in `folders`. `envs` may hold paths.
sourced_files <- function(names, sources, tried, folders, envs) {
  lines <- printable_utf8(c(unlist(lapply(sources, `[[`, "code")),
                            gsub("~+~", " ", commandArgs(), fixed = TRUE)))
  lines <- lines[grepl("source|[.][Rr][\"']", lines)]
  words <- function(pattern) {
    unique(as.character(unlist(regmatches(lines, gregexpr(pattern, lines)))))
  }
  variables <- utils::head(words("[[:alpha:].][[:alnum:]._]*"), 200L)
  held <- unlist(lapply(envs, function(env) {
    lapply(.Call(C_reader_strings, env, variables), function(strings) {
      .subset(strings, seq_len(min(length(unclass(strings)),
                                   most_searched_files)))
    })
  }))
  named <- find_files(c(gsub("^.|.$", "", words("\"[^\"]+\"|'[^']+'")), held),
                      folders)
  is_folder <- dir.exists(named)
  unread <- setdiff(named[!is_folder & grepl("[.][Rr]$|/[^/.]*$", named)],
                    tried)
  if (length(unread)) {
    return(unread)
  }
  # Without a free connection, each try to open a file would collect garbage.
  if (!has_free_connection()) {
    return(character())
  }
  folders <- unique(c(folders, named[is_folder], dirname(named[!is_folder])))
  beside <- list.files(c(folders, file.path(folders, "R")), "[.][Rr]$",
                       full.names = TRUE)
  beside <- Filter(function(path) {
    text <- printable_utf8(source_lines(path))
    any(sub("^\\s*`?([^ `<=]*).*", "\\1", text, perl = TRUE) %in% names)
  }, utils::head(setdiff(beside, named), most_searched_files))
  unique(normalizePath(beside))
}

# A table of `file`, `line` and `text` for those `lines` of `files`, or for all
# of them. `read` gives the lines of a file.
text_table <- function(files, lines, source, read = source_lines) {
  known <- !is.na(files) & !is.na(lines)
  if (!any(known)) {
    return(no_text)
  }
  wanted <- split(lines[known], factor(files[known], unique(files[known])))
  texts <- lapply(names(wanted), read)
  kept <- Map(function(text, lines) {
    which(source == "all" | seq_along(text) %in% lines)
  }, texts, wanted)
  new_table(file = rep(as.character(names(wanted)), lengths(kept)),
            line = as.integer(unlist(kept)),
            text = printable_utf8(unlist(Map(`[`, texts, kept))))
}

# The lines of a file of C, C++ or Fortran.
native_lines <- function(file, source) {
  lines <- printable_utf8(source_lines(file))
  if (source == "all") lines else cut_native_comments(lines, file)
}

cut_native_comments <- function(lines, files) {
  without <- function(lines, comment) {
    outside_strings <- "([\"'])(?:\\\\.|(?!\\1).)*+\\1(*SKIP)(*FAIL)|\\s*"
    gsub(paste0(outside_strings, comment), "", lines, perl = TRUE)
  }
  in_fortran <- grepl("[.]f([0-9]{2}|or)?$", files, ignore.case = TRUE)
  lines[in_fortran] <- without(lines[in_fortran], "!.*")
  lines[!in_fortran] <- without(lines[!in_fortran], "(//.*|/[*].*?([*]/|$))")
  lines
}

check_source <- function(source) {
  check_choice(source, "source", c("costly", "all"))
}

# A table of text with the rest of its files, as far as they are unchanged.
whole_text <- function(text) {
  files <- unique(text$file[is_path(text$file)])
  whole <- text_table(files, rep(1L, length(files)), "all")
  now <- whole$text[match_rows(text[c("file", "line")],
                               whole[c("file", "line")])]
  bare <- function(lines) {
    gsub("[0-9]", "*", hide_strings(without_comments(
      cut_native_comments(lines, text$file)
    )))
  }
  changed <- unique(text$file[is.na(now) |
                                bare(first_known(now, "")) != bare(text$text)])
  bind_tables(list(table_rows(whole, !whole$file %in% changed),
                   table_rows(text, text$file %in% changed)))
}
