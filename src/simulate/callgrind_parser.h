/* Reads callgrind's output format. Allocates nothing, so that it can run
 * outside the simulation (see callgrind_host.h). */
#ifndef PBDPAPI_CALLGRIND_PARSER_H
#define PBDPAPI_CALLGRIND_PARSER_H

#include "platform/failure.h"

#include <stdbool.h>
#include <stdint.h>

/* In the order of `cost_names`. */
typedef enum {
  COST_INSTRUCTIONS,
  COST_READS,
  COST_WRITES,
  COST_L1_FETCH_MISSES,
  COST_L1_READ_MISSES,
  COST_L1_WRITE_MISSES,
  COST_LL_FETCH_MISSES,
  COST_LL_READ_MISSES,
  COST_LL_WRITE_MISSES,
  COST_CONDITIONALS,
  COST_CONDITIONALS_MISSED,
  COST_INDIRECTS,
  COST_INDIRECTS_MISSED,
  /* Misses of the last level that evicted a changed line. */
  COST_LL_DIRTY_FETCH_MISSES,
  COST_LL_DIRTY_READ_MISSES,
  COST_LL_DIRTY_WRITE_MISSES,
  N_COSTS
} cost_kind;

/* What callgrind calls each cost. */
extern const char *const cost_names[N_COSTS];

typedef enum {
  RECORD_EXECUTED, /* the instruction ran `times` times */
  RECORD_TAKEN,    /* it is a conditional jump, taken that often */
  RECORD_CALLED    /* it passed control to another function that often */
} record_kind;

typedef struct {
  record_kind kind;
  int thread;       /* 1 is the main thread */
  int64_t object;   /* what the visitor made of the object file's name */
  uint64_t address; /* within the object file */
  int64_t times;
  const int64_t *costs; /* N_COSTS of them, if it was executed; else NULL */
} instruction_record;

typedef struct {
  void *context;
  /* Called once for each object file. */
  int64_t (*object)(void *context, const char *path);
  /* Called only for files that hold instruction addresses. */
  void (*instruction)(void *context, const instruction_record *record);
  /* Called at the end of each part, once its lines match its totals. */
  void (*part)(void *context, int thread, const int64_t costs[N_COSTS]);
} dump_visitor;

/* Not reentrant. After a failure, discard what the visitor was given. */
status parse_dump(const char *path, const dump_visitor *visitor, failure *why);

#endif
