# Packages that pkgload loaded from source. The worker needs them installed.

is_development_namespace <- function(name) {
  name != "base" && isNamespaceLoaded(name) &&
    exists(".__DEVTOOLS__", asNamespace(name), inherits = FALSE)
}

is_development_package <- function(env) {
  name <- environmentName(env)
  startsWith(name, "package:") && is_development_namespace(substring(name, 9L))
}

# The library that each was installed into.
development <- new.env()

# Installing at full speed is much quicker than loading from source under
# Valgrind, and gives the byte code that R CMD check would measure. Each
# load_all() makes a new namespace, and so a new library.
development_library <- function(name) {
  namespace <- asNamespace(name)
  known <- development[[name]]
  if (identical(known$namespace, namespace) && dir.exists(known$library)) {
    return(known$library)
  }
  unlink(known$library, recursive = TRUE)
  imports <- Filter(
    is_development_namespace,
    setdiff(names(getNamespaceImports(namespace)), "")
  )
  paths <- c(vapply(imports, development_library, ""), .libPaths())
  library <- tempfile("library-", tempdir(check = TRUE))
  dir.create(library)
  # A clean build from a copy: the objects that pkgload compiled with -O0 would
  # not count as the installed package does, and are the user's to keep.
  sources <- tempfile("sources-")
  on.exit(unlink(sources, recursive = TRUE))
  dir.create(sources)
  file.copy(list.files(getNamespaceInfo(namespace, "path"), full.names = TRUE),
            sources, recursive = TRUE)
  installed <- keeping_seed(processx::run(
    file.path(R.home("bin"), "R"),
    c(
      "CMD", "INSTALL", "--no-docs", "--no-test-load", "--with-keep.source",
      "--preclean", "-l", library, sources
    ),
    env = c("current", R_LIBS = paste(paths, collapse = ":"), R_TESTS = ""),
    error_on_status = FALSE, stderr_to_stdout = TRUE
  ))
  if (installed$status != 0L) {
    stop_papi(
      "state",
      "Package ", name, " was loaded from source, and the simulation needs it ",
      "installed, but R CMD INSTALL failed:\n", installed$stdout
    )
  }
  development[[name]] <- list(namespace = namespace, library = library)
  library
}

library_of <- function(name) {
  if (is_development_namespace(name)) {
    return(development_library(name))
  }
  dirname(getNamespaceInfo(name, "path"))
}
