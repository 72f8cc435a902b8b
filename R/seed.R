# The user's random seed, which is theirs to keep.

# For code that draws or seeds, as processx does to name its processes.
keeping_seed <- function(code) {
  seed <- globalenv()$.Random.seed
  on.exit(set_seed_state(seed))
  code
}

set_seed_state <- function(seed) {
  workspace <- globalenv()
  if (!is.null(seed)) {
    workspace$.Random.seed <- seed
  } else if (!is.null(workspace$.Random.seed)) {
    rm(".Random.seed", envir = workspace)
  }
}

# Calls each function from the same random seed, and leaves the seed as one
# call would.
with_same_seed <- function(functions) {
  seed <- function() get0(".Random.seed", globalenv(), inherits = FALSE)
  if (length(functions) > 1L && is.null(seed())) {
    set.seed(NULL)
    on.exit(if (identical(seed(), first)) rm(".Random.seed", pos = globalenv()))
  }
  first <- seed()
  lapply(functions, function(run) {
    if (!is.null(first)) list2env(list(.Random.seed = first), globalenv())
    run()
  })
}
