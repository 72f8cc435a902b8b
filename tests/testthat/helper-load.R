load_text <- function(...) papi.load(withr::local_tempfile(lines = c(...)))
