# The source text behind a profile's lines.
#
# R's profiler knows a source by its file name alone, but everything typed at
# the console has the name "", and all parsed text "<text>". Such sources get
# names of their own while the profile is taken.

claim_sources <- function(session, origin) {
  found <- reachable_sources(origin)
  files <- vapply(found, function(srcfile) srcfile$filename[1L], "")
  unclear <- !nzchar(files) |
    (startsWith(files, "<") & files %in% files[duplicated(files)])
  session$renamed <- found[unclear]
  session$old_names <- files[unclear]
  files[unclear] <- paste0("<", make.unique(names(found)[unclear]), ">")
  for (at in which(unclear)) assign("filename", files[[at]], found[[at]])
  names(found) <- files
  session$sources <- found
}

restore_source_names <- function(session) {
  for (at in seq_along(session$renamed)) {
    assign("filename", session$old_names[[at]], session$renamed[[at]])
  }
  session$renamed <- NULL
}

# The srcfiles of the code, and of the user's functions that it names, directly
# or through others. Each is named after the first function found in it.
reachable_sources <- function(origin) {
  found <- list(expr = srcfile_of(origin$code))
  seen <- new.env(parent = emptyenv())
  pending <- list(origin)
  done <- 0L
  while (done < length(pending)) {
    done <- done + 1L
    from <- pending[[done]]
    for (name in if (is.language(from$code)) unique(all.names(from$code))) {
      value <- if (nzchar(name) && is.null(seen[[name]])) {
        users_function(name, from$env)
      }
      if (is.null(value)) next
      seen[[name]] <- TRUE
      found[name] <- list(srcfile_of(value))
      pending[[length(pending) + 1L]] <-
        list(code = body(value), env = environment(value))
    }
  }
  found <- Filter(function(one) is.character(one$filename), found)
  found[!duplicated(vapply(found, format.default, ""))]
}

srcfile_of <- function(code) {
  srcref <- attr(code, "srcref")
  own <- attr(code, "srcfile") %||% attr(srcref, "srcfile")
  if (!is.null(own) || !is.call(code)) {
    return(own)
  }
  for (part in Filter(is.call, as.list(code))) {
    own <- own %||% attr(part, "srcfile")
  }
  own
}

# Looks no further than the workspace, and leaves arguments unevaluated.
users_function <- function(name, env) {
  while (!exists(name, env, inherits = FALSE)) {
    if (identical(env, globalenv()) || identical(env, emptyenv())) {
      return(NULL)
    }
    env <- parent.env(env)
  }
  if (isNamespace(env) || startsWith(name, "..") ||
        bindingIsActive(name, env)) {
    return(NULL)
  }
  held <- list(held_by(as.name(name), env))
  if (typeof(held[[1L]]) == "closure") held[[1L]]
}

# A table of `file`, `line` and `text`, for those of `files` that can be found.
source_table <- function(files, session) {
  texts <- lapply(files, function(file) {
    kept <- session$sources[[match(file, names(session$sources))]]$lines
    paths <- c(file.path(session$directory, file), file)
    paths <- paths[utils::file_test("-f", paths)]
    if (is.character(kept)) {
      lines <- strsplit(paste0(kept, "\n"), "\r?\n", useBytes = TRUE)
      as.character(unlist(lines))
    } else if (length(paths)) {
      read_lines(paths[1L])
    }
  })
  text <- printable_utf8(as.character(unlist(texts)))
  new_table(file = rep(files, lengths(texts)), line = sequence(lengths(texts)),
            text = sub("^\ufeff", "", text))
}
