# What particular CPUs can count, from their vendors' event lists. With these
# codes the perf source serves where PAPI lacks a preset or the whole CPU.

# Each CPU by its codename, as hw.info() gives it.
skylake_clients <- c("Kaby Lake", "Comet Lake")
ice_lakes <- c("Ice Lake", "Tiger Lake", "Rocket Lake")
rapids <- paste(c("Sapphire", "Emerald", "Granite"), "Rapids")
hybrids <- paste(c("Alder", "Raptor", "Meteor"), "Lake")
with_avx512 <- c("Skylake", ice_lakes, rapids)
intel_cores <- c(with_avx512, skylake_clients, hybrids)
zens <- paste("Zen", 2:5)
with_sve <- paste("Neoverse", c("V1", "N2", "V2"))
neoverses <- c("Neoverse N1", with_sve)

libpfm_codenames <- c(
  skl = "Kaby Lake", skx = "Skylake", clx = "Skylake", icl = "Ice Lake",
  icx = "Ice Lake", spr = "Sapphire Rapids", emr = "Emerald Rapids",
  gnr = "Granite Rapids", adl_glc = "Alder Lake", amd64_fam17h_zen2 = "Zen 2",
  amd64_fam19h_zen3 = "Zen 3", amd64_fam19h_zen4 = "Zen 4",
  amd64_fam1ah_zen5 = "Zen 5", arm_n1 = "Neoverse N1", arm_v1 = "Neoverse V1",
  arm_n2 = "Neoverse N2", arm_v2 = "Neoverse V2"
)

# The CPU whose events are counted, or NA. libpfm has the first word, so that
# both sources mean the same one.
counted_cpu <- function() {
  remember("counted CPU", {
    known <- intersect(.Call(C_catalogue_pmus), names(libpfm_codenames))
    c(libpfm_codenames[known], cpu_identity(cpuinfo())$codename)[[1L]]
  })
}

# `code` is the unit mask and then the event's number. `native` is the vendor's
# name for a preset.
cpu_event <- function(cpus, event, code, native = event) {
  data.frame(cpu = cpus, event, code, native)
}

# Intel counts instructions by width, and a fused multiply-add twice. The masks
# of both precisions are joined where they do as many operations.
intel_fp <- function(mask) paste0("FP_ARITH_INST_RETIRED:", mask)

# These count the x87 unit's loads and moves too, so they are no FLOPs.
x87_activity <- c(intel = "UOPS_EXECUTED:X87",
                  amd = "RETIRED_MMX_FP_INSTRUCTIONS:X87_INSTR")

vendor_events <- rbind(
  cpu_event(intel_cores, intel_fp("SCALAR"), 0x03c7),
  cpu_event(intel_cores, intel_fp("128B_PACKED_DOUBLE"), 0x04c7),
  cpu_event(intel_cores, intel_fp("4_FLOPS"), 0x18c7),
  cpu_event(intel_cores, intel_fp("256B_PACKED_SINGLE"), 0x20c7),
  cpu_event(with_avx512, intel_fp("8_FLOPS"), 0x60c7),
  cpu_event(with_avx512, intel_fp("512B_PACKED_SINGLE"), 0x80c7),
  cpu_event(intel_cores, x87_activity[["intel"]], 0x10b1),
  # From Golden Cove on, the kernel's own L1 event counts only loads.
  cpu_event(c(rapids, hybrids), "PAPI_L1_DCM", 0x0151, "L1D:REPLACEMENT"),
  cpu_event(c(rapids, hybrids), "PAPI_L2_DCM", 0x0821, "OFFCORE_REQUESTS"),
  cpu_event(intel_cores, "PAPI_L2_TCM", 0x4f2e, "LLC_REFERENCES"),
  cpu_event(intel_cores, "PAPI_L3_TCA", 0x4f2e, "LLC_REFERENCES"),
  cpu_event(intel_cores, "PAPI_L3_TCM", 0x412e, "LLC_MISSES"),
  cpu_event(setdiff(intel_cores, ice_lakes), "L2_RQSTS:MISS", 0x3f24),
  cpu_event(setdiff(intel_cores, ice_lakes), "L2_RQSTS:REFERENCES", 0xff24),

  cpu_event(zens, "PAPI_FP_OPS", 0x0f03, "RETIRED_SSE_AVX_FLOPS"),
  cpu_event(c("Zen", "Zen 4", "Zen 5"), "RETIRED_X87_FP_OPS", 0x0702),
  cpu_event(c("Zen 2", "Zen 3"), x87_activity[["amd"]], 0x01cb),
  cpu_event("Zen 2", "PAPI_L1_DCM", 0xc860, "REQUESTS_TO_L2_GROUP1"),
  cpu_event(zens, "PAPI_L2_DCM", 0x0864, "LS_RD_BLK_C"),
  cpu_event(zens, "PAPI_L2_ICM", 0x0164, "IC_FILL_MISS"),

  cpu_event(with_sve, "FP_SCALE_OPS_SPEC", 0x80c0),
  cpu_event(with_sve, "FP_FIXED_OPS_SPEC", 0x80c1),
  cpu_event(neoverses, "PAPI_FP_INS", 0x75, "VFP_SPEC"),
  cpu_event(neoverses, "PAPI_BR_MSP", 0x22, "BR_MIS_PRED_RETIRED"),
  cpu_event(neoverses, "PAPI_L1_DCA", 0x04, "L1D_CACHE"),
  cpu_event(neoverses, "PAPI_L2_DCM", 0x17, "L2D_CACHE_REFILL"),
  cpu_event(neoverses, "PAPI_L2_TCA", 0x16, "L2D_CACHE"),
  cpu_event(neoverses, "PAPI_L2_TCM", 0x17, "L2D_CACHE_REFILL")
)

vendor_natives <- unique(with(vendor_events, event[event == native]))

# The rows for this CPU. Asking for them teaches them to the perf source.
own_events <- function() {
  remember("own events", {
    own <- table_rows(vendor_events, vendor_events$cpu %in% counted_cpu())
    table_rows(own, vapply(seq_len(nrow(own)), function(at) {
      .Call(C_machine_define_event, own$event[at], own$code[at])
    }, NA))
  })
}

# Arm counts an SVE instruction as if its vectors had 128 bits.
sve_scale <- function() {
  bytes <- as.numeric(read_lines("/proc/sys/abi/sve_default_vector_length"))
  c(bytes / 16, if (counted_cpu() %in% "Neoverse V1") 2, 1)[1L]
}

# What this CPU lacks, if that is why the event cannot be counted; else NULL.
cpu_lack <- function(event) {
  cpu <- counted_cpu()
  if (cpu %in% "Neoverse N1" && event %in% paste0(
    "PAPI_", c("FP", "DP", "SP"), "_OPS"
  )) {
    paste("the Neoverse N1 has no event for floating-point operations, only",
          "for instructions, which system.flips() counts")
  } else if (cpu %in% zens && startsWith(event, "PAPI_L3_")) {
    paste("the", cpu, "has no counter of one thread's use of the L3 cache")
  } else if (cpu %in% neoverses && startsWith(event, "PAPI_L3_")) {
    paste("the", cpu, "has no L3 cache of its own, and chips differ in what",
          "they add")
  }
}
