/* One PAPI event set, with a check on how long it really was counting.
 *
 * PAPI does not tell when the kernel kept a group off the counters, as the NMI
 * watchdog or the other type of core in a hybrid CPU will. So a task clock
 * rides in each hardware group as a witness, and is compared with one that
 * always runs.
 *
 * PAPI also pins its groups. One that loses its counters to another user of
 * them cannot be read any more, and so cannot be stopped. Such a set is given
 * up, and the next start makes a new one. */
#ifndef PBDPAPI_PAPI_CARRIER_H
#define PBDPAPI_PAPI_CARRIER_H

#include "sources/papi_library.h"
#include "sources/source.h"

#ifdef USE_PAPI

typedef struct {
  int handle; /* PAPI_NULL if it was given up */
  pid_t thread;
  int n;
  papi_event *events; /* all of one lane, none twice */
  bool multiplex;
  bool used;
  int witness;  /* the task clock's position in `values`, or -1 */
  int clock_fd; /* the task clock that always runs, or -1 */
  int64_t clock_origin;

  /* The latest reading, counted from the start. */
  long long *values;
  int64_t enabled_ns;
  int64_t running_ns;
  bool lost;
} carrier;

/* `thread` is 0 for the calling thread alone, or one to attach to, along with
 * all that it starts later. Repeated events are counted once. */
carrier *carrier_open(const papi_event *events, int n, pid_t thread,
                      bool multiplex, failure *why);
void carrier_close(carrier *self, bool inherited);

/* PAPI tries a hardware event before it attaches a set or lets it inherit, so
 * it does neither without a PMU. */
bool carrier_can_attach(void);

/* The position of an event in `values`, or -1. */
int carrier_find(const carrier *self, int code);

status carrier_start(carrier *self, failure *why);
void carrier_read(carrier *self, edge side);
void carrier_stop(carrier *self);

#endif

#endif
