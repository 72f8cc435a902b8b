# Usage: Rscript .ci/structure.R
#
# Holds the code to the table of layers in docs/architecture.md: each R and C
# file is in a layer, nothing uses a layer above its own, no files use each
# other in a circle, and no R code goes unused.

# The position of each file's layer, counted from the bottom. `glob` is the
# pattern by which the table names such files.
layers_of <- function(files, glob) {
  rows <- grep("^\\|.*`(R|src)/.*\\|.*\\|", readLines("docs/architecture.md"),
               value = TRUE)
  cells <- vapply(strsplit(rev(rows), "|", fixed = TRUE), `[`, "", 3L)
  globs <- regmatches(cells, gregexpr(glob, cells))
  vapply(files, function(file) {
    Position(function(layer) any(mapply(grepl, glob2rx(layer), file)), globs)
  }, 0L)
}

includes_of <- function(file) {
  lines <- grep("^#include \"", readLines(file), value = TRUE)
  sub(".*\"(.*)\".*", "src/\\1", lines)
}

upward_includes <- function(layers) {
  unlist(lapply(names(layers), function(file) {
    headers <- includes_of(file)
    allowed <- (layers[headers] <= layers[[file]]) %in% TRUE
    sprintf("%s includes %s, of a higher layer or none", file,
            headers[!allowed])
  }))
}

# Only the entry layer may use R's API.
stray_uses_of_r <- function(files) {
  uses_r <- vapply(files, function(file) {
    any(grepl("^#include <R", readLines(file)))
  }, NA)
  sprintf("%s includes a header of R",
          files[uses_r & !grepl("^src/(entry/|init)", files)])
}

# The `file` of each top-level name, and the other names that it `uses`.
definitions_in <- function(file) {
  assignments <- Filter(function(code) {
    is.call(code) && identical(code[[1L]], quote(`<-`))
  }, parse(file))
  names <- vapply(assignments, function(code) as.character(code[[2L]]), "")
  Map(function(name, code) {
    uses <- codetools::findGlobals(as.function(list(code[[3L]])))
    list(file = basename(file), uses = setdiff(uses, name))
  }, names, assignments)
}

upward_uses <- function(definitions, layers) {
  file_of <- vapply(definitions, `[[`, "", "file")
  unlist(Map(function(name, one) {
    used <- intersect(one$uses, names(definitions))
    above <- used[which(layers[file_of[used]] > layers[[one$file]])]
    sprintf("%s: %s uses %s, of the higher %s", one$file, name, above,
            file_of[above])
  }, names(definitions), definitions))
}

# `uses` names the files that each file uses. Gives a line for each group of
# files in which every one leads to every other.
circles <- function(uses) {
  files <- names(uses)
  leads <- outer(files, files, Vectorize(function(from, to) {
    from != to && to %in% uses[[from]]
  }))
  for (via in seq_along(files)) {
    leads <- leads | outer(leads[, via], leads[via, ], "&")
  }
  groups <- unique(lapply(which(diag(leads)), function(at) {
    files[leads[at, ] & leads[, at]]
  }))
  sprintf("%s use each other in a circle", vapply(groups, toString, ""))
}

r_files_used <- function(definitions) {
  file_of <- vapply(definitions, `[[`, "", "file")
  lapply(split(definitions, file_of), function(own) {
    file_of[intersect(unlist(lapply(own, `[[`, "uses")), names(file_of))]
  })
}

# A C file and its header count as one.
c_files_used <- function(files) {
  unit_of <- function(files) sub("[.][ch]$", ".[ch]", files)
  lapply(split(files, unit_of(files)), function(own) {
    unit_of(unlist(lapply(own, includes_of)))
  })
}

# Other processes enter through names in strings, scripts and NAMESPACE.
unused_names <- function(definitions, files) {
  texts <- c(files, "NAMESPACE", list.files(c("inst", "exec"), recursive = TRUE,
                                            full.names = TRUE))
  lines <- grep("^ *#", unlist(lapply(texts, readLines)), value = TRUE,
                invert = TRUE)
  mentions <- table(unlist(strsplit(lines, "[^[:alnum:]._]+")))
  methods <- parseNamespaceFile(".", ".")$S3methods
  entries <- c(".onLoad", ".onUnload",
               paste0(methods[, 1L], ".", methods[, 2L]))
  setdiff(names(definitions), c(
    entries, unlist(lapply(definitions, `[[`, "uses")),
    names(mentions)[mentions > 1L]
  ))
}

files <- list.files("R", full.names = TRUE)
layers <- layers_of(basename(files), "[[:alnum:]*-]+[.]R")
c_files <- list.files("src", "[.][ch]$", full.names = TRUE, recursive = TRUE)
c_layers <- layers_of(c_files, "src/[a-z]+(/[*]|[.]c)")
definitions <- unlist(lapply(files, definitions_in), recursive = FALSE)
problems <- c(
  sprintf("%s is in no layer", names(which(is.na(c(layers, c_layers))))),
  upward_includes(c_layers), stray_uses_of_r(c_files),
  sprintf("%s is defined twice",
          names(definitions)[duplicated(names(definitions))]),
  upward_uses(definitions, layers),
  circles(r_files_used(definitions)), circles(c_files_used(c_files)),
  sprintf("%s is never used", unused_names(definitions, files))
)
writeLines(problems)
quit(status = length(problems) > 0L)
