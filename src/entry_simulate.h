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
/* NULL in the child, whose output goes to the two files. In the parent, once
 * the child has ended, the signal that ended it, or 0. */
SEXP simulate_fork(SEXP out_path, SEXP error_path);
SEXP simulate_end_child(void);

#define SIMULATE_ROUTINES(X)                                                   \
  X(simulate_obstacle, 1)                                                      \
  X(simulate_events, 0)                                                        \
  X(simulate_read_dump, 1)                                                     \
  X(simulate_follow_parent, 0)                                                 \
  X(simulate_fork, 2)                                                          \
  X(simulate_end_child, 0)

#endif
