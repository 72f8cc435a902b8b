/* The workloads whose true counts are known. */
#include "entry/routines.h"
#include "workloads/workload.h"

#include <string.h>

enum { N_TABLES = 2 };
static const workload *const tables[N_TABLES] = {assembly_workloads,
                                                 portable_workloads};

static bool can_run(const workload *candidate) {
  return candidate->is_supported == NULL || candidate->is_supported();
}

/* Returns how many workloads can run, and writes as many as fit into `names`.
 */
static R_xlen_t list_workloads(SEXP names) {
  R_xlen_t n = 0;
  for (int i = 0; i < N_TABLES; i++)
    for (const workload *each = tables[i]; each->name != NULL; each++) {
      if (!can_run(each))
        continue;
      if (n < Rf_xlength(names))
        SET_STRING_ELT(names, n, Rf_mkChar(each->name));
      n++;
    }
  return n;
}

static const workload *find_workload(const char *name) {
  for (int i = 0; i < N_TABLES; i++)
    for (const workload *each = tables[i]; each->name != NULL; each++)
      if (strcmp(each->name, name) == 0)
        return can_run(each) ? each : NULL;
  return NULL;
}

/* The names of the workloads that this processor can run. */
static SEXP workload_names(void) {
  SEXP names = PROTECT(Rf_allocVector(STRSXP, list_workloads(R_NilValue)));
  (void)list_workloads(names);
  UNPROTECT(1);
  return names;
}

/* Runs one of them; FALSE if it could not. `buffer` is a raw vector of zeros
 * for "cache_walk", with `line_size` bytes to a cache line. */
static SEXP workload_run(SEXP name, SEXP rounds, SEXP buffer, SEXP line_size) {
  const workload *const chosen = find_workload(CHAR(Rf_asChar(name)));
  const int n_rounds = Rf_asInteger(rounds);
  const int line = Rf_asInteger(line_size);
  if (chosen == NULL || n_rounds < 1 || line < 1)
    return Rf_ScalarLogical(FALSE);
  const workload_input input = {.rounds = (uint64_t)n_rounds,
                                .buffer = RAW(buffer),
                                .lines = (size_t)(XLENGTH(buffer) / line),
                                .line_size = (size_t)line};
  return Rf_ScalarLogical(chosen->run(&input));
}

const R_CallMethodDef validate_routines[] = {
    ROUTINE(workload_names, 0),
    ROUTINE(workload_run, 4),
    END_OF_ROUTINES,
};
