/* Sampling the stack while a set counts. */
#include "entry/routines.h"

#include "entry/handle.h"
#include "entry/r_values.h"
#include "sampling/stack_sampler.h"

static SEXP profile_is_taken(void) {
  return Rf_ScalarLogical(sampler_is_taken());
}

static double setting(SEXP settings, const char *name) {
  return Rf_asReal(list_element(settings, name));
}

/* The caller keeps the set open until profile_close(). */
static SEXP profile_open(SEXP pointer, SEXP settings) {
  const handle *const self = handle_get(pointer);
  if (self == NULL || counter_set_size(self->set) != 1)
    return state_failure_value("closed");
  SEXP from = list_element(handle_kept(pointer, KEPT_PLAN), "source");
  const sampler_spec spec = {
      .event = CHAR(STRING_ELT(self->events, 0)),
      .from = find_source(CHAR(STRING_ELT(from, 0))),
      .period = (int64_t)setting(settings, "period"),
      .interval_ns = (int64_t)setting(settings, "interval_ns"),
      .least_gap_ns = (int64_t)setting(settings, "least_gap_ns"),
      .most_cost = setting(settings, "most_cost"),
      .most_samples = (size_t)setting(settings, "most_samples")};
  failure why;
  return sampler_open(self->set, &spec, &why) == STATUS_OK
             ? R_NilValue
             : failure_value(&why);
}

static SEXP profile_start(SEXP file) {
  failure why;
  return sampler_start(Rf_translateChar(STRING_ELT(file, 0)), &why) == STATUS_OK
             ? R_NilValue
             : failure_value(&why);
}

static SEXP profile_stop(void) {
  const sampler_report report = sampler_stop();
  const char *names[] = {"advance", "file_size", "late", "overflow",
                         "period",  "displaced", ""};
  const R_xlen_t n = (R_xlen_t)report.n;
  SEXP value = PROTECT(Rf_mkNamed(VECSXP, names));
  double *const advance =
      REAL(SET_VECTOR_ELT(value, 0, Rf_allocVector(REALSXP, n)));
  double *const file_size =
      REAL(SET_VECTOR_ELT(value, 1, Rf_allocVector(REALSXP, n)));
  for (R_xlen_t i = 0; i < n; i++) {
    advance[i] = na_if_nan(report.samples[i].advance);
    file_size[i] = report.samples[i].file_size;
  }
  SET_VECTOR_ELT(value, 2, Rf_ScalarReal((double)report.n_late));
  SET_VECTOR_ELT(value, 3, Rf_ScalarLogical(report.on_overflow));
  SET_VECTOR_ELT(value, 4, Rf_ScalarReal((double)report.period));
  SET_VECTOR_ELT(value, 5, Rf_ScalarLogical(report.displaced));
  UNPROTECT(1);
  return value;
}

static SEXP profile_close(void) {
  sampler_close();
  return R_NilValue;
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
    ROUTINE(profile_is_taken, 0),
    ROUTINE(profile_open, 2),
    ROUTINE(profile_start, 1),
    ROUTINE(profile_stop, 0),
    ROUTINE(profile_close, 0),
    ROUTINE(watched_counts, 1),
    END_OF_ROUTINES,
};
