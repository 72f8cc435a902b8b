# Where counts came from, and how exact they are, in words.

# Where each count came from, in a few words.
provenance <- function(counts) {
  how <- ifelse(counts$method %in% "estimated", ", estimated", "")
  scaled <- counts$method %in% "scaled"
  how[scaled] <- ifelse(
    is.na(counts$share[scaled]), ", scaled",
    paste0(", scaled from ", format_percent(counts$share[scaled], 2L))
  )
  ifelse(is.na(counts$count), "", paste0(counts$source, how))
}

# The same for a value that rests on several counts. "papi, scaled" covers
# "papi".
joint_provenance <- function(counts) {
  counts <- table_rows(counts, !is.na(counts$count))
  inexact <- counts$method %in% inexact_methods
  covered <- !inexact & counts$source %in% counts$source[inexact]
  paste(unique(provenance(counts)[!covered]), collapse = "; ")
}

# The `source` and `method` in what provenance() gave, which is all that a
# comparison keeps of them.
read_provenance <- function(origins) {
  words <- strsplit(as.character(origins), ",? ")
  new_table(source = vapply(words, `[`, "", 1L),
            method = vapply(words, `[`, "", 2L))
}

# An event's name, its unit and where its counts came from.
event_heading <- function(counts) {
  sources <- unique(counts$source[!is.na(counts$source)])
  how <- intersect(c("estimated", "scaled"), counts$method)
  paste0(with_unit(counts$event[1L]),
         if (length(sources)) paste0(" [", toString(c(sources, how)), "]"))
}

# Each row's source, with its method unless that was plain counting.
marked_sources <- function(counts) {
  inexact <- which(counts[["method"]] %in% inexact_methods)
  replace(counts$source, inexact,
          paste0(counts$source[inexact], ", ", counts[["method"]][inexact]))
}

inexact_methods <- c(Estimated = "estimated", Scaled = "scaled",
                     Sampled = "sampled")

# Sentences that name the events whose `methods` are inexact.
inexact_text <- function(events, methods) {
  named <- vapply(inexact_methods, function(method) {
    enumerate(unique(events[methods %in% method]))
  }, "")
  sentences <- paste0(" ", names(named), ": ", named, ".")
  paste(sentences[nzchar(named)], collapse = "")
}

sources_line <- function(counts) {
  counts <- table_rows(counts, !is.na(counts$count))
  paste0("Source: ", enumerate(unique(counts$source)), ".",
         inexact_text(counts$event, counts$method))
}
