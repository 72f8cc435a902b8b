/* The events of a set that one source counts, and their readings. */
#ifndef PBDPAPI_BLOCK_H
#define PBDPAPI_BLOCK_H

#include "counters/arithmetic.h"
#include "platform/process_tree.h"
#include "sources/source.h"

typedef struct {
  thread_info *items; /* the calling thread first */
  int n;
} thread_table;

enum { EVERY_THREAD = -1 };

typedef struct block {
  const source *source;
  int n;
  const char **events;
  int *positions; /* in the set */
  bool follows;   /* it has a group for each thread, and else a single one */
  int n_groups;
  void **groups;    /* NULL for a thread that could not be followed */
  pid_t *threads;   /* of the groups, if it follows them */
  bool borrowed;    /* the groups are another block's, which runs them */
  reading *opening; /* n_groups rows of n */
  reading *closing;
  reading *scratch; /* two rows */
} block;

/* Makes room for `most` events. The rest of `self` must be zero. */
bool block_init(block *self, const source *from, int most);
/* Makes it a second reader of the running groups of `lender`. */
bool block_borrow(block *self, const block *lender);
/* The groups must be closed. */
void block_free(block *self);

/* `wanted` lacks only the events and the thread. Threads that refuse are marked
 * as off limits. After a failure, block_close() is still due. */
status block_open(block *self, request wanted, thread_table threads,
                  failure *why);
/* Keeps the readings. */
void block_close(block *self, bool inherited);

/* The calling thread's group starts last and stops first, so that it sees the
 * least of the work on the others. */
status block_start(block *self, thread_table threads, failure *why);
void block_read(const block *self, edge side);
/* The two parts of that. An opening reading of the other threads is their
 * closing one too, until the next. A closing one tells whether they have run.
 */
void block_read_own(const block *self, edge side);
bool block_read_others(const block *self, edge side);
/* Without `keep`, the closing readings stay as they are. */
void block_stop(const block *self, bool keep);

/* Adds what an event did in a group between the opening and closing readings.
 */
void block_accumulate(const block *self, int group, int column, reading *sum);
/* Fills the first row of `scratch` with what a running group has done since its
 * opening readings. */
void block_peek(const block *self, int group);
/* Is the calling thread's group waiting for a counter right now? */
bool block_is_starved(const block *self);

#endif
