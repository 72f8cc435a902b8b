/* Finds the call that each of R's frames is running, in the code where it was
 * written. That is often an outer frame's: an argument, a stage of a pipe, or
 * an expression that a package has copied and evaluates with its data. */
#ifndef PBDPAPI_RSTACK_PLACING_H
#define PBDPAPI_RSTACK_PLACING_H

#include "rstack/contexts.h"
#include "rstack/units.h"

/* Nodes may be NO_NODE. */
typedef struct {
  record_id name, package; /* of its function */
  int scope;               /* its function, or the code that it evaluates */
  int site;                /* the call that it is running */
  int stray;   /* a call within that, whose source is not on the stack */
  bool prints; /* the top level, at a statement that only names a variable */
  const file_reader *reads;
  file_place within; /* for the frames inside it */
} placed_frame;

/* Frame `at` begins at context `at`, and stands where the next one was made. */
typedef struct {
  unit_store store;
  r_snapshot snapshot;
  placed_frame frames[MOST_FRAMES];
  uint64_t statement; /* of the top level, or 0 */
  uint64_t n_searches;
} placer;

/* The frames further out must have been placed. */
void place_frame(placer *self, int at);

#endif
