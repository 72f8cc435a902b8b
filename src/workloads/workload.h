/* Workloads whose true counts are known, for papi.validate(). No R API. */
#ifndef PBDPAPI_WORKLOAD_H
#define PBDPAPI_WORKLOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  uint64_t rounds; /* at least 1 */
  const unsigned char
      *buffer;  /* "cache_walk" only: all zeros, already paged in */
  size_t lines; /* cache lines in the buffer: a power of two */
  size_t line_size;
} workload_input;

/* What one round does:
 *
 *   instructions     2 instructions
 *   branches         1 taken and 3 untaken conditional branches, 1 jump
 *   random_branches  1 conditional branch taken at random, 1 always taken
 *   memory           4 loads, 2 stores
 *   dependent_adds   100 additions that each wait for the last: 100 cycles
 *   scalar           4 instructions on 1 double
 *   vector           4 instructions on 2 doubles
 *   vector_single    4 instructions on 4 floats
 *   fma              4 fused multiply-adds on 2 doubles
 *   cache_walk       1 load, from the line that was used longest ago
 *   fresh_pages      1 write to a new page
 *   sleeps           1 short sleep
 *   spin             1 microsecond of CPU time
 */
typedef struct {
  const char *name;
  bool (*run)(const workload_input *input); /* false if the system refused */
  bool (*is_supported)(void);               /* NULL if it always is */
} workload;

/* Each ends in an entry without a name. The first is empty on processors that
 * have no assembly here. */
extern const workload assembly_workloads[];
extern const workload portable_workloads[];

/* The start of the xorshift sequence behind "random_branches". */
#define WORKLOAD_RANDOM_SEED UINT64_C(0x9e3779b97f4a7c15)

#endif
