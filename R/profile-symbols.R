# Names, files and lines for native frames.

can_name_addresses <- function() .Call(C_symbols_available)

require_native_stacks <- function() {
  if (!can_name_addresses()) {
    stop_papi(
      "unavailable", "`native = TRUE` needs libdw, which is missing or was ",
      "when pbdPAPI was built. Install it (Debian: libdw-dev, Fedora: ",
      "elfutils-devel), then install pbdPAPI again."
    )
  }
  if (is.null(r_landmarks())) {
    stop_papi("unavailable", "Native stacks can be read only on Linux with ",
              "/proc, on x86-64 and arm64. Use `native = FALSE`.")
  }
}

# For ascending addresses in an object file, which need not be loaded: the
# `name`, `file` and `line` of the function `at` each, and then of those inlined
# there. What is not known is NA. Needs libdw. Without `lines` it is much
# quicker.
name_addresses <- function(path, offsets, lines = TRUE) {
  checked(.Call(C_symbols_name, path, as.double(offsets), lines))
}

plain_places <- function(places) {
  names <- unique(places$name)
  plain <- plain_function_name(printable_utf8(names))
  new_table(at = places$at, name = plain[match(places$name, names)],
            file = tidy_paths(places$file), line = places$line)
}

tidy_paths <- function(paths) {
  distinct <- unique(paths)
  tidy <- gsub("/([.]?/)+", "/", printable_utf8(distinct), perl = TRUE)
  tidy[match(paths, distinct)]
}

# Optimised libraries export one of these beside the routines of the BLAS.
blas_marks <- c("openblas_get_config", "gotoblas", "bli_info_get_version_str",
                "MKL_Get_Version", "ATL_buildinfo", "armplinfo", "ivessl")

# Gives the `objects` of a recording the `file` to read each from, its `owner`,
# and whether it is a `plain` BLAS by what it exports; and makes its `natives`
# the table of stacks-native.R. A file that a sampler has `held` open is the one
# that ran, whatever has become of its path.
with_objects <- function(recording, held) {
  objects <- unclass(recording$objects)
  natives <- unclass(recording$natives)
  n <- length(objects$id)
  descriptor <- held$descriptor[match(objects$id, held$id)] %||% NA
  objects$file <- ifelse(rep_len(descriptor >= 0L, n) %in% TRUE,
                         paste0("/proc/self/fd/", descriptor), objects$path)
  natives$exported <- rep_len(NA_character_, length(natives$stack))
  is_blas <- objects$plain <- logical(n)
  for (at in seq_len(n)) {
    rows <- which(natives$object == at)
    starts <- unique(natives$start[rows])
    found <- .Call(C_symbols_exported, objects$file[at],
                   objects$fingerprint[at],
                   starts, c("dgemm_", "dgetrf_", blas_marks))
    if (is.null(found)) {
      objects$file[at] <- NA
    } else {
      natives$exported[rows] <- found$names[match(natives$start[rows], starts)]
      is_blas[at] <- any(found$has)
      objects$plain[at] <- found$has[1L] && !any(found$has[-(1:2)])
    }
  }
  objects$path <- printable_utf8(objects$path)
  objects$owner <- replace(object_owners(objects$path), is_blas, "blas")
  natives$owner <- frame_owners(natives, objects$owner)
  # The lines of the system's libraries take long to read and tell little.
  in_system <- natives$owner == "system"
  natives$address[in_system] <- natives$start[in_system]
  replace(recording, c("objects", "natives"),
          list(as_table(objects), as_table(natives)))
}

# The table `places` of name_natives().
native_places <- function(natives, objects) {
  natives <- unclass(natives)
  rows <- which(!duplicated(group_rows(natives[c("object", "address")])) &
                  natives$owner != "gap")
  rows <- rows[order(natives$address[rows])]
  found <- lapply(unique(natives$object[rows]), function(object) {
    rows <- rows[natives$object[rows] == object]
    file <- objects$file[object]
    places <- if (!is.na(file) && can_name_addresses()) {
      name_addresses(file, natives$address[rows],
                     !natives$owner[rows[1L]] %in% c("r", "system"))
    } else {
      new_table(at = seq_along(rows), name = natives$exported[rows],
                file = NA_character_, line = NA_integer_)
    }
    replace(places, "at", list(rows[places$at]))
  })
  places <- plain_places(bind_tables(c(list(no_places), found)))
  bind_columns(places, lapply(natives[c("object", "address")], `[`, places$at))
}

no_places <- data.frame(at = integer(), name = character(), file = character(),
                        line = integer())
