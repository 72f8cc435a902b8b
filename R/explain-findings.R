# From the evidence to findings: each costly call gets a remedy or none, and the
# calls of one loop make one finding. Pure.

most_calls <- 20L

measured_codes <- c("compiled_hot_spot", "cache_misses", "branch_misses")

no_findings <- data.frame(
  code = character(), file = character(), line = integer(), share = double(),
  evidence = character(), advice = character(), seconds = double(),
  name = character()
)

# A table of the three findings about the code that matter most, and then of one
# about the machine. Its `notes` tell of costly calls that could not be judged.
all_findings <- function(evidence) {
  total <- sum(evidence$samples$seconds)
  starved <- seconds_in(evidence$samples, "starved")
  # A busy machine is not to hide what is wrong with the code.
  evidence$samples <- table_rows(evidence$samples,
                                 evidence$samples$cause != "starved")
  parts <- judged_calls(evidence)
  is_judged <- vapply(parts, function(part) !is.null(part$id), NA)
  found <- lapply(chosen_remedies(parts[is_judged], evidence$samples),
                  worded_finding)
  if (starved >= max(least_usually[["seconds"]], 0.3 * total)) {
    words <- starved_words(starved)
    found <- c(found, list(new_table(code = "starved", evidence = words[1L],
                                     advice = words[2L], seconds = starved)))
  }
  found <- stack_tables(c(list(no_findings), found), names(no_findings))
  found$share <- found$seconds / total
  unjudged <- stake_of(parts[!is_judged]) / total
  if (unjudged >= least_usually[["share"]]) {
    attr(found, "notes") <- note("calls_unjudged", share = unjudged)
  }
  found
}

# A part of a finding for each costly call that has a remedy: its `id`, the
# features `x` of the call, the `seconds` at stake, its `advice` and any `more`
# evidence. A call on which the rules failed has only its `seconds`.
judged_calls <- function(evidence) {
  samples <- evidence$samples
  rows <- which(!samples$compiling)
  subjects <- unname(split(rows, samples$subject[rows]))
  seconds <- vapply(subjects, function(rows) sum(samples$seconds[rows]), 0)
  costly <- utils::head(order(-seconds), most_calls)
  costly <- costly[seconds[costly] >= 0.01 * sum(seconds)]
  Filter(length, lapply(costly, function(at) {
    # Code of a shape that no rule foresaw must not cost the whole result.
    unjudged <- function(condition) list(seconds = seconds[at])
    tryCatch(
      remedy_for(call_features(evidence, subjects[[at]], c(features, phrases))),
      error = unjudged, warning = unjudged
    )
  }))
}

# For each finding, its parts.
chosen_remedies <- function(parts, samples) {
  keys <- vapply(parts, `[[`, "", "key")
  found <- Filter(function(parts) is_worth_telling(parts, samples),
                  unname(split(parts, match(keys, keys))))
  # A better algorithm comes before a faster library.
  last <- vapply(found, function(parts) parts[[1L]]$id == "reference_blas", NA)
  utils::head(found[order(last, -vapply(found, stake_of, 0))], 3L)
}

remedy_for <- function(x) {
  # The user's own month() is not lubridate's.
  known <- setdiff(x$fn, names(x$evidence$syntax$definitions))
  for (id in unique(remedy_index$id[remedy_index$call %in% c(known, "")])) {
    remedy <- remedies[[id]]
    if (isTRUE(eval(remedy$when, x))) {
      seconds <- seconds_in(x$samples, remedy$at_stake %||% x$samples$cause)
      return(list(id = id, x = x, seconds = seconds, key = finding_key(id, x),
                  advice = filled(remedy$advice, x),
                  more = if (length(remedy$evidence)) filled(remedy$evidence,
                                                             x)))
    }
  }
}

stake_of <- function(parts) sum(vapply(parts, `[[`, 0, "seconds"))

# What is wrong within one loop is put right together.
finding_key <- function(id, x) {
  remedy <- remedies[[id]]
  if (remedy$code %in% c("waiting", measured_codes)) {
    paste(id, x$at$place)
  } else if (id %in% c("piece_rows", "splitting_frames", "binding_frames")) {
    "pieces"
  } else if (x$kind == "recursion") {
    paste("recursion", x$at$name)
  } else if (id %in% c("loading", names(method_remedies)) || x$kind == "none") {
    id
  } else {
    paste("repeater", c(x$wide, list(x$repeater))[[1L]]$row)
  }
}

# Wilson's lower bound at 95% of a share that was found in `n` samples.
lower_bound <- function(share, n, z = 1.645) {
  (share + z^2 /
     (2 * n) - z * sqrt(share * (1 - share) / n + z^2 / (4 * n^2))) /
    (1 + z^2 / n)
}

is_worth_telling <- function(parts, samples) {
  seconds <- stake_of(parts)
  share <- min(1, seconds / sum(samples$seconds))
  # A wait is timed, and not sampled.
  waited <- sum(vapply(parts, function(part) {
    seconds_in(part$x$samples, "waiting")
  }, 0))
  if (waited < 0.5 * seconds) {
    share <- lower_bound(share, length(unique(samples$time)))
  }
  all(c(share, seconds) >= remedies[[parts[[1L]]$id]]$least)
}

# Of the remedies that matter most, the most specific leads.
worded_finding <- function(parts) {
  ids <- vapply(parts, `[[`, "", "id")
  shares <- vapply(split(parts, factor(ids, intersect(names(remedies), ids))),
                   stake_of, 0) / stake_of(parts)
  told <- names(shares)[shares >= min(0.2, max(shares))]
  told <- utils::head(told[order(shares[told] < 0.6 * max(shares))], 3L)
  leads <- parts[match(told, ids)]
  x <- leads[[1L]]$x
  remedy <- remedies[[told[1L]]]
  own <- leads[[1L]]$seconds
  if (!is.null(x$same)) {
    own <- stake_of(Filter(function(part) {
      identical(part$x$same$call, x$same$call)
    }, parts))
  }
  places <- stack_tables(lapply(parts, function(part) part$x$at),
                         c("file", "line"))
  places <- table_rows(places, !is.na(places$line))
  at <- if (is.null(x$same)) x$at else table_rows(x$evidence$calls, x$same$call)
  new_table(
    code = remedy$code, file = at$file, line = at$line,
    evidence = paste(c(
      evidence_text(x, remedy, own), leads[[1L]]$more,
      # Or the finding's share would not fit the call's time.
      if (own < 0.98 * stake_of(parts) && nrow(places)) {
        with_others_text(places, stake_of(parts))
      }
    ), collapse = " "),
    advice = paste(vapply(leads, `[[`, "", "advice"), collapse = " Also: "),
    seconds = stake_of(parts), name = at[["within"]] %||% at$name
  )
}
