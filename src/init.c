/* Registers every routine that R calls. R wants one source file at this level.
 */
#include "entry/handle.h"
#include "entry/routines.h"
#include "platform/descriptors.h"
#include "platform/fork_guard.h"

#include <R_ext/Visibility.h>
#include <stdlib.h>

void R_init_pbdPAPI(DllInfo *library);
void R_unload_pbdPAPI(DllInfo *library);

extern const R_CallMethodDef attach_routines[], catalogue_routines[],
    epc_routines[], frames_routines[], machine_routines[], planning_routines[],
    profile_routines[], reader_routines[], records_routines[],
    regions_routines[], roofline_routines[], script_routines[], set_routines[],
    simulate_routines[], symbols_routines[], tables_routines[],
    trace_routines[], validate_routines[], window_routines[];

static const R_CallMethodDef *const tables[] = {
    attach_routines,  catalogue_routines, epc_routines,      frames_routines,
    machine_routines, planning_routines,  profile_routines,  reader_routines,
    records_routines, regions_routines,   roofline_routines, script_routines,
    set_routines,     simulate_routines,  symbols_routines,  tables_routines,
    trace_routines,   validate_routines,  window_routines,   NULL};

/* R takes one table, and copies it. */
static const R_CallMethodDef *joined_tables(void) {
  static R_CallMethodDef joined[256];
  const size_t room = sizeof joined / sizeof *joined - 1;
  size_t n = 0;
  for (const R_CallMethodDef *const *table = tables; *table != NULL; table++)
    for (const R_CallMethodDef *one = *table; one->name != NULL && n < room;
         one++)
      joined[n++] = *one;
  return joined;
}

/* With dynamic symbols off, R finds the unload hook only if it is listed. */
static const R_CMethodDef c_routines[] = {
    {"R_unload_pbdPAPI", (DL_FUNC)(void (*)(void))R_unload_pbdPAPI, 1, NULL},
    {NULL, NULL, 0, NULL}};

attribute_visible void R_init_pbdPAPI(DllInfo *library) {
  R_registerRoutines(library, c_routines, joined_tables(), NULL, NULL);
  R_useDynamicSymbols(library, FALSE);
  R_forceSymbols(library, TRUE);
  fork_guard_install();
  /* Valgrind's log, and the code that a worker of papi.simulate() reads. */
  close_on_exec_beside(getenv("PBDPAPI_SIMULATION_LOG"));
}

attribute_visible void R_unload_pbdPAPI(DllInfo *library) {
  (void)library;
  handle_close_all();
}
