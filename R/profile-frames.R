# The frames that a profile shows: R's and the native ones as one stack, each at
# its call in the user's source.

# The `frames`, `calls` and `text` of a profile, the `stack` of each sample but
# the first, which is the start, and the calls that are `mixed`. There may be
# millions of frames, but few kinds, so all is worked out for those.
shown_stacks <- function(samples, recording, natives, origin) {
  pairs <- new_table(r = samples$stack, native = samples$native,
                     worker = samples$thread != 1L)
  pairs$native[!pairs$native %in% natives$stack] <- 0L
  stack <- group_rows(pairs)
  kinds <- frame_kinds(recording$frames, recording$code$units, natives)
  stacks <- join_stacks(
    table_rows(pairs, !duplicated(stack)), recording$stacks,
    natives %||% list(stack = integer()), nrow(recording$frames),
    which(kinds$kind == "collector")
  )
  seen <- users_frames(stacks, kinds)
  look <- 4L * stacks$frame + 2L * seen$named + seen$placed
  first <- sort.int(first_rows(look, TRUE))
  look <- replace(integer(max(look)), look[first], seq_along(first))[look]
  kinds <- table_rows(kinds, stacks$frame[first])
  kinds <- with_unknown(kinds, !seen$named[first], c("name", "package"))
  kinds <- with_unknown(kinds, !seen$placed[first],
                        c("file", "line", "unit", "node"))
  looks <- sum_by(first_known(samples$looks, 0) * !duplicated(samples$row),
                  stack, max(stack))
  placed <- place_frames(kinds, sum_by(looks[stacks$stack], look, nrow(kinds)),
                         recording$code, origin)
  kinds <- placed$frames
  kind <- group_rows(kinds)
  stacks$frame <- kind[look]
  kinds <- table_rows(kinds, !duplicated(kind))

  # A stack with nothing left to show is the top level.
  kept <- (!is.na(kinds$name) | !is.na(kinds$line))[stacks$frame]
  empty <- first_rows(stacks$stack, TRUE)[is.na(first_rows(stacks$stack, kept))]
  stacks$frame[empty] <- nrow(kinds) + 1L
  kept[empty] <- TRUE
  kinds <- stack_tables(list(kinds, list(name = top_level, kind = "r")))
  merged <- merge_equal_stacks(list(samples = list(stack = stack[-1L]),
                                    frames = table_rows(stacks, kept)))
  c(placed[c("calls", "text", "mixed", "syntax", "sites")], list(
    stack = merged$samples$stack, about = describe_run(origin),
    frames = bind_columns(merged$frames, table_rows(kinds, merged$frames$frame))
  ))
}

# R's distinct frames, and then the native ones, for users_frames().
frame_kinds <- function(frames, units, natives) {
  special <- c(collector = "<GC>", cut = too_deep, top = NA, stray = NA)
  is_special <- frames$kind %in% names(special)
  frames$name <- ifelse(is_special, special[frames$kind],
                        first_known(frames$name, "<Anonymous>"))
  owner <- units$package[frames$unit]
  frames$runs <- ifelse(owner %in% "pbdPAPI", "ours", ifelse(
    !is.na(frames$unit) & (is.na(owner) | !is.na(units$file[frames$unit])),
    "user", "other"
  ))
  frames <- bind_columns(frames, list(file = NA_character_, line = NA_integer_,
                                      object = NA_character_))
  if (!is.null(natives)) {
    natives <- with_defaults(natives, list(kind = "native", runs = "other"))
  }
  stack_tables(list(frames, natives),
               c(names(frames), if (!is.null(natives)) "named"))
}

# Gives the distinct `frames` the columns of a profile, with their `calls`.
place_frames <- function(frames, looks, code, origin) {
  site <- group_rows(list(frames$unit, frames$node))
  sites <- table_rows(frames, !duplicated(site))
  sites$looks <- sum_by(looks, site, nrow(sites))
  is_users <- !is.na(sites$unit) & sites$runs == "user"
  placed <- place_sites(table_rows(sites, is_users), code, origin)
  call <- replace(rep(NA_integer_, nrow(sites)), is_users, placed$each)
  units <- table_rows(code$units, sites$unit)
  packaged <- which(is.na(call) & !is.na(units$package) &
                      units$kind == "function")
  call[packaged] <- nrow(placed$calls) + seq_along(packaged)
  placed$calls <- stack_tables(list(placed$calls, new_table(
    name = first_known(sites$call[packaged], "<Anonymous>"),
    within = units$name[packaged], package = units$package[packaged],
    key = units$key[packaged], node = sites$node[packaged]
  )))
  frames$call <- call[site]
  placed$sites <- new_table(unit = sites$unit, node = sites$node, call = call)
  in_r <- frames$kind != "native"
  frames$file[in_r] <- placed$calls$file[frames$call[in_r]]
  frames$line[in_r] <- placed$calls$line[frames$call[in_r]]
  # A statement such as `x`, which prints, has a line but no call.
  bare <- which(frames$kind == "top" & is.na(frames$unit) & frames$node > 0L)
  bare <- bare[!is.na(c(origin$script$starts, NA)[frames$node[bare]])]
  frames$line[bare] <- origin$script$starts[frames$node[bare]]
  frames$file[bare] <- origin$script$file
  placed$text <- bind_tables(list(
    placed$text,
    text_table(frames$file[bare], frames$line[bare], origin$source,
               function(file) {
                 lines <- printable_utf8(origin$script$lines)
                 if (origin$source == "all") lines else
                   hide_strings(cut_comments(lines))
               }),
    if (origin$read) {
      text_table(frames$file[!in_r], frames$line[!in_r], origin$source,
                 function(file) native_lines(file, origin$source))
    }
  ))
  placed$text <- table_rows(placed$text, !duplicated(group_rows(placed$text)))
  frames$kind[in_r] <- "r"
  columns <- c("name", "file", "line", "kind", "object", "call", "package")
  placed$frames <-
    only_columns(frames, c(columns, intersect("named", names(frames))))
  placed
}

# The `about` of a profile. An origin may have a `title`, `date` and `machine`.
describe_run <- function(origin) {
  code <- origin$title %||% basename(origin$script$file %||% "")
  if (!nzchar(code) && is.language(origin$code)) {
    code <- hide_strings(gsub("\\s+", " ", code_labels(list(origin$code))))
  }
  new_table(
    code = if (nzchar(code)) shorten(code) else NA_character_,
    date = origin$date %||% run_date(),
    machine = origin$machine %||% machine_text()
  )
}

run_date <- function() format(Sys.time(), "%F %R UTC", tz = "UTC")

machine_text <- function() {
  remember("about", paste(collapse = ", ", setdiff(c(
    Sys.info()[["nodename"]], cpu_name(),
    paste0("R ", R.version$major, ".", R.version$minor)
  ), NA)))
}
