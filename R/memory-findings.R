# The patterns in what a run held. Each rule takes the `case` that
# memory_findings() makes, and gives rows of findings.

least_finding_bytes <- 2e7

no_memory_findings <- data.frame(
  code = character(), file = character(), line = integer(), name = character(),
  bytes = double(), share = double(), rate = double(), evidence = character(),
  advice = character()
)

memory_findings <- function(x, evidence, peak, final) {
  variables <- evidence$variables
  alive <- sum(x$parts$bytes[x$parts$part %in% c("live", "native")])
  case <- c(evidence, list(x = x, peak = peak, final = final,
                           least = max(least_finding_bytes, 0.2 * alive)))
  case$large <- which(variables$census %in% c(peak$censuses, final) &
                        variables$bytes >= case$least & !is.na(variables$name))
  case$large <- case$large[order(-variables$bytes[case$large])]
  case$tokens <- function(call) {
    text <-
      case$whole_text(unique(c(case$holdings$recorded, case$censuses$recorded)))
    scoped_tokens(text, call$file)
  }
  rules <- list(captured_environments, growing_variables, dead_variables,
                large_intermediates)
  found <- bind_tables(c(list(no_memory_findings),
                         do.call(c, lapply(rules, function(rule) rule(case)))))
  found <- table_rows(found, !duplicated(group_rows(found[c("code", "name")])))
  # What is no longer used has stopped growing.
  found <- table_rows(found, found$code != "growing_memory" |
                        !found$name %in% found$name[found$code ==
                                                      "dead_variable"])
  table_rows(found, utils::head(order(-signif(found$bytes, 1L)), 3L))
}

memory_finding <- function(case, code, place, name, bytes, evidence, advice,
                           rate = NA_real_) {
  new_table(code = code, file = place$file, line = place$line, name = name,
            bytes = round(bytes), share = min(bytes / case$x$peak_memory, 1),
            rate = rate, evidence = evidence, advice = advice)
}

making_call <- function(case, row) {
  table_rows(case$shown$calls, main_makers(case$holdings, row, 1L))
}

# A deep path keeps its variable, and as many of its last steps as fit.
brief_path <- function(paths, width) {
  vapply(paths, USE.NAMES = FALSE, FUN.VALUE = "", function(path) {
    steps <- gregexpr(" > |[$@]", path)[[1L]]
    briefs <- paste0(substr(path, 1L, steps[1L] - 1L), " ...",
                     substring(path, steps))[-1L]
    fitting <- c(path, briefs)[nchar(c(path, briefs)) <= width]
    c(fitting, shorten(if (length(steps) > 1L) briefs[length(briefs)] else path,
                       width))[1L]
  })
}

path_of <- function(variable) {
  paste0("`", brief_path(paste0(variable$name, variable$via), 60L), "`")
}

# What a line made may have one holder at the peak and another at the end. The
# last is the one that the user knows.
captured_environments <- function(case) {
  rows <- case$large[order(case$variables$census[case$large] != case$final)]
  found <- Filter(length, lapply(rows, function(row) {
    variable <- table_rows(case$variables, row)
    found <- gregexpr("(?<=environment > |env > )[[:alnum:]._]+", variable$via,
                      perl = TRUE)
    names <- rev(setdiff(regmatches(variable$via, found)[[1L]], "environment"))
    maker <- making_call(case, row)
    tokens <- if (length(names) && !is.na(maker$file)) case$tokens(maker)
    if (is.null(tokens) || is.na(needless_local(tokens, names[1L]))) {
      return(NULL)
    }
    memory_finding(
      case, "captured_environment", maker, variable$name, variable$bytes,
      paste0("Most of that is ", path_of(variable), ". A formula or closure ",
             "keeps all variables of the function that made it."),
      if (is_beside_formula(tokens, names[1L])) {
        paste0("Give the model only the columns that it uses. Do not remove `",
               names[1L], "`: model.frame() and update() may look for it.")
      } else {
        paste0("Call rm(", names[1L], ") before that function returns, or ",
               "make the formula or closure in a function that has only what ",
               "it needs.")
      }
    )
  }))
  found[!duplicated(lapply(found, .subset, c("file", "line")))]
}

# What a call is putting together has an end, unless the run did not get there.
growing_variables <- function(case) {
  all <- case$variables
  process <- case$censuses$process[all$census]
  key <- group_rows(list(process, all$name, all$within, all$depth))
  is_passing <- all$name %in% temporary |
    (all$in_package & !grepl(" > ", all$via, fixed = TRUE))
  large <- which(all$bytes >= case$least & !is.na(all$name) &
                   (!is_passing | case$x$ending != "finished"))
  rows <- order(all$census, -all$bytes)
  rows <- rows[all$bytes[rows] > 0 & key[rows] %in% key[large] &
                 (all$census[rows] <= case$final | process[rows] != 1L)]
  rows <- rows[!duplicated(group_rows(list(key[rows], all$census[rows])))]
  lapply(split(rows, key[rows]), function(rows) {
    rising <- rows[rising_stretch(all$bytes[rows])]
    if (length(rising) >= 4L) steady_growth(case, rising)
  })
}

# A service warms up before it, and may go on a little after it.
rising_stretch <- function(bytes) {
  last <- match(TRUE, bytes >= 0.98 * max(bytes))
  max(1L, which(bytes[seq_len(last)] < bytes[1L] + 0.02 * max(bytes))):last
}

# `rows` are one variable's. A list that was made at its full length has an end.
steady_growth <- function(case, rows) {
  series <- table_rows(case$variables, rows)
  variable <- table_rows(series, length(rows))
  maker <- main_makers(case$holdings, rows[length(rows)], 1L)
  made <- table_rows(case$holdings, case$holdings$variable %in% rows &
                       case$holdings$call %in% maker)
  made <- sum_by(made$bytes, match(made$variable, rows), length(rows))
  censuses <- case$censuses
  time <- censuses$time[series$census]
  span <- diff(range(time))
  quarters <- stats::approx(time, series$bytes, time[1L] + span * 0:4 / 4,
                            rule = 2L, ties = max)$y
  growth <- quarters[5L] - quarters[1L]
  life <- range(
    censuses$time[censuses$process == censuses$process[variable$census]]
  )
  is_bounded <- isTRUE(all(
    startsWith(variable$via, "[[i]]"), variable$length > 0,
    series$length[made > 0] == variable$length, case$x$ending == "finished"
  ))
  holds <- c(
    is_much = growth >= case$least, is_open = !is_bounded,
    goes_on = all(diff(quarters)[-1L] >= growth / 16),
    by_one_call = sum(diff(made) > growth / 50) >= 3L,
    is_long = span >= 0.15 * diff(life),
    is_late = max(time) >= life[1L] + 0.8 * diff(life)
  )
  if (all(holds)) {
    leak_finding(case, variable, table_rows(case$shown$calls, maker), growth,
                 2 * (quarters[5L] - quarters[3L]) / span)
  }
}

leak_finding <- function(case, variable, maker, growth, rate) {
  x <- case$x
  used <- if (x$limit_kind == "ulimit") x$addresses else x$peak_memory
  is_native <- variable$name == native_holder
  memory_finding(
    case, "growing_memory", maker, variable$name, growth, paste0(
      if (is_native) "Native memory" else path_of(variable), " grew by ",
      format_bytes(growth), ", lately by ", format_bytes(rate), " a second.",
      if (x$ending == "finished" || used < 0.8 * x$limit) {
        paste0(" At that rate the limit of ", format_bytes(x$limit),
               " is met in ",
               rough_duration(max(x$limit - used, 0) / rate), ".")
      }
    ), first_known(unname(leak_advice[variable$name]), leak_advice[["other"]]),
    rate
  )
}

leak_advice <- c(
  "<native>" = "Close or free what this call opens, or have its code free it.",
  "<preserved>" = "Close what this call writes to, such as a connection.",
  "<symbols>" = paste(
    "R never frees a name that was used in an environment. Keep such keys in",
    "utils::hashtab() or fastmap::fastmap()."
  ),
  other = paste("Keep only what is needed of each turn, remove old entries, or",
                "write them to a file.")
)

rough_duration <- function(seconds) {
  units <- c(seconds = 1, minutes = 60, hours = 3600, days = 86400)
  unit <- units[max(1L, findInterval(seconds / 2, units))]
  paste(format_number(signif(seconds / unit[[1L]], 2L)), names(unit))
}

# For each stack, the call that is running in the function of that name, or else
# at the top level.
calls_within <- function(shown, within) {
  frames <- shown$frames
  calls <- shown$calls
  homes <- replace(calls$within, grepl("^chunk ", calls$context), top_level)
  at <- homes[frames$call] %in% first_known(bare_name(within), top_level) &
    is_users_frame(frames)
  frames$call[last_rows(frames$stack, at)]
}

# Removing it must lower the peak, so the memory must have risen since its use.
dead_variables <- function(case) {
  census <- table_rows(case$censuses, case$peak$first)
  all <- case$variables
  rows <- which(all$census == case$peak$first &
                  all$bytes - all$shared >= case$least &
                  is.na(all$package) & !startsWith(all$name, "<") &
                  (all$depth > 0 | is.na(all$within)))
  lapply(rows, function(row) {
    variable <- table_rows(all, row)
    running <- calls_within(case$shown, variable$within)
    call <- table_rows(case$shown$calls, running[census$stack])
    tokens <- if (!is.na(call$column)) case$tokens(call)
    line <- if (!is.null(tokens)) last_use(tokens, variable$name, call,
                                           is.na(variable$within))
    earlier <- table_rows(case$shown$calls, running[case$levels$stack])
    earlier <- case$levels$resident[which(earlier$file == call$file &
                                            earlier$line <= c(line, NA)[1L])]
    bytes <- variable$bytes - variable$shared
    wanted <- case$x$peak_memory + sum(case$x$moments$request, na.rm = TRUE)
    if (!isTRUE(line > 0L) || wanted - max(0, earlier) < case$least) {
      return(NULL)
    }
    memory_finding(
      case, "dead_variable", list(file = call$file, line = line), variable$name,
      bytes,
      paste0("`", variable$name, "` holds ", format_bytes(bytes),
             " and is not used ",
             "after line ", line, ", but is still there at the peak."),
      paste0("Call rm(", variable$name, ") after that line.")
    )
  })
}

# What a line held at the peak in no variable of the user's, and had given up
# once it was over.
large_intermediates <- function(case) {
  all <- case$variables
  calls <- case$shown$calls
  holdings <- case$holdings
  line <- group_rows(calls[c("file", "line")])
  at <- case$peak$censuses[1L]
  passing <- which(holdings$census == at & !is.na(holdings$call) & (
    (all$name %in% c(temporary, native_holder) | all$in_package) &
      !(startsWith(all$via, "[[i]]") & case$x$ending != "finished")
  )[holdings$variable])
  bytes <- sum_by(holdings$bytes[passing], line[holdings$call[passing]],
                  max(0L, line))
  top <- which.max(bytes)
  frames <- case$shown$frames
  running <- case$censuses$stack %in% frames$stack[line[frames$call] %in% top]
  after <- which(seq_along(running) > at & seq_along(running) <= case$final &
                   !running & case$censuses$process == 1L)[1L]
  left <- sum(holdings$bytes[holdings$census %in% after &
                               line[holdings$call] %in% top])
  least <- max(min(1.5e8, 0.2 * case$x$limit), 2 * case$least)
  holds <- c(
    is_much = isTRUE(bytes[top] >= least), is_running = running[at],
    is_given_up = isTRUE(left <= bytes[top] / 6),
    is_known = !is.na(after) || case$x$ending != "finished"
  )
  if (all(holds)) {
    passing <- passing[line[holdings$call[passing]] == top]
    list(intermediate_finding(case, table_rows(holdings, passing),
                              if (!is.na(after)) left))
  }
}

# `left` is NULL if the line never ended.
intermediate_finding <- function(case, held, left) {
  bytes <- sum(held$bytes)
  variables <- unique(held$variable)
  call <- table_rows(case$shown$calls,
                     main_makers(held, variables, rep(1L, length(variables))))
  before <- substr(source_text(case$shown, call$file, call$line), 1L,
                   call$column - 1L)
  # The value that is being assigned is no intermediate.
  is_result <- all(grepl("(<-|=) *$", before), !grepl("[(,].*= *$", before),
                   max(held$bytes) > 0.7 * bytes,
                   is.null(left) || !any(case$variables$in_package[variables]))
  if (!is_result) {
    memory_finding(
      case, "large_intermediate", call, call$name, bytes,
      paste0("This line holds ", format_bytes(bytes), " while it runs, most ",
             "of it from ", shorten(call$text, 40L),
             if (!is.null(left)) paste(", and leaves", format_bytes(left)),
             "."),
      paste("Work on a block of rows or columns at a time, or use a function",
            "that gives the result without building the whole.")
    )
  }
}
