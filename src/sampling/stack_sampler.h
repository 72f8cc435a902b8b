/* Takes call stacks whenever a trigger fires, a wait ends or R allocates, and
 * keeps what each stands for. There is one sampler per process. */
#ifndef PBDPAPI_STACK_SAMPLER_H
#define PBDPAPI_STACK_SAMPLER_H

#include "counters/counter_set.h"
#include "sampling/intern.h"
#include "sampling/pacing.h"
#include "symbols/unwind.h"

typedef enum {
  BY_COUNTER, /* the set has one event */
  BY_ELAPSED_TIME,
  BY_ALLOCATIONS /* no trigger is used */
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

typedef enum {
  SAMPLE_START, /* the first, which shows where sampling began */
  SAMPLE_RUNNING,
  SAMPLE_WAIT,
  SAMPLE_ALLOCATION,
  SAMPLE_PLACE, /* only shows where R's thread was, for the others' sake */
  SAMPLE_REST   /* the time that was left over at the end */
} sample_kind;

/* A sample is a row of numbers. Those from FAULTING on are there only for
 * elapsed time, of which COUNT is then the rest. */
enum {
  KIND,
  THREAD,
  TIME,         /* seconds since the start */
  R_STACK,      /* see r_stacks.h; 0 if lost, and on other threads */
  NATIVE_STACK, /* among `native_stacks`, or 0 */
  COUNT,        /* since the last; NaN if no reading could be taken */
  SIZE,         /* the bytes of an allocation, or the seconds of a wait */
  FAULTING,
  WAITING,
  STARVED,
  RESIDENT,
  ADVANCES /* one for each event of the set */
};

typedef struct {
  const double *samples;
  size_t n, width;
  const intern_table *native_stacks; /* each an array of native_frame */
  size_t n_late; /* taken by the timer, as an overflow signal had not come */
  bool on_overflow;
  int64_t period;   /* the last one */
  bool displaced;   /* the code called Rprof() itself */
  bool unwound;     /* native stacks were asked for, and could be read */
  int64_t start_ns; /* by CLOCK_MONOTONIC */
  double elapsed_ns, pooled_bytes;
  double own_ns, threads_ns, children_ns; /* CPU time */
} sampler_report;

/* Is anything using R's profiler in this process? */
bool sampler_is_taken(void);

/* The order is: open, Rprof(path), start, ..., stop, Rprof(NULL), close.
 * Opening gives the path, or NULL. Counters are read while `set` runs. */
const char *sampler_open(counter_set *set, const sampler_spec *spec,
                         failure *why);
status sampler_start(failure *why);
void sampler_stop(void);
/* The samples last until sampler_close(). A forked child gets none. */
sampler_report sampler_findings(void);
/* May be called in any state. */
void sampler_close(void);

#endif
