/* Events per cycle, from the counts of a window. */
#include "entry.h"
#include "handle.h"
#include "r_values.h"

#include <math.h>

/* The plan's `epc` is a list of `blank`, the result to fill in; `rows`, where
 * evt, core and ref stand among the counts; and `hz`, the reference clock if
 * ref is to be derived from CPU time. `run` comes fresh from window_close().
 */
SEXP epc_result(SEXP pointer, SEXP run) {
  static SEXP counts_symbol;
  static SEXP notes_symbol;
  const handle *const self = handle_get(pointer);
  if (self == NULL)
    return state_failure_value("closed");
  SEXP layout = list_element(handle_kept(pointer, KEPT_PLAN), "epc");
  const int *const rows = INTEGER(list_element(layout, "rows"));
  const int evt_row = rows[0] - 1;
  const int core_row = rows[1] - 1;
  const int ref_row = rows[2] - 1;
  SEXP table = list_element(run, "counts");
  double *const counts = REAL(list_element(table, "count"));
  const double proc_time = Rf_asReal(list_element(run, "proc_time"));

  const int n_counted = counter_set_size(self->set);
  if (ref_row >= n_counted)
    counts[ref_row] =
        na_if_nan(round(proc_time * Rf_asReal(list_element(layout, "hz"))));
  const double cycles = counts[core_row < n_counted ? core_row : ref_row];
  const double fields[] = {
      Rf_asReal(list_element(run, "real_time")),
      proc_time,
      counts[ref_row],
      counts[core_row],
      counts[evt_row],
      na_if_nan(events_per_cycle(counts[evt_row], cycles))};

  SEXP result = PROTECT(Rf_shallow_duplicate(list_element(layout, "blank")));
  for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
    SET_VECTOR_ELT(result, (R_xlen_t)i, Rf_ScalarReal(fields[i]));
  Rf_setAttrib(result, cached_symbol(&counts_symbol, "counts"), table);
  Rf_setAttrib(result, cached_symbol(&notes_symbol, "notes"),
               list_element(run, "notes"));
  UNPROTECT(1);
  return result;
}
