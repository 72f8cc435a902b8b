# The list of remedies in ?papi.explain, as lines for roxygen.
local({
  remedies <- asNamespace("pbdPAPI")$remedies
  field <- function(name) vapply(remedies, `[[`, "", name)
  code <- "(%in%|x\\[1:i]|[.]SD|do[.]call[(].*[)]|[\\w.]+[(][)])"
  whats <- split(gsub(code, "`\\1`", field("what"), perl = TRUE),
                 factor(field("code"), unique(field("code"))))
  c("@section Remedies:",
    paste0("* `", names(whats), "`: ",
           vapply(whats, paste, "", collapse = "; "), "."))
})
