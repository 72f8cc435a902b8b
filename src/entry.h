/* The .Call routines. None raises an error: most give a failure_value(). */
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
SEXP window_value_is_data(SEXP value);
SEXP window_settle(void);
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

/* entry_profile.c, entry_trace.c */
SEXP profile_is_taken(void);
SEXP profile_open(SEXP pointer, SEXP settings);
SEXP profile_start(SEXP file);
SEXP profile_stop(void);
SEXP profile_close(void);
SEXP watched_counts(SEXP pointer);
SEXP trace_start(SEXP pointer, SEXP interval);
SEXP trace_stop(SEXP pointer);

/* entry_regions.c */
/* Empties the books, and counts from now on with the event set `pointer`
 * (NULL: none yet). One that is running is borrowed, and left running. */
SEXP regions_use(SEXP pointer);
/* Keeps the set although options(pbdPAPI.events) has changed. */
SEXP regions_accept_option(void);
/* A token for region_leave() if `scoped`, else NULL; or a word for the trouble.
 */
SEXP region_enter(SEXP name, SEXP steps, SEXP scoped);
SEXP region_leave(SEXP token);
/* NULL, or a word for the trouble. */
SEXP region_end(SEXP name);
/* The names of the open regions, outermost first. */
SEXP regions_open(void);
/* The books as a list, or NULL if no region has been entered. */
SEXP regions_report(SEXP reset);

/* entry_simulate.c */
/* Why this build cannot simulate, or with `flops`, cannot simulate those. */
SEXP simulate_obstacle(SEXP flops);
/* Each simulated event, with the bits of the models that it needs. */
SEXP simulate_events(void);
/* The totals in a file that callgrind wrote, or what is wrong with it. */
SEXP simulate_read_dump(SEXP path);
SEXP simulate_follow_parent(void);
/* Waits for the caller's commands. Gives "load", "end" or "unforked" in the
 * worker, or "run" in a fork of it whose output goes to the two files. */
SEXP simulate_await(SEXP out_path, SEXP error_path);
SEXP simulate_end_child(void);

/* entry_validate.c */
/* The names of the kernels that this processor can run. */
SEXP kernel_names(void);
/* Runs one of them; FALSE if it could not. `buffer` is a raw vector of zeros
 * for "cache_walk", with `line_size` bytes to a cache line. */
SEXP kernel_run(SEXP name, SEXP rounds, SEXP buffer, SEXP line_size);

#endif
