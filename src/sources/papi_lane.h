/* The events of one group that share a PAPI event set.
 *
 * PAPI runs one set per thread and component, and the CPU has few counters, but
 * measurements nest. So the lanes of one rank that run at the same time form a
 * crowd on a single carrier: one of their own if it has all their events, or
 * else one made for their union. */
#ifndef PBDPAPI_PAPI_LANE_H
#define PBDPAPI_PAPI_LANE_H

#include "sources/papi_carrier.h"

#ifdef USE_PAPI

typedef struct lane lane;

/* Events of equal rank belong in one lane. Hardware events rank first. */
int lane_rank(const papi_event *event);

/* `positions[i]` is where the reading of `events[i]` goes, and how a failure
 * refers to it. For `thread`, see carrier_open(). */
lane *lane_open(const papi_event *events, const int *positions, int n,
                pid_t thread, bool multiplex, failure *why);
void lane_close(lane *self, bool inherited);

status lane_start(lane *self, reading *out, failure *why);
void lane_read(const lane *self, edge side, reading *out);
void lane_stop(lane *self, reading *out);

#endif

#endif
