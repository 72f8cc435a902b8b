/* Reading a set at intervals, from another thread. */
#include "entry/routines.h"

#include "entry/handle.h"
#include "entry/r_values.h"
#include "sampling/tracer.h"

#include <string.h>

/* Gives a pointer for trace_stop(), which the caller must call on every way
 * out, and before it closes the set. */
static SEXP trace_start(SEXP pointer, SEXP interval) {
  const handle *const self = handle_get(pointer);
  if (self == NULL)
    return state_failure_value("closed");
  SEXP value = PROTECT(R_MakeExternalPtr(NULL, R_NilValue, pointer));
  failure why;
  tracer *const started = tracer_start(self->set, Rf_asReal(interval), &why);
  R_SetExternalPtrAddr(value, started);
  UNPROTECT(1);
  return started != NULL ? value : failure_value(&why);
}

/* A list of `readings` (a column for each), `seconds` and `interval`; NULL if
 * the trace has been stopped already. */
static SEXP trace_stop(SEXP pointer) {
  tracer *const running =
      TYPEOF(pointer) == EXTPTRSXP ? R_ExternalPtrAddr(pointer) : NULL;
  if (running == NULL)
    return R_NilValue;
  R_ClearExternalPtr(pointer);
  const trace taken = tracer_stop(running);
  const int width =
      counter_set_size(handle_get(R_ExternalPtrProtected(pointer))->set) + 1;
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
