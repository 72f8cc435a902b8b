# Facts about this machine.

remembered <- new.env(parent = emptyenv())

# For facts that cannot change while R runs.
remember <- function(name, value) {
  if (is.null(remembered[[name]])) {
    local_lenience()
    remembered[[name]] <- value
  }
  remembered[[name]]
}

read_lines <- function(path, n = -1L, encoding = "native.enc") {
  if (file.access(path, 4L) != 0L) {
    return(character())
  }
  tryCatch(suppressWarnings({
    connection <- file(path, "r", encoding = encoding)
    on.exit(close(connection))
    readLines(connection, n, warn = FALSE, skipNul = TRUE)
  }), error = function(error) character())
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

# The rate at which PAPI_REF_CYC counts.
reference_counter_hz <- function() {
  timer <- .Call(C_machine_timer_hz)
  if (is.na(timer)) reference_hz() else timer
}

in_simulation <- function() attr(.Call(C_source_names), "hosted")

# In words, as simulation_command() passed them on.
simulated_caches_text <- function() Sys.getenv("PBDPAPI_SIMULATION_NOTE")

# The first entry of /proc/cpuinfo is enough, and the whole is slow to read.
cpu_name <- function() {
  remember("cpu name", proc_values(read_lines("/proc/cpuinfo", 12L),
                                   "(model name|cpu|CPU part)")[1L])
}

# What counts depend on, besides the code.
this_machine <- function() {
  remember("this machine", list(
    host = Sys.info()[["nodename"]],
    cpu = cpu_name(),
    arch = R.version$arch,
    os = paste(Sys.info()[c("sysname", "release")], collapse = " "),
    R = as.character(getRversion()),
    pbdPAPI = getNamespaceVersion("pbdPAPI")[[1L]],
    PAPI = .Call(C_catalogue_version) %||% NA_character_
  ))
}

# Model numbers, in hexadecimal, by vendor and family.
x86_codenames <- list(
  "GenuineIntel 6" = c(
    "Sandy Bridge" = "2a|2d", "Ivy Bridge" = "3a|3e", Haswell = "3c|3f|45|46",
    Broadwell = "3d|47|4f|56", Skylake = "4e|5e|55", "Kaby Lake" = "8e|9e",
    "Comet Lake" = "a5|a6", "Ice Lake" = "6a|6c|7d|7e", "Tiger Lake" = "8c|8d",
    "Rocket Lake" = "a7", "Alder Lake" = "97|9a", "Raptor Lake" = "b7|ba|bf",
    "Meteor Lake" = "aa|ac|b5", "Sapphire Rapids" = "8f",
    "Emerald Rapids" = "cf", "Granite Rapids" = "ad|ae"
  ),
  "AuthenticAMD 23" = c(Zen = "[0-25].", "Zen 2" = "[3467a].|9[01]"),
  "AuthenticAMD 25" = c("Zen 3" = "[02-5].", "Zen 4" = "[16-9a]."),
  "AuthenticAMD 26" = c("Zen 5" = "[0-2467].|d[0-7]",
                        "Zen 6" = "[589ace].|d[89a-f]")
)

arm_vendors <- c("0x41" = "ARM", "0x46" = "Fujitsu", "0x48" = "HiSilicon",
                 "0x4e" = "NVIDIA", "0x51" = "Qualcomm", "0x61" = "Apple",
                 "0xc0" = "Ampere")
arm_parts <- c("0xd03" = "Cortex-A53", "0xd07" = "Cortex-A57",
               "0xd08" = "Cortex-A72", "0xd0b" = "Cortex-A76",
               "0xd0c" = "Neoverse N1", "0xd40" = "Neoverse V1",
               "0xd49" = "Neoverse N2", "0xd4f" = "Neoverse V2")

# `vendor`, `model` and `codename` from the lines of /proc/cpuinfo.
cpu_identity <- function(lines) {
  field <- function(key) proc_values(lines, key)[1L]
  implementer <- field("CPU implementer")
  if (!is.na(implementer)) {
    part <- if (implementer == "0x41") arm_parts[field("CPU part")] else NA
    return(list(
      vendor = c(stats::na.omit(arm_vendors[implementer]), implementer)[[1L]],
      model = field("CPU part"), codename = as.character(part)
    ))
  }
  known <- x86_codenames[[paste(field("vendor_id"), field("cpu family"))]]
  number <- sprintf("%02x", suppressWarnings(as.integer(field("model"))))
  hits <- vapply(known, function(models) {
    grepl(paste0("^(", models, ")$"), number)
  }, NA)
  list(vendor = field("vendor_id"), model = field("(model name|cpu)"),
       codename = c(names(known)[hits], NA_character_)[1L])
}
