# What the report shows of a result of papi.memory().

held_sections <- function(x, listing) {
  parts <- table_rows(x$parts, x$parts$bytes > 0)
  calls <- notable_rows(summary(x, "call"), 30L, x$peak_memory)
  variables <- notable_rows(variable_moments(x), 30L, x$peak_memory)
  sizes <- function(rows, titles) {
    structure(lapply(rows[names(titles)], size_column, title = NULL),
              names = titles)
  }
  moments <- c(held = "At the peak", kept = "At the end")
  links <- function(rows) {
    rows$name <- ""
    replace(place_links(listing, rows), is.na(rows$line), "")
  }
  list(
    Findings = held_findings_html(x$findings, links(x$findings)),
    Peak = table_html(list(
      Size = format_bytes(parts$bytes),
      " " = bar_html(segment_html(parts$bytes / x$peak_memory, "plain")),
      Part = text_html(memory_parts[parts$part])
    ), c(" " = "bars long", Part = "words")),
    Calls = if (nrow(calls)) {
      table_html(c(sizes(calls, c(moments, bytes = "Allocated")), list(
        Where = links(calls),
        Call = text_html(first_known(calls$text, no_maker))
      )), c(Where = "words", Call = "code wraps"))
    },
    Variables = if (nrow(variables)) {
      table_html(c(sizes(variables, moments), list(
        "Made at" = links(variables), In = text_html(variables$home),
        Variable = text_html(variables$via)
      )), c("Made at" = "words", In = "words", Variable = "code wraps"))
    }
  )
}

held_findings_html <- function(findings, links) {
  if (nrow(findings) == 0L) {
    return(element("p", "No finding."))
  }
  element("ol", class = "findings", joined_html(element("li", paste0(
    element("h3", paste0(text_html(chartr("_", " ", findings$code)),
                         ifelse(nzchar(links), " at ", ""), links, ": ",
                         format_bytes(findings$bytes))),
    element("p", text_html(findings$evidence)),
    element("p", paste(element("b", "What to try:"),
                       text_html(findings$advice)))
  ))))
}
