# Where an event means less than its name. A caveat goes by the native events
# behind it, so that it holds on every CPU and in every PAPI that uses those.

# `event` and `native` are patterns, and `text` has a %s for the events. With
# `beside`, the caveat holds only if such an event is counted too.
caveat <- function(event, native, text, beside = "") {
  list(event = event, native = native, text = text, beside = beside)
}

event_caveats <- list(
  caveat("", "FP_ARITH|RETIRED_SSE_AVX_(FLOPS|OPERATIONS)", paste(
    "This CPU's floating-point events count SSE and AVX, but not x87, which",
    "R's sum(), mean() and var() use."
  )),
  caveat("^PAPI_FP_INS$", "RETIRED_SSE_AVX_FLOPS", paste(
    "On this CPU, %s counts operations, not instructions: a vector instruction",
    "counts once for each lane."
  )),
  caveat("^PAPI_FP_INS$", "FP_ARITH",
         "On this CPU, %s counts a fused multiply-add twice."),
  caveat("^PAPI_FP_INS$", "RETIRED_MMX_FP_INSTRUCTIONS|RETIRED_FP_OPS_BY_TYPE",
         "On this CPU, %s includes moves and other non-arithmetic work."),
  caveat("^PAPI_FP_INS$", "^VFP_SPEC$",
         "On this CPU, %s leaves out vector instructions."),
  caveat("^(PAPI|FP)_", "_SPEC\\b|^BR_(MIS_)?PRED$", paste(
    "On this CPU, work that was begun on a wrong guess and then discarded is",
    "included in %s."
  )),
  caveat("^PAPI_BR_MSP$", "^BR_MISP_RETIRED:COND",
         "On this CPU, %s counts conditional branches only."),
  caveat("^PAPI_L2_DCR$", "^REQUESTS_TO_L2_GROUP1:RD_BLK_L$",
         "On this CPU, %s counts loads only."),
  caveat("^PAPI_L2_DCH$", "STATUS:LS_RD_BLK_L_HIT_X$",
         "On this CPU, %s counts only loads of lines that no other core has."),
  caveat("^PAPI_L2_DCM$", "^L2D_CACHE_REFILL$",
         "On this CPU, %s includes the misses of instructions."),
  caveat("^PAPI_L3_", "^L3D_CACHE", paste(
    "The L3 cache is the chip's and not this core's: where the chip has none",
    "beside its cores, %s reads 0."
  )),
  caveat("^PAPI_L1_DCM$", "^unknown Intel$", paste(
    "%s is the kernel's event, which from Sapphire Rapids on counts loads only."
  )),
  caveat("^PAPI_L2_[DT]CM$", "LLC_REFERENCES|OFFCORE_REQUESTS", paste(
    "On this CPU, %s includes prefetches that the L2 accesses leave out, so",
    "the misses can exceed the accesses."
  ), beside = "^PAPI_L2_[DT]CA$"),
  caveat("^PAPI_REF_CYC$", "^CNT_CYCLES$", paste(
    "On this CPU, %s counts at the rate of the system timer, which is slower",
    "than the core's clock."
  ))
)

# The native events behind each of `events`, as far as they are known.
native_definitions <- function(events, sources) {
  listed <- presets()$derivation[match(events, presets()$event)]
  own <- own_events()$native[match(events, own_events()$event)]
  natives <- ifelse(sources == "papi", listed, own)
  cpu <- cpu_identity(cpuinfo())
  if (cpu$vendor %in% "GenuineIntel" && is.na(counted_cpu())) {
    natives[is.na(natives) & is_preset(events)] <- "unknown Intel"
  }
  ifelse(is.na(natives), events, natives)
}

event_caveat_notes <- function(events, sources) {
  on_cpu <- sources %in% c("papi", "perf") & needs_hardware(events)
  if (!any(on_cpu)) {
    return(NULL)
  }
  events <- events[on_cpu]
  natives <- native_definitions(events, sources[on_cpu])
  join_notes(lapply(event_caveats, function(one) {
    meant <- events[grepl(one$event, events) & grepl(one$native, natives)]
    if (length(meant) && any(grepl(one$beside, events))) {
      note("caveat",
           limit = sub("%s", enumerate(meant), one$text, fixed = TRUE))
    }
  }))
}
