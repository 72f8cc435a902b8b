#include "entry/r_values.h"

#include <math.h>
#include <string.h>

SEXP failure_value(const failure *why) {
  static const char *const statuses[] = {
      "ok",   "unknown",  "unavailable", "unsuitable", "conflict",
      "busy", "resource", "gone",        "state"};
  const char *names[] = {"status", "event", "detail", ""};
  SEXP value = PROTECT(Rf_mkNamed(VECSXP, names));
  SET_VECTOR_ELT(value, 0, Rf_mkString(statuses[why->code]));
  SET_VECTOR_ELT(
      value, 1,
      Rf_ScalarInteger(why->event == NO_EVENT ? NA_INTEGER : why->event + 1));
  SET_VECTOR_ELT(value, 2, Rf_mkString(why->detail));
  Rf_classgets(value, PROTECT(Rf_mkString("papi_failure")));
  UNPROTECT(2);
  return value;
}

SEXP state_failure_value(const char *detail) {
  failure why;
  (void)fail(&why, STATUS_STATE, NO_EVENT, "%s", detail);
  return failure_value(&why);
}

double na_if_nan(double value) {
  return isnan(value) ? NA_REAL : value;
}

SEXP list_element(SEXP list, const char *name) {
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  if (TYPEOF(list) != VECSXP || TYPEOF(names) != STRSXP)
    return R_NilValue;
  for (R_xlen_t i = 0; i < XLENGTH(list); i++) {
    if (strcmp(CHAR(STRING_ELT(names, i)), name) == 0)
      return VECTOR_ELT(list, i);
  }
  return R_NilValue;
}

SEXP cached_symbol(SEXP *cache, const char *name) {
  if (*cache == NULL)
    *cache = Rf_install(name);
  return *cache;
}
