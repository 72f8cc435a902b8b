# The files of expect_counts_stable(): tables of `event`, `count`, `source` and
# `platform`.

baseline_keys <- c("event", "source", "platform")

baseline_files <- function(name, tests) {
  if (!is_string(name) || !validEnc(name) || endsWith(name, ".new") ||
        !grepl("^[A-Za-z0-9][A-Za-z0-9._ -]{0,59}$", name, perl = TRUE)) {
    stop_argument("name", paste(
      "a string of up to 60 letters, digits, spaces, \".\", \"_\" and \"-\"",
      "that does not end in \".new\""
    ), name)
  }
  stem <- file.path(tests, "_counts", chartr(" ", "-", name))
  list(baseline = paste0(stem, ".csv"), proposal = paste0(stem, ".new.csv"))
}

read_baseline <- function(file) {
  if (!file.exists(file)) {
    return(new_table(event = character(), count = double(),
                     source = character(), platform = character()))
  }
  table <- load_file(file)
  if (!is.data.frame(table) ||
        !all(c("count", baseline_keys) %in% names(table)) ||
        !all(is.finite(table$count) & table$count >= 0) ||
        anyDuplicated(table[baseline_keys]) ||
        !all(!is.na(table$source) & grepl("[[:alpha:]]", table$platform))) {
    stop_reading(file, "a baseline needs one count for each event, source and ",
                 "platform. Repair the file, or delete it to record it again.")
  }
  table[c("event", "count", "source", "platform")]
}

# Warns if other code used this baseline in the same run of the tests, which is
# told by its reporter.
claim_baseline <- function(file, label) {
  local_lenience()
  run <- testthat::get_reporter()
  if (is.null(run) || !identical(run, baseline_claims$run)) {
    baseline_claims$run <- run
    baseline_claims$labels <- character()
  }
  key <- file.path(getwd(), file)
  first <- baseline_claims$labels[key]
  if (is.na(first)) {
    baseline_claims$labels[key] <- label
  } else if (first != label) {
    warn_papi("`", label, "` is compared with the baseline of `", first, "`, ",
              file, ". Give each its own name.")
  }
}

baseline_claims <- new.env(parent = emptyenv())

# Puts `rows` into a baseline, in an order that keeps its diffs small.
write_baseline <- function(rows, known, file) {
  others <- table_rows(known, is.na(match_baseline(known, rows)))
  table <- bind_tables(list(rows, others))
  sorted <- order(table$platform, table$source, table$event, method = "radix")
  dir.create(dirname(file), showWarnings = FALSE)
  write_text(csv_lines(table_rows(table, sorted)), file)
}

match_baseline <- function(rows, known) {
  match_rows(rows[baseline_keys], known[baseline_keys])
}

# The measured counts, with all that they depend on besides the code.
baseline_rows_of <- function(counts, scope) {
  whole <- length(attr(counts, "left_out")) == 0L
  counts <- table_rows(counts, whole & !is.na(counts$count))
  machine <- this_machine()
  native <- counts$source != "simulated"
  by_cpu <- native & needs_hardware(counts$event) &
    !event_trait(counts$event, "deterministic")
  # pkgload compiles without optimisation; a simulation installs the package.
  from_source <- any(vapply(setdiff(loadedNamespaces(), "pbdPAPI"),
                            is_development_namespace, NA))
  system <- sub("([0-9]+([.][0-9]+)?).*", "\\1",
                utils::osVersion %||% "unknown")
  new_table(
    event = counts$event, count = counts$count, source = counts$source,
    platform = paste0(
      machine$arch, ", R ", machine$R, ", ", system,
      ifelse(by_cpu, paste0(", ", machine$cpu), ""),
      ifelse(native & from_source, ", load_all", ""),
      if (scope$all_threads) ", all threads"
    )
  )
}

# Of the services that do not set CI.
ci_variables <- c("JENKINS_URL", "TF_BUILD", "TEAMCITY_VERSION",
                  "bamboo_buildKey", "GO_PIPELINE_NAME", "CODEBUILD_BUILD_ID")

is_on_ci <- function() {
  said <- tolower(Sys.getenv("CI"))
  if (nzchar(said)) !said %in% c("false", "f", "0", "no", "off") else
    any(nzchar(Sys.getenv(ci_variables)))
}

# Records counts that have no baseline. Gives the reason to skip, if any.
record_missing <- function(rows, known, files) {
  if (nrow(rows) == 0L) {
    return(NULL)
  }
  write_baseline(rows, known, files$baseline)
  others <- table_rows(known, known$event %in% rows$event)
  describe <- function(table) {
    enumerate(unique(paste0(table$source, " (", table$platform, ")")),
              most = 3L)
  }
  recorded <- paste0("Recorded a baseline of ", enumerate(rows$event), " in ",
                     files$baseline, ".")
  if (nrow(others)) {
    paste0("Not compared: the baseline is from ", describe(others),
           ", and this count from ", describe(rows), ". ", recorded)
  } else if (nzchar(Sys.getenv("_R_CHECK_PACKAGE_NAME_"))) {
    paste("Not compared: there was no baseline.", recorded, "Commit that file.")
  } else {
    inform_papi(recorded, " Commit that file.")
    NULL
  }
}

# Keeps changed counts for papi.accept(), and drops those of earlier runs.
propose_baseline <- function(rows, files) {
  unlink(files$proposal)
  if (nrow(rows)) write_baseline(rows, table_rows(rows, 0L), files$proposal)
}

#' @rdname expect_counts
#' @export
papi.accept <- function(name = NULL, path = NULL) {
  path <- path %||% if (dir.exists("tests/testthat")) "tests/testthat" else "."
  folder <- file.path(check_string(path, "path"), "_counts")
  if (!dir.exists(folder)) {
    stop_papi("file", "There are no baselines in ", quoted(folder), ". Call ",
              "papi.accept() in the package's folder, or give `path`.")
  }
  ending <- "[.]new[.]csv$"
  name <- unique(name %||% sub(ending, "", list.files(folder, ending)))
  changes <- lapply(name, function(one) {
    files <- baseline_files(one, path)
    if (!file.exists(files$proposal)) {
      stop_papi("state", "The baseline ", quoted(one), " has no change to ",
                "accept. Check the name, and run its test first.")
    }
    list(files = files, rows = read_baseline(files$proposal),
         known = read_baseline(files$baseline))
  })
  for (change in changes) {
    write_baseline(change$rows, change$known, change$files$baseline)
    unlink(change$files$proposal)
  }
  if (length(name)) {
    inform_papi("Accepted ", enumerate(quoted(name)), ".")
  } else {
    inform_papi("There is no change to accept.")
  }
  invisible(name)
}
