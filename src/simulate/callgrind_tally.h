/* Running totals of everything that the simulator has reported. */
#ifndef PBDPAPI_CALLGRIND_TALLY_H
#define PBDPAPI_CALLGRIND_TALLY_H

#include "simulate/callgrind_parser.h"

/* These follow the cost kinds, and come from the instructions that ran. */
typedef enum {
  TALLY_TAKEN = N_COSTS,
  TALLY_UNCONDITIONALS,
  TALLY_SINGLE_OPERATIONS,
  TALLY_DOUBLE_OPERATIONS,
  TALLY_VECTOR_OPERATIONS,
  TALLY_FLOAT_INSTRUCTIONS,
  TALLY_SINGLE_VECTORS,
  TALLY_DOUBLE_VECTORS,
  TALLY_FUSED_INSTRUCTIONS,
  TALLY_UNREADABLE, /* executions of code that is no longer in memory */
  TALLY_UNDECODED,  /* executions of code that Capstone does not know */
  N_TALLIES
} simulated_tally;

/* How far to look into each instruction that ran. */
typedef enum { DECODE_NOTHING, DECODE_BRANCHES, DECODE_FLOPS } decoding;

typedef struct {
  int64_t main_thread[N_TALLIES];
  int64_t other_threads[N_TALLIES];
} tallies;

/* Is told what each instruction adds to the tallies. A record's `object` is
 * what code_map_bias() gave, or else `unloaded`, which must be negative. */
typedef struct {
  int64_t (*unloaded)(const char *path);
  /* False if the instruction is not to be counted. */
  bool (*hear)(const instruction_record *record,
               const int64_t tallies[N_TALLIES]);
} instruction_listener;

/* Adds a dump that this process wrote. Allocates nothing. `listener` may be
 * NULL. */
status tally_dump(const char *path, decoding depth,
                  const instruction_listener *listener, tallies *totals,
                  failure *why);

#endif
