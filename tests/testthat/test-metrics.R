# Which presets PAPI 7.2's table defines for these CPUs, of those in recipes.
preset_tables <- local({
  intel <- paste("TOT_CYC TOT_INS L1_ICM L1_DCM L1_TCM L2_DCA L2_DCR L2_ICH",
                 "L2_ICM L2_ICR L2_DCM L2_ICA L2_TCA L2_TCM L2_TCR L3_DCA",
                 "L3_DCR L3_ICA L3_ICR L3_TCA L3_TCM BR_CN BR_MSP BR_INS",
                 "DP_OPS SP_OPS")
  zen <- paste("TOT_CYC TOT_INS TLB_DM TLB_IM BR_MSP BR_INS L1_DCA L2_DCM",
               "L2_DCR L2_DCH L2_ICR L2_ICM L2_ICH FP_OPS FP_INS")
  arm <- paste("TOT_CYC TOT_INS FP_INS BR_INS BR_MSP L1_DCA L1_DCM L1_DCR",
               "L1_ICA L1_ICH L1_ICM L2_TCA L2_DCA L2_DCM L2_DCR STL_ICY",
               "RES_STL TLB_DM")
  lapply(list(
    skylake = paste(intel, "TLB_DM TLB_IM RES_STL STL_ICY L1_LDM L1_STM"),
    ice_lake = paste(intel, "FP_OPS FP_INS"),
    sapphire_rapids = paste(intel, "FP_INS"),
    zen2 = paste(zen, "L1_ICM"),
    zen3 = paste(zen, "BR_CN L1_DCM L2_ICA"),
    zen4 = paste(zen, "BR_CN L1_DCM L2_ICA L2_TCH L2_TCM"),
    neoverse_n1 = arm,
    neoverse_v2 = paste(arm, "FP_OPS L1_TCM L1_TCA L2_TCM L3_DCM L3_DCA TLB_TL")
  ), function(text) paste0("PAPI_", strsplit(text, " ")[[1]]))
})

formula_on <- function(cpu, metric) {
  formula_text(choose_ways(metric, preset_tables[[cpu]])$ways[[1]])
}

test_that("the main metrics have a recipe on every common CPU", {
  for (cpu in names(preset_tables)) {
    for (metric in c("ipc", "branch_miss_rate", "l1_misses", "l1d_mpki",
                     "l2d_misses", if (cpu != "neoverse_n1") "flops")) {
      expect_false(is.na(formula_on(cpu, metric)), label = paste(cpu, metric))
    }
  }
  expect_identical(formula_on("skylake", "flops"), "PAPI_DP_OPS + PAPI_SP_OPS")
  expect_identical(formula_on("ice_lake", "flops"), "PAPI_FP_OPS")
  expect_identical(formula_on("zen2", "l1_misses"), "PAPI_L2_DCR + PAPI_L1_ICM")
  expect_identical(formula_on("zen3", "l1_misses"), "PAPI_L1_DCM + PAPI_L2_ICA")
  expect_identical(formula_on("zen4", "l2_misses"), "PAPI_L2_TCM")
  expect_identical(formula_on("zen4", "l3_misses"), NA_character_)
  expect_identical(formula_on("neoverse_n1", "flops"), NA_character_)
})

test_that("recipes name only real events, and keep their arithmetic", {
  events <- metric_events(names(recipes))
  expect_true(all(is_preset(events) | events %in% vendor_natives |
                    grepl("^(perf|sim)::", events)))
  run <- list(counts = new_counts(
    c("PAPI_L1_DCA", "PAPI_L1_DCH", "PAPI_TOT_INS", "PAPI_TOT_CYC"),
    c(100, 75, 5000, 0), "papi"
  ), real_time = 2, proc_time = 3)
  metrics <- c("l1d_miss_rate", "l1d_mpki", "cpus_used", "ipc", "flops")
  values <- metric_values(choose_ways(metrics, run$counts$event)$ways, run)
  expect_identical(unname(values), c(0.25, 5, 1.5, NA, NA))
})

test_that("PAPI's own Skylake and Zen 2 presets serve the verbs", {
  skip_without_papi()
  skip_unless_x86()
  verbs <- quote(list(
    flops = system.flops(touch_pages(1000)), metrics = papi.metrics(),
    cache = system.cache(touch_pages(1000))
  ))
  skylake <- in_fresh_r(eval(code), standin(counters = 4, cpu_model = "skl"),
                        list(code = verbs))
  expect_near(skylake$flops$flpops, (1 + 2 + 4 + 8) * 1000, 100)
  expect_near(skylake$cache$PAPI_L1_TCM, 2000, 10)
  zen <- in_fresh_r(eval(code), standin(cpu_model = "amd64_fam17h_zen2"),
                    list(code = verbs))
  expect_near(unlist(zen$cache)[1:2], 2000, 10)
  expect_identical(zen$cache$`L3 cache misses`, NA_real_)
  expect_note(zen$cache, "not_counted", "L3 cache misses")
  metrics <- zen$metrics[match(c("ipc", "l3_mpki"), zen$metrics$metric), ]
  expect_identical(metrics$avail, c(TRUE, FALSE))
  expect_identical(is.na(metrics$reason), c(TRUE, FALSE))
})
