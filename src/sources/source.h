/* The interface between event sets and whatever does the counting. Sources use
 * no R API, and are called from R's main thread only, except that profiles and
 * traces call `read` from a signal handler or a thread (sources/guard.h). */
#ifndef PBDPAPI_SOURCE_H
#define PBDPAPI_SOURCE_H

#include "platform/failure.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A group of events to be counted together. */
typedef struct {
  const char *const *events; /* canonical names; they outlive the group */
  int n;
  bool multiplex;   /* the events may take turns on the counters */
  bool all_threads; /* include other threads and children */
  pid_t thread;     /* with all_threads, for a per_thread source: the thread to
                       count, along with all that it starts later; otherwise 0 */
  bool trial;       /* only to see whether it counts; the counts go unused */
} request;

/* Running totals of one event. Only the difference between two readings taken
 * from one start to its stop has a meaning. */
typedef struct {
  int64_t count;
  int64_t enabled_ns; /* time it should have been counting; 0 if always on */
  int64_t running_ns; /* the part of that time in which it was counting */
  int64_t left_out;   /* what the source saw other threads add to it */
  bool prescaled;     /* `count` is extrapolated from an unknown share */
  bool lost;          /* the counter could not be read */
} reading;

/* Which side of the measured code a reading is on, so that a source can keep
 * its own work outside. */
typedef enum { EDGE_OPENING, EDGE_CLOSING } edge;

/* Each `out` has room for one reading per event of the group. */
typedef struct {
  const char *name;
  bool per_thread; /* all_threads takes one group for each existing thread */
  bool only_on_request; /* it is no choice for any event but its own, and serves
                           in a hosted process too */
  bool misses_children; /* also with all_threads, at least some of them */

  /* Opens a stopped group. Leaves nothing behind if it fails. */
  status (*open)(const request *wanted, void **group, failure *why);
  /* Starts counting and gives the opening readings. Several groups may run at
   * once, and stop in any order. */
  status (*start)(void *group, reading *out, failure *why);
  void (*read)(void *group, edge side, reading *out);
  /* Gives the closing readings and stops counting. */
  void (*stop)(void *group, reading *out);
  /* Frees a stopped group, or one `inherited` through fork() in any state,
   * whose counters are the parent's and must not be touched. */
  void (*close)(void *group, bool inherited);

  /* The rest may be NULL. */

  /* Is this process running inside the source's model of a machine? Then no
   * other source is chosen, and no time is reported. */
  bool (*hosts_process)(void);
  /* Is this event computed from a model instead of being counted? */
  bool (*is_estimate)(const char *event);
  /* Can a per_thread source count other threads on this machine? */
  bool (*can_attach)(void);
} source;

/* In order of preference, then those that serve on request, then NULL. */
extern const source *const sources[];

/* NULL if there is none of that name. */
const source *find_source(const char *name);

/* False if it counts the calling thread only, whatever is asked of it. */
bool source_follows_threads(const source *from);

/* The source that hosts this process, or NULL. */
const source *hosting_source(void);

#endif
