/* Signals a thread when a sample is due.
 *
 * The trigger is a counter of its own, apart from the one that is reported. So
 * nested measurements may swap PAPI's event sets under it, and the kernel may
 * throttle it, without harm to the counts. No trigger fires within a system
 * call, since the signal could cut it short. */
#ifndef PBDPAPI_SAMPLE_TRIGGER_H
#define PBDPAPI_SAMPLE_TRIGGER_H

#ifdef __linux__

#include "sources/source.h"

#include <linux/perf_event.h>
#include <signal.h>
#include <time.h>

typedef struct {
  bool on_overflow; /* `period` is in events; otherwise in ns of CPU time */
  int64_t period;
  int fd; /* the overflowing event or a fine clock, or -1 */
  timer_t
      timer; /* ticks in any case: `fd` is silent in the kernel, or may fail */
  struct perf_event_attr attr; /* of `fd` */
} trigger;

/* Opens a stopped trigger for the calling thread: every `period` events if the
 * event of that source can overflow, else every `interval_ns`. CPU time
 * overflows only for a period that is shorter than a tick. With no source, it
 * uses the kernel's tick alone, which needs no permission. */
status trigger_open(trigger *self, const char *event, const source *from,
                    int64_t period, int64_t interval_ns, failure *why);
/* Opens one like `model` for any thread of this process. */
bool trigger_copy(trigger *self, const trigger *model, pid_t thread);
/* Does it fire by CPU time, rather than by another event? */
bool trigger_is_timed(const trigger *self);
/* `at_once` is for a process that may not live for a period. */
void trigger_start(trigger *self, bool at_once);
/* Safe in a signal handler. */
void trigger_set_period(trigger *self, int64_t period);
void trigger_close(const trigger *self, bool inherited);

/* The clock of a thread's CPU time. */
clockid_t thread_clock(pid_t thread);

#endif

#endif
