# The page of a comparison of two profiles, explanations or results of memory.

comparison_subject <- function(x) {
  both <- attr(x, "stacks") %||% stop_papi(
    "argument",
    "Only a comparison of two profiles, explanations or results of ",
    "papi.memory() has a page. Print this one, or save it as .csv."
  )
  list(title = "Comparison", notes = result_notes(x),
       sentences =
         paste("In the flame graph, a box is as wide as both runs together.",
               "Red and + mean more than before; blue and - mean less."),
       profile = both, changes = plain_table(x))
}

changes_html <- function(changes, most = 40L) {
  rows <- table_rows(changes, utils::head(seq_len(nrow(changes)), most))
  amounts <- function(counts) {
    as.character(Map(format_amount, abs(counts), event_units(rows$event)))
  }
  change <- rows$after - rows$before
  where <- first_known(rows[["cause"]] %||% rep(NA, nrow(rows)),
                       place_labels(rows), "in all")
  c(table_html(list(
    Before = amounts(rows$before), After = amounts(rows$after),
    Change = paste0(c("-", "", "+")[sign(change) + 2], amounts(change)),
    Ratio = ifelse((rows$before > 0) %in% TRUE & !is.na(change),
                   format_number(rows$after / rows$before, 3L), ""),
    Of = text_html(rows$event), Where = text_html(where),
    Code = text_html(rows$text)
  ), c(Of = "words", Where = "words", Code = "code wraps")),
  if (nrow(changes) > most) {
    element("p", paste(nrow(changes) - most, "more rows are left out."))
  })
}
