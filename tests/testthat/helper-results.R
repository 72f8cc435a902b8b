# One result of each kind. `label` names what was measured, where a kind has
# names. fixtures/format-1/ holds these as format version 1 saved them.
results_of_every_kind <- function(label = "work", pages = 20L) {
  work <- function() touch_pages(pages)
  events <- c("page-faults", "task-clock")
  named <- list(quote(work()))
  names(named) <- label
  mark <- do.call(papi.mark, c(named, list(
    events = events, iterations = 2, sweep = list(size = c(0.5, 2))
  )))
  on.exit(papi.regions(reset = TRUE))
  papi.regions(reset = TRUE)
  for (step in 1:2) {
    papi.region(label, papi.region("inner", work()), steps = TRUE)
  }
  folder <- withr::local_tempdir()
  for (rank in 0:1) {
    papi.save(papi.regions(), file.path(folder, sprintf("rank-%d.json", rank)))
  }
  list(
    ranks = papi.load(folder),
    event = system.event(work(), events, gcFirst = FALSE),
    stat = papi.stat(work(), c(events, "PAPI_TLB_DM"), gcFirst = FALSE),
    mark = mark, summary = summary(mark, relative = TRUE),
    comparison = papi.compare(mark, mark), regions = papi.regions(),
    validation = papi.validate("page-faults", runs = 2)
  )
}

# The kinds that need hardware events.
hardware_results <- function() {
  in_fresh_r({
    options(pbdPAPI.source = "perf")
    list(cache = system.cache(touch_pages(20L)),
         epc = system.epc(touch_pages(20L), "page-faults"),
         cachebench = cachebench(touch_pages(20L), nreps = 2, events = "data"))
  }, standin())
}

# A result for each label, on inputs of the given sizes.
flopsbench_results <- function(labels, sizes) {
  skip_without_papi()
  skip_unless_x86()
  in_fresh_r(lapply(labels, function(label) {
    functions <- list(touch_pages, sqrt)
    names(functions) <- c(label, "root")
    do.call(flopsbench, c(functions, list(data = as.list(sizes))))
  }), standin(cpu_model = "skl"), list(labels = labels, sizes = sizes))
}

# The kind that needs a process of its own.
script_result <- function() {
  withr::local_dir(withr::local_tempdir())
  writeLines(c("x <- numeric(1e5)", "y <- pbdPAPI::papi.region('fill', x + 1)"),
             "job.R")
  papi.script("job.R", events = "page-faults")
}

profile_result <- function() {
  skip_without_perf()
  source <- srcfilecopy("work.R", c("function() {", "  touch(5000L)", "}"))
  work <- eval(parse(text = source$lines, srcfile = source)[[1L]],
               list(touch = utils::removeSource(touch_pages)))
  papi.profile(work(), "page-faults", period = 500, gcFirst = FALSE)
}

trace_result <- function() {
  skip_without_perf()
  papi.trace(spin(0.03), "page-faults", interval = 0.01)
}
