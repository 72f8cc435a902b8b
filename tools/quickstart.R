# A first explanation and a first count. Run it with tools/quickstart.

library(pbdPAPI)

show <- function(code) {
  cat("\n>", deparse(code, width.cutoff = 200L), "\n")
  print(eval(code, globalenv()))
}

set.seed(1L)
visits <- data.frame(patient = sample(8000L, 80000L, TRUE),
                     bp = rnorm(80000L, 130, 15))
cat("\nvisits has 80,000 readings of 8,000 patients.\n")
cat("\n> papi.explain(visits |> subset(...) |> transform(...) |> ...)\n")
print(papi.explain(
  visits |>
    subset(bp > 100) |>
    transform(spread = ave(bp, patient, FUN = IQR)) |>
    transform(band = cut(bp, c(0, 125, 150, Inf))) |>
    aggregate(spread ~ band, data = _, FUN = median)
))

m <- matrix(runif(1e6), 1000L)
cat("\nm is a 1000 x 1000 matrix of random numbers.\n")

event <- if (papi.avail("PAPI_TOT_INS")) "PAPI_TOT_INS" else "page-faults"
show(bquote(system.epc(sort(m), .(event))))

cat("\nR stores a matrix by column, so walking its rows misses the cache.\n")
# Compiled now, or the counts would include R's compiler.
sum_rows <- compiler::cmpfun(function(m) for (i in 1:1000) sum(m[i, ]))
sum_columns <- compiler::cmpfun(function(m) for (i in 1:1000) sum(m[, i]))
by_row <- quote(system.epc(sum_rows(m), "PAPI_L1_DCM"))
by_column <- quote(system.epc(sum_columns(m), "PAPI_L1_DCM"))
if (!papi.avail("PAPI_L1_DCM")) {
  simulation <- papi.simulate.avail()
  if (!simulation) {
    cat("This machine can neither count nor simulate that: ",
        attr(simulation, "reason"), ".\n", sep = "")
    quit()
  }
  cat("This machine cannot count cache misses, so they are simulated.\n")
  by_row <- call("papi.simulate", by_row)
  by_column <- call("papi.simulate", by_column)
}
rows <- show(by_row)
columns <- show(by_column)
cat(sprintf("\nRows have %.1f times the L1 data cache misses of columns.\n",
            rows$evt / columns$evt))
