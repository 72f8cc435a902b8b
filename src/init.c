/* Registers every routine that R calls. */
#include "entry.h"
#include "fork_guard.h"
#include "handle.h"

#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

void R_init_pbdPAPI(DllInfo *library);
void R_unload_pbdPAPI(DllInfo *library);

/* The cast through void (*)(void) tells the compiler that it is meant. */
#define ROUTINE(name, n_arguments)                                             \
  {#name, (DL_FUNC)(void (*)(void))(name), n_arguments},

// clang-format off
static const R_CallMethodDef call_routines[] = {
    ROUTINE(set_open, 1)
    ROUTINE(set_assign, 2)
    ROUTINE(set_plan, 1)
    ROUTINE(set_state, 1)
    ROUTINE(set_start, 1)
    ROUTINE(set_read, 1)
    ROUTINE(set_reset, 1)
    ROUTINE(set_stop, 1)
    ROUTINE(set_values, 1)
    ROUTINE(set_threads, 1)
    ROUTINE(set_close, 1)
    ROUTINE(window_flags_are_plain, 2)
    ROUTINE(window_value_is_data, 1)
    ROUTINE(window_settle, 0)
    ROUTINE(window_claim, 3)
    ROUTINE(window_open, 1)
    ROUTINE(window_close, 1)
    ROUTINE(window_release, 2)
    ROUTINE(epc_result, 2)
    ROUTINE(plan_trial, 1)
    ROUTINE(plan_context, 0)
    ROUTINE(plan_lookup, 2)
    ROUTINE(source_names, 0)
    ROUTINE(source_remarks, 1)
    ROUTINE(catalogue_version, 0)
    ROUTINE(catalogue_components, 0)
    ROUTINE(catalogue_presets, 0)
    ROUTINE(catalogue_natives, 2)
    ROUTINE(machine_kernel_events, 0)
    ROUTINE(machine_event_errno, 1)
    ROUTINE(machine_reference_hz, 0)
    ROUTINE(profile_is_taken, 0)
    ROUTINE(profile_open, 2)
    ROUTINE(profile_start, 1)
    ROUTINE(profile_stop, 0)
    ROUTINE(profile_close, 0)
    ROUTINE(watched_counts, 1)
    ROUTINE(trace_start, 2)
    ROUTINE(trace_stop, 1)
    ROUTINE(regions_use, 1)
    ROUTINE(regions_accept_option, 0)
    ROUTINE(region_enter, 3)
    ROUTINE(region_leave, 1)
    ROUTINE(region_end, 1)
    ROUTINE(regions_open, 0)
    ROUTINE(regions_report, 1)
    ROUTINE(simulate_obstacle, 1)
    ROUTINE(simulate_events, 0)
    ROUTINE(simulate_read_dump, 1)
    ROUTINE(simulate_follow_parent, 0)
    ROUTINE(simulate_await, 2)
    ROUTINE(simulate_end_child, 0)
    ROUTINE(kernel_names, 0)
    ROUTINE(kernel_run, 4)
    {NULL, NULL, 0}};
// clang-format on

/* With dynamic symbols off, R finds the unload hook only if it is listed. */
static const R_CMethodDef c_routines[] = {
    {"R_unload_pbdPAPI", (DL_FUNC)(void (*)(void))R_unload_pbdPAPI, 1, NULL},
    {NULL, NULL, 0, NULL}};

attribute_visible void R_init_pbdPAPI(DllInfo *library) {
  R_registerRoutines(library, c_routines, call_routines, NULL, NULL);
  R_useDynamicSymbols(library, FALSE);
  R_forceSymbols(library, TRUE);
  fork_guard_install();
}

attribute_visible void R_unload_pbdPAPI(DllInfo *library) {
  (void)library;
  handle_close_all();
}
