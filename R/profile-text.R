# The source text behind a profile's lines.
#
# R's profiler knows a source by its file name alone. But all that is typed at
# the console has the name "", all parsed text "<text>", and two folders may
# each have a utils.R. Such sources get names of their own while the profile is
# taken. Those that appear only later are told apart by their functions.

most_values_searched <- 2000L

claim_sources <- function(session, origin) {
  found <- reachable_code(list(origin))
  sources <- found$sources
  files <- vapply(sources, file_name_of, "")
  unclear <- !is_path(files) | files %in% files[duplicated(files)]
  session$origin <- origin
  session$quoted_names <- found$quoted_names
  session$old_names <- files[unclear]
  session$renamed <- sources[unclear]
  names(session$renamed) <- distinct_names(sources[unclear])
  for (at in seq_along(session$renamed)) {
    assign("filename", names(session$renamed)[at], session$renamed[[at]])
  }
}

restore_source_names <- function(session) {
  for (at in seq_along(session$renamed)) {
    assign("filename", session$old_names[[at]], session$renamed[[at]])
  }
}

file_name_of <- function(srcfile) srcfile$filename[1L]

is_path <- function(files) nzchar(files) & !startsWith(files, "<")

whole_path <- function(file, folder) {
  is_relative <- is_string(folder) && !grepl("^[/~]", file)
  if (is_relative) file.path(folder, file) else file
}

# A file's whole path, and for other sources the first function found in each.
# Versions of one file differ by a "./", which leads to the same place.
distinct_names <- function(sources, taken = character()) {
  for (at in seq_along(sources)) {
    file <- file_name_of(sources[[at]])
    if (is_path(file)) {
      name <- whole_path(file, sources[[at]]$wd)
      while (name %in% c(taken, file)) {
        name <- file.path(dirname(name), ".", basename(name))
      }
    } else {
      labels <- c(gsub("^<|>$", "", taken), "text", names(sources)[at])
      name <- paste0("<", utils::tail(make.unique(labels), 1L), ">")
    }
    taken <- c(taken, name)
  }
  utils::tail(taken, length(sources))
}

# What the `code` of each origin names in its `env`, directly or through
# functions, objects and lists: the `functions` by name, their `sources`, and
# the `quoted_names` that hold a quotation mark.
reachable_code <- function(origins) {
  seen <- utils::hashtab("address")
  pending <- list()
  functions <- list()
  sources <- list(expr = srcfile_of(origins[[1L]]$code))
  quoted_names <- character()
  follow <- function(code, env) {
    names <- if (is.language(code)) unique(all.names(code))
    quoted_names <<- c(quoted_names, names[grepl("\"", names, useBytes = TRUE)])
    pending <<- c(pending, users_values(names, env))
  }
  for (origin in origins) follow(origin$code, origin$env)
  done <- 0L
  while (done < min(length(pending), most_values_searched)) {
    done <- done + 1L
    value <- pending[done]
    if (!is.null(utils::gethash(seen, value[[1L]]))) next
    utils::sethash(seen, value[[1L]], TRUE)
    if (typeof(value[[1L]]) == "closure") {
      functions <- c(functions, value)
      follow(body(value[[1L]]), environment(value[[1L]]))
    }
    sources <- c(sources, lapply(value, srcfile_of))
    pending <- c(pending, parts_with_code(value[[1L]], names(value)))
  }
  sources <- Filter(function(one) {
    is.environment(one) && is.character(one$filename)
  }, sources)
  list(functions = functions, sources = sources[!duplicated(sources)],
       quoted_names = unique(quoted_names))
}

may_hold_code <- function(values) {
  types <- vapply(values, typeof, "")
  values[types %in% c("closure", "environment", "list", "S4", "language",
                      "expression")]
}

is_users_env <- function(env) {
  !isNamespace(env) && !identical(env, emptyenv()) && !identical(env, baseenv())
}

# Looks no further than the workspace, and leaves arguments unevaluated.
users_values <- function(names, env) {
  names <- names[nzchar(names) & !startsWith(as.character(names), "..")]
  values <- list()
  while (length(names) && is_users_env(env)) {
    here <- vapply(names, exists, NA, envir = env, inherits = FALSE)
    values <- c(values, held_values(names[here], env))
    names <- if (!identical(env, globalenv())) names[!here]
    env <- parent.env(env)
  }
  values
}

held_values <- function(names, env) {
  names <- names[!vapply(names, bindingIsActive, NA, env)]
  values <- lapply(names, function(name) list(held_by(as.name(name), env)))
  values <- unlist(values, recursive = FALSE)
  names(values) <- if (length(values)) names
  may_hold_code(values)
}

# The methods of an object or of an S4 generic, and the elements of a list.
parts_with_code <- function(value, name) {
  if (is.function(value) && isS4(value)) value <- environment(value)$.MTable
  parts <- if (is.environment(value)) {
    env <- as.environment(value)
    if (is_users_env(env) && !identical(env, globalenv()) &&
          length(names <- ls(env, sorted = FALSE)) <= most_values_searched) {
      held_values(names, env)
    }
  } else if (typeof(value) == "list" && !inherits(value, "data.frame")) {
    value <- unclass(value)
    may_hold_code(value[seq_len(min(length(value), 100L))])
  }
  if (length(parts)) {
    given <- names(parts) %||% character(length(parts))
    names(parts) <- replace(given, is.na(given) | !nzchar(given), name)
  }
  parts
}

srcfile_of <- function(code) {
  if (!is.function(code) && !is.call(code) && !is.expression(code)) {
    return(NULL)
  }
  own <- attr(code, "srcfile") %||% attr(attr(code, "srcref"), "srcfile")
  if (is.call(code)) {
    for (part in Filter(is.call, as.list(code))) {
      own <- own %||% attr(part, "srcfile")
    }
  }
  own
}

bare_name <- function(names) sub("^.*(::|[$])", "", names)

# The functions that have been running may not have been there at the start.
code_after_run <- function(frames, session) {
  names <- unique(sub("[$[].*", "", unique(frames$name)))
  named <- as.call(lapply(c("c", names[nzchar(names)]), as.name))
  origin <- session$origin %||% list(env = globalenv())
  reachable_code(list(origin, list(code = named, env = origin$env)))
}

# Gives the `frames` with a name of its own for each source, and the `sources`
# by those names. `found` is from code_after_run(). A source that cannot be
# told is NULL, since no text is better than another's, and its name is `mixed`.
identify_sources <- function(frames, found, session) {
  sources <- c(session$renamed, list())
  old_names <- session$old_names
  has_code <- !is.null(session$origin)
  later <- Filter(function(one) !file_name_of(one) %in% names(sources),
                  found$sources)
  later_names <- vapply(later, file_name_of, "")
  for (file in intersect(unique(frames$file), later_names)) {
    rivals <- later[later_names == file]
    rivals <- rivals[!duplicated(lapply(rivals, kept_lines))]
    if (length(rivals) == 1L && !file %in% c("", "<text>")) {
      sources[file] <- rivals
    } else if (nzchar(file) || has_code) {
      names(rivals) <- distinct_names(rivals, names(sources))
      rows <- which(frames$file == file)
      owner <- source_by_function(table_rows(frames, rows), rivals,
                                  found$functions)
      frames$file[rows[!is.na(owner)]] <- names(rivals)[owner[!is.na(owner)]]
      old_names <- c(old_names, rep(file, length(rivals)))
      sources <- append(sources, rivals, length(old_names) - length(rivals))
      sources[file] <- list(NULL)
    }
  }
  untold <- c(names(Filter(is.null, sources)), if (has_code) c("", "<text>"))
  c(with_plain_names(frames, sources, old_names),
    list(mixed = intersect(untold, frames$file)))
}

# The one of `rivals` that has a function of each frame's name around its line.
source_by_function <- function(frames, rivals, functions) {
  srcrefs <- Filter(Negate(is.null), lapply(functions, attr, "srcref"))
  texts <- lapply(rivals, kept_lines)
  home <- vapply(srcrefs, function(srcref) {
    lines <- kept_lines(attr(srcref, "srcfile"))
    Position(function(text) identical(text, lines), texts)
  }, 0L)
  first <- vapply(srcrefs, `[`, 0L, 1L)
  last <- vapply(srcrefs, `[`, 0L, 3L)
  is_file <- is_path(frames$file[1L])
  case <- group_rows(frames[c("name", "line")])
  vapply(match(unique(case), case), function(row) {
    line <- frames$line[row]
    around <- !is.na(home) & first <= line & line <= last
    named <- around & names(srcrefs) == bare_name(frames$name[row])
    homes <- unique(home[if (any(named) || !is_file) named else around])
    if (length(homes) == 1L) homes else NA_integer_
  }, 0L)[case]
}

# The first of `sources` had the `old_names`. One whose namesakes have no part
# in the profile gets its name back.
with_plain_names <- function(frames, sources, old_names) {
  used <- which(names(sources)[seq_along(old_names)] %in% frames$file)
  old <- old_names[used]
  alone <- used[nzchar(old) & !old %in% c(old[duplicated(old)], frames$file)]
  for (at in alone) {
    frames$file[frames$file %in% names(sources)[at]] <- old_names[[at]]
    names(sources)[at] <- old_names[[at]]
  }
  list(frames = frames, sources = sources)
}

kept_lines <- function(srcfile) {
  if (is.character(srcfile$lines)) {
    lines <- strsplit(paste0(srcfile$lines, "\n"), "\r?\n", useBytes = TRUE)
    return(as.character(unlist(lines)))
  }
  if (is.environment(srcfile)) file_lines(file_name_of(srcfile), srcfile$wd)
}

file_lines <- function(file, folder) {
  paths <- c(whole_path(file, folder), file)
  paths <- paths[is_path(file) & utils::file_test("-f", paths)]
  if (length(paths)) read_lines(paths[1L])
}

# A table of `file`, `line` and `text`, for the files of `frames` that can be
# found. Of a native file, which may be a vast header, only the lines near those
# of the frames are kept.
source_table <- function(frames, sources = list(), directory = getwd()) {
  files <- unique(frames$file[!is.na(frames$file)])
  native <- frames$file[frames[["kind"]] %in% "native"]
  bind_tables(lapply(c(NA, files), function(file) {
    at <- match(file, names(sources))
    lines <- if (!is.na(at)) {
      kept_lines(sources[[at]])
    } else if (!is.na(file)) {
      file_lines(file, if (!file %in% native) directory)
    }
    kept <- seq_along(lines)
    if (file %in% native && length(lines) > longest_native_file) {
      near <- outer(unique(frames$line[frames$file %in% file]), -3:3, `+`)
      kept <- kept[kept %in% near]
    }
    text <- printable_utf8(as.character(lines[kept]))
    new_table(line = kept, file = as.character(file),
              text = sub("^\ufeff", "", text))[c("file", "line", "text")]
  }))
}

longest_native_file <- 500L
