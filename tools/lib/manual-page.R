# Gives the function by which roxygen2 makes a help page of a page in docs/, so
# that an installed package has the manual too. R/pbdPAPI-manual.R calls it.

# The users' pages. The others are for contributors.
topics <- c("explaining", "reading", "profiling", "comparing", "scripts",
            "simulation", "counters", "parallel", "formats", "migration",
            "verification", "performance")

function(topic) {
  lines <- readLines(file.path("docs", paste0(topic, ".md")),
                     encoding = "UTF-8")
  in_code <- cumsum(startsWith(lines, "```")) %% 2L == 1L
  lines[!in_code] <- sub("^#(#+ )", "\\1", lines[!in_code])
  text <- paste(lines[-1L], collapse = "\n")
  # The text of a link in a help page must be plain.
  text <- gsub("\\[([^]`]*)`([^]`]*)`([^]]*)\\]\\(", "[\\1\\2\\3](", text)
  link <- "\\[([^]]+)\\]\\((%s)[.]md(#[^)]*)?\\)"
  text <- gsub(sprintf(link, paste(topics, collapse = "|")),
               "[\\1][pbdPAPI-\\2]", text)
  text <- gsub(sprintf(link, "[a-z]+"), "\\1 (`docs/\\2.md` in the sources)",
               text)
  title <- sub("^# ", "", lines[1L])
  lines <- strsplit(gsub("@", "@@", trimws(text), fixed = TRUE), "\n")[[1L]]
  if (startsWith(lines[1L], "# ")) {
    lines <- c("A page of the manual.", "", lines)
  }
  c(paste("@title", title), "@description", lines,
    paste0("@name pbdPAPI-", topic), "@keywords documentation", "@md")
}
