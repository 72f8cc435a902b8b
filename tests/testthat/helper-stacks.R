# Profiles from stacks that are written by hand.

# Frames from stacks such as "main a.R:2; work /src/w.c:7 @/lib/w.so": a name
# ("-" for none), perhaps a place, and for a native frame its object.
frames_of <- function(stacks) {
  texts <- strsplit(stacks, "; ", fixed = TRUE)
  parts <- utils::strcapture(
    "^(.*?)(?: (\\S+):(\\d+))?(?: @(\\S+))?$", unlist(texts), perl = TRUE,
    data.frame(name = "", file = "", line = 0L, object = "")
  )
  parts[parts == "" | parts == "-"] <- NA
  new_table(stack = rep(seq_along(texts), lengths(texts)), name = parts$name,
            file = parts$file, line = parts$line,
            kind = ifelse(is.na(parts$object), "r", "native"),
            object = parts$object)
}

# One sample for each element of `counts`, which is named by its stack.
# `columns` are further columns of the samples.
profile_of <- function(counts, event = "perf::PAGE-FAULTS", total = sum(counts),
                       method = "overflow", columns = list(), text = NULL,
                       threads = NULL, ...) {
  stacks <- unique(names(counts))
  samples <- do.call(new_table, c(
    list(stack = match(names(counts), stacks), count = as.double(counts)),
    columns
  ))
  parts <- merge_equal_stacks(list(samples = samples,
                                   frames = frames_of(stacks)))
  assemble_profile(c(parts, list(text = text, threads = threads)),
                   new_counts(event, total, "perf"), method, ...)
}

empty_profile <- function() {
  one <- profile_of(c(f = 1))
  assemble_profile(lapply(one[c("samples", "frames")], table_rows, 0L),
                   one$counts,
                   "timer")
}

source_of <- function(file, text, line = seq_along(text)) {
  new_table(file = rep(file, length(text)), line = line, text = text)
}

# 2 s in 200 samples. R calls C, which works on two threads and calls back. Two
# files are named util.c, and each has a function step().
mixed_profile <- function() {
  fit <- "- /job/fit.R:7; fit /job/fit.R:2; solve /a/solve.c:3 @/lib/solver.so"
  stacks <- c(
    paste0(fit, "; step /a/util.c:2 @/lib/solver.so"),
    paste0(fit, "; step /b/util.c:2 @/lib/solver.so"),
    paste0(fit, "; step /a/util.c:2 @/lib/solver.so; ",
           "libm.so+0x1f @/lib/libm.so"),
    paste0(sub("c:3", "c:4", fit), "; loss /job/fit.R:5"),
    "- /job/fit.R:7; fit /job/fit.R:3; solve",
    "- /job/fit.R:7; fit /job/fit.R:3; solve; <GC>"
  )
  stack <- rep(1:6, c(90L, 30L, 20L, 30L, 20L, 10L))
  profile_of(
    stats::setNames(rep(1e7, 200L), stacks[stack]), "perf::TASK-CLOCK",
    method = "timer", period = 1e7,
    columns = list(thread = rep(2:1, c(40L, 160L)), time = 1:200 / 100),
    threads = new_table(thread = 1:2, name = c("R", "worker")),
    text = bind_tables(list(
      source_of("/job/fit.R", c(
        "fit <- function(x) {", "  x <- .Call(C_solve, x, loss)", "  solve(x)",
        "}", "loss <- function(x) sum(x^2)", "", "fit(diag(900))"
      )),
      source_of("/a/solve.c", c("  step(x);", "  call_loss(x);"), 3:4),
      source_of("/a/util.c", c("static void step(double *x) {", "  *x += 1;")),
      source_of("/b/util.c", c("static void step(double *x) {", "  *x *= 2;"))
    ))
  )
}

# Stacks that wander through `functions` names, to a depth of up to `deepest`.
random_profile <- function(samples, stacks, deepest, functions = 200L) {
  depth <- sample(deepest, stacks, TRUE)
  level <- sequence(depth)
  stray <- stats::runif(length(level)) < 0.05
  id <- ifelse(stray, sample(functions, length(level), TRUE),
               level %% functions + 1L)
  native <- id %% 3L == 0L
  frames <- new_table(
    stack = rep(seq_len(stacks), depth), name = paste0("f", 1:functions)[id],
    file = ifelse(native, "work.c", "work.R"), line = id,
    kind = ifelse(native, "native", "r"), object = ifelse(native, "w.so", NA)
  )
  count <- as.double(sample(1000L, samples, TRUE))
  parts <- merge_equal_stacks(list(
    samples = new_table(stack = sample(stacks, samples, TRUE), count = count),
    frames = frames,
    text = source_of("work.R", paste("line", seq_len(functions)))
  ))
  assemble_profile(parts, new_counts("perf::PAGE-FAULTS", sum(count), "perf"),
                   "overflow")
}
