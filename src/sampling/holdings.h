/* Joins the followed blocks, which know the stacks that allocated them, to a
 * census, which knows the variables that hold them, and records both. All needs
 * the lock of the blocks. */
#ifndef PBDPAPI_HOLDINGS_H
#define PBDPAPI_HOLDINGS_H

#include "rstack/reader.h"
#include "sampling/blocks.h"

/* `most_bytes` are those that the process can have. Opening again starts anew.
 */
bool holdings_open(recording *out, double most_bytes);
void holdings_close(void);

/* The number of a stack that is running at that time, and has just allocated so
 * many bytes. All share the number 0 once there are too many. */
uint16_t holdings_site(double stack, double time, double bytes);

/* Of blocks, the bytes that are in memory. */
typedef struct {
  double live, small; /* R's data, and the part of it that lies in its pages */
  double code;        /* and symbols; NaN if they were not looked at */
  double small_code;
  double garbage, native;
  double is_whole;
  double untouched_spare; /* free in the heap, but not resident */
} heap_totals;

typedef struct {
  double census, least_bytes;
  bool with_code;
  bool adopts; /* follows the large vectors that it meets from now on */
  const heap_block
      *newest; /* one that its caller has not been given yet, or NULL */
} stocktaking;

/* On R's thread, after a look by the `reader`. */
heap_totals holdings_record(stack_reader *reader, const stocktaking *asked);

/* The bytes of a block that are not in memory, as it has not been filled. */
double absent_bytes(const heap_block *one);

#endif
