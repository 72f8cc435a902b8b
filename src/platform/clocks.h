/* Elapsed time, CPU time and the rate of the reference clock. */
#ifndef PBDPAPI_CLOCKS_H
#define PBDPAPI_CLOCKS_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

int64_t clock_ns(clockid_t clock);

/* The CPU time of the calling thread, and of all other threads and children. */
typedef struct {
  int64_t own_ns;
  int64_t others_ns;
  int64_t children_ns; /* their part of `others_ns` */
  bool partial;        /* some child could not be read */
} cpu_split;

cpu_split cpu_split_now(void);
/* The same, and quicker, for a caller that has no use for `own_ns`. */
cpu_split cpu_split_others(void);

/* The same, but up to CPU_SPLIT_AGE_NS old: enough to tell whether others did
 * real work, and nearly free in a tight loop of measurements. */
enum { CPU_SPLIT_AGE_NS = 200000 };
cpu_split cpu_split_recent(int64_t now_ns);

/* How long the calling thread has stood ready without a CPU; NaN if the kernel
 * does not tell. */
double starved_seconds(void);

/* Reference cycles per second, measured on first use; NaN if not known. */
double reference_hz(void);

#endif
