# What the worker needs to know to resemble this session, and how it does so.

# The packages that have methods for base R's generics on these classes.
namespaces_with_methods <- function(classes) {
  table <- baseenv()$.__S3MethodsTable__.
  registered <- names(table)
  wanted <- unlist(lapply(classes, function(class) {
    registered[endsWith(registered, paste0(".", class))]
  }))
  vapply(wanted, function(method) {
    environmentName(topenv(environment(get0(method, table))))
  }, "")
}

# Packages stay loaded in the worker from call to call. `stamps` tell when one
# has been reinstalled.
session_packages <- function(packed) {
  loaded <- setdiff(loadedNamespaces(), "base")
  attached <- intersect(.packages(), loaded)
  wanted <- intersect(c(
    "pbdPAPI", Filter(is_development_namespace, loaded), rev(attached),
    packed$namespaces, packed$names, namespaces_with_methods(packed$classes)
  ), loaded)
  libraries <- vapply(wanted, library_of, "")
  times <- file.mtime(file.path(libraries, wanted, "DESCRIPTION"))
  from_source <- vapply(wanted, is_development_namespace, NA)
  list(
    libraries = libraries, attached = attached,
    paths = unname(c(libraries[from_source], .libPaths())),
    stamps = structure(paste(libraries, as.numeric(times)), names = wanted)
  )
}

load_packages <- function(packages) {
  .libPaths(packages$paths)
  for (name in names(packages$libraries)) {
    loadNamespace(name, lib.loc = c(packages$libraries[[name]], .libPaths()))
  }
  for (name in rev(setdiff(packages$attached, .packages()))) {
    attachNamespace(name)
  }
}

# Shared objects from dyn.load(), as opposed to those of R and its packages.
own_shared_objects <- function() {
  paths <- vapply(getLoadedDLLs(), `[[`, "", "path")
  packaged <- c(
    vapply(.dynLibs(), `[[`, "", "path"),
    unlist(lapply(setdiff(loadedNamespaces(), "base"), function(name) {
      dlls <- asNamespace(name)$.__NAMESPACE__.$DLLs
      lapply(dlls, `[[`, "path")
    }))
  )
  own <- !paths %in% packaged & !names(paths) %in% loadedNamespaces() &
    !startsWith(paths, R.home()) & startsWith(paths, "/") & file.exists(paths)
  unname(paths[own])
}

locale_categories <- c("LC_CTYPE", "LC_COLLATE", "LC_TIME", "LC_MONETARY")

# `launched_with` is the environment that this session had when it started the
# worker, and `fixed` names the variables that belong to the worker.
session_settings <- function(launched_with, fixed) {
  variables <- unclass(Sys.getenv())
  before <- launched_with[names(variables)]
  changed <- is.na(before) | before != variables
  options <- Filter(is.atomic, options())
  list(
    directory = getwd(), seed = globalenv()$.Random.seed,
    options = options[!names(options) %in% c("echo", "device")],
    variables = as.list(variables[changed & !names(variables) %in% fixed]),
    unset = setdiff(names(launched_with), c(names(variables), fixed)),
    locale = vapply(locale_categories, Sys.getlocale, ""),
    jit = compiler::enableJIT(-1L), shared_objects = own_shared_objects()
  )
}

apply_settings <- function(settings) {
  if (!is.null(settings$directory)) setwd(settings$directory)
  if (length(settings$variables) > 0L) do.call(Sys.setenv, settings$variables)
  Sys.unsetenv(settings$unset)
  for (category in locale_categories) {
    if (Sys.getlocale(category) != settings$locale[[category]]) {
      Sys.setlocale(category, settings$locale[[category]])
    }
  }
  options(settings$options)
  options(device = function(...) grDevices::pdf(NULL))
  compiler::enableJIT(settings$jit)
  for (path in settings$shared_objects) dyn.load(path)
  set_seed_state(settings$seed)
}
