/* Reading a set at intervals, from another thread. */
#include "entry/routines.h"

#include "entry/handle.h"
#include "entry/r_values.h"
#include "sampling/tracer.h"

#include <string.h>

static void abandon_tracer(void *running) {
  (void)tracer_stop(running);
  tracer_free(running);
}

/* The trace ends with trace_stop(), or else when the set is closed. */
static SEXP trace_start(SEXP pointer, SEXP interval) {
  handle *const self = handle_get(pointer);
  if (self == NULL || self->release_watcher != NULL)
    return state_failure_value("closed");
  failure why;
  self->watcher = tracer_start(self->set, Rf_asReal(interval), &why);
  if (self->watcher == NULL)
    return failure_value(&why);
  self->release_watcher = abandon_tracer;
  return R_NilValue;
}

/* A list of `readings` (a column for each), `seconds` and `interval`. */
static SEXP trace_stop(SEXP pointer) {
  handle *const self = handle_get(pointer);
  if (self == NULL || self->release_watcher != abandon_tracer)
    return state_failure_value("closed");
  self->release_watcher = NULL;
  tracer *const running = self->watcher;
  const trace taken = tracer_stop(running);
  const int width = counter_set_size(self->set) + 1;
  const char *names[] = {"readings", "seconds", "interval", ""};
  SEXP value = PROTECT(Rf_mkNamed(VECSXP, names));
  SEXP readings = SET_VECTOR_ELT(
      value, 0, Rf_allocMatrix(REALSXP, width, (int)taken.n_rows));
  if (taken.n_rows > 0)
    memcpy(REAL(readings), taken.rows,
           taken.n_rows * (size_t)width * sizeof(double));
  tracer_free(running);
  SET_VECTOR_ELT(value, 1, Rf_ScalarReal(taken.seconds));
  SET_VECTOR_ELT(value, 2, Rf_ScalarReal(taken.interval));
  UNPROTECT(1);
  return value;
}

const R_CallMethodDef trace_routines[] = {
    ROUTINE(trace_start, 2),
    ROUTINE(trace_stop, 1),
    END_OF_ROUTINES,
};
