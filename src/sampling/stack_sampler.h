/* Has R's own profiler write a call stack whenever a trigger fires, and keeps
 * how far a counter had advanced at each. There is one sampler per process. */
#ifndef PBDPAPI_STACK_SAMPLER_H
#define PBDPAPI_STACK_SAMPLER_H

#include "counters/counter_set.h"

#include <stddef.h>

typedef struct {
  double advance;   /* since the last reading; NaN if none could be taken */
  double file_size; /* of Rprof's file after the stack was written */
} stack_sample;

/* The period is doubled while samples come closer than `least_gap_ns`, or take
 * more than `most_cost` of the time, and after every `most_samples`. */
typedef struct {
  const char *event;
  const source *from;
  int64_t period;
  int64_t interval_ns; /* in place of the period where there is no overflow */
  int64_t least_gap_ns;
  double most_cost;
  size_t most_samples;
} sampler_spec;

typedef struct {
  const stack_sample *samples; /* the first shows where sampling was started */
  size_t n;
  size_t n_late; /* taken by the timer, as an overflow signal had not come */
  bool on_overflow;
  int64_t period; /* the last one */
  bool displaced; /* the code called Rprof() itself */
} sampler_report;

/* Is anything using R's profiler in this process? */
bool sampler_is_taken(void);

/* The order is: open, Rprof(file), start, ..., stop, Rprof(NULL), close.
 * Samples are taken while `set`, which has one event, is running. */
status sampler_open(counter_set *set, const sampler_spec *spec, failure *why);
status sampler_start(const char *file, failure *why);
/* The samples last until sampler_close(). A forked child gets none. */
sampler_report sampler_stop(void);
/* May be called in any state. */
void sampler_close(void);

#endif
