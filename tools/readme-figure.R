# Draws the README's picture. Usage: Rscript tools/readme-figure.R

library(pbdPAPI)

folder <- tempfile()
dir.create(folder)
writeLines(con = file.path(folder, "smooth.c"), c(
  "#include <stdlib.h>",
  "static double *buffer(int n) {",
  "  double *y = malloc(n * sizeof *y);",
  "  for (int i = 0; i < n; i++) y[i] = i % 7;",
  "  return y;",
  "}",
  "void smooth_days(double *x, int *n) {",
  "  double *weights = buffer(2 * *n);",
  "  for (int i = 1; i < *n; i++) x[i] += x[i - 1] / (2 + weights[2 * i]);",
  "  free(weights);",
  "}"
))
writeLines(con = file.path(folder, "sensors.R"), c(
  "read_sensors <- function() matrix(rnorm(5e6), 2000L)",
  "smooth <- function(x) .C(\"smooth_days\", x, length(x))[[1L]]",
  "rank_days <- function(x) order(rowSums(abs(x)))",
  "analyse <- function() {",
  "  readings <- read_sensors()",
  "  scores <- smooth(readings)",
  "  rank_days(scores)",
  "}"
))
stopifnot(tools::Rcmd(c("SHLIB", file.path(folder, "smooth.c"))) == 0L)
dyn.load(file.path(folder, "smooth.so"))
source(file.path(folder, "sensors.R"), keep.source = TRUE)

profile <- papi.profile(analyse(), "page-faults", native = TRUE)
png("man/figures/profile.png", 1400L, 560L, res = 150L)
plot(profile)
invisible(dev.off())
