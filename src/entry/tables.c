/* What R/base-tables.R does thousands of times in each analysis. */
#include "entry/routines.h"

#include "entry/r_values.h"
#include "platform/hash.h"

#include <Rversion.h>
#include <math.h>
#include <stdbool.h>

static bool has_attributes(SEXP x) {
#if R_VERSION >= R_Version(4, 5, 0)
  return ANY_ATTRIB(x);
#else
  return ATTRIB(x) != R_NilValue;
#endif
}

/* A data frame of these columns, or NULL unless they are plain and equally
 * long. */
static SEXP tables_frame(SEXP columns) {
  const R_xlen_t width = TYPEOF(columns) == VECSXP ? XLENGTH(columns) : 0;
  const R_xlen_t n = width == 0 ? -1 : Rf_xlength(VECTOR_ELT(columns, 0));
  for (R_xlen_t i = 0; i < width; i++)
    if (Rf_xlength(VECTOR_ELT(columns, i)) != n ||
        has_attributes(VECTOR_ELT(columns, i)))
      return R_NilValue;
  if (n < 0 || n > INT_MAX)
    return R_NilValue;
  SEXP table = PROTECT(Rf_allocVector(VECSXP, width));
  for (R_xlen_t i = 0; i < width; i++)
    SET_VECTOR_ELT(table, i, VECTOR_ELT(columns, i));
  Rf_setAttrib(table, R_NamesSymbol, Rf_getAttrib(columns, R_NamesSymbol));
  make_table(table, n);
  UNPROTECT(1);
  return table;
}

/* `rows` are from 1 to its length, or NA. */
static SEXP column_rows(SEXP column, const int *rows, R_xlen_t n) {
  const SEXPTYPE type = TYPEOF(column);
  SEXP taken = PROTECT(Rf_allocVector(type, n));
  if (type == REALSXP) {
    const double *const from = REAL_RO(column);
    double *const to = REAL(taken);
    for (R_xlen_t i = 0; i < n; i++)
      to[i] = rows[i] == NA_INTEGER ? NA_REAL : from[rows[i] - 1];
  } else if (type == STRSXP) {
    const SEXP *const from = STRING_PTR_RO(column);
    for (R_xlen_t i = 0; i < n; i++)
      SET_STRING_ELT(taken, i,
                     rows[i] == NA_INTEGER ? NA_STRING : from[rows[i] - 1]);
  } else {
    const int *const from = INTEGER_RO(column);
    int *const to = INTEGER(taken);
    for (R_xlen_t i = 0; i < n; i++)
      to[i] = rows[i] == NA_INTEGER ? NA_INTEGER : from[rows[i] - 1];
  }
  UNPROTECT(1);
  return taken;
}

static bool is_plain_column(SEXP column) {
  const SEXPTYPE type = TYPEOF(column);
  return type == LGLSXP || type == INTSXP || type == REALSXP || type == STRSXP;
}

/* Those `rows` of what tables_frame() has made, or NULL unless its columns are
 * numbers and strings. All of a column is shared, and not copied. */
static SEXP tables_rows(SEXP table, SEXP rows) {
  const int *const row = INTEGER_RO(rows);
  const R_xlen_t n = XLENGTH(rows);
  bool is_all = n == XLENGTH(VECTOR_ELT(table, 0));
  for (R_xlen_t i = 0; i < n && is_all; i++)
    is_all = row[i] == i + 1;
  if (is_all)
    return table;
  for (R_xlen_t i = 0; i < XLENGTH(table); i++)
    if (!is_plain_column(VECTOR_ELT(table, i)))
      return R_NilValue;
  SEXP columns = PROTECT(Rf_allocVector(VECSXP, XLENGTH(table)));
  for (R_xlen_t i = 0; i < XLENGTH(table); i++)
    SET_VECTOR_ELT(columns, i, column_rows(VECTOR_ELT(table, i), row, n));
  Rf_setAttrib(columns, R_NamesSymbol, Rf_getAttrib(table, R_NamesSymbol));
  SEXP taken = tables_frame(columns);
  UNPROTECT(1);
  return taken;
}

/* Splits each of the `groups` by `codes`. `places` has room for `size`, a power
 * of 2, and `firsts` for a key of each new group. */
static void refine(int *groups, const int *codes, R_xlen_t n, R_xlen_t n_codes,
                   int *places, size_t size, uint64_t *firsts) {
  int n_groups = 0;
  memset(places, 0, size * sizeof *places);
  for (R_xlen_t i = 0; i < n; i++) {
    const uint64_t key = (uint64_t)groups[i] << 32 |
                         (uint32_t)codes[n_codes == n ? i : i % n_codes];
    size_t at = hash_word(0, key) & (size - 1);
    while (places[at] != 0 && firsts[places[at] - 1] != key)
      at = (at + 1) & (size - 1);
    if (places[at] == 0) {
      firsts[n_groups] = key;
      places[at] = ++n_groups;
    }
    groups[i] = places[at];
  }
}

static SEXP tables_groups(SEXP columns) {
  const R_xlen_t n = Rf_xlength(VECTOR_ELT(columns, 0));
  SEXP groups = PROTECT(Rf_allocVector(INTSXP, n));
  size_t size = 2;
  while (size < (size_t)n + (size_t)n / 2)
    size *= 2;
  int *const places = (int *)R_alloc(size, sizeof *places);
  uint64_t *const firsts = (uint64_t *)R_alloc((size_t)n + 1, sizeof *firsts);
  for (R_xlen_t i = 0; i < n; i++)
    INTEGER(groups)[i] = 1;
  for (R_xlen_t i = 0; i < XLENGTH(columns) && n > 0; i++) {
    SEXP column = VECTOR_ELT(columns, i);
    const bool is_coded = TYPEOF(column) == INTSXP || TYPEOF(column) == LGLSXP;
    if (Rf_xlength(column) == 0)
      continue;
    SEXP codes = PROTECT(is_coded ? column : Rf_match(column, column, 0));
    refine(INTEGER(groups), INTEGER(codes), n, XLENGTH(codes), places, size,
           firsts);
    UNPROTECT(1);
  }
  UNPROTECT(1);
  return groups;
}

/* `values` are doubles, and `groups` integers. */
static SEXP fold(SEXP values, SEXP groups, SEXP size, double first,
                 double (*join)(double, double)) {
  const int n = Rf_asInteger(size) > 0 ? Rf_asInteger(size) : 0;
  SEXP results = PROTECT(Rf_allocVector(REALSXP, n));
  const double *const value = REAL(values);
  const int *const group = INTEGER(groups);
  const R_xlen_t length =
      XLENGTH(values) < XLENGTH(groups) ? XLENGTH(values) : XLENGTH(groups);
  double *const result = REAL(results);
  for (int i = 0; i < n; i++)
    result[i] = first;
  for (R_xlen_t i = 0; i < length; i++)
    if (group[i] >= 1 && group[i] <= n)
      result[group[i] - 1] = join(result[group[i] - 1], value[i]);
  UNPROTECT(1);
  return results;
}

static double sum_of(double so_far, double next) {
  return so_far + next;
}

static double larger_of(double so_far, double next) {
  return isnan(next) || so_far >= next ? so_far : next;
}

static SEXP tables_sums(SEXP values, SEXP groups, SEXP size) {
  return fold(values, groups, size, 0, sum_of);
}

static SEXP tables_most(SEXP values, SEXP groups, SEXP size) {
  return fold(values, groups, size, NA_REAL, larger_of);
}

const R_CallMethodDef tables_routines[] = {
    ROUTINE(tables_frame, 1),  ROUTINE(tables_rows, 2),
    ROUTINE(tables_groups, 1), ROUTINE(tables_sums, 3),
    ROUTINE(tables_most, 3),   END_OF_ROUTINES,
};
