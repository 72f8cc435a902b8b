# The records of a recording as tables. src/recording/recording.h lists them.

# What C numbers, by kind: see records_names() in src/entry/records.c.
recorded_names <- function(kind) {
  remember("recorded", .Call(C_records_names))[[kind]]
}

has_flag <- function(natives, flag) {
  bitwAnd(natives$flags, 2L^(match(flag, recorded_names("flag")) - 1L)) > 0L
}

# The `fields` of one type's records, and their `items`, each with the row of
# its `record`. A record that repeats another is left out.
split_records <- function(records, type, unique_by = "id") {
  names_of <- function(kind) {
    strsplit(recorded_names(kind)[match(type, names(records))], " ")[[1L]]
  }
  numbers <- records[[type]]$numbers
  sizes <- records[[type]]$sizes
  starts <- cumsum(as.double(sizes)) - sizes
  columns <- function(names, starts) {
    as_table(structure(lapply(seq_along(names), function(at) {
      numbers[starts + at]
    }), names = names))
  }
  fields <- columns(names_of("fields"), starts)
  kept <- if (length(unique_by)) !duplicated(group_rows(fields[unique_by])) else
    rep_len(TRUE, nrow(fields))
  items <- names_of("items")
  if (length(items)) {
    counts <- (sizes[kept] - length(fields)) %/% length(items)
    starts <- rep(starts[kept] + length(fields), counts) +
      length(items) * (sequence(counts) - 1)
    items <- bind_columns(list(record = rep(seq_along(counts), counts)),
                          columns(items, starts))
  }
  list(fields = table_rows(fields, kept), items = items)
}

# Gives, with rows and texts in place of ids:
#   samples    in order of time, and their `advances`, a column for each event
#   stacks     the `frame`s of each of R's `stack`s, outermost first
#   frames     their `kind`, `name` and `package`, and the `call` that each is
#              running: the `node` of a `unit`
#   natives    the frames of each native `stack`, innermost first
#   code       what place_sites() needs
read_records <- function(records) {
  strings <- records$text$strings
  text <- function(id) strings[match(id, records$text$numbers)]
  name <- function(id) printable_utf8(text(id))
  part <- function(...) split_records(records, ...)
  units <- part("unit")
  frames <- part("frame")$fields
  stacks <- part("stack")
  natives <- part("native", c("id", "first"))
  native_ids <- unique(natives$fields$id)
  parts <- table_rows(natives$fields, natives$items$record)
  natives$items$stack <- match(parts$id, native_ids)
  outward <- order(natives$items$stack, parts$first)
  samples <- part("sample", NULL)
  advances <- matrix(0, nrow(samples$fields),
                     max(0L, tabulate(samples$items$record)))
  advances[cbind(samples$items$record, frame_depths(samples$items$record))] <-
    samples$items$advance
  samples <- samples$fields
  samples$kind <- recorded_names("sample")[samples$kind + 1]
  samples$thread <- as.integer(samples$thread)
  samples$stack <- match(samples$stack, stacks$fields$id, 0L)
  samples$native <- match(samples$native, native_ids, 0L)
  samples$row <- seq_len(nrow(samples))
  list(
    samples = table_rows(samples, order(samples$time)), advances = advances,
    stacks = new_table(stack = stacks$items$record,
                       frame = match(stacks$items$frame, frames$id)),
    frames = new_table(
      kind = recorded_names("frame")[frames$kind + 1], name = name(frames$name),
      package = sub("^$", "base", name(frames$package)),
      unit = match(frames$unit, units$fields$id),
      node = as.integer(frames$node), call = name(frames$call)
    ),
    natives = as_table(lapply(table_rows(natives$items, outward), function(x) {
      as.integer(x %% 2^31)
    })),
    code = recorded_code(units, part("lines", c("id", "first")), part("code"),
                         part("path")$fields$id, text)
  )
}

recorded_code <- function(units, lines, tokens, paths, text) {
  fields <- units$fields
  fields$kind <- recorded_names("unit")[fields$kind + 1]
  for (name in c("package", "name", "chunk")) {
    fields[[name]] <- printable_utf8(text(fields[[name]]))
  }
  # Such code may be the user's, and is if it is found in a source.
  fields$package[fields$package %in% ""] <- NA
  fields[c("file", "directory")] <- lapply(fields[c("file", "directory")], text)
  token <- recorded_names("token")[tokens$items$token + 1]
  list(
    units = fields, paths = text(paths),
    nodes = new_table(unit = units$items$record, key = units$items$key,
                      size = as.integer(units$items$size)),
    kept = new_table(id = lines$fields$id[lines$items$record],
                     text = text(lines$items$text)),
    tokens = new_table(id = tokens$fields$id[tokens$items$record],
                       token = token, value = tokens$items$value,
                       text = as_utf8(text(tokens$items$value)))
  )
}
