library(testthat)
library(pbdPAPI)

test_check("pbdPAPI")
