# papi.load(). It stands above the verbs, as a recording has yet to be analysed.

#' @rdname papi.save
#' @export
papi.load <- function(file, dec = NULL, machine = FALSE) {
  local_lenience()
  if (missing(file)) stop_papi("argument", "Give papi.load() a file name.")
  file <- path.expand(check_string(file, "file"))
  if (!is.null(dec)) dec <- check_choice(dec, "dec", c(".", ","))
  machine <- check_flag(machine, "machine")
  if (dir.exists(file)) {
    return(load_explanations(file) %||% load_directory(file, dec))
  }
  load_any_file(file, dec, machine)
}

load_any_file <- function(file, dec = NULL, machine = FALSE) {
  if (is_recording(check_readable(file))) load_recording(file) else
    load_file(file, dec, machine)
}

# NULL unless the folder holds the explanations of ranks. One that was killed
# has left its recording instead.
load_explanations <- function(path) {
  files <- list.files(path, "^rank-[0-9]{1,9}[.]json([.]recording)?$",
                      full.names = TRUE)
  load <- function(file) {
    tryCatch(load_any_file(file), papi_error_file = identity)
  }
  if (length(files) == 0L || !inherits(load(files[1L]), "papi_explanation")) {
    return(NULL)
  }
  files <- files[order(file.mtime(files), decreasing = TRUE)]
  ranks <- as.integer(sub("^rank-([0-9]+).*", "\\1", basename(files)))
  latest <- which(!duplicated(ranks))
  latest <- latest[order(ranks[latest])]
  parts <- lapply(files[latest], load)
  read <- vapply(parts, inherits, NA, "papi_explanation")
  newest <- parts[read][[which.min(latest[read])]]$place
  stale <- read & !vapply(parts, function(one) {
    identical(one$place[c("job", "ranks")], newest[c("job", "ranks")])
  }, NA)
  ranks <- ranks[latest][read & !stale]
  size <- max(ranks + 1L, newest$ranks, na.rm = TRUE)
  absent <- setdiff(seq_len(min(size, max_ranks)) - 1L, ranks)
  doubts <- c(if (length(absent)) note("no_file", ranks = absent),
              if (any(stale)) note("earlier_job",
                                   files = basename(files[latest][stale])))
  if (length(doubts)) warn_papi(paste(note_texts(doubts), collapse = "\n"))
  or_damaged(path, fold_ranks(parts[read & !stale], ranks, doubts))
}
