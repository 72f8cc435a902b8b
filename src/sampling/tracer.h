/* Reads a counter set at regular times, from a thread of its own. A signal
 * would do it from R's thread, but cut short every sleep. */
#ifndef PBDPAPI_TRACER_H
#define PBDPAPI_TRACER_H

#include "counters/counter_set.h"

#include <stddef.h>

typedef struct tracer tracer;

/* Each row holds the seconds since the start, then each event's count so far
 * (NaN if unknown). */
typedef struct {
  const double *rows;
  size_t n_rows;
  double seconds;
  double interval; /* the last one: it doubles whenever the rows fill up */
} trace;

/* Rows are taken while `set` runs. It must stay open until tracer_stop(). */
tracer *tracer_start(counter_set *set, double interval, failure *why);
/* Once only. The rows last until tracer_free(). A forked child gets none. */
trace tracer_stop(tracer *self);
void tracer_free(tracer *self);

#endif
