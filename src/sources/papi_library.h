/* Starting libpapi, and asking it about events. */
#ifndef PBDPAPI_PAPI_LIBRARY_H
#define PBDPAPI_PAPI_LIBRARY_H

#include "platform/failure.h"

#include <stdbool.h>

#if defined(HAVE_PAPI) && defined(__linux__)
#define USE_PAPI 1
#include <papi.h>

/* An event as PAPI knows it. */
typedef struct {
  int code;
  int component;
  bool on_cpu;   /* of the perf_event component, which follows a thread */
  bool hardware; /* on_cpu, and needs one of the CPU's counters */
} papi_event;

/* Initialises the library on first use, and again in a forked child. */
status papi_library_ready(failure *why);

/* Refuses events that PAPI would open, but not count truthfully. */
status papi_find_event(const char *name, papi_event *found, failure *why);

/* Turns a PAPI error code into a failure. Clear errno before the call. */
status papi_failure(failure *why, int code);

#endif

#endif
