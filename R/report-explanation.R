# What the report shows of an explanation: findings, causes and memory.

findings_html <- function(x, listing) {
  findings <- x$findings
  if (nrow(findings) == 0L) {
    return(element("p", if (x$verdict == "too_short") {
      "The run was too short to tell. Explain a longer one."
    } else {
      "Nothing stands out."
    }))
  }
  code <- trimws(source_text(x$profile, findings$file, findings$line))
  title <- paste0(
    text_html(sub("blas", "BLAS", chartr("_", " ", findings$code))),
    " at ", place_links(listing, findings), ": ",
    format_amount(1e9 * findings$seconds, "ns"), ", ",
    one_decimal_percent(findings$share), " of the time"
  )
  element("ol", class = "findings", joined_html(element("li", paste0(
    element("h3", title),
    ifelse(is.na(code), "", element("pre", text_html(code))),
    element("p", text_html(findings$evidence)),
    element("p", paste(element("b", "What to try:"),
                       text_html(findings$advice)))
  ))))
}

cause_meanings <- c(
  interpreter = "evaluating R code",
  builtin = "in one of R's own vectorised functions",
  copy = "duplicating or enlarging an object",
  memory = "allocating, collecting garbage, or taking page faults",
  blas = "in BLAS or LAPACK",
  compiled = "in C, C++ or Fortran of a package or your own",
  waiting = "asleep: for I/O, a child, another thread or a timer",
  starved = "ready to run, with no CPU for it",
  unknown = "somewhere that the evidence does not tell"
)

causes_html <- function(x) {
  causes <- summary(x, by = "cause")
  causes <- table_rows(causes, which(causes$seconds > 0))
  if (nrow(causes) == 0L) {
    return(NULL)
  }
  table_html(list(
    Time = format_amounts(1e9 * causes$seconds, "ns"),
    Share = one_decimal_percent(causes$share),
    " " = bar_html(segment_html(causes$share, causes$cause)),
    Cause = swatch_html(causes$cause),
    "R was" = text_html(cause_meanings[causes$cause])
  ), c(" " = "bars long", Cause = "words", "R was" = "words wraps"))
}

swatch_html <- function(causes) {
  paste0(element("span", "", class = paste("swatch fill", causes)),
         text_html(causes))
}

# The columns of `lines` that hold the time of a cause.
line_causes <- function(lines) {
  Filter(function(cause) any(lines[[cause]] > 0), explanation_causes)
}

cause_key_html <- function(lines) {
  element("p", class = "key",
          joined_html(element("span", swatch_html(line_causes(lines)))))
}

cause_segments <- function(lines, scale) {
  Reduce(paste0, lapply(line_causes(lines), function(cause) {
    share <- one_decimal_percent(lines[[cause]] / lines$self)
    segment_html(lines[[cause]] / scale, cause, paste(cause, share))
  }), character(nrow(lines)))
}

# The lines to which the explanation charges the time are `listed`. The other
# lines of their files only call them. In other files, such as those of C, a
# line has the time in which it was the innermost.
explained_lines <- function(x, sampled) {
  charged <- summary(x, by = "line")
  causes <- explanation_causes
  charged[causes] <- 1e9 * charged[causes]
  charged$self <- 1e9 * charged$seconds
  charged$listed <- rep(TRUE, nrow(charged))
  at <- match_rows(charged[c("file", "line")], sampled[c("file", "line")])
  charged$total_share <- sampled$total_share[at]
  # The profile has garbage collections where they ran, not where they are
  # charged, so its figure is shown only for lines that call others.
  calling <- !is.na(charged$line) & charged$total_share > charged$share + 0.02
  charged$total_share[!calling %in% TRUE] <- NA

  others <- table_rows(sampled, setdiff(which(sampled$listed), at))
  others$listed[] <- FALSE
  inner <- !others$file %in% charged$file
  others[causes] <- innermost_causes(x$profile, others, causes, inner)
  others$self <- others$self * inner
  others$share <- others$share * inner
  others$cause <- causes[max.col(as.matrix(others[causes]), "first")]
  lines <- stack_tables(list(charged, others))
  callee <- call_labels(lines$callee)
  lines$below <- vapply(seq_along(callee), function(at) {
    paste(stats::na.omit(c(callee[at], lines$native[at])), collapse = " > ")
  }, "")
  lines
}

innermost_causes <- function(profile, lines, causes, wanted) {
  places <- innermost(labelled_frames(profile, "line"))
  row <- match_rows(places[c("file", "line")], lines[c("file", "line")])
  row <- row[profile$samples$stack]
  lapply(causes, function(cause) {
    kept <- !is.na(row) & profile$samples$cause %in% cause
    wanted * sum_by(profile$samples$count[kept], row[kept], nrow(lines))
  })
}

# A chart for each thing that is known of memory: its `title`, and `points` of
# `time` and `bytes`.
memory_series <- function(profile, explanation) {
  samples <- profile$samples
  memory <- explanation$memory
  if (is.null(memory) && event_units(profile$event) == "bytes") {
    memory <- list(time = samples$time, allocated = cumsum(samples$count))
  }
  titles <- c(resident = "Resident memory", allocated = "Allocated so far")
  series <- lapply(names(titles), function(name) {
    known <- which(!is.na(memory$time) & !is.na(memory[[name]]))
    if (length(known) > 1L) {
      list(title = titles[[name]],
           points = outline(memory$time[known], memory[[name]][known]))
    }
  })
  Filter(length, series)
}

# Of many points, the lowest and highest in each stretch, so no peak is lost.
outline <- function(time, bytes, stretches = 500L) {
  stretch <- ceiling(seq_along(time) / length(time) * stretches)
  rank <- order(stretch, bytes)
  ends <- is_outermost(stretch[rank]) | is_innermost(stretch[rank])
  kept <- sort(unique(c(1L, rank[ends], length(time))))
  new_table(time = time[kept], bytes = bytes[kept])
}
