/* Sampling the stack while a set counts. */
#include "entry/profile.h"
#include "entry/routines.h"

#include "entry/handle.h"
#include "entry/r_values.h"
#include "entry/records.h"
#include "entry/symbols.h"
#include "rstack/own_heap.h"
#include "sampling/sampled_threads.h"
#include "sampling/stack_sampler.h"
#include "sources/allocations.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

static const char *text_setting(SEXP settings, const char *name) {
  return path_of(list_element(settings, name));
}

sampler_spec spec_of(SEXP settings) {
  SEXP starts = list_element(settings, "landmarks");
  SEXP limits = list_element(settings, "memory_limits");
  const size_t most_samples = (size_t)setting(settings, "most_samples");
  const size_t most_frames = (size_t)setting(settings, "most_frames");
  sampler_spec spec = {
      .weights = limits != R_NilValue                  ? BY_MEMORY
                 : setting(settings, "triggered") == 0 ? WITHOUT_TRIGGER
                 : setting(settings, "elapsed") != 0   ? BY_ELAPSED_TIME
                                                       : BY_COUNTER,
      .timed = setting(settings, "timed") != 0,
      .all_threads = setting(settings, "all_threads") != 0,
      .period = (int64_t)setting(settings, "period"),
      .interval_ns = (int64_t)setting(settings, "interval_ns"),
      .limits = {(int64_t)setting(settings, "least_gap_ns"),
                 setting(settings, "most_cost"), most_samples, most_frames},
      .allocations = {.period = setting(settings, "bytes"),
                      .least_period = setting(settings, "least_bytes"),
                      .least_gap_ns =
                          (int64_t)setting(settings, "bytes_gap_ns"),
                      .settled_gap_ns =
                          (int64_t)setting(settings, "bytes_settled_gap_ns"),
                      .most_samples = most_samples,
                      .most_frames = most_frames},
      .stacks = {.unwinds = starts != R_NilValue,
                 .whole_stack = setting(settings, "whole_stack") != 0,
                 .with_operands = setting(settings, "operands") != 0}};
  (void)snprintf(spec.event, sizeof spec.event, "%s",
                 text_setting(settings, "event"));
  if (limits != R_NilValue)
    spec.memory =
        (memory_limits){REAL(limits)[0], REAL(limits)[1], REAL(limits)[2] != 0};
  landmarks *const known = &spec.stacks.known;
  for (; known->n < Rf_length(starts) && known->n < MOST_LANDMARKS;
       known->n++) {
    known->starts[known->n] = (uint32_t)INTEGER(starts)[known->n];
    known->flags[known->n] =
        (uint32_t)INTEGER(list_element(settings, "landmark_flags"))[known->n];
  }
  return spec;
}

static bool search_heap(void) {
  allocations_try(allocate_vectors);
  SEXP preserved = Rf_allocVector(RAWSXP, 1);
  R_PreserveObject(preserved);
  const bool found = own_heap_search(
      &(heap_hints){(uintptr_t)preserved, (uintptr_t)Rf_install(".Options"),
                    (uintptr_t)Rf_install(".Last.value")});
  R_ReleaseObject(preserved);
  return found;
}

static SEXP profile_knows_heap(void) {
  return Rf_ScalarLogical(search_heap());
}

static SEXP profile_note_error(void) {
  sampler_note_error();
  return R_NilValue;
}

/* The worker of a cluster has no set. */
static SEXP profile_open(SEXP pointer, SEXP settings) {
  handle *const self = pointer == R_NilValue ? NULL : handle_get(pointer);
  if (pointer != R_NilValue &&
      (self == NULL || counter_set_size(self->set) == 0))
    return state_failure_value("closed");
  const sampler_spec spec = spec_of(settings);
  const sampler_setting how = {
      .set = self == NULL ? NULL : self->set,
      .from = find_source(text_setting(settings, "source")),
      .path = text_setting(settings, "path"),
      .role = self == NULL ? ROLE_asked : ROLE_main,
      .hears_end = setting(settings, "hears_end") != 0};
  if (spec.allocations.period > 0)
    allocations_try(allocate_vectors);
  close_sampler(NULL);
  failure why;
  if (sampler_open(&how, &spec, &why) != STATUS_OK)
    return failure_value(&why);
  sampled = self;
  if (self != NULL)
    self->release_watcher = close_sampler;
  return R_NilValue;
}

/* callr empties R_TESTS for the R that it starts. */
static void restore_hook(void) {
  extern char **environ; // NOLINT(readability-redundant-declaration)
  char *const hook = getenv("PBDPAPI_FOLLOW_HOOK");
  bool was_empty = false;
  for (char **one = environ; hook != NULL && *one != NULL; one++)
    if (strcmp(*one, "R_TESTS=") == 0) {
      *one = hook;
      was_empty = true;
    }
  char *const users = getenv("PBDPAPI_FOLLOW_TESTS");
  if (was_empty && users != NULL)
    *users = '\0';
}

static void expect_workers(void) {
  static bool expects;
  if (!expects)
    expects = pthread_atfork(NULL, NULL, restore_hook) == 0;
}

/* Gives the descriptor of the recording, and the job's token. */
static SEXP profile_start(void) {
  failure why;
  SEXP value = PROTECT(Rf_allocVector(REALSXP, 2));
  expect_workers();
  const bool started = sampler_start(&why) == STATUS_OK;
  REAL(value)[0] = started ? recording_descriptor(stacks_writer()->out) : -1;
  REAL(value)[1] = sampler_findings().token;
  UNPROTECT(1);
  return started ? value : failure_value(&why);
}

/* See inst/rpapi/follow.R. The `files` may hold its code. */
static SEXP profile_join(SEXP path, SEXP token, SEXP files) {
  allocations_try(allocate_vectors);
  expect_workers();
  const bool joined =
      sampler_join(path_of(path), Rf_asReal(token), search_heap);
  for (int i = 0; joined && i < LENGTH(files); i++) {
    SEXP file = STRING_ELT(files, i);
    const double id = (double)record_text(stacks_writer()->out, CHAR(file),
                                          (size_t)LENGTH(file));
    record(stacks_writer()->out, RECORD_path, &id, 1);
  }
  return R_NilValue;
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
  const char *names[] = {"records",     "held",         "threads", "overflow",
                         "displaced",   "unwound",      "cut",     "late",
                         "period",      "pooled",       "elapsed", "own_cpu",
                         "threads_cpu", "children_cpu", ""};
  SEXP value = PROTECT(Rf_mkNamed(VECSXP, names));
  int at = 0;
  const sample_writer *const writer = stacks_writer();
  SET_VECTOR_ELT(value, at++, records_value(recording_descriptor(writer->out)));
  SET_VECTOR_ELT(value, at++, held_files(writer->code));
  SET_VECTOR_ELT(value, at++, thread_names());
  const bool flags[] = {report.on_overflow, report.displaced, report.unwound,
                        recording_is_cut(writer->out)};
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
    ROUTINE(profile_is_open, 0),    ROUTINE(profile_rprof_is_running, 0),
    ROUTINE(profile_open, 2),       ROUTINE(profile_start, 0),
    ROUTINE(profile_join, 3),       ROUTINE(profile_stop, 0),
    ROUTINE(profile_recording, 0),  ROUTINE(profile_close, 0),
    ROUTINE(profile_statement, 1),  ROUTINE(watched_counts, 1),
    ROUTINE(profile_knows_heap, 0), ROUTINE(profile_note_error, 0),
    ROUTINE(watched_is_open, 1),    END_OF_ROUTINES,
};
