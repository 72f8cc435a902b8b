/* Sampling the stack while a set counts. */
#include "entry/routines.h"

#include "entry/handle.h"
#include "entry/r_values.h"
#include "entry/records.h"
#include "entry/symbols.h"
#include "sampling/sampled_threads.h"
#include "sampling/stack_sampler.h"
#include "sampling/stacks.h"

#include <sys/time.h>

static handle *sampled;

static SEXP profile_is_open(void) {
  return Rf_ScalarLogical(sampler_is_open());
}

static SEXP profile_rprof_is_running(void) {
  struct itimerval timer;
  return Rf_ScalarLogical(getitimer(ITIMER_PROF, &timer) == 0 &&
                          timerisset(&timer.it_interval));
}

static double setting(SEXP settings, const char *name) {
  return Rf_asReal(list_element(settings, name));
}

static void close_sampler(void *unused) {
  (void)unused;
  if (sampled != NULL)
    sampled->release_watcher = NULL;
  sampled = NULL;
  sampler_close();
}

static SEXP profile_open(SEXP pointer, SEXP settings) {
  handle *const self = handle_get(pointer);
  if (self == NULL || counter_set_size(self->set) == 0)
    return state_failure_value("closed");
  SEXP from = list_element(handle_kept(pointer, KEPT_PLAN), "source");
  SEXP evaluators = list_element(settings, "evaluators");
  const size_t most_samples = (size_t)setting(settings, "most_samples");
  const sampler_spec spec = {
      .weights = setting(settings, "triggered") == 0 ? WITHOUT_TRIGGER
                 : setting(settings, "elapsed") != 0 ? BY_ELAPSED_TIME
                                                     : BY_COUNTER,
      .event = CHAR(STRING_ELT(self->events, 0)),
      .from = find_source(CHAR(STRING_ELT(from, 0))),
      .timed = setting(settings, "timed") != 0,
      .all_threads = setting(settings, "all_threads") != 0,
      .period = (int64_t)setting(settings, "period"),
      .interval_ns = (int64_t)setting(settings, "interval_ns"),
      .limits = {(int64_t)setting(settings, "least_gap_ns"),
                 setting(settings, "most_cost"), most_samples},
      .allocations = {.period = setting(settings, "bytes"),
                      .least_period = setting(settings, "least_bytes"),
                      .least_gap_ns =
                          (int64_t)setting(settings, "bytes_gap_ns"),
                      .settled_gap_ns =
                          (int64_t)setting(settings, "bytes_settled_gap_ns"),
                      .most_samples = most_samples},
      .unwinds = TYPEOF(evaluators) == INTSXP,
      .unwinding = {.r_code = r_code_address(),
                    .evaluators = TYPEOF(evaluators) == INTSXP
                                      ? (const uint32_t *)INTEGER(evaluators)
                                      : NULL,
                    .n_evaluators = Rf_length(evaluators),
                    .whole_stack = setting(settings, "whole_stack") != 0}};
  close_sampler(NULL);
  failure why;
  if (sampler_open(self->set, &spec, &why) != STATUS_OK)
    return failure_value(&why);
  sampled = self;
  self->release_watcher = close_sampler;
  return R_NilValue;
}

static SEXP profile_start(void) {
  failure why;
  return sampler_start(&why) == STATUS_OK ? R_NilValue : failure_value(&why);
}

static SEXP thread_names(void) {
  SEXP names = PROTECT(Rf_allocVector(STRSXP, threads_count()));
  for (int i = 0; i < LENGTH(names); i++)
    SET_STRING_ELT(names, i, Rf_mkChar(thread_name(i + 1)));
  UNPROTECT(1);
  return names;
}

static SEXP profile_stop(void) {
  sampler_stop();
  return R_NilValue;
}

/* NULL if no sampler is open, as in a forked child. */
static SEXP profile_recording(void) {
  if (!sampler_is_open())
    return R_NilValue;
  const sampler_report report = sampler_findings();
  const char *names[] = {"records",      "threads", "overflow", "displaced",
                         "unwound",      "cut",     "late",     "period",
                         "pooled",       "elapsed", "own_cpu",  "threads_cpu",
                         "children_cpu", ""};
  SEXP value = PROTECT(Rf_mkNamed(VECSXP, names));
  int at = 0;
  SET_VECTOR_ELT(value, at++, records_value(stacks_recording()));
  SET_VECTOR_ELT(value, at++, thread_names());
  const bool flags[] = {report.on_overflow, report.displaced, report.unwound,
                        recording_is_cut(stacks_recording())};
  for (size_t i = 0; i < sizeof flags / sizeof *flags; i++)
    SET_VECTOR_ELT(value, at++, Rf_ScalarLogical(flags[i]));
  const double figures[] = {(double)report.n_late, (double)report.period,
                            report.pooled_bytes,   report.elapsed_ns,
                            report.own_ns,         report.threads_ns,
                            report.children_ns};
  for (size_t i = 0; i < sizeof figures / sizeof *figures; i++)
    SET_VECTOR_ELT(value, at++, Rf_ScalarReal(na_if_nan(figures[i])));
  UNPROTECT(1);
  return value;
}

static SEXP profile_statement(SEXP number) {
  sampler_set_statement(Rf_asInteger(number));
  return R_NilValue;
}

static SEXP profile_close(void) {
  close_sampler(NULL);
  return R_NilValue;
}

static SEXP watched_is_open(SEXP pointer) {
  return Rf_ScalarLogical(handle_get(pointer) != NULL);
}

/* The `count` and `trouble` of a watched set whose window was left early. */
static SEXP watched_counts(SEXP pointer) {
  handle *const self = handle_get(pointer);
  if (self == NULL)
    return state_failure_value("closed");
  handle_stop_clocks(self);
  const char *names[] = {"count", "trouble", ""};
  SEXP value = PROTECT(Rf_mkNamed(VECSXP, names));
  SEXP counts = SET_VECTOR_ELT(
      value, 0, Rf_allocVector(REALSXP, counter_set_size(self->set)));
  SET_VECTOR_ELT(value, 1, handle_counts(self, REAL(counts)));
  UNPROTECT(1);
  return value;
}

const R_CallMethodDef profile_routines[] = {
    ROUTINE(profile_is_open, 0),
    ROUTINE(profile_rprof_is_running, 0),
    ROUTINE(profile_open, 2),
    ROUTINE(profile_start, 0),
    ROUTINE(profile_stop, 0),
    ROUTINE(profile_recording, 0),
    ROUTINE(profile_close, 0),
    ROUTINE(profile_statement, 1),
    ROUTINE(watched_counts, 1),
    ROUTINE(watched_is_open, 1),
    END_OF_ROUTINES,
};
