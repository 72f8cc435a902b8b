/* The types of core of a hybrid Intel CPU. Each has a PMU of its own, and an
 * event that is opened for one counts nothing on the others. */
#ifndef PBDPAPI_CORE_TYPES_H
#define PBDPAPI_CORE_TYPES_H

#include <stdbool.h>
#include <stdint.h>

enum { MAX_CORE_TYPES = 3 };

/* Gives the kernel's numbers for the PMUs, that of the performance cores first.
 * Any other CPU has the single number 0. There are none if descriptors are too
 * short to tell. */
int find_core_types(const uint64_t **found);

bool is_hybrid(void);

/* These two are false on any other CPU. */
bool on_efficiency_core(void);
bool confined_to_efficiency_cores(void);

/* Keeps the calling thread on the performance cores that it may use, if there
 * are any, until the second call. */
void visit_performance_cores(void);
void leave_performance_cores(void);

#endif
