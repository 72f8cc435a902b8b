# What an event is. No other code tells that from its name.
#
# unit           "ns", "bytes", or "" for a plain count
# hardware       does it take one of the CPU's counters?
# deterministic  does the same code count the same on every CPU of one
#                architecture?
# per_thread     does it belong to a thread, and not to a socket or a device?
# sampled        can a profile sample it? Not if it happens while R waits
# frequency      "time", "cycle" (about once a cycle), "miss", "rare" or "bytes"
# never_zero     does every program of some length have it?
# source         the one source that counts it, or NA if they are to be tried
# covers         what it counts, if its name promises more

traits <- function(events, unit = "", hardware = FALSE, deterministic = FALSE,
                   per_thread = TRUE, sampled = per_thread, frequency = "rare",
                   never_zero = FALSE, source = NA_character_,
                   covers = NA_character_) {
  data.frame(event = events, unit, hardware, deterministic, per_thread, sampled,
             frequency, never_zero, source, covers)
}

event_table <- rbind(
  traits(c("perf::TASK-CLOCK", "perf::CPU-CLOCK", "elapsed", "Rprof-time"),
         "ns", frequency = "time"),
  traits("bytes-allocated", "bytes", deterministic = TRUE, frequency = "bytes",
         source = "r", covers = "vectors over 128 B"),
  traits(c("bytes-held", "bytes-kept", "peak-memory"), "bytes",
         frequency = "bytes"),
  traits(paste0("perf::", c(
    "PAGE-FAULTS", "MINOR-FAULTS", "MAJOR-FAULTS", "ALIGNMENT-FAULTS",
    "EMULATION-FAULTS"
  ))),
  traits(paste0("perf::", c(
    "CONTEXT-SWITCHES", "CPU-MIGRATIONS", "CGROUP-SWITCHES",
    "PERF_COUNT_SW_CGROUP_SWITCHES"
  )), sampled = FALSE),
  traits("PAPI_TOT_INS", hardware = TRUE, deterministic = TRUE,
         frequency = "cycle", never_zero = TRUE),
  traits(c("PAPI_TOT_CYC", "PAPI_BR_INS", "PAPI_L1_DCA"), hardware = TRUE,
         frequency = "cycle", never_zero = TRUE),
  traits(c("PAPI_BR_MSP", "PAPI_L1_DCM"), hardware = TRUE, frequency = "miss",
         never_zero = TRUE),
  traits(c(
    "PAPI_REF_CYC", "PAPI_BR_CN", "PAPI_BR_TKN", "PAPI_BR_NTK", "PAPI_BR_PRC",
    "PAPI_RES_STL", "PAPI_STL_ICY",
    paste0("PAPI_", c("LD", "SR", "LST", "INT", "FP", "FMA", "VEC"), "_INS"),
    paste0("perf::", c("CYCLES", "CPU-CYCLES", "INSTRUCTIONS", "BRANCHES",
                       "BRANCH-INSTRUCTIONS", "REF-CYCLES", "BUS-CYCLES")),
    paste0("perf::STALLED-CYCLES-", c("FRONTEND", "BACKEND"))
  ), hardware = TRUE, frequency = "cycle"),
  # Every other event of a core, of a whole socket, and of a device.
  traits("<core>", hardware = TRUE, frequency = "miss"),
  traits("<socket>", hardware = TRUE, per_thread = FALSE),
  traits("<device>", per_thread = FALSE)
)

# One trait of each canonical name. PAPI writes those as
# component:::pmu::event:qualifiers, where only the event is always there.
event_trait <- function(events, trait) {
  name <- sub("^perf_event:::", "", events)
  row <- match(sub("^(([^:]+::)?[^:]+):[^:].*", "\\1", name), event_table$event)
  others <- match(c("<core>", "<socket>", "<device>"), event_table$event)
  row[is.na(row)] <- others[1L]
  row[grepl(":cpu=", name, fixed = TRUE)] <- others[2L]
  row[grepl(":::", name, fixed = TRUE)] <- others[3L]
  .subset2(event_table, trait)[row]
}

event_units <- function(events) event_trait(events, "unit")

is_time <- function(events) event_units(events) == "ns"

needs_hardware <- function(events) event_trait(events, "hardware")

with_unit <- function(events) {
  ifelse(is_time(events), paste(events, "(ns)"), events)
}
