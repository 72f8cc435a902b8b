# What the report shows of an explanation: findings and causes.

findings_html <- function(x, listing) {
  findings <- x$findings
  if (nrow(findings) == 0L) {
    return(element("p", if (x$verdict == "too_short") {
      "The run was too short to tell. Explain a longer one."
    } else {
      no_advice
    }))
  }
  code <- trimws(source_text(x$profile, findings$file, findings$line))
  title <- paste0(
    text_html(sub("blas", "BLAS", chartr("_", " ", findings$code))),
    ifelse(is.na(findings$name), "",
           paste(" at", place_links(listing, findings))), ": ",
    format_amount(1e9 * findings$seconds, "ns"), ", ",
    one_decimal_percent(findings$share), " of the time"
  )
  element("ol", class = "findings", joined_html(element("li", paste0(
    element("h3", title),
    ifelse(is.na(code), "", element("pre", text_html(code))),
    element("p", with_line_links(prose_html(findings$evidence), listing)),
    element("p", paste(element("b", "What to try:"),
                       prose_html(findings$advice)))
  ))))
}

prose_html <- function(text) {
  gsub("`([^`]+)`", "<code>\\1</code>", text_html(text))
}

# Makes a link of each line of the `listing` that the text names.
with_line_links <- function(html, listing) {
  labels <- text_html(line_labels(listing, basename))
  found <- gregexpr("[^ (]+:[0-9]+", html)
  regmatches(html, found) <- lapply(regmatches(html, found), function(words) {
    row <- match(words, labels)
    ifelse(is.na(row), words, element("a", words, href = paste0("#line-", row)))
  })
  html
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
  ), c(" " = "bars long", Cause = "words", "R was" = "words wraps"),
  "data-row" = match(causes$cause, explanation_causes), part = "cause")
}
