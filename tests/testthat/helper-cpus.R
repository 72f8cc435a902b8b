# Models of current CPUs, for standin_scheduler.c and standin_libpfm.c.

# What the modelled program does for each page that it touches.
per_page <- list(
  instructions = 1000, branch_misses = 7, l1_data_misses = 40,
  l1_code_misses = 3, l2_data_misses = 12, l2_code_misses = 1, l3_misses = 5
)

# How each vendor's events see that. Intel's FLOP masks count 1, 2, 3 ... 8
# instructions, from scalar doubles to 512 bits of floats.
intel_lanes <- c(1, 1, 2, 4, 4, 8, 8, 16)
intel_rates <- c(
  "0xc0" = 1000, "0xc4" = 200, "0xc5" = 7, "0x0151" = 40, "0x0283" = 3,
  "0xe124" = 25, "0xe424" = 3, "0xd824" = 30, "0x3f24" = 13,
  "0x412e" = 5, "0x4e2e" = 8, "0x0821" = 12, "0x10b1" = 50,
  stats::setNames(1:8, sprintf("0x%02xc7", 2^(0:7)))
)
amd_rates <- c(
  "0xc0" = 1000, "0xc2" = 200, "0xc3" = 7, "0x8060" = 25, "0x4060" = 15,
  "0x1060" = 3, "0x81" = 3, "0x0864" = 12, "0x0164" = 1, "0x0729" = 300,
  "0x40" = 300, "0x0103" = 100, "0x0203" = 50, "0x0403" = 1, "0x0803" = 120,
  "0x0102" = 20, "0x0202" = 8, "0x0402" = 1, "0x01cb" = 50
)
arm_rates <- c(
  "0x08" = 1000, "0x21" = 200, "0x12" = 210, "0x22" = 7, "0x10" = 7,
  "0x03" = 40, "0x01" = 3, "0x04" = 300, "0x16" = 43, "0x17" = 13, "0x2a" = 5,
  "0x75" = 20, "0x80c0" = 60, "0x80c1" = 31
)

neoverse_events <- c(
  L1I_CACHE_REFILL = 0x01, L1I_TLB_REFILL = 0x02, L1D_CACHE_REFILL = 0x03,
  L1D_CACHE = 0x04, L1D_TLB_REFILL = 0x05, INST_RETIRED = 0x08,
  BR_MIS_PRED = 0x10, CPU_CYCLES = 0x11, BR_PRED = 0x12, L1I_CACHE = 0x14,
  L2D_CACHE = 0x16, L2D_CACHE_ACCESS = 0x16, L2D_CACHE_REFILL = 0x17,
  BR_RETIRED = 0x21, BR_MIS_PRED_RETIRED = 0x22, STALL_BACKEND = 0x24,
  L3D_CACHE_REFILL = 0x2a, L3D_CACHE = 0x2b, L2D_TLB_REFILL = 0x2d,
  L2D_CACHE_RD = 0x50, L2D_CACHE_WR = 0x51, VFP_SPEC = 0x75
)
sve_events <- c(CNT_CYCLES = 0x4004, FP_SCALE_OPS_SPEC = 0x80c0,
                FP_FIXED_OPS_SPEC = 0x80c1)

# `widths` is how many of the FLOP masks the CPU has.
intel_model <- function(model, pmu, core, general, widths = 8L) {
  absent <- sprintf("0x%02xc7", 2^(0:7))[-seq_len(widths)]
  list(
    cpuinfo = c(vendor_id = "GenuineIntel", "cpu family" = 6, model = model),
    pmu = pmu, core = core, general = general,
    rates = intel_rates[!names(intel_rates) %in% absent],
    flops = sum((intel_lanes * 1:8)[seq_len(widths)])
  )
}

# `x87` is how many of those operations the CPU can count.
amd_model <- function(family, model, pmu, x87 = 0) {
  list(
    cpuinfo = c(vendor_id = "AuthenticAMD", "cpu family" = family,
                model = model),
    pmu = pmu, core = "zen", general = 6L, rates = amd_rates, flops = 271 + x87,
    x87 = x87
  )
}

arm_model <- function(part, pmu, sve_bits = NA) {
  list(
    cpuinfo = c("CPU implementer" = "0x41", "CPU part" = part), pmu = pmu,
    core = "neoverse", general = 6L, rates = arm_rates,
    events = c(neoverse_events, if (!is.na(sve_bits)) sve_events),
    flops = 31 + 60 * sve_bits / 128
  )
}

# Skylake has hyper-threading on, and so four general counters.
cpu_models <- list(
  "Skylake" = intel_model(0x55, "skx", "skl", 4L),
  "Ice Lake" = intel_model(0x6a, "icx", "icl", 8L),
  "Sapphire Rapids" = intel_model(0x8f, "spr", "glc", 8L),
  "Emerald Rapids" = intel_model(0xcf, "emr", "glc", 8L),
  "Alder Lake" = intel_model(0x97, "adl_glc", "hybrid", 8L, widths = 6L),
  "Zen 2" = amd_model(23, 0x31, "amd64_fam17h_zen2"),
  "Zen 3" = amd_model(25, 0x01, "amd64_fam19h_zen3"),
  "Zen 4" = amd_model(25, 0x11, "amd64_fam19h_zen4", x87 = 29),
  "Neoverse N1" = arm_model("0xd0c", "arm_n1"),
  "Neoverse V1" = arm_model("0xd40", "arm_v1", 256),
  "Neoverse V2" = arm_model("0xd4f", "arm_v2", 128)
)

# The `env` that puts a process on one of cpu_models, or on a changed copy.
modelled_cpu <- function(model, watchdog = FALSE) {
  skip_unless_x86()
  if (is.character(model)) model <- cpu_models[[model]]
  pairs <- function(x) paste0(names(x), "=", x, collapse = " ")
  files <- list("proc/cpuinfo" = c(
    "processor\t: 0", paste0(names(model$cpuinfo), "\t: ", model$cpuinfo)
  ))
  if (model$core == "hybrid") {
    pmus <- paste0("sys/bus/event_source/devices/cpu_", c("core/", "atom/"))
    files[paste0(pmus, "type")] <- c("4", "10")
    files[paste0(pmus, "cpus")] <- c("0", "1")
  }
  env <- standin(
    root = made_up_root(files), core = model$core, general = model$general,
    watchdog = as.integer(watchdog), rates = pairs(model$rates),
    pmu = model$pmu, events = if (is.null(model$events)) "" else
      pairs(model$events)
  )
  layers <- lapply(c("standin_libpfm", "standin_scheduler"), fixture_library)
  env[["LD_PRELOAD"]] <- sub(
    "([^:]*)$", paste(c(layers, "\\1"), collapse = ":"), env[["LD_PRELOAD"]]
  )
  c(env[names(env) != "LIBPFM_FORCE_PMU"], LIBPFM_ENCODE_INACTIVE = "1")
}

# in_fresh_r() on such a CPU, where rival(), tick() and move() work the model.
on_modelled_cpu <- function(model, code, watchdog = FALSE, vars = list()) {
  controls <- substitute({
    dyn.load(scheduler)
    rival <- function(counters) .C("pmu_rival", as.integer(counters))
    move <- function(cpu) .C("pmu_move", as.integer(cpu))
    tick <- function() .C("pmu_tick")
    compiler::enableJIT(0L)
    code
  }, list(scheduler = fixture_library("standin_scheduler"),
          code = substitute(code)))
  in_fresh_r(eval(code), modelled_cpu(model, watchdog),
             c(vars, list(code = controls)))
}
