/* The requests that this process makes of the callgrind that runs it. */
#ifndef PBDPAPI_CALLGRIND_HOST_H
#define PBDPAPI_CALLGRIND_HOST_H

#include <stdbool.h>

#if defined(__linux__) && defined(__LP64__) &&                                 \
    (defined(__x86_64__) || defined(__AARCH64EL__))
#define HAS_VALGRINDS_PLATFORM
#if defined(HAVE_CALLGRIND) && !defined(__SANITIZE_ADDRESS__)
#define CAN_SIMULATE
#endif
#endif

/* Why this build cannot simulate, as a clause; NULL if it can. */
const char *callgrind_obstacle(void);

bool callgrind_is_running(void);

/* Forgets what has been counted so far, which is much cheaper than a dump. The
 * first call begins the simulation, with empty caches. */
void callgrind_restart(void);

/* While held, a restart does nothing. */
void callgrind_hold(bool hold);

bool callgrind_has_started(void);

/* Stops or resumes counting for the calling thread. The caches go on. */
void callgrind_toggle_counting(void);
bool callgrind_is_paused(void);

/* Ends the simulation until the next restart. */
void callgrind_stop(void);

/* Runs `work` on the real processor, where it is neither counted nor seen by
 * the simulated caches, and no other thread runs.
 *
 * Valgrind does not see what `work` does, so it must not allocate or map
 * memory, wait for a lock, or call a function that is not bound yet. */
void callgrind_natively(void (*work)(void));

/* Has callgrind write out and clear the counts of every thread, then runs
 * `collect` in that way. */
void callgrind_dump(void (*collect)(void));

#endif
