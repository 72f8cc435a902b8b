# Every default verb on a model of every current CPU.

pages <- 2000

default_results <- function(cpu, watchdog = FALSE) {
  on_modelled_cpu(cpu, watchdog = watchdog, vars = list(pages = pages), {
    verbs <- list(
      epc = function(code, ...) system.epc(code, "PAPI_L1_DCM", ...),
      stat = papi.stat, cache = system.cache, flops = system.flops,
      cpuormem = system.cpuormem
    )
    lapply(verbs, function(verb) {
      tryCatch(verb(touch_pages(pages), gcFirst = FALSE), papi_error = identity)
    })
  })
}

expect_per_page <- function(count, rate) {
  expect_near(count, pages * rate, 0.02 * pages * rate)
}

has_caveat <- function(x, pattern) {
  notes <- papi.notes(x)
  any(notes$code == "caveat" & grepl(pattern, notes$text))
}

# Where a note says so, Intel's last mask or the x87 unit is left out.
modelled_flops <- function(x, model) {
  model$flops - has_caveat(x, "AVX-512") * 8 * intel_lanes[8] -
    has_caveat(x, "x87") * (model$x87 %||% 0)
}

expect_true_stat <- function(x, model) {
  expect_per_page(x$PAPI_TOT_INS, per_page$instructions)
  testthat::expect_gt(x$ipc, 0)
  expect_near(x$branch_mpki, per_page$branch_misses, 0.1)
  expect_near(x$l1d_mpki, per_page$l1_data_misses, 0.5)
  if (!is.null(x$flop_rate)) {
    expect_per_page(x$flop_rate * 1e6 * x$real_time, modelled_flops(x, model))
  }
  testthat::expect_true(all(as.data.frame(x)$method == "counted"))
  testthat::expect_lte(max(nchar(utils::capture.output(x))), 80)
}

expect_true_defaults <- function(found, cpu) {
  model <- cpu_models[[cpu]]
  expect_per_page(found$epc$evt, per_page$l1_data_misses)
  testthat::expect_gt(found$epc$core, 0)
  expect_true_stat(found$stat, model)
  expect_per_page(unlist(found$cache[1:2]), c(
    per_page$l1_data_misses + per_page$l1_code_misses,
    per_page$l2_data_misses + per_page$l2_code_misses
  ))
  if (is.na(found$cache[[3]])) {
    expect_note(found$cache, "not_counted", "L3", cpu)
  } else {
    expect_per_page(found$cache[[3]], per_page$l3_misses)
  }
  if (is.na(model$flops)) {
    testthat::expect_s3_class(found$flops, "papi_error_unavailable")
    testthat::expect_match(conditionMessage(found$flops), paste(cpu, "has no"))
  } else {
    expect_per_page(found$flops$flpops, modelled_flops(found$flops, model))
    line <- grep("flpops  ", utils::capture.output(found$flops), value = TRUE)
    testthat::expect_identical(
      c(grepl("with speculation", line), grepl("without x87", line)),
      c(model$core == "neoverse", model$core != "neoverse" && cpu != "Zen 4")
    )
  }
  expect_note(found$cpuormem, "memory_evidence")
}

stat_cell <- function(x) {
  shown <- c(l1d_mpki = "L1", l2d_mpki = "L2", l3_mpki = "L3",
             flop_rate = "FLOPs")
  toString(shown[names(shown) %in% names(x)])
}

table_row <- function(cpu, found, watched) {
  flops <- if (inherits(found$flops, "error")) {
    "no such event"
  } else {
    c(toString(joint_limits(as.data.frame(found$flops))), "all")[
      1L + !has_caveat(found$flops, "")
    ]
  }
  evidence <- notes_with(kept_notes(found$cpuormem), "memory_evidence")
  cells <- c(
    cpu, if (is.na(found$epc$epc)) "no" else "yes", stat_cell(found$stat),
    stat_cell(watched$stat), toString(paste0("L", which(!is.na(found$cache)))),
    flops, paste("by", substr(evidence[[1]]$values$kind, 1, 2))
  )
  paste0("| ", paste(cells, collapse = " | "), " |")
}

rows <- character()

for (cpu in names(cpu_models)) {
  test_that(paste("the defaults are true on a modelled", cpu), {
    found <- default_results(cpu)
    watched <- default_results(cpu, watchdog = TRUE)
    expect_true_defaults(found, cpu)
    expect_true_defaults(watched, cpu)
    rows[[cpu]] <<- table_row(cpu, found, watched)
  })
}

# CPU_TABLE=$PWD/docs/counters.md writes this PAPI's table anew.
test_that("the table of CPUs in the docs is what the model gives", {
  skip_unless_x86()
  skip_without_papi()
  file <- Sys.getenv("CPU_TABLE", test_path("..", "..", "docs", "counters.md"))
  if (!file.exists(file)) skip("the built package has no tools/")
  version <- sub("[.][0-9]+$", "", this_machine()$PAPI)
  lines <- readLines(file)
  heading <- match(paste("### With PAPI", version), lines)
  if (is.na(heading)) skip("the docs have no table for this version of PAPI")
  at <- heading + 3L + seq_along(cpu_models)
  if (nzchar(Sys.getenv("CPU_TABLE")) && length(rows) == length(at)) {
    lines[at] <- rows
    writeLines(lines, file)
  }
  expect_identical(lines[at], unname(rows))
})

test_that("an event that means less than its name has a note", {
  skip_without_papi()
  skylake <- on_modelled_cpu("Skylake", list(
    branches = system.event(NULL, "PAPI_BR_MSP"),
    ratio = system.cache(touch_pages(1000), events = "l2.ratio"),
    presets = papi.stat(NULL, c("PAPI_L2_TCM", "PAPI_L2_TCA"))
  ))
  expect_true(has_caveat(skylake$branches, "conditional branches only"))
  expect_printed(skylake$branches, "papi, conditional only]")
  expect_true(has_caveat(skylake$presets, "prefetches"))
  # The model has 13 misses among 71 requests.
  expect_near(skylake$ratio[[1]], 13 / 71, 0.001)
  expect_true(has_caveat(on_modelled_cpu("Zen 3", system.flips(NULL)),
                         "operations, not instructions"))
  expect_true(has_caveat(on_modelled_cpu("Zen 2", system.event(NULL, "L2_DCR")),
                         "loads only"))
  expect_true(has_caveat(on_modelled_cpu("Neoverse N1", system.flips(NULL)),
                         "leaves out vector"))
})

test_that("x87 work is counted as FLOPs, or else is given beside them", {
  flops <- function(cpu) {
    on_modelled_cpu(cpu, system.flops(touch_pages(2000), gcFirst = FALSE))
  }
  whole <- flops(amd_model(26, 0x60, "none", x87 = 29))
  expect_per_page(whole$flpops, 271 + 29)
  expect_false(has_caveat(whole, "x87"))
  for (cpu in c("Zen 3", "Emerald Rapids")) {
    x <- flops(cpu)
    work <- notes_with(kept_notes(x), "x87_work")[[1L]]$values$count
    expect_per_page(work, 50)
    expect_identical(as.data.frame(x)$reason[1L], "without x87")
  }
})

test_that("an unknown Intel CPU gets the kernel's event, and a note", {
  found <- on_modelled_cpu(intel_model(0xfe, "none", "glc", 8L),
                           system.epc(touch_pages(2000), "PAPI_L1_DCM"))
  expect_per_page(found$evt, 25)
  expect_true(has_caveat(found, "loads only"))
  expect_printed(found, "perf, maybe loads only]")
})

test_that("a share above 100% is NA, with a note", {
  run <- list(counts = new_counts(c("PAPI_L2_TCM", "PAPI_L2_TCA"), c(12, 10),
                                  "papi"))
  ways <- choose_ways("l2_miss_rate", run$counts$event)$ways
  x <- metric_output(list(ways = ways), run, "l2_miss_rate", "ratio")
  expect_identical(x$ratio, NA_real_)
  expect_note(x, "excessive_share", "l2_miss_rate")
})
