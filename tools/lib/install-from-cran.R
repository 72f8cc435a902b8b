# Usage: Rscript install-from-cran.R LIBRARY PACKAGE...

arguments <- commandArgs(trailingOnly = TRUE)
destination <- arguments[1L]
packages <- arguments[-1L]

# pbdMPI accepts any R, but calls a function that came with R 4.5. It only looks
# up plain variables with it, which the older function does as well.
install_pbdmpi <- function() {
  if (getRversion() < "4.5.0") {
    makevars <- tempfile()
    writeLines(paste0(
      "CPPFLAGS += '-DR_getVarEx(name, env, inherits, otherwise)=",
      "(Rf_findVar(name, env) == R_UnboundValue ? (otherwise) : ",
      "Rf_findVar(name, env))'"
    ), makevars)
    Sys.setenv(R_MAKEVARS_USER = makevars)
  }
  install.packages("pbdMPI", lib = destination)
}

mirrors <- getOption("repos")
if (length(mirrors) == 0L || any(mirrors == "@CRAN@")) {
  # The first entry of R's own list redirects to a mirror nearby.
  chooseCRANmirror(ind = 1L, local.only = TRUE)
}
.libPaths(c(destination, .libPaths()))
if (any(packages != "pbdMPI")) {
  install.packages(setdiff(packages, "pbdMPI"), lib = destination, Ncpus = 2L)
}
if ("pbdMPI" %in% packages) install_pbdmpi()
quit(status = as.integer(!all(packages %in% .packages(all.available = TRUE))))
