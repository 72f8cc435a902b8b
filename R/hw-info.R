# Model numbers, in hexadecimal, by vendor and family.
x86_codenames <- list(
  "GenuineIntel 6" = c(
    "Sandy Bridge" = "2a|2d", "Ivy Bridge" = "3a|3e", Haswell = "3c|3f|45|46",
    Broadwell = "3d|47|4f|56", Skylake = "4e|5e|55", "Kaby Lake" = "8e|9e",
    "Comet Lake" = "a5|a6", "Ice Lake" = "6a|6c|7d|7e", "Tiger Lake" = "8c|8d",
    "Rocket Lake" = "a7", "Alder Lake" = "97|9a", "Raptor Lake" = "b7|ba|bf",
    "Meteor Lake" = "aa|ac", "Sapphire Rapids" = "8f", "Emerald Rapids" = "cf",
    "Granite Rapids" = "ad|ae"
  ),
  "AuthenticAMD 23" = c(Zen = "[0-2].", "Zen 2" = "[3-9a]."),
  "AuthenticAMD 25" = c("Zen 3" = "[02-5].", "Zen 4" = "[167a]."),
  "AuthenticAMD 26" = c("Zen 5" = "[0-47].")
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

#' Describe the CPU
#'
#' @param x A result of `hw.info()`.
#' @param ... Not used.
#' @return A list of class `papi_hardware`, with `NA` for what is not known:
#'   * `vendor`, `model` and `codename` (the microarchitecture);
#'   * `clockrate`: the reference clock in MHz, as measured here;
#'   * `ncpus` (logical CPUs), `cores` and `sockets`;
#'   * `caches`: a data frame of the first CPU's caches: `level`, `type`,
#'     `size` and `line` (bytes), and `ways`;
#'   * `hypervisor`: its name, `"unknown"`, or `NA` if none is seen.
#' @examples
#' hw.info()
#' @export
hw.info <- function() {
  new_result(
    c(cpu_identity(cpuinfo()), list(clockrate = reference_hz() / 1e6),
      as.list(cpu_topology()),
      list(caches = cpu_caches(), hypervisor = hypervisor())),
    "papi_hardware"
  )
}

#' @rdname hw.info
#' @export
print.papi_hardware <- function(x, ...) {
  fields <- vapply(x[names(x) != "caches"], function(value) paste(value), "")
  fields[["clockrate"]] <- paste(format_number(x$clockrate), "MHz")
  caches <- x$caches
  writeLines(table_lines(list(
    c(names(fields), sprintf("L%d %s", caches$level, caches$type)),
    c(fields, sprintf("%s KiB, %d ways, %d-byte lines",
                      format_number(caches$size / 1024), caches$ways,
                      caches$line))
  )))
  invisible(x)
}
