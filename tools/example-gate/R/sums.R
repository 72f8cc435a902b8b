# Both functions go over their input this often. tools/check-gate makes it 21,
# for 5% more instructions.
passes <- 20L

sum_squares <- function(x) {
  total <- 0
  for (pass in seq_len(passes)) {
    for (value in x) total <- total + value * value
  }
  total / passes
}

sum_squares_in_c <- function(x) .Call(C_sum_squares, as.double(x), passes)
