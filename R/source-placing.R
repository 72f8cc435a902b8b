# Places the calls of a recording in the user's source, by matching the code
# that ran to the code that was written. Nothing is placed by its name alone.
#
# `code` has the tables `units`, `nodes`, `paths`, `kept` and `tokens` of a
# recording. `origin` says what else is known: the `folders` of relative paths,
# the measured `code` and its `env`, whether files may be `read`, which `source`
# text to keep, the top-level `statement` that is running, and under rpapi the
# `script` with the line of each statement.

# `sites` has the row of a `unit`, the number of a `node` in it, and the `looks`
# that found it running. Gives their `calls`, the row of that for `each` site,
# the `text` of the lines to keep, and the rows of `calls` that may stand for
# more than one place, as `mixed`. Their `syntax` has the `tree` of all calls in
# the `parsed` sources, and their `rows` in it.
place_sites <- function(sites, code, origin) {
  found <- if (nrow(sites)) sites_in_sources(sites, code, origin)
  found %||% list(calls = no_calls, each = rep(NA_integer_, nrow(sites)),
                  text = no_text)
}

# NULL if no source has any of their code.
sites_in_sources <- function(sites, code, origin) {
  units <- code$units
  nodes <- table_rows(code$nodes, code$nodes$unit %in% sites$unit)
  nodes <- with_roles(nodes, units)
  nodes$of_top <- nodes$unit %in% sites$unit[sites$kind == "top"]
  sources <- gather_sources(nodes, code, origin)
  sources <- Filter(function(one) any(one$keys %in% nodes$key), sources)
  if (length(sources) == 0L) {
    return(NULL)
  }
  calls <- located_calls(sources, nodes$key)
  anchors <- match_anchors(nodes, units, calls, sources, origin)
  node <- match(sites$unit, nodes$unit) + sites$node
  node[which(nodes$unit[node] != sites$unit)] <- NA
  anchor <- findInterval(node, anchors$node)
  anchor[which(anchor == 0L | node >= c(0L, anchors$end)[anchor + 1L])] <- NA
  row <- anchors$row[anchor] + node - anchors$node[anchor]
  row[is.na(calls$line[row])] <- NA
  rows <- which(tabulate(row, nrow(calls)) > 0L)
  looks <- sum_by(sites$looks, row, nrow(calls))[rows]
  if (origin$source != "all") {
    calls <- structure(calls, shown = without_idle_values(
      calls, rows, rows[looks >= least_looks]
    ))
  }
  placed <- describe_calls(calls, rows, sources, origin$source)
  placed$each <- match(row, rows)
  placed$syntax <- list(
    tree = only_columns(calls, c("parent", "position", "size", "name", "line",
                                 "source", "piece")),
    rows = rows, parsed = lapply(sources, `[[`, "parsed")
  )
  placed$calls$package <- units$package[sites$unit[match(rows, row)]]
  placed$mixed <- unique(placed$each[which(anchors$is_mixed[anchor])])
  placed
}

# Any call may be sampled by chance, but not so often.
least_looks <- 3

# A function's last part is its body.
with_roles <- function(nodes, units) {
  nodes <- unclass(nodes)
  row <- seq_along(nodes$unit)
  root <- match(nodes$unit, nodes$unit)
  is_function <- units$kind[nodes$unit] == "function"
  ends <- row + nodes$size == root + nodes$size[root]
  nodes$is_root <- row == root
  nodes$is_whole <- nodes$is_root
  bodies <- which(is_function & ends & !nodes$is_root)
  nodes$is_whole[bodies[!duplicated(nodes$unit[bodies])]] <- TRUE
  nodes$is_most <- 2 * nodes$size > nodes$size[root]
  nodes$is_function <- is_function
  as_table(nodes)
}

# The best come first.
gather_sources <- function(nodes, code, origin) {
  units <- table_rows(code$units, unique(nodes$unit))
  kept <- kept_sources(units, code$kept, origin)
  in_file <- vapply(kept, function(one) !is.null(one$path), NA)
  files <- Filter(length, c(list(script_source(origin$script)), kept[in_file]))
  texts <- kept[!in_file]
  measured <- measured_source(origin)
  keys_with <- function(files) unlist(lapply(c(files, texts), `[[`, "keys"))
  # The functions of which none of those `parts` has one of the `keys`.
  unmatched <- function(parts, keys) {
    found <- nodes$unit[parts & nodes$key %in% keys]
    table_rows(code$units, setdiff(nodes$unit[nodes$is_function], found))
  }
  if (origin$read) {
    wanted <- function(files) {
      left <- unmatched(nodes$is_root, keys_with(files))
      left$name[left$key %in% code$tokens$id]
    }
    files <- with_more_files(files, measured, code$paths, origin, wanted)
  }
  keys <- keys_with(files)
  twins <- units$kind == "function" & units$key %in% keys[duplicated(keys)]
  printed <- bind_tables(list(unmatched(nodes$is_whole, keys),
                              table_rows(units, twins)))
  Filter(length, c(files, texts, printed_functions(printed, code$tokens),
                   list(measured)))
}

# `sources` with the script and the `paths` that were being read, and then with
# guesses for as long as `wanted()` gives names of functions.
with_more_files <- function(sources, measured, paths, origin, wanted) {
  folders <- origin$folders
  tried <- unlist(lapply(sources, `[[`, "path"))
  read <- function(paths, is_guess = FALSE) {
    paths <- setdiff(paths, tried)
    tried <<- c(tried, paths)
    folders <<- union(folders, dirname(paths))
    more <- Filter(length, lapply(paths, file_source))
    sources <<- c(sources, lapply(more, c, list(is_guess = is_guess)))
    length(paths) > 0L
  }
  paths <- c(script_in(commandArgs()), paths)
  paths <-
    paths[!grepl("/pbdPAPI/rpapi/", paths, fixed = TRUE, useBytes = TRUE)]
  read(find_files(paths, folders))
  read(find_files(paths, folders)) # a file may name another from its own folder
  envs <- list(origin$env %||% globalenv(), globalenv())
  while (length(names <- wanted(sources))) {
    guesses <- sourced_files(names, c(sources, list(measured)), tried, folders,
                             envs)
    if (!read(guesses, is_guess = TRUE)) break
  }
  sources
}

measured_source <- function(origin) {
  code <- origin$code
  if (is.call(code) && !.Call(C_reader_holds_values, list(code))) {
    typed <- calls_in(list(origin$statement))$key
    printed_source("<expr>", code, !calls_in(list(code))$key[1L] %in% typed)
  }
}

script_source <- function(script) {
  if (!is.null(script$lines)) {
    new_source(script$file, script$lines, script$code,
               path = script$path)
  }
}

# What R keeps with code that was parsed with keep.source = TRUE.
kept_sources <- function(units, kept, origin) {
  units <- table_rows(units, !is.na(units$file) & (units$lines > 0 |
                                                     units$line > 0))
  if (nrow(units) == 0L) {
    return(list())
  }
  units <- table_rows(units, is.na(units$package) | is_path(units$file))
  units <- table_rows(units, !duplicated(group_rows(units[c("file", "directory",
                                                            "lines")])))
  texts <- split(kept$text, match(kept$id, units$lines))
  Filter(length, lapply(seq_len(nrow(units)), function(at) {
    file <- units$file[at]
    path <- if (is_path(file)) {
      c(find_files(file, c(units$directory[at], origin$folders)), file)[1L]
    }
    lines <- texts[[as.character(match(units$lines[at], units$lines))]]
    lines <- if (length(lines)) {
      unlist(strsplit(paste0(lines, "\n"), "\r?\n", useBytes = TRUE))
    } else if (origin$read && !is.null(path)) {
      source_lines(path)
    }
    if (is.null(path) && !is.na(units$name[at])) {
      file <- paste0("<", units$name[at], ">")
    }
    new_source(if (nzchar(file)) file else "<console>", as.character(lines),
               path = path, kept = units$lines[at])
  }))
}

printed_functions <- function(units, tokens) {
  units <- table_rows(units, is.na(units$package) & units$key %in% tokens$id &
                        !duplicated(group_rows(list(units$key, units$name))))
  if (nrow(units) == 0L) {
    return(list())
  }
  rows <- split(seq_along(tokens$id), match(tokens$id, units$key))
  rows <- rows[as.character(match(units$key, units$key))]
  unname(Map(function(name, rows) {
    source <- printed_source(paste0("<", name, ">"),
                             rebuilt_code(table_rows(tokens, rows)), TRUE)
    if (!is.null(source)) source$name <- name
    source
  }, first_known(units$name, "function"), rows))
}

# Tokens come in postfix order.
rebuilt_code <- function(tokens) {
  parts <- vector("list", nrow(tokens))
  names <- character(nrow(tokens))
  n <- 0L
  for (at in seq_len(nrow(tokens))) {
    value <- tokens$value[at]
    text <- tokens$text[at]
    token <- tokens$token[at]
    if (token == "name") {
      names[n] <- text
      next
    }
    taken <- if (token %in% c("call", "pairlist")) n - value + seq_len(value)
    inner <- parts[taken]
    if (any(nzchar(names[taken]))) names(inner) <- names[taken]
    n <- n - length(taken) + 1L
    names[n] <- ""
    parts[n] <- switch(token,
      symbol = if (nzchar(text)) list(as.name(text)) else list(substitute()),
      string = list(text), null = list(NULL), double = list(value),
      logical = list(if (value > -2^31) value != 0 else NA),
      integer = list(if (value > -2^31) as.integer(value) else NA_integer_),
      call = list(as.call(inner)), pairlist = list(as.pairlist(inner))
    )
  }
  parts[[1L]]
}

# They send their argument to a worker, within code of their own.
sending_functions <-
  c("future", "futureAssign", "%<-%", "future_promise", "mirai",
    "everywhere", "%dopar%", "%dofuture%", "%dorng%",
    "future_replicate")

# The largest parts of the units that are found in `calls`: the `node` and `end`
# of each, its `row` there, and whether that `is_mixed` with an equal one.
#
# A unit's root and a function's body may be anywhere. Other parts must be most
# of their unit, a statement of their own, as when a package wraps a file, or
# what was sent to a worker.
match_anchors <- function(nodes, units, calls, sources, origin) {
  is_top <- is.na(calls$parent)
  is_sent <- (bare_name(calls$name) %in% sending_functions)[calls$parent] %in%
    TRUE
  typed <- nodes$is_function &
    nodes$unit %in% nodes$unit[nodes$is_whole & nodes$key %in% calls$key]
  node <- which(nodes$key %in% calls$key & (nodes$is_whole | (
    !typed & (nodes$is_most | nodes$key %in% calls$key[is_top | is_sent])
  )))
  unit <- table_rows(units, nodes$unit[node])
  found <- best_matches(table_rows(nodes, node), unit, calls, sources, origin)
  # A statement that stands twice gives way to the measured code within it.
  files <- vapply(sources, `[[`, "", "file")[calls$source[found$row]]
  yields <- found$is_mixed & nodes$unit[node] %in%
    nodes$unit[node][files == "<expr>"]
  # What the top level of a process runs is in no function of any file.
  yields <- yields |
    (nodes$of_top[node] & !is_top[found$row] & files != "<expr>")
  anchors <- table_rows(bind_columns(found, list(
    node = node, end = node + nodes$size[node]
  )), !yields)
  table_rows(anchors, anchors$node >= previous(cummax(anchors$end), 0L))
}

# Among equal code, the best is that for which most else is right too.
best_matches <- function(nodes, unit, calls, sources, origin) {
  field <- function(name, absent) {
    vapply(sources, function(one) one[[name]] %||% absent, absent)
  }
  rows <- which(calls$key %in% nodes$key)
  written <- unclass(table_rows(calls, rows))
  written$name <- first_known(field("name", NA_character_)[written$source],
                              defined_names(calls, rows))
  chunks <- lapply(sources, function(one) {
    one$chunk %||% rep(NA, length(one$lines))
  })
  written$chunk <- unlist(chunks)[written$row]
  written$is_top <- is.na(written$parent)

  files <- unique(unit$file)
  paths <- vapply(files, function(file) {
    find_files(file, union(origin$folders, dirname(field("path", "."))))[1L]
  }, "")[match(unit$file, files)]
  kept <- field("kept", NA_real_)
  source <- match(replace(unit$lines, unit$lines == 0, NA), kept,
                  incomparables = NA)
  source[is.na(field("path", NA_character_)[source])] <- NA
  source <- first_known(source, match(paths, field("path", NA_character_),
                                      incomparables = NA))
  numbered <- is.na(unit$file) & unit$statement > 0
  source[numbered] <- match(origin$script$file, field("file", ""))[1L]
  source[!nodes$is_root & !nodes$is_function & is.na(source)] <-
    match("<expr>", field("file", ""))
  ran <- list(
    key = nodes$key, source = source, piece = unit$statement,
    starts = ifelse(numbered, c(NA, origin$script$starts)[unit$statement + 1],
                    unit$line),
    chunk = unit$chunk, name = bare_name(unit$name),
    is_top = unit$kind == "statement"
  )
  found <- list(row = rep(NA_integer_, nrow(nodes)),
                is_mixed = logical(nrow(nodes)))
  # Nothing speaks for one of the files that were merely guessed.
  written$among <- written$source * !field("is_guess", FALSE)[written$source]
  for (hints in list(c("source", "starts"), c("source", "piece", "is_top"),
                     c("chunk", "is_top"), "name", c("source", "is_top"),
                     "source", "is_top", NULL)) {
    keys <- c("key", hints)
    open <- which(is.na(found$row) & stats::complete.cases(ran[keys]))
    if (length(open) == 0L) next
    at <- match_rows(lapply(ran[keys], `[`, open), written[keys])
    equal <- group_rows(written[c(keys, "among")])
    found$row[open] <- rows[at]
    found$is_mixed[open] <- tabulate(equal)[equal[at]] > 1L
  }
  # A function that may be any of several is shown as R prints it.
  printed <- rows[match_rows(
    list(nodes$key, first_known(unit$name, "function")),
    list(written$key, field("name", NA_character_)[written$source])
  )]
  swap <- found$is_mixed & nodes$is_root & nodes$is_function & !is.na(printed)
  found$row[swap] <- printed[swap]
  found$is_mixed[swap] <- FALSE
  found
}

# The `calls` for those `rows` of located_calls(), and the `text` to keep.
describe_calls <- function(calls, rows, sources, kept) {
  one <- table_rows(calls, rows)
  around <- surroundings(calls, rows)
  attr(calls, "lines") <- attr(calls, "shown") %||% attr(calls, "lines")
  words <- call_words(calls, rows, following(rows, Inf) >= rows + one$size)
  used <- unique(one$source)
  files <- character(length(sources))
  files[used] <- distinct_files(sources[used])
  chunk <- unlist(lapply(sources, function(source) {
    source$chunk %||% rep(NA_character_, length(source$lines))
  }))[one$row]
  printed <- vapply(sources, function(one) one$name %||% NA_character_, "")
  chunk_words <- paste(ifelse(is.na(around$within), "chunk",
                              "defined in chunk"),
                       chunk)
  chunk_words[is.na(chunk)] <- NA
  headers <- attr(around, "headers")
  lines <- lapply(sources, `[[`, "lines")
  if (kept != "all") {
    lines <- split(attr(calls, "lines"),
                   factor(rep(seq_along(lines), lengths(lines)),
                          seq_along(lines)))
  }
  lines <- list2env(structure(lines[used], names = files[used]))
  list(
    calls = new_table(
      file = files[one$source], line = one$line, column = one$column,
      text = words$text, name = words$name,
      within = first_known(around$within, printed[one$source], chunk,
                           top_level),
      context = first_known(around$context,
                            chunk_words),
      loop = around$loop, package = NA_character_, key = NA_real_,
      node = NA_integer_
    ),
    text = text_table(
      files[c(rep(one$source, words$lines), calls$source[headers])],
      c(sequence(words$lines, one$line), calls$line[headers]), kept,
      function(file) lines[[file]]
    )
  )
}

# Files of one name get their whole paths. Versions of one file differ by a
# "./", which leads to the same place.
distinct_files <- function(sources) {
  files <- printable_utf8(vapply(sources, `[[`, "", "file"))
  clash <- files %in% files[duplicated(files)] & is_path(files)
  files[clash] <- vapply(sources[clash], `[[`, "", "path")
  texts <- !is_path(files)
  files[texts] <- paste0("<", make.unique(gsub("^<|>$", "", files[texts])), ">",
                         recycle0 = TRUE)
  while (any(again <- duplicated(files))) {
    files[again] <- file.path(dirname(files[again]), ".",
                              basename(files[again]))
  }
  files
}
