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

# The next two ask about the objects that the open sampler has met.

# The table `natives` of stacks-causes.R.
describe_natives <- function(natives, paths) {
  natives <- as_table(natives)
  natives$owner <- frame_owners(natives, paths)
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

# The list `callers` of join_stacks(), for the R functions of these names.
native_callers <- function(names, users_functions) {
  packages <- setdiff(loadedNamespaces(), "pbdPAPI")
  namespaces <- lapply(packages, asNamespace)
  routines <- lapply(bare_name(names), function(name) {
    found <- users_functions[names(users_functions) == name]
    if (length(found) == 0L && nzchar(name)) {
      found <- lapply(namespaces, held_function, name = name)
    }
    closures <- Filter(function(one) typeof(one) == "closure", found)
    unlist(lapply(closures, function(one) {
      words <- c(all.names(body(one)), "")
      words[previous(words == ".Call")]
    }))
  })
  names(routines) <- names
  Filter(length, routines)
}

held_function <- function(name, namespace) {
  if (exists(name, namespace, inherits = FALSE) &&
        !bindingIsActive(name, namespace)) {
    get0(name, namespace, "function", inherits = FALSE)
  }
}
