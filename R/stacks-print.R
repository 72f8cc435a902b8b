# Printing a profile.

# What was counted, and how it was shared out.
profile_sentences <- function(x) {
  origin <- provenance(x$counts)
  c(
    paste0(
      "Profile of ", x$event,
      if (!is.na(x$total)) {
        paste0(": ", format_amount(x$total, event_units(x$event)))
      },
      if (nzchar(origin)) paste0(" [", origin, "]")
    ),
    if (nrow(x$samples)) coverage_sentence(x)
  )
}

coverage_sentence <- function(x) {
  unit <- event_units(x$event)
  period <- format_amount(signif(x$period, if (nzchar(unit)) 2L else 22L),
                          if (x$method == "timer") "ns" else unit)
  paste0(
    samples_phrase(x),
    if (!is.na(x$period)) paste0(" (last period ", period, ")"),
    if (is.na(x$explained)) {
      paste0(" add up to ", format_amount(sum(x$samples$count), unit), ".")
    } else {
      paste0(" explain ", format_percent(x$explained), " of it.")
    }
  )
}

samples_phrase <- function(x) {
  threads <- length(unique(x$samples$thread))
  paste0(format_count(sum(!continues_sample(x))), " samples by ", x$method,
         if (threads > 1L) paste(" on", threads, "threads"))
}

# The first rows of a summary, with the `aside` that there is room for.
hot_rows <- function(table, title, n, unit, aside = NA) {
  rows <- seq_len(min(n, sum(table$total_share >= 0.0005, na.rm = TRUE)))
  columns <- list(
    c("self", format_amounts(table$self[rows], unit)),
    c("share", one_decimal_percent(table$self_share[rows])),
    c("total", one_decimal_percent(table$total_share[rows]))
  )
  room <- function() 78L - max(nchar(table_lines(columns), "width"))
  aside <- gsub("[[:cntrl:]]", " ", aside[rows])
  aside[is.na(aside)] <- ""
  width <- max(30L, room() - 2L - max(0L, nchar(aside)))
  names <- shorten_middle(encodeString(table$name[rows]), width)
  columns <- c(columns, list(c(title, names)))
  columns <- c(columns, list(c("", shorten(aside, max(room(), 4L)))))
  if (length(rows)) c("", table_lines(columns, right = 1:3))
}

# A label ends in its line, or in what tells it from another.
shorten_middle <- function(x, width) {
  size <- nchar(x)
  start <- (width - 3L) %/% 2L
  ifelse(size <= width, x, paste0(
    substr(x, 1L, start), "...", substring(x, size - width + start + 4L)
  ))
}

# Without their templates' arguments, unless only those tell two apart.
brief_names <- function(names) {
  brief <- without_templates(names)
  ifelse(brief %in% brief[duplicated(brief)], names, brief)
}

line_rows <- function(x, n) {
  lines <- summary(x, "line")
  placed <- !is.na(lines$line)
  lines$name[placed] <- line_labels(lines, path_ends)[placed]
  hot_rows(lines, "line", n, event_units(x$event), lines$text)
}

call_rows <- function(x, n) {
  calls <- summary(x, "call")
  calls$name <- first_known(line_labels(calls, path_ends), calls$name)
  hot_rows(calls, "call", n, event_units(x$event), calls$text)
}

# Says how to look inside a package that has most of the events. It is the first
# that the user's call enters, but for base R's loops and a pipe.
package_lines <- function(x, least = 0.5) {
  frames <- x$frames
  blamed <- last_rows(frames$stack, !is.na(x$calls$file[frames$call]))
  package <- x$calls$package[frames$call]
  below <- which(seq_along(package) > first_known(blamed, 0L)[frames$stack] &
                   !package %in% c(NA, "base", "compiler", "magrittr"))
  below <- below[!duplicated(frames$stack[below])]
  shares <- rowsum(stack_counts(x)[frames$stack[below]], package[below])[, 1L] /
    sum(x$samples$count)
  most <- shares[which.max(shares)]
  if (isTRUE(most >= least)) {
    c(sprintf("%s is inside %s. To look there, with this result as x:",
              whole_percent(most), names(most)),
      sprintf("  summary(x, by = \"call\", package = %s)", quoted(names(most))))
  }
}

#' @rdname papi_profile
#' @export
print.papi_profile <- function(x, n = 10, ...) {
  local_lenience()
  check_whole(n, "n")
  unit <- event_units(x$event)
  functions <- summary(x, "function")
  native <- has_native_frames(x)
  has_calls <- !all(is.na(x$calls$file))
  collecting <- functions$self_share[functions$name == "<GC>"]
  functions$name <- brief_names(functions$name)
  notes <- note_lines(result_notes(x))
  inside <- package_lines(x)
  writeLines(c(
    wrap_lines(profile_sentences(x)),
    if (has_calls) call_rows(x, n),
    if (!all(is.na(x$frames$line)) && (native || !has_calls)) line_rows(x, n),
    hot_rows(functions, "function", n, unit, path_ends(functions$object)),
    if (native) hot_rows(summary(x, "object"), "object", min(n, 5), unit),
    if (any(x$samples$thread != 1L)) {
      hot_rows(summary(x, "thread"), "thread", n, unit)
    },
    if (length(collecting) || length(notes) || length(inside)) "",
    inside,
    if (length(collecting)) {
      paste0("Garbage collection (<GC>) has ", one_decimal_percent(collecting),
             " of the samples' events.")
    },
    notes
  ))
  invisible(x)
}

#' @export
result_notes.papi_profile <- function(x) {
  lineless <- nrow(x$samples) > 0L && all(is.na(x$frames$line))
  notes <- kept_notes(x)
  said <- any(c("no_lines", "stack_unreadable") %in% note_codes(notes))
  c(notes, if (lineless && !said) {
    note("no_lines")
  })
}
