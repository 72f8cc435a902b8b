# Stands in for the script where that is a document. What knitr writes goes
# into R's temporary folder, and an error ends the run, as under rmarkdown.
local({
  document <- Sys.getenv("PBDPAPI_DOCUMENT")
  Sys.unsetenv("PBDPAPI_DOCUMENT")
  params <- knitr::knit_params(readLines(document, warn = FALSE))
  if (length(params)) {
    assign("params", lapply(params, `[[`, "value"), globalenv())
  }
  knitr::opts_knit$set(base.dir = tempdir())
  knitr::opts_chunk$set(error = FALSE)
  invisible(knitr::knit(document, tempfile(), quiet = TRUE,
                        envir = globalenv()))
})
