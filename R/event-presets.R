# PAPI's presets, from libpapi where there is one, and the other events that
# each source lists.

catalogue_table <- function(cells, columns) {
  as_table(sapply(columns, function(column) {
    as.character(cells[names(cells) == column])
  }, simplify = FALSE))
}

# A table of `event`, `desc` and `derivation`.
presets <- function() {
  remembered$presets %||% {
    cells <- .Call(C_catalogue_presets)
    if (is.null(cells)) {
      builtin_presets()
    } else {
      remember("presets", catalogue_table(cells, c(
        "event", "desc", "derivation"
      )))
    }
  }
}

# Without PAPI the names stay valid, and those that another source can count
# keep the labels that results are named by.
builtin_presets <- function() {
  sides <- c(D = "data ", I = "instruction ", T = "total ")
  kinds <- c(M = "misses", H = "hits", A = "accesses", R = "reads",
             W = "writes")
  grid <- expand.grid(side = names(sides), level = 1:3, kind = names(kinds),
                      stringsAsFactors = FALSE)
  caches <- paste0("Level ", grid$level, " ", sides[grid$side], "cache ",
                   kinds[grid$kind])
  caches <- sub("total cache misses", "cache misses", caches, fixed = TRUE)
  names(caches) <- paste0("L", grid$level, "_", grid$side, "C", grid$kind)
  conditional <- "Conditional branch instructions"
  scaled <- "Floating point operations; optimized to count scaled"
  labels <- c(
    caches,
    TOT_INS = "Instructions completed", TOT_CYC = "Total cycles",
    REF_CYC = "Reference clock cycles", LD_INS = "Load instructions",
    SR_INS = "Store instructions",
    LST_INS = "Load/store instructions completed",
    BR_INS = "Branch instructions", BR_CN = conditional,
    BR_UCN = "Unconditional branch instructions",
    BR_TKN = paste(conditional, "taken"),
    BR_NTK = paste(conditional, "not taken"),
    BR_MSP = paste(conditional, "mispredicted"),
    BR_PRC = paste(conditional, "correctly predicted"),
    FP_INS = "Floating point instructions",
    FP_OPS = "Floating point operations",
    SP_OPS = paste(scaled, "single precision vector operations"),
    DP_OPS = paste(scaled, "double precision vector operations"),
    FMA_INS = "FMA instructions completed",
    VEC_INS = "Vector/SIMD instructions (could include integer)",
    VEC_SP = "Single precision vector/SIMD instructions",
    VEC_DP = "Double precision vector/SIMD instructions"
  )
  others <- c(
    paste0("L", 1:3, "_LDM"), paste0("L", 1:3, "_STM"),
    paste0("CA_", c("SNP", "SHR", "CLN", "INV", "ITV")),
    paste0(c("BRU", "FXU", "FPU", "LSU"), "_IDL"),
    paste0("TLB_", c("DM", "IM", "TL", "SD")),
    paste0("CSR_", c("FAL", "SUC", "TOT")),
    paste0("MEM_", c("SCY", "RCY", "WCY")),
    paste0(c("STL", "FUL"), "_ICY"), paste0(c("STL", "FUL"), "_CCY"),
    paste0(c("INT", "SYC", "FML", "FAD", "FDV", "FSQ", "FNV"), "_INS"),
    "BTAC_M", "PRF_DM", "HW_INT", "TOT_IIS", "RES_STL", "FP_STAL"
  )
  new_table(
    event = paste0("PAPI_", c(names(labels), others)),
    desc = c(labels, paste0("PAPI_", others)), derivation = ""
  )
}

is_preset <- function(events) events %in% presets()$event

# Presets go by their description, other events by their name.
event_labels <- function(events) {
  at <- match(events, presets()$event)
  ifelse(is.na(at), events, presets()$desc[at])
}

# A table of `component`, `description`, `reason` (why it is disabled, or ""),
# `events` and `counters`.
components <- function() {
  table <- catalogue_table(.Call(C_catalogue_components), c(
    "component", "description", "reason", "events", "counters"
  ))
  table$reason <- trimws(table$reason)
  table$events <- as.integer(table$events)
  table$counters <- pmax(as.integer(table$counters), 0L)
  table
}

# A table of `event`, `desc`, `unit` and `component`, with or without a row for
# each unit mask.
native_events <- function(masks = FALSE) {
  remember(paste("natives", masks), {
    all <- components()
    listed <- lapply(which(!nzchar(all$reason)), function(at) {
      table <- catalogue_table(.Call(C_catalogue_natives, at, masks),
                               c("event", "desc", "unit"))
      table$component <- rep(all$component[at], nrow(table))
      table
    })
    generic <- setdiff(.Call(C_machine_generic_events), presets()$event)
    generic <- union(generic, os_events)
    own <- intersect(own_events()$event, vendor_natives)
    words <- tolower(gsub("-", " ", sub("perf::", "", generic, fixed = TRUE)))
    table <- bind_tables(c(list(new_table(
      event = generic, desc = paste(words, "(kernel event)"),
      unit = event_units(generic), component = "perf_event"
    ), new_table(
      event = "bytes-allocated", desc = "memory that R allocates for vectors",
      unit = "bytes", component = "r"
    )), listed, list(new_table(
      event = own, desc = "from the vendor's list of this CPU's events",
      unit = "", component = "perf_event"
    ))))
    table_rows(table, !duplicated(table$event))
  })
}

os_events <- paste0("perf::", c(
  "PAGE-FAULTS", "MINOR-FAULTS", "MAJOR-FAULTS", "CONTEXT-SWITCHES",
  "TASK-CLOCK"
))

# Where an event means less than its name. A caveat goes by the native events
# behind it, so that it holds on every CPU and in every PAPI that uses those.

# `event` and `native` are patterns. `label` goes beside the count, and `text`,
# with a %s for the events, into a note. With `beside`, the caveat holds only if
# such an event is counted too, and with `unless` only if none is.
caveat <- function(event, native, label, text, beside = "", unless = "^$") {
  list(event = event, native = native, label = label, text = text,
       beside = beside, unless = unless)
}

event_caveats <- list(
  caveat("", "FP_ARITH|RETIRED_SSE_AVX_(FLOPS|OPERATIONS)", "without x87",
         paste("This CPU's floating-point events count SSE and AVX, but not",
               "x87, which R's sum(), mean() and var() use."),
         unless = "^RETIRED_X87_FP_OPS$"),
  caveat("^PAPI_FP_INS$", "RETIRED_SSE_AVX_FLOPS", "one per lane", paste(
    "On this CPU, %s counts operations, not instructions: a vector instruction",
    "counts once for each lane."
  )),
  caveat("^PAPI_FP_INS$", "FP_ARITH", "FMA twice",
         "On this CPU, %s counts a fused multiply-add twice."),
  caveat("^PAPI_FP_INS$", "RETIRED_MMX_FP_INSTRUCTIONS|RETIRED_FP_OPS_BY_TYPE",
         "with moves",
         "On this CPU, %s includes moves and other non-arithmetic work."),
  caveat("^PAPI_FP_INS$", "^VFP_SPEC$", "scalar only",
         "On this CPU, %s leaves out vector instructions."),
  caveat("^(PAPI|FP)_", "_SPEC\\b|^BR_(MIS_)?PRED$", "with speculation", paste(
    "On this CPU, work that was begun on a wrong guess and then discarded is",
    "included in %s."
  )),
  caveat("^PAPI_BR_MSP$", "^BR_MISP_RETIRED:COND", "conditional only",
         "On this CPU, %s counts conditional branches only."),
  caveat("^PAPI_L2_DCR$", "^REQUESTS_TO_L2_GROUP1:RD_BLK_L$", "loads only",
         "On this CPU, %s counts loads only."),
  caveat("^PAPI_L2_DCH$", "STATUS:LS_RD_BLK_L_HIT_X$", "unshared loads only",
         "On this CPU, %s counts only loads of lines that no other core has."),
  caveat("^PAPI_L2_DCM$", "^L2D_CACHE_REFILL$", "with instructions",
         "On this CPU, %s includes the misses of instructions."),
  caveat("^PAPI_L3_", "^L3D_CACHE", "L3 beside the cores only", paste(
    "The L3 cache is the chip's and not this core's: where the chip has none",
    "beside its cores, %s reads 0."
  )),
  caveat("^PAPI_L1_DCM$", "^unknown Intel$", "maybe loads only", paste(
    "%s is the kernel's event, which from Sapphire Rapids on counts loads only."
  )),
  caveat("^PAPI_L2_[DT]CM$", "LLC_REFERENCES|OFFCORE_REQUESTS",
         "with prefetches", paste(
           "On this CPU, %s includes prefetches that the L2 accesses leave",
           "out, so the misses can exceed the accesses."
         ), beside = "^PAPI_L2_[DT]CA$"),
  caveat("^PAPI_REF_CYC$", "^CNT_CYCLES$", "timer ticks", paste(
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

# The caveats that hold for these counts, each with the `events` that it means.
caveats_of <- function(events, sources) {
  on_cpu <- sources %in% c("papi", "perf") & needs_hardware(events)
  if (!any(on_cpu)) {
    return(NULL)
  }
  events <- events[on_cpu]
  natives <- native_definitions(events, sources[on_cpu])
  Filter(Negate(is.null), lapply(event_caveats, function(one) {
    meant <- events[grepl(one$event, events) & grepl(one$native, natives)]
    if (length(meant) && any(grepl(one$beside, events)) &&
          !any(grepl(one$unless, events))) {
      list(events = meant, label = one$label,
           text = sub("%s", enumerate(meant), one$text, fixed = TRUE))
    }
  }))
}

caveat_notes <- function(caveats) {
  notes_for("caveat", limit = unique(vapply(caveats, `[[`, "", "text")))
}
