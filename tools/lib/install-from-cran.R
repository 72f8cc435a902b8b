# Usage: Rscript install-from-cran.R LIBRARY PACKAGE...

arguments <- commandArgs(trailingOnly = TRUE)
destination <- arguments[1L]
packages <- arguments[-1L]

# pbdMPI accepts any R, but calls a function that came with R 4.5. It only looks
# up plain variables with it, which the older function does as well. The macro
# is in a header, because configure scripts split flags at their spaces.
if ("pbdMPI" %in% packages && getRversion() < "4.5.0") {
  header <- tempfile(fileext = ".h")
  writeLines(paste(
    "#define R_getVarEx(name, env, inherits, otherwise)",
    "(Rf_findVar(name, env) == R_UnboundValue ? (otherwise) :",
    "Rf_findVar(name, env))"
  ), header)
  makevars <- tempfile()
  writeLines(c(sprintf("include %s", tools::makevars_user()),
               paste("CFLAGS += -include", header)), makevars)
  Sys.setenv(R_MAKEVARS_USER = makevars)
}

mirrors <- getOption("repos")
if (length(mirrors) == 0L || any(mirrors == "@CRAN@")) {
  # The first entry of R's own list redirects to a mirror nearby.
  chooseCRANmirror(ind = 1L, local.only = TRUE)
}
.libPaths(c(destination, .libPaths()))
install.packages(packages, lib = destination)
# install.packages() only warns of a failure.
quit(status = as.integer(!all(packages %in% .packages(all.available = TRUE))))
