#include "entry/r_values.h"

#include <math.h>
#include <stdbool.h>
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

/* From 1, or 0. */
static R_xlen_t position_in(SEXP list, const char *name) {
  SEXP names = Rf_getAttrib(list, R_NamesSymbol);
  if (TYPEOF(list) != VECSXP || TYPEOF(names) != STRSXP)
    return 0;
  for (R_xlen_t i = 0; i < XLENGTH(list); i++) {
    if (strcmp(CHAR(STRING_ELT(names, i)), name) == 0)
      return i + 1;
  }
  return 0;
}

SEXP list_element(SEXP list, const char *name) {
  return get_field(list, &(list_field){.name = name});
}

static bool is_found(SEXP list, list_field *field) {
  if (field->position == 0)
    field->position = position_in(list, field->name);
  return field->position > 0;
}

SEXP get_field(SEXP list, list_field *field) {
  return is_found(list, field) ? VECTOR_ELT(list, field->position - 1)
                               : R_NilValue;
}

SEXP set_field(SEXP list, list_field *field, SEXP value) {
  return is_found(list, field)
             ? SET_VECTOR_ELT(list, field->position - 1, value)
             : value;
}

SEXP cached_symbol(SEXP *cache, const char *name) {
  if (*cache == NULL)
    *cache = Rf_install(name);
  return *cache;
}

void make_table(SEXP columns, R_xlen_t n) {
  Rf_setAttrib(columns, R_ClassSymbol, Rf_mkString("data.frame"));
  SEXP rows = PROTECT(Rf_allocVector(INTSXP, n > 0 ? 2 : 0));
  if (n > 0) {
    INTEGER(rows)[0] = NA_INTEGER;
    INTEGER(rows)[1] = (int)-n;
  }
  Rf_setAttrib(columns, R_RowNamesSymbol, rows);
  UNPROTECT(1);
}
