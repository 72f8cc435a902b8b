# Why events cannot be counted, and what to do about it. Pure functions of
# counter_facts(). Each gives a table of `cause` (a key), `problem` and `fix`.

cause <- function(cause = character(), problem = character(),
                  fix = character()) {
  new_table(cause = cause, problem = problem, fix = fix)
}

# What keeps every source from the CPU's counters.
kernel_cause <- function(facts) {
  if (!facts$linux) {
    cause("os", "hardware counters are read on Linux only", "Use Linux.")
  } else if (facts$hardware == "OK") {
    cause()
  } else if (facts$hardware %in% c("EACCES", "EPERM", "ENOSYS")) {
    denial_cause(facts)
  } else if (facts$hardware == "EBUSY") {
    cause("busy", "another program has exclusive use of the CPU's counters",
          "Stop the profiler or monitoring agent that holds them.")
  } else if (facts$hardware == "EMFILE") {
    cause("descriptors", "this process has run out of file descriptors",
          "Raise the limit (ulimit -n), or close files and event sets.")
  } else if (is.na(facts$hypervisor)) {
    cause("no_pmu", "the kernel offers no hardware counters (no PMU)",
          paste("If this is a virtual machine, ask for a virtual PMU;",
                "otherwise the CPU needs a newer kernel."))
  } else {
    cause("no_pmu", "this virtual machine has no hardware counters (no PMU)",
          "Use a bare-metal machine, or a VM type with a virtual PMU.")
  }
}

# The paranoid level answers EACCES; seccomp filters answer EPERM or ENOSYS.
denial_cause <- function(facts) {
  error <- facts$hardware
  if (error == "EACCES" && isTRUE(facts$paranoid > 2L)) {
    paranoid_cause(facts, "denies all counters to ordinary users")
  } else if (error == "EACCES") {
    cause("denied",
          paste0("the kernel denies access to counters, although ",
                 "kernel.perf_event_paranoid is ", facts$paranoid),
          "Ask the administrator about SELinux, AppArmor or lockdown.")
  } else if (error == "EPERM" || facts$seccomp) {
    cause("seccomp",
          paste("perf_event_open is blocked,",
                if (facts$seccomp) "by" else "as if by",
                "a seccomp filter such as a container's"),
          paste("With Docker 23 or later, run the container with --cap-add",
                "PERFMON. Older Docker and Podman need a seccomp profile that",
                "allows the call, or --security-opt seccomp=unconfined."))
  } else {
    cause("no_perf", "this kernel or sandbox has no perf_event_open",
          "Use a kernel built with CONFIG_PERF_EVENTS.")
  }
}

paranoid_cause <- function(facts, effect) {
  cause("paranoid",
        paste0("kernel.perf_event_paranoid is ", facts$paranoid, ", which ",
               effect),
        "As root, run: sysctl kernel.perf_event_paranoid=2")
}

# What keeps PAPI, and so most presets and all native events, from them.
papi_cause <- function(facts) {
  disabled <- facts$papi_disabled
  upgrade <- "Install a newer PAPI, then pbdPAPI again with PAPI_DIR set to it."
  if (is.na(facts$papi)) {
    cause("no_papi", "pbdPAPI was built without PAPI",
          paste("Install PAPI (Debian: libpapi-dev, Fedora: papi-devel), then",
                "pbdPAPI again."))
  } else if (is.na(disabled)) {
    cause("papi_broken", "libpapi did not start",
          "If PAPI was upgraded, install pbdPAPI again.")
  } else if (grepl("libpfm", disabled, ignore.case = TRUE)) {
    cause("unknown_cpu", "this CPU is unknown to PAPI's libpfm", upgrade)
  } else if (nzchar(disabled) && facts$software != "OK") {
    cause() # it follows from the kernel's refusal
  } else if (nzchar(disabled) && isTRUE(facts$paranoid > 2L)) {
    paranoid_cause(facts, "makes PAPI disable itself, even for root")
  } else if (nzchar(disabled)) {
    cause("papi_disabled", paste0("PAPI has disabled itself (", disabled, ")"),
          "papi.components() has the details.")
  } else if (facts$papi_presets == 0L) {
    cause("no_presets", "PAPI has no presets for this CPU",
          paste("Use native events (papi.events()).", upgrade))
  } else {
    cause()
  }
}

machine_causes <- function(facts = counter_facts()) {
  bind_tables(list(kernel_cause(facts), papi_cause(facts)))
}

# Everything that decides whether hardware events can be counted.
counter_facts <- function() {
  all <- components()
  hardware <- c(.Call(C_machine_event_errno, "PAPI_TOT_CYC"),
                .Call(C_machine_event_errno, "PAPI_TOT_INS"))
  list(
    linux = Sys.info()[["sysname"]] == "Linux",
    software = .Call(C_machine_event_errno, "perf::TASK-CLOCK"),
    hardware = if ("OK" %in% hardware) "OK" else hardware[1L],
    paranoid = as.integer(
      read_lines("/proc/sys/kernel/perf_event_paranoid")[1L]
    ),
    seccomp = identical(
      proc_values(read_lines("/proc/self/status"), "Seccomp"), "2"
    ),
    hypervisor = hypervisor(),
    papi = .Call(C_catalogue_version) %||% NA_character_,
    # NA if libpapi did not start, "" if its CPU component is enabled.
    papi_disabled = all$reason[match("perf_event", all$component)],
    papi_presets = sum(nzchar(presets()$derivation))
  )
}
