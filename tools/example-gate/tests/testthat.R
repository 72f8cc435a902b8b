library(testthat)
library(examplegate)

test_check("examplegate")
