/* What a job's first process leaves in the recording for those that join it:
 * how to sample, and what it has found out about its build of R. */
#ifndef PBDPAPI_ORDERS_H
#define PBDPAPI_ORDERS_H

#include "sampling/memory_watch.h"
#include "sampling/pacing.h"
#include "sampling/sample_trigger.h"
#include "sampling/stacks.h"

typedef enum {
  BY_COUNTER, /* the set has one event */
  BY_ELAPSED_TIME,
  WITHOUT_TRIGGER,
  BY_MEMORY /* see memory_watch.h */
} weighting;

enum { EVENT_NAME_SIZE = 256 };

typedef struct {
  weighting weights;
  char event[EVENT_NAME_SIZE];
  bool timed;       /* the event is a time */
  bool all_threads; /* and all workers */
  int64_t period;
  int64_t interval_ns; /* in place of the period where there is no overflow */
  pace_limits limits;
  allocation_pace allocations; /* followed if this has a period */
  stack_spec stacks;
  memory_limits memory;
} sampler_spec;

typedef struct {
  double token; /* tells this job from any other */
  pid_t owner;
  int64_t start_ns;
  sampler_spec spec;
#ifdef __linux__
  trigger model;
#endif
  uint64_t r_fingerprint; /* 0 if the rest is not known */
  bool contexts_keep_pc;
  r_secrets secrets;
} orders;

void orders_write(recording *out, const orders *given);
/* False if that is not the recording of such a job, or the job is over. */
bool orders_read(const char *path, double token, orders *found);
bool orders_have_ended(const orders *given, const recording *out);

#endif
