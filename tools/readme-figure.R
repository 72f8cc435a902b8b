# Draws the README's picture. Usage: Rscript tools/readme-figure.R

library(pbdPAPI)

read_sensors <- function() matrix(rnorm(4e6), 2000L)
standardise <- function(readings) scale(readings)
correlate <- function(scores) cor(scores[, 1:300])
rank_days <- function(scores) order(apply(abs(scores), 1L, max))
analyse <- function() {
  scores <- standardise(read_sensors())
  list(correlate(scores), rank_days(scores))
}

profile <- papi.profile(analyse(), "page-faults")
png("man/figures/profile.png", 1400L, 560L, res = 150L)
plot(profile)
invisible(dev.off())
