faults <- "perf::PAGE-FAULTS"

test_that("what setup makes can be looked up, also if it is code", {
  v <- quote(stop("this v is hidden"))
  x <- papi.mark(
    v[1], d$a, m[k, ], d[["a"]][k], code, check = FALSE, iterations = 3,
    events = faults, sweep = list(k = 1:2), setup = {
      v <- m <- diag(2)
      d <- list(a = v)
      code <- bquote(touch_pages(.(100L * k)))
    }
  )
  expect_near(x[[faults]], c(0, 0, 0, 0, 100, 0, 0, 0, 0, 200), 2)
  expect_identical(nrow(papi.mark(w <- 1:3, w[1], check = FALSE,
                                  iterations = 1)), 2L)
  expect_error(papi.mark(nowhere[1]), "nowhere")
})

test_that("check sees different changes to one object by reference", {
  skip_if_not_installed("data.table")
  skip_if_not_installed("R6")
  box <- R6::R6Class(
    public = list(put = function(x) {
      private$x <- x
      self
    }),
    private = list(x = 0)
  )
  record <- methods::setRefClass("record", fields = list(x = "numeric"),
                                 where = environment())
  objects <- list(new.env(), box$new(), record$new(),
                  data.table::data.table(x = 0), list(inner = new.env()))
  put <- function(object, x) {
    if (inherits(object, "R6")) {
      object$put(x)
    } else if (is.data.frame(object)) {
      data.table::set(object, j = "x", value = x)
    } else {
      assign("x", x, if (is.list(object)) object$inner else object)
    }
    object
  }
  for (object in objects) {
    expect_error(papi.mark(put(object, 2), put(object, 3), iterations = 1),
                 "different results", class = "papi_error_argument")
    expect_identical(
      nrow(papi.mark(put(object, 4), put(object, 2 + 2), iterations = 1,
                     warm = TRUE)), 2L
    )
  }
  same <- new.env()
  expect_identical(
    nrow(papi.mark(same, (same), check = identical, iterations = 1)), 2L
  )
})

test_that("setup_each restores an input, uncounted, and its lack is refused", {
  job <- new.env()
  work <- function() {
    touch_pages(job$pages)
    job$pages <- 1L
  }
  job$pages <- 5000L
  expect_error(papi.mark(work(), events = faults), "changed its input `job",
               class = "papi_error_argument")
  job$pages <- 5000L
  warm <- papi.mark(work(), iterations = 5, events = faults, warm = TRUE)
  expect_near(warm[[faults]], 1, 2)
  expect_length(codes_of(warm), 0L)
  job$pages <- 5000L
  unrestored <- papi.mark(work(), iterations = 1, events = faults,
                          setup_each = c())
  expect_identical(codes_of(unrestored), "one_off_work")
  prepared <- 0L
  x <- papi.mark(work(), iterations = 5, events = faults, setup_each = {
    touch_pages(300L)
    job$pages <- 2000L
    prepared <<- prepared + 1L
  })
  expect_near(x[[faults]], 2000, 2)
  expect_identical(prepared, 7L)
  expect_identical(nrow(papi.mark(sort(v), v[order(v)], iterations = 1,
                                  setup_each = v <- runif(9))), 2L)

  job$pages <- 100000L
  expect_condition(expect_counts(work(), c("page-faults" = 50)), "fresh copy",
                   class = "skip")
})

test_that("an input that came as an argument is watched too", {
  marked <- function(jobs, unused) {
    papi.mark(iterations = 3, events = faults, {
      touch_pages(jobs$pages)
      jobs$pages <- if (TRUE) 1L else unused
    })
  }
  job <- list2env(list(pages = 5000L))
  expect_error(marked(job), "changed its input", class = "papi_error_argument")
})

test_that("setup_each leaves a vector free to be changed in place", {
  x <- papi.mark(v[1] <- 0, setup_each = v <- numeric(1e5), iterations = 3)
  expect_identical(x[["bytes-allocated"]], 0)
})

test_that("compiling a function is no one-off work", {
  marks <- replicate(5L, simplify = FALSE, {
    total <- function(n) {
      sum <- 0
      for (i in seq_len(n)) sum <- sum + i
      sum
    }
    papi.mark(total(5), iterations = 5)
  })
  # A stall of a quarter of a second may hit one warm-up, but not most.
  noted <- vapply(marks, function(x) "one_off_work" %in% codes_of(x), NA)
  expect_lte(sum(noted), 2L)
  expect_identical(marks[[5L]][["bytes-allocated"]], 0)
})

test_that("exprs takes lists, expression vectors and quosures", {
  skip_if_not_installed("rlang")
  n <- 100L
  listed <- alist(one = touch_pages(n), touch_pages(2L * n))
  elsewhere <- local({
    n <- 100L
    rlang::quos(one = touch_pages(n), touch_pages(2L * n))
  }, new.env(parent = environment(skip_without_perf)))
  for (exprs in list(listed, as.expression(listed), elsewhere)) {
    x <- papi.mark(none = c(), exprs = exprs, check = FALSE, iterations = 3)
    expect_identical(x$expression, c("none", "one", "touch_pages(2L * n)"))
    expect_near(x[[faults]], c(0, 100, 200), 2)
  }
  expect_error(papi.mark(listed), "exprs = listed",
               class = "papi_error_argument")
  for (wrong in list(list(1), "f()", quote(f()), list())) {
    expect_error(papi.mark(exprs = wrong), class = "papi_error_argument")
  }
})

test_that("bytes are shown by default, with a verdict from few iterations", {
  x <- papi.mark(none = c(), small = numeric(1e3), large = numeric(1e6),
                 check = FALSE, iterations = 2)
  expect_near(x[["bytes-allocated"]], c(0, 8e3, 8e6), 64)
  expect_printed(x, "8.05 kB.* 8 MB")
  of_bytes <- function(baseline) {
    ratios <- summary(x, relative = TRUE, baseline = baseline)
    ratios[ratios$measure == "bytes-allocated", ]
  }
  expect_identical(of_bytes(2)$verdict, c("less", "baseline", "more"))
  expect_identical(of_bytes(1)$ratio, rep(NA_real_, 3L))
  expect_printed(summary(x, relative = TRUE), "8 MB from 0 more")

  size <- 0
  growing <- papi.mark(numeric(size <- size + 1000), iterations = 20)
  samples <- as.data.frame(growing, samples = TRUE)
  expect_near(samples$count[samples$event == "bytes-allocated"],
              8000 * 23:32, 64)
})

test_that("0 against 0 is the same, whatever a few samples say", {
  bounds <- function(x) median_bounds(x, rep(1L, length(x)), sqrt(0.95))
  expect_identical(
    ratio_bounds(bounds(c(rep(0, 9), 3)), bounds(c(1, rep(0, 9))))$verdict,
    "same"
  )
})

test_that("the table keeps its times, as kable() takes it", {
  x <- papi.mark(a = spin(0.001), b = c(), check = FALSE, iterations = 3)
  table <- as.data.frame(x)
  at <- match(table$expression, x$expression)
  expect_identical(table$real_time, x$real_time[at])
  expect_identical(table$proc_time, x$proc_time[at])
})

test_that("gc_time is CPU time, also while the collector waits", {
  x <- papi.stat(for (i in 1:3) gc(), threads = "main")
  expect_gt(x$gc_time, 0.5 * x$proc_time)
  expect_lte(x$gc_time, x$proc_time)
})

test_that("a counter that reads 0 instructions passes no gate", {
  # The stand-in counts a page fault as an instruction.
  seen <- in_fresh_r({
    options(pbdPAPI.source = "perf")
    list(gate = tryCatch(expect_counts(sum(1)), skip = conditionMessage),
         mark = papi.mark(sum(1), iterations = 1, events = "instructions"))
  }, standin())
  expect_match(seen$gate, "read exactly 0")
  expect_identical(codes_of(seen$mark), "dead_counter")
})

test_that("a baseline with a row of totals is refused", {
  file <- withr::local_tempfile(fileext = ".csv")
  for (row in c("Total,9,,", "TOTAL:,9,os,here", "In all,9,,", "All,9,os,")) {
    writeLines(c("event,count,source,platform", "PAPI_TOT_INS,9,os,here", row),
               file)
    expect_error(read_baseline(file), class = "papi_error_file")
  }
})

test_that("what the code signals bears the call that the user wrote", {
  for (call in expression(
    system.epc(stop("mine"), faults), papi.stat(stop("mine")),
    papi.mark(stop("mine")), papi.mark(c(), setup_each = stop("mine")),
    papi.mark(if ((n <- n + 1) > 2) stop("mine"), setup = n <- 0),
    expect_counts(stop("mine"), c("page-faults" = 1))
  )) {
    expect_identical(conditionCall(expect_error(eval(call))), call)
  }
  # From R 4.4, a missing object is blamed on the function that names it.
  lookup <- function() papi.stat(nowhere)
  expect_true(deparse(conditionCall(expect_error(lookup()))) %in%
                c("papi.stat(nowhere)", "lookup()"))
  warning <- expect_warning(system.event(as.integer("a"), faults))
  expect_identical(conditionCall(warning),
                   quote(system.event(as.integer("a"), faults)))
  fail <- function() stop("mine")
  expect_identical(conditionCall(expect_error(papi.stat(fail()))),
                   quote(fail()))
})

test_that("a drift hides no large difference, and shows no small one", {
  withr::local_seed(3L)
  x <- papi.mark(a = c(), b = c(), events = faults, iterations = 100)
  verdict <- function(factor) {
    samples <- attr(x, "samples")
    samples$real_time <- (1 + samples$iteration / 20) *
      ifelse(samples$expression == "b", factor, 1) * stats::runif(200, 1, 1.01)
    attr(x, "samples") <- samples
    summary(x, relative = TRUE)$verdict[2L]
  }
  expect_identical(vapply(c(1.3, 1.03, 0.7), verdict, ""),
                   c("more", "noise", "less"))
})

test_that("code that changes its input is refused, however fast it is", {
  skip_if_not_installed("data.table")
  changed <- function(code) {
    table <- data.table::data.table(x = c(3, 1, 2), y = 1:3)
    v <- c(3, 1, 2, 2)
    out <- numeric(4)
    gaps <- replace(numeric(1e5), 7:8, NA)
    cache <- new.env()
    calls <- 0
    log <- NULL
    remember <- function(key) {
      calls <<- calls + 1
      cache[[key]] <- cache[[key]] %||% 1
    }
    tryCatch({
      papi.mark(exprs = code, events = faults, iterations = 2, check = FALSE)
      character()
    }, papi_error_argument = function(error) error$changed)
  }
  sorts <- alist(data.table::setorderv(table, "x"),
                 data.table::setorderv(table, "y"))
  expect_identical(changed(sorts[1L]), c("table[[1]]", "table[[2]]"))
  expect_identical(changed(sorts), c("table[[1]]", "table[[2]]"))
  for (code in alist(v <- sort(v), v <- v[-1], v <- unique(v), v[1] <- v[2],
                     v <- c(v, v), assign("v", sort(get("v"))))) {
    expect_identical(changed(list(code)), "v")
  }
  expect_identical(changed(alist(remember("a"))), "cache")
  expect_identical(changed(alist(gaps[is.na(gaps)] <- 0)), "gaps")
  harmless <- expression(
    sort(v), calls <- calls + 1, log <- c(log, "ran"), out <- sort(v),
    for (i in 1:4) out[i] <- v[i]
  )
  overwriting <- call("{", quote(out <- v * 2), quote(sum(out)))
  for (code in c(harmless, overwriting)) {
    expect_identical(changed(list(code)), character())
  }
})

test_that("a change is seen wherever the input is held", {
  skip_if_not_installed("data.table")
  is_refused <- function(marking) {
    inherits(tryCatch(marking, papi_error_argument = identity), "error")
  }
  fresh <- function() data.table::data.table(x = c(3, 1, 2))
  forced <- function(d) {
    force(d)
    papi.mark(data.table::setorderv(d, "x"), iterations = 2)
  }
  dots <- function(...) {
    papi.mark(data.table::setorderv(..1, "x"), iterations = 2)
  }
  outer <- c(3, 1, 2)
  shadowing <- function() papi.mark(outer <- sort(outer), iterations = 2)
  reading <- function(d) papi.mark(nrow(d), iterations = 2)
  table <- fresh()
  deep <- list(a = list(b = list(c = list(d = list(e = outer)))))
  wide <- rep(list(outer), 300L)
  object <- methods::setRefClass(
    "sorter", fields = list(x = "numeric"), where = environment(),
    methods = list(tidy = function() x <<- sort(x), size = function() length(x))
  )(x = outer)
  withr::defer(methods::removeClass("sorter", environment()))
  expect_true(is_refused(forced(fresh())))
  expect_true(is_refused(dots(table)))
  expect_true(is_refused(shadowing()))
  expect_true(is_refused(papi.mark(deep$a$b$c$d$e <- sort(deep$a$b$c$d$e))))
  expect_true(is_refused(papi.mark(wide[[137L]] <- sort(wide[[137L]]))))
  expect_false(is_refused(papi.mark(object$size(), iterations = 2)))
  expect_true(is_refused(papi.mark(object$tidy(), iterations = 2)))
  expect_false(is_refused(reading(fresh())))
})

test_that("looking at an input calls none of its methods", {
  called <- in_fresh_r({
    called <- FALSE
    names.store <- length.store <- function(x) called <<- TRUE
    inputs <- list(structure(new.env(), class = "store"),
                   structure(list(1), class = "store"))
    papi.mark(is.null(inputs), iterations = 2)
    called
  })
  expect_false(called)
})

test_that("global inputs are watched too, and lazy ones are not forced", {
  found <- in_fresh_r({
    forced <- FALSE
    delayedAssign("lazy", forced <- TRUE)
    work <- function(needed) if (needed) lazy else 0
    papi.mark(work(FALSE), iterations = 1)
    v <- c(3, 1, 2)
    refusal <- tryCatch(papi.mark(v <- sort(v)), error = identity)
    list(forced = forced, changed = refusal$changed)
  })
  expect_identical(found, list(forced = FALSE, changed = "v"))
})

test_that("the work of a cluster is noted, and passes no gate", {
  cl <- parallel::makeCluster(1L, master = "127.0.0.1")
  on.exit(parallel::stopCluster(cl))
  work <- function() parallel::clusterEvalQ(cl, Sys.sleep(0.03))
  x <- papi.mark(work(), events = faults, iterations = 1)
  expect_true("workers_left_out" %in% codes_of(x))
  expect_condition(expect_counts(work(), c("page-faults" = 1e6)), "workers",
                   class = "skip")
})
