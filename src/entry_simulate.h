/* The .Call routines behind papi.simulate(). */
#ifndef PBDPAPI_ENTRY_SIMULATE_H
#define PBDPAPI_ENTRY_SIMULATE_H

#include <Rinternals.h>

/* Why this build cannot simulate, or with `flops`, cannot simulate those. */
SEXP simulate_obstacle(SEXP flops);
/* Each simulated event, with the bits of the models that it needs. */
SEXP simulate_events(void);
/* The totals in a file that callgrind wrote, or what is wrong with it. */
SEXP simulate_read_dump(SEXP path);

SEXP simulate_follow_parent(void);
/* Waits for the caller's commands. Gives "load" or "end" in the worker, or
 * "run" in a fork of it whose output goes to the two files. */
SEXP simulate_await(SEXP out_path, SEXP error_path);
SEXP simulate_end_child(void);

#define SIMULATE_ROUTINES(X)                                                   \
  X(simulate_obstacle, 1)                                                      \
  X(simulate_events, 0)                                                        \
  X(simulate_read_dump, 1)                                                     \
  X(simulate_follow_parent, 0)                                                 \
  X(simulate_await, 2)                                                         \
  X(simulate_end_child, 0)

#endif
