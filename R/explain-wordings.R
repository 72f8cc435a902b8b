# The words of a finding: its evidence, and the parts that a remedy's advice
# leaves open. All are worked out from the features of a call.

# Puts in the value of the code between each pair of braces.
filled <- function(template, x) {
  places <- gregexpr("[{][^{}]+[}]", template)
  regmatches(template, places) <- list(vapply(
    regmatches(template, places)[[1L]],
    function(part) paste(eval(str2lang(part), x), collapse = " "), ""
  ))
  template
}

phrases <- alist(
  quote_code = function(code) {
    paste0("`", shorten(code_text(code, evidence$calls$text), 50L), "`")
  },
  arg = function(at) quote_code(argument_of(code, at)),
  rewritten = function(rewrite, otherwise = "") {
    new <- rewrite(code, type == double_type && is.na(class))
    if (is.null(new)) otherwise else
      paste0("Write `", code_text(new, evidence$calls$text), "`.")
  },
  repeater_place = repeater_text(repeater),
  same_place = repeater_text(same$repeater),
  matrix_text = quote_code(if (by_rows) argument_of(repeater$code, 1L, "X") else
                             first[[2L]]),
  m_text = if (matrix_text != "`m`") paste0(" Here m is ", matrix_text, "."),
  dialect = if (kind == "by" || class %in% "data.table") "data.table" else
    if (kind %in% c("groups", "rows") || name %in% dplyr_verbs ||
          any(repeater$name %in% c("do", "group_modify",
                                   "group_map"))) "dplyr" else
      "base",
  by_key_text = switch(dialect,
    data.table = paste("one join with `on =` to look them up, or `by =` to",
                       "summarise each"),
    dplyr = paste("one left_join() or match() to look them up, or group_by()",
                  "and summarise() in place of", repeater_place),
    paste("match(keys, column) to look them up; rowsum(), tapply() or ave() to",
          "summarise each; or split(seq_along(column), column) once, for the",
          "rows of each")
  ),
  ungrouped_text = if (kind == "by") "in a `:=` without `by`" else
    "in a mutate() before group_by() or after ungroup()",
  distinct_text = if (kind == "by") {
    "unique(d, by = c(\"g\", \"x\"))[, .N, by = g]"
  } else {
    "distinct(g, x) and then count(g), on the ungrouped table"
  },
  summary_text = switch(dialect,
    data.table = paste(
      "Keep j to a list of plain sum(), mean(), min(), max(), median(), sd()",
      "or .N of columns, which data.table does for all groups in C. Do any",
      "arithmetic on whole columns, before or after."
    ),
    dplyr = if (repeater$name %in% dplyr_verbs) {
      paste("dplyr runs R code for each. data.table does plain sum(), mean(),",
            "min(), max(), median() and sd() of columns for all groups in C,",
            "as in as.data.table(d)[, .(top = max(x)), keyby = g], and",
            "rowsum() does sums. Do the rest on whole, ungrouped columns.")
    } else {
      "Use one summarise() or mutate() on the columns instead."
    },
    paste("Work on the columns: rowsum(x, group) gives all the sums in one",
          "pass, and means follow from those and the counts.")
  ),
  vector_text = if (by_rows) {
    paste("Work on whole columns of", matrix_text, "in place of its rows:",
          "arithmetic, ifelse(), paste(), rowSums() or a matrix product.")
  } else if (length(path$loops) > 1L) {
    paste("Replace the inner loop with operations on whole vectors; for all",
          "pairs, use outer(), dist() or a matrix product. If each step needs",
          "the last, write the loops with Rcpp.")
  } else {
    paste("Replace", repeater_place, "with operations on whole vectors:",
          "arithmetic, ifelse() for `if`, cumsum() or diff() for a running",
          "value, match() to look up, table() or rowsum() to tally. If each",
          "step needs the last in another way, write it with Rcpp.")
  }
)

repeater_text <- function(repeater) {
  paste(if (repeater$kind == "loop") "the loop" else
          if (repeater$kind == "by") "the `by`" else call_labels(repeater$name),
        "at", if (is.null(repeater$file)) paste("line", repeater$line) else
          line_labels(repeater, basename))
}

# To two digits, and never more than it is.
count_text <- function(count) {
  unit <- 10^max(0, floor(log10(count)) - 1)
  format_count(floor(count / unit) * unit)
}

# How often a repeater has turned, and how long one turn spent in the call.
turns_text <- function(repeater, seen, seconds) {
  place <- repeater_text(repeater)
  if (repeater$kind %in% c("groups", "by", "rows") && !is.na(repeater$width)) {
    return(paste("for the", format_count(repeater$width),
                 if (repeater$kind == "rows") "rows of" else
                   "groups of", place))
  }
  if (repeater$kind == "split") {
    return(paste("for the groups of", place))
  }
  if (repeater$about && repeater$turns >= max(2, seen - 1)) {
    return(paste0("in about ", format_count(signif(repeater$turns, 2L)),
                  " turns of ", place, ", ",
                  format_seconds(signif(seconds / repeater$turns, 2L)),
                  " a turn"))
  }
  turns <- max(repeater$turns, if (repeater$kind != "loop") 0 else seen - 1)
  paste0("in ",
         if (turns >= 2) paste("at least", count_text(turns), "turns of "),
         place)
}

# `seconds` are those of the call `x` that are at stake.
evidence_text <- function(x, remedy, seconds) {
  is_same <- remedy$code == "repeated_work" && !is.null(x$same)
  repeater <- if (is_same) x$same$repeater else if (x$many) x$repeater
  call <- x$evidence$calls$text[if (is_same) x$same$call else x$at$call]
  activity <- commonest(x$samples, "activity")
  paste(c(
    paste0(
      if (is.na(call)) call_labels(x$at$name) else
        paste0("`", shorten(one_line(call), 50L), "`"),
      if (remedy$code == "waiting") " waits for " else " takes ",
      format_seconds(seconds),
      if (x$kind == "recursion") {
        paste0(", as ", call_labels(x$at$name), " calls itself")
      } else if (!is.null(repeater)) {
        paste0(" ", turns_text(repeater, if (is_same) 1 else x$seen, seconds))
      },
      if (is_same) ", on the same input each time", "."
    ),
    if (remedy$code %in% c("growing_object", "shrinking_object")) sizes_text(x),
    if (remedy$code == "linear_search" && isTRUE(x$size >= least_table)) {
      paste0("It works on up to ", format_count(x$size), " elements.")
    },
    if (!is.na(activity) && x$doing(activity) >= 0.5) {
      paste0("Most of its time goes to ", activity_words[[activity]], ".")
    } else if (remedy$code %in% c("scalar_loop", "recursion")) {
      paste("The interpreter has", whole_percent(x$share("interpreter")),
            "of it.")
    }
  ), collapse = " ")
}

sizes_text <- function(x) {
  bytes <- sum(x$marks$bytes)
  step <- x$evidence$bytes_step
  if (bytes >= max(1e7, 10 * step)) {
    paste0("It allocates ", format_sampled_bytes(bytes, step), " in all.")
  }
}

distinct_evidence <- function(found) {
  paste0("By a sample of them, its ", format_count(found$length),
         " elements have about ", format_count(signif(found$distinct, 1L)),
         " distinct values.")
}

blas_evidence <- function(samples) {
  in_blas <- is_reference_blas(samples)
  paste0("The time is in ", commonest(samples, "native", in_blas), " of ",
         basename(commonest(samples, "object", in_blas)),
         ", which is the reference BLAS.")
}

native_evidence <- function(samples, text) {
  own <- is_own_native(samples, text)
  native <- commonest(samples, "native", own)
  inside <- own & samples$native %in% native
  line <- commonest(samples, "native_line", inside)
  on_line <- inside & samples$native_line %in% line
  file <- commonest(samples, "native_file", on_line)
  code <- trimws(source_text(list(text = text), file, line))
  paste0(
    shorten(native), " in ", basename(commonest(samples, "object", inside)),
    " takes ", format_seconds(sum(samples$seconds[inside])),
    if (!is.na(line)) {
      paste0(", ", format_seconds(sum(samples$seconds[on_line])), " of it at ",
             line_labels(list(file = file, line = line), basename),
             if (!is.na(code)) paste0(" (", shorten(code), ")"))
    }, "."
  )
}

# `places` are the `file` and `line` of those calls.
with_others_text <- function(places, seconds) {
  places <- table_rows(places, order(places$file, places$line))
  lines <- unique(places$line)
  where <- if (length(unique(places$file)) > 1L) {
    c("at", enumerate(unique(line_labels(places, basename)), most = 4L))
  } else {
    c(if (length(lines) > 1L) "on lines" else "on line",
      enumerate(lines, most = 4L))
  }
  paste0("With the other calls ", paste(where, collapse = " "), ", up to ",
         format_seconds(seconds), " is at stake.")
}

starved_words <- function(seconds) {
  c(paste0("R was ready to run, but had no CPU, for ", format_seconds(seconds),
           " in all."),
    paste("Other work holds the CPUs. Run fewer jobs or threads at once, or",
          "raise the container's CPU limit."))
}
