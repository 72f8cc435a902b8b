# rpapi stat on a script of 2 seconds, beside perf stat on the same.
# Usage: Rscript bench/rpapi.R

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
source(file.path(dirname(script), "harness.R"))
stopifnot(nzchar(Sys.which("perf")))

work <- "for (i in seq_len(%d)) sort(runif(2e5))"
each <- seconds_of(eval(str2lang(sprintf(work, 30L)))) / 30
file <- tempfile(fileext = ".R")
rpapi <- system.file("exec", "rpapi", package = "pbdPAPI")

launch <- function(command, ...) {
  function() {
    seconds_of(stopifnot(system2(command, c(..., file), FALSE, FALSE) == 0L))
  }
}
ours <- launch(rpapi, "stat")
peer <- launch("perf", "stat", file.path(R.home("bin"), "Rscript"))

writeLines(rep(sprintf(work, as.integer(ceiling(0.2 / each))), 10L), file)
compare("rpapi stat, 2 s script", ours, peer, 1.15, rounds = 7L)
compare("rpapi explain, 2 s script, beside Rscript", launch(rpapi, "explain"),
        launch(file.path(R.home("bin"), "Rscript")), rounds = 7L)
writeLines("NULL", file)
compare("rpapi stat, empty script", ours, peer)
compare("rpapi explain, empty script, beside Rscript", launch(rpapi, "explain"),
        launch(file.path(R.home("bin"), "Rscript")), 1.5, 101L)
