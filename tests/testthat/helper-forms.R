# The forms of fixtures/call-forms.txt, in each of which two calls cost 3 : 1.
# bench/calls.R uses this file too.

# A script that runs all forms between `before` and `after`. The `routine` of
# the `library` does a `unit` of work, in functions that pass for a package's.
forms_script <- function(forms, library, routine, unit, before, after) {
  c(
    "`%>%` <- magrittr::`%>%`",
    "for (p in c('dplyr', 'data.table', 'purrr', 'R6')) loadNamespace(p)",
    sprintf("routine <- getNativeSymbolInfo('%s', dyn.load('%s'))$address",
            routine, library),
    sprintf("unit <- %s", unit),
    "packaged <- list2env(mget(c('routine', 'unit')), NULL, environment(sd))",
    "invisible(eval(parse(keep.source = FALSE, text = c(",
    "  'work <- function(x, n) { x; .Call(routine, n); x }',",
    "  'work_thrice <- function(x) work(x, 3 * unit)',",
    "  '`[<-.work` <- function(x, i, value) work(x, value)',",
    "  'work_once <- function(x) work(x, unit)',",
    "  'next_share <- function(x) work(x[-1], x[1] * unit)')), packaged))",
    "workers <- mget(ls(packaged, pattern = 'work|next'), packaged)",
    "invisible(list2env(lapply(workers, compiler::cmpfun), globalenv()))",
    before, forms, after
  )
}

# The heavy call's cost over the light one's, for each form in `script`. `calls`
# is a summary by call, whose `cost` is given.
form_ratios <- function(script, calls, cost) {
  starts <- grep("^## ", script)
  form <- function(word) {
    line <- grep(paste0("# .*", word), script)
    line[match(seq_along(starts), findInterval(line, starts))]
  }
  working <- grepl("^(work|next_share|[.]Call|\\[<-)", calls$name) &
    calls$file != "<expr>"
  ratios <- mapply(function(heavy, light) {
    rows <- which(calls$line %in% c(heavy, light) & working)
    rows <- rows[order(calls$line[rows] != heavy, calls$column[rows])]
    if (length(rows) == 2L) cost[rows[1L]] / cost[rows[2L]] else NA
  }, form("heavy"), form("light"))
  structure(ratios, names = substring(script[starts], 4L))
}
