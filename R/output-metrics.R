# Results whose values follow from metrics.

# The result of a plan's `metrics`, under `labels`, with a note for each that
# is derived or NA.
metric_output <- function(plan, run, metrics, labels, ...) {
  ways <- plan$ways[metrics]
  values <- metric_values(ways, run)
  formulas <- vapply(ways, formula_text, "", USE.NAMES = FALSE)
  gap <- match(metrics, plan$gaps$metric)
  plain <- vapply(ways, function(way) is.symbol(way$formula), NA)
  events <- ifelse(plain, gsub("`", "", formulas, fixed = TRUE), NA_character_)
  derived <- !plain & is.na(gap)
  undefined <- derived & is.na(formula_values(ways, run)) &
    !anyNA(run$counts$count)
  run$notes <- c(
    notes_for("derived", label = labels[derived], formula = formulas[derived],
              undefined = unname(undefined[derived])),
    excess_notes(ways, run), run$notes,
    gap_notes(new_counts(labels, NA, NA, NA, NA, plan$gaps$reason[gap]))
  )
  names(values) <- labels
  new_output(as.list(values), run, unname(events), formulas = formulas, ...)
}

per <- function(count, amount) {
  if (identical(count, 0) && !is.na(amount)) 0 else
    if (isTRUE(amount > 0)) count / amount else NA_real_
}

rate_output <- function(plan, run, metric, fields, ...) {
  total <- metric_output(plan, run, metric, fields[1L])
  seconds <- if (plan$all_threads) run$real_time else run$proc_time
  values <- list(total[[1L]], per(total[[1L]], seconds) / 1e6)
  names(values) <- fields
  run$notes <- kept_notes(total)
  new_output(c(run[times], values), run,
             c(NA, NA, attr(total, "events"), NA),
             formulas = c(NA, NA, attr(total, "formulas"), NA), ...)
}
