#include "entry/records.h"
#include "entry/routines.h"

#include "entry/r_values.h"
#include "rstack/operands.h"
#include "sampling/memory_watch.h"
#include "sampling/outside.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum { SIZES, NUMBERS, STRINGS };

typedef struct {
  SEXP types; /* R_NilValue while the records are only counted */
  R_xlen_t n_records[N_RECORD_TYPES], n_numbers[N_RECORD_TYPES];
} gathering;

static bool gather(record_type type, const void *bytes, size_t size,
                   void *data) {
  gathering *const self = data;
  const size_t n = type == RECORD_text ? 1 : size / sizeof(double);
  if (type == RECORD_orders)
    return true;
  const R_xlen_t record = self->n_records[type]++;
  const R_xlen_t first = self->n_numbers[type];
  self->n_numbers[type] += (R_xlen_t)n;
  if (self->types == R_NilValue)
    return true;
  SEXP parts = VECTOR_ELT(self->types, type);
  /* The file may have been emptied and filled again. */
  if (record >= XLENGTH(VECTOR_ELT(parts, SIZES)) ||
      self->n_numbers[type] > XLENGTH(VECTOR_ELT(parts, NUMBERS)))
    return false;
  INTEGER(VECTOR_ELT(parts, SIZES))[record] = (int)n;
  memcpy(REAL(VECTOR_ELT(parts, NUMBERS)) + first, bytes, n * sizeof(double));
  const char *const text = (const char *)bytes + sizeof(double);
  if (type == RECORD_text)
    SET_STRING_ELT(
        VECTOR_ELT(parts, STRINGS), record,
        Rf_mkCharLen(text, (int)strnlen(text, size - sizeof(double))));
  return true;
}

#define QUOTED(name) #name,
#define QUOTED_TYPE(name, fields, items) #name,
#define QUOTED_FIELDS(name, fields, items) fields,
#define QUOTED_ITEMS(name, fields, items) items,

SEXP records_value(int file) {
  const int64_t size = lseek(file, 0, SEEK_END);
  gathering counted = {.types = R_NilValue};
  if (!recording_visit(file, size, gather, &counted))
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
  const bool was_read = recording_visit(file, size, gather, &all);
  UNPROTECT(1);
  return was_read && memcmp(all.n_numbers, counted.n_numbers,
                            sizeof all.n_numbers) == 0
             ? all.types
             : R_NilValue;
}

const char *path_of(SEXP path) {
  return Rf_length(path) == 0 ? NULL : Rf_translateChar(STRING_ELT(path, 0));
}

static SEXP read_file(void *file) {
  return records_value(*(const int *)file);
}

static void close_file(void *file) {
  close(*(const int *)file);
}

static SEXP records_read(SEXP path) {
  int file = open(path_of(path), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  return file < 0 ? R_NilValue
                  : R_ExecWithCleanup(read_file, &file, close_file, &file);
}

/* Adds a record of that type (from 0) for each element of a list. Strings stand
 * for their ids. Gives false if the recording has not taken them. */
static SEXP records_add(SEXP path, SEXP type, SEXP records) {
  double **const all =
      (double **)R_alloc((size_t)LENGTH(records) + 1, sizeof *all);
  for (int i = 0; i < LENGTH(records); i++)
    all[i] =
        (double *)R_alloc((size_t)LENGTH(VECTOR_ELT(records, i)), sizeof **all);
  recording *const out = recording_open(path_of(path));
  for (int i = 0; i < LENGTH(records) && out != NULL; i++) {
    SEXP one = VECTOR_ELT(records, i);
    for (int at = 0; at < LENGTH(one); at++)
      all[i][at] =
          TYPEOF(one) == REALSXP
              ? REAL(one)[at]
              : (double)record_text(out, CHAR(STRING_ELT(one, at)),
                                    (size_t)LENGTH(STRING_ELT(one, at)));
    record(out, (record_type)Rf_asInteger(type), all[i], (size_t)LENGTH(one));
  }
  const bool taken = out != NULL && !recording_is_cut(out);
  recording_close(out);
  return Rf_ScalarLogical(taken);
}

/* A table of numbers with those `names`, after a first column `record` if
 * wanted. */
static SEXP new_columns(SEXP names, R_xlen_t length, bool with_record) {
  const int width = LENGTH(names) + with_record;
  SEXP columns = PROTECT(Rf_allocVector(VECSXP, width));
  SEXP labels = PROTECT(Rf_allocVector(STRSXP, width));
  for (int i = 0; i < width; i++) {
    const bool is_record = with_record && i == 0;
    SET_VECTOR_ELT(columns, i,
                   Rf_allocVector(is_record ? INTSXP : REALSXP, length));
    SET_STRING_ELT(labels, i,
                   is_record ? Rf_mkChar("record")
                             : STRING_ELT(names, i - with_record));
  }
  Rf_setAttrib(columns, R_NamesSymbol, labels);
  make_table(columns, length);
  UNPROTECT(2);
  return columns;
}

static int items_in(int size, int n_fields, int width) {
  return width == 0 || size < n_fields ? 0 : (size - n_fields) / width;
}

/* The records of one type, as a table of their `fields` and one of their
 * `items`. `names` has the columns of both. */
static SEXP records_split(SEXP records, SEXP names) {
  SEXP sizes = VECTOR_ELT(records, SIZES);
  SEXP numbers = VECTOR_ELT(records, NUMBERS);
  const int *const size = INTEGER_RO(sizes);
  const int n_fields = LENGTH(VECTOR_ELT(names, 0));
  const int width = LENGTH(VECTOR_ELT(names, 1));
  const R_xlen_t n = XLENGTH(sizes);
  R_xlen_t n_items = 0;
  for (R_xlen_t i = 0; i < n; i++)
    n_items += items_in(size[i], n_fields, width);
  const char *parts[] = {"fields", "items", ""};
  SEXP value = PROTECT(Rf_mkNamed(VECSXP, parts));
  SEXP fields =
      SET_VECTOR_ELT(value, 0, new_columns(VECTOR_ELT(names, 0), n, false));
  SEXP items = SET_VECTOR_ELT(value, 1,
                              new_columns(VECTOR_ELT(names, 1), n_items, true));
  int *const record = INTEGER(VECTOR_ELT(items, 0));
  for (int at = 0; at < n_fields + width; at++) {
    const bool is_field = at < n_fields;
    double *const to = REAL(is_field ? VECTOR_ELT(fields, at)
                                     : VECTOR_ELT(items, at - n_fields + 1));
    const double *from = REAL_RO(numbers);
    for (R_xlen_t i = 0, item = 0; i < n; from += size[i++]) {
      if (is_field)
        to[i] = at < size[i] ? from[at] : NA_REAL;
      const int count = is_field ? 0 : items_in(size[i], n_fields, width);
      for (int k = 0; k < count; k++, item++) {
        to[item] = from[at + k * width];
        record[item] = (int)i + 1;
      }
    }
  }
  UNPROTECT(1);
  return value;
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
      (const char *[]){NATIVE_FLAGS(QUOTED) NULL},
      (const char *[]){RECORD_TYPES(QUOTED_TYPE) NULL},
      (const char *[]){PROCESS_ROLES(QUOTED) NULL},
      (const char *[]){REFUSALS(QUOTED) NULL},
      (const char *[]){CENSUS_OCCASIONS(QUOTED) NULL},
      (const char *[]){OPERAND_ROLES(QUOTED) NULL}};
  const char *names[] = {"fields",   "items",   "sample", "frame", "unit",
                         "token",    "flag",    "type",   "role",  "refusal",
                         "occasion", "operand", ""};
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
    ROUTINE(records_names, 0), ROUTINE(records_read, 1),
    ROUTINE(records_add, 3),   ROUTINE(records_split, 2),
    END_OF_ROUTINES,
};
