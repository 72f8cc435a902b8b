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

# For addresses in an object file, which need not be loaded: the `name`, `file`
# and `line` of the function `at` each, and then of those inlined there. What is
# not known is NA. Needs libdw. Without `lines` it is much quicker.
name_addresses <- function(path, offsets, lines = TRUE) {
  distinct <- sort(unique(as.double(offsets)))
  places <- checked(.Call(C_symbols_name, path, distinct, lines))
  rows <- rows_of_stacks(places$at, match(offsets, distinct))
  names <- unique(places$name)
  plain <- plain_function_name(printable_utf8(names))
  new_table(at = rows$at, name = plain[match(places$name, names)][rows$row],
            file = tidy_paths(places$file)[rows$row],
            line = places$line[rows$row])
}

tidy_paths <- function(paths) {
  distinct <- unique(paths)
  tidy <- gsub("/([.]?/)+", "/", printable_utf8(distinct))
  tidy[match(paths, distinct)]
}

# Optimised libraries export one of these beside the routines of the BLAS.
blas_marks <- c("openblas_get_config", "gotoblas", "bli_info_get_version_str",
                "MKL_Get_Version", "ATL_buildinfo", "armplinfo", "ivessl")

# The objects that the open sampler has met: the `path`, `descriptor` and
# `owner` of each, and whether it is a `plain` BLAS by what it exports.
sampled_objects <- function() {
  objects <- as_table(.Call(C_symbols_objects))
  exports <- vapply(objects$path, function(path) {
    found <- .Call(C_symbols_defined, path, c("dgemm_", "dgetrf_", blas_marks))
    c(blas = found[1L], lapack = found[2L], marked = any(found[-(1:2)]))
  }, logical(3L))
  objects$path <- printable_utf8(objects$path)
  objects$owner <- replace(object_owners(objects$path), colSums(exports) > 0,
                           "blas")
  objects$plain <- exports[1L, ] & !exports[3L, ]
  objects
}

# The table `natives` of stacks-native.R.
describe_natives <- function(natives, objects) {
  natives$owner <- frame_owners(natives, objects$owner)
  natives$exported <- rep_len(NA_character_, nrow(natives))
  for (rows in split(seq_along(natives$object), natives$object)) {
    starts <- unique(natives$start[rows])
    names <- .Call(C_symbols_exported, natives$object[rows[1L]],
                   as.double(starts))
    natives$exported[rows] <- names[match(natives$start[rows], starts)]
  }
  # The lines of the system's libraries take long to read and tell little.
  in_system <- natives$owner == "system"
  natives$address[in_system] <- natives$start[in_system]
  natives
}

# The table `places` of name_natives(). The sampler holds each file open, so its
# names are those of the code that ran, whatever has become of the file.
native_places <- function(natives, objects) {
  distinct <- !duplicated(group_rows(natives[c("object", "address")]))
  natives <- table_rows(natives, distinct & natives$owner != "gap")
  by_object <- split(seq_along(natives$object), natives$object)
  places <- lapply(by_object, function(rows) {
    one <- table_rows(natives, rows)
    descriptor <- objects$descriptor[one$object[1L]]
    found <- if (descriptor >= 0L && can_name_addresses()) {
      name_addresses(paste0("/proc/self/fd/", descriptor), one$address,
                     !one$owner[1L] %in% c("r", "system"))
    } else {
      new_table(at = seq_along(rows), name = plain_function_name(one$exported),
                file = NA_character_, line = NA_integer_)
    }
    found$object <- one$object[found$at]
    found$address <- one$address[found$at]
    found
  })
  bind_tables(c(list(new_table(
    object = integer(), address = integer(), name = character(),
    file = character(), line = integer()
  )), places))
}
