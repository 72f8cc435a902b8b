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
  columns <- remember("record columns", .mapply(list, lapply(
    c("fields", "items"),
    function(kind) strsplit(recorded_names(kind), " ", fixed = TRUE)
  ), NULL))
  at <- match(type, names(records))
  parts <- .Call(C_records_split, records[[at]], columns[[at]])
  group <- if (length(unique_by)) group_rows(.subset(parts$fields, unique_by))
  if (anyDuplicated(group)) {
    kept <- !duplicated(group)
    parts$fields <- table_rows(parts$fields, kept)
    parts$items <- table_rows(parts$items, kept[parts$items$record])
    parts$items$record <- group[parts$items$record]
  }
  parts
}

# Gives, with rows and texts in place of ids:
#   samples    in order of time, and their `advances`, a column for each event
#   stacks     the `frame`s of each of R's `stack`s, outermost first
#   frames     their `kind`, `name` and `package`, and the `call` that each is
#              running: the `node` of a `unit`
#   natives    the frames of each native `stack`, innermost first
#   code       what place_sites() needs
#   objects, processes, facts, steps, variables and operands: see below
# `lags` are the seconds by which the clock of a process, named by its id, is
# ahead of the job's.
read_records <- function(records, lags = NULL) {
  strings <- records$text$strings
  printable <- printable_utf8(strings)
  text <- function(id) strings[match(id, records$text$numbers)]
  name <- function(id) printable[match(id, records$text$numbers)]
  part <- function(...) split_records(records, ...)
  units <- part("unit")
  frames <- part("frame")$fields
  stacks <- part("stack")
  natives <- part("native", c("id", "first"))
  native_ids <- unique(natives$fields$id)
  parts <- table_rows(natives$fields, natives$items$record)
  natives <- unclass(natives$items)
  natives$stack <- match(parts$id, native_ids)
  samples <- part("sample", NULL)
  advances <- matrix(0, nrow(samples$fields),
                     max(0L, tabulate(samples$items$record)))
  advances[cbind(samples$items$record, frame_depths(samples$items$record))] <-
    samples$items$advance
  samples <- unclass(samples$fields)
  samples$kind <- recorded_names("sample")[samples$kind + 1]
  samples$thread <- as.integer(samples$thread)
  samples$stack <- match(samples$stack, stacks$fields$id, 0L)
  samples$native <- match(samples$native, native_ids, 0L)
  samples$row <- seq_along(samples$kind)
  processes <- recorded_processes(part("process", NULL)$fields,
                                  part("usage", NULL)$fields, samples, name)
  samples$process <- match(samples$process, processes$id)
  if (length(lags)) {
    lag <- first_known(unname(lags[sprintf("%.0f", processes$id)]), 0)
    processes$start <- pmax(processes$start - lag, 0)
    processes$end <- processes$end - lag
    samples$time <- samples$time - lag[samples$process]
  }
  in_order <- order(samples$time)
  is_kept <- samples$time >= 0 & !is.na(samples$process)
  objects <- part("object")$fields
  natives$object <- match(natives$object, objects$id)
  facts <- part("fact", NULL)
  named <- text(facts$fields$name)[facts$items$record]
  variables <- unclass(part("variable", NULL)$fields)
  texts <- c("name", "within", "package", "via")
  variables[texts] <- lapply(variables[texts], name)
  list(
    processes = processes, steps = part("step", NULL),
    variables = as_table(variables),
    memory = if (length(records$census$sizes)) {
      recorded_memory(records, stacks$fields$id)
    },
    operands = recorded_operands(part("operands", NULL), units$fields$id, name),
    objects = new_table(id = objects$id, fingerprint = objects$fingerprint,
                        path = text(objects$path)),
    facts = lapply(structure(unique(named), names = unique(named)),
                   function(name) text(facts$items$text[named %in% name])),
    samples = table_rows(samples, in_order[which(is_kept[in_order])]),
    advances = advances,
    stacks = new_table(stack = stacks$items$record,
                       frame = match(stacks$items$frame, frames$id)),
    frames = new_table(
      kind = recorded_names("frame")[frames$kind + 1], name = name(frames$name),
      package = sub("^$", "base", name(frames$package)),
      unit = match(frames$unit, units$fields$id),
      node = as.integer(frames$node), call = name(frames$call)
    ),
    natives = table_rows(lapply(natives, function(x) {
      as.integer(x - 2^31 * floor(x / 2^31))
    }), order(natives$stack, parts$first)),
    code = recorded_code(units, part("lines", c("id", "first")), part("code"),
                         part("path")$fields$id, text)
  )
}

# The part of a recording between two times. CPU time is taken to be even.
recording_between <- function(recording, from, to = Inf) {
  samples <- recording$samples
  recording$samples <- table_rows(
    samples, (samples$time > from & samples$time <= to) |
      samples$kind == "start"
  )
  all <- recording$processes
  end <- pmin(all$end, to)
  start <- pmin(pmax(all$start, from), end)
  recording$processes[c("start", "end", "cpu")] <-
    list(start, end, all$cpu * (end - start) / (all$end - all$start + 1e-9))
  if (from > 0) recording$threads_cpu <- 0
  recording
}

recorded_memory <- function(records, stack_ids) {
  types <- c("census", "holding", "site", "sharing")
  lapply(structure(types, names = types), function(type) {
    table <- unclass(split_records(records, type, NULL)$fields)
    if (!is.null(table[["stack"]])) {
      table$stack <- match(table$stack, stack_ids, 0L)
    }
    as_table(table)
  })
}

# A row for each operand at each look: see src/rstack/operands.h.
recorded_operands <- function(records, units, name) {
  operands <- unclass(records$items)
  operands$name <- name(operands$name)
  operands$class <- name(operands$class)
  operands$role <- recorded_names("operand")[operands$role + 1]
  operands$unit <- match(records$fields$unit, units)[operands$record]
  operands$node <- as.integer(records$fields$node)[operands$record]
  as_table(operands)
}

join_records <- function(all) {
  types <- lapply(names(all[[1L]]), function(type) {
    do.call(Map, c(list(c), unname(lapply(all, `[[`, type))))
  })
  structure(types, names = names(all[[1L]]))
}

shells <- c("sh", "dash", "bash", "env", "R", "Rscript")

# A row for each process, the main one first: its `id`, `pid`, `name` and the
# `kind` of its role; the times of its `start` and `end`; and what it used in
# between, in seconds and bytes. Shells that only launch others are left out.
recorded_processes <- function(met, usage, samples, name) {
  roles <- recorded_names("role")
  usage <- unclass(usage)
  ranked <- order(met$role, -met$time)
  processes <- unclass(table_rows(met, ranked[!duplicated(met$id[ranked])]))
  processes$name <- one_line(name(processes$name))
  processes$kind <- roles[processes$role + 1]
  processes$was_there <-
    processes$kind %in% c("main", "asked", "watched", "earlier")
  processes$kind[processes$kind == "earlier"] <- "command"
  processes <- table_rows(processes, processes$kind != "command" | !(
    processes$name == "onlooker" |
      (processes$name %in% shells & processes$pid %in% processes$parent)
  ))
  ids <- processes$id
  extreme <- function(values, id, sign = 1) {
    sign * most_by(sign * values, match(id, ids), length(ids))
  }
  # What a worker had used before the job began is not the job's.
  was_there <- processes$was_there
  used <- function(field) {
    least <- replace(extreme(usage[[field]], usage$process, -1), !was_there, 0)
    extreme(usage[[field]], usage$process) - least
  }
  start <- extreme(met$time, met$id, -1)
  start[start < 0.05 * was_there] <- 0
  processes <- bind_columns(.subset(processes, c("id", "name", "kind")), list(
    pid = as.integer(processes$pid), start = start,
    end = extreme(c(met$time, usage$time, samples$time),
                  c(met$id, usage$process, samples$process)),
    peak = extreme(c(usage$peak, samples$resident),
                   c(usage$process, samples$process)),
    cpu = used("cpu") / 1e9, own_cpu = used("own_cpu") / 1e9,
    sent = used("sent"),
    received = used("received"), messages = used("messages")
  ))
  # An earlier command that does nothing meanwhile is no part of the job.
  processes <- table_rows(processes, processes$kind != "command" | !was_there |
                            first_known(processes$cpu, 0) >= 0.01)
  table_rows(processes, order(processes$kind != "main", processes$start))
}

recorded_code <- function(units, lines, tokens, paths, text) {
  fields <- unclass(units$fields)
  fields$kind <- recorded_names("unit")[fields$kind + 1]
  for (name in c("package", "name", "chunk")) {
    fields[[name]] <- printable_utf8(text(fields[[name]]))
  }
  # Such code may be the user's, and is if it is found in a source.
  fields$package[fields$package %in% ""] <- NA
  fields[c("file", "directory")] <- lapply(fields[c("file", "directory")], text)
  token <- recorded_names("token")[tokens$items$token + 1]
  list(
    units = as_table(fields), paths = text(paths),
    nodes = new_table(unit = units$items$record, key = units$items$key,
                      size = as.integer(units$items$size)),
    kept = new_table(id = lines$fields$id[lines$items$record],
                     text = text(lines$items$text)),
    tokens = new_table(id = tokens$fields$id[tokens$items$record],
                       token = token, value = tokens$items$value,
                       text = as_utf8(text(tokens$items$value)))
  )
}
