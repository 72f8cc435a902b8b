# The folders that hold a file for each rank.

load_directory <- function(path, dec = NULL) {
  files <- rank_files(path)
  parts <- read_rank_files(file.path(path, files$name), dec)
  stale <- is_of_earlier_job(parts, files, path)
  ranks <- files$rank[!stale]
  parts <- parts[!stale]
  failures <- lapply(parts, `[[`, "failure")
  unread <- lengths(failures) > 0L
  if (all(unread)) stop(failures[[1L]])
  size <- max(0L, unlist(lapply(parts, `[[`, "size")), na.rm = TRUE)
  absent <- setdiff(seq_len(min(size, max_ranks)) - 1L, ranks)
  extra <- which(is.na(ranks))
  ranks[extra] <- max(-1L, ranks, absent, na.rm = TRUE) + seq_along(extra)
  for (at in seq_along(parts)) parts[[at]]$rank <- ranks[at]
  gap <- rank_gap(NA, NA_character_, "no file was written")
  runs <- unique(unlist(lapply(parts, `[[`, "run")))
  doubts <- c(
    notes_for("file_unread", problem = lapply(utils::head(failures[unread], 3L),
                                              conditionMessage)),
    if (length(absent)) note("no_file", ranks = absent),
    if (any(stale)) note("earlier_job", files = files$name[stale]),
    if (length(runs) > 1L) note("mixed_jobs", jobs = length(runs))
  )
  if (length(doubts)) warn_papi(paste(note_texts(doubts), collapse = "\n"))
  new_ranks(c(parts, lapply(absent, replace, x = gap, list = "rank")),
            c(doubts, if (length(extra) && length(ranks) > 1L) {
              note("ranks_numbered", ranks = ranks[extra])
            }))
}

# A job replaces the file of each of its ranks, so those of another job are left
# over. Files without a rank are added to a folder, as by the jobs of an array.
is_of_earlier_job <- function(parts, files, path) {
  run <- vapply(parts, function(part) part$run %||% NA_character_, "")
  run[is.na(files$rank)] <- NA
  if (length(unique(run[!is.na(run)])) < 2L) {
    return(logical(length(run)))
  }
  written <- replace(file.mtime(file.path(path, files$name)), is.na(run), NA)
  !is.na(run) & run != run[which.max(written)]
}

# A part (see rank_part()) for each file, as yet without its rank.
read_rank_files <- function(files, dec) {
  known <- new.env(parent = emptyenv())
  # Parsed JSON is many small objects, which slow down every collection.
  batches <- split(files, (seq_along(files) - 1L) %/% 200L)
  unlist(lapply(batches, read_rank_batch, dec, known), recursive = FALSE,
         use.names = FALSE)
}

read_rank_batch <- function(files, dec, known) {
  sketches <- vector("list", length(files))
  sizes <- file.size(files)
  csv <- which(endsWith(files, ".csv") & sizes < max_file_bytes &
                 !identical(dec, ","))
  sketches[csv] <- Map(sketch_csv_file, files[csv], sizes[csv])
  if (requireNamespace("jsonlite", quietly = TRUE)) {
    json <- which(endsWith(files, ".json") & sizes < max_file_bytes)
    sketches[json] <- Map(sketch_rank_file, files[json], sizes[json])
  }
  forms <- vapply(sketches, function(sketch) sketch$form %||% NA_character_, "")
  parts <- vector("list", length(files))
  for (alike in split(seq_along(files), match(forms, forms))) {
    first <- sketches[[alike[1L]]]
    quick <- if (!is.null(first$document)) {
      papi_parts(lapply(sketches[alike], `[[`, "document"))
    } else if (!is.null(first$rows)) {
      csv_parts(sketches[alike])
    } else if (!is.null(first)) {
      parts_like(model_part(files[alike[1L]], first, known), sketches[alike])
    }
    parts[alike] <- quick %||% lapply(files[alike], read_rank_file, dec)
  }
  parts
}

# The `cells` of a file's table, its `host`, and its `form`: all else that its
# part depends on. A file of PAPI's has its whole `document`. NULL for any file
# that is not plainly one or the other.
sketch_rank_file <- function(file, size) {
  unless_troubled({
    text <- readChar(file, size, useBytes = TRUE)
    Encoding(text) <- "UTF-8"
    document <- jsonlite::parse_json(text)
    object <- document[["object"]]
    fields <- object[["list"]]
    rows <- document[["table"]]
    cells <- unlist(rows, recursive = FALSE)
    columns <- names(rows[[1L]])
    if (is.null(document[["format"]]) && is.list(document[["threads"]])) {
      list(document = document, form = paste(
        c("PAPI", unlist(lapply(document[["event_definitions"]], `[[`, "type")),
          names(document[["event_definitions"]])), collapse = "\037"
      ))
    } else if (length(cells) &&
                 identical(names(cells), rep(columns, length(rows)))) {
      steps <- object[["attributes"]][["steps"]][["list"]]
      names(cells) <- NULL
      is_script <- identical(document[["kind"]], "papi_script")
      list(
        cells = cells, columns = columns, steps = steps,
        regions = if (!is.null(steps)) fields,
        host = unlist(c(if (is_script) fields[["host"]],
                        document[["saved_on"]][["host"]], NA_character_))[[1L]],
        form = paste(collapse = "\037", unlist(list(
          document[c("format", "version", "kind")], columns, names(steps),
          object[["attributes"]][c("notes", "unavailable")], fields[["notes"]],
          if (is_script) script_form(fields)
        ), use.names = FALSE))
      )
    }
  }, function(trouble) NULL)
}

# NULL if one of the documents is damaged, or has no counts.
papi_parts <- function(documents) {
  table <- tryCatch(papi_region_tables(documents), error = function(error) NULL,
                    warning = function(warning) NULL)
  if (length(unique(table$document)) == length(documents)) {
    lapply(split_table(table[-1L], table$document), function(one) {
      list(rank = NA, host = NA_character_, table = one)
    })
  }
}

script_form <- function(fields) {
  list("status", fields[["status"]], "ranks", fields[["ranks"]],
       "job", fields[["job"]],
       fields[["total"]][["attributes"]][c("notes", "unavailable")],
       fields[["regions"]][["attributes"]][["notes"]])
}

# The part of the first file of a form, or NULL if its table cannot stand in.
model_part <- function(file, sketch, known) {
  at <- match(sketch$form, known$forms)
  if (!is.na(at)) {
    return(known$models[[at]])
  }
  model <- read_rank_file(file, NULL)
  quick <- parts_like(model, list(sketch))[[1L]]
  if (!identical(quick$table, as.list(model$table))) model <- NULL
  known$forms <- c(known$forms, sketch$form)
  known$models <- c(known$models, list(model))
  model
}

# NULL if there is no model, or a value is not of its column's type.
parts_like <- function(model, sketches) {
  if (is.null(model) || !is.null(model$failure)) {
    return(NULL)
  }
  if (!is.null(sketches[[1L]]$steps)) {
    return(stepped_parts(model, sketches))
  }
  given <- sketches[[1L]]$columns
  cells <- lapply(sketches, `[[`, "cells")
  sizes <- lengths(cells) %/% length(given)
  cells <- matrix(unlist(cells, recursive = FALSE), length(given))
  columns <- Map(function(template, at) {
    typed_column(if (!is.na(at)) cells[at, ], template, ncol(cells))
  }, model$table, match(names(model$table), given))
  if (any(lengths(columns) != ncol(cells))) {
    return(NULL)
  }
  # Format 1 kept no shares, and only an exact count tells its own.
  if (!"share" %in% given && "share" %in% names(columns)) {
    if (!all(columns$method %in% c("counted", "estimated"))) {
      return(NULL)
    }
    columns$share[] <- 1
  }
  parts_with(model, split_table(columns, rep(seq_along(sizes), sizes)),
             sketches)
}

typed_column <- function(cells, template, n) {
  column <- rep(template[NA_integer_], n)
  present <- which(lengths(cells) > 0L)
  values <- unlist(cells[present], use.names = FALSE)
  fits <- is.null(values) || typeof(values) == typeof(template) ||
    (is.integer(values) && is.double(template))
  if (fits && length(values) == length(present) && !is.object(template)) {
    replace(column, present, values)
  }
}

# One bad file does not cost the counts of the others.
read_rank_file <- function(file, dec) {
  tryCatch({
    x <- load_file(file, dec, machine = TRUE)
    script <- if (inherits(x, "papi_script")) x
    host <- script$host %||% attr(x, "saved_on")$host %||% NA_character_
    part <- or_damaged(file, tryCatch(
      rank_part(x, NA, host),
      papi_error_argument = function(error) {
        stop_reading(file, "it has no columns event, count and source.")
      }
    ))
    c(part, list(size = script$ranks,
                 run = if (length(script)) paste(script$job, script$ranks)))
  }, papi_error_file = function(error) {
    c(rank_gap(NA, NA_character_, "the file could not be read"),
      list(failure = error))
  })
}
