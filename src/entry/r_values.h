/* Small builders of the R objects that entry points return. */
#ifndef PBDPAPI_R_VALUES_H
#define PBDPAPI_R_VALUES_H

#include "platform/failure.h"

#include <Rinternals.h>

/* A list of `status`, `event` (from 1, or NA) and `detail`, of class
 * "papi_failure". R turns it into a condition. */
SEXP failure_value(const failure *why);
SEXP state_failure_value(const char *detail);

/* NaN, which means "not known" below the entry points, becomes NA. */
double na_if_nan(double value);

/* An element of a named list, or R_NilValue. */
SEXP list_element(SEXP list, const char *name);

/* An element of lists that one R function makes, all alike. Its position is
 * found by name at the first use only: searching would add a tenth to the cost
 * of a measurement. */
typedef struct {
  const char *name;
  R_xlen_t position; /* from 1, once it is known */
} list_field;

SEXP get_field(SEXP list, list_field *field);
/* Gives `value`. */
SEXP set_field(SEXP list, list_field *field, SEXP value);

/* Rf_install() hashes its name each time; `cache` is a static variable. */
SEXP cached_symbol(SEXP *cache, const char *name);

/* Makes a data frame of a protected list of `columns` with `n` rows. */
void make_table(SEXP columns, R_xlen_t n);

#endif
