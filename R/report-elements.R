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

joined_html <- function(...) paste(c(...), collapse = "\n")

# `columns` are cells by heading. The column that a heading names in `styles`
# gets that class; others hold numbers.
table_html <- function(columns, styles, ...) {
  columns <- Filter(Negate(is.null), columns)
  class <- styles[names(columns)]
  class[is.na(class)] <- "number"
  cells <- Map(element, "td", columns, class = class)
  headings <- element("th", text_html(names(columns)), class = class,
                      scope = "col")
  element("div", class = "scrolls", element("table", paste0(
    element("thead", element("tr", joined_html(headings))),
    element("tbody", joined_html(element("tr", Reduce(paste0, cells), ...)))
  )))
}

bar_html <- function(segments) {
  element("span", segments, class = "bar", "aria-hidden" = "true")
}

segment_html <- function(share, class, title = NA) {
  html <- element("span", "", class = paste("fill", class), title = title,
                  style = sprintf("width:%.2f%%", 100 * share))
  replace(html, is.na(share) | share == 0, "")
}
