/* The kernel's code for an event that only PAPI has a name for. */
#ifndef PBDPAPI_PAPI_ENCODING_H
#define PBDPAPI_PAPI_ENCODING_H

#ifdef __linux__

#include "sources/generic_events.h"

/* Fills in which event `attr` counts. False unless it is a single hardware
 * event of the CPU, which a derived preset is not. */
bool papi_encode_event(const char *name, struct perf_event_attr *attr);

#endif

#endif
