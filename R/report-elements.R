# The elements that all sections of the report are made of.

# Every text enters the page through this, and every string that is passed to
# element() is HTML already. It is vectorised, as htmltools' own tags are not.
text_html <- function(text) {
  text <- printable_utf8(replace(text, is.na(text), ""))
  text <- gsub("[\001-\010\013-\037\177]", "\ufffd", text)
  as.character(htmltools::htmlEscape(text, attribute = TRUE))
}

# `...` are attributes, of which those that are NA are left out.
element <- function(name, html, ...) {
  values <- list(...)
  attributes <- Map(function(name, value) {
    ifelse(is.na(value), "", paste0(" ", name, "=\"", text_html(value), "\""))
  }, names(values), values)
  paste0("<", name, Reduce(paste0, attributes, ""), ">", html, "</", name, ">",
         recycle0 = TRUE)
}

asset_html <- function(name) {
  file <- system.file("report", name, package = "pbdPAPI", mustWork = TRUE)
  joined_html(text_lines(read_text(file)))
}

joined_html <- function(...) paste(c(...), collapse = "\n")

# `columns` are cells by heading. The column that a heading names in `styles`
# gets that class; others hold numbers, and bear their heading for narrow
# screens. `...` are attributes of the rows, each of which may have HTML
# `before` it.
#
# The rows of a `part` have a "data-row", by which page.js gives them the counts
# of a stretch of time; it then keeps the `shown` largest.
table_html <- function(columns, styles, ..., before = "", part = NA,
                       shown = NA) {
  columns <- Filter(Negate(is.null), columns)
  class <- styles[names(columns)]
  named <- ifelse(is.na(class) & !names(columns) %in% chosen_columns,
                  names(columns), NA)
  class[is.na(class)] <- "number"
  if (!is.na(part)) {
    class <- paste(class, ifelse(names(columns) %in% chosen_columns,
                                 "chosen-time", ifelse(
      grepl("code|line|words", class) & !grepl("aside", class), "", "whole"
    )))
  }
  cells <- Map(element, "td", columns, class = class, "data-name" = named)
  headings <- element("th", text_html(names(columns)), class = class,
                      scope = "col")
  element("table", "data-part" = part, "data-shown" = shown, paste0(
    element("thead", element("tr", joined_html(headings))),
    element("tbody",
            joined_html(paste0(before,
                               element("tr", Reduce(paste0, cells), ...))))
  ))
}

chosen_columns <- c("Self", "Time", "Share")

hidden_after <- function(rows, n) ifelse(seq_along(rows) > n, "", NA)

bar_html <- function(segments) {
  element("span", segments, class = "bar", "aria-hidden" = "true")
}

segment_html <- function(share, class) {
  html <- element("span", "", class = paste("fill", class),
                  style = sprintf("width:%.2f%%", 100 * share))
  replace(html, is.na(share) | share == 0, "")
}
