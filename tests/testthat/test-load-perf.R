faults <- "perf::PAGE-FAULTS"

# The lines that perf writes for a command, by default one that sleeps.
perf_lines <- function(options, command = "sleep 0.05") {
  skip_without_perf()
  file <- withr::local_tempfile()
  status <- system(paste("LC_ALL=C perf stat -o", shQuote(file), options, "--",
                         command), ignore.stderr = TRUE)
  if (status != 0L) skip("perf does not work")
  readLines(file)
}

test_that("what the real perf writes is read in each of its forms", {
  for (options in c("-x,", "-x';' -r 2", "-x:", "-x' '", "-x'\\t' -I 10")) {
    lines <- perf_lines(paste(options, "-e task-clock,faults:u"))
    x <- load_text(lines)
    expect_tidy_counts(x)
    expect_identical(unique(x$event), c("perf::TASK-CLOCK", faults))
    written <- grep("^[^<]*faults:u", lines, value = TRUE)
    written <- sub("^.*?([0-9]+)(.)\\2faults.*", "\\1", written, perl = TRUE)
    expect_identical(sum(x$count[x$event == faults], na.rm = TRUE),
                     sum(as.numeric(written)))
    expect_gt(sum(x$count[x$event != faults], na.rm = TRUE), 1e5)
  }
})

test_that("separators, locales and spreadsheets do not change the counts", {
  plain <- c(
    "# started on Sat Dec 26 09:49:33 2026", "",
    "1234.05,msec,task-clock,1.50%,1234050000,100.00,0.987,CPUs utilized",
    "7600,,page-faults:u,0.76%,1234050000,100.00,6.158,K/sec",
    "5000000,,cycles:u,0.10%,617025000,50.25,,",
    ",,,,,0.21,stalled cycles per insn",
    "42,,cpu/event=0x3c,umask=0x1/u,0.00%,1234050000,100.00,,",
    "<not supported>,,branches:u,0.00%,0,100.00,,",
    "<not counted>,,instructions:u,0.00%,0,0.00,,"
  )
  x <- load_text(plain)
  expect_identical(as.list(x)[c("event", "count", "method", "share")], list(
    event = c("perf::TASK-CLOCK", faults, "PAPI_TOT_CYC",
              "cpu/event=0x3c,umask=0x1/u", "PAPI_BR_INS", "PAPI_TOT_INS"),
    count = c(1234050000, 7600, 5e6, 42, NA, NA),
    method = c("counted", "counted", "scaled", "counted", NA, NA),
    share = c(1, 1, 0.5025, 1, NA, NA)
  ))
  expect_identical(is.na(x$reason), !is.na(x$count))
  expect_equal(x$error[1:2], c(0.015, 0.0076))
  expect_setequal(codes_of(x), c("mean_of_runs", "scaled"))

  semicolons <- sub(";umask", ",umask", chartr(",", ";", plain))
  # perf cuts a metric at its decimal comma.
  german <- function(lines) chartr(".", ",", sub("[.](987|158|21)", "", lines))
  for (lines in list(
    german(plain), german(semicolons), paste0("\"", plain, "\""),
    paste0(gsub("[.]00", "", semicolons), ";;"),
    sub("7600", "7.600", german(semicolons)), sub("1.50%", "0.015", plain),
    paste0("\"", gsub(";", "\",\"", german(semicolons)), "\"")
  )) {
    expect_equal(load_text(lines), x)
  }
  expect_identical(codes_of(load_text("Run 1", plain))[1L], "lines_ignored")
  expect_error(load_text(plain, "76,,page-fa"), "line 10",
               class = "papi_error_file")
  expect_error(load_text(" Performance counter stats for 'ls':"), "-x, or -j")
})

test_that("JSON is read, also where perf's is not valid", {
  record <- function(start, value, percent) {
    paste0("{", start, "\"counter-value\" : \"", value, "\", \"unit\" : \"\", ",
           "\"event\" : \"cycles:u\", \"event-runtime\" : 9, ",
           "\"pcnt-running\" : ", percent, ", \"metric-value\" : 0,5}")
  }
  lines <- c(record("\"interval\" : 1.5, \"cpu\" : \"3\", ", "70,0", "100,00"),
             record("\"interval\" : 2.5, \"cpu\" : \"3\", ", "9.000", "25.00"),
             record("\"cpu\" : \"3\", ", "79.000000", "50.00"))
  expect_identical(
    as.list(load_text(lines))[c("step", "time", "cpu", "count", "share")],
    list(step = 1:2, time = c(1.5, 2.5), cpu = c("CPU3", "CPU3"),
         count = c(70, 9), share = c(1, 0.25))
  )
  expect_error(load_text(lines[1L], substr(lines[2L], 1L, 90L)), "cut short")
})

test_that("rows of CPUs, threads, groups, intervals and runs keep their keys", {
  keys_of <- function(...) {
    x <- as.list(load_text(paste0(c(...), ",1000,100.00,,")))
    x[c(seq_len(match("event", names(x)) - 1L), match("count", names(x)))]
  }
  expect_identical(keys_of("CPU0,5,,cycles", "CPU1,6,,cycles"),
                   list(cpu = c("CPU0", "CPU1"), count = c(5, 6)))
  expect_identical(keys_of("  1.5,S0-D0-L3-ID0,2,5,,cycles"),
                   list(step = 1L, time = 1.5, cpu = "S0-D0-L3-ID0", count = 5))
  expect_identical(keys_of("R,too-2-77,5,,cycles"),
                   list(thread = 77L, command = "R,too-2", count = 5))
  expect_identical(keys_of("5,,cycles,/job"), list(cgroup = "/job", count = 5))
  expect_identical(keys_of("5,,cycles", "6,,cycles"),
                   list(rep = 1:2, count = c(5, 6)))
  expect_identical(keys_of("5,,cycles", "4,,cycles:u"), list(count = c(5, 4)))
  expect_identical(
    keys_of("1.0,5,,faults", "2.0,6,,faults", "summary,11,,faults"),
    list(step = 1:2, time = c(1, 2), count = c(5, 6))
  )
})

test_that("a hybrid CPU's rows do not count the same time twice", {
  # 900 cycles on one type of core and 50 on the other, each scaled to 100%.
  task <- load_text("1000,,cpu_core/cycles:u/,900,90.00,,",
                    "500,,cpu_atom/cycles/u,100,10.00,,",
                    "70,,cpu_core/instructions:u/,1000,100.00,,",
                    "<not counted>,,cpu_atom/instructions:u/,0,0.00,,")
  expect_identical(as.list(task)[c("event", "count")],
                   list(event = c("PAPI_TOT_CYC", "PAPI_TOT_INS"),
                        count = c(950, 70)))
  machine <- load_text("1000,,cpu_core/cycles/,900,100.00,,",
                       "500,,cpu_atom/cycles/,900,100.00,,")
  expect_identical(machine$count, 1500)
  expect_setequal(codes_of(machine), c("hybrid_joined", "with_kernel"))
})

test_that("context switches of user mode are no 0, and counts compare", {
  x <- load_text("0,,cs:u,9,100.00,,", "400,,faults:u,9,100.00,,")
  expect_identical(x$count, c(NA, 400))
  changes <- papi.compare(x, system.event(touch_pages(400L), "page-faults"))
  expect_near(changes$change[changes$event == faults], 0, 0.02)
  slept <- load_text("1.0,300,,faults,9,100.00,,", "3.0,100,,faults,9,100.00,,",
                     "4.0,<not counted>,,faults,0,100.00,,")
  changes <- papi.compare(slept, x)
  expect_identical(changes$change[changes$event == faults], 0)
})

test_that("a plain name means the same in every file, kernel and all", {
  perf_file <- function(...) {
    papi.load(withr::local_tempfile(lines = paste0(c(...), ",900,100.00,,")))
  }
  plain <- perf_file("1101,,page-faults")
  both <- perf_file("1101,,page-faults", "72,,page-faults:u")
  expect_identical(papi.compare(both, plain)$difference, c(0, NA))
  expect_note(papi.compare(perf_file("72,,page-faults:u"), plain),
              "with_kernel")
})

test_that("a clock without a unit is read by its running time", {
  for (value in c("250.123456", "250123456")) {
    x <- load_text(paste0(value, ",,task-clock,250123456,100.00,0.9,CPUs used"))
    expect_identical(x$count, 250123456)
  }
  x <- load_text("0,004149,,cpu-clock,4149,100,00,0,CPUs utilized")
  expect_identical(x$count, 4149)
})

test_that("files without running times are read, and claim no method", {
  plain <- c("250.123456,,task-clock", "310,,faults:u", "5000,,cycles:u",
             "<not supported>,,branches:u")
  x <- load_text(plain)
  expect_identical(as.list(x)[c("count", "method", "share")], list(
    count = c(250123456, 310, 5000, NA),
    method = c("counted", "counted", NA, NA), share = c(1, 1, NA, NA)
  ))
  oldest <- sub(",,", ",", plain)
  for (lines in list(oldest, chartr(".", ",", plain), chartr(".", ",", oldest),
                     chartr(".,", ",;", plain), paste0(plain, ",,"))) {
    expect_identical(load_text(lines), x)
  }
  expect_equal(load_text(paste0(plain[1:2], ",1.50%"))$error, c(0.015, 0.015))
  stepped <- load_text(paste0(rep(c("1.001,", "2.002,"), each = 4L), plain))
  expect_identical(c(stepped$step, stepped$count),
                   c(rep(1:2, each = 4L), x$count, x$count))
  expect_error(load_text("3,apples", "4,pears"), class = "papi_error_file")
})

test_that("Topdown's metrics are left out, and modifiers are no names", {
  rows <- c(
    "900,,cpu_core/cycles/uX,1000,100.00,,",
    "700,,instructions:uX,1000,100.00,0.78,insn per cycle,",
    "4500,,TOPDOWN.SLOTS:u,1000,100.00,31.1,%  tma_backend_bound,bad",
    ",1000,100.00,,,,TopdownL1 (cpu_core)", ",,,,,8.5,%  tma_bad_speculation",
    ",570,57.00,,,24.0,%  tma_frontend_bound"
  )
  for (start in c("", "1.000103288,", "CPU0,", "1.5,S0-D0-C0,2,")) {
    x <- load_text(paste0(start, rows))
    expect_identical(x$event[1:2], c("PAPI_TOT_CYC", "PAPI_TOT_INS"))
    expect_identical(x$count, c(900, 700, 4500))
    expect_length(codes_of(x), 0L)
  }
  expect_error(load_text("%  tma_retiring,%  tma_backend_bound,", "9.1,50.2,"),
               "no counts", class = "papi_error_file")
})
