/* The ceilings of a roofline, and the clocks of the code beneath it. */
#include "entry/r_values.h"
#include "entry/routines.h"
#include "platform/clocks.h"
#include "workloads/ceilings.h"

#include <R_ext/Utils.h>
#include <string.h>

static SEXP named_numbers(const char **names, const double *values) {
  SEXP numbers = Rf_mkNamed(REALSXP, names);
  memcpy(REAL(numbers), values, (size_t)XLENGTH(numbers) * sizeof *values);
  return numbers;
}

/* The names of the kernels that this processor can run, the widest first. */
static SEXP roofline_kernels(void) {
  int n = 0;
  while (ceiling_kernel_at(n))
    n++;
  SEXP names = PROTECT(Rf_allocVector(STRSXP, n));
  for (int i = 0; i < n; i++)
    SET_STRING_ELT(names, i, Rf_mkChar(ceiling_kernel_at(i)->name));
  UNPROTECT(1);
  return names;
}

typedef struct {
  ceiling_team *team;
  ceiling result;
  status code;
  failure why;
} measurement;

static SEXP await_team(void *data) {
  const measurement *const running = data;
  const struct timespec pause = {.tv_nsec = 50000000};
  while (!ceiling_is_done(running->team)) {
    nanosleep(&pause, NULL);
    R_CheckUserInterrupt();
  }
  return R_NilValue;
}

static void finish_team(void *data) {
  measurement *const running = data;
  running->code =
      ceiling_finish(running->team, &running->result, &running->why);
}

/* The fields of a `ceiling`, for the kernel at a position from 1. */
static SEXP roofline_ceiling(SEXP kernel, SEXP threads, SEXP bytes,
                             SEXP seconds) {
  const ceiling_request request = {
      .kernel = ceiling_kernel_at(Rf_asInteger(kernel) - 1),
      .threads = Rf_asInteger(threads),
      .bytes = (size_t)Rf_asReal(bytes),
      .seconds = Rf_asReal(seconds)};
  if (!request.kernel || request.threads < 1)
    return state_failure_value("a ceiling needs a kernel and a thread");
  measurement running = {0};
  running.team = ceiling_start(&request, &running.why);
  if (running.team)
    R_ExecWithCleanup(await_team, &running, finish_team, &running);
  if (!running.team || running.code != STATUS_OK)
    return failure_value(&running.why);
  const ceiling *const best = &running.result;
  return named_numbers(
      (const char *[]){"trials", "work", "seconds", "cpu_share", ""},
      (const double[]){best->trials, best->work, best->seconds,
                       best->cpu_share});
}

static SEXP roofline_displace(SEXP buffer) {
  displace_caches(RAW(buffer), (size_t)XLENGTH(buffer));
  return R_NilValue;
}

static SEXP roofline_now(void) {
  return Rf_ScalarReal((double)clock_ns(CLOCK_MONOTONIC) / 1e9);
}

/* The CPU seconds of R's thread, of all threads, and of child processes. */
static SEXP roofline_cpu_times(void) {
  const cpu_split split = cpu_split_now();
  const double own = (double)split.own_ns / 1e9;
  const double process = (double)clock_ns(CLOCK_PROCESS_CPUTIME_ID) / 1e9;
  const double children = own + (double)split.others_ns / 1e9 - process;
  return named_numbers((const char *[]){"own", "process", "children", ""},
                       (const double[]){own, process, children});
}

const R_CallMethodDef roofline_routines[] = {
    ROUTINE(roofline_kernels, 0),   ROUTINE(roofline_ceiling, 4),
    ROUTINE(roofline_displace, 1),  ROUTINE(roofline_now, 0),
    ROUTINE(roofline_cpu_times, 0), END_OF_ROUTINES,
};
