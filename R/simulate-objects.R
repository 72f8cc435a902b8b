# Serializes values for another process, and makes whole what serialize() would
# break: data tables, hash tables and the addresses of compiled functions. Any
# other external pointer arrives as a null pointer, and is called "stranded".

# `known` are the environments that both sides have, named by their ids. Returns
# the `freight` for unserialize_with(), the other environments that it holds
# `copies` of, and whether a pointer in it is `stranded`.
serialize_with <- function(value, known = list()) {
  local_lenience()
  seen <- utils::hashtab("address")
  for (i in seq_along(known)) seen[[known[[i]]]] <- c("known", names(known)[i])
  # This is written after the value, by when it lists the copies.
  listing <- new.env(parent = emptyenv())
  seen[[listing]] <- character()
  n_copies <- 0L
  pointers <- list()
  describe <- function(reference) {
    if (is.null(seen[[reference]])) {
      seen[[reference]] <- character()
      if (is.environment(reference)) {
        n_copies <<- n_copies + 1L
        assign(as.character(n_copies), reference, listing)
      } else if (typeof(reference) == "externalptr") {
        seen[[reference]] <- describe_pointer(reference)
        if (seen[[reference]][1L] %in% c("table", "hash", "stranded")) {
          pointers[[length(pointers) + 1L]] <<- reference
        }
      }
    }
    if (length(seen[[reference]]) > 1L) seen[[reference]]
  }
  bytes <- serialize(list(value, listing), NULL, xdr = FALSE,
                     refhook = describe)
  copies <- listed_copies(listing)
  survey <- if (length(pointers)) survey_objects(value, copies)
  for (pointer in survey$remade) seen[[pointer]] <- "remade"
  list(
    freight = list(bytes = bytes, repairs = survey$repairs), copies = copies,
    stranded = any(vapply(pointers, function(one) {
      seen[[one]][1L] == "stranded"
    }, NA))
  )
}

# Returns the `value` and its `copies`.
unserialize_with <- function(freight, known = list()) {
  whole <- unserialize(freight$bytes, refhook = function(words) {
    switch(words[1L],
      known = known[[words[2L]]],
      table = attr(data.table::data.table(), ".internal.selfref"),
      routine = {
        getNativeSymbolInfo(words[2L], load_library(words[-(1:2)]))$address
      }
    )
  })
  copies <- listed_copies(whole[[2L]])
  value <- whole[1L]
  if (length(freight$repairs)) {
    value <- repair_objects(value, copies, freight$repairs)
  }
  list(value = value[[1L]], copies = copies)
}

listed_copies <- function(listing) {
  unname(mget(as.character(seq_along(listing)), listing))
}

# One word, or the words from which the other side can make the pointer anew.
describe_pointer <- function(pointer) {
  words <- .Call(C_simulate_pointer, pointer)
  if (words[1L] == "table") {
    if (isNamespaceLoaded("data.table")) c("table", "") else "stranded"
  } else if (words[1L] == "routine") {
    library <- describe_library(words[3L])
    if (is.null(library)) "stranded" else c(words[1:2], library)
  } else {
    words
  }
}

# The path of a loaded shared object, then the packages whose C interface it may
# use, as code from Rcpp does. NULL unless the file is still what was loaded.
describe_library <- function(path) {
  if (!.Call(C_simulate_is_mapped, normalizePath(path, mustWork = FALSE))) {
    return(NULL)
  }
  bytes <- readBin(path, "raw", file.size(path))
  compiled <- intersect(names(getLoadedDLLs()), loadedNamespaces())
  mentioned <- vapply(compiled, function(name) {
    length(grepRaw(c(charToRaw(name), as.raw(0L)), bytes, fixed = TRUE)) > 0L
  }, NA)
  c(path, compiled[mentioned])
}

load_library <- function(library) {
  for (name in library[-1L]) loadNamespace(name)
  is_it <- function(dll) identical(dll[["path"]], library[1L])
  Find(is_it, getLoadedDLLs()) %||% dyn.load(library[1L])
}

# A repair for each of the objects that replace_objects() meets, in its order,
# and the pointers that the repairs make anew.
survey_objects <- function(value, copies) {
  local_lenience()
  repairs <- list()
  remade <- list()
  # Names for one table must go on sharing its changes.
  tables <- utils::hashtab("address")
  replace_objects(list(value), copies, function(object) {
    repair <- list(kind = "none")
    if (inherits(object, "connection")) {
      if (!is.null(attr(object, "conn_id"))) repair$kind <- "connection"
    } else if (inherits(object, "hashtab")) {
      repair$kind <- "hash"
    } else if (inherits(object, "data.table")) {
      spare <- if (isNamespaceLoaded("data.table")) {
        data.table::truelength(object) - length(object)
      }
      if (isTRUE(spare >= 0L)) {
        first <- utils::gethash(tables, object, length(repairs) + 1L)
        utils::sethash(tables, object, first)
        repair <- list(kind = "table", spare = spare, first = first)
      }
    } else {
      is_routine <- inherits(object, "NativeSymbolInfo")
      dll <- unclass(if (is_routine) object$dll else object)
      library <- describe_library(dll$path)
      if (!is.null(library)) {
        repair <- list(kind = if (is_routine) "routine" else "library",
                       library = library)
        remade <<- c(remade, dll$handle, dll$info, unclass(object)$address)
      }
    }
    repairs[[length(repairs) + 1L]] <<- repair
    NULL
  })
  # A fastmap notices by itself that it has been serialized.
  for (env in Filter(function(one) maker_of(one) == "fastmap", copies)) {
    held <- mget(settled_names(env), env)
    remade <- c(remade, held[vapply(held, typeof, "") == "externalptr"])
  }
  list(repairs = repairs, remade = remade)
}

repair_objects <- function(values, copies, repairs) {
  made <- vector("list", length(repairs))
  at <- 0L
  replace_objects(values, copies, function(object) {
    at <<- at + 1L
    repair <- repairs[[at]]
    repaired <- switch(repair$kind,
      table = made[[repair$first]] %||%
        data.table::setalloccol(object, repair$spare),
      hash = rehash(object),
      library = load_library(repair$library),
      routine = getNativeSymbolInfo(
        object$name, load_library(repair$library),
        withRegistrationInfo = !inherits(object$address, "NativeSymbol")
      ),
      # Its number could be that of another connection here.
      connection = structure(-1L, class = class(object))
    )
    made[at] <<- list(repaired)
    repaired
  })
}

# In place. R 4.2 hashes strings by their addresses, and forgets to do it anew.
rehash <- function(table) {
  entries <- vector("list", utils::numhash(table))
  at <- 0L
  utils::maphash(table, function(key, value) {
    at <<- at + 1L
    entries[[at]] <<- list(key, value)
  })
  utils::clrhash(table)
  for (entry in entries) utils::sethash(table, entry[[1L]], entry[[2L]])
  NULL
}

fragile_classes <- c("data.table", "hashtab", "connection", "NativeSymbolInfo",
                     "DLLInfo")

# Offers each fragile object in the list `values` and in `envs` to `replace`,
# which gives another or NULL. The order is the same in both processes.
replace_objects <- function(values, envs, replace) {
  for (env in envs) {
    names <- sort(settled_names(env), method = "radix")
    held <- mget(names, env)
    for (name in names[may_hold_objects(held)]) {
      other <- replace_within(held[[name]], replace)
      if (is.null(other)) next
      locked <- rlang::env_binding_unlock(env, name)
      assign(name, other, env)
      if (locked) lockBinding(name, env)
    }
  }
  replace_within(values, replace) %||% values
}

may_hold_objects <- function(values) {
  types <- vapply(values, typeof, "")
  types %in% c("list", "language") |
    (types != "environment" & lengths(lapply(values, attributes)) > 0L)
}

# The value with its replacements, or NULL if there are none.
replace_within <- function(value, replace) {
  fragile <- is.object(value) && inherits(value, fragile_classes)
  if (fragile && !inherits(value, "data.table")) {
    return(replace(value))
  }
  changed <- FALSE
  if (typeof(value) %in% c("list", "language")) {
    plain <- unclass(value)
    parts <- as.list(plain)
    for (i in which(may_hold_objects(parts))) {
      other <- replace_within(parts[[i]], replace)
      if (!is.null(other)) plain[[i]] <- other
      changed <- changed || !is.null(other)
    }
    if (changed) {
      attr(plain, "class") <- attr(value, "class")
      value <- plain
    }
  }
  parts <- attributes(value)
  names <- as.character(names(parts))[may_hold_objects(parts)]
  for (name in sort(names, method = "radix")) {
    other <- replace_within(parts[[name]], replace)
    if (!is.null(other)) attr(value, name) <- other
    changed <- changed || !is.null(other)
  }
  (if (fragile) replace(value)) %||% if (changed) value
}
