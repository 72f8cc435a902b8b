# Facts about this machine.

read_lines <- function(path) {
  if (file.access(path, 4L) != 0L) {
    return(character())
  }
  tryCatch(suppressWarnings(readLines(path, warn = FALSE)),
           error = function(error) character())
}

# The values of a "key: value" file such as /proc/cpuinfo.
proc_values <- function(lines, key) {
  pattern <- paste0("^", key, "[ \t]*:[ \t]*")
  sub(pattern, "", grep(pattern, lines, value = TRUE))
}

cpuinfo <- function() remember("cpuinfo", read_lines("/proc/cpuinfo"))

# The hypervisor's name, "unknown" for a nameless one, or NA if none is seen.
hypervisor <- function() {
  known <- c(
    KVM = "kvm|qemu|amazon ec2|google|openstack", Xen = "xen",
    VMware = "vmware", "Hyper-V" = "hyperv|virtual machine",
    VirtualBox = "virtualbox"
  )
  flags <- proc_values(cpuinfo(), "flags")
  flagged <- any(grepl("\\bhypervisor\\b", flags[1L]))
  clues <- tolower(unlist(lapply(c(
    "/sys/hypervisor/type", "/sys/class/dmi/id/sys_vendor",
    "/sys/class/dmi/id/product_name",
    "/sys/devices/system/clocksource/clocksource0/available_clocksource"
  ), read_lines)))
  # x86 always has the flag; clouds sell bare metal under their own names too.
  if (length(flags) && !flagged) {
    return(NA_character_)
  }
  if (!flagged && any(grepl("metal", clues))) {
    return(NA_character_)
  }
  seen <- vapply(known, function(pattern) any(grepl(pattern, clues)), NA)
  c(names(known)[seen], if (flagged) "unknown", NA_character_)[1L]
}

# A table of `level`, `type`, `size` and `line` (bytes) and `ways`.
cpu_caches <- function(root = "/sys/devices/system/cpu/cpu0/cache") {
  folders <- Sys.glob(file.path(root, "index*"))
  field <- function(name) {
    vapply(file.path(folders, name), function(path) read_lines(path)[1L], "")
  }
  size <- field("size")
  scale <- 1024^match(sub("^[0-9]+", "", size), c("K", "M", "G"), 0L)
  new_table(
    level = as.integer(field("level")), type = tolower(field("type")),
    size = as.numeric(sub("[KMG]$", "", size)) * scale,
    line = as.integer(field("coherency_line_size")),
    ways = as.integer(field("ways_of_associativity"))
  )
}

# Logical CPUs, cores and sockets that are online.
cpu_topology <- function() {
  remember("topology", {
    folders <- Sys.glob("/sys/devices/system/cpu/cpu[0-9]*/topology")
    distinct <- function(name) {
      length(unique(unlist(lapply(file.path(folders, name), read_lines))))
    }
    counts <- c(
      ncpus = max(length(folders), length(proc_values(cpuinfo(), "processor"))),
      cores = distinct("thread_siblings_list"),
      sockets = distinct("physical_package_id")
    )
    replace(counts, counts == 0L, NA)
  })
}

reference_hz <- function() {
  measured <- .Call(C_machine_reference_hz)
  if (!is.na(measured)) {
    return(measured)
  }
  listed <- proc_values(cpuinfo(), "(cpu MHz|clock)")[1L]
  1e6 * suppressWarnings(as.numeric(sub("MHz", "", listed, fixed = TRUE)))
}

in_simulation <- function() attr(.Call(C_source_names), "hosted")

# In words, as simulation_command() passed them on.
simulated_caches_text <- function() Sys.getenv("PBDPAPI_SIMULATION_NOTE")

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

# What counts depend on, besides the code.
this_machine <- function() {
  remember("this machine", list(
    host = Sys.info()[["nodename"]],
    cpu = proc_values(cpuinfo(), "(model name|cpu|CPU part)")[1L],
    arch = R.version$arch,
    os = paste(Sys.info()[c("sysname", "release")], collapse = " "),
    R = as.character(getRversion()),
    pbdPAPI = getNamespaceVersion("pbdPAPI")[[1L]],
    PAPI = .Call(C_catalogue_version) %||% NA_character_
  ))
}
