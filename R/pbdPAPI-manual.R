# The manual in docs/, as help pages.

#' @eval source("tools/lib/manual-page.R")$value("explaining")
NULL

#' @eval source("tools/lib/manual-page.R")$value("reading")
NULL

#' @eval source("tools/lib/manual-page.R")$value("profiling")
NULL

#' @eval source("tools/lib/manual-page.R")$value("comparing")
NULL

#' @eval source("tools/lib/manual-page.R")$value("scripts")
NULL

#' @eval source("tools/lib/manual-page.R")$value("simulation")
NULL

#' @eval source("tools/lib/manual-page.R")$value("counters")
NULL

#' @eval source("tools/lib/manual-page.R")$value("parallel")
NULL

#' @eval source("tools/lib/manual-page.R")$value("formats")
NULL

#' @eval source("tools/lib/manual-page.R")$value("migration")
NULL

#' @eval source("tools/lib/manual-page.R")$value("verification")
NULL

#' @eval source("tools/lib/manual-page.R")$value("performance")
NULL
