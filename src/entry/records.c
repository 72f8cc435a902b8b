#include "entry/records.h"
#include "entry/routines.h"

#include "rstack/units.h"
#include "sampling/stacks.h"

#include <string.h>

enum { SIZES, NUMBERS, STRINGS };

typedef struct {
  SEXP types; /* R_NilValue while the records are only counted */
  R_xlen_t n_records[N_RECORD_TYPES], n_numbers[N_RECORD_TYPES];
} gathering;

static void gather(record_type type, const void *bytes, size_t size,
                   void *data) {
  gathering *const self = data;
  const size_t n = type == RECORD_text ? 1 : size / sizeof(double);
  if (size < sizeof(double))
    return;
  const R_xlen_t record = self->n_records[type]++;
  const R_xlen_t first = self->n_numbers[type];
  self->n_numbers[type] += (R_xlen_t)n;
  if (self->types == R_NilValue)
    return;
  SEXP parts = VECTOR_ELT(self->types, type);
  INTEGER(VECTOR_ELT(parts, SIZES))[record] = (int)n;
  memcpy(REAL(VECTOR_ELT(parts, NUMBERS)) + first, bytes, n * sizeof(double));
  const char *const text = (const char *)bytes + sizeof(double);
  if (type == RECORD_text)
    SET_STRING_ELT(
        VECTOR_ELT(parts, STRINGS), record,
        Rf_mkCharLen(text, (int)strnlen(text, size - sizeof(double))));
}

#define QUOTED(name) #name,
#define QUOTED_TYPE(name, fields, items) #name,
#define QUOTED_FIELDS(name, fields, items) fields,
#define QUOTED_ITEMS(name, fields, items) items,

SEXP records_value(const recording *from) {
  gathering counted = {.types = R_NilValue};
  if (!recording_visit(from, gather, &counted))
    return R_NilValue;
  const char *types[] = {RECORD_TYPES(QUOTED_TYPE) ""};
  const char *names[] = {"sizes", "numbers", "strings", ""};
  gathering all = {.types = PROTECT(Rf_mkNamed(VECSXP, types))};
  for (int type = 0; type < N_RECORD_TYPES; type++) {
    const R_xlen_t n = counted.n_records[type];
    SEXP parts = SET_VECTOR_ELT(all.types, type, Rf_mkNamed(VECSXP, names));
    SET_VECTOR_ELT(parts, SIZES, Rf_allocVector(INTSXP, n));
    SET_VECTOR_ELT(parts, NUMBERS,
                   Rf_allocVector(REALSXP, counted.n_numbers[type]));
    SET_VECTOR_ELT(parts, STRINGS,
                   Rf_allocVector(STRSXP, type == RECORD_text ? n : 0));
  }
  const bool was_read = recording_visit(from, gather, &all);
  UNPROTECT(1);
  return was_read ? all.types : R_NilValue;
}

/* The names of what a recording numbers, each in order from 0. */
static SEXP records_names(void) {
  const char *const *const lists[] = {
      /* NOLINTNEXTLINE(bugprone-suspicious-missing-comma): one long text */
      (const char *[]){RECORD_TYPES(QUOTED_FIELDS) NULL},
      (const char *[]){RECORD_TYPES(QUOTED_ITEMS) NULL},
      (const char *[]){SAMPLE_KINDS(QUOTED) NULL},
      (const char *[]){FRAME_KINDS(QUOTED) NULL},
      (const char *[]){UNIT_KINDS(QUOTED) NULL},
      (const char *[]){TOKENS(QUOTED) NULL},
      (const char *[]){NATIVE_FLAGS(QUOTED) NULL}};
  const char *names[] = {"fields", "items", "sample", "frame",
                         "unit",   "token", "flag",   ""};
  SEXP value = PROTECT(Rf_mkNamed(VECSXP, names));
  for (int i = 0; i < LENGTH(value); i++) {
    int n = 0;
    while (lists[i][n] != NULL)
      n++;
    SEXP list = SET_VECTOR_ELT(value, i, Rf_allocVector(STRSXP, n));
    while (n-- > 0)
      SET_STRING_ELT(list, n, Rf_mkChar(lists[i][n]));
  }
  UNPROTECT(1);
  return value;
}

const R_CallMethodDef records_routines[] = {
    ROUTINE(records_names, 0),
    END_OF_ROUTINES,
};
