/* Events per cycle, from the counts of a window. */
#include "entry/handle.h"
#include "entry/r_values.h"
#include "entry/routines.h"

#include <math.h>

/* The plan's `epc`: the result to fill in; where evt, core and ref stand among
 * the counts; and the reference clock, if ref is to be derived from CPU time.
 */
static struct {
  list_field epc, blank, rows, hz;
} in_layout = {.epc.name = "epc",
               .blank.name = "blank",
               .rows.name = "rows",
               .hz.name = "hz"};

static struct {
  list_field real_time, proc_time, ref, core, evt, epc;
} in_result = {.real_time.name = "real_time",
               .proc_time.name = "proc_time",
               .ref.name = "ref",
               .core.name = "core",
               .evt.name = "evt",
               .epc.name = "epc"};

/* `run` comes fresh from window_close(). The result has the notes of the plan.
 * If it needs others, it comes in a plain list, with the run. */
static SEXP epc_result(SEXP pointer, SEXP run) {
  static SEXP counts_symbol;
  static SEXP threads_symbol;
  const handle *const self = handle_get(pointer);
  if (self == NULL)
    return state_failure_value("closed");
  SEXP plan = handle_kept(pointer, KEPT_PLAN);
  SEXP layout = get_field(plan, &in_layout.epc);
  const int *const rows = INTEGER(get_field(layout, &in_layout.rows));
  const int evt_row = rows[0] - 1;
  const int core_row = rows[1] - 1;
  const int ref_row = rows[2] - 1;
  SEXP table = get_field(run, &in_run.counts);
  double *const counts = REAL(get_field(table, &in_run.count));

  const int n_counted = counter_set_size(self->set);
  if (ref_row >= n_counted)
    counts[ref_row] =
        na_if_nan(round(REAL(get_field(run, &in_run.proc_time))[0] *
                        REAL(get_field(layout, &in_layout.hz))[0]));
  const double cycles = counts[core_row < n_counted ? core_row : ref_row];
  const double epc = na_if_nan(events_per_cycle(counts[evt_row], cycles));

  SEXP result =
      PROTECT(Rf_shallow_duplicate(get_field(layout, &in_layout.blank)));
  set_field(result, &in_result.real_time, get_field(run, &in_run.real_time));
  set_field(result, &in_result.proc_time, get_field(run, &in_run.proc_time));
  set_field(result, &in_result.ref, Rf_ScalarReal(counts[ref_row]));
  set_field(result, &in_result.core, Rf_ScalarReal(counts[core_row]));
  set_field(result, &in_result.evt, Rf_ScalarReal(counts[evt_row]));
  set_field(result, &in_result.epc, Rf_ScalarReal(epc));
  Rf_setAttrib(result, cached_symbol(&counts_symbol, "counts"), table);
  Rf_setAttrib(result, cached_symbol(&threads_symbol, "threads"),
               get_field(run, &in_run.threads));
  const bool no_cycles = cycles == 0 && isnan(epc);
  if (no_cycles || get_field(run, &in_run.notes) !=
                       get_field(get_field(plan, &in_run.run), &in_run.notes)) {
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
