# The exported functions that take counters of their own. Code that names one
# needs counters left free for it, and under simulation the models for them.
measuring_verbs <- c(
  "system.epc", "system.event", "system.cache", "system.cpuormem",
  "system.flops", "system.flips", "system.utilization", "system.idle",
  "papi.stat", "papi.mark", "papi.profile", "papi.trace", "papi.validate",
  "papi.start", "papi.eventset", "papi.eventset.env", "papi.add", "papi.remove",
  "papi.explain", "papi.roofline", "cachebench", "flopsbench", "expect_counts",
  "expect_counts_stable"
)

# These try events on the counters, and count nothing.
probing_verbs <- c("papi.avail", "papi.events", "papi.metrics", "papi.diagnose",
                   "papi.partition", "system.ncounters")

# These count too, but can read the counters of a running script.
region_verbs <- c("papi.region", "papi.region.begin")
