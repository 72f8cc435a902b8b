# What the worker needs to know to resemble this session, and how it does so.

# The S3 methods that the session registered, which no package brings along.
registered_methods <- function(scan) {
  tables <- s3_tables()
  found <- Map(names(tables), tables, f = function(package, table) {
    methods <- Filter(is.function, mget(settled_names(table), table))
    makers <- vapply(methods, maker_of, "")
    own <- makers == ""
    for (i in which(!own & is_method_for(names(methods), scan$classes))) {
      own[i] <- makers[i] %in% c("base", "stats", scan$namespaces) &&
        !exists(names(methods)[i], asNamespace(makers[i]), inherits = FALSE)
    }
    Map(list, package = package[any(own)], name = names(methods)[own],
        fun = methods[own])
  })
  unlist(unname(found), recursive = FALSE)
}

register_method <- function(method) {
  when_loaded(method$package, function(...) {
    table <- asNamespace(method$package)$.__S3MethodsTable__.
    table[[method$name]] <- method$fun
  })
}

when_loaded <- function(package, action) {
  if (isNamespaceLoaded(package)) {
    action()
  } else {
    setHook(packageEvent(package), action)
  }
}

# These belong to the worker.
workers_options <- c("echo", "device", "error", "warning.expression",
                   "topLevelEnvironment")

is_plain_data <- function(value) {
  is.null(value) || is.atomic(value) ||
    (is.list(value) && all(vapply(unclass(value), is_plain_data, NA)))
}

# An option that holds functions or environments travels if the code names it.
named_options <- function(scan) {
  named <- intersect(names(.Options), c("na.action", scan$classes))
  Filter(Negate(is_plain_data), options()[setdiff(named, workers_options)])
}

# Packages stay loaded in the worker from call to call. `stamps` tell when one
# has been reinstalled.
session_packages <- function(packed, shared_objects) {
  loaded <- setdiff(loadedNamespaces(), "base")
  attached <- intersect(.packages(), loaded)
  wanted <- intersect(c(
    "pbdPAPI", Filter(is_development_namespace, loaded), rev(attached),
    packed$namespaces, packed$names, unlist(lapply(shared_objects, `[`, -1L))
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

# Shared objects from dyn.load(), as opposed to those of R and its packages:
# what describe_library() gives for each, named by its path.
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
    !startsWith(paths, R.home()) & startsWith(paths, "/")
  sapply(unname(paths[own]), describe_library, simplify = FALSE)
}

# Makes the worker's tempdir() show the files of this session's, through links.
# What the code has written there moves here, and outlasts the worker.
share_temporary_files <- function(worker) {
  theirs <- list.files(worker$directory, "^Rtmp", full.names = TRUE)[1L]
  files_in <- function(folder) list.files(folder, all.files = TRUE, no.. = TRUE)
  there <- files_in(theirs)
  is_link <- nzchar(Sys.readlink(file.path(theirs, there)))
  here <- grep("^simulation-", files_in(tempdir()), invert = TRUE, value = TRUE)
  written <- there[!is_link]
  moved <- file.rename(file.path(theirs, written),
                       file.path(tempdir(), written))
  unlink(file.path(theirs, setdiff(there[is_link], here)))
  absent <- union(setdiff(here, there), written[moved])
  if (!is.na(theirs) && length(absent) > 0L) {
    file.symlink(file.path(tempdir(), absent), file.path(theirs, absent))
  }
}

locale_categories <- c("LC_CTYPE", "LC_COLLATE", "LC_TIME", "LC_MONETARY")

# `launched_with` is the environment that this session had when it started the
# worker, and `fixed` names the variables that belong to the worker.
session_settings <- function(launched_with, fixed, shared_objects) {
  variables <- unclass(Sys.getenv())
  before <- launched_with[names(variables)]
  changed <- is.na(before) | before != variables
  options <- Filter(is_plain_data, options())
  list(
    directory = getwd(), seed = globalenv()$.Random.seed,
    options = options[!names(options) %in% workers_options],
    variables = as.list(variables[changed & !names(variables) %in% fixed]),
    unset = setdiff(names(launched_with), c(names(variables), fixed)),
    locale = vapply(locale_categories, Sys.getlocale, ""),
    jit = compiler::enableJIT(-1L), shared_objects = shared_objects,
    tables = if (isNamespaceLoaded("data.table")) {
      list(threads = data.table::getDTthreads(),
           rounding = data.table::getNumericRounding())
    }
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
  for (library in settings$shared_objects) load_library(library)
  if (!is.null(settings$tables)) {
    when_loaded("data.table", function(...) {
      data.table::setDTthreads(settings$tables$threads)
      data.table::setNumericRounding(settings$tables$rounding)
    })
  }
  set_seed_state(settings$seed)
}
