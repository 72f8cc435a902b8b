# The table of metrics. Each has alternative formulas, best first, over events,
# `real_time`, `proc_time` and the metrics before it. A formula's name, if it
# has one, is a caveat that goes with its results. Native events are those of
# R/event-cpus.R, and `sve_scale` is a constant of the machine.

recipe <- function(unit, description, ...) {
  list(unit = unit, description = description, formulas = c(...))
}

cache_sides <- c(d = "data", i = "instruction")
cache_kinds <- c(miss = "misses", hit = "hits", access = "accesses",
                 read = "reads")

# For example "l1d_misses", or "l2_hits" for both sides.
cache_metric <- function(level, side, kind) {
  paste0("l", level, side, "_", cache_kinds[kind])
}

# Accesses are hits and misses, so any two of the three presets give the third.
cache_identities <- function(level, letter) {
  preset <- function(kind) paste0("PAPI_L", level, "_", letter, "C", kind)
  list(
    miss = c(preset("M"), paste(preset("A"), "-", preset("H"))),
    hit = c(preset("H"), paste(preset("A"), "-", preset("M"))),
    access = c(preset("A"), paste(preset("H"), "+", preset("M"))),
    read = preset("R")
  )
}

# What misses one level is requested from the next, and instructions are only
# ever read. PAPI defines these presets so on the CPUs that have both.
cache_equivalents <- list(
  l1d_misses = c(
    "PAPI_L1_LDM + PAPI_L1_STM",
    "L1 data misses are taken to be the reads of L2." = "PAPI_L2_DCR"
  ),
  l1i_misses = c("PAPI_L2_ICA", "PAPI_L2_ICR"),
  l2i_accesses = "PAPI_L2_ICR",
  l3_misses = c("L3 misses are those of data only." = "PAPI_L3_DCM")
)

# Intel's presets for L2 misses and accesses count different requests, so what
# relates the two takes these events first.
matched_l2 <- list(
  l2_hits = "`L2_RQSTS:REFERENCES` - `L2_RQSTS:MISS`",
  l2_miss_rate = "`L2_RQSTS:MISS` / `L2_RQSTS:REFERENCES`",
  l2_hit_rate = "1 - `L2_RQSTS:MISS` / `L2_RQSTS:REFERENCES`"
)

cache_recipes <- function(level) {
  made <- list()
  for (side in c(names(cache_sides), "")) {
    letter <- if (nzchar(side)) toupper(side) else "T"
    where <- paste0("L", level, if (nzchar(side)) " ", cache_sides[side][
      nzchar(side)
    ], " cache")
    for (kind in names(cache_kinds)) {
      name <- cache_metric(level, side, kind)
      own <- cache_identities(level, letter)[[kind]]
      both <- if (!nzchar(side)) {
        paste(cache_metric(level, names(cache_sides), kind), collapse = " + ")
      }
      made[[name]] <- recipe("count", paste(where, cache_kinds[[kind]]),
                             own[1L], matched_l2[[name]], both, own[-1L],
                             cache_equivalents[[name]])
    }
    stem <- paste0("l", level, side)
    misses <- cache_metric(level, side, "miss")
    for (kind in if (nzchar(side)) "miss" else names(cache_kinds)) {
      name <- paste0(stem, "_", kind, "_rate")
      made[[name]] <- recipe(
        "share", paste(where, kind, "ratio"), matched_l2[[name]],
        paste(cache_metric(level, side, c(kind, "access")), collapse = " / ")
      )
    }
    made[[paste0(stem, "_mpki")]] <- recipe(
      "per 1,000 instructions", paste(where, "misses"),
      paste("1000 *", misses, "/ PAPI_TOT_INS")
    )
  }
  made
}

# Intel's vector operations: for CPUs with AVX-512, for those of them with only
# four counters, and for those without it.
intel_vector_flops <- local({
  terms <- function(...) {
    lanes <- c("128B_PACKED_DOUBLE" = 2, "4_FLOPS" = 4, ...)
    paste0(lanes, " * `", intel_fp(names(lanes)), "`", collapse = " + ")
  }
  c(terms("8_FLOPS" = 8, "512B_PACKED_SINGLE" = 16),
    "AVX-512 operations in single precision are not counted." =
      terms("8_FLOPS" = 8),
    terms("256B_PACKED_SINGLE" = 8))
})

intel_formulas <- function(template) {
  vapply(intel_vector_flops, function(vector) {
    sprintf(template, paste0("`", intel_fp("SCALAR"), "`"), vector)
  }, "")
}

general_recipes <- list(
  cpus_used = recipe("CPUs", "CPUs used", "proc_time / real_time"),
  ipc = recipe("per cycle", "Instructions", "PAPI_TOT_INS / PAPI_TOT_CYC"),
  branch_miss_rate = recipe(
    "share", "Branches mispredicted", "PAPI_BR_MSP / PAPI_BR_INS",
    "The branch miss rate is that of conditional branches." =
      "PAPI_BR_MSP / PAPI_BR_CN"
  ),
  branch_mpki = recipe("per 1,000 instructions", "Branch misses",
                       "1000 * PAPI_BR_MSP / PAPI_TOT_INS"),
  dtlb_misses = recipe(
    "count", "Data TLB misses", "PAPI_TLB_DM",
    "TLB misses are those of loads only." = "`perf::DTLB-LOAD-MISSES`"
  ),
  itlb_misses = recipe("count", "Instruction TLB misses", "PAPI_TLB_IM",
                       "`perf::ITLB-LOAD-MISSES`"),
  tlb_misses = recipe("count", "TLB misses", "PAPI_TLB_TL",
                      "dtlb_misses + itlb_misses"),
  dtlb_mpki = recipe("per 1,000 instructions", "Data TLB misses",
                     "1000 * dtlb_misses / PAPI_TOT_INS"),
  flops = recipe(
    "count", "Floating-point operations", "PAPI_FP_OPS",
    "PAPI_DP_OPS + PAPI_SP_OPS", intel_formulas("%s + %s"),
    "FP_FIXED_OPS_SPEC + sve_scale * FP_SCALE_OPS_SPEC",
    "Only double-precision operations, which are R's own, are counted." =
      "PAPI_DP_OPS"
  ),
  flips = recipe("count", "Floating-point instructions", "PAPI_FP_INS"),
  flop_rate = recipe("MFLOP/s", "Floating-point operations",
                     "flops / real_time / 1e6"),
  vector_share = recipe("share", "Floating-point operations vectorised",
                        "`sim::VECTOR_FP_OPS` / PAPI_FP_OPS",
                        intel_formulas("1 - %1$s / (%1$s + %2$s)")),
  resource_stall_share = recipe("share", "Cycles stalled on a resource",
                                "PAPI_RES_STL / PAPI_TOT_CYC"),
  issue_stall_share = recipe("share", "Cycles with no instruction issued",
                             "PAPI_STL_ICY / PAPI_TOT_CYC"),
  frontend_stall_share = recipe(
    "share", "Cycles stalled in the front end",
    "`perf::STALLED-CYCLES-FRONTEND` / PAPI_TOT_CYC"
  ),
  backend_stall_share = recipe(
    "share", "Cycles stalled in the back end",
    "`perf::STALLED-CYCLES-BACKEND` / PAPI_TOT_CYC"
  )
)

recipes <- c(general_recipes, cache_recipes(1L), cache_recipes(2L),
             cache_recipes(3L))
