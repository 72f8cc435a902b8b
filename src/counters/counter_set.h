/* Events from any mix of sources, counted over the same stretch of time. */
#ifndef PBDPAPI_COUNTER_SET_H
#define PBDPAPI_COUNTER_SET_H

#include "counters/block.h"

typedef struct counter_set counter_set;

typedef struct {
  const char *const *events;    /* copied */
  const source *const *sources; /* one for each event */
  int n;
  bool all_threads;
  bool multiplex;
  bool trial;      /* see request */
  bool one_thread; /* of all threads, try only the calling one */
} set_spec;

/* A set that attaches to threads opens its counters at its first start, and
 * again when threads or children have come or gone. */
counter_set *counter_set_open(const set_spec *spec, failure *why);
/* Stops the set first, unless it is the parent process's. */
void counter_set_close(counter_set *set);

int counter_set_size(const counter_set *set);
bool counter_set_all_threads(const counter_set *set);
/* Does some event see the calling thread only? Does some not see every child?
 */
bool counter_set_misses_threads(const counter_set *set);
bool counter_set_misses_children(const counter_set *set);
/* Was it opened before a fork() that made this process? Such a set can only
 * be closed. */
bool counter_set_inherited(const counter_set *set);
bool counter_set_running(const counter_set *set);

/* Tells apart the combinations of sets that may be running; 0 for none. */
uint32_t running_sets_signature(void);

/* Starting takes the opening readings, and stopping the closing ones. In
 * between, counter_set_read() takes either anew. None of them allocates unless
 * the set is nested, multiplexes, has to open or has lost its counters. */
status counter_set_start(counter_set *set, failure *why);
/* Would a start neither open counters nor switch on those of other threads? */
bool counter_set_starts_quickly(const counter_set *set);
void counter_set_read(counter_set *set, edge side);
/* The two parts of counter_set_read(): see block_read_others(). */
void counter_set_read_own(counter_set *set, edge side);
bool counter_set_read_others(counter_set *set, edge side);
void counter_set_stop(counter_set *set);
/* Stops, but keeps the closing readings that were taken last. */
void counter_set_discard(counter_set *set);

/* A watched set takes closing readings even when it is discarded, so that code
 * which fails still has a total. */
void counter_set_watch(counter_set *set, bool watched);
/* What each event of a running set has done since the opening readings. It
 * changes no reading of the set, and is for a signal handler or another thread:
 * see sources/guard.h. */
void counter_set_peek(const counter_set *set, reading *sums);

/* What an event did between the latest opening and closing readings, in one
 * of the listed threads or in EVERY_THREAD. */
tally counter_set_tally(const counter_set *set, int event, int thread);

/* The largest share of an event that the threads left out had between those
 * readings. Only a source that hosts the process sees them. */
double counter_set_left_out(const counter_set *set);

/* The threads that existed at the latest start, if any source follows them. */
thread_table counter_set_threads(const counter_set *set);
/* Could another process among them not be attached to? */
bool counter_set_was_refused(const counter_set *set);

#endif
