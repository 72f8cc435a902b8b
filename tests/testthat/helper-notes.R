codes_of <- function(x) papi.notes(x)$code

expect_tidy_counts <- function(x) {
  table <- as.data.frame(x)
  types <- c(event = "character", count = "double", source = "character",
             method = "character", share = "double", reason = "character")
  expect_identical(vapply(names(types), function(name) {
    typeof(table[[name]])
  }, ""), types)
}
