# Printing and plotting an explanation.

whole_percent <- function(share) {
  ifelse(share < 0.005, "<1%", sprintf("%.0f%%", 100 * share))
}

# The causes that have at least `least` of the time, the largest first.
cause_phrases <- function(seconds, least, most = Inf) {
  shares <- sort(share_of(seconds), decreasing = TRUE)
  shares <- utils::head(shares[shares >= least], most)
  toString(paste(whole_percent(shares), names(shares)))
}

# The sentences at the top: time, memory, other workers and counters.
headline_lines <- function(x) {
  causes <- summary(x, "cause")
  seconds <- causes$seconds
  names(seconds) <- causes$cause
  metrics <- x$metrics[!is.na(x$metrics)]
  memory <- c(
    if (!is.na(x$peak_memory)) {
      paste(format_bytes(x$peak_memory), "at its peak")
    },
    if (!is.na(x$bytes)) paste(format_bytes(x$bytes), "allocated")
  )
  c(
    paste0("Time: ", format_seconds(x$seconds),
           if (sum(seconds) > 0) paste0(", ", cause_phrases(seconds, 0.015)),
           "."),
    if (length(memory)) paste0("Memory: ", toString(memory), "."),
    if (isTRUE(x$others_seconds >= max(0.02, 0.02 * x$seconds))) {
      paste("Other threads and children:", format_seconds(x$others_seconds),
            "of CPU time, beside that.")
    },
    if (length(metrics)) {
      paste0("Counters: ", toString(paste(
        format_number(metrics, 2L), metric_labels[names(metrics)]
      )), if (length(metrics) > 1L) " (misses per 1,000 instructions)", ".")
    }
  )
}

metric_labels <- c(ipc = "instructions per cycle", l3_mpki = "L3 misses",
                   branch_mpki = "branch misses", l1d_mpki = "L1 misses")

# Of rows with `file`, `line` and `name`.
place_labels <- function(rows) {
  ifelse(is.na(rows$line), call_labels(rows$name), line_labels(rows, path_ends))
}

call_labels <- function(name) {
  plain <- make.names(name) == name | grepl("::", name, fixed = TRUE)
  ifelse(startsWith(name, "<"), name,
         ifelse(plain, paste0(name, "()"), paste0("`", name, "`")))
}

one_line <- function(text) {
  gsub("[[:cntrl:]]", " ", replace(text, is.na(text), ""))
}

# The lines with at least 3% of the time, or a quarter of the bytes.
notable_lines <- function(x, n) {
  lines <- summary(x, "line")
  notable <- lines$share >= 0.03 | lines$bytes >= max(0.25 * x$bytes, 1e7)
  table_rows(lines, utils::head(which(notable), n))
}

# Two lines of text for each: its figures and source, then what it is doing.
line_table_lines <- function(lines) {
  figures <- table_lines(list(
    c("time", ifelse(lines$seconds > 0, format_seconds(lines$seconds), "")),
    c("", whole_percent(lines$share)),
    c("bytes", format_bytes(lines$bytes)),
    c("line", shorten_apart(one_line(place_labels(lines)), 24L))
  ), right = 1:3)
  figures <- format(figures)
  margin <- regexpr("line *$", figures[1L]) - 1L
  details <- vapply(seq_len(nrow(lines)), function(at) {
    below <- c(if (!is.na(lines$callee[at])) call_labels(lines$callee[at]),
               stats::na.omit(lines$native[at]))
    paste(collapse = "; ", c(
      if (lines$seconds[at] > 0) {
        cause_phrases(unlist(lines[at, explanation_causes]), 0.1, 3L)
      },
      if (length(below)) paste("in", paste(below, collapse = " > "))
    ))
  }, "")
  text <- shorten(one_line(lines$text), 78L - nchar(figures[1L]))
  sub(" +$", "", c(figures[1L], rbind(
    paste0(figures[-1L], "  ", text),
    paste0(strrep(" ", margin), shorten(one_line(details), 80L - margin))
  )))
}

# Where one line hands nearly all the time to a package, its functions say more.
inner_function_lines <- function(x, lines) {
  at_top <- !is.na(match_rows(x$costs[c("file", "line")],
                              lines[1L, c("file", "line")]))
  costs <- table_rows(x$costs, at_top & !is.na(x$costs$callee))
  seconds <- sort(rowsum(costs$seconds, costs$callee)[, 1L], decreasing = TRUE)
  shares <- utils::head(seconds[seconds >= 0.05 * x$seconds], 5L) / x$seconds
  if (length(shares) > 1L && lines$share[1L] >= 0.6) {
    c("", wrap_lines(paste0("Inside the first: ", toString(paste(
      whole_percent(shares), one_line(shorten(call_labels(names(shares))))
    )), ".")))
  }
}

finding_lines <- function(findings) {
  unlist(lapply(seq_len(nrow(findings)), function(at) {
    one <- table_rows(findings, at)
    c("", paste0(at, ". ", one$code, " at ",
                 shorten(one_line(place_labels(one)), 36L), ": ",
                 whole_percent(one$share), " of the time"),
      wrap_lines(c(one$evidence, paste("Try:", one$advice)), "   "))
  }))
}

#' @rdname papi_explanation
#' @export
print.papi_explanation <- function(x, n = 4, ...) {
  check_whole(n, "n")
  lines <- notable_lines(x, n)
  shown <- x$verdict != "too_short" && nrow(lines) > 0L
  notes <- note_lines(result_notes(x))
  writeLines(c(
    wrap_lines(headline_lines(x)),
    if (shown) c("", line_table_lines(lines), inner_function_lines(x, lines)),
    switch(x$verdict,
      findings = finding_lines(x$findings),
      nothing = c("", "Nothing stands out."),
      too_short = c("", paste("The run was too short to tell. Give it a larger",
                              "input, or use papi.mark()."))
    ),
    if (length(notes)) c("", notes)
  ))
  invisible(x)
}

# Okabe and Ito's colours, which differ without colour vision too.
cause_colours <- c(
  interpreter = "#E69F00", builtin = "#56B4E9", copy = "#D55E00",
  memory = "#CC79A7", blas = "#0072B2", compiled = "#009E73",
  waiting = "#F0E442", starved = "#000000", unknown = "#999999"
)

#' @rdname papi_explanation
#' @export
plot.papi_explanation <- function(x, n = 10, ...) {
  check_whole(n, "n")
  lines <- summary(x, "line")
  lines <- table_rows(lines, utils::head(which(lines$share >= 0.005), n))
  if (nrow(lines) == 0L) {
    stop_papi("state", "There is nothing to plot: the run was too short.")
  }
  parts <- t(as.matrix(lines[rev(seq_len(nrow(lines))), explanation_causes]))
  parts <- parts[rowSums(parts) > 0, , drop = FALSE]
  named <- rownames(parts)[rowSums(parts) >= 0.01 * sum(parts)]
  settings <- utils::modifyList(list(
    height = unname(parts), col = cause_colours[rownames(parts)],
    main = paste(format_seconds(x$seconds), "by line and cause")
  ), list(...))
  labels <- trimws(paste(place_labels(lines), one_line(lines$text)))
  do.call(bar_chart, c(
    list(lines$seconds, labels, format_seconds(lines$seconds)), settings
  ))
  graphics::legend(
    graphics::grconvertX(0.5, "nfc"), graphics::grconvertY(0, "nfc"), named,
    fill = rep_len(settings$col, nrow(parts))[match(named, rownames(parts))],
    border = NA, bty = "n", ncol = min(length(named), 5L), xjust = 0.5,
    yjust = 0, cex = 0.8, xpd = NA
  )
  invisible(x)
}
