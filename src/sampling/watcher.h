/* A thread that looks in on R's, and records where it finds it asleep.
 *
 * A signal would cut a wait short. But the stack of a sleeping thread stands
 * still, so another can read it, whatever the wait is for. */
#ifndef PBDPAPI_WATCHER_H
#define PBDPAPI_WATCHER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* Between its looks on average, and that once R has long been busy. */
typedef struct {
  int64_t usual_ns, busy_ns;
} watcher_gaps;

/* Looks come further apart after every `most_samples`. Each is followed by the
 * `chore`, which may stop the watcher and then gives false. False if there is
 * no thread for it. */
bool watcher_start(pid_t r_thread, watcher_gaps gaps, int64_t most_samples,
                   bool (*chore)(bool r_is_busy));
void watcher_set_gaps(watcher_gaps gaps);

/* Its thread, or 0. */
pid_t watcher_thread(void);

/* Gives the CPU time that it took. A forked child has only its file. */
int64_t watcher_stop(bool inherited);

#endif
