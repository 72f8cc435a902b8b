/* The requests that this process makes of the callgrind that runs it. */
#ifndef PBDPAPI_CALLGRIND_HOST_H
#define PBDPAPI_CALLGRIND_HOST_H

#include <stdbool.h>

/* Why this build cannot simulate, as a clause; NULL if it can. */
const char *callgrind_obstacle(void);

bool callgrind_is_running(void);

/* Forgets what has been counted so far, which is much cheaper than a dump. The
 * first call begins the simulation, with empty caches. */
void callgrind_restart(void);

bool callgrind_has_started(void);

/* Stops or resumes counting for the calling thread. The caches go on. */
void callgrind_toggle_counting(void);

/* Has callgrind write out and clear the counts of every thread, then runs
 * `collect` on the real processor, where it is neither counted nor seen by the
 * simulated caches, and no other thread runs.
 *
 * Valgrind does not see what `collect` does, so it must not allocate or map
 * memory, take a lock, or call a function that is not bound yet. */
void callgrind_dump(void (*collect)(void));

#endif
