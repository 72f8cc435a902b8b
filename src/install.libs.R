# Installs the programs beside the library.
folder <- file.path(R_PACKAGE_DIR, paste0("libs", R_ARCH)) # nolint
dir.create(folder, showWarnings = FALSE, recursive = TRUE)
file.copy(c(Sys.glob(c("*.so", "symbols.rds")), "supervisor", "onlooker"),
          folder, overwrite = TRUE)
