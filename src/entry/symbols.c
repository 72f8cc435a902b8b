/* Naming native code, and finding out which parts of R do what. */
#include "entry/symbols.h"
#include "entry/routines.h"

#include "entry/r_values.h"
#include "entry/records.h"
#include "platform/import_hook.h"
#include "sampling/stacks.h"
#include "symbols/exports.h"
#include "symbols/names.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

static SEXP text_or_na(const char *text) {
  return text == NULL ? NA_STRING : Rf_mkChar(text);
}

SEXP held_files(const loaded_code *code) {
  const char *names[] = {"id", "descriptor", ""};
  const int n = loaded_count(code);
  SEXP value = PROTECT(Rf_mkNamed(VECSXP, names));
  SEXP ids = SET_VECTOR_ELT(value, 0, Rf_allocVector(INTSXP, n));
  SEXP files = SET_VECTOR_ELT(value, 1, Rf_allocVector(INTSXP, n));
  for (int i = 0; i < n; i++) {
    INTEGER(ids)[i] = (int)loaded_object(code, i)->id;
    INTEGER(files)[i] = loaded_object(code, i)->file;
  }
  UNPROTECT(1);
  return value;
}

typedef struct {
  export_table *exports;
  SEXP addresses, names;
} export_question;

static SEXP answer_exports(void *data) {
  const export_question *const asked = data;
  const char *parts[] = {"names", "has", ""};
  SEXP value = PROTECT(Rf_mkNamed(VECSXP, parts));
  SEXP names = SET_VECTOR_ELT(
      value, 0, Rf_allocVector(STRSXP, XLENGTH(asked->addresses)));
  SEXP has =
      SET_VECTOR_ELT(value, 1, Rf_allocVector(LGLSXP, XLENGTH(asked->names)));
  for (R_xlen_t i = 0; i < XLENGTH(names); i++) {
    const char *const name =
        exported_name(asked->exports, (uint64_t)INTEGER(asked->addresses)[i]);
    char *const plain = name == NULL ? NULL : demangled(name);
    SET_STRING_ELT(names, i, text_or_na(plain != NULL ? plain : name));
    free(plain);
  }
  for (R_xlen_t i = 0; i < XLENGTH(has); i++)
    LOGICAL(has)
  [i] =
      exported_address(asked->exports, CHAR(STRING_ELT(asked->names, i))) != 0;
  UNPROTECT(1);
  return value;
}

static void free_exports(void *exports) {
  exports_free(exports);
}

/* The `names` that a file exports at those addresses, and which of those names
 * it `has`. NULL unless it has that fingerprint. */
static SEXP symbols_exported(SEXP path, SEXP fingerprint, SEXP addresses,
                             SEXP names) {
  const int file =
      open(path_of(path), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (file < 0)
    return R_NilValue;
  const bool is_same = (double)file_fingerprint(file) == Rf_asReal(fingerprint);
  export_question asked = {is_same ? exports_read(file) : NULL, addresses,
                           names};
  close(file);
  return is_same ? R_ExecWithCleanup(answer_exports, &asked, free_exports,
                                     asked.exports)
                 : R_NilValue;
}

static SEXP symbols_available(void) {
  return Rf_ScalarLogical(names_are_available());
}

static SEXP places_value(void *data) {
  const place_list *const found = data;
  const R_xlen_t n = (R_xlen_t)found->n;
  const char *names[] = {"at", "name", "file", "line", ""};
  SEXP value = PROTECT(Rf_mkNamed(VECSXP, names));
  SEXP at = SET_VECTOR_ELT(value, 0, Rf_allocVector(INTSXP, n));
  SEXP name = SET_VECTOR_ELT(value, 1, Rf_allocVector(STRSXP, n));
  SEXP file = SET_VECTOR_ELT(value, 2, Rf_allocVector(STRSXP, n));
  SEXP line = SET_VECTOR_ELT(value, 3, Rf_allocVector(INTSXP, n));
  for (R_xlen_t i = 0; i < n; i++) {
    const place *const one = &found->places[i];
    INTEGER(at)[i] = (int)one->at + 1;
    SET_STRING_ELT(name, i, text_or_na(one->name));
    SET_STRING_ELT(file, i, text_or_na(one->file));
    INTEGER(line)[i] = one->file == NULL ? NA_INTEGER : one->line;
  }
  UNPROTECT(1);
  return value;
}

static void release_places(void *found) {
  free_places(found);
}

/* `addresses` are ascending doubles. See name_addresses(). */
static SEXP symbols_name(SEXP path, SEXP addresses, SEXP lines) {
  const size_t n = (size_t)XLENGTH(addresses);
  uint64_t *const wanted = (uint64_t *)R_alloc(n + 1, sizeof *wanted);
  for (size_t i = 0; i < n; i++)
    wanted[i] = (uint64_t)REAL(addresses)[i];
  place_list found;
  if (name_addresses(CHAR(STRING_ELT(path, 0)), wanted, n,
                     Rf_asLogical(lines) == TRUE, &found))
    return R_ExecWithCleanup(places_value, &found, release_places, &found);
  free_places(&found);
  failure why;
  (void)fail_out_of_memory(&why);
  return failure_value(&why);
}

/* Probes: R code that is run to see which of R's native functions it goes
 * through, since most have no names. See R/profile-probes.R. */
enum { PROBE_BYTES = 10000, MOST_PROBED = 1 << 13 };
static struct {
  int n, starts[MOST_PROBED];
  int allocating; /* the function that called the allocator last */
} * probed;
static import_hook probe_hook;
static loaded_code *probed_code;
static unwinder *probing;

/* Keeps R's frames as far as symbols_probe(). */
static SEXP symbols_mark(void) {
  native_frame frames[MOST_NATIVE_FRAMES];
  const int n = probed == NULL ? 0 : unwind(probing, &(walk_start){0}, frames);
  int first = 0;
  while (first < n && !(frames[first].flags & NATIVE_in_r))
    first++;
  int end = first;
  while (end < n && !(frames[end].flags & NATIVE_ours))
    end++;
  for (int i = first; end < n && i < end && probed->n < MOST_PROBED; i++)
    if (frames[i].flags & NATIVE_in_r)
      probed->starts[probed->n++] = (int)frames[i].function;
  if (end < n && first + 1 < end)
    probed->allocating = (int)frames[first + 1].function;
  return R_NilValue;
}

static void *marking_malloc(size_t bytes) {
  if (bytes >= PROBE_BYTES)
    (void)symbols_mark();
  return malloc(bytes);
}

static SEXP run_probes(void *calls) {
  SEXP found = PROTECT(Rf_allocVector(VECSXP, XLENGTH((SEXP)calls)));
  for (R_xlen_t i = 0; i < XLENGTH(found); i++) {
    probed->n = 0;
    probed->allocating = NA_INTEGER;
    Rf_eval(VECTOR_ELT((SEXP)calls, i), R_BaseEnv);
    const char *names[] = {"starts", "allocating", ""};
    SEXP one = SET_VECTOR_ELT(found, i, Rf_mkNamed(VECSXP, names));
    SEXP starts = SET_VECTOR_ELT(one, 0, Rf_allocVector(INTSXP, probed->n));
    for (int at = 0; at < LENGTH(starts); at++)
      INTEGER(starts)[at] = probed->starts[at];
    SET_VECTOR_ELT(one, 1, Rf_ScalarInteger(probed->allocating));
  }
  UNPROTECT(1);
  return found;
}

static void end_probes(void *unused) {
  (void)unused;
  if (probe_hook.slot != NULL)
    (void)import_hook_point(&probe_hook, probe_hook.original);
  probed = NULL;
  unwind_close(probing);
  loaded_close(probed_code);
  safe_read_close();
}

/* For each call, the `starts` of R's functions at its marks and its large
 * allocations, and the one that was `allocating` last. NULL if native stacks
 * cannot be read here. No sampler may be open. */
static SEXP symbols_probe(SEXP calls) {
  void *const room = R_alloc(1, sizeof *probed);
  probed_code = safe_read_open() ? loaded_open(NULL) : NULL;
  probing = own_unwinder(probed_code, &(stack_spec){.whole_stack = true});
  probe_hook.slot = NULL;
  if (probing == NULL) {
    end_probes(NULL);
    return R_NilValue;
  }
  probed = room;
  if (import_hook_find(&probe_hook, "Rf_allocVector3", "malloc"))
    (void)import_hook_point(&probe_hook, (uintptr_t)marking_malloc);
  return R_ExecWithCleanup(run_probes, calls, end_probes, NULL);
}

const R_CallMethodDef symbols_routines[] = {
    ROUTINE(symbols_exported, 4), ROUTINE(symbols_available, 0),
    ROUTINE(symbols_name, 3),     ROUTINE(symbols_mark, 0),
    ROUTINE(symbols_probe, 1),    END_OF_ROUTINES,
};
