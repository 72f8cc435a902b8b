/* Takes call stacks whenever a trigger fires, R sleeps or R allocates, and
 * records what each stands for. There is one sampler per process. */
#ifndef PBDPAPI_STACK_SAMPLER_H
#define PBDPAPI_STACK_SAMPLER_H

#include "counters/counter_set.h"
#include "sampling/pacing.h"
#include "symbols/unwind.h"

typedef enum {
  BY_COUNTER, /* the set has one event */
  BY_ELAPSED_TIME,
  WITHOUT_TRIGGER
} weighting;

typedef struct {
  weighting weights;
  const char *event;
  const source *from;
  bool timed; /* the event is a time */
  bool all_threads;
  int64_t period;
  int64_t interval_ns; /* in place of the period where there is no overflow */
  pace_limits limits;
  allocation_pace allocations; /* followed if this has a period */
  bool unwinds;
  unwind_spec unwinding;
} sampler_spec;

typedef struct {
  size_t n_late; /* taken by the timer, as an overflow signal had not come */
  bool on_overflow;
  int64_t period;   /* the last one */
  bool displaced;   /* a library took the signal */
  bool unwound;     /* native stacks were asked for, and could be read */
  int64_t start_ns; /* by CLOCK_MONOTONIC */
  double elapsed_ns, pooled_bytes;
  double own_ns, threads_ns, children_ns; /* CPU time */
} sampler_report;

bool sampler_is_open(void);

/* The order is: open, start, ..., stop, close. Counters are read while `set`
 * runs. The recording (see stacks.h) lasts until closing. */
status sampler_open(counter_set *set, const sampler_spec *spec, failure *why);
status sampler_start(failure *why);
/* Numbers the statement that the top level runs from now on. */
void sampler_set_statement(int number);
void sampler_stop(void);
sampler_report sampler_findings(void);
/* May be called in any state. A forked child has done so already. */
void sampler_close(void);

#endif
