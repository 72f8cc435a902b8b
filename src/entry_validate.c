/* The workloads whose true counts are known. */
#include "entry.h"
#include "kernels.h"

#include <string.h>

enum { N_TABLES = 2 };
static const kernel *const tables[N_TABLES] = {assembly_kernels,
                                               portable_kernels};

static bool can_run(const kernel *candidate) {
  return candidate->is_supported == NULL || candidate->is_supported();
}

/* Returns how many kernels can run, and writes as many as fit into `names`. */
static R_xlen_t list_kernels(SEXP names) {
  R_xlen_t n = 0;
  for (int i = 0; i < N_TABLES; i++)
    for (const kernel *each = tables[i]; each->name != NULL; each++) {
      if (!can_run(each))
        continue;
      if (n < Rf_xlength(names))
        SET_STRING_ELT(names, n, Rf_mkChar(each->name));
      n++;
    }
  return n;
}

static const kernel *find_kernel(const char *name) {
  for (int i = 0; i < N_TABLES; i++)
    for (const kernel *each = tables[i]; each->name != NULL; each++)
      if (strcmp(each->name, name) == 0)
        return can_run(each) ? each : NULL;
  return NULL;
}

SEXP kernel_names(void) {
  SEXP names = PROTECT(Rf_allocVector(STRSXP, list_kernels(R_NilValue)));
  (void)list_kernels(names);
  UNPROTECT(1);
  return names;
}

SEXP kernel_run(SEXP name, SEXP rounds, SEXP buffer, SEXP line_size) {
  const kernel *const chosen = find_kernel(CHAR(Rf_asChar(name)));
  const int n_rounds = Rf_asInteger(rounds);
  const int line = Rf_asInteger(line_size);
  if (chosen == NULL || n_rounds < 1 || line < 1)
    return Rf_ScalarLogical(FALSE);
  const kernel_input input = {.rounds = (uint64_t)n_rounds,
                              .buffer = RAW(buffer),
                              .lines = (size_t)(XLENGTH(buffer) / line),
                              .line_size = (size_t)line};
  return Rf_ScalarLogical(chosen->run(&input));
}
