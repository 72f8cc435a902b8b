/* Takes call stacks whenever a trigger fires, R sleeps or R allocates, and
 * records what each stands for. There is one sampler per process, and the
 * workers of a job have theirs. */
#ifndef PBDPAPI_STACK_SAMPLER_H
#define PBDPAPI_STACK_SAMPLER_H

#include "counters/counter_set.h"
#include "sampling/family.h"
#include "sampling/orders.h"

typedef struct {
  size_t n_late; /* taken by the timer, as an overflow signal had not come */
  bool on_overflow;
  int64_t period;   /* the last one */
  bool displaced;   /* a library took the signal */
  bool unwound;     /* native stacks were asked for, and could be read */
  int64_t start_ns; /* by CLOCK_MONOTONIC */
  double token;     /* by which workers know the job */
  double elapsed_ns, pooled_bytes;
  double own_ns, threads_ns, children_ns; /* CPU time */
} sampler_report;

/* Fills in what this process has found out about its build of R. */
void describe_own_r(orders *given);

bool sampler_is_open(void);

typedef struct {
  counter_set *set; /* is read while it runs; may be NULL for all threads */
  const source *from;
  const char *path; /* of the recording, or NULL */
  process_role role;
  bool hears_end; /* records where R meets a fault or calls exit() */
} sampler_setting;

/* The order is: open, start, ..., stop, close. The recording (see stacks.h)
 * lasts until closing. */
status sampler_open(const sampler_setting *setting, const sampler_spec *spec,
                    failure *why);
status sampler_start(failure *why);
/* In the place of those two, for an R that a job has started. It then samples
 * until it exits or the job ends. `search_heap` is for a job that watches
 * memory: see rstack/own_heap.h. */
bool sampler_join(const char *path, double token, bool (*search_heap)(void));
/* Numbers the statement that the top level runs from now on. */
void sampler_set_statement(int number);
/* Records what is held as an error is signalled, if memory is being watched. */
void sampler_note_error(void);
void sampler_stop(void);
sampler_report sampler_findings(void);
/* May be called in any state. A forked child that is no worker has done so. */
void sampler_close(void);

#endif
