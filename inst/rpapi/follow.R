# An R that starts during a profile runs this as R_TESTS, and so joins it. It is
# left with no variable, namespace or library that it can see.
local({
  job <- strsplit(Sys.getenv("PBDPAPI_FOLLOW"), "\n", fixed = TRUE)[[1L]]
  if (identical(job[3:4], c(R.version.string, R.home())) &&
        all(file.exists(job[c(1L, 5L)]))) {
    scripts <- sub("^--file=", "",
                   grep("^--file=", commandArgs(), value = TRUE))
    scripts <- normalizePath(gsub("~+~", " ", scripts, fixed = TRUE),
                             mustWork = FALSE)
    try(silent = TRUE, {
      routines <- getDLLRegisteredRoutines(dyn.load(job[5L]))$.Call
      .Call(routines$profile_join, job[1L], as.double(job[2L]), scripts)
      dyn.unload(job[5L])
    })
  }
  # What R_TESTS named before, unless this R was to start without it.
  users <- Sys.getenv("PBDPAPI_FOLLOW_TESTS")
  if (file.exists(users)) source(users)
})
