# The remedies. A costly call gets the first whose `when` holds of its features
# (R/explain-features.R), and no advice if none does. In `advice`, {...} is code
# for a part of the sentence: see R/explain-wordings.R.
#
# tests/testthat/fixtures/remedies.txt has an example of each that is a change
# of R code.

# What must be at stake for a finding.
least_usually <- c(share = 0.15, seconds = 0.1)

# A call that is not repeated or is a plain summary of groups, and has merely a
# faster way, is often just what a good program looks like. It must be much of a
# run that is not short.
least_method <- c(share = 0.3, seconds = 0.25)

# `what` is for the help page. A remedy is only for the functions `calls`, and
# `at_stake` are the seconds of those causes. `evidence` adds to the figures.
remedy <- function(code, what, when, advice, calls = NULL, at_stake = NULL,
                   evidence = NULL, least = least_usually) {
  list(code = code, what = what, when = when[[2L]], calls = calls,
       advice = paste(advice, collapse = " "), at_stake = at_stake,
       evidence = evidence, least = least)
}

method_remedy <- function(...) remedy(..., least = least_method)

outside_remedies <- list(
  same_file = remedy(
    "repeated_work", "the same file or query, read again and again",
    ~ any(all.names(same$code) %in% file_readers),
    c("Read it once, before {same_place}, and keep the result in a variable:",
      "{quote_code(same$code)} gives the same each time.")
  ),
  same_input = remedy(
    "repeated_work", "a computation on the same input, again and again",
    ~ !is.null(same),
    c("Compute {quote_code(same$code)} once, before {same_place}, and use that",
      "result in each turn.")
  ),
  row_inserts = remedy(
    "call_overhead", "one statement to a database for each row", ~ many,
    c("Send all the rows at once: one dbAppendTable(), or one dbExecute() with",
      "`params` of whole columns, inside dbWithTransaction()."),
    words("dbExecute dbWriteTable dbAppendTable dbSendStatement")
  ),
  row_queries = remedy(
    "call_overhead", "one query for each key", ~ many,
    c("Ask once for all the keys, with GROUP BY, a JOIN or IN (...), and",
      "match() the answer to them. If each query needs the last, CREATE INDEX",
      "on the columns in its WHERE."),
    words("dbGetQuery dbSendQuery dbFetch collect")
  ),
  appending = remedy(
    "call_overhead", "a file that is opened for each line",
    ~ often && (has("append") || name %in% c("file", "close")),
    c("Each call opens and closes the file. Build all the lines or rows first,",
      "with one vectorised paste() or sprintf(), and write them in one call."),
    c(setdiff(file_writers, "Sys.sleep"), "file", "close")
  ),
  rewriting = remedy(
    "repeated_work", "one file that is written over and over",
    ~ !has("append") && many && is_fixed(destination) &&
      (is.character(destination) || fact(destination, "type") == string_type),
    c("Each call writes over the file of the last. Write it once, after",
      "{repeater_place}, or only now and then."),
    words("saveRDS write.csv write.table fwrite write_csv write_rds writeLines")
  ),
  line_reads = remedy(
    "call_overhead", "a file that is read a line at a time",
    ~ often && (has("n", "nlines", "nrows", "skip", "text") ||
                  identical(argument_of(code, 2L), 1)),
    c("Read the whole file in one call, and work on all its lines or columns",
      "at once."),
    words("readLines scan read.table read.csv")
  ),
  sleeping = remedy(
    "waiting", "Sys.sleep()", ~ leaf == "Sys.sleep" && share("waiting") >= 0.5,
    "Sleep less, or wait for the event itself.", at_stake = "waiting"
  ),
  commands = remedy(
    "waiting", "waiting for commands",
    ~ leaf %in% c("system", "system2") && share("waiting") >= 0.5 &&
      !builds_code,
    "Start fewer commands, run them side by side, or do their work in R.",
    at_stake = "waiting"
  ),
  # To wait for workers that are busy is what parallel code should do.
  waiting = remedy(
    "waiting", "waiting for anything else",
    ~ share("waiting") >= 0.5 && doing("loading") < 0.5 &&
      sum(evidence$beside) < 0.5 * seconds_in(samples, "waiting"),
    c("Faster R code will not help. Make fewer and larger requests, keep their",
      "results, or overlap them."), at_stake = "waiting"
  ),
  loading = remedy(
    "loading_packages", "seconds of loading packages",
    ~ doing("loading") >= 0.5 && !loads_needed,
    c("Load only the packages that this run uses, each where it is first",
      "needed; or do more of the work in one R process."),
    least = c(share = 0.3, seconds = 2) # any script takes a moment for that
  ),
  collecting = remedy(
    "garbage_collection", "calls of gc()", ~ leaf == "gc",
    "Leave gc() out: R collects when it needs to."
  )
)

size_remedies <- list(
  growing_seen = remedy(
    "linear_search", "a search among the elements so far",
    ~ many && size >= least_table && searches_so_far(statement, scope),
    c("Each turn goes through all the elements so far. Let duplicated(),",
      "unique() or match(x, x) find the repeats in the whole vector at once,",
      "and table() count them; or keep the keys in an environment, which is",
      "hashed."),
    words("%in% match is.element == any sum [ : seq_len")
  ),
  growing_frame = remedy(
    "growing_object", "a data frame that is bound to, row by row",
    ~ trend == 1 && is_frame,
    c("Each call copies all of {quote_code(target)}. Fill one vector for each",
      "column, or compute the columns whole, and make the data frame once",
      "after the loop. Keep larger pieces in a list, for one bind_rows() or",
      "rbindlist()."), binding_functions
  ),
  growing_matrix = remedy(
    "growing_object", "a matrix that is bound to", ~ trend == 1,
    c("Each call copies all of {quote_code(target)}. Make it at its full size",
      "first and fill it in, or keep the pieces in a list for one",
      "do.call({name}, pieces) after the loop."), c("rbind", "cbind")
  ),
  growing_text = remedy(
    "growing_object", "a string that is added to", ~ trend == 1,
    c("Each call copies all of {quote_code(target)}. Keep the pieces in a",
      "vector, and join them once with paste(pieces, collapse = \"\")."),
    words("paste paste0 sprintf str_c glue")
  ),
  growing_set = remedy(
    "growing_object", "a set that is added to", ~ trend == 1,
    c("Each call hashes all of {quote_code(target)} again. Keep the pieces in",
      "a list, and call unique(unlist(pieces)) once after the loop."),
    c("union", "unique")
  ),
  growing_vector = remedy(
    "growing_object", "a vector or list that is added to", ~ trend == 1,
    c("Each call copies all of {quote_code(target)}. Make it at its full",
      "length first and assign to its elements, or keep the pieces in a list",
      "and unlist() that once."), c("c", "append")
  ),
  shrinking = remedy(
    "shrinking_object", "a queue that is copied for each removal",
    ~ trend == -1,
    c("Each removal copies the rest of {quote_code(target)}. Leave it whole",
      "and move an index along it, or mark what is to go and remove that",
      "once."),
    words("[ tail head setdiff")
  ),
  folded_binding = remedy(
    "growing_object", "Reduce() with rbind() or c()",
    ~ name %in% c("Reduce", "reduce") && many,
    c("Each step copies all that came before. Join all the pieces in one call:",
      "do.call({fn}, pieces), or for data frames bind_rows() or rbindlist()."),
    c(binding_functions, "c", "append")
  ),
  prefix = remedy(
    "repeated_work", "a summary of x[1:i] for each i", ~ slice == "prefix",
    c("Each turn goes through all the elements before it again. Use cumsum(),",
      "cummax() or cummin() once on the whole vector: a running mean is",
      "cumsum(x) / seq_along(x)."), c(summary_functions, "[", ":", "seq_len")
  ),
  window = remedy(
    "repeated_work", "the sum or mean of a moving window",
    ~ slice == "window" && says("sum", "mean") && often,
    c("Take all the windows at once: their sums are differences of cumsum(x),",
      "and data.table::frollmean() and stats::filter() do the same."),
    c("sum", "mean", "[", ":")
  ),
  other_window = remedy(
    "repeated_work", "another summary of a moving window",
    ~ slice == "window" && often,
    c("Take all the windows at once. Variances follow from cumsum(x) and",
      "cumsum(x^2); for the largest or least, take pmax() or pmin() over",
      "shifted copies of x; for medians, use runmed()."),
      c(summary_functions, "[", ":")
  ),
  by_name = remedy(
    "linear_search", "an element of a long list, by its name", ~ by_name,
    c("R goes through the names one by one for each key. Look up all the keys",
      "in one call, as match(keys, names(x)) or x[keys] do, or count them",
      "with table(); or keep the entries in an environment, which is hashed.")
  ),
  one_match = remedy(
    "linear_search", "match() or %in% for one key at a time",
    ~ many && sizes(1) <= 10 && sizes(2) >= least_table,
    c("Each call goes through all of {arg(2)} for one key. Call",
      "{call_labels(name)} once, with all the keys as a vector, before",
      "{repeater_place}; or keep the table in an environment, which is",
      "hashed."),
    words("%in% match is.element")
  ),
  equal_search = remedy(
    "linear_search", "a whole column that is compared with each key",
    ~ searches("equal"),
    c("All of {quote_code(search$table)} is compared with each",
      "{quote_code(search$key)}. Do all the keys in one pass: {by_key_text}.")
  ),
  range_search = remedy(
    "linear_search", "a search for the interval of each value",
    ~ searches("range") || searches("nearest"),
    c("All of {quote_code(search$table)} is compared with each",
      "{quote_code(search$key)}. Sort it once, and let one findInterval()",
      "place all the values in it. That gives the interval or the neighbours",
      "of each, and how many lie below; cumsum() gives their sums.")
  ),
  wide_join = remedy(
    "large_intermediate", "a join whose rows are mostly filtered away",
    ~ !is.null(joined),
    c("Do not make the rows that are dropped. Put the condition into the",
      "join: more key columns for `==`; for a range, findInterval() on the",
      "sorted bounds, or a non-equi join of data.table. Filter each table",
      "before it is joined."),
      c(join_functions, "filter", "subset", "[", "&", names(search_kinds)),
    evidence = paste("{call_labels(joined$name)} makes",
                     "{format_count(joined$made)} rows from at most",
                     "{format_count(joined$given)}, and a filter follows.")
  ),
  copying = remedy(
    "repeated_copy", "a large object that is copied for each change",
    ~ sets_part && !is_frame && !is.null(copies) &&
      share("copy") > 0.3 * (1 - share("memory")),
    c("R copies {quote_code(as.name(root_variable(target)))} because something",
      "else refers to it. Change it where it was made, not in a function that",
      "it is passed to, and keep no second name for it."),
    evidence = paste("It allocates {format_bytes(copies$size)} about",
                     "{count_text(copies$times)} times.")
  )
)

group_remedies <- list( # nolint: cyclocomp_linter. It is a table.
  by_row = remedy(
    "per_group_overhead", "a data.table that is grouped by its rows",
    ~ kind == "by" && in_small_groups && !is_scanning &&
      numbers_rows(repeater$code$by %||% repeater$code$keyby) &&
      (is_own_repeater || fn %in% c(plain_functions, words(
        "unlist rowSums rowMeans pmin pmax"
      ))),
    c("Leave out the `by`, and work on whole columns: rowSums(.SD) or",
      "rowMeans(.SD) for sum() or mean(), do.call(pmin, .SD) or pmax() for",
      "min() or max(), fifelse() or fcase() for `if`. Arithmetic and functions",
      "of strings and dates take columns as they are.")
  ),
  sd_rows = remedy(
    "per_group_overhead", "rows of .SD for each group",
    ~ kind == "by" && often && repeats(".SD") &&
      (fn %in% c("head", "tail") || !is_own_repeater && name == "[" ||
         is_own_repeater &&
           length(calls_to(argument_of(code, 3L, "j"),
                           c("[", "head", "tail")))),
    c("Taking rows of .SD runs all of `[.data.table` for each group. Get",
      "their numbers with .I and subset once, as in d[d[, .I[which.max(x)],",
      "by = g]$V1]; or sort once, and take unique(d, by = \"g\") or",
      "d[rowid(g) <= n].")
  ),
  row_totals = remedy(
    "per_group_overhead", "rowwise()", ~ kind == "rows" && in_small_groups &&
      !is_scanning &&
      (is_own_repeater || fn %in% c(plain_functions, "c_across") ||
         !is.null(defined_function(evidence$syntax, fn))),
    c("Leave out rowwise(), or the grouping by row, and work on whole",
      "columns: rowSums(across(...)) or rowMeans(across(...)) for sum() or",
      "mean() of c_across(), pmax() and pmin() for max() and min(), if_else()",
      "or case_when() for `if`. Arithmetic and functions of strings and dates",
      "take columns as they are.")
  ),
  grouped_elementwise = remedy(
    "per_group_overhead", "an elementwise function for each group",
    ~ kind %in% c("groups", "by") && in_small_groups && !has("collapse"),
    c("{call_labels(fn)} works element by element, so it needs no groups.",
      "Call it once on the whole columns, {ungrouped_text}. Keep in the",
      "grouped step only the sums, means or counts that it uses."),
      elementwise_functions
  ),
  grouped_top = remedy(
    "per_group_overhead", "the top rows of each group",
    ~ kind == "groups" && in_small_groups &&
      (name != "slice" || says("which.max", "which.min")),
    c("Sort the whole table once with arrange(), ungrouped, and keep the first",
      "row of each key with distinct(key, .keep_all = TRUE). For more rows,",
      "filter on data.table::rowid(key) <= n."),
    words("slice_max slice_min top_n slice_head slice_tail slice")
  ),
  grouped_distinct = remedy(
    "per_group_overhead", "distinct values of each group", ~ in_small_groups,
    c("Drop the repeated pairs once, and count the rows that are left:",
      "{distinct_text}."), c("n_distinct", "uniqueN")
  ),
  grouped_frames = remedy(
    "per_group_overhead", "a data frame for each group",
    ~ in_small_groups && !fn %in% c(model_functions, test_functions) &&
      (fn %in% frame_makers ||
         repeater$name %in% words("do group_modify group_map by ddply")),
    "A data frame is made for each group. {summary_text}"
  ),
  grouped_lag = remedy(
    "per_group_overhead", "lag() or lead() for each group", ~ in_small_groups,
    c("Sort by the group, call {call_labels(fn)} once on the whole column, and",
      "set NA where the group changes."), words("lag lead shift diff")
  ),
  grouped_ends = remedy(
    "per_group_overhead", "first() or last() of each group",
    ~ kind == "groups" && in_small_groups,
    c("Write x[1] or x[length(x)], which cost far less than",
      "{call_labels(fn)}; or pick the rows at once with !duplicated(key)."),
      words("first last nth")
  ),
  grouped_quantiles = remedy(
    "per_group_overhead", "quantiles of each group",
    ~ in_small_groups && share("interpreter") >= 0.2,
    c("{call_labels(fn)} checks and sorts anew for each group. Sort once with",
      "order(group, x), and pick the elements of all groups by their",
      "positions, from cumsum() of the groups' sizes. For medians,",
      "data.table's d[, median(x), by = g] does that in C."),
    words("median quantile IQR mad fivenum")
  ),
  grouped_dates = remedy(
    "per_group_overhead", "arithmetic on dates for each group",
    ~ in_small_groups && class %in% date_classes,
    c("Each operation on a date runs R code for its class. Convert the column",
      "with as.numeric() before it is grouped, and the results back",
      "afterwards."),
    words("[ + - < > <= >= == min max range mean")
  ),
  aggregating = remedy(
    "slower_method", "aggregate()", ~ name == "aggregate" && (
      fn %in% c(summary_functions, "length") || share("interpreter") < 0.2),
    c("aggregate() turns the keys into text and splits every column. Use",
      "rowsum(x, group) for sums, and divide by counts for means; or group",
      "with data.table, as in d[, .(x = {if (fn == name) \"f\" else fn}(x)),",
      "keyby = group].")
  ),
  grouped_models = remedy(
    "per_group_overhead", "lm() for each group", ~ in_small_groups,
    c("lm() spends its time on the formula and the data frame. Call",
      ".lm.fit(cbind(1, x), y) on the columns; a slope is cov(x, y) / var(x)."),
    "lm"
  ),
  grouped = method_remedy(
    "per_group_overhead", "R code for each of many groups",
    ~ in_small_groups &&
      (interpreted || kind != "by" && seconds / repeater$width < 2e-5) &&
      !isTRUE(repeater$width < 1000) &&
      fn %in% c(summary_functions, if (is_own_repeater) dplyr_verbs,
                frameworks, words(
        "ave tapply [ + - * / ^ == > < >= <= & ! weighted.mean scale n across",
        "length any all is.na cumsum row_number"
      )),
    "The cost is in the number of groups, and not in their rows. {summary_text}"
  )
)

other_draws <- "The same seed may then give other numbers."

loop_remedies <- list( # nolint: cyclocomp_linter. It is a table.
  row_sums = remedy(
    "scalar_loop", "sum() or mean() of each row",
    ~ often && (repeater$name == "apply" && is_own_repeater || of_rows),
    c("{rewritten(row_rewrite, \"Use rowSums(), rowMeans(), colSums() or",
      "colMeans() on the whole matrix, or on a comparison of it such as",
      "is.na(m).\")}"), c("sum", "mean", "any", "all")
  ),
  row_spreads = remedy(
    "scalar_loop", "sd() or var() of each row", ~ often && of_rows,
    c("Work on the whole matrix: the variances are",
      "rowSums((m - rowMeans(m))^2) / (ncol(m) - 1), and sd() is their",
      "sqrt().{m_text}"),
    c("sd", "var")
  ),
  row_extremes = remedy(
    "scalar_loop", "max() or min() of each row", ~ often && of_rows,
    c("max.col(m, \"first\") gives the column of each row's largest element,",
      "and m[cbind(seq_len(nrow(m)), columns)] its value. Use -m for the",
      "least.{m_text}"),
      words("max min which.max which.min range")
  ),
  row_pastes = remedy(
    "scalar_loop", "apply() of paste() by rows",
    ~ often && by_rows && has("collapse"),
    c("Paste whole columns:",
      "do.call(paste, c(as.data.frame(m), sep = ...)).{m_text}"),
    c("paste", "paste0")
  ),
  piece_rows = remedy(
    "per_group_overhead", "split() of a data frame, and R code for each piece",
    ~ often && (is_frame || fn %in% frame_makers) && repeats("split") &&
      kind == "apply" &&
      fn %in% c("[", "$", "[[", "$<-", "head", "tail", frame_makers),
    c("A data frame is made and taken apart for each group. Work on whole",
      "columns: rowsum(), tapply() or ave() for summaries, and for each",
      "group's top row one order() and !duplicated(group).")
  ),
  frame_cells = remedy(
    "data_frame_in_loop", "cells or rows of a data frame, one at a time",
    ~ each(words("[ [[ $ [<- [[<- $<- slice + - * / == < >")) && is_frame &&
      !class %in% "data.table",
    c("Each access runs the R code of a data frame's method. Work on whole",
      "columns; or take them out as vectors before {repeater_place}, index",
      "those, and put the results back once at the end.")
  ),
  table_cells = remedy(
    "data_frame_in_loop", "a data.table, one row or key at a time",
    ~ each(words("[ [<- $<- :=")) && class == "data.table",
    c("Each call runs all of `[.data.table`. Do all the rows in one call:",
      "`:=` on whole columns, `by =` for groups, or a join with `on =`. If",
      "each step needs the last, take the columns out as vectors, or assign",
      "with set().")
  ),
  small_frames = remedy(
    "data_frame_in_loop", "a data frame for each element", ~ each(frame_makers),
    c("Making a data frame costs far more than its few values. Compute each",
      "column as one vector, or return a plain list or vector from each turn,",
      "and call {call_labels(fn)} once at the end.")
  ),
  verbs_in_loop = remedy(
    "data_frame_in_loop", "dplyr's verbs or merge() for each element",
    ~ often && !is_own_repeater && kind != "callback" &&
      (!in_groups || repeats(map_functions, "lapply", "sapply")),
    c("Each call of {call_labels(fn)} has a fixed cost, however few its rows.",
      "Call it once for all: in place of {repeater_place}, use group_by() for",
      "pieces or nested tables, one join for keys, or across() for columns.",
      "If each step needs the last, work on plain vectors."),
    c(dplyr_verbs, join_functions, words("select arrange group_by pull subset",
                                         "transform"))
  ),
  sparse_cells = remedy(
    "call_overhead", "elements of a sparse matrix, one at a time",
    ~ many && grepl("^[dln][gst][CTR]Matrix$", class),
    c("Each access goes through the whole sparse matrix. To build it, collect",
      "rows, columns and values in vectors for one sparseMatrix(i, j, x = ).",
      "To read it, use rowSums(), a product, or one index such as m[cbind(i,",
      "j)]."),
    c("[", "[<-")
  ),
  same_matrix = remedy(
    "repeated_work", "one matrix, solved for many right-hand sides",
    ~ length(code) > 2L && steady(1L),
    c("{arg(1)} is the same each time, and is factorised anew. Solve for all",
      "the right-hand sides in one call, as the columns of a matrix; or",
      "invert it once before {repeater_place}, and multiply."), "solve"
  ),
  same_covariance = remedy(
    "repeated_work", "mahalanobis() for one row at a time", ~ steady(3L),
    c("{arg(3)} is inverted anew each time. Give mahalanobis() all the rows at",
      "once, as a matrix."), "mahalanobis"
  ),
  same_data = remedy(
    "repeated_work",
    "quantile(), approx() or predict() for one value at a time",
    ~ !is_own_repeater && length(code) > 2L && steady(1L),
    c("{arg(1)} is the same each time, and is prepared anew. Call",
      "{call_labels(fn)} once, with all the values or rows that it is wanted",
      "for."),
    words("quantile approx spline predict")
  ),
  normal_draws = remedy(
    "repeated_work", "multivariate normal draws, one at a time", ~ steady(3L),
    c("{arg(3)} is factorised anew each time. Draw all the rows in one call,",
      "before {repeater_place}.", other_draws), c("mvrnorm", "rmvnorm")
  ),
  weighted_draws = remedy(
    "repeated_work", "weighted draws, one at a time",
    ~ often && has("prob") && size >= least_table &&
      is_fixed(code$prob),
    c("The weights are sorted anew for each draw. Draw all at once, with",
      "`replace = TRUE`, before {repeater_place}.", other_draws),
    c("sample", "sample.int")
  ),
  small_models = remedy(
    "call_overhead", "many small calls of lm() or glm()",
    ~ each(model_functions) &&
      share("interpreter") >= 0.25,
    c("Most of {call_labels(fn)} goes to the formula and the data frame. Make",
      "the model matrix once, and call {if (fn == \"lm\") \".lm.fit\" else",
      "\"glm.fit\"}(x, y) on its rows or columns.")
  ),
  small_tests = remedy(
    "call_overhead", "many small statistical tests", ~ often,
    c("{call_labels(fn)} checks its input and builds a report each time.",
      "Compute the statistic for all cases at once, from rowMeans(),",
      "rowSums() or one cor() of a matrix, and the p-values with one pt() or",
      "pchisq()."),
    test_functions
  ),
  pairwise = remedy(
    "call_overhead", "cor() for each pair of columns",
    ~ often && !in_groups && length(code) > 2L && !says("sample") &&
      head_of(first) %in% c("[", "[[") && !repeats("sample", "sample.int"),
    c("Give {call_labels(fn)} the whole matrix: it does all pairs of columns",
      "at once."),
    c("cor", "cov")
  ),
  signalling = remedy(
    "call_overhead", "a warning, message or error for each element",
    ~ often && (doing("signalling") >= 0.4 ||
                  fn %in% words("warning message stop") ||
                  fn %in% words("tryCatch try suppressWarnings") &&
                    interpreted),
    c("Setting up handlers and signalling cost more than the work. Test all",
      "the elements at once, as with is.na() or grepl(), work on the good",
      "ones as a vector, and report the others once, outside",
      "{repeater_place}.")
  ),
  characters = remedy(
    "call_overhead", "a string, one character at a time",
    ~ often && length(code) == 4L && identical(code[[3L]], code[[4L]]) &&
      is.name(code[[3L]]),
    c("Split {arg(1)} into its characters once, with strsplit(x, \"\")[[1]],",
      "and work on that vector as a whole."), words("substr substring str_sub")
  ),
  json_records = remedy(
    "call_overhead", "JSON that is parsed a record at a time",
    ~ often && single && turns >= 1000,
    c("Parse all the records in one call, as an array:",
      "fromJSON(paste0(\"[\", paste(x, collapse = \",\"), \"]\"))."), "fromJSON"
  ),
  pattern_list = remedy(
    "linear_search", "all the text, searched for each of many words",
    ~ many && !has("fixed", "perl") && !says("fixed") && !is_own_repeater &&
      sizes(1:3) >= least_table && !is.character(pattern) &&
      any(variables_in(pattern) %in% varying_names(scope)),
    c("All the text is searched for each pattern. Split it into words once,",
      "and match() those; or join the patterns with \"|\" into one. For plain",
      "text, {if (startsWith(fn, \"str_\")) \"fixed()\" else \"`fixed =",
      "TRUE`\"} is much faster{if (!startsWith(fn, \"str_\")) \", and else",
      "`perl = TRUE`\"}."),
    words("grepl grep sub gsub str_detect str_count str_replace_all",
          "str_remove_all")
  ),
  one_at_a_time = remedy(
    "call_overhead", "a function of strings or dates, for one value at a time",
    ~ often && !in_groups && (single || is.na(single) && by_rows) &&
      !has("collapse"),
    c("{call_labels(fn)} takes whole vectors, and each call has a fixed cost.",
      "Call it once on all the values, in place of {repeater_place}."),
    c(elementwise_functions, "cut")
  ),
  ranges = remedy(
    "call_overhead", "seq() for each of many ranges",
    ~ often && kind != "loop" && steps_by_one(code) &&
      !is_fixed(argument_of(code, 1L, "from")),
    c("Make all the ranges at once: with n <- as.integer(to - from) + 1, they",
      "are rep(from, n) + sequence(n) - 1, and rep(id, n) says whose each is."),
    "seq"
  ),
  nodes = remedy(
    "call_overhead", "a search of XML or HTML from each node",
    ~ often && !in_groups,
    c("Each call has a fixed cost, and reads the namespaces of the whole",
      "document. Give {call_labels(fn)} the whole set of nodes, in place of",
      "{repeater_place}; or pass `ns`, from one xml_ns(), to each call."),
    words("xml_find_first xml_find_all xml_find_chr xml_find_num")
  ),
  date_steps = remedy(
    "call_overhead", "arithmetic on dates, one at a time",
    ~ often && !in_groups && class %in% c(date_classes, "factor"),
    c("Each operation on a {class} runs R code for its class. Do it once on",
      "the whole vector; or convert with as.numeric() before",
      "{repeater_place}, and back after it."),
      words("[ [<- [[ + - < > <= >= == != seq")
  ),
  few_inputs = remedy(
    "repeated_work", "a function that is applied to the same few values",
    ~ many && !is.null(distinct_turns),
    c("Apply the function to unique() of its input only, and spread the",
      "results with match()."),
    evidence = "{distinct_evidence(distinct_turns)}"
  ),
  recursion = remedy(
    "recursion", "a function that calls itself very often",
    ~ kind == "recursion" && interpreted,
    c("If {call_labels(at$name)} meets the same arguments again, keep its",
      "results in a vector or an environment and look them up; or fill a",
      "table of them from the bottom up in a loop.")
  ),
  small_objects = remedy(
    "garbage_collection", "millions of small objects that stay alive",
    ~ many && !allocates && share_where(samples$gc) >= 0.5 &&
      says("list", "new.env"),
    c("Keep fewer objects alive: one vector or matrix in place of many small",
      "lists or strings."), c("list", "[[<-", "new.env"), at_stake = "memory"
  ),
  single_draws = remedy(
    "scalar_loop", "random numbers, drawn one at a time",
    ~ often && !in_groups && kind != "callback" && isTRUE(first == 1) &&
      all(vapply(parts_of(code), is_fixed, NA)),
    c("Each call of {call_labels(fn)} reads and writes all of R's random",
      "state. Draw all the values in one call, before {repeater_place}, and",
      "{if (is.null(carried)) \"work on that vector as a whole\" else \"take",
      "one in each turn\"}.", other_draws),
    words("runif rnorm rexp rbinom rpois rgamma rbeta rt rlnorm")
  ),
  # Such a loop is good R, so leaving R must promise twice the speed, and repay
  # the compiling.
  recurrence = remedy(
    "scalar_loop", "a loop in which each step needs the last",
    ~ is_scalar_work && !is.null(carried),
    c("Each turn needs the last one's {quote_code(as.name(carried))}, so",
      "arithmetic on whole vectors cannot replace {repeater_place}. Write it",
      "with Rcpp. Compiling takes some seconds, but only once if sourceCpp()",
      "is given a `cacheDir`."),
    least = c(share = 0.5, seconds = 2)
  ),
  scalar_loop = remedy(
    "scalar_loop", "arithmetic on one value at a time", ~ is_scalar_work,
    "{vector_text}"
  )
)

method_remedies <- list( # nolint: cyclocomp_linter. It is a table.
  few_values = method_remedy(
    "repeated_work", "strings or dates with few distinct values",
    ~ !is.null(distinct),
    c("Work on the distinct values only: with u <- unique(x), call",
      "{call_labels(fn)} and the steps around it on u, and spread the result",
      "with [match(x, u)]."),
    setdiff(c(date_functions, text_functions), c("paste", "paste0", "nchar")),
    evidence = "{distinct_evidence(distinct)}"
  ),
  guessed_format = method_remedy(
    "slower_method", "times that are parsed without a format",
    ~ type == string_type && !has("format") && length(code) <= 2L + has("tz"),
    c("Without `format`, every string is parsed several times to guess it.",
      "Give `format` and `tz`, or use lubridate::fast_strptime()."),
    c("as.POSIXct", "as.POSIXlt")
  ),
  plain_pattern = method_remedy(
    "slower_method", "a regular expression that is plain text",
    ~ !is.null(fixed_rewrite(code)) && !often,
    "The pattern is plain text. {rewritten(fixed_rewrite)}", pattern_functions
  ),
  all_matches = method_remedy(
    "slower_method", "regmatches() of many strings",
    ~ size >= 1e4 && says("gregexpr", "regexec"),
    c("regmatches() runs R code for each string. Use",
      "stringr::str_extract_all() or str_match(); for one part of each",
      "string, sub() with `perl = TRUE`."),
    words("regmatches gregexpr regexec")
  ),
  many_patterns = method_remedy(
    "slower_method", "R's default regular expressions on much text",
    ~ !has("perl", "fixed") && size >= 1000,
    c("R's default engine for patterns is its slowest. Add `perl = TRUE`, or",
      "`fixed = TRUE` where the pattern is plain text."),
    setdiff(pattern_functions, "strsplit")
  ),
  text_reader = method_remedy(
    "slower_method", "read.csv() and read.table()", ~ TRUE,
    c("Use data.table::fread(), with `select` for the columns that you need",
      "(`data.table = FALSE` gives a data frame). In base R, give",
      "`colClasses`."),
    words("read.csv read.csv2 read.table read.delim")
  ),
  text_writer = method_remedy(
    "slower_method", "write.csv() and write.table()", ~ TRUE,
    "Use data.table::fwrite(), which turns numbers into text much faster.",
    words("write.csv write.csv2 write.table")
  ),
  compressing = method_remedy(
    "slower_method", "compressed saveRDS() or save()",
    ~ doing("compressing") >= 0.5,
    "Give `compress = FALSE`, if a larger file will do.", c("saveRDS", "save")
  ),
  separating = method_remedy(
    "slower_method", "separate() of many rows", ~ size >= 1e4,
    c("separate() splits by a pattern, a row at a time. For a plain separator",
      "use data.table::tstrsplit(x, sep, fixed = TRUE)."), "separate"
  ),
  merging = method_remedy(
    "slower_method", "merge() of large data frames",
    ~ class == "data.frame" && size >= 1e4,
    c("merge() sorts, pastes keys and makes row names. To look up columns by",
      "a key, index with match(x$key, y$key); else use dplyr's joins or",
      "merge() of data.tables."), "merge"
  ),
  binding_frames = method_remedy(
    "slower_method", "do.call(rbind, ...) of many data frames",
    ~ identical(as.character(first), "rbind") &&
      (is_frame || share("interpreter") >= 0.15),
    c("Bind the list with data.table::rbindlist() or dplyr::bind_rows().",
      "Better still, make the columns whole, without a data frame for each",
      "piece."),
    "do.call"
  ),
  splitting_frames = method_remedy(
    "per_group_overhead", "split() of a data frame into many",
    ~ is_frame && share("interpreter") >= 0.2,
    c("A data frame is made for each group. Split only the columns that you",
      "need, or use rowsum(), tapply() or ave() on them."), "split"
  ),
  repeated_rows = method_remedy(
    "slower_method", "unique() or duplicated() of a data frame",
    ~ class == "data.frame",
    c("Base R makes a list of each row to compare them. Use dplyr::distinct(),",
      "or {call_labels(fn)} of a data.table."), c("unique", "duplicated")
  ),
  counting = method_remedy(
    "slower_method", "table() or factor() of numbers",
    ~ type == double_type && is.na(class) || doing("spelling") >= 0.4,
    c("Every number is turned into text. With u <- sort(unique(x)), match(x,",
      "u) gives the codes of the groups, and tabulate() of those their",
      "counts."),
    words("table factor as.factor tapply split ave")
  ),
  nested_choices = method_remedy(
    "slower_method", "nested ifelse() that gives strings",
    ~ length(calls_to(statement, "ifelse")) > 1L && size >= 1e4 &&
      is.character(argument_of(code, 2L, "yes")),
    c("Each ifelse() makes several whole vectors of strings. Index a vector",
      "of the labels instead: by findInterval() for ranges, or match() for",
      "codes."),
    "ifelse"
  ),
  sorting_for_few = method_remedy(
    "large_intermediate", "a sort of which one end is kept",
    ~ !has("partial") && !identical(type, string_type) && is_first_of_few,
    c("All is sorted, and only a few are kept. For one, use max(), min() or",
      "which.max(); for more, find the cut with sort(x, partial = k), and sort",
      "only what lies beyond it."), c("sort", "order")
  ),
  naming = method_remedy(
    "slower_method", "unlist() that makes names",
    ~ length(code) == 2L && !often &&
      parent %in% c(summary_functions, "unique", "table", "length"),
    "The names that it makes are not used. Give `use.names = FALSE`.", "unlist"
  ),
  collating = method_remedy(
    "slower_method", "sorting strings by locale",
    ~ (doing("collating") >= 0.3 || type == string_type) && !has("method") &&
      sizes(1) >= 1000,
    c("Strings are compared by the rules of the locale. Give",
      "`method = \"radix\"` to sort() or order(), if the order of the C locale",
      "(capitals first) will do."), c("sort", "order")
  ),
  all_pairs = method_remedy(
    "large_intermediate", "outer() that compares all pairs to count them",
    ~ parent %in% words("rowSums colSums sum mean rowMeans colMeans") &&
      as.character(argument_of(code, 3L, "FUN"))[1L] %in% words("== < <= > >="),
    c("All pairs are compared only to be counted. Sort one vector, and let",
      "findInterval() count how many of it lie below each of the other; for",
      "`==`, use match() and tabulate()."), "outer"
  ),
  diagonal = method_remedy(
    "large_intermediate", "a product of which only the diagonal is kept",
    ~ any(vapply(calls_to(statement, "diag"), function(one) {
      head_of(argument_of(one, 1L)) == "%*%"
    }, NA)),
    c("Only the diagonal is kept. That of a %*% b is rowSums(a * t(b)), which",
      "needs no square matrix."), "%*%"
  ),
  scaling = method_remedy(
    "large_intermediate", "a product with a diagonal matrix",
    ~ name == "%*%" && length(calls_to(statement, "diag")) > 0L &&
      "diag" %in% unlist(lapply(calls_to(statement, "%*%"), function(one) {
        vapply(parts_of(one), head_of, "")
      })) || name == "diag" && parent == "%*%",
    c("A diagonal matrix only scales: diag(w) %*% m is w * m, and",
      "m %*% diag(w) is t(t(m) * w)."), c("%*%", "diag")
  ),
  inverting = method_remedy(
    "slower_method", "an inverse that is only multiplied",
    ~ length(code) == 2L && parent == "%*%" && !many,
    c("Solve the system, and make no inverse: solve(a) %*% b is solve(a, b)."),
    "solve"
  ),
  association = method_remedy(
    "large_intermediate", "matrices that are multiplied before a vector",
    ~ parent == "%*%" && ends_in_vector,
    c("R multiplies from the left, and so makes a whole matrix first. Begin at",
      "the vector: a %*% (b %*% v)."), "%*%"
  ),
  own_native = remedy(
    "compiled_hot_spot", "native code of your own",
    ~ share_where(is_own_native(samples, evidence$text)) >= 0.5,
    c("Tune that code, or call it less. papi.profile(native = TRUE) shows all",
      "its lines, and under papi.simulate() their cache misses."),
    at_stake = "compiled",
    evidence = "{native_evidence(samples, evidence$text)}"
  ),
  reference_blas = method_remedy(
    "reference_blas", "linear algebra in the reference BLAS",
    # A product with a vector waits for memory in any BLAS.
    ~ share_where(is_reference_blas(samples) &
                    !(name == "%*%" & samples$routine %in% "dgemv_")) >= 0.3,
    c("Give R an optimised BLAS, such as OpenBLAS (Debian, Ubuntu: apt-get",
      "install libopenblas0-pthread)."),
    at_stake = "blas", evidence = "{blas_evidence(samples)}"
  ),
  allocating = method_remedy(
    "repeated_allocation", "large objects that a loop makes anew",
    ~ kind != "none" && !is.null(copies) && copies$size >= 1e7 &&
      share("memory") - share_where(samples$gc) >= 0.6,
    c("Make the objects once, outside the loop, and fill them in; or work on",
      "pieces of under a megabyte, whose memory is used again."),
    at_stake = "memory",
    evidence = paste("It allocates {format_sampled_bytes(sum(marks$bytes),",
                     "evidence$bytes_step)}.")
  ),
  cache_misses = remedy(
    "cache_misses", "many cache misses", ~ is_memory_bound(metrics),
    c("Go through memory in order: matrices by column, indices sorted, large",
      "data in blocks."), evidence = "{note_texts(memory_evidence(metrics))}"
  ),
  branch_misses = remedy(
    "branch_misses", "many mispredicted branches",
    ~ metrics["branch_mpki"] >= 10,
    "Sort the data first, or compute both outcomes in place of testing.",
    evidence = paste("{format_number(metrics[[\"branch_mpki\"]], 3L)} branches",
                     "are mispredicted per 1,000 instructions.")
  )
)

remedies <- c(outside_remedies, size_remedies, group_remedies, loop_remedies,
              method_remedies)

# The `id` of each remedy with each `call` that it is for, or "" for any.
remedy_index <- local({
  calls <- lapply(remedies, function(remedy) remedy$calls %||% "")
  list(id = rep(names(calls), lengths(calls)),
       call = unlist(calls, use.names = FALSE))
})
