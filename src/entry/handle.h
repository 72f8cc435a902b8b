/* The R object that owns a counter set: an external pointer that also keeps
 * the plan it was opened from, and the counts of its last stop. */
#ifndef PBDPAPI_HANDLE_H
#define PBDPAPI_HANDLE_H

#include "counters/counter_set.h"
#include "entry/r_values.h"
#include "platform/clocks.h"

#include <Rinternals.h>

typedef struct handle {
  counter_set *set;
  SEXP events; /* these two are the plan's, and kept alive by the pointer */
  SEXP by_thread;
  double *overhead;

  cpu_split split; /* the clocks while counting, then the time used */
  bool clocks_stopped;
  int64_t real_ns; /* likewise, but kept by windows only */
  int64_t cpu_ns;
  bool tells_starving; /* windows then keep `starved`, in seconds */
  double starved;
  bool times_are_true; /* false in a simulated process */

  SEXP window_owner; /* the frame being measured; only compared */
  int burns_left;
  bool armed; /* the window reads running counters instead of starting them */

  /* Ends a sampler or a tracer that reads the set, before the set goes. */
  void (*release_watcher)(void *watcher);
  void *watcher;

  SEXP finalizer;
  struct handle *next;
  struct handle **link;
} handle;

typedef enum { KEPT_PLAN, KEPT_VALUES, N_KEPT } kept_slot;

/* A plan's `run`, which a window fills in, and the column `count` of its table
 * of counts. The first rows of that are the set's events. */
extern struct run_fields {
  list_field run, counts, count, real_time, proc_time, notes, trouble, threads;
} in_run;

/* A shorter wait is no reason to look for workers that went uncounted. */
enum { LEAST_WAIT_NS = 5000000 };

SEXP handle_new(void);
/* Also true of one that is closed, or was read from a file. */
bool is_handle(SEXP pointer);
/* NULL unless it is open. */
handle *handle_get(SEXP pointer);
SEXP handle_kept(SEXP pointer, kept_slot slot);
void handle_keep(SEXP pointer, kept_slot slot, SEXP value);

/* Opens the counters of a plan, which is a list with `event`, `source`,
 * `all_threads`, `multiplex` and maybe `one_thread`: see set_spec. NULL on
 * failure. */
counter_set *open_plan(SEXP plan, bool trial, failure *why);
/* Swaps in the counters of a plan, or leaves the handle as it was. */
status handle_assign(SEXP pointer, SEXP plan, failure *why);
/* In a forked child, swaps the parent's counters for the child's own. */
status handle_adopt(SEXP pointer, failure *why);

void handle_close(SEXP pointer);
/* Before unloading: R must not call a finalizer that is no longer there. */
void handle_close_all(void);

void handle_start_split(handle *self);
/* Turns `split`, and `real_ns` where a window has set it, into differences. */
void handle_stop_clocks(handle *self);

/* The CPU time in that difference that counts beside the calling thread's. */
int64_t handle_others_ns(const handle *self);

/* The share of the CPU time `used` that went to threads and children which the
 * set does not count; 0 unless it is enough to point out. */
double handle_missed_share(const handle *self, cpu_split used);

/* The counts since the opening readings, less the overhead, into `counts`.
 * Gives R_NilValue if there is nothing more to say of them, else a list of
 * `kind`, `share`, `others_share`, `refused` and `children` (did some work
 * unseen?). */
SEXP handle_counts(const handle *self, double *counts);
/* The same counts as a table by thread, or R_NilValue if no source follows
 * threads. */
SEXP handle_threads(const handle *self);

/* For allocations_try(). */
size_t allocate_vectors(void);

#endif
