/* Events per cycle, from the counts of a window. */
#include "entry/handle.h"
#include "entry/r_values.h"
#include "entry/routines.h"

#include <math.h>

/* The plan's `epc`: the result to fill in; where evt, core and ref stand among
 * the counts; and the reference clock, if ref is to be derived from CPU time.
 */
enum { LAYOUT_BLANK, LAYOUT_ROWS, LAYOUT_HZ };

/* `run` comes fresh from window_close(). The result has the notes of the plan.
 * If it needs others, it comes in a plain list, with the run. */
static SEXP epc_result(SEXP pointer, SEXP run) {
  static SEXP counts_symbol;
  const handle *const self = handle_get(pointer);
  if (self == NULL)
    return state_failure_value("closed");
  SEXP plan = handle_kept(pointer, KEPT_PLAN);
  SEXP layout = list_element(plan, "epc");
  const int *const rows = INTEGER(VECTOR_ELT(layout, LAYOUT_ROWS));
  const int evt_row = rows[0] - 1;
  const int core_row = rows[1] - 1;
  const int ref_row = rows[2] - 1;
  SEXP table = VECTOR_ELT(run, RUN_COUNTS);
  double *const counts = REAL(VECTOR_ELT(table, COUNT_COLUMN));

  const int n_counted = counter_set_size(self->set);
  if (ref_row >= n_counted)
    counts[ref_row] = na_if_nan(round(REAL(VECTOR_ELT(run, RUN_PROC_TIME))[0] *
                                      REAL(VECTOR_ELT(layout, LAYOUT_HZ))[0]));
  const double cycles = counts[core_row < n_counted ? core_row : ref_row];
  const double epc = na_if_nan(events_per_cycle(counts[evt_row], cycles));

  SEXP result = PROTECT(Rf_shallow_duplicate(VECTOR_ELT(layout, LAYOUT_BLANK)));
  SET_VECTOR_ELT(result, 0, VECTOR_ELT(run, RUN_REAL_TIME));
  SET_VECTOR_ELT(result, 1, VECTOR_ELT(run, RUN_PROC_TIME));
  SET_VECTOR_ELT(result, 2, Rf_ScalarReal(counts[ref_row]));
  SET_VECTOR_ELT(result, 3, Rf_ScalarReal(counts[core_row]));
  SET_VECTOR_ELT(result, 4, Rf_ScalarReal(counts[evt_row]));
  SET_VECTOR_ELT(result, 5, Rf_ScalarReal(epc));
  Rf_setAttrib(result, cached_symbol(&counts_symbol, "counts"), table);
  const bool no_cycles = cycles == 0 && isnan(epc);
  if (no_cycles || VECTOR_ELT(run, RUN_NOTES) !=
                       VECTOR_ELT(list_element(plan, "run"), RUN_NOTES)) {
    const char *names[] = {"result", "run", "no_cycles", ""};
    SEXP parts = PROTECT(Rf_mkNamed(VECSXP, names));
    SET_VECTOR_ELT(parts, 0, result);
    SET_VECTOR_ELT(parts, 1, run);
    SET_VECTOR_ELT(parts, 2, Rf_ScalarLogical(no_cycles));
    UNPROTECT(2);
    return parts;
  }
  UNPROTECT(1);
  return result;
}

const R_CallMethodDef epc_routines[] = {
    ROUTINE(epc_result, 2),
    END_OF_ROUTINES,
};
