/* The core's .Call routines. One that can fail returns a failure_value(). */
#ifndef PBDPAPI_ENTRY_H
#define PBDPAPI_ENTRY_H

#include <Rinternals.h>

/* entry_set.c */
SEXP set_open(SEXP plan);
SEXP set_assign(SEXP pointer, SEXP plan);
SEXP set_plan(SEXP pointer);
SEXP set_state(SEXP pointer);
SEXP set_start(SEXP pointer);
SEXP set_read(SEXP pointer);
SEXP set_reset(SEXP pointer);
SEXP set_stop(SEXP pointer);
SEXP set_values(SEXP pointer);
SEXP set_threads(SEXP pointer);
SEXP set_close(SEXP pointer);

/* entry_window.c */
SEXP window_flags_are_plain(SEXP gc_first, SEXP burnin);
SEXP window_claim(SEXP pointer, SEXP frame, SEXP burns);
SEXP window_open(SEXP pointer);
SEXP window_close(SEXP pointer);
SEXP window_release(SEXP pointer, SEXP frame);

/* entry_epc.c */
SEXP epc_result(SEXP pointer, SEXP run);

/* entry_planning.c */
SEXP plan_trial(SEXP plan);
SEXP plan_context(void);
SEXP plan_lookup(SEXP entries, SEXP key);
SEXP source_names(void);
SEXP source_remarks(SEXP plan);

/* entry_catalogue.c */
SEXP catalogue_version(void);
SEXP catalogue_components(void);
SEXP catalogue_presets(void);
SEXP catalogue_natives(SEXP component, SEXP masks);

/* entry_machine.c */
SEXP machine_kernel_events(void);
SEXP machine_event_errno(SEXP event);
SEXP machine_reference_hz(void);

#endif
