# A first explanation and a first count. Run it with tools/quickstart.

library(pbdPAPI)

show <- function(code) {
  cat("\n>", deparse(code, width.cutoff = 200L), "\n")
  print(eval(code, globalenv()))
}

standardise <- function(days) {
  result <- NULL
  for (day in seq_len(nrow(days))) {
    scores <- (days[day, ] - median(days[day, ])) / mad(days[day, ])
    result <- rbind(result, scores)
  }
  result
}

set.seed(1L)
days <- matrix(rnorm(2000L * 200L), 2000L)
cat("\nstandardise() scores each row of days, a 2000 x 200 matrix.\n")
show(quote(papi.explain(standardise(days))))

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
